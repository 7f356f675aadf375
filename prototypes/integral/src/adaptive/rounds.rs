//! Adds up a round's findings, and either answers or sends the doubtful pieces out again.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{
    gauss::POINTS,
    integrand::{Integrand, Origin},
    part::{Findings, Part, parsed},
    piece::Piece,
    reason,
};
use crate::{
    Answer, Error, Tolerance,
    answer::{LOST_DIGITS, Next},
    bounds::{Bounds, Constants, Interval, greater},
    estimate::{Estimate, FINEST, LEAST_ERROR, Stop, UNBOUNDED, ZERO},
    limits::{MAX_PIECES, MAX_ROUND_TASKS, MAX_ROUNDS},
    stable::Stable,
};

/// The evaluations of a task in the first round. Each later round has four times as many.
const FIRST_QUOTA: u64 = 512 * POINTS as u64;

/// What is known between two rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rounds {
    formula: String,
    tolerance: Tolerance,
    is_reversed: bool,
    /// See [`Part::is_huge`].
    #[serde(default)]
    pub(super) is_huge: bool,
    /// What the rounding of the bounds may amount to. It is in the error, but no work could lessen it.
    slip: f64,
    round: u32,
    evaluations: u64,
    /// The pieces that are not out being computed.
    settled: Findings,
}

impl Rounds {
    pub(super) fn new(formula: String, tolerance: Tolerance, is_reversed: bool, slip: f64) -> Self {
        let settled = Findings::default();
        Self {
            formula,
            tolerance,
            is_reversed,
            is_huge: false,
            slip,
            round: 0,
            evaluations: 0,
            settled,
        }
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
            is_huge: self.is_huge,
        };
        pieces.into_iter().map(part).collect()
    }

    pub(crate) fn merge(mut self, findings: Vec<Findings>) -> Result<Next<Part, Self>, Error> {
        for (piece, estimate) in findings.into_iter().flat_map(|findings| findings.0) {
            self.evaluations = self.evaluations.saturating_add(estimate.evaluations);
            self.settled.0.push((piece, estimate));
        }
        self.round = self.round.saturating_add(1);
        let estimates: Vec<_> = self.settled.0.iter().map(|(_, estimate)| *estimate).collect();
        let total = Estimate::sum(&estimates);
        let formula = parsed(&self.formula)?;
        let Constants { rounding, lossy, is_one_lost } = Constants::of(&formula.expression);
        let loss = lossy.map_or(0.0, |lossy| self.loss(&formula, lossy));
        let error =
            total.doubt() + loss + (f64::EPSILON + rounding + formula.bias) * total.value.abs();
        if total.value.abs() <= error && error <= ZERO * total.mass && error < UNBOUNDED {
            return Ok(Next::Done(self.answer(0.0, error + total.value.abs(), None)));
        } else if error <= self.tolerance.goal(total.value) && error < UNBOUNDED {
            return Ok(Next::Done(self.answer(total.value, error, None)));
        }
        let goal = greater(self.tolerance.goal(total.value), total.mass * FINEST);
        let allowance = goal / (16 * estimates.len()) as f64;
        let pieces = self.reopen(&total, allowance);
        if !pieces.is_empty() {
            return Ok(Next::Split(self.parts(pieces, allowance), self));
        }
        // It may be the rounded formula alone that diverges.
        let (error, reason) = match (is_one_lost, loss > total.doubt(), total.stop) {
            (true, true, _) | (true, _, Stop::Diverges) => (UNBOUNDED, LOST_DIGITS.to_owned()),
            (_, true, _) => (error, LOST_DIGITS.to_owned()),
            _ => (error, self.reason(&formula, &total)),
        };
        Ok(Next::Done(self.answer(total.value, error, Some(reason))))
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

    /// What the constants that have lost digits may put the sum out by, from one point of each piece.
    fn loss(&self, formula: &Rc<Stable>, mut lossy: Bounds) -> f64 {
        let mut folded = Integrand::new(formula, Origin::NONE);
        let of_piece = |(piece, estimate): &(Piece, Estimate)| {
            let offset = piece.clamped(estimate.place);
            let x = piece.origin.plus(offset);
            let values = lossy.over(&[Interval::point(x)]);
            let doubt = values.width() - folded.at(x).width();
            let width = if piece.way().is_some() { offset.abs() } else { piece.range().width() };
            match doubt > 0.0 && !values.has_pole {
                true if values.contains(0.0) => (doubt * width).next_up(),
                true => estimate.mass * (doubt / values.abs().low),
                false => 0.0,
            }
        };
        self.settled.0.iter().map(of_piece).sum()
    }

    fn reason(&self, formula: &Rc<Stable>, total: &Estimate) -> String {
        let estimates: Vec<_> = self.settled.0.iter().map(|(_, estimate)| *estimate).collect();
        let worst = Estimate::worst(&estimates);
        let found = self.settled.0.iter().find(|(_, estimate)| *estimate == worst);
        let of_worst = |(piece, _): &(Piece, _)| {
            let is_opposite = |(other, _): &(Piece, _)| {
                other.origin == piece.origin
                    && other.range().middle() * piece.range().middle() < 0.0
            };
            reason::of_piece(formula, piece, &worst, self.settled.0.iter().any(is_opposite))
        };
        reason::of_total(total, &self.tolerance).or_else(|| found.map(of_worst)).unwrap_or_default()
    }

    /// A value that nothing bounds is no value.
    fn answer(&self, value: f64, error: f64, trouble: Option<String>) -> Answer {
        let error = Some(error + self.slip).filter(|&error| error < UNBOUNDED);
        Answer {
            value: error.map(|_| if self.is_reversed { 0.0 - value } else { value }),
            error,
            converged: Some(trouble.is_none()),
            reason: trouble,
            evaluations: self.evaluations,
            ..Answer::default()
        }
    }
}
