//! The parts of JavaScript's `Math` on which engines differ, as the interpreter has them.
//!
//! The module is linked with the interpreter's C library, so each function is the very same code.

#[cfg(all(target_arch = "wasm32", feature = "export"))]
mod exports;

use std::cell::Cell;

/// How many of a word's bits a JavaScript number has no room for.
pub const SPARE_BITS: u32 = u64::BITS - f64::MANTISSA_DIGITS;

thread_local! {
    /// The state of `Math.random`, which starts as the call's seed.
    pub static GENERATOR: Cell<u64> = const { Cell::new(0) };
}

/// SplitMix64, scaled to [0, 1).
pub fn random() -> f64 {
    let mut bits = GENERATOR.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
    GENERATOR.set(bits);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> SPARE_BITS) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}
