//! The exponential: splits off a power of two, then applies a polynomial.

use std::f64::consts::LOG2_E;

use super::{
    cost,
    lanes::{Check, ROUNDER, map_in_stages, polynomial},
    together::try_together,
};

/// ln 2 in two parts. The first has 40 bits, so its product with any exponent is exact.
pub(super) const LN_2: [f64; 2] = [0.6931471805592082, 7.371002565167799e-13];

/// Up to here, both e^x and e^-x are normal numbers.
pub(super) const MAX_EXPONENT: f64 = 708.0;

/// Far enough below ln(2)/2 that a point with such an r would by itself get the same k.
const MAX_SHARED_REMAINDER: f64 = 0.346573;

pub(super) const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// (e^r - 1 - r)/r², for |r| ≤ ln(2)/2.
const EXP: [f64; 10] = [
    0.5000000000000001,
    0.16666666666666669,
    0.04166666666662416,
    0.008333333333330063,
    0.0013888888917199863,
    0.00019841269863042963,
    2.4801521317484083e-05,
    2.7557268476553695e-06,
    2.7620078203806394e-07,
    2.5100377619606372e-08,
];

#[inline(always)]
pub(super) fn exp(xs: &[f64], out: &mut [f64]) -> usize {
    if try_in_one_doubling(xs, out, |x| x, |exp| exp) {
        return out.len() * cost::POLYNOMIAL;
    }
    map_in_stages(
        xs,
        out,
        |x| Check::at_most(x, MAX_EXPONENT),
        |x| reduce_exp(x, doublings(x)),
        #[inline(always)]
        |x, r| finish_exp(r, polynomial(r, &EXP), doublings(x)),
        libm::exp,
    )
}

/// Tries `finish` of e^`exponent` as [`try_together`] does: close neighbours share a power of two.
#[inline(always)]
pub(super) fn try_in_one_doubling(
    xs: &[f64],
    out: &mut [f64],
    exponent: impl Fn(f64) -> f64,
    finish: impl Fn(f64) -> f64,
) -> bool {
    let k = doublings(exponent(xs[0]));
    exponent(xs[0]).abs() < MAX_EXPONENT - 1.0
        && try_together(
            xs,
            out,
            |x| reduce_exp(exponent(x), k),
            |r| Check::at_most(r, MAX_SHARED_REMAINDER),
            (|r| r, &EXP),
            |r, p| finish(finish_exp(r, p, k)),
        )
}

/// e^x, for |x| up to [`MAX_EXPONENT`].
#[inline(always)]
pub(super) fn exp_at(x: f64) -> f64 {
    let k = doublings(x);
    let r = reduce_exp(x, k);
    finish_exp(r, polynomial(r, &EXP), k)
}

/// e^(high + low) as (large + small) × scale, with an error far below the rounding of that sum.
#[inline(always)]
pub(super) fn precise_exp(high: f64, low: f64) -> (f64, f64, f64) {
    let doublings = doublings(high);
    let k = doublings - ROUNDER;
    let (r_high, r_low) = (high - k * LN_2[0], low - k * LN_2[1]);
    let (r, large) = (r_high + r_low, 1.0 + r_high);
    let small = (1.0 - large + r_high + r_low) + r * r * polynomial(r, &EXP);
    (large, small, doubled(1.0, doublings))
}

/// The k of e^x = 2^k e^r, plus [`ROUNDER`].
#[inline(always)]
fn doublings(x: f64) -> f64 {
    x * LOG2_E + ROUNDER
}

#[inline(always)]
fn reduce_exp(x: f64, doublings: f64) -> f64 {
    let k = doublings - ROUNDER;
    x - k * LN_2[0] - k * LN_2[1]
}

/// p is the value of [`EXP`] at r.
#[inline(always)]
fn finish_exp(r: f64, p: f64, doublings: f64) -> f64 {
    doubled(1.0 + (r + r * r * p), doublings)
}

#[inline(always)]
fn doubled(x: f64, doublings: f64) -> f64 {
    f64::from_bits(x.to_bits().wrapping_add(doublings.to_bits() << MANTISSA_BITS))
}
