//! The arctangent: a multiple of π/4, an odd polynomial to the anchor, and a short one from there.

use std::f64::consts::FRAC_PI_2;

use super::{
    anchor::{self, Anchored},
    circular::QUARTER_TURN_REST,
    lanes::{Check, polynomial},
};

/// The arctangent of this limit is just over 1/2, where the ULP doubles and so can absorb the
/// reduction's errors.
const POLYNOMIAL_LIMIT: f64 = 0.55;

/// (atan(t)/t - 1)/z, where z = t², for |t| ≤ 0.55.
const ATAN: [f64; 14] = [
    -0.3333333333333333,
    0.19999999999999724,
    -0.14285714285654572,
    0.11111111106023758,
    -0.09090908863985787,
    0.07692301604813975,
    -0.06666560334352166,
    0.05881083654057798,
    -0.05252496695434043,
    0.04697897173031054,
    -0.04071743212322443,
    0.03147747598887357,
    -0.018393258823799906,
    0.005746109253696298,
];

#[inline(always)]
pub(super) fn atan(xs: &[f64], out: &mut [f64]) -> usize {
    anchor::map(xs, out, &Arctangent)
}

struct Arctangent;

impl Anchored for Arctangent {
    #[inline(always)]
    fn check(&self, anchor: f64) -> Check {
        Check::at_most(anchor, f64::MAX)
    }

    /// The tangent of what is left of the angle after 0, π/4 or π/2.
    #[inline(always)]
    fn reduce(&self, anchor: f64) -> f64 {
        let (size, (run, rise)) = (anchor.abs(), direction(anchor));
        (size * run - rise) / (size * rise + run)
    }

    #[inline(always)]
    fn at_anchor(&self, anchor: f64, t: f64) -> (f64, f64) {
        let (run, rise) = direction(anchor);
        let (quarter_turns, z) = (rise * (1.0 - 0.5 * run), t * t);
        let start = quarter_turns * FRAC_PI_2;
        let rest = quarter_turns * QUARTER_TURN_REST + t * z * polynomial(z, &ATAN);
        let (large, sign) = (start + t, 1f64.copysign(anchor));
        (large * sign, (start - large + t + rest) * sign)
    }

    /// Measures the angle back to the anchor, since subtracting it keeps the sign of a zero.
    #[inline(always)]
    fn step(&self, x: f64, anchor: f64, (large, small): (f64, f64)) -> f64 {
        let t = (anchor - x) / (1.0 + anchor * x);
        let z = t * t;
        large - (t - (small + t * z * (1.0 / 3.0 - 0.2 * z)))
    }

    fn slow(&self, x: f64) -> f64 {
        libm::atan(x)
    }
}

/// The run and the rise of the multiple of π/4 to start from.
#[inline(always)]
fn direction(x: f64) -> (f64, f64) {
    let one_if = |holds| if holds { 1.0 } else { 0.0 };
    (one_if(x.abs() <= 2.0), one_if(x.abs() > POLYNOMIAL_LIMIT))
}
