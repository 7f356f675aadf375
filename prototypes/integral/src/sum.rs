//! Adds up results so that rounding error grows with neither the depth nor the task count.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Error, maths::BLOCK};

/// The integral over one subrange.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    /// Where the subrange starts.
    pub from: f64,
    /// Where the subrange ends.
    pub to: f64,
    /// The integral over the subrange.
    pub value: f64,
    /// What rounding left out of `value`.
    #[serde(default)]
    residue: f64,
}

impl Sum {
    /// Adds the sums of adjoining subranges, given in order.
    pub fn merge(children: &[Self]) -> Result<Self, Error> {
        let (Some(first), Some(last)) = (children.first(), children.last()) else {
            return Err(Error::NotAdjoining);
        };
        if !children.array_windows().all(|[left, right]| left.to == right.from) {
            return Err(Error::NotAdjoining);
        }
        Self::total(first.from, last.to, children.iter().map(|sum| (sum.value, sum.residue)))
    }

    fn total(from: f64, to: f64, parts: impl Iterator<Item = (f64, f64)>) -> Result<Self, Error> {
        match parts.fold((0.0, 0.0), add) {
            (value, residue) if value.is_finite() => Ok(Self { from, to, value, residue }),
            _ => Err(Error::Overflow),
        }
    }
}

/// A running sum that keeps what rounding leaves out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Total((f64, f64));

impl Total {
    pub(crate) fn of(terms: impl IntoIterator<Item = f64>) -> f64 {
        terms.into_iter().fold((0.0, 0.0), |sum, term| add(sum, (term, 0.0))).0
    }

    pub(crate) fn value(self) -> f64 {
        self.0.0
    }
}

impl AddAssign<f64> for Total {
    fn add_assign(&mut self, term: f64) {
        self.0 = add(self.0, (term, 0.0));
    }
}

/// How many running sums a task keeps. It is the same for every vector width, and so are the bits.
pub(crate) const LANES: usize = 16;

/// How many terms of a block each lane has.
pub(crate) const ROWS: usize = BLOCK / LANES;

/// The running sums of one task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Accumulator {
    values: [f64; LANES],
    residues: [f64; LANES],
}

impl Accumulator {
    /// Adds what [`lane_sums`] gave for a block.
    #[inline(always)]
    pub(crate) fn add(&mut self, sums: &[f64; LANES]) {
        for (lane, &sum) in sums.iter().enumerate() {
            (self.values[lane], self.residues[lane]) =
                add((self.values[lane], self.residues[lane]), (sum, 0.0));
        }
    }

    /// False from the first NaN, infinite term or overflow on.
    #[inline(always)]
    pub(crate) fn is_finite(&self) -> bool {
        self.values.iter().fold(true, |finite, value| finite & value.is_finite())
    }

    pub(crate) fn finish(self, from: f64, to: f64) -> Result<Sum, Error> {
        Sum::total(from, to, self.values.into_iter().zip(self.residues))
    }
}

/// The sum of each lane of a block of values, each times the weight of its lane.
#[inline(always)]
pub(crate) fn lane_sums(values: &[f64; BLOCK], weights: &[f64; LANES]) -> [f64; LANES] {
    let mut sums = [0.0; LANES];
    for (lane, weight) in weights.iter().enumerate() {
        sums[lane] = pairwise(|row| values[row * LANES + lane] * weight);
    }
    sums
}

/// Adds the terms of one lane as a balanced tree, the farthest apart first.
#[inline(always)]
fn pairwise(term: impl Fn(usize) -> f64) -> f64 {
    const { assert!(ROWS == 16) };
    (four_rows(&term, 0) + four_rows(&term, 2)) + (four_rows(&term, 1) + four_rows(&term, 3))
}

#[inline(always)]
fn four_rows(term: &impl Fn(usize) -> f64, first: usize) -> f64 {
    (term(first) + term(first + 8)) + (term(first + 4) + term(first + 12))
}

/// Adds two (value, residue) pairs, to about 104 bits.
#[inline(always)]
fn add(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let (value, error) = two_sum(a.0, b.0);
    two_sum(value, error + (a.1 + b.1))
}

/// Knuth's TwoSum: the rounded sum, and exactly what the rounding lost.
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_kept = sum - a;
    (sum, (a - (sum - b_kept)) + (b - b_kept))
}
