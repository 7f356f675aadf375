//! Every combination of a table's rows with the values of `--vary`, made only as they are asked for.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Vary;
use crate::table::Table;

#[derive(Clone, Serialize, Deserialize)]
pub struct Grid {
    /// The rows of the file, under a header that names the varied columns too.
    base: Table,
    /// Each with whether its values lose their quotes. The last changes fastest.
    varied: Vec<(Vary, bool)>,
    count: usize,
}

impl Grid {
    pub(crate) fn new(base: Table) -> Self {
        Self { count: base.rows.len(), base, varied: Vec::new() }
    }

    /// Adds a column, and repeats each row for each of its values, up to this many rows at `most`.
    pub(super) fn vary(&mut self, vary: &Vary, is_text: bool, most: usize) -> Result<()> {
        ensure!(!self.header().contains(&vary.name), "{} is given twice", vary.name);
        self.count = self.count.saturating_mul(vary.count());
        ensure!(self.count <= most, "that makes more than {most} rows; run them in parts");
        self.base.header.push(vary.name.clone());
        self.varied.push((vary.clone(), is_text));
        Ok(())
    }

    pub fn header(&self) -> &[String] {
        &self.base.header
    }

    /// The names of its columns, less those that have none.
    pub fn columns(&self) -> Vec<String> {
        self.base.columns()
    }

    /// Whether a pattern has given this column's values.
    pub(crate) fn has_paths(&self, column: &str) -> bool {
        self.varied.iter().any(|(vary, _)| vary.has_paths && vary.name == column)
    }

    /// What an error calls the row at `place`.
    pub(crate) fn describe_row(&self, place: usize) -> String {
        let line = self.base.rows[place / (self.count / self.base.rows.len())].line;
        match self.base.header_line {
            0 => format!("row {}", place + 1),
            _ => format!("line {line} of the table"),
        }
    }

    /// The table of the one row at `place`.
    pub fn row(&self, place: usize) -> Table {
        self.table(place..place + 1)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// How many rows there are, and which columns.
    pub fn describe(&self) -> String {
        self.base.describe_rows(self.count)
    }

    /// The table of the rows at these places.
    pub fn table(&self, places: impl Iterator<Item = usize>) -> Table {
        let row = |mut place: usize| {
            let mut cells = Vec::new();
            for (vary, is_text) in self.varied.iter().rev() {
                let value = if *is_text { Vary::text } else { Vary::value };
                cells.push(value(vary, place % vary.count()));
                place /= vary.count();
            }
            self.base.rows[place].with(cells.into_iter().rev())
        };
        self.base.with_rows(places.map(row).collect())
    }
}
