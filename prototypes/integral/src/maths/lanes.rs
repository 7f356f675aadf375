//! The loops and bit tricks that the functions are built from. Each loop returns its cost.
//!
//! Native loops are inlined, to gain the vector width's instructions. In WebAssembly each is a
//! function of its own: Firefox optimises a function once it has run for long enough in one
//! instance, and a large one takes longer than most tasks last.

use super::cost;

/// 1.5 × 2^52. Adding it rounds to a whole number, and leaves that number in the low bits.
pub(super) const ROUNDER: f64 = 6_755_399_441_055_744.0;

#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
pub(super) fn map(xs: &[f64], out: &mut [f64], function: impl Fn(f64) -> f64) -> usize {
    for (out, &x) in out.iter_mut().zip(xs) {
        *out = function(x);
    }
    out.len() * cost::ARITHMETIC
}

#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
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

pub(super) fn zip_scalar(
    a: &[f64],
    b: &[f64],
    out: &mut [f64],
    function: fn(f64, f64) -> f64,
) -> usize {
    zip(a, b, out, function) * cost::SCALAR
}

/// Applies `reduce` and then `finish` to every point, and `slow` to the few that fail the `check`.
///
/// Two short loops beat one long one, as the CPU can overlap more of their iterations.
#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
pub(super) fn map_in_stages(
    xs: &[f64],
    out: &mut [f64],
    check: impl Fn(f64) -> Check,
    reduce: impl Fn(f64) -> f64,
    finish: impl Fn(f64, f64) -> f64,
    slow: impl Fn(f64) -> f64,
) -> usize {
    map(xs, out, reduce);
    // The check goes here because LLVM interleaves a long loop only if it gathers something.
    let mut all = Check::PASSED;
    for (out, &x) in out.iter_mut().zip(xs) {
        *out = finish(x, *out);
        all = all.and(check(x));
    }
    out.len() * cost::POLYNOMIAL + if all.failed() { repair(xs, out, check, slow) } else { 0 }
}

/// Overwrites the values of the points that fail the `check`.
#[cold]
pub(super) fn repair(
    xs: &[f64],
    out: &mut [f64],
    check: impl Fn(f64) -> Check,
    slow: impl Fn(f64) -> f64,
) -> usize {
    let mut work = out.len() * cost::POLYNOMIAL;
    for (out, &x) in out.iter_mut().zip(xs).filter(|(_, x)| check(**x).failed()) {
        *out = slow(x);
        work += cost::REPAIR;
    }
    work
}

/// Whether points suit a fast path. Failure is the sign bit of an integer difference, because
/// gathering `bool`s across a loop can stop the compiler from vectorising it.
#[derive(Clone, Copy)]
pub(super) struct Check(u64);

impl Check {
    pub(super) const PASSED: Self = Self(0);

    /// Checks |a| ≤ |b|, counting NaN as the largest size.
    #[inline(always)]
    pub(super) fn at_most(a: f64, b: f64) -> Self {
        Self(b.abs().to_bits().wrapping_sub(a.abs().to_bits()))
    }

    /// Checks that x lies from `least` to `most`, which have one sign and are in order of size.
    #[inline(always)]
    pub(super) fn within(x: f64, least: f64, most: f64) -> Self {
        Self(x.to_bits().wrapping_sub(least.to_bits()) | most.to_bits().wrapping_sub(x.to_bits()))
    }

    #[inline(always)]
    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub(super) fn failed(self) -> bool {
        self.0.cast_signed() < 0
    }
}

/// The first `bits` significant bits of x.
#[inline(always)]
pub(super) fn head(x: f64, bits: u32) -> f64 {
    f64::from_bits(x.to_bits() & head_mask(bits))
}

/// Keeps a float's sign, its exponent and its first `bits` significant bits.
pub(crate) const fn head_mask(bits: u32) -> u64 {
    u64::MAX << (f64::MANTISSA_DIGITS - bits)
}

/// The first 26 bits and the rest. The product of two high parts is exact.
#[inline(always)]
pub(super) fn split(x: f64) -> (f64, f64) {
    let high = head(x, 26);
    (high, x - high)
}

/// Horner's rule in x² over pairs of coefficients, which halves the chain of dependent steps.
#[inline(always)]
pub(super) fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let (square, last) = (x * x, (N - 1) / 2);
    let mut sum = coefficient_pair(x, coefficients, last);
    for index in (0..last).rev() {
        sum = coefficient_pair(x, coefficients, index) + square * sum;
    }
    sum
}

#[inline(always)]
pub(super) fn coefficient_pair(x: f64, coefficients: &[f64], index: usize) -> f64 {
    match coefficients.get(2 * index + 1) {
        Some(odd) => coefficients[2 * index] + x * odd,
        None => coefficients[2 * index],
    }
}
