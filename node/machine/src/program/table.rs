//! Writes the table of a sweep, a row at a time.

use std::collections::HashMap;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use taskgrove_protocol::limits::VALUE_COLUMNS;
use tempfile::SpooledTempFile;

use super::FinishedRun;
use super::values::Values;
use crate::csv;

/// What a sweep's table is called in the folder that holds its rows' folders.
pub const TABLE_FILE: &str = "table.csv";

const RUN_COLUMNS: [&str; 8] =
    ["exit", "stdout", "stderr", "peer", "seconds", "peak_memory_mb", "row", "folder"];

/// How much of a table waits for its header in memory.
const SPOOL_BYTES: usize = 8 << 20;

pub struct TableRow<'a> {
    /// The row's number, which is the name of its folder.
    pub number: usize,
    /// The values that the row was made from.
    pub cells: &'a [String],
    pub run: &'a FinishedRun,
    pub values: Option<&'a Values>,
    /// The row's folder, as the table is to give it.
    pub folder: &'a Path,
}

pub struct TableWriter<W: Write> {
    out: W,
    header: Vec<String>,
    delimiter: u8,
    /// Where rows wait if they may have values, whose names the header needs.
    spool: Option<BufWriter<SpooledTempFile>>,
    /// The place of each name among the values' columns.
    value_columns: HashMap<String, usize>,
}

/// A row's own cells, its values by their places, and the cells of its run.
type SpooledRow = (Vec<String>, Vec<(usize, String)>, Vec<String>);

impl<W: Write> TableWriter<W> {
    pub fn new(out: W, header: &[String], delimiter: u8, has_values: bool) -> Result<Self> {
        let spool = has_values.then(|| BufWriter::new(SpooledTempFile::new(SPOOL_BYTES)));
        let mut writer =
            Self { out, header: header.into(), delimiter, spool, value_columns: HashMap::new() };
        if !has_values {
            writer.write_header()?;
        }
        Ok(writer)
    }

    pub fn add(&mut self, row: &TableRow) -> Result<()> {
        let Some(spool) = &mut self.spool else {
            return self.write(row.cells.iter().chain(&run_cells(row)));
        };
        let mut values = Vec::new();
        for (name, cell) in row.values.iter().flat_map(|values| values.cells()) {
            let next = self.value_columns.len();
            values.push((*self.value_columns.entry(name.to_owned()).or_insert(next), cell));
        }
        ensure!(
            self.value_columns.len() <= VALUE_COLUMNS,
            "the runs' last lines have more than {VALUE_COLUMNS} names; leave --columns out"
        );
        Ok(serde_json::to_writer(spool, &(row.cells, values, run_cells(row)))?)
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(spool) = self.spool.take() {
            let mut spool = spool.into_inner()?;
            spool.rewind()?;
            self.write_header()?;
            for row in serde_json::Deserializer::from_reader(BufReader::new(spool)).into_iter() {
                let (cells, placed, run): SpooledRow = row?;
                let mut values = vec![String::new(); self.value_columns.len()];
                placed.into_iter().for_each(|(place, cell)| values[place] = cell);
                self.write(cells.iter().chain(&values).chain(&run))?;
            }
        }
        Ok(self.out.flush()?)
    }

    /// A value never takes the name of a column that every table has.
    fn write_header(&mut self) -> Result<()> {
        let mut values = Vec::from_iter(&self.value_columns);
        values.sort_by_key(|(_, place)| **place);
        let added = RUN_COLUMNS.into_iter().chain(values.iter().map(|(name, _)| name.as_str()));
        let mut added = csv::free_names(&self.header, added);
        added.rotate_left(RUN_COLUMNS.len());
        self.write([self.header.clone(), added].concat())
    }

    fn write(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        Ok(self.out.write_all(csv::line(cells, self.delimiter)?.as_bytes())?)
    }
}

fn run_cells(&TableRow { number, run, folder, .. }: &TableRow) -> [String; RUN_COLUMNS.len()] {
    let [stdout, stderr] = [&run.stdout, &run.stderr].map(|text| text.trim_end().to_owned());
    let seconds = run.seconds.map(|it| it.to_string()).unwrap_or_default();
    let peak = run.peak_memory_mb.map(|it| it.to_string()).unwrap_or_default();
    let folder = if run.has_folder() { folder.display().to_string() } else { String::new() };
    [
        run.exit.to_string(),
        stdout,
        stderr,
        run.peer.clone(),
        seconds,
        peak,
        number.to_string(),
        folder,
    ]
}
