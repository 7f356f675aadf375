//! Blobs, each named by its hash: as files on a node, and loose in a command.

mod temporary;

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{COMMAND_BLOB_BYTES, DATA_CHUNK_BYTES};
use taskgrove_sdk::Blob;
use tempfile::NamedTempFile;

pub use self::temporary::Extent;
use self::temporary::{BlobLocation, TemporaryBlobs};
use crate::random;

/// What [`Blobs::take_salted`] adds to a file.
pub const SALT_BYTES: usize = 16;

/// How much of a file is hashed at a time. It stays in the processor's cache.
const HASHED_BYTES: usize = 128 << 10;

#[derive(Clone)]
pub enum Blobs {
    Folder(Arc<Path>, Durability),
    Temporary(Arc<TemporaryBlobs>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// A blob is stored only once it would survive a power cut.
    Synced,
    /// The folder ends with its process, and so nothing waits for the disk.
    Scratch,
}

/// A blob that is being written. Nobody sees it until it is whole.
pub struct NewBlob {
    blobs: Blobs,
    file: Option<NamedTempFile>,
    buffer: Vec<u8>,
    hasher: blake3::Hasher,
}

/// A blob as the cluster names it.
pub fn to_id(blob: Blob) -> BlobId {
    taskgrove_protocol::abi::blob(blob.to_string().as_bytes())
        .expect("both are 64 hexadecimal digits")
}

/// A blob as prototypes name it.
pub fn to_name(blob: BlobId) -> Blob {
    blob.to_string().parse().expect("both are 64 hexadecimal digits")
}

impl Blobs {
    /// Clears away what a crash left half written.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        for entry in folder.read_dir()? {
            let entry = entry?;
            match entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
                true if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path())?,
                true => fs::remove_file(entry.path())?,
                false => {}
            }
        }
        Ok(Self::Folder(folder.into(), Durability::Synced))
    }

    pub fn in_memory() -> Self {
        Self::Temporary(Arc::new(TemporaryBlobs::new(u64::MAX)))
    }

    /// A store for a command, whose blobs may be more than fits in memory.
    pub fn temporary() -> Self {
        Self::Temporary(Arc::new(TemporaryBlobs::new(COMMAND_BLOB_BYTES)))
    }

    /// The folder in which each blob is a file of its name, if there is one.
    pub fn folder(&self) -> Option<&Arc<Path>> {
        if let Self::Folder(folder, _) = self { Some(folder) } else { None }
    }

    pub fn list(&self) -> io::Result<Vec<BlobId>> {
        Ok(match self {
            Self::Temporary(temporary) => temporary.places.read().keys().copied().collect(),
            Self::Folder(folder, _) => {
                let names = folder.read_dir()?.flatten().map(|entry| entry.file_name());
                names
                    .filter_map(|name| taskgrove_protocol::abi::blob(name.as_encoded_bytes()))
                    .collect()
            }
        })
    }

    fn find(&self, blob: BlobId) -> io::Result<BlobLocation> {
        match self {
            Self::Folder(folder, _) => {
                let file = File::open(folder.join(blob.to_string()))?;
                Ok(BlobLocation::Files([Extent::whole(file)?].into()))
            }
            Self::Temporary(temporary) => temporary.find(blob),
        }
    }

    /// A blob's length, if it is here.
    pub fn length(&self, blob: BlobId) -> Option<u64> {
        self.find(blob).ok().map(|place| place.length())
    }

    /// Copies what fits from `offset` on, and returns the blob's whole length.
    pub fn read_at(&self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> io::Result<u64> {
        let place = self.find(blob)?;
        let length = place.length();
        let count = length.saturating_sub(offset).min(buffer.len() as u64) as usize;
        place.read_exact_at(&mut buffer[..count], offset).map(|()| length)
    }

    /// Up to `most_bytes` from `offset` on, and the blob's whole length.
    pub fn read_part(
        &self,
        blob: BlobId,
        offset: u64,
        most_bytes: usize,
    ) -> io::Result<(Bytes, u64)> {
        let place = self.find(blob)?;
        let length = place.length();
        let mut part = vec![0; length.saturating_sub(offset).min(most_bytes as u64) as usize];
        place.read_exact_at(&mut part, offset)?;
        Ok((part.into(), length))
    }

    /// The whole blob, checked against its name.
    pub fn read(&self, blob: BlobId) -> io::Result<Bytes> {
        if let BlobLocation::Memory(bytes) = self.find(blob)? {
            return Ok(bytes);
        }
        let (bytes, _) = self.read_part(blob, 0, usize::MAX)?;
        if BlobId::of(&bytes) == blob { Ok(bytes) } else { Err(self.damaged()) }
    }

    /// Checks a blob against its name, unless it is larger than a chunk of data.
    pub fn check(&self, blob: BlobId) -> io::Result<()> {
        match self.find(blob)?.length() <= DATA_CHUNK_BYTES as u64 {
            true => self.verify(blob),
            false => Ok(()),
        }
    }

    /// Checks a blob of any size against its name.
    pub fn verify(&self, blob: BlobId) -> io::Result<()> {
        let (place, mut hasher) = (self.find(blob)?, blake3::Hasher::new());
        if let BlobLocation::Memory(_) = place {
            return Ok(());
        }
        let (length, mut buffer) = (place.length(), vec![0; HASHED_BYTES]);
        for offset in (0..length).step_by(HASHED_BYTES) {
            let part = &mut buffer[..(length - offset).min(HASHED_BYTES as u64) as usize];
            place.read_exact_at(part, offset)?;
            hasher.update(part);
        }
        if hasher.finalize() == blob.0 { Ok(()) } else { Err(self.damaged()) }
    }

    /// The error for bytes that do not have the hash that names them.
    fn damaged(&self) -> io::Error {
        let cause = match self {
            Self::Folder(..) => "its file is damaged",
            Self::Temporary(_) => "a file has changed since this command first read it",
        };
        io::Error::new(io::ErrorKind::InvalidData, cause)
    }

    /// Whether `error` means that this node needs another's copy. A damaged one is removed.
    pub fn has_lost(&self, blob: BlobId, error: &io::Error) -> bool {
        match (self, error.kind()) {
            (Self::Folder(..), io::ErrorKind::NotFound) => true,
            (Self::Folder(..), io::ErrorKind::InvalidData) => {
                tracing::warn!("blob {blob:?} is damaged, and will be fetched again");
                self.remove(blob);
                true
            }
            _ => false,
        }
    }

    /// Stores `bytes`, unless they are there already.
    pub fn put(&self, bytes: Bytes) -> io::Result<BlobId> {
        let blob = BlobId::of(&bytes);
        self.put_as(blob, bytes).map(|()| blob)
    }

    /// Stores `bytes` whose name is known, unless they are there already.
    pub fn put_as(&self, blob: BlobId, bytes: Bytes) -> io::Result<()> {
        match self {
            Self::Temporary(temporary) => temporary.put(blob, bytes),
            Self::Folder(..) if self.verify(blob).is_ok() => Ok(()),
            Self::Folder(..) => {
                let mut new = self.create()?;
                new.write_all(&bytes)?;
                new.commit()
            }
        }
    }

    /// Stores `bytes`, which are those of `extents`. A command leaves them where they are.
    pub fn point_to(&self, bytes: &[u8], extents: Vec<Extent>) -> io::Result<BlobId> {
        let Self::Temporary(temporary) = self else {
            return self.put(Bytes::copy_from_slice(bytes));
        };
        let blob = BlobId::of(bytes);
        temporary.places.write().insert(blob, BlobLocation::Files(extents.into()));
        Ok(blob)
    }

    /// The user's file that a blob's byte at `offset` is in, if the blob only points to it.
    pub fn file_at(&self, blob: BlobId, offset: u64) -> Option<PathBuf> {
        self.find(blob).ok()?.file_at(offset).map(Into::into)
    }

    /// Keeps the bytes themselves of a blob that was only pointed to.
    pub fn copy_in(&self, blob: BlobId) -> io::Result<()> {
        let bytes = self.read(blob)?;
        self.remove(blob);
        self.put_as(blob, bytes)
    }

    /// Moves a file of the same disk in, with random bytes added to its end.
    ///
    /// No other blob then has its name, so discarding it can never take one that is just being made.
    pub fn take_salted(&self, path: &Path) -> io::Result<BlobId> {
        let Self::Folder(folder, durability) = self else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        let mut file = File::options().read(true).append(true).open(path)?;
        file.write_all(&random::bytes::<SALT_BYTES>())?;
        file.rewind()?;
        let blob = BlobId(blake3::Hasher::new().update_reader(&file)?.finalize().into());
        durability.sync(&file)?;
        fs::rename(path, folder.join(blob.to_string()))?;
        durability.sync(&File::open(folder)?).map(|()| blob)
    }

    /// Takes a blob from another store of this process.
    pub fn adopt(&self, from: &Self, blob: BlobId) -> io::Result<()> {
        if self.folder().is_some() && self.folder() == from.folder() {
            return Ok(());
        }
        let Self::Temporary(temporary) = self else { return self.put_as(blob, from.read(blob)?) };
        let place = from.find(blob)?;
        temporary.places.write().insert(blob, place);
        Ok(())
    }

    pub fn create(&self) -> io::Result<NewBlob> {
        let file = match self {
            Self::Folder(folder, _) => Some(NamedTempFile::new_in(folder)?),
            Self::Temporary(_) => None,
        };
        Ok(NewBlob { blobs: self.clone(), file, buffer: Vec::new(), hasher: blake3::Hasher::new() })
    }

    pub fn remove(&self, blob: BlobId) {
        match self {
            Self::Folder(folder, _) => drop(fs::remove_file(folder.join(blob.to_string()))),
            Self::Temporary(temporary) => drop(temporary.places.write().remove(&blob)),
        }
    }
}

impl NewBlob {
    pub fn length(&self) -> u64 {
        self.hasher.count()
    }

    /// The name of what has been written.
    pub fn id(&self) -> BlobId {
        BlobId(self.hasher.finalize().into())
    }

    /// On a node, returns once the blob would survive a power cut.
    pub fn commit(self) -> io::Result<()> {
        let blob = self.id();
        let (Blobs::Folder(folder, durability), Some(file)) = (&self.blobs, self.file) else {
            return self.blobs.put_as(blob, self.buffer.into());
        };
        durability.sync(file.as_file())?;
        file.persist(folder.join(blob.to_string()))?;
        durability.sync(&File::open(folder)?)
    }
}

impl Durability {
    fn sync(self, file: &File) -> io::Result<()> {
        if self == Self::Synced { file.sync_all() } else { Ok(()) }
    }
}

impl Write for NewBlob {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write_all(bytes)?,
            None => self.buffer.extend_from_slice(bytes),
        }
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
