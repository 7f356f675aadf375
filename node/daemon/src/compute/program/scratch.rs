//! The folder in which a program runs, which knows what it was given from what the program has made.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use taskgrove_cluster::Invocation;
use taskgrove_machine::{files, overwrite, platform};
use taskgrove_protocol::Outcome;
use taskgrove_protocol::limits::DATA_CHUNK_BYTES;
use taskgrove_sdk::File;
use tempfile::TempDir;

use crate::compute::host::NodeHost;

/// How far back a sent file is dated, so that any write shows, however coarse the disk's clock.
const BACKDATING: Duration = Duration::from_secs(60);

/// A file up to this size can be rewritten before the disk's clock next ticks.
const QUICK_BYTES: u64 = 16 << 20;

/// Where what a program wrote to `..` is moved, within its folder.
pub(super) const OUTSIDE: &str = "parent-folder";

/// A program's folder, which is removed when this is dropped.
pub(super) struct Scratch {
    /// Holds nothing but the folder, so that what a program writes to `..` can be found.
    parent: TempDir,
    path: PathBuf,
    date: SystemTime,
    /// The files that the program was given, by name, as each was when it had been written.
    sent: HashMap<PathBuf, (Metadata, blake3::Hash)>,
}

impl Scratch {
    pub fn new(within: &Path) -> io::Result<Self> {
        let parent = tempfile::Builder::new().prefix("row-").tempdir_in(within.canonicalize()?)?;
        // Programs name containers and the like after their folder, so its name is unique too.
        let path = parent.path().join(parent.path().file_name().unwrap_or_default());
        fs::create_dir(&path)?;
        Ok(Self { parent, path, date: SystemTime::now() - BACKDATING, sent: HashMap::new() })
    }

    /// The folder's path, which has no link in it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn add(&mut self, file: &File, on: &mut Invocation<NodeHost>) -> Result<(), Outcome> {
        let fault = |error| Outcome::Exhausted(format!("cannot write {:?}: {error}", file.name));
        let mut copy = files::create(self.path(), &file.name, file.executable).map_err(fault)?;
        let mut hasher = blake3::Hasher::new();
        for part in &file.parts {
            let mut bytes = vec![0; DATA_CHUNK_BYTES.min(part.length as usize)];
            on.read_blob(part.blob.to_string().as_bytes(), part.offset, &mut bytes)?;
            copy.write_all(&bytes).map_err(fault)?;
            hasher.update(&bytes);
        }
        let metadata =
            copy.set_modified(self.date).and_then(|()| copy.metadata()).map_err(fault)?;
        self.sent.insert(file.name.clone().into(), (metadata, hasher.finalize()));
        Ok(())
    }

    /// Whether this file was sent, and the program has not written to it. One that it wrote again
    /// with the same bytes is its result all the same.
    pub fn is_as_sent(&self, name: &Path, now: &Metadata) -> bool {
        let Some((then, hash)) = self.sent.get(name) else { return false };
        let outward = |file: &Metadata| (file.modified().ok(), file.len());
        // `cp -p` and `mv` change a file's bytes and keep its date, and `chmod` does the reverse.
        let is_untouched = platform::is_untouched(then, now) && now.len() > QUICK_BYTES;
        outward(then) == outward(now)
            && (is_untouched || overwrite::hash(&self.path.join(name)).is_ok_and(|it| it == *hash))
    }

    /// Moves what the program has put beside its folder into [`OUTSIDE`]. Returns whether it had.
    pub fn move_in_outside_files(&self) -> io::Result<bool> {
        let mut has_any = false;
        for entry in self.parent.path().read_dir()? {
            let entry = entry?;
            if entry.path() != self.path {
                let inside = self.path.join(OUTSIDE).join(entry.file_name());
                fs::create_dir_all(self.path.join(OUTSIDE))?;
                overwrite::set_aside(std::slice::from_ref(&inside))?;
                fs::rename(entry.path(), inside)?;
                has_any = true;
            }
        }
        Ok(has_any)
    }
}
