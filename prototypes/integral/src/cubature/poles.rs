//! Estimates what lies nearer to a pole than any sample came, from how fast the largest samples grow.
//!
//! The series' spread does not show that, since nearly all of them miss it alike.

use serde::{Deserialize, Serialize};

use super::draw::{SERIES, Tally};
use crate::bounds::greater;

/// How many times more points it takes to tell a rate of growth.
const LEAST_GROWTH: u64 = 16;

/// What chance may take off the logarithm of the ratio of two records, as a share of their exponent.
const CHANCE: f64 = 0.6;

/// How far the largest sample of a typical series stands above the mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    points: u64,
    height: f64,
}

impl Record {
    pub(super) fn new(tally: &Tally, points: u64, mean: f64) -> Self {
        let excess = |highest: f64| libm::log(greater(highest - mean.abs(), f64::MIN_POSITIVE));
        let logarithm = tally.highest.into_iter().map(excess).sum::<f64>() / SERIES as f64;
        Self { points, height: libm::exp(logarithm) }
    }

    /// The mass past the reach of all series, once there are enough points to tell.
    pub(super) fn unreached(self, earlier: &[Self]) -> Option<f64> {
        let before = earlier.iter().rfind(|old| old.points <= self.points / LEAST_GROWTH)?;
        let growth = self.points as f64 / before.points as f64;
        // Heights grow as this power of the points. At 1 the integral diverges.
        let power = libm::log(self.height / before.height) / (libm::log(growth) - CHANCE);
        let power = power.clamp(0.0, 0.99);
        let last_share = self.height / self.points as f64 * libm::pow(SERIES as f64, power - 1.0);
        Some(last_share * power / (1.0 - power))
    }
}
