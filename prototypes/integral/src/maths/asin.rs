//! The arcsine and arccosine: an odd polynomial gives the angle from a multiple of π/2.

use std::f64::consts::FRAC_PI_2;

use super::{
    circular::QUARTER_TURN_REST,
    cost,
    lanes::{Check, map_in_stages, polynomial},
    together::try_together,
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
    map(xs, out, Start::of_asin, libm::asin)
}

#[inline(always)]
pub(super) fn acos(xs: &[f64], out: &mut [f64]) -> usize {
    map(xs, out, Start::of_acos, libm::acos)
}

#[inline(always)]
fn map(xs: &[f64], out: &mut [f64], start: impl Fn(f64) -> Start, slow: fn(f64) -> f64) -> usize {
    if try_from_one_start(xs, out, start(xs[0])) {
        return 2 * out.len() * cost::POLYNOMIAL;
    }
    2 * map_in_stages(
        xs,
        out,
        |x| Check::at_most(x, 1.0),
        chord,
        #[inline(always)]
        |x, chord| {
            let (t, z) = if is_near_zero(x) { (x.abs(), x * x) } else { (chord, haversine(x)) };
            start(x).angle(t, z, polynomial(z, &ASIN))
        },
        slow,
    )
}

/// Close neighbours mostly share a sign, and a side of ±1/2.
#[inline(always)]
fn try_from_one_start(xs: &[f64], out: &mut [f64], start: Start) -> bool {
    let sign = 1f64.copysign(xs[0]);
    if is_near_zero(xs[0]) {
        let fits = |x| Check::within(x, 0.0 * sign, 0.5 * sign);
        let finish = |x: f64, p| start.angle(x.abs(), x * x, p);
        try_together(xs, out, |x| x, fits, (|x| x * x, &ASIN), finish)
    } else {
        let fits = |(x, _)| Check::within(x, 0.5f64.next_up() * sign, sign);
        let finish = |(x, chord), p| start.angle(chord, haversine(x), p);
        try_together(xs, out, |x| (x, chord(x)), fits, (|(x, _)| haversine(x), &ASIN), finish)
    }
}

/// The multiple of π/2 that an angle is measured from, and in which direction.
#[derive(Clone, Copy)]
struct Start {
    quarter_turns: f64,
    direction: f64,
    /// The sign of the whole angle.
    sign: f64,
}

impl Start {
    #[inline(always)]
    fn of_asin(x: f64) -> Self {
        let (quarter_turns, direction) = if is_near_zero(x) { (0.0, 1.0) } else { (1.0, -1.0) };
        Self { quarter_turns, direction, sign: 1f64.copysign(x) }
    }

    #[inline(always)]
    fn of_acos(x: f64) -> Self {
        let side = 1f64.copysign(x);
        let (quarter_turns, direction) =
            if is_near_zero(x) { (1.0, -side) } else { (1.0 - side, side) };
        Self { quarter_turns, direction, sign: 1.0 }
    }

    /// p is the value of [`ASIN`] at z.
    #[inline(always)]
    fn angle(self, size: f64, z: f64, p: f64) -> f64 {
        let t = size * self.direction;
        let rest = self.quarter_turns * QUARTER_TURN_REST + t * z * p;
        (self.quarter_turns * FRAC_PI_2 + (t + rest)) * self.sign
    }
}

#[inline(always)]
fn is_near_zero(x: f64) -> bool {
    x.abs() <= 0.5
}

/// Twice the sine of half of acos|x|. The square root takes in the steep ends.
#[inline(always)]
fn chord(x: f64) -> f64 {
    (2.0 - 2.0 * x.abs()).sqrt()
}

/// The square of half the chord, with no rounding.
#[inline(always)]
fn haversine(x: f64) -> f64 {
    0.5 - 0.5 * x.abs()
}
