//! Blobs as files, each named by its hash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use taskgrove_protocol::BlobId;
use tempfile::NamedTempFile;

#[derive(Clone)]
pub struct Blobs(Arc<Path>);

/// A blob that is being written. Nobody sees it until it is whole.
pub struct NewBlob {
    blobs: Blobs,
    file: NamedTempFile,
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
        Ok(Self(folder.into()))
    }

    pub fn list(&self) -> io::Result<Vec<BlobId>> {
        let names = self.0.read_dir()?.flatten().map(|entry| entry.file_name());
        let ids = names.filter_map(|name| hex::FromHex::from_hex(name.as_encoded_bytes()).ok());
        Ok(ids.map(BlobId).collect())
    }

    pub fn path(&self, blob: BlobId) -> PathBuf {
        self.0.join(blob.to_string())
    }

    pub fn create(&self) -> io::Result<NewBlob> {
        let file = NamedTempFile::new_in(&self.0)?;
        Ok(NewBlob { blobs: self.clone(), file, hasher: blake3::Hasher::new() })
    }
}

impl NewBlob {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.file.write_all(bytes)
    }

    /// The name of what has been written.
    pub fn id(&self) -> BlobId {
        BlobId(self.hasher.finalize().into())
    }

    /// Returns once the blob would survive a power cut.
    pub fn commit(self) -> io::Result<()> {
        let path = self.blobs.path(self.id());
        self.file.as_file().sync_all()?;
        self.file.persist(path)?;
        File::open(&self.blobs.0)?.sync_all()
    }
}
