//! Makes the table of a job from a file and from `--vary`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use taskgrove_machine::text;
use taskgrove_protocol::limits::{SWEEP_ROWS, TABLE_ROWS};

use super::{CommandTemplate, Grid, Vary};
use crate::table::{Header, Table};

/// What the flags of these names give.
pub struct RowSource {
    pub each: Option<PathBuf>,
    pub vary: Vec<Vary>,
    pub every_row: bool,
    pub decimal_commas: bool,
    pub as_text: Vec<String>,
}

impl RowSource {
    /// The table whose rows are the inputs of a prototype.
    pub fn table(&self) -> Result<Table> {
        self.grid(None).map(|grid| grid.table(0..grid.count()))
    }

    /// The rows that fill in a `command`, or else are the inputs of a prototype.
    pub(crate) fn grid(&self, command: Option<&CommandTemplate>) -> Result<Grid> {
        let mut needed: Vec<_> = command.iter().flat_map(|command| command.columns()).collect();
        needed.retain(|name| !self.varies(name));
        let table = match (&self.each, needed.first()) {
            (Some(path), _) => {
                let header = if needed.is_empty() { Header::ByPlace } else { Header::ByNames };
                let accept = |header: &[String]| check_header(header, &needed);
                let (table, ()) = Table::read_file(path, self.every_row, header, accept)?;
                self.read_numbers(table, command).with_context(|| path.display().to_string())?
            }
            (None, Some(name)) => bail!("no --vary gives {name}; {}", as_it_is(name)),
            (None, None) => Table::unit(),
        };
        let (mut grid, most) =
            (Grid::new(table), if command.is_some() { SWEEP_ROWS } else { TABLE_ROWS });
        for vary in &self.vary {
            let is_text = command.is_some() || self.as_text.contains(&vary.name);
            grid.vary(vary, is_text, most)?;
        }
        if let Some(name) = self.as_text.iter().find(|name| !grid.header().contains(name)) {
            bail!(
                "--as-text: there is no column {name}, only {}",
                text::some(grid.header().iter())
            );
        }
        command.map(|command| command.check(grid.header())).transpose()?;
        Ok(grid)
    }

    pub(crate) fn varies(&self, name: &str) -> bool {
        self.vary.iter().any(|vary| vary.name == name)
    }

    fn read_numbers(&self, mut table: Table, command: Option<&CommandTemplate>) -> Result<Table> {
        for column in 0..table.header.len() {
            let name = &table.header[column];
            let is_used = !name.is_empty() && command.is_none_or(|command| command.uses(name));
            if !self.as_text.contains(name) {
                let read = table.read_numbers(column, self.decimal_commas);
                read.or_else(|doubt| if is_used { Err(doubt) } else { Ok(()) })?;
            }
        }
        Ok(table)
    }
}

fn as_it_is(name: &str) -> String {
    format!("to pass {{{name}}} on as it is, write {{{{{name}}}}}")
}

fn check_header(header: &[String], needed: &[&str]) -> Result<()> {
    if let Some(name) = needed.iter().find(|name| !header.iter().any(|column| column == *name)) {
        bail!("it has no column {name}, only {}; {}", text::some(header.iter()), as_it_is(name));
    }
    let mut names: Vec<_> = header.iter().filter(|name| !name.is_empty()).collect();
    names.sort();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!("two of its columns are called {:?}", pair[0]),
        None => Ok(()),
    }
}
