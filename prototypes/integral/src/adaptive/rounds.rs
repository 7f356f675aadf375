//! Adds up a round's findings, and either answers or sends the doubtful pieces out again.

use serde::{Deserialize, Serialize};

use super::{
    estimate::{Estimate, Stop, UNBOUNDED},
    gauss::POINTS,
    part::{Findings, Part},
    piece::Piece,
    span::{FINEST, LEAST_ERROR},
};
use crate::{
    Answer, Tolerance,
    answer::{Next, place},
    bounds::greater,
    limits::{MAX_PIECES, MAX_ROUND_TASKS, MAX_ROUNDS},
};

/// The evaluations of a task in the first round. Each later round has four times as many.
const FIRST_QUOTA: u64 = 512 * POINTS as u64;

/// An integral is zero if it is within its error, and that is below this part of its mass.
const ZERO: f64 = 1e-12;

/// What is known between two rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rounds {
    formula: String,
    tolerance: Tolerance,
    is_reversed: bool,
    round: u32,
    evaluations: u64,
    /// The pieces that are not out being computed.
    settled: Findings,
}

impl Rounds {
    pub(super) fn new(formula: String, tolerance: Tolerance, is_reversed: bool) -> Self {
        let settled = Findings::default();
        Self { formula, tolerance, is_reversed, round: 0, evaluations: 0, settled }
    }

    /// Hands out these pieces, with up to half of the evaluations that are left.
    pub(super) fn parts(&self, pieces: Vec<Piece>, allowance: f64) -> Vec<Part> {
        let tasks = pieces.iter().fold(0u64, |sum, piece| sum.saturating_add(piece.tasks()));
        let left = self.tolerance.evaluations.saturating_sub(self.evaluations);
        let quota = (left / 2 / tasks.max(1)).min(FIRST_QUOTA << (2 * self.round.min(MAX_ROUNDS)));
        let part = |piece: Piece| Part {
            formula: self.formula.clone(),
            piece,
            allowance,
            quota: quota * piece.tasks(),
        };
        pieces.into_iter().map(part).collect()
    }

    pub(crate) fn merge(mut self, findings: Vec<Findings>) -> Next<Part, Self> {
        for (piece, estimate) in findings.into_iter().flat_map(|findings| findings.0) {
            self.evaluations = self.evaluations.saturating_add(estimate.evaluations);
            self.settled.0.push((piece, estimate));
        }
        self.round = self.round.saturating_add(1);
        let estimates: Vec<_> = self.settled.0.iter().map(|(_, estimate)| *estimate).collect();
        let total = Estimate::sum(&estimates);
        let error = total.doubt() + f64::EPSILON * total.value.abs();
        if total.value.abs() <= error && error <= greater(ZERO * total.mass, 1e4 * LEAST_ERROR) {
            return Next::Done(self.answer(0.0, error + total.value.abs(), None));
        } else if error <= self.tolerance.goal(total.value) {
            return Next::Done(self.answer(total.value, error, None));
        }
        let goal = greater(self.tolerance.goal(total.value), total.mass * FINEST);
        let allowance = goal / (16 * estimates.len()) as f64;
        match self.reopen(&total, allowance) {
            pieces if pieces.is_empty() => Next::Done(self.give_up(&estimates, total, error)),
            pieces => Next::Split(self.parts(pieces, allowance), self),
        }
    }

    /// Takes out the pieces that more work would make better, the worst first.
    fn reopen(&mut self, total: &Estimate, allowance: f64) -> Vec<Piece> {
        let left = self.tolerance.evaluations.saturating_sub(self.evaluations);
        let is_hopeless = total.stop.is_fatal() || self.round >= MAX_ROUNDS;
        // A round that has less than its tasks had last time could only do worse.
        let mut room = if is_hopeless { 0 } else { left / 4 };
        let mut pieces = Vec::new();
        let mut settled = std::mem::take(&mut self.settled.0);
        settled.sort_by(|a, b| b.1.error.total_cmp(&a.1.error));
        let may_cut = settled.len() < MAX_PIECES;
        for (piece, estimate) in settled {
            let is_open = estimate.stop != Stop::Stuck
                && estimate.error > 2.0 * greater(allowance, estimate.mass * FINEST)
                && estimate.error > 2.0 * LEAST_ERROR * piece.tasks() as f64
                && estimate.evaluations < room
                && pieces.len() < MAX_ROUND_TASKS;
            if !is_open {
                self.settled.0.push((piece, estimate));
                continue;
            }
            room -= estimate.evaluations;
            let is_cut = may_cut && estimate.stop == Stop::Spent;
            pieces.extend(if is_cut { piece.eighths() } else { vec![piece] });
        }
        pieces
    }

    fn give_up(&self, estimates: &[Estimate], total: Estimate, error: f64) -> Answer {
        let worst = Estimate::worst(estimates);
        let found = self.settled.0.iter().find(|(_, estimate)| *estimate == worst);
        let reason = found.map(|(piece, _)| self.reason(piece, &worst));
        let answer = self.answer(total.value, error, Some(reason.unwrap_or_default()));
        Answer { value: answer.value.filter(|_| worst.stop <= Stop::Diverges), ..answer }
    }

    fn reason(&self, piece: &Piece, estimate: &Estimate) -> String {
        let x = piece.origin.unwrap_or(0.0) + estimate.place;
        let near = match (piece.way(), piece.origin) {
            (Some(_), Some(origin)) => format!("near x = {}", place(origin)),
            (Some(way), None) => format!("as x goes to {}", f64::INFINITY.copysign(way.start)),
            (None, _) => format!("near x = {}", place(x)),
        };
        match estimate.stop {
            Stop::NotANumber => format!("the formula is not a number at x = {}", place(x)),
            Stop::Infinite => format!("the formula is infinite at x = {}", place(x)),
            Stop::Overflows => format!("a step of the formula overflows at x = {}", place(x)),
            Stop::Diverges if piece.origin.is_some() => {
                format!("the integral diverges: it grows without bound {near}")
            }
            Stop::Diverges => format!("the integral diverges: it does not settle {near}"),
            Stop::Unsettled => format!("the integral seems to diverge: it does not settle {near}"),
            _ if self.tolerance.relative < 1e-15
                && estimate.error <= estimate.mass * f64::EPSILON =>
            {
                "floats have too few digits for this tolerance".into()
            }
            _ if estimate.rounding >= estimate.error => {
                "rounding leaves too few digits, where large terms cancel".into()
            }
            Stop::Stuck if piece.way().is_some() => {
                format!("the integral settles too slowly {near}")
            }
            Stop::Stuck if estimate.error == UNBOUNDED => {
                format!("the formula has no bound {near}")
            }
            Stop::Stuck => format!("the formula changes faster than floats can follow {near}"),
            _ => format!("the evaluations ran out, with most of the error {near}"),
        }
    }

    fn answer(&self, value: f64, error: f64, trouble: Option<String>) -> Answer {
        Answer {
            value: Some(if self.is_reversed { 0.0 - value } else { value }),
            error: Some(error).filter(|&error| error < UNBOUNDED),
            converged: Some(trouble.is_none()),
            reason: trouble,
            evaluations: self.evaluations,
        }
    }
}
