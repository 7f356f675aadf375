//! What a bench found, as text, JSON, CSV and a page.

mod figures;
mod findings;
mod notes;
mod page;
mod row;
mod tables;
mod verdict;

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use taskgrove_machine::text;

use self::findings::Findings;
use self::row::ReportRow;
use super::{BenchPlan, Measurement};

/// The files that [`Report::write`] makes, each with some text that stands near its start.
pub const FILES: [(&str, &str); 3] = [
    ("report.html", "<title>Taskgrove bench"),
    ("bench.csv", "speedup_over_sequential"),
    ("bench.json", "\"measures\""),
];

pub struct Report<'a> {
    plan: &'a BenchPlan,
    /// In the order measured, so each case's node counts are together.
    rows: Vec<ReportRow>,
    made: jiff::Zoned,
}

impl<'a> Report<'a> {
    pub fn new(plan: &'a BenchPlan, measured: &[Measurement]) -> Self {
        Self { plan, rows: row::rows(plan, measured), made: jiff::Zoned::now() }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let contents = [page::render(self), self.csv()?, format!("{:#}\n", self.json())];
        FILES.iter().zip(contents).try_for_each(|((name, _), contents)| {
            let path = folder.join(name);
            std::fs::write(&path, contents)
                .with_context(|| format!("cannot write {}", path.display()))
        })
    }

    /// The report for a terminal, where `align` lays a table out.
    pub fn text(&self, align: impl Fn(Vec<Vec<String>>) -> String) -> String {
        let mut parts = vec![self.verdict().join("\n"), self.plan.workload.title.clone()];
        let tables = tables::digest(self).into_iter();
        parts.extend(tables.map(|table| format!("{}\n{}", table.caption, align(table.cells))));
        parts.push(self.findings().sentences().join("\n"));
        parts.push(self.notes().join("\n"));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    pub fn json(&self) -> Value {
        let (plan, findings) = (self.plan, self.findings());
        json!({
            "title": plan.workload.title,
            "measures": plan.measures(),
            "notes": ([self.verdict(), self.notes()].concat()),
            "complete": self.is_complete(),
            "date": self.made.timestamp().to_string(),
            "version": env!("CARGO_PKG_VERSION"),
            "master": plan.testbed.master,
            "peers": plan.testbed.nodes,
            "warmups": plan.warmups,
            "repeats": plan.repeats,
            "baseline": plan.baseline(),
            "serial_fraction": findings.serial_fraction(),
            "break_even": findings.break_even_json(),
            "rows": self.rows,
        })
    }

    /// The JSON's rows. Each says what it measures, since a CSV file has no place for a note.
    fn csv(&self) -> Result<String> {
        let mut table = csv::Writer::from_writer(Vec::new());
        for (place, row) in self.rows.iter().enumerate() {
            let mut fields: serde_json::Map<_, _> = serde_json::from_value(json!(row))?;
            fields.insert("measures".to_owned(), self.plan.measures().into());
            if place == 0 {
                table.write_record(fields.keys())?;
            }
            table.write_record(fields.values().map(csv_cell))?;
        }
        Ok(String::from_utf8(table.into_inner()?)?)
    }

    fn findings(&self) -> Findings<'_> {
        Findings::new(&self.rows)
    }

    fn is_complete(&self) -> bool {
        self.rows.len() as u64 == self.plan.cells()
    }
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::cell(text),
        number => number.to_string(),
    }
}

/// Three digits, since the differences between rows are the point.
fn time(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..0.000_999_5 => (seconds * 1e6, "µs"),
        ..0.9995 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

fn factor(factor: f64) -> String {
    format!("{factor:.2}×")
}

fn nodes(count: usize) -> String {
    text::count(count as u64, "node")
}

#[cfg(test)]
mod tests;
