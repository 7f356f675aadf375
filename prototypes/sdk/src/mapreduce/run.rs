//! Runs: entries in the order of their keys, kept in blobs and read a little at a time.
//!
//! An entry is its key's length and its values', each a `u32`, then the key, and then JSON values
//! with commas between them.

use std::mem;

use serde::{Deserialize, Serialize};

use crate::json::write_json;
use crate::{Blob, Context, Error, Part, Result};

/// A blob is closed once it has this much.
const BLOB_BYTES: usize = 2 << 20;

/// Or this much, at the end of a run. Smaller runs share a blob, since each costs a round trip.
const SHARED_BYTES: usize = 256 << 10;

/// What is read of a run at once.
const WINDOW_BYTES: u64 = 32 << 10;

/// The most characters of [`Piece::first`].
const FIRST_CHARS: usize = 32;

pub(super) type Run = Vec<Piece>;

/// Whole entries in one blob.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub blob: Blob,
    pub offset: u64,
    pub length: u64,
    /// The start of the first key.
    pub first: String,
}

/// Writes one run after another.
#[derive(Default)]
pub(super) struct Writer {
    runs: Vec<Run>,
    /// The run that is being written.
    current: usize,
    buffer: Vec<u8>,
    /// The buffer's pieces, each as its run, its start and its first key.
    open: Vec<(usize, usize, String)>,
}

impl Writer {
    pub fn entry(&mut self, key: &str, values: &[u8], context: &mut Context) -> Result<()> {
        self.begin(key);
        for length in [key.len(), values.len()] {
            self.buffer.extend(u32::try_from(length)?.to_le_bytes());
        }
        self.buffer.extend_from_slice(key.as_bytes());
        self.buffer.extend_from_slice(values);
        self.flush_at(BLOB_BYTES, context)
    }

    /// Writes a member of the result in place of an entry: a comma, the key, and the rest.
    pub fn member(
        &mut self,
        opening: &str,
        key: &str,
        rest: &[&[u8]],
        context: &mut Context,
    ) -> Result<()> {
        self.begin("");
        self.buffer.push(b',');
        self.buffer.extend_from_slice(opening.as_bytes());
        write_json(&mut self.buffer, &key, "a key")?;
        rest.iter().for_each(|bytes| self.buffer.extend_from_slice(bytes));
        self.flush_at(BLOB_BYTES, context)
    }

    pub fn end_run(&mut self, context: &mut Context) -> Result<()> {
        self.current += 1;
        self.flush_at(SHARED_BYTES, context)
    }

    /// Gives this many runs.
    pub fn finish(mut self, count: usize, context: &mut Context) -> Result<Vec<Run>> {
        self.flush_at(1, context)?;
        self.runs.resize(count, Run::new());
        Ok(self.runs)
    }

    fn begin(&mut self, key: &str) {
        if self.open.last().is_none_or(|(run, ..)| *run != self.current) {
            let first = key.chars().take(FIRST_CHARS).collect();
            self.open.push((self.current, self.buffer.len(), first));
        }
    }

    fn flush_at(&mut self, bytes: usize, context: &mut Context) -> Result<()> {
        if self.buffer.len() < bytes {
            return Ok(());
        }
        let (blob, mut end) = (context.write_blob(&self.buffer)?, self.buffer.len());
        self.runs.resize(self.current + 1, Run::new());
        for (run, start, first) in self.open.drain(..).rev() {
            let length = (mem::replace(&mut end, start) - start) as u64;
            self.runs[run].push(Piece { blob, offset: start as u64, length, first });
        }
        self.buffer.clear();
        Ok(())
    }
}

/// Reads one run, an entry at a time.
pub(super) struct Reader {
    /// What is yet to be read, the next last.
    pieces: Vec<Piece>,
    buffer: Vec<u8>,
    /// Where the current entry's values begin in that, and where they end.
    values: usize,
    end: usize,
}

impl Reader {
    pub fn new(mut pieces: Run) -> Self {
        pieces.reverse();
        Self { pieces, buffer: Vec::new(), values: 0, end: 0 }
    }

    /// Moves on to the next entry, and returns its key.
    pub fn advance(&mut self, context: &mut Context) -> Result<Option<&[u8]>> {
        if self.end == self.buffer.len() && self.pieces.is_empty() {
            return Ok(None);
        }
        let mut length = || {
            let start = self.skip(size_of::<u32>(), context)?;
            Ok::<_, Error>(u32::from_le_bytes(self.buffer[start..self.end].try_into()?) as usize)
        };
        let (key, values) = (length()?, length()?);
        let start = self.skip(key.saturating_add(values), context)?;
        self.values = start + key;
        Ok(Some(&self.buffer[start..self.values]))
    }

    pub fn values(&self) -> &[u8] {
        &self.buffer[self.values..self.end]
    }

    /// Has the next `count` bytes in the buffer, and returns where.
    fn skip(&mut self, count: usize, context: &mut Context) -> Result<usize> {
        while self.buffer.len() - self.end < count {
            self.buffer.drain(..mem::take(&mut self.end));
            let piece = self.pieces.last_mut().ok_or_else(|| Error::new("a run is cut short"))?;
            let length = piece.length.min(WINDOW_BYTES.max(count as u64));
            let window = Part { blob: piece.blob, offset: piece.offset, length, cut: false };
            window.append_to(&mut self.buffer, context)?;
            (piece.offset, piece.length) = (piece.offset + length, piece.length - length);
            self.pieces.pop_if(|piece| piece.length == 0);
        }
        self.end += count;
        Ok(self.end - count)
    }
}

/// From a run for each partition from each source, every partition's runs.
pub(super) fn by_partition(sources: Vec<Vec<Run>>, partitions: u32) -> Vec<Vec<Run>> {
    let mut sources: Vec<_> = sources.into_iter().map(Vec::into_iter).collect();
    let runs = |_| sources.iter_mut().flat_map(Iterator::next).filter(|r| !r.is_empty()).collect();
    (0..partitions).map(runs).collect()
}
