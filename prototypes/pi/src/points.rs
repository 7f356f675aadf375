//! Makes the random points, each from its own number, and counts those inside the circle.

use std::ops::Range;

/// SplitMix64's step: 2^64 divided by the golden ratio.
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// Point n is output n, from 0, of a SplitMix64 whose state starts as the scrambled seed.
pub(crate) fn hits(seed: u64, points: Range<u64>) -> u64 {
    // Unscrambled, two seeds a few steps apart would share nearly all their points.
    let origin = scramble(seed);
    let bits = |point: u64| scramble(origin.wrapping_add((point + 1).wrapping_mul(STEP)));
    points.map(|point| u64::from(is_inside(bits(point)))).sum()
}

/// SplitMix64's output function.
fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The radius is 2^32. Odd coordinates are the middles of a grid's cells, and favour neither side.
fn is_inside(bits: u64) -> bool {
    let (x, y) = ((bits >> 32) | 1, (bits & 0xffff_ffff) | 1);
    (x * x).checked_add(y * y).is_some()
}
