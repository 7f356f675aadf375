//! Adds up a round of a multiple integral, and either answers or sends the doubtful boxes out again.

use serde::{Deserialize, Serialize};

use super::{
    Multiple, NO_LIMIT,
    batch::{Batch, Mesh, Outcome, Piece},
    region::Region,
};
use crate::{
    Answer, Cubature, Error,
    answer::{CANCELS, Next},
    bounds::greater,
    estimate::{Estimate, FINEST, LEAST_ERROR, Stop, UNBOUNDED, ZERO},
    kernel::Pace,
    limits::{MAX_PIECES, MAX_ROUND_TASKS, MAX_ROUNDS},
};

/// The evaluations of the first round: some tens of milliseconds.
const FIRST_QUOTA: u64 = 1 << 22;

/// A round has a task for each this many evaluations that its pieces took before, so that an easy
/// integral is not cut into tasks that cost more to set up than to compute.
const TASK_EVALUATIONS: u64 = 1 << 14;

/// What is known between two rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rounds {
    integral: Multiple,
    round: u32,
    evaluations: u64,
    /// What the evaluations would come to if the round that is out used half of its quotas.
    half_spent: u64,
    /// The pieces that are not out being computed.
    settled: Outcome,
    /// The best value of any round, with its error.
    best: Option<(f64, f64)>,
}

impl Rounds {
    pub(super) fn new(integral: Multiple) -> Self {
        Self {
            integral,
            round: 0,
            evaluations: 0,
            half_spent: 0,
            settled: Outcome::default(),
            best: None,
        }
    }

    pub(crate) fn sampled(&self) -> &Cubature {
        &self.integral.sampled
    }

    pub(super) fn first_batch(&self) -> Batch {
        let quota = FIRST_QUOTA.min(self.integral.tolerance.evaluations);
        Batch { integral: self.integral.clone(), pieces: None, allowance: None, quota }
    }

    pub(crate) fn merge(mut self, outcomes: Vec<Outcome>) -> Result<Next<Batch, Self>, Error> {
        for (piece, estimate) in outcomes.into_iter().flat_map(|outcome| outcome.0) {
            self.evaluations = self.evaluations.saturating_add(estimate.evaluations);
            self.settled.0.push((piece, estimate));
        }
        self.round = self.round.saturating_add(1);
        let estimates: Vec<_> = self.settled.0.iter().map(|(_, estimate)| *estimate).collect();
        let total = Estimate::sum(&estimates);
        let error = total.doubt() + f64::EPSILON * total.value.abs();
        let gain = self.best.map_or(f64::INFINITY, |(_, before)| before / error);
        if total.stop.is_fatal() {
            self.best = None;
            let reason = match total.stop {
                // A root that leaves the region unnoticed can take its patches to infinity.
                Stop::Diverges if Region::new(self.sampled())?.is_bounded() => "boxes do not fit",
                Stop::Diverges => NO_LIMIT,
                _ => "the formula is not a number",
            };
            return Ok(Next::Done(self.answer(Some(reason))));
        } else if total.value.abs() <= error && error <= ZERO * total.mass && error < UNBOUNDED {
            self.best = Some((0.0, error + total.value.abs()));
            return Ok(Next::Done(self.answer(None)));
        } else if error < self.best.map_or(UNBOUNDED, |(_, error)| error) {
            self.best = Some((total.value, error));
        }
        if error <= self.integral.tolerance.goal(total.value) && error < UNBOUNDED {
            return Ok(Next::Done(self.answer(None)));
        }
        let goal = self
            .integral
            .tolerance
            .goal(greater(total.value.abs() - error, total.value.abs() / 16.0));
        let goal = if total.value.abs() > error { goal } else { goal.min(total.mass * ZERO / 4.0) };
        let is_enough = |(value, error): (f64, f64)| error <= self.sampled().tolerance.goal(value);
        let is_enough = self.best.is_some_and(is_enough);
        // Along a jump that boxes must straddle, the error falls too slowly ever to reach the goal.
        let is_crawling = self.evaluations > self.half_spent
            && error < total.value.abs() / 16.0
            && gain * gain * gain < error / goal;
        if !(is_crawling && self.sampled().tolerance.relative > self.integral.tolerance.relative)
            && let batches = self.reopen(&total, greater(goal / 2.0, total.mass * FINEST))?
            && !batches.is_empty()
        {
            return Ok(Next::Split(batches, self));
        }
        Ok(Next::Done(self.answer(match is_enough {
            true => None,
            false if total.rounding + total.bias >= total.error => Some(CANCELS),
            false => Some("the evaluations ran out"),
        })))
    }

    /// Takes out the pieces that more work would make better, and shares them among tasks.
    fn reopen(&mut self, total: &Estimate, allowance: f64) -> Result<Vec<Batch>, Error> {
        let least = greater(allowance / (2 * self.settled.0.len()) as f64, LEAST_ERROR);
        let is_open = |(_, estimate): &mut (Piece, Estimate)| {
            estimate.error > least && estimate.stop != Stop::Stuck
        };
        let (pieces, estimates): (Vec<_>, Vec<_>) = self.settled.0.extract_if(.., is_open).unzip();
        let open = Estimate::sum(&estimates);
        let left = self.integral.tolerance.evaluations.saturating_sub(self.evaluations);
        let rest = Estimate::sum(&self.settled.0.iter().map(|piece| piece.1).collect::<Vec<_>>());
        // A round that has no more than the last one had, or cannot halve the error, is not worth it.
        let is_hopeless = left / 2 <= open.evaluations
            || open.error <= greater(rest.error, total.rounding + total.bias)
            || self.round >= MAX_ROUNDS;
        if pieces.is_empty() || is_hopeless {
            return Ok(Vec::new());
        }
        let worthwhile = open.evaluations.div_ceil(TASK_EVALUATIONS).max(1);
        let tasks = self.sampled().tasks.min(worthwhile).min(MAX_ROUND_TASKS as u64) as usize;
        let room = MAX_PIECES.saturating_sub(self.settled.0.len() + pieces.len());
        let mut mesh = Mesh::new(&Region::new(self.sampled())?, &pieces)?;
        for _ in 0..(2 * tasks).max(pieces.len()).min(room) {
            mesh.cut_worst(&mut Pace::new(&mut |_| true))?;
        }
        // Neighbours are alike, so dealing them out gives the tasks even shares.
        let pieces: Vec<_> = mesh.pieces().collect();
        let tasks = tasks.min(pieces.len());
        let quota = (left / 2).min(FIRST_QUOTA << (3 * self.round).min(40)) / tasks as u64;
        self.half_spent = self.evaluations + quota * tasks as u64 / 2;
        let batch = |task| Batch {
            integral: self.integral.clone(),
            pieces: Some(pieces.iter().skip(task).step_by(tasks).cloned().collect()),
            allowance: Some(allowance / (2 * tasks) as f64),
            quota,
        };
        Ok((0..tasks).map(batch).collect())
    }

    fn answer(&self, trouble: Option<&str>) -> Answer {
        Answer {
            value: self.best.map(|(value, _)| value),
            error: self.best.map(|(_, error)| error),
            converged: Some(trouble.is_none()),
            reason: trouble.map(String::from),
            evaluations: self.evaluations,
            ..Answer::default()
        }
    }
}
