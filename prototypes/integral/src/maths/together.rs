//! The shortcut for a block of close neighbours, which share the reduction made for the first.

use super::{
    BLOCK,
    lanes::{Check, coefficient_pair},
};

const QUARTER: usize = BLOCK / 4;

/// Gives each point `finish(r, p)`, where r is what `reduce` makes of it and p is the polynomial at
/// `variable(r)`. Returns whether every r `fits`; if not, `out` is left with nonsense.
///
/// The quarters of the block take each step side by side. A lone polynomial keeps the CPU waiting
/// for the step before, and the compiler does not interleave a loop this long.
#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
pub(super) fn try_together<R: Copy, const N: usize>(
    xs: &[f64],
    out: &mut [f64],
    reduce: impl Fn(f64) -> R,
    fits: impl Fn(R) -> Check,
    (variable, coefficients): (impl Fn(R) -> f64, &[f64; N]),
    finish: impl Fn(R, f64) -> f64,
) -> bool {
    if xs.len() != BLOCK || out.len() != BLOCK || fits(reduce(xs[BLOCK - 1])).failed() {
        return false;
    }
    let mut all = Check::PASSED;
    for i in 0..QUARTER {
        let r = each(|quarter| reduce(xs[i + quarter * QUARTER]));
        all = all.and(fits(r[0])).and(fits(r[1])).and(fits(r[2])).and(fits(r[3]));
        let p = polynomials(each(|quarter| variable(r[quarter])), coefficients);
        each(|quarter| out[i + quarter * QUARTER] = finish(r[quarter], p[quarter]));
    }
    !all.failed()
}

/// [`polynomial`](super::lanes::polynomial) at four points, with the same roundings.
#[inline(always)]
fn polynomials<const N: usize>(xs: [f64; 4], coefficients: &[f64; N]) -> [f64; 4] {
    let (squares, last) = (each(|i| xs[i] * xs[i]), (N - 1) / 2);
    let mut sums = each(|i| coefficient_pair(xs[i], coefficients, last));
    for index in (0..last).rev() {
        sums = each(|i| coefficient_pair(xs[i], coefficients, index) + squares[i] * sums[i]);
    }
    sums
}

/// Unlike `array::from_fn`, it is always inlined.
#[inline(always)]
fn each<T>(mut function: impl FnMut(usize) -> T) -> [T; 4] {
    [function(0), function(1), function(2), function(3)]
}
