//! The blobs of a process that has no data folder. They end with it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use taskgrove_protocol::BlobId;

use crate::platform;

pub struct TemporaryBlobs {
    pub(super) places: RwLock<HashMap<BlobId, BlobLocation>>,
    overflow: Mutex<Overflow>,
}

/// Where a blob's bytes are.
#[derive(Clone)]
pub(super) enum BlobLocation {
    Memory(Bytes),
    /// In these stretches of files, one after another.
    Files(Arc<[Extent]>),
}

/// A stretch of a file.
pub struct Extent {
    file: Source,
    offset: u64,
    length: u64,
}

enum Source {
    /// A user's file. There may be more of them than a process can keep open.
    Named(Arc<Path>),
    Open(Arc<File>),
}

struct Overflow {
    /// Bytes that memory may still take.
    room: u64,
    file: Option<Arc<File>>,
}

impl TemporaryBlobs {
    /// What comes after the first `memory_bytes` goes to a temporary file.
    pub(super) fn new(memory_bytes: u64) -> Self {
        let overflow = Mutex::new(Overflow { room: memory_bytes, file: None });
        Self { places: RwLock::default(), overflow }
    }

    pub(super) fn find(&self, blob: BlobId) -> io::Result<BlobLocation> {
        Ok(self.places.read().get(&blob).ok_or(io::ErrorKind::NotFound)?.clone())
    }

    pub(super) fn put(&self, blob: BlobId, bytes: Bytes) -> io::Result<()> {
        if self.find(blob).is_err() {
            let place = self.overflow.lock().place(bytes)?;
            self.places.write().insert(blob, place);
        }
        Ok(())
    }
}

impl Overflow {
    fn place(&mut self, bytes: Bytes) -> io::Result<BlobLocation> {
        let length = bytes.len() as u64;
        if let Some(room) = self.room.checked_sub(length) {
            self.room = room;
            return Ok(BlobLocation::Memory(bytes));
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        let offset = file.stream_position()?;
        file.write_all(&bytes)?;
        Ok(BlobLocation::Files(
            [Extent { file: Source::Open(file.clone()), offset, length }].into(),
        ))
    }
}

impl BlobLocation {
    pub fn length(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Files(extents) => extents.iter().map(|extent| extent.length).sum(),
        }
    }

    /// The user's file that holds the byte at `offset`.
    pub fn file_at(&self, offset: u64) -> Option<&Path> {
        let (Self::Files(extents), mut end) = (self, 0) else { return None };
        let extent = extents.iter().find(|extent| {
            end += extent.length;
            offset < end
        })?;
        match &extent.file {
            Source::Named(path) => Some(path),
            Source::Open(_) => None,
        }
    }

    /// The blob must reach to the end of `buffer`.
    pub fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        let extents = match self {
            _ if buffer.is_empty() => return Ok(()),
            Self::Memory(bytes) => {
                return io::Read::read_exact(&mut &bytes[offset as usize..], buffer);
            }
            Self::Files(extents) => extents,
        };
        for extent in extents.iter() {
            let count = extent.length.saturating_sub(offset).min(buffer.len() as u64);
            let (now, later) = buffer.split_at_mut(count as usize);
            if count > 0 {
                extent.file.read_exact_at(now, extent.offset + offset)?;
            }
            (buffer, offset) = (later, offset.saturating_sub(extent.length));
        }
        Ok(())
    }
}

impl Extent {
    pub fn of(path: Arc<Path>, offset: u64, length: u64) -> Self {
        Self { file: Source::Named(path), offset, length }
    }

    pub(super) fn whole(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Source::Open(file.into()), offset: 0 })
    }
}

impl Source {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Open(file) => platform::read_exact_at(file, buffer, offset),
            Self::Named(path) => {
                let read =
                    File::open(path).and_then(|it| platform::read_exact_at(&it, buffer, offset));
                read.map_err(|e| io::Error::other(format!("{} has changed: {e}", path.display())))
            }
        }
    }
}
