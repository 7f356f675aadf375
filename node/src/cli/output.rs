//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;

use super::Exit;
use crate::text;

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    /// Prints a command's result in the form that was asked for.
    pub fn print(self, text: &str, json: &impl Display) -> Result<(), Exit> {
        Ok(forgiving(match self.json {
            true => writeln!(io::stdout(), "{}", text::json(&json.to_string())),
            false if text.is_empty() => Ok(()),
            false => writeln!(io::stdout(), "{}", text::lines(text)),
        })?)
    }

    /// Prints some lines of the text, or any stretch of the JSON.
    pub fn print_part(self, lines: &str, json: &str) -> io::Result<()> {
        forgiving(match self.json {
            true => write!(io::stdout(), "{}", text::json(json)),
            false if lines.is_empty() => Ok(()),
            false => writeln!(io::stdout(), "{}", text::lines(lines)),
        })
    }

    /// The same, but the text goes to `file` if there is one.
    pub fn print_or_save(
        self,
        text: &str,
        json: &impl Display,
        file: Option<&Path>,
    ) -> Result<(), Exit> {
        let Some(file) = file else { return self.print(text, json) };
        let written = std::fs::write(file, format!("{}\n", text.trim_end_matches('\n')));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        self.print("", json)
    }
}

/// Whoever reads, `head` for one, may have seen enough.
pub fn forgiving(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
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
