//! A table of parameters as a spreadsheet saved it, and the same table with results.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use taskgrove_protocol::limits::TABLE_ROWS;

use crate::text;

/// Titles and notes may take this many rows above the header.
const PREAMBLE_ROWS: usize = 20;

/// Of two that cut a header into as many columns, the first is taken. A lone column may hold
/// decimal commas.
const DELIMITERS: [u8; 3] = [b';', b'\t', b','];

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub header: Vec<String>,
    /// Each is as wide as the header.
    pub rows: Vec<Row>,
    delimiter: u8,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Table {
    /// Tries each delimiter, and keeps the one that gives the widest header that `accept` takes.
    /// If it takes none, the error is its refusal of the widest.
    pub fn read<T>(text: &str, accept: impl Fn(&[String]) -> Result<T>) -> Result<(Self, T)> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut best: Option<(Row, u8, T)> = None;
        let (mut refusal, mut refused_width) = (anyhow!("it is empty"), 0);
        for delimiter in DELIMITERS {
            for row in likely_headers(&text, delimiter)? {
                let widest = best.as_ref().map_or(0, |(row, ..)| row.cells.len());
                match accept(&row.cells) {
                    Ok(accepted) => {
                        if row.cells.len() > widest {
                            best = Some((row, delimiter, accepted));
                        }
                        break;
                    }
                    Err(error) if row.cells.len() > refused_width => {
                        (refusal, refused_width) = (error, row.cells.len());
                    }
                    Err(_) => {}
                }
            }
        }
        let (header, delimiter, accepted) = best.ok_or(refusal)?;
        let mut table = Self { header: header.cells, rows: Vec::new(), delimiter };
        for row in rows(&text, delimiter) {
            let row = row?;
            if row.line > header.line {
                table.add(row)?;
            }
        }
        ensure!(!table.rows.is_empty(), "it has no rows below its header");
        if table.header.len() == 1 {
            table.delimiter = b',';
        }
        Ok((table, accepted))
    }

    fn add(&mut self, mut row: Row) -> Result<()> {
        let (line, cells, columns) = (row.line, row.cells.len(), self.header.len());
        ensure!(
            self.rows.len() < TABLE_ROWS,
            "it has more than {TABLE_ROWS} rows; cut it in parts"
        );
        ensure!(
            cells <= columns,
            "line {line} has {cells} cells under {columns} headings; put quotes around a cell that holds {:?}",
            char::from(self.delimiter)
        );
        row.cells.resize(columns, String::new());
        self.rows.push(row);
        Ok(())
    }

    /// Whether these columns write one and a half as 1,5, which goes with semicolons.
    pub fn has_decimal_commas(&self, columns: &[usize]) -> bool {
        let has_comma = |row: &Row| columns.iter().any(|&column| row.cells[column].contains(','));
        self.delimiter == b';' && self.rows.iter().any(has_comma)
    }

    /// The table as CSV, in its own dialect, with more `columns` and the `cells` that fill them.
    pub fn extended(
        &self,
        columns: &[&str],
        cells: impl Iterator<Item = Vec<String>>,
    ) -> Result<String> {
        let lines =
            cells.take(self.rows.len()).enumerate().map(|(row, added)| self.line(row, &added));
        [self.heading(columns)].into_iter().chain(lines).collect()
    }

    /// The first line of that. An added column whose name is taken gets a number, as in `exit_2`.
    pub fn heading(&self, columns: &[&str]) -> Result<String> {
        let taken: HashSet<_> = self.header.iter().collect();
        let unused = |column: &&str| {
            let (mut name, mut number) = ((*column).to_owned(), 1);
            while taken.contains(&name) {
                number += 1;
                name = format!("{column}_{number}");
            }
            name
        };
        let added: Vec<_> = columns.iter().map(unused).collect();
        self.write(self.header.iter().chain(&added).map(String::as_str))
    }

    /// Any other line of it.
    pub fn line(&self, row: usize, added: &[String]) -> Result<String> {
        self.write(self.rows[row].cells.iter().chain(added).map(String::as_str))
    }

    fn write<'a>(&self, cells: impl Iterator<Item = &'a str>) -> Result<String> {
        let mut csv = csv::WriterBuilder::new().delimiter(self.delimiter).from_writer(Vec::new());
        csv.write_record(cells.map(inert))?;
        Ok(String::from_utf8(csv.into_inner()?)?)
    }

    /// Spells as JSON strings those cells that would not be written as they are.
    pub fn protect(&mut self) {
        for cell in self.rows.iter_mut().flat_map(|row| &mut row.cells) {
            if inert(cell) != *cell {
                *cell = text::json(&serde_json::json!(cell).to_string());
            }
        }
    }

    /// One that a job has kept.
    pub fn from_json(json: &str) -> Result<Self> {
        let table: Self = serde_json::from_str(json)?;
        let is_even = table.rows.iter().all(|row| row.cells.len() == table.header.len());
        is_even.then_some(table).context("its table is damaged")
    }

    /// One row and no columns, which [`Table::vary`] multiplies.
    pub fn unit() -> Self {
        Self { header: Vec::new(), rows: vec![Row { line: 1, cells: Vec::new() }], delimiter: b',' }
    }

    /// Adds a column, and repeats each row for each of its `values`.
    pub fn vary(&mut self, name: &str, values: &[String]) -> Result<()> {
        ensure!(!self.header.iter().any(|column| column == name), "{name} is given twice");
        let count = self.rows.len() * values.len();
        ensure!(count <= TABLE_ROWS, "that makes more than {TABLE_ROWS} rows; run them in parts");
        self.header.push(name.to_owned());
        let with = |row: &Row, value: &String| Row {
            line: row.line,
            cells: row.cells.iter().chain([value]).cloned().collect(),
        };
        let rows = self.rows.iter().flat_map(|row| values.iter().map(move |v| with(row, v)));
        self.rows = rows.collect();
        Ok(())
    }

    /// Each row's cells after their columns' names, with points for decimal commas.
    pub fn records(&self) -> impl Iterator<Item = Vec<(&str, String)>> {
        let has_decimal_commas = self.has_decimal_commas(&Vec::from_iter(0..self.header.len()));
        let plain = move |cell: &String| match has_decimal_commas && is_number(cell) {
            true => cell.replace(',', "."),
            false => cell.clone(),
        };
        self.rows.iter().map(move |row| {
            let cells = self.header.iter().map(String::as_str).zip(row.cells.iter().map(plain));
            cells.filter(|(name, _)| !name.is_empty()).collect()
        })
    }

    /// A table that only numbers its rows.
    pub fn numbered(rows: usize) -> Self {
        let row = |line: usize| Row { line, cells: vec![line.to_string()] };
        Self { header: vec!["row".into()], rows: (1..=rows).map(row).collect(), delimiter: b',' }
    }
}

