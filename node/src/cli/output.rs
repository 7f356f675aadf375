//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use super::Exit;
use crate::text;

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    /// Prints a command's result in the form that was asked for.
    pub fn print(self, text: &str, json: &impl Display) -> Result<(), Exit> {
        let written = match self.json {
            true => writeln!(io::stdout(), "{json}"),
            false if text.is_empty() => Ok(()),
            false => writeln!(io::stdout(), "{}", text::lines(text)),
        };
        match written {
            // Whoever reads, `head` for one, has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

pub fn notice(message: impl Display) {
    writeln!(io::stderr(), "{}", text::lines(&message.to_string())).ok();
}

/// Rows in aligned columns.
pub fn table(rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> String {
    let mut table = tabwriter::TabWriter::new(Vec::new());
    for row in rows {
        let cells: Vec<_> = row.as_ref().iter().map(|cell| text::line(cell)).collect();
        writeln!(table, "{}", cells.join("\t")).ok();
    }
    let table = String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned();
    table.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}
