//! Keeps machine code in a folder, so that a restarted node need not compile again.
//!
//! A file holds the code and then its checksum. That finds damage, not forgery: whoever can write
//! to the folder can run code as the node.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, DirEntry, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use blake3::Hash;
use taskgrove_protocol::limits::STORED_MODULE_BYTES;

const SUFFIX: &str = ".compiled";

#[derive(Debug)]
pub(crate) struct Disk {
    folder: PathBuf,
}

impl Disk {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The code that was written under `key`, if it is still whole.
    pub(crate) fn read(&self, key: &Hash) -> Option<Vec<u8>> {
        let file = File::open(self.path(key)).ok()?;
        let mut code = Vec::new();
        (&file).take(STORED_MODULE_BYTES as u64).read_to_end(&mut code).ok()?;
        let stored = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        // Eviction goes by this time. A folder that is read-only evicts nothing anyway.
        let _ = file.set_modified(SystemTime::now());
        (checksum(key, &code) == stored[..]).then_some(code)
    }

    /// Writes by renaming, since several nodes may share the folder.
    pub(crate) fn write(&self, key: &Hash, code: &[u8]) -> io::Result<()> {
        self.create_folder()?;
        // With the suffix, what a crash leaves behind is evicted in its turn.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(checksum(key, code).as_bytes())?;
        file.persist(self.path(key))?;
        self.evict()
    }

    fn create_folder(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)
    }

    fn evict(&self) -> io::Result<()> {
        let mut files: Vec<_> =
            fs::read_dir(&self.folder)?.filter_map(|entry| Stored::at(&entry.ok()?)).collect();
        files.sort_by_key(|file| Reverse(file.used));
        let mut total_bytes = 0u64;
        for file in files {
            total_bytes = total_bytes.saturating_add(file.bytes);
            if total_bytes > STORED_MODULE_BYTES as u64 {
                // Another node may have been quicker.
                let _ = fs::remove_file(file.path);
            }
        }
        Ok(())
    }

    fn path(&self, key: &Hash) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }
}

/// A file of the cache.
struct Stored {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Stored {
    fn at(entry: &DirEntry) -> Option<Self> {
        entry.file_name().to_str()?.strip_suffix(SUFFIX)?;
        let metadata = entry.metadata().ok()?;
        Some(Self { path: entry.path(), bytes: metadata.len(), used: metadata.modified().ok()? })
    }
}

/// The checksum covers the key, so that a file under another module's name counts as damaged.
fn checksum(key: &Hash, code: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), code)
}
