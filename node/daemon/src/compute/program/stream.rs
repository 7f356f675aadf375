//! Keeps all that a program prints to one of its streams: in memory, and on disk once that is much.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use taskgrove_machine::program::values::Values;
use taskgrove_machine::text;
use taskgrove_protocol::limits::{REASON_BYTES, STREAM_BYTES};
use tempfile::SpooledTempFile;

/// How much of a stream is held in memory.
const MEMORY_BYTES: usize = 1 << 20;

pub(super) struct CapturedStream {
    spool: SpooledTempFile,
    length: u64,
    /// Why the rest was not kept, if it was not.
    pub cut: Option<String>,
}

impl CapturedStream {
    /// What does not fit in memory goes in a file in `folder`, which has no name there.
    pub fn new(folder: &Path) -> Self {
        Self { spool: tempfile::spooled_tempfile_in(MEMORY_BYTES, folder), length: 0, cut: None }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Keeps as much of `bytes` as it can.
    pub fn add(&mut self, bytes: &[u8]) {
        if self.cut.is_none() {
            self.cut = self.keep(bytes).err();
        }
    }

    fn keep(&mut self, bytes: &[u8]) -> Result<(), String> {
        let fitting = &bytes[..(STREAM_BYTES - self.length).min(bytes.len() as u64) as usize];
        self.spool.write_all(fitting).map_err(|error| error.to_string())?;
        self.length += fitting.len() as u64;
        match fitting.len() == bytes.len() {
            true => Ok(()),
            false => {
                Err(format!("the limit is {}; write a file instead", text::bytes(STREAM_BYTES)))
            }
        }
    }

    /// What has been kept, from the start.
    pub fn bytes(&mut self) -> io::Result<impl Read> {
        self.spool.rewind()?;
        Ok((&mut self.spool).take(self.length))
    }

    /// Up to `most_bytes` from `offset` on. More may be kept afterwards.
    pub fn read_at(&mut self, offset: u64, most_bytes: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.spool.seek(io::SeekFrom::Start(offset.min(self.length)))?;
        let read = (&mut self.spool).take(most_bytes).read_to_end(&mut bytes);
        self.spool.seek(io::SeekFrom::End(0)).and(read).map(|_| bytes)
    }

    /// The last `most_bytes` that have been kept, as text.
    pub fn end(&mut self, most_bytes: u64) -> String {
        let end = self.read_at(self.length.saturating_sub(most_bytes), most_bytes);
        String::from_utf8_lossy(&end.unwrap_or_default()).into_owned()
    }

    /// The last line that has been kept and is not blank, or its end if it is long.
    pub fn last_line(&mut self) -> Option<String> {
        self.end(REASON_BYTES as u64)
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(String::from)
    }

    pub fn values(&mut self) -> io::Result<Option<Values>> {
        Values::at_end_of(&mut self.spool)
    }

    /// What has been kept, if it is UTF-8 of at most `most_bytes`.
    pub fn text(&mut self, most_bytes: u64) -> Option<String> {
        (self.length <= most_bytes).then(|| io::read_to_string(self.bytes().ok()?).ok())?
    }
}
