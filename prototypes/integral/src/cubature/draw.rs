//! A run of points in every series, as one task.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Cubature, cube::Cube, points::Coordinate};
use crate::{
    Error,
    bounds::greater,
    kernel::{Kernel, Pace},
    limits::MAX_DEPTH,
    maths::BLOCK,
    sum::Total,
};

/// How many independent series there are. Their spread gives the standard error.
pub(super) const SERIES: usize = 32;

/// A larger sample counts as infinite. Sums of smaller ones cannot overflow.
const MAX_SAMPLE: f64 = 1e290;

/// Some of the points of a [`Cubature`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    pub(super) integral: Cubature,
    pub(super) points: Range<u64>,
}

/// What some points add up to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The sum of each series.
    pub(super) sums: [f64; SERIES],
    /// The greatest size of a sample in each.
    pub(super) highest: [f64; SERIES],
    /// What is wrong with the formula, and where, if it has no finite value at one of them.
    pub(super) flaw: Option<String>,
}

impl Draw {
    pub(crate) fn compute(&self, pace: &mut Pace<'_>) -> Result<Tally, Error> {
        let Self { integral, points } = self;
        if points.end > 1 << MAX_DEPTH {
            return Err(Error::Misplaced);
        }
        let (cube, variables) = (Cube::new(integral)?, integral.over.len());
        let mut kernel = Kernel::compile(&cube.graph, cube.root, variables);
        let mut tally = Tally::default();
        for series in 0..SERIES {
            pace.fraction_done = series as f64 / SERIES as f64;
            let new = |variable| {
                Coordinate::new(integral.sampling, integral.seed, series, variable, points.end)
            };
            let coordinates: Vec<_> = (0..variables).map(new).collect();
            let mut sum = Total::default();
            for start in points.clone().step_by(BLOCK) {
                let block = start..points.end.min(start + BLOCK as u64);
                for (variable, coordinate) in coordinates.iter().enumerate() {
                    coordinate.fill(block.clone(), kernel.variable(variable));
                }
                let values = kernel.values((block.end - start) as usize, pace)?;
                let (part, highest) = add_up(values);
                if part.is_nan() || highest > MAX_SAMPLE {
                    let at = first_flaw(values);
                    let what = if values[at].is_nan() { "not a number" } else { "infinite" };
                    let point: Vec<_> = (0..variables).map(|v| kernel.variable(v)[at]).collect();
                    let flaw = format!("the formula is {what} at {}", cube.describe(&point));
                    return Ok(Tally { flaw: Some(flaw), ..Tally::default() });
                }
                sum += part;
                tally.highest[series] = greater(tally.highest[series], highest);
            }
            tally.sums[series] = sum.value();
        }
        Ok(tally)
    }
}

impl Tally {
    /// The greatest size of any sample.
    pub(super) fn highest(&self) -> f64 {
        self.highest.into_iter().fold(0.0, greater)
    }

    pub(super) fn sum(parts: &[Self]) -> Self {
        Self {
            sums: std::array::from_fn(|series| {
                Total::of(parts.iter().map(|part| part.sums[series]))
            }),
            highest: std::array::from_fn(|series| {
                parts.iter().map(|part| part.highest[series]).fold(0.0, greater)
            }),
            flaw: parts.iter().find_map(|part| part.flaw.clone()),
        }
    }
}

/// The sum and the greatest size, in lanes that the compiler can vectorise.
fn add_up(values: &[f64]) -> (f64, f64) {
    let (mut sums, mut sizes) = ([0.0; 8], [0.0; 8]);
    for row in values.chunks(8) {
        for ((sum, size), value) in sums.iter_mut().zip(&mut sizes).zip(row) {
            *sum += value;
            *size = if value.abs() > *size { value.abs() } else { *size };
        }
    }
    (sums.iter().sum(), sizes.into_iter().fold(0.0, greater))
}

fn first_flaw(values: &[f64]) -> usize {
    values.iter().position(|value| value.is_nan() || value.abs() > MAX_SAMPLE).unwrap_or(0)
}
