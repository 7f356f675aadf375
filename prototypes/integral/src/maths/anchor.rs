//! Reaches a function's value by a short series from the point's anchor: itself, rounded to 7 bits.
//!
//! Neighbouring points mostly share an anchor, so the hard part is done once a block. Scattered
//! points each do it for themselves, and get the same bits.

use super::{
    cost,
    lanes::{Check, map_in_stages},
};

/// How many low bits an anchor lacks. A point is then within 2^-7 of it, relatively.
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 7;
const HALF_SPACING: u64 = 1 << (DROPPED_BITS - 1);

/// A function in the three stages that take it by way of an anchor.
pub(super) trait Anchored {
    /// Whether the stages hold for this anchor.
    fn check(&self, anchor: f64) -> Check;

    /// The first stage at the anchor, which holds the division.
    fn reduce(&self, anchor: f64) -> f64;

    /// The value at the anchor, as the sum of a large and a small part.
    fn at_anchor(&self, anchor: f64, reduced: f64) -> (f64, f64);

    fn step(&self, x: f64, anchor: f64, at_anchor: (f64, f64)) -> f64;

    /// The value at a point whose anchor fails the check.
    fn slow(&self, x: f64) -> f64;
}

#[inline(always)]
pub(super) fn map(xs: &[f64], out: &mut [f64], function: &impl Anchored) -> usize {
    if try_from_one_anchor(xs, out, function) {
        return out.len() * cost::POLYNOMIAL;
    }
    4 * map_in_stages(
        xs,
        out,
        #[inline(always)]
        |x| function.check(anchor(x)),
        #[inline(always)]
        |x| function.reduce(anchor(x)),
        #[inline(always)]
        |x, reduced| function.step(x, anchor(x), function.at_anchor(anchor(x), reduced)),
        |x| function.slow(x),
    )
}

/// Returns whether all points have the first one's anchor; if not, `out` is left with nonsense.
#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
fn try_from_one_anchor(xs: &[f64], out: &mut [f64], function: &impl Anchored) -> bool {
    let shared = anchor(xs[0]);
    if anchor(xs[xs.len() - 1]) != shared || function.check(shared).failed() {
        return false;
    }
    let at_anchor = function.at_anchor(shared, function.reduce(shared));
    let (least, mut offsets) = (shared.to_bits().wrapping_sub(HALF_SPACING), 0);
    for (out, &x) in out.iter_mut().zip(xs) {
        offsets |= x.to_bits().wrapping_sub(least);
        *out = function.step(x, shared, at_anchor);
    }
    offsets >> DROPPED_BITS == 0
}

#[inline(always)]
fn anchor(x: f64) -> f64 {
    f64::from_bits(x.to_bits().wrapping_add(HALF_SPACING) >> DROPPED_BITS << DROPPED_BITS)
}
