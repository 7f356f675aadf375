//! Runs: entries in the order of their keys, kept in blobs and read a little at a time.
//!
//! An entry is its key's length and its values', each a `u32`, then the key, and then JSON values
//! with commas between them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

use serde::{Deserialize, Serialize};

use super::MapReduce;
use crate::serve::{from_json, write_json};
use crate::{Blob, Context, Error, Part, Result};

/// A blob is closed once it has this much.
const BLOB_BYTES: usize = 2 << 20;

/// Or this much, at the end of a run. Smaller runs share a blob, since each costs a round trip.
const SHARED_BYTES: usize = 256 << 10;

/// What is read of a run at once.
const WINDOW_BYTES: u64 = 32 << 10;

/// Of [`Piece::first`].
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

/// One key's values, gathered from several places.
#[derive(Default)]
pub(super) struct Group {
    pub key: String,
    /// The start of a JSON array.
    array: Vec<u8>,
    sources: usize,
}

impl Group {
    pub fn begin(&mut self, key: &[u8]) -> Result<()> {
        str::from_utf8(key)?.clone_into(&mut self.key);
        self.array.clear();
        self.array.push(b'[');
        self.sources = 0;
        Ok(())
    }

    pub fn add(&mut self, values: &[u8]) {
        if self.array.len() > 1 && !values.is_empty() {
            self.array.push(b',');
        }
        self.array.extend_from_slice(values);
        self.sources += 1;
    }

    pub fn values(&self) -> &[u8] {
        &self.array[1..]
    }

    pub fn combine(&mut self, job: &impl MapReduce) -> Result<()> {
        if self.sources > 1 {
            let values = self.take()?;
            write_json(&mut self.array, &job.combine(&self.key, values)?, "what combine gives")?;
            self.array.pop();
        }
        Ok(())
    }

    pub fn reduce(&mut self, job: &impl MapReduce) -> Result<()> {
        let values = self.take()?;
        self.array.push(b'[');
        write_json(&mut self.array, &job.reduce(&self.key, values)?, "what reduce gives")
    }

    fn take<V: serde::de::DeserializeOwned>(&mut self) -> Result<Vec<V>> {
        self.array.push(b']');
        let values = from_json(&self.array, "an emitted value");
        self.array.clear();
        values
    }
}

/// Calls `each` for every key of `runs` in order, with its values in the order of the runs.
pub(super) fn merge(
    runs: Vec<Run>,
    context: &mut Context,
    mut each: impl FnMut(&mut Group, &mut Context) -> Result<()>,
) -> Result<()> {
    let mut readers: Vec<_> = runs.into_iter().map(Reader::new).collect();
    let mut heads = BinaryHeap::new(); // Each reader's key and index, the least first.
    for (index, reader) in readers.iter_mut().enumerate() {
        heads.extend(reader.advance(context)?.map(|key| Reverse((key.to_vec(), index))));
    }
    let mut group = Group::default();
    while let Some(Reverse((key, _))) = heads.peek() {
        group.begin(key)?;
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((key, index)) = &*head;
            if key != group.key.as_bytes() {
                break;
            }
            let reader = &mut readers[*index];
            group.add(reader.values());
            match reader.advance(context)? {
                Some(next) => next.clone_into(&mut head.0.0),
                None => drop(PeekMut::pop(head)),
            }
        }
        each(&mut group, context)?;
    }
    Ok(())
}

struct Reader {
    /// What is yet to be read, the next last.
    pieces: Vec<Piece>,
    buffer: Vec<u8>,
    /// Where the current entry's values begin in that, and where they end.
    values: usize,
    end: usize,
}

impl Reader {
    fn new(mut pieces: Run) -> Self {
        pieces.reverse();
        Self { pieces, buffer: Vec::new(), values: 0, end: 0 }
    }

    /// Moves on to the next entry, and returns its key.
    fn advance(&mut self, context: &mut Context) -> Result<Option<&[u8]>> {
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

    fn values(&self) -> &[u8] {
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

/// Merges `runs` into the one that `writer` is at.
pub(super) fn combine(
    job: &impl MapReduce,
    runs: Vec<Run>,
    writer: &mut Writer,
    context: &mut Context,
) -> Result<()> {
    merge(runs, context, |group, context| {
        group.combine(job)?;
        writer.entry(&group.key, group.values(), context)
    })
}

/// From a run for each partition from each source, every partition's runs.
pub(super) fn by_partition(sources: Vec<Vec<Run>>, partitions: u32) -> Vec<Vec<Run>> {
    let mut sources: Vec<_> = sources.into_iter().map(Vec::into_iter).collect();
    let runs = |_| sources.iter_mut().flat_map(Iterator::next).filter(|r| !r.is_empty()).collect();
    (0..partitions).map(runs).collect()
}
