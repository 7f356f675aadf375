//! The cube root: a guess from the bits, one step of Halley's method, then a short series.

use super::lanes::{Check, head, map_in_stages, polynomial};

/// Two thirds of the exponent's bias, in a float's upper word, less what centres the guess's error.
const GUESS_OFFSET: u32 = (682 << 20) - 35_000;

/// The Taylor series of ((1 + e)^(1/3) - 1)/e. Here |e| stays below 2e-4.
const CORRECTION: [f64; 4] = [1.0 / 3.0, -1.0 / 9.0, 5.0 / 81.0, -10.0 / 243.0];

#[inline(always)]
pub(super) fn cbrt(xs: &[f64], out: &mut [f64]) -> usize {
    // Far enough from the ends of the range that no cube overflows or loses bits.
    let check = |x: f64| Check::within(x.abs(), 1e-290, 1e290);
    2 * map_in_stages(xs, out, check, rough_root, finish, libm::cbrt)
}

/// Good to 15 bits, and cut to 17 so that its cube is exact.
#[inline(always)]
fn rough_root(x: f64) -> f64 {
    let size = x.abs();
    // Multiplying by 2^32/3 divides by three, in a way that every vector width can.
    let third = ((size.to_bits() >> 32) * 0x5555_5556) >> 32;
    let guess = f64::from_bits((third + u64::from(GUESS_OFFSET)) << 32);
    let cube = guess * guess * guess;
    head(guess * ((cube + 2.0 * size) / (2.0 * cube + size)), 17)
}

#[inline(always)]
fn finish(x: f64, root: f64) -> f64 {
    let cube = root * root * root;
    let excess = (x.abs() - cube) / cube;
    (root + root * excess * polynomial(excess, &CORRECTION)).copysign(x)
}