/// The first rows. Those that are narrower than most, as a title is, come last.
fn likely_headers(text: &str, delimiter: u8) -> Result<Vec<Row>> {
    let mut rows = rows(text, delimiter).take(PREAMBLE_ROWS).collect::<Result<Vec<_>>>()?;
    let mut widths: Vec<_> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    rows.sort_by_key(|row| row.cells.len() < widths[widths.len() / 2]);
    Ok(rows)
}

/// The rows that hold anything, without their outer spaces or the empty cells at their ends.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let row = |record: csv::Result<csv::StringRecord>| {
        let record = record.context("it is not CSV")?;
        let mut cells: Vec<_> = record.iter().map(str::to_owned).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // A record's position is that of the blank lines before it.
        let position = record.position().context("a record has no position")?;
        let blank = text.bytes().skip(position.byte() as usize).take_while(|&byte| byte == b'\n');
        Ok(Row { line: position.line() as usize + blank.count(), cells })
    };
    let rows = reader.from_reader(text.as_bytes()).into_records().map(row);
    rows.filter(|row: &Result<Row>| !row.as_ref().is_ok_and(|row| row.cells.is_empty()))
}

/// A negative number stays a number.
fn inert(cell: &str) -> String {
    if is_number(cell) { cell.to_owned() } else { text::cell(cell) }
}

pub fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").parse().is_ok_and(f64::is_finite)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_column_never_repeats_a_name() {
        let (table, ()) = Table::read("peer,exit,exit_2\na,0,0", |_| Ok(())).unwrap();
        let heading = table.heading(&["exit", "stdout", "peer"]).unwrap();
        assert_eq!(heading, "peer,exit,exit_2,exit_3,stdout,peer_2\n");
    }
}
