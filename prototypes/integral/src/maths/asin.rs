//! The arcsine and arccosine: an odd polynomial gives the angle from a multiple of π/2.

use std::f64::consts::FRAC_PI_2;

use super::{
    circular::QUARTER_TURN_REST,
    lanes::{Check, map_in_stages, polynomial},
};

/// (asin(t)/t - 1)/z, where z = t², for |t| ≤ 1/2.
const ASIN: [f64; 13] = [
    0.16666666666666669,
    0.07499999999998433,
    0.04464285714635543,
    0.030381944138531247,
    0.02237217294214989,
    0.017352392720869973,
    0.013971212973552933,
    0.011479177415184906,
    0.01032281435018578,
    0.005457506718640358,
    0.01740087944269402,
    -0.014851887071247204,
    0.028757851367421566,
];

#[inline(always)]
pub(super) fn asin(xs: &[f64], out: &mut [f64]) -> usize {
    2 * map_in_stages(xs, out, |x| Check::at_most(x, 1.0), chord, finish_asin, libm::asin)
}

#[inline(always)]
pub(super) fn acos(xs: &[f64], out: &mut [f64]) -> usize {
    2 * map_in_stages(xs, out, |x| Check::at_most(x, 1.0), chord, finish_acos, libm::acos)
}

/// Twice the sine of half of acos|x|. The square root takes in the steep ends.
#[inline(always)]
fn chord(x: f64) -> f64 {
    (2.0 - 2.0 * x.abs()).sqrt()
}

#[inline(always)]
fn finish_asin(x: f64, chord: f64) -> f64 {
    let (quarter_turns, t) = if x.abs() <= 0.5 { (0.0, x.abs()) } else { (1.0, -chord) };
    angle(quarter_turns, t, sine_squared(x)).copysign(x)
}

#[inline(always)]
fn finish_acos(x: f64, chord: f64) -> f64 {
    let near_an_end = (1.0 - 1f64.copysign(x), chord.copysign(x));
    let (quarter_turns, t) = if x.abs() <= 0.5 { (1.0, -x) } else { near_an_end };
    angle(quarter_turns, t, sine_squared(x))
}

/// The z of [`ASIN`]: from x itself up to 1/2, and from half the chord beyond.
#[inline(always)]
fn sine_squared(x: f64) -> f64 {
    let (near, far) = (x * x, 0.5 - 0.5 * x.abs());
    if near < far { near } else { far }
}

#[inline(always)]
fn angle(quarter_turns: f64, t: f64, z: f64) -> f64 {
    let rest = quarter_turns * QUARTER_TURN_REST + t * z * polynomial(z, &ASIN);
    quarter_turns * FRAC_PI_2 + (t + rest)
}
