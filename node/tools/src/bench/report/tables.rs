//! Rows as tables of words, for the terminal and the page alike.

use super::findings::Findings;
use super::row::ReportRow;
use super::{Report, factor, nodes, percent, time};

/// A grid of up to this many rows is shown whole.
const SCREENFUL: usize = 32;

pub struct Table {
    pub caption: String,
    /// The headings, and then the rows.
    pub cells: Vec<Vec<String>>,
}

struct Column {
    heading: &'static str,
    /// A column with nothing to say in any row is left out.
    cell: fn(&ReportRow) -> Option<String>,
}

const COLUMNS: [Column; 14] = [
    Column { heading: "DEPTH", cell: |row| Some(row.depth?.to_string()) },
    Column { heading: "INPUT", cell: |row| row.input.is_some().then(|| label(row)) },
    Column { heading: "TASKS", cell: |row| Some(row.tasks.to_string()) },
    Column { heading: "VOLUNTEERS", cell: |row| Some(row.help?.describe()) },
    Column { heading: "NODES", cell: |row| Some(row.nodes.to_string()) },
    Column { heading: "TIME", cell: |row| Some(time(row.seconds)) },
    Column { heading: "SPREAD", cell: |row| Some(format!("±{}", percent(row.spread()))) },
    Column { heading: "CLIENT", cell: |row| Some(time(row.client_seconds)) },
    Column { heading: "SEQUENTIAL", cell: |row| Some(time(row.sequential_seconds)) },
    Column { heading: "SPEED-UP", cell: |row| Some(factor(row.speedup)) },
    Column { heading: "EFFICIENCY", cell: |row| Some(percent(row.efficiency)) },
    Column { heading: "IDLE", cell: |row| Some(percent(row.idle_fraction)) },
    Column { heading: "ATTEMPTS", cell: |row| Some(format!("{:.2}", row.attempts_per_task)) },
    Column { heading: "VOLUNTEERED", cell: |row| row.help.map(|_| percent(row.volunteer_share)) },
];

/// As much as a person reads at a glance.
pub fn digest(report: &Report) -> Vec<Table> {
    let findings = report.findings();
    let Some(largest) = findings.largest().filter(|_| report.rows.len() > SCREENFUL) else {
        return vec![every_row(report)];
    };
    let rows = report.rows.iter().filter(|row| row.case == largest[0].case);
    let caption = format!("The largest job: {}", method(report));
    vec![speedups(report, &findings), detailed(caption, rows.collect())]
}

pub fn every_row(report: &Report) -> Table {
    detailed(format!("Every row: {}", method(report)), report.rows.iter().collect())
}

fn method(report: &Report) -> String {
    let runs = taskgrove_machine::text::count(report.plan.repeats.into(), "run");
    format!("medians of {runs}, with the speed-up over {}", report.plan.baseline())
}

fn detailed(caption: String, rows: Vec<&ReportRow>) -> Table {
    let is_used = |column: &&Column| rows.iter().any(|row| (column.cell)(row).is_some());
    let columns: Vec<_> = COLUMNS.iter().filter(is_used).collect();
    let mut cells = vec![columns.iter().map(|column| column.heading.to_owned()).collect()];
    for row in &rows {
        let cell = |column: &&Column| (column.cell)(row).unwrap_or_else(|| "-".to_owned());
        cells.push(columns.iter().map(cell).collect());
    }
    Table { caption, cells }
}

/// A line for each size, and a column for each number of nodes.
fn speedups(report: &Report, findings: &Findings) -> Table {
    let largest = findings.largest().unwrap_or_default();
    let mut headings = vec![largest[0].size.noun().to_owned(), "tasks".into(), "sequential".into()];
    headings.extend(largest.iter().map(|row| nodes(row.nodes)));
    let mut cells = vec![headings.iter().map(|heading| heading.to_uppercase()).collect()];
    for series in &findings.best {
        let first = &series[0];
        let job = [label(first), first.tasks.to_string(), time(first.sequential_seconds)];
        let gain =
            |row: &ReportRow| if row.nodes == 1 { time(row.seconds) } else { factor(row.speedup) };
        cells.push(job.into_iter().chain(series.iter().map(gain)).collect());
    }
    let baseline = report.plan.baseline();
    Table { caption: format!("Speed-up over {baseline}, at each size's best task count"), cells }
}

fn label(row: &ReportRow) -> String {
    let number = row.size.number();
    row.input.as_ref().map_or(number.to_string(), |input| format!("{number}: {input}"))
}
