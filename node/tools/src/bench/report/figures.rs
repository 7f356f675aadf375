//! Chooses what each of the page's charts shows.

use taskgrove_machine::text;

use super::findings::Series;
use super::row::ReportRow;
use super::{Report, factor, nodes, percent, time};
use crate::bench::statistics::amdahl;
use crate::chart::{COLOURS, Chart, Line, Pen, Point, Scale};

/// A shorter axis would have marks between whole percentages.
const LEAST_PERCENT_AXIS: f64 = 0.05;

pub fn charts(report: &Report) -> Vec<Chart> {
    let best = report.findings().best;
    let Some(&largest) = best.last() else { return Vec::new() };
    let mut charts = vec![
        speedup(&best, largest, report.plan.baseline()),
        efficiency(&best, largest),
        if best.len() > 1 { time_by_size(&best, largest) } else { time_by_nodes(largest) },
    ];
    charts.extend(time_by_tasks(&report.rows, largest));
    charts.extend(with_volunteers(&report.rows, largest));
    charts
}

fn speedup(best: &[Series], largest: Series, baseline: &str) -> Chart {
    let mut lines = line_per_size(best, |row| point(row.nodes, row.speedup, row, factor));
    lines.push(model("ideal", Pen::Guide, largest, |row| row.ideal_speedup));
    lines.extend(largest[0].serial_fraction.map(|serial| {
        let name = format!("Amdahl's law, {:.1}% serial", serial * 100.0);
        model(&name, Pen::Fit, largest, |row| amdahl(serial, row.ideal_speedup))
    }));
    let y = Scale::from_zero(extent(&lines).1, |value| format!("{}×", short(value)));
    by_nodes("Speed-up", format!("Over {baseline}, for the same job."), largest, y, lines)
}

fn efficiency(best: &[Series], largest: Series) -> Chart {
    let mut lines = line_per_size(best, |row| point(row.nodes, row.efficiency, row, percent));
    lines.push(model("ideal", Pen::Guide, largest, |_| 1.0));
    let y = Scale::from_zero(extent(&lines).1, percent);
    by_nodes("Efficiency", "The speed-up as a part of the ideal.".to_owned(), largest, y, lines)
}

fn time_by_nodes(job: Series) -> Chart {
    let mut lines = line_per_size(&[job], |row| timed(row.nodes, row));
    lines.push(model("sequential", Pen::Guide, job, |row| row.sequential_seconds));
    by_nodes("Time", "Bars span the quartiles.".to_owned(), job, time_scale(&lines), lines)
}

fn time_by_size(best: &[Series], largest: Series) -> Chart {
    let size = |row: &ReportRow| row.size.number();
    let mut best = best.to_vec();
    best.sort_by_key(|series| size(&series[0]));
    let mut lines = line_per_count(&best, size);
    let sequential = |row: &ReportRow| point(size(row), row.sequential_seconds, row, time);
    let points = best.iter().map(|series| sequential(&series[0])).collect();
    lines.push(Line { name: "sequential".to_owned(), pen: Pen::Guide, points });
    Chart {
        title: "Time",
        caption: "By the job's size. Bars span the quartiles.".to_owned(),
        x_title: largest[0].size.noun(),
        x: Scale::at(best.iter().map(|series| size(&series[0]) as u64), false),
        y: time_scale(&lines),
        lines,
    }
}

fn time_by_tasks(rows: &[ReportRow], largest: Series) -> Option<Chart> {
    let size = &largest[0].size;
    let is_cut = |series: &Series| series[0].size == *size && series[0].help.is_none();
    let cuts: Vec<_> = rows.chunk_by(ReportRow::is_same_job).filter(is_cut).collect();
    let lines = line_per_count(&cuts, |row| row.tasks as usize);
    (cuts.len() > 1).then(|| Chart {
        title: "Tasks",
        caption: format!("The time at {size}, by how finely the job is cut."),
        x_title: "tasks",
        x: Scale::at(cuts.iter().map(|series| series[0].tasks), true),
        y: time_scale(&lines),
        lines,
    })
}

