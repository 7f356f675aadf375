//! A seeded `Math.random`, which goes on from where a checkpoint left it.

use std::cell::Cell;

use taskgrove_sdk::{BlobName, Halt, Host, wasm::Imports};

/// How many of a word's bits a JavaScript number has no room for.
pub(crate) const SPARE_BITS: u32 = u64::BITS - f64::MANTISSA_DIGITS;

thread_local! {
    /// The state of `Math.random`. It is part of every checkpoint, or a resumed task would draw
    /// its first numbers again.
    static GENERATOR: Cell<u64> = const { Cell::new(0) };
}

pub(crate) fn seed(seed: u64) {
    GENERATOR.set(seed);
}

/// SplitMix64, scaled to [0, 1).
pub(crate) fn next() -> f64 {
    let mut bits = GENERATOR.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
    GENERATOR.set(bits);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> SPARE_BITS) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// The host, with the state of `Math.random` added to its checkpoints.
pub(crate) struct WithGenerator;

impl Host for WithGenerator {
    fn log(&mut self, line: &str) -> Result<(), Halt> {
        Imports.log(line)
    }

    fn progress(&mut self, fraction: f64) -> Result<(), Halt> {
        Imports.progress(fraction)
    }

    fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        Imports.save_checkpoint(&[&GENERATOR.get().to_le_bytes(), bytes].concat())
    }

    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        let checkpoint = Imports.load_checkpoint()?.unwrap_or_default();
        let Some((generator, bytes)) = checkpoint.split_first_chunk() else { return Ok(None) };
        GENERATOR.set(u64::from_le_bytes(*generator));
        Ok(Some(bytes.to_vec()))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobName, Halt> {
        Imports.write_blob(bytes)
    }

    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Result<u64, Halt> {
        Imports.read_blob(name, offset, buffer)
    }
}
