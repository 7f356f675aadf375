//! A table of parameters as a spreadsheet saved it, and the same table with results.

use anyhow::{Context, Result, anyhow, bail, ensure};
use taskgrove_integral::{Answer, constant};
use taskgrove_protocol::limits::TABLE_ROWS;

use crate::text;

/// Titles and notes may take this many rows above the header.
const PREAMBLE_ROWS: usize = 20;

/// Of two that cut a header into as many columns, the first is taken. A lone column may hold
/// decimal commas.
const DELIMITERS: [u8; 3] = [b';', b'\t', b','];

pub struct Table {
    pub header: Vec<String>,
    /// Each is as wide as the header.
    pub rows: Vec<Row>,
    delimiter: u8,
}

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Table {
    /// The header is the first row that `accept` takes. Without one, the widest row's refusal stands.
    pub fn read<T>(text: &str, accept: impl Fn(&[String]) -> Result<T>) -> Result<(Self, T)> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (mut best, mut refusal) = (None::<(Row, u8, T)>, (0, anyhow!("it is empty")));
        for delimiter in DELIMITERS {
            for row in rows(&text, delimiter).take(PREAMBLE_ROWS) {
                let (row, widest) = (row?, best.as_ref().map_or(0, |(row, ..)| row.cells.len()));
                match accept(&row.cells) {
                    Ok(accepted) if row.cells.len() > widest => {
                        best = Some((row, delimiter, accepted))
                    }
                    Err(error) if row.cells.len() > refusal.0 => refusal = (row.cells.len(), error),
                    _ => {}
                }
            }
        }
        let (header, delimiter, accepted) = best.ok_or(refusal.1)?;
        let mut table = Self { header: header.cells, rows: Vec::new(), delimiter };
        for row in rows(&text, delimiter) {
            let row = row?;
            if row.line > header.line {
                table.add(row)?;
            }
        }
        ensure!(!table.rows.is_empty(), "it has no rows below its header");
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
        self.delimiter == b';' && self.header.len() > 1 && self.rows.iter().any(has_comma)
    }

    /// The table as CSV, in its own dialect, with each row's value and error added.
    pub fn with_answers(&self, answers: &[Answer], has_decimal_commas: bool) -> Result<String> {
        let delimiter = if self.delimiter == b';' && self.header.len() > 1 { b';' } else { b',' };
        let mut csv = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        csv.write_record(
            self.header.iter().map(|name| inert(name)).chain(["value".into(), "error".into()]),
        )?;
        for (row, answer) in self.rows.iter().zip(answers) {
            let mark = if has_decimal_commas { "," } else { "." };
            // A spreadsheet would add up the value of a divergent row with the rest.
            let is_void = answer.converged == Some(false) && answer.error.is_none();
            let value = if is_void { String::new() } else { super::value(answer) };
            let added = [value, super::error(answer)].map(|number| number.replace('.', mark));
            csv.write_record(row.cells.iter().map(|cell| inert(cell)).chain(added))?;
        }
        Ok(String::from_utf8(csv.into_inner()?)?)
    }

    /// A table that only numbers its rows.
    pub fn numbered(rows: usize) -> Self {
        let row = |line: usize| Row { line, cells: vec![line.to_string()] };
        Self { header: vec!["row".into()], rows: (1..=rows).map(row).collect(), delimiter: b',' }
    }
}

/// The value of a cell: a number, or a constant formula such as `pi/2`.
pub fn number(cell: &str, has_decimal_commas: bool) -> Result<f64> {
    let is_date = |mark| cell.split(mark).filter(|part| part.parse::<u32>().is_ok()).count() > 2;
    if cell.is_empty() {
        bail!("the cell is empty");
    } else if ['-', '/', '.'].into_iter().any(is_date) {
        bail!("{cell:?} looks like a date, or has its thousands marked; write a plain number");
    } else if cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).is_some_and(is_number)
    {
        bail!(
            "{cell:?} is negative in accounts and positive in formulas; write it without brackets"
        );
    } else if has_decimal_commas && cell.contains('.') {
        bail!("{cell:?} has a point, where other cells have decimal commas; use one kind");
    }
    Ok(constant(&if has_decimal_commas { cell.replace(',', ".") } else { cell.to_owned() })?)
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

fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").parse::<f64>().is_ok()
}
