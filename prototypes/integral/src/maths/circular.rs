//! Sine, cosine and tangent: takes whole quarter turns off the angle, then applies a polynomial.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_4};

use super::{
    cost,
    lanes::{Check, ROUNDER, map_in_stages, polynomial},
    together::try_together,
};

/// π/2 in three parts. The first two have 27 bits, so their multiples up to 2^26 are exact.
const QUARTER_TURN: [f64; 3] = [1.570796325802803, 9.920935184482005e-10, 6.123233995736766e-17];

/// What rounding leaves out of π/2.
pub(super) const QUARTER_TURN_REST: f64 = 6.123233995736766e-17;

/// 2^26.
const MAX_ANGLE: f64 = 67_108_864.0;

/// 2^-22. The reduction is off by up to 2^-80, which is too much for a smaller remainder.
const MIN_REMAINDER: f64 = 1.0 / 4_194_304.0;

/// Far enough below π/4 that a point with such a remainder would by itself get the same turns.
const MAX_SHARED_REMAINDER: f64 = FRAC_PI_4 - 1e-6;

/// (sin(r)/r - 1)/z, where z = r², for |r| ≤ π/4.
const SINE: [f64; 6] = [
    -0.16666666666666666,
    0.008333333333330948,
    -0.00019841269836758528,
    2.7557316102528646e-06,
    -2.505113184004412e-08,
    1.591812893755423e-10,
];

/// (cos(r) - 1 + z/2)/z², where z = r², for |r| ≤ π/4.
const COSINE: [f64; 6] = [
    0.041666666666666664,
    -0.0013888888888887398,
    2.480158729876566e-05,
    -2.7557317271714906e-07,
    2.0876146265300598e-09,
    -1.1382632201990217e-11,
];

/// (tan(r)/r - 1)/z, where z = r², for |r| ≤ π/4.
const TANGENT: [f64; 15] = [
    0.3333333333333333,
    0.13333333333333,
    0.05396825396865546,
    0.02186948851707438,
    0.008863236003485818,
    0.0035921209805615966,
    0.0014559027390503058,
    0.0005895756061544555,
    0.000241226353512688,
    8.998520298342289e-05,
    5.558784710570148e-05,
    -1.1013613221811344e-05,
    3.651618193613342e-05,
    -1.83153428020867e-05,
    8.48334725267473e-06,
];

#[inline(always)]
pub(super) fn sin(xs: &[f64], out: &mut [f64]) -> usize {
    shifted_sine(xs, out, 0, libm::sin)
}

#[inline(always)]
pub(super) fn cos(xs: &[f64], out: &mut [f64]) -> usize {
    shifted_sine(xs, out, 1, libm::cos)
}

#[inline(always)]
pub(super) fn tan(xs: &[f64], out: &mut [f64]) -> usize {
    if xs[0].abs() < MAX_ANGLE - 1.0 && try_tangent_in_one_octant(xs, out) {
        return 2 * out.len() * cost::POLYNOMIAL;
    }
    2 * map_in_stages(
        xs,
        out,
        #[inline(always)]
        |x| check(x, remainder(x, quarter_turns(x))),
        #[inline(always)]
        |x| {
            let (r, lost) = precise_remainder(x, quarter_turns(x));
            tangent((r, lost), polynomial(r * r, &TANGENT))
        },
        #[inline(always)]
        |x, tangent| if quarter_turns(x).to_bits() & 1 == 0 { tangent } else { -1.0 / tangent },
        libm::tan,
    )
}

/// The sine of each angle plus `shift` quarter turns.
#[inline(always)]
fn shifted_sine(xs: &[f64], out: &mut [f64], shift: u64, slow: fn(f64) -> f64) -> usize {
    if xs[0].abs() < MAX_ANGLE - 1.0 && try_in_one_octant(xs, out, shift) {
        return out.len() * cost::POLYNOMIAL;
    }
    map_in_stages(
        xs,
        out,
        #[inline(always)]
        |x| check(x, remainder(x, quarter_turns(x))),
        #[inline(always)]
        |x| remainder(x, quarter_turns(x)),
        #[inline(always)]
        |x, r| in_quadrant(quarter_turns(x).to_bits().wrapping_add(shift), r),
        slow,
    )
}