fn with_volunteers(rows: &[ReportRow], largest: Series) -> Vec<Chart> {
    let is_pass = |series: &Series| series[0].case == largest[0].case;
    let passes: Vec<_> = rows.chunk_by(ReportRow::is_same_job).filter(is_pass).collect();
    if passes.len() == 1 {
        return Vec::new();
    }
    let name =
        |row: &ReportRow| row.help.map_or("no volunteers".to_owned(), |help| help.describe());
    let times = line_per_series(&passes, name, |row| timed(row.nodes, row));
    let extra = |row: &ReportRow| (row.attempts_per_task - 1.0).max(0.0);
    let attempts = line_per_series(&passes, name, |row| point(row.nodes, extra(row), row, percent));
    let attempts_y = Scale::from_zero(extent(&attempts).1.max(LEAST_PERCENT_AXIS), percent);
    let time_y = time_scale(&times);
    let caption = |what| format!("{what} at {}, with each crowd.", largest[0].size);
    vec![
        by_nodes("Volunteers", caption("The time"), largest, time_y, times),
        by_nodes("Attempts", caption("Attempts beyond one a task"), largest, attempts_y, attempts),
    ]
}

fn by_nodes(
    title: &'static str,
    caption: String,
    job: Series,
    y: Scale,
    lines: Vec<Line>,
) -> Chart {
    let x = Scale::at(job.iter().map(|row| row.nodes as u64), false);
    Chart { title, caption, x_title: "nodes", x, y, lines }
}

/// The largest size, and as many evenly spaced smaller ones as there are colours for.
fn line_per_size(best: &[Series], point: impl Fn(&ReportRow) -> Point) -> Vec<Line> {
    let shown: Vec<_> = best.iter().rev().step_by(best.len().div_ceil(COLOURS)).copied().collect();
    line_per_series(&shown, |row| row.size.to_string(), point)
}

fn line_per_series(
    all: &[Series],
    name: impl Fn(&ReportRow) -> String,
    point: impl Fn(&ReportRow) -> Point,
) -> Vec<Line> {
    let line = |(colour, series): (usize, &Series)| Line {
        name: name(&series[0]),
        pen: Pen::Data(colour),
        points: series.iter().map(&point).collect(),
    };
    all.iter().enumerate().map(line).collect()
}

/// Times across `all`, with a line for each number of nodes, the most first.
fn line_per_count(all: &[Series], x: impl Fn(&ReportRow) -> usize) -> Vec<Line> {
    let line = |(colour, (place, first)): (usize, (usize, &ReportRow))| {
        let rows = all.iter().filter_map(|series| series.get(place));
        let points = rows.map(|row| timed(x(row), row)).collect();
        Line { name: nodes(first.nodes), pen: Pen::Data(colour), points }
    };
    all[0].iter().enumerate().rev().enumerate().map(line).collect()
}

fn model(name: &str, pen: Pen, job: Series, y: impl Fn(&ReportRow) -> f64) -> Line {
    let point =
        |row: &ReportRow| Point { x: row.nodes as f64, y: y(row), range: None, tip: name.into() };
    Line { name: name.to_owned(), pen, points: job.iter().map(point).collect() }
}

fn point(x: usize, y: f64, row: &ReportRow, words: fn(f64) -> String) -> Point {
    let tasks = text::count(row.tasks, "task");
    let tip = format!("{}, {tasks}, {}: {}", row.size, nodes(row.nodes), words(y));
    Point { x: x as f64, y, range: None, tip }
}

fn timed(x: usize, row: &ReportRow) -> Point {
    Point { range: Some((row.seconds_q1, row.seconds_q3)), ..point(x, row.seconds, row, time) }
}

fn time_scale(lines: &[Line]) -> Scale {
    let (least, most) = extent(lines);
    Scale::logarithmic(least, most, |seconds| {
        time(seconds).replace(".00 ", " ").replace(".0 ", " ")
    })
}

/// The least and the greatest value that the lines reach.
fn extent(lines: &[Line]) -> (f64, f64) {
    let points = lines.iter().flat_map(|line| &line.points);
    let ranges = points.map(|point| point.range.unwrap_or((point.y, point.y)));
    ranges.fold((f64::MAX, 0.0), |all, range| (all.0.min(range.0), all.1.max(range.1)))
}

/// A round number, without the error that multiplying tenths leaves.
fn short(value: f64) -> String {
    text::number((value * 1e3).round() / 1e3)
}
