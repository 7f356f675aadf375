//! Keeps the score of each peer's work, and turns it into one number.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::{Money, PeerId, Rating, Record};

use crate::host::Host;
use crate::ledger::Ledger;

/// The ratings that have changed since they were last recorded, which is once a heartbeat.
#[derive(Default)]
pub struct Ratings(BTreeMap<PeerId, Rating>);

/// Something that counts for or against a peer. A copy that the master cancelled is neither.
pub enum TrustEvent {
    /// Its result was accepted.
    Done {
        took: Duration,
        worth: Duration,
        is_confirmed: bool,
        is_checked: bool,
    },
    /// It gave a wrong result or none, after this long. Or it left, with a task of this estimate.
    Failed(Duration),
    Exam {
        is_passed: bool,
    },
    Paid(Money),
    /// It loses its credit, and starts again as a newcomer if it is readmitted.
    Barred,
}

impl Ratings {
    pub fn get(&self, ledger: &Ledger, peer: PeerId) -> Rating {
        self.0.get(&peer).copied().unwrap_or_else(|| ledger.rating(peer))
    }

    /// Returns the new rating.
    pub fn add(&mut self, ledger: &Ledger, peer: PeerId, event: TrustEvent) -> &Rating {
        let rating = self.0.entry(peer).or_insert_with(|| ledger.rating(peer));
        apply(rating, event);
        rating
    }

    pub fn record(&mut self, host: &mut Host) {
        for (peer, rating) in std::mem::take(&mut self.0) {
            host.record(Record::Rating(peer, rating));
        }
    }

    /// The operator's figure, or else the share of its qualifications that the peer passed.
    pub fn reliability(&self, ledger: &Ledger, peer: PeerId) -> f64 {
        match (ledger.ruling(peer).reliability, self.get(ledger, peer)) {
            (Some(thousandths), _) => f64::from(thousandths) / 1000.0,
            (None, Rating { exams: 0, .. }) => 1.0,
            (None, rating) => rating.exams_passed as f64 / rating.exams as f64,
        }
    }

    pub fn trust(&self, ledger: &Ledger, peer: PeerId) -> f64 {
        trust(self.reliability(ledger, peer), &self.get(ledger, peer))
    }
}

fn apply(rating: &mut Rating, event: TrustEvent) {
    let count = |count: &mut u64, holds: bool| *count = count.saturating_add(holds.into());
    let add = |sum: &mut Duration, time| *sum = sum.saturating_add(time);
    count(&mut rating.version, true);
    match event {
        TrustEvent::Done { took, worth, is_confirmed, is_checked } => {
            count(&mut rating.tasks, true);
            count(&mut rating.tasks_done, true);
            count(&mut rating.confirmed, is_confirmed);
            count(&mut rating.checked, is_checked);
            add(&mut rating.time, took);
            add(&mut rating.time_done, took);
            add(&mut rating.worth, worth);
        }
        TrustEvent::Failed(time) => {
            count(&mut rating.tasks, true);
            add(&mut rating.time, time);
        }
        TrustEvent::Exam { is_passed } => {
            count(&mut rating.exams, true);
            count(&mut rating.exams_passed, is_passed);
        }
        TrustEvent::Paid(money) => rating.earned += money,
        TrustEvent::Barred => (rating.confirmed, rating.checked, rating.worth) = Default::default(),
    }
}

/// Pn × (T_done / T_total) × (N_done / N_total), with times in seconds and all four starting at 1.
fn trust(reliability: f64, rating: &Rating) -> f64 {
    let share = |done: f64, total: f64| (1.0 + done) / (1.0 + total);
    let time = share(rating.time_done.as_secs_f64(), rating.time.as_secs_f64());
    (reliability * time * share(rating.tasks_done as f64, rating.tasks as f64)).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(reliability: f64, done: &[u64], botched: &[u64], expected: f64) {
        let mut rating = Rating::default();
        for took in done.iter().copied().map(Duration::from_secs) {
            apply(
                &mut rating,
                TrustEvent::Done { took, worth: took, is_confirmed: true, is_checked: true },
            );
        }
        for time in botched.iter().copied().map(Duration::from_secs) {
            apply(&mut rating, TrustEvent::Failed(time));
        }
        assert!((trust(reliability, &rating) - expected).abs() < 1e-12);
    }

    #[test]
    fn the_formula_matches_sums_worked_on_paper() {
        check(1.0, &[], &[], 1.0);
        check(0.9, &[5, 7], &[], 0.9);
        check(1.0, &[], &[3], 0.125); // 1/4 × 1/2
        check(0.8, &[10, 20, 9], &[10], 0.512); // 0.8 × 40/50 × 4/5
        check(0.5, &[2], &[4, 5], 0.0625); // 0.5 × 3/12 × 2/4
    }
}
