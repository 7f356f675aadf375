//! A table of parameters as a spreadsheet saved it, and the same table with results.

mod header;
pub mod json;
mod numbers;
mod reader;
mod suspect_rows;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use taskgrove_machine::{csv, files, text};
use taskgrove_protocol::limits::{TABLE_BYTES, TABLE_ROWS};

pub use self::header::Header;
use self::header::{DELIMITERS, FoundHeader};
pub use self::numbers::{check_filled, has_groups, is_number};
use self::reader::{RawRow, Reader, SPACES};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub header: Vec<String>,
    /// The rows, each as wide as the header.
    pub rows: Vec<Row>,
    pub delimiter: u8,
    /// The columns whose numbers have decimal commas, in order. Where a stored table does not list them, they
    /// are all its columns if it has semicolons.
    decimal_columns: Option<Vec<usize>>,
    /// Whether a file with semicolons has any number with a comma, and so may mark thousands with points.
    #[serde(skip)]
    has_comma_numbers: bool,
    /// Whether every cell has quotes, which then do not show that a cell is text.
    #[serde(skip)]
    quotes_every_cell: bool,
    /// Where the header is in the file that was read.
    #[serde(skip)]
    pub header_line: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
    /// What a sweep calls the row and its folder, if that is not its place counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<usize>,
    /// Which cells had quotes in the file that was read.
    #[serde(skip)]
    quoted: Vec<bool>,
}

impl Row {
    fn new(line: usize, cells: Vec<String>) -> Self {
        Self { line, cells, number: None, quoted: Vec::new() }
    }

    /// This row with `more` cells at its end.
    pub(crate) fn with(&self, more: impl Iterator<Item = String>) -> Self {
        Self::new(self.line, self.cells.iter().cloned().chain(more).collect())
    }
}

impl Table {
    /// A table whose delimiter is the comma.
    pub fn new(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let rows = (1..).zip(rows).map(|(line, cells)| Row::new(line, cells)).collect();
        Self { header, rows, delimiter: b',', decimal_columns: Some(Vec::new()), ..Self::default() }
    }

    /// Reads a file of CSV under a `header` that `accept` takes. Unless it is to take `every_row`,
    /// it refuses one that looks like units or a total.
    pub(crate) fn read_file<T>(
        path: &Path,
        every_row: bool,
        header: Header,
        accept: impl Fn(&[String]) -> Result<T>,
    ) -> Result<(Self, T)> {
        let text = files::read_text(path, TABLE_BYTES as u64)?;
        Self::read_text(&text, every_row, header, accept).with_context(|| files::shown(path))
    }

    /// Like [`Self::read_file`], for the file's text.
    pub(crate) fn read_text<T>(
        text: &str,
        every_row: bool,
        header: Header,
        accept: impl Fn(&[String]) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (table, accepted) = Self::read(text, header, accept)?;
        if !every_row {
            table.check_rows()?;
        }
        Ok((table, accepted))
    }

