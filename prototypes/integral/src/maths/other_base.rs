//! Logarithms to bases 2 and 10. Extra bits make that of an exact power of the base a whole number.

use super::{
    anchor::{self, Anchored},
    lanes::{Check, head, polynomial},
    logarithm::{precise_ln, reduce_ln},
};

/// The Taylor series of (ln(1 + e)/e - 1)/e.
const SERIES: [f64; 7] = [-0.5, 1.0 / 3.0, -0.25, 0.2, -1.0 / 6.0, 1.0 / 7.0, -0.125];

#[inline(always)]
pub(super) fn log2(xs: &[f64], out: &mut [f64]) -> usize {
    let factor = (1.4426950216293335, 1.9259629911266175e-08);
    anchor::map(xs, out, &Logarithm { factor, slow: libm::log2 })
}

#[inline(always)]
pub(super) fn log10(xs: &[f64], out: &mut [f64]) -> usize {
    let factor = (0.4342944771051407, 4.798111141615973e-09);
    anchor::map(xs, out, &Logarithm { factor, slow: libm::log10 })
}

struct Logarithm {
    /// 1/ln(base), as its first 26 bits and the rest.
    factor: (f64, f64),
    slow: fn(f64) -> f64,
}

impl Anchored for Logarithm {
    /// Within these bounds, the slope's low part is a normal number.
    #[inline(always)]
    fn check(&self, anchor: f64) -> Check {
        Check::within(anchor, 1e-280, 1e280)
    }

    #[inline(always)]
    fn reduce(&self, anchor: f64) -> f64 {
        reduce_ln(anchor)
    }

    #[inline(always)]
    fn at_anchor(&self, anchor: f64, reduced: f64) -> (f64, f64) {
        let ((high, low), (factor_high, factor_low)) = (precise_ln(anchor, reduced), self.factor);
        (high * factor_high, high * factor_low + low * (factor_high + factor_low))
    }

    /// Near 1 the step is as large as the result, so its main part is made an exact product.
    #[inline(always)]
    fn step(&self, x: f64, anchor: f64, (large, small): (f64, f64)) -> f64 {
        let ((factor_high, factor_low), inverse) = (self.factor, 1.0 / anchor);
        let slope = (factor_high + factor_low) * inverse;
        let slope_high = head(slope, 7);
        let slope_low = (factor_high - slope_high * anchor + factor_low) * inverse;
        let (distance, excess) = (x - anchor, (x - anchor) * inverse);
        let rest = distance * (slope_low + slope * excess * polynomial(excess, &SERIES));
        large + (distance * slope_high + (small + rest))
    }

    fn slow(&self, x: f64) -> f64 {
        (self.slow)(x)
    }
}
