//! What the grid comes to: how the largest job scales, and from what size more nodes pay.

use serde_json::{Value, json};

use super::row::ReportRow;
use super::time;
use crate::bench::statistics::break_even;

/// One job on each number of nodes, fewest first. It is never empty.
pub type Series<'a> = &'a [ReportRow];

pub struct Findings<'a> {
    /// For each size, smallest first, the task count that was fastest on the most nodes.
    pub best: Vec<Series<'a>>,
}

/// From what size on a number of nodes beats the baseline.
pub struct BreakEven<'a> {
    pub nodes: usize,
    pub from: Option<&'a ReportRow>,
}

impl<'a> Findings<'a> {
    pub fn new(rows: &'a [ReportRow]) -> Self {
        let mut all: Vec<_> = rows.chunk_by(ReportRow::is_same_job).collect();
        // A series that was cut short cannot be compared with whole ones.
        let whole = all.first().map_or(0, |first| first.len());
        all.retain(|series| series[0].help.is_none() && series.len() == whole);
        let fastest = |cuts: &[Series<'a>]| {
            cuts.iter()
                .copied()
                .min_by(|a, b| a[whole - 1].seconds.total_cmp(&b[whole - 1].seconds))
        };
        let mut best: Vec<_> =
            all.chunk_by(|a, b| a[0].size == b[0].size).filter_map(fastest).collect();
        // Depths are in order already. How large an input is shows only in the time it takes.
        best.sort_by(|a, b| {
            let by_time = a[0].sequential_seconds.total_cmp(&b[0].sequential_seconds);
            a[0].depth.cmp(&b[0].depth).then(by_time)
        });
        Self { best }
    }

    pub fn largest(&self) -> Option<Series<'a>> {
        self.best.last().copied()
    }

    /// The largest job on the most nodes, if that is more than one.
    pub fn peak(&self) -> Option<&'a ReportRow> {
        self.largest()?.last().filter(|row| row.nodes > 1)
    }

    pub fn serial_fraction(&self) -> Option<f64> {
        self.peak()?.serial_fraction
    }

    /// The size from which each number of nodes above one pays.
    pub fn break_even(&self) -> Vec<BreakEven<'a>> {
        let counts = self.largest().unwrap_or_default().iter().enumerate();
        let of_count = |(place, row): (usize, &ReportRow)| {
            let speedups: Vec<_> = self.best.iter().map(|series| series[place].speedup).collect();
            let from = break_even(&speedups).map(|size| &self.best[size][place]);
            BreakEven { nodes: row.nodes, from }
        };
        counts.filter(|(_, row)| row.nodes > 1).map(of_count).collect()
    }

    /// The smallest job on which any number of nodes starts to pay.
    pub fn first_to_pay(&self) -> Option<&'a ReportRow> {
        let paying: Vec<_> = self.break_even().iter().filter_map(|even| even.from).collect();
        let mut sizes = self.best.iter();
        sizes.find_map(|series| paying.iter().copied().find(|row| row.size == series[0].size))
    }

    pub fn is_smallest(&self, row: &ReportRow) -> bool {
        self.best.first().is_some_and(|smallest| smallest[0].size == row.size)
    }

    pub fn break_even_json(&self) -> Value {
        let entry = |BreakEven { nodes, from }| {
            json!({
                "nodes": nodes,
                "depth": from.and_then(|row| row.depth),
                "input": from.and_then(|row| row.input.as_ref()),
                "sequential_seconds": from.map(|row| row.sequential_seconds),
            })
        };
        self.break_even().into_iter().map(entry).collect()
    }

    pub fn sentences(&self) -> Vec<String> {
        let serial = self.serial_fraction().map(|serial| {
            format!(
                "Amdahl's law fits the largest job with a serial fraction of {:.1}%.",
                serial * 100.0
            )
        });
        let has_sizes = self.peak().is_some() && self.best.len() > 1;
        serial.into_iter().chain(has_sizes.then(|| self.paying())).collect()
    }

    fn paying(&self) -> String {
        let Some(row) = self.first_to_pay() else {
            return "More nodes do not pay at the largest size; try a larger job.".to_owned();
        };
        let (size, work) = (&row.size, time(row.sequential_seconds));
        match self.is_smallest(row) {
            true => format!("More nodes pay even at the smallest size, {size}: {work} of work."),
            false => format!("More nodes start to pay at {size}: {work} of sequential work."),
        }
    }
}
