//! Any power of a positive number, as e^(y ln x) with extra bits in the exponent.

use super::{
    Block, cost,
    exponential::{MAX_EXPONENT, precise_exp},
    lanes::{Check, map, split},
    logarithm::{self, precise_ln, reduce_ln},
};

/// Up to this y s³, the error of [`precise_ln`] adds under 1 ULP. Exponents to ±24 always pass.
const MAX_MAGNIFIED_TAIL: f64 = 0.125;

#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
pub(super) fn pow(xs: &[f64], ys: &[f64], out: &mut [f64]) -> usize {
    let mut lows = Block::ZERO;
    let mut all = if is_uniform(xs) {
        exponents_of_one_base(xs[0], ys, out, &mut lows.0)
    } else {
        exponents(xs, ys, out, &mut lows.0)
    };
    for (out, &low) in out.iter_mut().zip(&lows.0) {
        all = all.and(Check::at_most(*out, MAX_EXPONENT));
        let (large, small, scale) = precise_exp(*out, low);
        *out = (large + small) * scale;
    }
    3 * out.len() * cost::POLYNOMIAL + if all.failed() { repair(xs, ys, out) } else { 0 }
}

#[inline(always)]
fn is_uniform(xs: &[f64]) -> bool {
    let difference = |x: &f64| x.to_bits() ^ xs[0].to_bits();
    xs[0] == xs[xs.len() - 1] && xs.iter().fold(0, |all, x| all | difference(x)) == 0
}

#[inline(always)]
fn exponents(xs: &[f64], ys: &[f64], highs: &mut [f64], lows: &mut [f64]) -> Check {
    map(xs, highs, reduce_ln);
    let mut all = Check::PASSED;
    for (((high, low), &x), &y) in highs.iter_mut().zip(lows).zip(xs).zip(ys) {
        all = all.and(check(x, y, *high));
        (*high, *low) = times(y, precise_ln(x, *high));
    }
    all
}

/// A formula such as 2^x needs only one logarithm.
#[inline(always)]
fn exponents_of_one_base(x: f64, ys: &[f64], highs: &mut [f64], lows: &mut [f64]) -> Check {
    let s = reduce_ln(x);
    let (ln, mut all) = (precise_ln(x, s), Check::PASSED);
    for ((high, low), &y) in highs.iter_mut().zip(lows).zip(ys) {
        all = all.and(check(x, y, s));
        (*high, *low) = times(y, ln);
    }
    all
}

/// y ln x, as an exact product and the rest.
#[inline(always)]
pub(super) fn times(y: f64, (ln_high, ln_low): (f64, f64)) -> (f64, f64) {
    let (y_high, y_low) = split(y);
    (y_high * ln_high, y_low * ln_high + y * ln_low)
}

#[inline(always)]
fn check(x: f64, y: f64, s: f64) -> Check {
    logarithm::check(x).and(Check::at_most(s * (s * s) * y, MAX_MAGNIFIED_TAIL))
}

/// Overwrites the values of the points that fail either check.
#[cold]
fn repair(xs: &[f64], ys: &[f64], out: &mut [f64]) -> usize {
    let fails = |x, y| {
        let s = reduce_ln(x);
        check(x, y, s).failed()
            || Check::at_most(times(y, precise_ln(x, s)).0, MAX_EXPONENT).failed()
    };
    for ((out, &x), &y) in out.iter_mut().zip(xs).zip(ys) {
        if fails(x, y) {
            *out = libm::pow(x, y);
        }
    }
    out.len() * cost::REPAIR
}
