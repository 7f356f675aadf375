//! Whole powers by repeated squaring, with enough extra bits that rounding does not pile up.

use super::{
    Block, cost,
    lanes::{Check, head, repair, split},
};

/// The largest exponent, of either sign, that [`whole`] takes.
pub(crate) const MAX_WHOLE_EXPONENT: f64 = 64.0;

/// Powers within 2^±900 keep their low parts clear of underflow.
const MAX_BINARY_EXPONENT: i32 = 900;

/// The most bits of a number whose cube is exact.
pub(crate) const CUBE_HEAD_BITS: u32 = 17;
/// The most bits of a number whose fourth power is exact.
pub(crate) const FOURTH_HEAD_BITS: u32 = 13;

/// The exact cube of the first bits, plus what the rest add.
#[inline(always)]
pub(crate) fn cube(x: f64) -> f64 {
    let (size, high) = (x.abs(), head(x.abs(), CUBE_HEAD_BITS));
    let square = high * high;
    plus_rest(square * high, (size - high) * (size * (size + high) + square)).copysign(x)
}

/// The exact fourth power of the first bits, plus what the rest add.
#[inline(always)]
pub(crate) fn fourth(x: f64) -> f64 {
    let high = head(x, FOURTH_HEAD_BITS);
    let square = high * high;
    plus_rest(square * square, (x - high) * (x + high) * (x * x + square))
}

/// The rest is never negative, but overflow can make it NaN where the power is infinite.
#[inline(always)]
fn plus_rest(power: f64, rest: f64) -> f64 {
    if power + rest > power { power + rest } else { power }
}

#[inline(always)]
pub(super) fn whole(xs: &[f64], exponent: i8, out: &mut [f64]) -> usize {
    let size = exponent.unsigned_abs();
    let mut lows = Block::ZERO;
    for ((high, low), &x) in out.iter_mut().zip(&mut lows.0).zip(xs) {
        (*high, *low) = split(x);
    }
    for bit in (0..size.ilog2()).rev() {
        for (high, low) in out.iter_mut().zip(&mut lows.0) {
            (*high, *low) = multiply((*high, *low), (*high, *low));
        }
        if size >> bit & 1 == 1 {
            for ((high, low), &x) in out.iter_mut().zip(&mut lows.0).zip(xs) {
                (*high, *low) = multiply((*high, *low), split(x));
            }
        }
    }
    out.iter_mut().zip(&lows.0).for_each(|(high, low)| *high += low);
    if exponent < 0 {
        out.iter_mut().for_each(|power| *power = 1.0 / *power);
    }
    out.len() * cost::POLYNOMIAL + repair_extremes(xs, exponent, out)
}

#[inline(always)]
fn repair_extremes(xs: &[f64], exponent: i8, out: &mut [f64]) -> usize {
    let largest = libm::scalbn(1.0, MAX_BINARY_EXPONENT / i32::from(exponent.unsigned_abs()));
    let smallest = 1.0 / largest;
    let check = |x: f64| Check::within(x.abs(), smallest, largest);
    let all = xs.iter().fold(Check::PASSED, |all, &x| all.and(check(x)));
    if all.failed() { repair(xs, out, check, |x| libm::pow(x, exponent.into())) } else { 0 }
}

/// The product of two split numbers, to about 70 bits.
#[inline(always)]
fn multiply(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let (high, low) = split(a.0 * b.0);
    (high, low + (a.0 * b.1 + a.1 * (b.0 + b.1)))
}
