//! The program's memory, and the layouts of WASI's records in it.

use crate::errno::{Errno, Result};

/// The memory of the program that makes a call. Each method returns false if its range is outside that.
pub trait Memory {
    /// Fills `bytes` from `address` on.
    fn read(&self, address: u32, bytes: &mut [u8]) -> bool;

    /// Copies `bytes` to `address`.
    fn write(&mut self, address: u32, bytes: &[u8]) -> bool;
}

/// The longest path.
const PATH_BYTES: u64 = 4096;

/// The most buffers in one read or write, as on Linux.
const VECTORS: u64 = 1024;

/// No more than this is copied at once, whatever length the program gives.
pub const PIECE_BYTES: u64 = 64 << 10;

/// A [`Memory`] whose addresses are a call's arguments.
pub struct Guest<'a>(pub &'a mut dyn Memory);

impl Guest<'_> {
    pub fn bytes(&self, address: u64, length: u64) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length as usize];
        let is_inside = u32::try_from(address).is_ok_and(|at| self.0.read(at, &mut bytes));
        is_inside.then_some(bytes).ok_or(Errno::Fault)
    }

    pub fn path(&self, address: u64, length: u64) -> Result<String, Errno> {
        if length > PATH_BYTES {
            return Err(Errno::NameTooLong);
        }
        String::from_utf8(self.bytes(address, length)?).or(Err(Errno::NotUtf8))
    }

    /// The address and the length of each piece of these `count` buffers.
    pub fn pieces(
        &self,
        address: u64,
        count: u64,
    ) -> Result<impl Iterator<Item = (u64, u64)> + use<>, Errno> {
        if count > VECTORS {
            return Err(Errno::Invalid);
        }
        let list = self.bytes(address, 8 * count)?;
        let buffers: Vec<_> =
            list.chunks(8).map(|it| (number(&it[..4]), number(&it[4..]))).collect();
        Ok(buffers.into_iter().flat_map(|(address, length)| pieces(address, length)))
    }

    pub fn put(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let is_inside = u32::try_from(address).is_ok_and(|at| self.0.write(at, bytes));
        is_inside.then_some(()).ok_or(Errno::Fault.into())
    }

    pub fn put_u32(&mut self, address: u64, number: u64) -> Result<()> {
        self.put(address, &(number as u32).to_le_bytes())
    }

    /// Writes a record whose fields each take 8 bytes, with their padding.
    pub fn put_words(&mut self, address: u64, words: &[u64]) -> Result<()> {
        self.put(address, &record(words))
    }
}

/// A buffer, in pieces of up to [`PIECE_BYTES`].
pub fn pieces(address: u64, length: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..length)
        .step_by(PIECE_BYTES as usize)
        .map(move |at| (address + at, PIECE_BYTES.min(length - at)))
}

pub fn record(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A little-endian number of up to 8 bytes.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
