//! The loops and bit tricks that the functions are built from. Each loop returns its cost.

use super::cost;

/// 1.5 × 2^52. Adding it rounds to a whole number, and leaves that number in the low bits.
pub(super) const ROUNDER: f64 = 6_755_399_441_055_744.0;

#[inline(always)]
pub(super) fn map(xs: &[f64], out: &mut [f64], function: impl Fn(f64) -> f64) -> usize {
    for (out, &x) in out.iter_mut().zip(xs) {
        *out = function(x);
    }
    out.len() * cost::ARITHMETIC
}

#[inline(always)]
pub(super) fn zip(
    a: &[f64],
    b: &[f64],
    out: &mut [f64],
    function: impl Fn(f64, f64) -> f64,
) -> usize {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = function(a, b);
    }
    out.len() * cost::ARITHMETIC
}

pub(super) fn map_scalar(xs: &[f64], out: &mut [f64], function: fn(f64) -> f64) -> usize {
    map(xs, out, function) * cost::SCALAR
}

pub(super) fn zip_scalar(
    a: &[f64],
    b: &[f64],
    out: &mut [f64],
    function: fn(f64, f64) -> f64,
) -> usize {
    zip(a, b, out, function) * cost::SCALAR
}

/// Applies `fast` to every point, then `slow` to the rare ones that are not `ordinary`.
#[inline(always)]
pub(super) fn map_or_else(
    xs: &[f64],
    out: &mut [f64],
    ordinary: impl Fn(f64) -> bool,
    fast: impl Fn(f64) -> f64,
    slow: fn(f64) -> f64,
) -> usize {
    let mut all_ordinary = u64::MAX;
    for (out, &x) in out.iter_mut().zip(xs) {
        *out = fast(x);
        all_ordinary &= mask(ordinary(x));
    }
    let repairs = if all_ordinary == 0 { repair(xs, out, ordinary, slow) } else { 0 };
    out.len() * cost::POLYNOMIAL + repairs
}

/// Overwrites the values of the points that are not `ordinary`.
#[cold]
pub(super) fn repair(
    xs: &[f64],
    out: &mut [f64],
    ordinary: impl Fn(f64) -> bool,
    slow: impl Fn(f64) -> f64,
) -> usize {
    let mut work = out.len() * cost::POLYNOMIAL;
    for (out, &x) in out.iter_mut().zip(xs).filter(|(_, x)| !ordinary(**x)) {
        *out = slow(x);
        work += cost::SCALAR;
    }
    work
}

/// A condition as wide as a lane, which vectorises better than a `bool`.
#[inline(always)]
pub(super) fn mask(condition: bool) -> u64 {
    if condition { u64::MAX } else { 0 }
}

/// Horner's rule in x² over pairs of coefficients, which halves the chain of dependent steps.
#[inline(always)]
pub(super) fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let pair = |index: usize| match coefficients.get(2 * index + 1) {
        Some(odd) => coefficients[2 * index] + x * odd,
        None => coefficients[2 * index],
    };
    let (square, last) = (x * x, (N - 1) / 2);
    let mut sum = pair(last);
    for index in (0..last).rev() {
        sum = pair(index) + square * sum;
    }
    sum
}
