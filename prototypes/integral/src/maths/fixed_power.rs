//! A power with a small constant exponent, by the binomial series from an anchor.

use super::{
    anchor::{self, Anchored},
    exponential::precise_exp,
    lanes::{Check, polynomial},
    logarithm::{precise_ln, reduce_ln},
    real_power::times,
};

/// The largest exponent, of either sign, for which [`TERMS`] terms are enough.
pub(crate) const MAX_FIXED_EXPONENT: f64 = 8.0;
const TERMS: usize = 9;

#[inline(always)]
pub(super) fn pow(xs: &[f64], exponent: f64, out: &mut [f64]) -> usize {
    let (mut binomials, mut binomial) = ([0.0; TERMS], 1.0);
    for (slot, n) in binomials.iter_mut().zip(0..) {
        binomial *= (exponent - f64::from(n)) * (1.0 / f64::from(n + 1));
        *slot = binomial;
    }
    anchor::map(xs, out, &FixedPower { exponent, binomials })
}

struct FixedPower {
    exponent: f64,
    /// The Taylor series of ((1 + e)^exponent - 1)/e.
    binomials: [f64; TERMS],
}

impl Anchored for FixedPower {
    /// Within these bounds, no power comes near overflow and no small part near underflow.
    #[inline(always)]
    fn check(&self, anchor: f64) -> Check {
        Check::within(anchor, 1e-35, 1e35)
    }

    #[inline(always)]
    fn reduce(&self, anchor: f64) -> f64 {
        reduce_ln(anchor)
    }

    #[inline(always)]
    fn at_anchor(&self, anchor: f64, reduced: f64) -> (f64, f64) {
        let (high, low) = times(self.exponent, precise_ln(anchor, reduced));
        let (large, small, scale) = precise_exp(high, low);
        let sum = large + small;
        (sum * scale, (large - sum + small) * scale)
    }

    #[inline(always)]
    fn step(&self, x: f64, anchor: f64, (large, small): (f64, f64)) -> f64 {
        let excess = (x - anchor) * (1.0 / anchor);
        large + (small + large * excess * polynomial(excess, &self.binomials))
    }

    fn slow(&self, x: f64) -> f64 {
        libm::pow(x, self.exponent)
    }
}
