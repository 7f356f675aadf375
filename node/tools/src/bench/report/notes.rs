//! What a reader must know in order not to be misled by the figures.

use taskgrove_machine::text;

use super::row::ReportRow;
use super::{Report, time};
use crate::bench::{BenchPlan, Crowd};

/// A capped thread may catch up on about 10 ms of rest, which is a tenth of this.
const SHORTEST_CAPPED_SECONDS: f64 = 0.1;

impl BenchPlan {
    /// What the figures are evidence of.
    pub(super) fn measures(&self) -> &'static str {
        match self.testbed.shared_cores {
            Some(_) if self.testbed.is_capped() => "the scheduler, not hardware",
            Some(_) => "processes on one machine",
            None => "a live cluster",
        }
    }

    /// What speed-ups are relative to. One node is the better choice, since the reference runs
    /// where the command does, which may be a very different machine.
    pub(super) fn baseline(&self) -> &'static str {
        if self.node_counts.contains(&1) { "one node" } else { "the sequential reference" }
    }

    /// Which nodes are used, and under what caps.
    pub fn setting(&self) -> Vec<String> {
        let testbed = &self.testbed;
        let Some(cores) = testbed.shared_cores else {
            let (names, master) = (testbed.names(), text::line(&testbed.master));
            return vec![format!(
                "This measures a live cluster. A row of k nodes uses the first k of {names}. The master is {master}."
            )];
        };
        let machine = text::count(cores as u64, "core");
        let mut notes = vec![match testbed.is_capped() {
            true => format!(
                "This measures {}: the nodes are processes on one machine with {machine}, {}.",
                self.measures(),
                self.caps()
            ),
            false => format!("The nodes are one-thread processes on one machine with {machine}."),
        }];
        let crowd = self.crowds.iter().map(Crowd::power).fold(0.0, f64::max);
        if testbed.power(testbed.nodes.len()) + crowd > cores as f64 {
            notes
                .push("The shares add up to more than the cores, so peers slow each other.".into());
        }
        notes
    }

    fn caps(&self) -> String {
        let shares = self.testbed.nodes.iter().filter_map(|node| node.cpu);
        let shares: Vec<_> = shares.map(|share| format!("{share}%")).collect();
        match shares.iter().all(|share| *share == shares[0]) {
            true => format!("each capped at {} of a core", shares[0]),
            false => format!("capped at {} of a core", shares.join(", ")),
        }
    }
}

impl Report<'_> {
    pub(super) fn notes(&self) -> Vec<String> {
        let notes =
            [self.scaling(), self.bursts(), self.other_jobs_note(), self.shortfall(), build()];
        notes.into_iter().flatten().collect()
    }

    fn scaling(&self) -> Option<String> {
        if self.plan.workload.is_sweep() {
            return Some(
                "The sequential time is the sum of the rows' times. Results are not compared."
                    .into(),
            );
        }
        let share = self.plan.testbed.nodes[0].cpu.filter(|&share| share < 100)?;
        Some(format!("Sequential times were taken uncapped, and are scaled to {share}% of a core."))
    }

    fn bursts(&self) -> Option<String> {
        let is_short = |row: &ReportRow| row.seconds < SHORTEST_CAPPED_SECONDS;
        if !self.plan.testbed.is_capped() || !self.rows.iter().any(is_short) {
            return None;
        }
        let shortest = time(SHORTEST_CAPPED_SECONDS);
        let note = format!("Caps allow short bursts, so times under {shortest} can look too good.");
        let advice = match self.findings().peak().filter(|peak| is_short(peak)) {
            Some(ReportRow { depth: Some(_), .. }) => {
                " Even the largest job is that short: raise --depths."
            }
            Some(_) => " Even the largest job is that short: give it more work.",
            None => "",
        };
        Some(note + advice)
    }

    fn other_jobs_note(&self) -> Option<String> {
        let jobs = Some(self.plan.testbed.other_jobs).filter(|&jobs| jobs > 0)?;
        Some(format!("The cluster was also running {}.", text::count(jobs as u64, "other job")))
    }

    fn shortfall(&self) -> Option<String> {
        let (done, all) = (self.rows.len(), self.plan.cells());
        (!self.is_complete()).then(|| format!("The bench ended early, with {done} of {all} rows."))
    }
}

fn build() -> Option<String> {
    cfg!(debug_assertions).then(|| "This is a debug build; a release build is faster.".to_owned())
}
