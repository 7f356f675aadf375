//! Has `Math.random` go on from where a checkpoint left it, or a resumed task would draw its first numbers again.

use taskgrove_math::GENERATOR;
use taskgrove_sdk::{BlobName, Halt, Host, wasm::Imports};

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
