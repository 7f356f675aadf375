//! The report as a page.

use html_escape::encode_text;
use taskgrove_machine::text;

use super::findings::Findings;
use super::tables::{self, Table};
use super::{Report, factor, figures, nodes, percent, time};
use crate::bench::statistics::WORTHWHILE_SPEEDUP;
use crate::chart::Chart;
use crate::chart::page::{self, element};

pub fn render(report: &Report) -> String {
    let digest = tables::digest(report);
    let every_row = (digest.len() > 1).then(|| {
        let table = table(&tables::every_row(report));
        format!("<details><summary>All {} rows</summary>{table}</details>", report.rows.len())
    });
    let title = &report.plan.workload.title;
    let notes = [report.verdict(), report.notes()].concat();
    let content = format!(
        include_str!("page.html"),
        title = encode_text(title),
        notes = notes.iter().map(|note| element("li", note)).collect::<String>(),
        headlines = headlines(&report.findings()),
        charts = figures::charts(report).iter().map(Chart::render).collect::<String>(),
        tables = digest.iter().map(table).chain(every_row).collect::<String>(),
        repeats = text::count(report.plan.repeats.into(), "run"),
        warmups = text::count(report.plan.warmups.into(), "warm-up"),
        worthwhile = WORTHWHILE_SPEEDUP,
        baseline = report.plan.baseline(),
        version = env!("CARGO_PKG_VERSION"),
        date = report.made.strftime("%F %R %Z"),
    );
    page::render("bench", title, &content)
}

fn headlines(findings: &Findings) -> String {
    let Some(peak) = findings.peak() else { return String::new() };
    let job = format!("{} on {}", peak.size, nodes(peak.nodes));
    let serial = findings.serial_fraction().map(|serial| format!("{:.1}%", serial * 100.0));
    let (size, work) = match findings.first_to_pay() {
        Some(row) if findings.is_smallest(row) => {
            (row.size.to_string(), "or less: it is the smallest tried".to_owned())
        }
        Some(row) => (row.size.to_string(), format!("{} of work", time(row.sequential_seconds))),
        None => ("–".to_owned(), "not at these sizes".to_owned()),
    };
    let headlines = [
        headline("Speed-up", &factor(peak.speedup), &job),
        headline("Efficiency", &percent(peak.efficiency), &job),
        headline("Serial fraction", serial.as_deref().unwrap_or("–"), "fitted to Amdahl's law"),
    ];
    let paying = (findings.best.len() > 1).then(|| headline("More nodes pay from", &size, &work));
    format!(r#"<dl class="card">{}{}</dl>"#, headlines.concat(), paying.unwrap_or_default())
}

fn headline(name: &str, figure: &str, detail: &str) -> String {
    format!("<div>{}{}{}</div>", element("dt", name), element("dd", figure), element("dd", detail))
}

fn table(table: &Table) -> String {
    page::table(&table.caption, &table.cells)
}
