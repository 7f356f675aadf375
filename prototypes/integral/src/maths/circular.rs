//! Sine and cosine: takes whole quarter turns off the angle, then applies a polynomial.

use std::f64::consts::FRAC_2_PI;

use super::{
    cost,
    lanes::{ROUNDER, mask, polynomial, repair},
};

/// π/2 in three parts. The first two have 27 bits, so their multiples up to 2^26 are exact.
const QUARTER_TURN: [f64; 3] = [1.570796325802803, 9.920935184482005e-10, 6.123233995736766e-17];

/// 2^26.
const MAX_ANGLE: f64 = 67_108_864.0;

/// 2^-48. The reduction is off by up to 2^-106 of the angle, too much for a smaller remainder.
const MIN_REMAINDER_PER_ANGLE: f64 = 16.0 * f64::EPSILON;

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

#[inline(always)]
pub(super) fn sin(xs: &[f64], out: &mut [f64]) -> usize {
    shifted_sine(xs, out, 0, libm::sin)
}

#[inline(always)]
pub(super) fn cos(xs: &[f64], out: &mut [f64]) -> usize {
    shifted_sine(xs, out, 1, libm::cos)
}

/// The sine of each angle plus `shift` quarter turns.
#[inline(always)]
fn shifted_sine(xs: &[f64], out: &mut [f64], shift: u64, slow: fn(f64) -> f64) -> usize {
    let first = reduce(xs[0]).0;
    let (mut differences, mut all_ordinary) = (0, u64::MAX);
    for (out, &x) in out.iter_mut().zip(xs) {
        let (quadrant, remainder) = reduce(x);
        *out = remainder;
        differences |= quadrant ^ first;
        all_ordinary &= mask(is_ordinary(x, remainder));
    }
    // Neighbouring points mostly share a quadrant, and then only one polynomial is needed.
    let quadrant = first.wrapping_add(shift);
    match (differences & 3, quadrant & 1) {
        (0, 0) => out.iter_mut().for_each(|r| *r = with_sign(quadrant, sine(*r))),
        (0, _) => out.iter_mut().for_each(|r| *r = with_sign(quadrant, cosine(*r))),
        _ => {
            for (r, &x) in out.iter_mut().zip(xs) {
                let (quadrant, sine, cosine) =
                    (reduce(x).0.wrapping_add(shift), sine(*r), cosine(*r));
                *r = with_sign(quadrant, if quadrant & 1 == 0 { sine } else { cosine });
            }
        }
    }
    let ordinary = |x| is_ordinary(x, reduce(x).1);
    out.len() * cost::POLYNOMIAL
        + if all_ordinary == 0 { repair(xs, out, ordinary, slow) } else { 0 }
}

/// The nearest number of quarter turns, in the low bits, and what remains, rounded only once.
#[inline(always)]
fn reduce(x: f64) -> (u64, f64) {
    let rounded = x * FRAC_2_PI + ROUNDER;
    let turns = rounded - ROUNDER;
    let [high, middle, low] = QUARTER_TURN;
    (rounded.to_bits(), x - turns * high - turns * middle - turns * low)
}

/// False for NaN, and for zero, whose sign the polynomial would lose.
#[inline(always)]
fn is_ordinary(x: f64, remainder: f64) -> bool {
    (x.abs() < MAX_ANGLE) & (remainder.abs() > x.abs() * MIN_REMAINDER_PER_ANGLE)
}

#[inline(always)]
fn sine(r: f64) -> f64 {
    let z = r * r;
    r + r * z * polynomial(z, &SINE)
}

#[inline(always)]
fn cosine(r: f64) -> f64 {
    let z = r * r;
    1.0 - (0.5 * z - z * z * polynomial(z, &COSINE))
}

/// Negates in quadrants 2 and 3.
#[inline(always)]
fn with_sign(quadrant: u64, value: f64) -> f64 {
    f64::from_bits(value.to_bits() ^ ((quadrant & 2) << 62))
}