    /// Reads a table under a `header` that `accept` takes. Cells are kept as they are written.
    ///
    /// Text that is no CSV may have aligned columns. Names that are needed show that, or else numbers.
    fn read<T>(
        text: &str,
        header: Header,
        accept: impl Fn(&[String]) -> Result<T>,
    ) -> Result<(Self, T)> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let found = header.find(&text, &DELIMITERS, &accept);
        // In a table of tabs, a space is part of a cell.
        let may_be_aligned = found.as_ref().map_or(true, |it| {
            it.record.width() == 1 || it.delimiter == b'\t' && !text.contains(' ')
        });
        match found.and_then(|found| Self::read_below(&text, header, found)) {
            Err(fault) if may_be_aligned => {
                Self::read_aligned(&text, header, accept).unwrap_or(Err(fault))
            }
            read => read,
        }
    }

    /// None if nothing shows that the text has aligned columns.
    fn read_aligned<T>(
        text: &str,
        header: Header,
        accept: impl Fn(&[String]) -> Result<T>,
    ) -> Option<Result<(Self, T)>> {
        let found = header.find(text, &[SPACES], accept).ok()?;
        let names = found.record.filled();
        if names.len() == 1 || names.iter().any(|name| name.contains([',', ';', '|'])) {
            return None;
        }
        let read = Self::read_below(text, header, found);
        let has_numbers = read.as_ref().is_ok_and(|(table, _)| table.has_number_in_each_row());
        (header == Header::ByNames || has_numbers).then_some(read)
    }

    fn read_below<T>(
        text: &str,
        header: Header,
        FoundHeader { record, delimiter, accepted }: FoundHeader<T>,
    ) -> Result<(Self, T)> {
        let (header_line, names) = (record.row.line, record.filled().to_vec());
        record.fault.map_or(Ok(()), Err)?;
        let mut table = Self { delimiter, header_line, ..Self::new(names, []) };
        let mut records = Reader::new(text, delimiter).filter(|r| r.row.line > header_line);
        records.try_for_each(|record| table.add(record))?;
        ensure!(!table.rows.is_empty(), "it has no rows below its header");
        ensure!(
            header == Header::ByNames || !table.may_be_headed_by_title(text),
            "line 1 may be a title, or the heading of one column; put a blank line below a title, or \
             quotes around each cell that holds a comma"
        );
        if table.header.len() == 1 {
            ensure!(
                record.row.quoted[0] || !table.has_aligned_columns(),
                "its columns seem to be parted by bars or spaces; use commas, or put quotes around \
                 the heading on line {header_line} if it is one"
            );
        }
        if table.header.len() == 1 || delimiter == SPACES {
            table.delimiter = b',';
        }
        let mut cells = table.rows.iter().flat_map(|row| &row.cells);
        table.has_comma_numbers =
            table.delimiter == b';' && cells.any(|cell| numbers::is_comma_number(cell));
        table.quotes_every_cell = table.rows.iter().all(|row| !row.quoted.contains(&false));
        Ok((table, accepted))
    }

    /// Whether the one word above its header in `text` could as well head a column of texts with commas.
    fn may_be_headed_by_title(&self, text: &str) -> bool {
        let is_word = |line: &str| line.chars().all(|c| c.is_alphanumeric() || c == '_');
        let mut cells = self.rows.iter().flat_map(|row| &row.cells);
        (self.header_line, self.delimiter) == (2, b',')
            && text.lines().next().is_some_and(|title| !title.is_empty() && is_word(title))
            && !cells.any(|cell| is_number(cell))
    }

    /// Whether its only column is several in truth, with numbers among them.
    fn has_aligned_columns(&self) -> bool {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            text.split([' ', '|']).filter(|word| !word.is_empty())
        }
        let (count, mut cells) =
            (words(&self.header[0]).count(), self.rows.iter().map(|r| &r.cells[0]));
        count > 1 && cells.all(|cell| words(cell).count() == count && words(cell).any(is_number))
    }

    fn has_number_in_each_row(&self) -> bool {
        self.rows.iter().all(|row| row.cells.iter().any(|cell| is_number(cell)))
    }

    fn add(&mut self, record: RawRow) -> Result<()> {
        let (filled, RawRow { mut row, fault, .. }) = (record.width(), record);
        fault.map_or(Ok(()), Err)?;
        let (line, columns, delimiter) = (row.line, self.header.len(), char::from(self.delimiter));
        ensure!(
            self.rows.len() < TABLE_ROWS,
            "it has more than {TABLE_ROWS} rows; cut it in parts"
        );
        let miscount = |cells: usize| {
            let [cells, headings] = [(cells, "cell"), (columns, "heading")]
                .map(|(n, noun)| text::count(n as u64, noun));
            format!("line {line} has {cells} under {headings}")
        };
        ensure!(
            filled <= columns,
            "{}; put quotes around a cell that holds {delimiter:?}, or mend the header on line {}",
            miscount(filled),
            self.header_line
        );
        ensure!(
            row.cells.len() >= columns,
            "{}; add what it lacks, with {} for each empty cell, or delete the line",
            miscount(row.cells.len()),
            if self.delimiter == SPACES { r#""""#.to_owned() } else { format!("a {delimiter:?}") }
        );
        row.cells.truncate(columns);
        row.quoted.truncate(columns);
        self.rows.push(row);
        Ok(())
    }

    /// The table as CSV, in its own dialect, with more `columns`. Only those rows are in it for which
    /// there are `cells` to fill these.
    pub fn extended(
        &self,
        columns: &[&str],
        cells: impl Iterator<Item = Option<Vec<String>>>,
    ) -> Result<String> {
        let rows = (0..self.rows.len()).zip(cells);
        let lines = rows.filter_map(|(row, added)| Some(self.line(row, &added?)));
        [self.heading(columns)].into_iter().chain(lines).collect()
    }

    /// The header as CSV, with more `columns`.
    fn heading(&self, columns: &[&str]) -> Result<String> {
        let added = csv::free_names(&self.header, columns.iter().copied());
        csv::line(self.header.iter().chain(&added), self.delimiter)
    }

    /// A row as CSV, with the `added` cells.
    fn line(&self, row: usize, added: &[String]) -> Result<String> {
        csv::line(self.rows[row].cells.iter().chain(added), self.delimiter)
    }

    /// Reads a table that a job has kept.
    pub fn from_json(json: &str) -> Result<Self> {
        let table: Self = serde_json::from_str(json)?;
        let is_even = table.rows.iter().all(|row| row.cells.len() == table.header.len());
        is_even.then_some(table).context("its table is damaged")
    }

    /// One row and no columns, for `--vary` to multiply.
    pub fn unit() -> Self {
        Self::new(Vec::new(), [Vec::new()])
    }

    /// A table that only numbers its rows.
    pub fn numbered(rows: usize) -> Self {
        Self::new(vec!["row".into()], (1..=rows).map(|row| vec![row.to_string()]))
    }

    /// A table with this one's header and dialect.
    pub(crate) fn with_rows(&self, rows: Vec<Row>) -> Self {
        let (header, decimal_columns) = (self.header.clone(), self.decimal_columns.clone());
        Self { header, rows, decimal_columns, ..*self }
    }

    /// How many rows it has, and which columns.
    pub fn describe(&self) -> String {
        self.describe_rows(self.rows.len())
    }

    /// Describes a table of this many rows that was made from this one.
    pub(crate) fn describe_rows(&self, count: usize) -> String {
        let (rows, columns) = (text::count(count as u64, "row"), text::some(self.header.iter()));
        match self.header_line {
            ..=1 => format!("{rows} of {columns}"),
            line => format!("{rows} of {columns}, from below line {line}"),
        }
    }

    /// The names of its columns, less those that have none.
    pub fn columns(&self) -> Vec<String> {
        self.header.iter().filter(|name| !name.is_empty()).cloned().collect()
    }

    /// The first of its [`records`](Self::records).
    pub fn record(&self) -> Vec<(&str, String)> {
        self.records().next().unwrap_or_default()
    }

    /// Each row's cells after their columns' names, with points for decimal commas.
    pub fn records(&self) -> impl Iterator<Item = Vec<(&str, String)>> {
        let is_decimal = |column| match &self.decimal_columns {
            Some(listed) => listed.binary_search(&column).is_ok(),
            None => self.delimiter == b';',
        };
        let is_decimal: Vec<_> = (0..self.header.len()).map(is_decimal).collect();
        let plain = |(cell, &is_decimal): (&String, &bool)| match is_decimal && is_number(cell) {
            true => cell.replace(',', "."),
            false => cell.clone(),
        };
        self.rows.iter().map(move |row| {
            let cells = row.cells.iter().zip(&is_decimal).map(plain);
            let cells = self.header.iter().map(String::as_str).zip(cells);
            cells.filter(|(name, _)| !name.is_empty()).collect()
        })
    }
}
