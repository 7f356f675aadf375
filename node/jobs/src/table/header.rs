//! Finds a table's delimiter, and its header among any titles above that.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, ensure};

use super::is_number;
use super::reader::{RawRow, Reader, SPACES};

/// Titles and notes may take this many rows above the header.
const PREAMBLE_ROWS: usize = 20;

/// Of two delimiters that give a header as many cells, the first is taken. A lone column may hold commas.
pub(super) const DELIMITERS: [u8; 3] = [b';', b'\t', b','];

/// How a header is told from the rows above it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Header {
    /// It has the columns that are needed, so anything may stand above it.
    ByNames,
    /// Any names will do, so it is the first row that is not plainly a title.
    ByPlace,
}

pub(super) struct FoundHeader<T> {
    pub record: RawRow,
    pub delimiter: u8,
    pub accepted: T,
}

/// How likely a row is to be the header. Earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeaderScore {
    is_faultless: bool,
    has_several_columns: bool,
    fits_next_row: bool,
    line: Reverse<usize>,
    width: usize,
    cells: usize,
}

impl Header {
    /// Tries each of the `delimiters`, and keeps the one that gives the likeliest header that `accept` takes.
    /// If it takes none, the error is its refusal of the likeliest.
    pub(super) fn find<T>(
        self,
        text: &str,
        delimiters: &[u8],
        accept: impl Fn(&[String]) -> Result<T>,
    ) -> Result<FoundHeader<T>> {
        let (declared, mut taken, mut refused) = (declared_delimiter(text), Vec::new(), Vec::new());
        for delimiter in
            delimiters.iter().copied().filter(|&d| declared.is_none_or(|only| only == d))
        {
            let records = Reader::new(text, delimiter).skip(declared.is_some().into());
            let records = records.filter(|record| record.width() > 0).take(PREAMBLE_ROWS);
            let mut records: Vec<_> = records.collect();
            records.iter_mut().filter(|_| delimiter == SPACES).for_each(RawRow::drop_comment_mark);
            for (tried, place) in self.candidates(&records).into_iter().enumerate() {
                let record = &records[place];
                let score = HeaderScore::of(record, records.get(place + 1));
                match self.check(record.filled()).and_then(|()| accept(record.filled())) {
                    Ok(accepted) => {
                        let record = records.swap_remove(place);
                        taken.push((score, FoundHeader { record, delimiter, accepted }));
                        break;
                    }
                    Err(error) if tried == 0 => {
                        refused.push((score, record.fault.clone().map_or(error, Into::into)));
                    }
                    Err(_) => {}
                }
            }
        }
        let can_be_cut = refused.iter().any(|(score, _)| score.has_several_columns);
        let found = likeliest(taken).filter(|found| !(can_be_cut && is_uncut(&found.record)));
        found.ok_or_else(|| likeliest(refused).unwrap_or_else(|| anyhow!("it is empty")))
    }

    /// Where any names will do, numbers show that there are none.
    fn check(self, names: &[String]) -> Result<()> {
        let is_value = |name: &String| is_number(name.trim_matches(['[', ']', '(', ')']));
        let lacks_names = self == Self::ByPlace && names.iter().any(is_value);
        ensure!(!lacks_names, "its first row must name the columns");
        Ok(())
    }

    /// The places of those of the first `records` that may be the header, the likeliest first.
    fn candidates(self, records: &[RawRow]) -> Vec<usize> {
        let mut widths: Vec<_> = records.iter().map(RawRow::width).collect();
        widths.sort_unstable();
        let Some(&usual) = widths.get(widths.len() / 2) else { return Vec::new() };
        let mut places: Vec<_> = (0..records.len()).collect();
        places.sort_by_key(|&place| records[place].width() < usual);
        if self == Self::ByNames { places } else { vec![titles(records, usual), 0] }
    }
}

impl HeaderScore {
    fn of(header: &RawRow, next: Option<&RawRow>) -> Self {
        let width = header.width();
        let fits = |next: &RawRow| (next.width()..=next.row.cells.len()).contains(&width);
        Self {
            is_faultless: header.fault.is_none(),
            has_several_columns: width > 1,
            fits_next_row: next.is_some_and(fits),
            line: Reverse(header.row.line),
            width,
            cells: header.row.cells.len(),
        }
    }
}

/// The first of those that have the most merit.
fn likeliest<T>(all: Vec<(HeaderScore, T)>) -> Option<T> {
    all.into_iter().min_by(|(a, _), (b, _)| b.cmp(a)).map(|(_, best)| best)
}

/// How many rows are titles: narrower than is `usual`, and of one cell or above a blank line.
fn titles(records: &[RawRow], usual: usize) -> usize {
    let narrow = records.iter().take_while(|record| record.width() < usual).count();
    let set_apart = records.iter().take(narrow + 1).rposition(|record| record.follows_blank);
    let set_apart = set_apart.unwrap_or(0);
    set_apart + records[set_apart..narrow].iter().take_while(|record| record.width() == 1).count()
}

/// Whether it is one cell only because it was read with the wrong delimiter.
fn is_uncut(header: &RawRow) -> bool {
    let has_delimiter = |name: &str| name.bytes().any(|byte| DELIMITERS.contains(&byte));
    matches!(header.filled(), [name] if !header.row.quoted[0] && has_delimiter(name))
}

/// The delimiter that a first line such as `sep=;` declares, as it does for Excel.
fn declared_delimiter(text: &str) -> Option<u8> {
    match text.strip_prefix("sep=")?.as_bytes() {
        [delimiter, b'\n', ..] if DELIMITERS.contains(delimiter) => Some(*delimiter),
        _ => None,
    }
}
