//! Reads a file that was sent with the job. It stays in its blobs, so a large one takes no memory.

use taskgrove_sdk::{Context, File, Host};

use crate::End;
use crate::memory::PIECE_BYTES;

pub struct SentFile {
    pub file: File,
    /// What was last read ahead, and where in the file that begins. C reads a kilobyte at a time.
    window: (u64, Vec<u8>),
}

impl SentFile {
    pub fn new(file: File) -> Self {
        Self { file, window: Default::default() }
    }

    /// Up to `most` bytes from `offset` on, and at least one unless the file ends there.
    pub fn read(&mut self, offset: u64, most: u64, host: &mut dyn Host) -> Result<&[u8], End> {
        if offset.checked_sub(self.window.0).is_none_or(|at| at >= self.window.1.len() as u64) {
            self.window = (offset, self.fetch(offset, host)?);
        }
        let rest = &self.window.1[(offset - self.window.0) as usize..];
        Ok(&rest[..most.min(rest.len() as u64) as usize])
    }

    pub fn read_all(&self, host: &mut dyn Host) -> Result<Vec<u8>, End> {
        self.file.read(&mut Context::new(host, 0)).or(Err(End::Halted))
    }

    pub fn forget_window(&mut self) {
        self.window = Default::default();
    }

    fn fetch(&self, mut offset: u64, host: &mut dyn Host) -> Result<Vec<u8>, End> {
        for part in &self.file.parts {
            if offset < part.length {
                let mut bytes = vec![0; PIECE_BYTES.min(part.length - offset) as usize];
                let at = part.offset.saturating_add(offset);
                Context::new(host, 0)
                    .read_blob_at(&part.blob, at, &mut bytes)
                    .or(Err(End::Halted))?;
                return Ok(bytes);
            }
            offset -= part.length;
        }
        Ok(Vec::new())
    }
}
