//! What a dry run tells of its calls: their logs, their times, and the top of their tree.

use std::time::Duration;

use taskgrove_machine::text;
use taskgrove_protocol::{Call, CallKind, Edge, Outcome, Path, Report, Split};

use super::DryRun;

/// The outline shows this many children of a split, down to this depth, in this many lines.
const SHOWN_CHILDREN: u32 = 3;
const SHOWN_DEPTH: usize = 3;
const SHOWN_LINES: usize = 40;

/// How much of an input or an output a line shows.
const SHOWN_CHARACTERS: usize = 40;

#[derive(Default, Clone, Copy)]
pub struct CallTimes {
    pub calls: u64,
    pub time: Duration,
    pub longest: Duration,
}

impl CallTimes {
    fn add(&mut self, took: Duration) {
        self.calls += 1;
        self.time += took;
        self.longest = self.longest.max(took);
    }
}

impl DryRun {
    pub(super) fn record(&mut self, path: &Path, kind: CallKind, call: &Call, report: &Report) {
        if !self.target.contains(path) {
            return;
        }
        let Report { took, outcome, log, .. } = report;
        text::log_lines(kind, path, log).for_each(self.on_log);
        if let Some((_, total)) = self.totals.iter_mut().find(|total| total.0 == kind.to_string()) {
            total.add(*took);
        }
        if *outcome != Outcome::Leaf {
            self.show(path, || {
                let from = arguments(call, SHOWN_CHARACTERS);
                let to = describe(outcome, SHOWN_CHARACTERS);
                format!("{path} {kind} {from} → {to}  ({})", text::duration(*took))
            });
        }
    }

    /// At the first child of `split` that is not shown, says how many there are.
    pub(super) fn show_omitted(&mut self, parent: &Path, edge: Edge, split: &Split) {
        if edge.index == SHOWN_CHILDREN && parent.child(edge) != self.target {
            let more = split.children.len() as u32 - SHOWN_CHILDREN;
            self.show(&parent.child(Edge { index: 0, ..edge }), || format!("… and {more} more"));
        }
    }

    fn show(&mut self, path: &Path, line: impl FnOnce() -> String) {
        let Some(below) = path.edges().strip_prefix(self.target.edges()) else { return };
        let is_near =
            below.len() <= SHOWN_DEPTH && below.iter().all(|edge| edge.index < SHOWN_CHILDREN);
        match self.outline.len() {
            ..SHOWN_LINES if is_near => self.outline.push("  ".repeat(below.len()) + &line()),
            SHOWN_LINES if is_near => self.outline.push("…".to_owned()),
            _ => {}
        }
    }
}

pub(super) fn arguments(call: &Call, width: usize) -> String {
    match call {
        Call::Divide(input)
        | Call::Compute(input)
        | Call::Solve(input)
        | Call::GiveUp(input)
        | Call::Validate { input, .. } => text::payload(input, width),
        Call::Merge { outputs, .. } => text::count(outputs.len() as u64, "output"),
        Call::Fused { split, .. } => text::count(split.children.len() as u64, "task"),
    }
}

pub(super) fn describe(outcome: &Outcome, width: usize) -> String {
    match outcome {
        Outcome::Leaf => "a leaf".to_owned(),
        Outcome::Split(split) => text::count(split.children.len() as u64, "part"),
        Outcome::Output(output) | Outcome::FailedRow(output, _) | Outcome::Unfit(output, _) => {
            text::payload(output, width)
        }
        Outcome::Failed(message) | Outcome::Exhausted(message) => text::excerpt(message, width),
    }
}
