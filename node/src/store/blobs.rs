//! Blobs, each named by its hash: as files on a node, and in memory in a command.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::RwLock;
use taskgrove_protocol::BlobId;
use tempfile::NamedTempFile;

#[derive(Clone)]
pub enum Blobs {
    Folder(Arc<Path>),
    Memory(Arc<RwLock<HashMap<BlobId, Bytes>>>),
}

/// A blob that is being written. Nobody sees it until it is whole.
pub struct NewBlob {
    blobs: Blobs,
    file: Option<NamedTempFile>,
    buffer: Vec<u8>,
    hasher: blake3::Hasher,
}

impl Blobs {
    /// Clears away what a crash left half written.
    pub(super) fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self::Folder(folder.into()))
    }

    pub fn in_memory() -> Self {
        Self::Memory(Arc::default())
    }

    pub fn list(&self) -> io::Result<Vec<BlobId>> {
        Ok(match self {
            Self::Memory(blobs) => blobs.read().keys().copied().collect(),
            Self::Folder(folder) => {
                let names = folder.read_dir()?.flatten().map(|entry| entry.file_name());
                names
                    .filter_map(|name| taskgrove_protocol::abi::blob(name.as_encoded_bytes()))
                    .collect()
            }
        })
    }

    /// Copies what fits from `offset` on, and returns the blob's whole length.
    pub fn read_at(&self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> io::Result<u64> {
        let fitting = |length: u64| length.saturating_sub(offset).min(buffer.len() as u64) as usize;
        match self {
            Self::Folder(folder) => {
                let file = File::open(folder.join(blob.to_string()))?;
                let length = file.metadata()?.len();
                let count = fitting(length);
                file.read_exact_at(&mut buffer[..count], offset).map(|()| length)
            }
            Self::Memory(_) => {
                let bytes = self.read_unchecked(blob)?;
                let count = fitting(bytes.len() as u64);
                buffer[..count]
                    .copy_from_slice(&bytes[bytes.len().min(offset as usize)..][..count]);
                Ok(bytes.len() as u64)
            }
        }
    }

    /// Up to `most_bytes` from `offset` on, and the blob's whole length.
    pub fn read_part(
        &self,
        blob: BlobId,
        offset: u64,
        most_bytes: usize,
    ) -> io::Result<(Bytes, u64)> {
        let mut part = vec![0; most_bytes];
        let length = self.read_at(blob, offset, &mut part)?;
        part.truncate(length.saturating_sub(offset).min(most_bytes as u64) as usize);
        Ok((part.into(), length))
    }

    /// The whole blob, checked against its name.
    pub fn read(&self, blob: BlobId) -> io::Result<Bytes> {
        let bytes = self.read_unchecked(blob)?;
        let is_whole = matches!(self, Self::Memory(_)) || BlobId::of(&bytes) == blob;
        is_whole.then_some(bytes).ok_or_else(|| io::Error::other("its file is damaged"))
    }

    fn read_unchecked(&self, blob: BlobId) -> io::Result<Bytes> {
        match self {
            Self::Folder(folder) => Ok(fs::read(folder.join(blob.to_string()))?.into()),
            Self::Memory(blobs) => {
                Ok(blobs.read().get(&blob).ok_or(io::ErrorKind::NotFound)?.clone())
            }
        }
    }

    /// Stores `bytes`, unless they are there already.
    pub fn put(&self, bytes: Bytes) -> io::Result<BlobId> {
        let blob = BlobId::of(&bytes);
        match self {
            Self::Memory(blobs) => drop(blobs.write().insert(blob, bytes)),
            Self::Folder(_) if self.read_unchecked(blob).is_ok_and(|found| found == bytes) => {}
            Self::Folder(_) => {
                let mut new = self.create()?;
                new.append(&bytes)?;
                new.commit()?;
            }
        }
        Ok(blob)
    }

    pub fn create(&self) -> io::Result<NewBlob> {
        let file = match self {
            Self::Folder(folder) => Some(NamedTempFile::new_in(folder)?),
            Self::Memory(_) => None,
        };
        Ok(NewBlob { blobs: self.clone(), file, buffer: Vec::new(), hasher: blake3::Hasher::new() })
    }

    pub fn remove(&self, blob: BlobId) {
        match self {
            Self::Folder(folder) => drop(fs::remove_file(folder.join(blob.to_string()))),
            Self::Memory(blobs) => drop(blobs.write().remove(&blob)),
        }
    }
}

impl NewBlob {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        match &mut self.file {
            Some(file) => file.write_all(bytes),
            None => self.buffer.write_all(bytes),
        }
    }

    /// The name of what has been written.
    pub fn id(&self) -> BlobId {
        BlobId(self.hasher.finalize().into())
    }

    /// On a node, returns once the blob would survive a power cut.
    pub fn commit(self) -> io::Result<()> {
        let name = self.id().to_string();
        let (Blobs::Folder(folder), Some(file)) = (&self.blobs, self.file) else {
            return self.blobs.put(self.buffer.into()).map(drop);
        };
        file.as_file().sync_all()?;
        file.persist(folder.join(name))?;
        File::open(folder)?.sync_all()
    }
}
