//! What a prototype can ask of the peer that runs it.

/// The imports of the ABI, as a peer provides them.
pub trait Host {
    /// Adds a line to the call's log.
    fn log(&mut self, line: &str) -> Result<(), Halt>;

    /// Tells how far the call has come, from 0 to 1. NaN tells nothing.
    fn progress(&mut self, fraction: f64) -> Result<(), Halt>;

    /// Keeps `bytes` for a later attempt at this task.
    fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Halt>;

    /// The checkpoint that this attempt began with.
    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt>;

    /// Stores a blob, and returns its name.
    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobName, Halt>;

    /// Copies what fits of a blob from `offset` on, and returns the blob's whole length.
    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Result<u64, Halt>;
}

/// A blob's BLAKE3 hash, in lower-case hexadecimal digits.
pub type BlobName = [u8; 64];

/// The host ends the call, and knows why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Halt;

/// One of a prototype's functions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    /// Cuts an input, or finds it to be a leaf.
    Divide,
    /// Turns a leaf's input into its output.
    Compute,
    /// Combines the outputs of a split's children.
    Merge,
    /// Tells whether an output is right for an input.
    Validate,
}