/// Neighbouring points mostly lie in one eighth of a turn, and then need only one polynomial.
#[inline(always)]
fn try_in_one_octant(xs: &[f64], out: &mut [f64], shift: u64) -> bool {
    let turns = quarter_turns(xs[0]);
    let reduce = |x| remainder(x, turns);
    let first = reduce(xs[0]);
    let fits = |r| in_octant_of(first, r);
    let (odd, even) = ((|r| r * r, &SINE), (|r| r * r, &COSINE));
    match turns.to_bits().wrapping_add(shift) & 3 {
        0 => try_together(xs, out, reduce, fits, odd, sine),
        1 => try_together(xs, out, reduce, fits, even, cosine),
        2 => try_together(xs, out, reduce, fits, odd, |r, p| -sine(r, p)),
        _ => try_together(xs, out, reduce, fits, even, |r, p| -cosine(r, p)),
    }
}

#[inline(always)]
fn try_tangent_in_one_octant(xs: &[f64], out: &mut [f64]) -> bool {
    let turns = quarter_turns(xs[0]);
    let (reduce, first) = (|x| precise_remainder(x, turns), remainder(xs[0], turns));
    let (fits, series) = (|(r, _)| in_octant_of(first, r), (|(r, _)| r * r, &TANGENT));
    match turns.to_bits() & 1 {
        0 => try_together(xs, out, reduce, fits, series, tangent),
        _ => try_together(xs, out, reduce, fits, series, |r, p| -1.0 / tangent(r, p)),
    }
}

#[inline(always)]
fn in_octant_of(first: f64, remainder: f64) -> Check {
    Check::within(remainder, MIN_REMAINDER.copysign(first), MAX_SHARED_REMAINDER.copysign(first))
}

/// The nearest whole number of quarter turns, plus [`ROUNDER`].
#[inline(always)]
fn quarter_turns(x: f64) -> f64 {
    x * FRAC_2_PI + ROUNDER
}

/// What the turns leave of the angle.
#[inline(always)]
fn remainder(x: f64, turns: f64) -> f64 {
    precise_remainder(x, turns).0
}

/// The remainder, and what it lost in the last subtraction, the only one that rounds.
#[inline(always)]
fn precise_remainder(x: f64, turns: f64) -> (f64, f64) {
    let (turns, [high, middle, low]) = (turns - ROUNDER, QUARTER_TURN);
    let exact = x - turns * high - turns * middle;
    let r = exact - turns * low;
    (r, exact - r - turns * low)
}

#[inline(always)]
fn check(x: f64, remainder: f64) -> Check {
    Check::at_most(x, MAX_ANGLE).and(Check::at_most(MIN_REMAINDER, remainder))
}

/// Here and below, p is the value of the function's polynomial.
#[inline(always)]
fn sine(r: f64, p: f64) -> f64 {
    r + r * (r * r) * p
}

#[inline(always)]
fn cosine(r: f64, p: f64) -> f64 {
    let z = r * r;
    1.0 - (0.5 * z - z * z * p)
}

/// The tangent is steep enough to magnify the rounding of the remainder, so that is added back.
#[inline(always)]
fn tangent((r, lost): (f64, f64), p: f64) -> f64 {
    let z = r * r;
    r + (r * z * p + lost * (1.0 + z))
}

/// The sine of r plus some quarter turns.
#[inline(always)]
fn in_quadrant(quadrant: u64, r: f64) -> f64 {
    let (sine, cosine) = (sine(r, polynomial(r * r, &SINE)), cosine(r, polynomial(r * r, &COSINE)));
    let size = if quadrant & 1 == 0 { sine } else { cosine };
    f64::from_bits(size.to_bits() ^ ((quadrant & 2) << 62))
}
