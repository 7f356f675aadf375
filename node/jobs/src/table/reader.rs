//! Cuts text into rows of cells.
//!
//! The `csv` crate takes any text for CSV, and does not tell which cells had quotes.

use serde::de::IgnoredAny;

use super::Row;

/// Stands for any run of spaces and tabs, as between aligned columns.
pub(super) const SPACES: u8 = b' ';

/// Gives the rows that hold anything. Lines must end in LF.
pub(super) struct Reader<'a> {
    rest: &'a str,
    delimiter: char,
    line: usize,
}

/// A row as it stands in the file, with any empty cells at its end.
pub(super) struct RawRow {
    pub row: Row,
    /// The first mistake in it. A title may have some, as may a row cut by the wrong delimiter.
    pub fault: Option<Fault>,
    pub follows_blank: bool,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("line {line}, cell {cell}: {cause}")]
pub(super) struct Fault {
    line: usize,
    cell: usize,
    cause: Cause,
}

#[derive(Debug, Clone, thiserror::Error)]
enum Cause {
    #[error("its quote is never closed; close it, or {QUOTING}")]
    Unclosed,
    #[error("text follows the quote that closes it on line {0}; remove that, or {QUOTING}")]
    TextAfterQuote(usize),
    #[error("it has a stray quote; remove it, or {QUOTING}")]
    StrayQuote,
    #[error("it holds a NUL character; save the file as CSV in UTF-8")]
    Nul,
}

const QUOTING: &str = r#"put the cell in quotes and double its own, as in "5"" pipe""#;

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        Self { rest: text, delimiter: delimiter.into(), line: 1 }
    }

    fn record(&mut self, follows_blank: bool) -> RawRow {
        let (mut row, mut fault) = (Row::new(self.line, Vec::new()), None);
        self.skip_alignment();
        loop {
            let line = self.line;
            let (cell, is_quoted, cause) = match self.quoted() {
                Some(Ok(cell)) => (cell, true, None),
                Some(Err(cause)) => (self.bare().to_owned(), false, Some(cause)),
                None => {
                    let cell = self.bare();
                    (cell.to_owned(), false, has_stray_quote(cell).then_some(Cause::StrayQuote))
                }
            };
            let cause = cell.contains('\0').then_some(Cause::Nul).or(cause);
            row.cells.push(cell);
            row.quoted.push(is_quoted);
            fault = fault.or(cause.map(|cause| Fault { line, cell: row.cells.len(), cause }));
            self.skip_alignment();
            let is_last = self.rest.is_empty() || self.rest.starts_with('\n');
            self.advance(self.rest.len().min((is_last || !self.is_aligned()).into()));
            if is_last {
                return RawRow { row, fault, follows_blank };
            }
        }
    }

    /// Takes the next cell if it is rightly quoted. Spaces may stand around its quotes.
    fn quoted(&mut self) -> Option<Result<String, Cause>> {
        let is_space = |c: char| c.is_whitespace() && !self.is_end(c);
        let inside = self.rest.trim_start_matches(is_space).strip_prefix('"')?;
        let Some(length) = closing_quote(inside) else { return Some(Err(Cause::Unclosed)) };
        let (cell, after) = (&inside[..length], inside[length + 1..].trim_start_matches(is_space));
        if after.starts_with(|c| !self.is_end(c)) {
            return Some(Err(Cause::TextAfterQuote(self.line + cell.matches('\n').count())));
        }
        self.advance(self.rest.len() - after.len());
        Some(Ok(cell.replace("\"\"", "\"")))
    }

    /// Takes the next cell whatever quotes it has, less its outer spaces.
    fn bare(&mut self) -> &'a str {
        let cell = &self.rest[..self.rest.find(|c| self.is_end(c)).unwrap_or(self.rest.len())];
        self.advance(cell.len());
        // Files that were joined have a byte order mark at each seam.
        cell.trim_start_matches('\u{feff}').trim()
    }

    fn is_end(&self, c: char) -> bool {
        c == self.delimiter || c == '\n' || self.is_aligned() && c == '\t'
    }

    fn is_aligned(&self) -> bool {
        self.delimiter == char::from(SPACES)
    }

    fn skip_alignment(&mut self) {
        if self.is_aligned() {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
        }
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.rest[..bytes].matches('\n').count();
        self.rest = &self.rest[bytes..];
    }
}

impl Iterator for Reader<'_> {
    type Item = RawRow;

    fn next(&mut self) -> Option<RawRow> {
        let mut follows_blank = false;
        while !self.rest.is_empty() {
            let record = self.record(follows_blank);
            // `""` is how a table of one column writes an empty cell.
            if record.width() > 0 || record.row.quoted == [true] {
                return Some(record);
            }
            follows_blank = true;
        }
        None
    }
}

impl RawRow {
    /// Its cells up to the last that holds anything.
    pub fn filled(&self) -> &[String] {
        let cells = &self.row.cells;
        &cells[..cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)]
    }

    /// NumPy and gnuplot put `#` before the names of aligned columns.
    pub fn drop_comment_mark(&mut self) {
        let Row { cells, quoted, .. } = &mut self.row;
        match cells[0].strip_prefix('#').map(String::from) {
            Some(rest) if rest.is_empty() && cells.len() > 1 => {
                _ = (cells.remove(0), quoted.remove(0))
            }
            Some(rest) => cells[0] = rest,
            None => {}
        }
    }

    pub fn width(&self) -> usize {
        self.filled().len()
    }
}

/// The place of the first quote that is not doubled.
fn closing_quote(text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let quote = from + text[from..].find('"')?;
        if !text[quote + 1..].starts_with('"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// The quotes of a whole JSON array or object are its own.
fn has_stray_quote(cell: &str) -> bool {
    cell.contains('"') && serde_json::from_str::<IgnoredAny>(cell).is_err()
}
