//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use taskgrove_machine::text;

use super::{Exit, disk};

#[derive(Clone, Copy, Default)]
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

    /// Like [`Self::print`], but the text goes to `file` if there is one.
    pub fn print_or_save(
        self,
        text: &str,
        json: &impl Display,
        file: Option<&Path>,
    ) -> Result<(), Exit> {
        let Some(file) = file else { return self.print(text, json) };
        disk::write(file, &format!("{}\n", text.trim_end_matches('\n')))?;
        self.print("", json)
    }
}

/// Whoever reads, `head` for one, may have seen enough.
pub fn forgiving(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn notice(message: impl Display) {
    writeln!(io::stderr(), "{}", text::lines(&message.to_string())).ok();
}

/// A bar that shows only on a terminal, and goes when it is dropped. `label` is in `indicatif`'s syntax.
pub fn progress_bar(steps: u64, label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&["{bar:30.green/dim}", label].join(" "));
    let style = style.expect("the template is well formed").progress_chars("━╸─");
    ProgressBar::new(steps).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A [`table`] with headings, or else a line that says that there are no such `things`.
pub fn listing<const N: usize>(things: &str, head: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() { format!("No {things}") } else { headed(head, rows) }
}

/// A [`table`] with headings.
pub fn headed<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table([head.map(String::from)].into_iter().chain(rows))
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
