//! The folder in which a program runs, which knows what it was given from what the program has made.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use taskgrove_machine::{files, overwrite, platform};
use walkdir::WalkDir;

use super::folder::RowFolder;

/// How far back a sent file is dated, so that any write shows, however coarse the disk's clock.
const BACKDATING: Duration = Duration::from_secs(60);

/// A file up to this size can be rewritten before the disk's clock next ticks.
const QUICK_BYTES: u64 = 16 << 20;

/// Where what a program wrote to `..` is moved, within its folder.
pub(super) const OUTSIDE: &str = "parent-folder";

/// A program's folder, and what it was given there.
pub(super) struct Scratch {
    pub folder: RowFolder,
    /// Whether the program was sent nothing, has ended, and has left no trace in or beside its folder.
    pub is_unused: bool,
    date: SystemTime,
    /// The files that the program was given, by name, as each was when it had been written.
    sent: HashMap<PathBuf, (Metadata, blake3::Hash)>,
    sent_folders: HashSet<PathBuf>,
}

impl Scratch {
    pub fn new(folder: RowFolder) -> Self {
        let (date, (sent, sent_folders)) = (SystemTime::now() - BACKDATING, Default::default());
        Self { folder, is_unused: false, date, sent, sent_folders }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn add_folder(&mut self, name: &str) -> io::Result<()> {
        if !files::stays_inside(name) {
            return Err(io::Error::other("its name leads out of the folder"));
        }
        self.sent_folders.insert(name.into());
        fs::create_dir_all(self.path().join(name))
    }

    /// Notes that `file` has been written under this `name`, and that its bytes have this `hash`.
    pub fn on_sent(&mut self, name: &Path, file: &File, hash: blake3::Hash) -> io::Result<()> {
        file.set_modified(self.date)?;
        self.sent.insert(name.into(), (file.metadata()?, hash));
        Ok(())
    }

    /// Notes that all that the folder holds now was given to the program.
    pub fn on_all_sent(&mut self) -> io::Result<()> {
        for entry in WalkDir::new(self.path()).min_depth(1) {
            let entry = entry?;
            let name = entry.path().strip_prefix(self.path()).map_err(io::Error::other)?;
            if entry.file_type().is_dir() {
                self.sent_folders.insert(name.into());
            } else if entry.file_type().is_file() && !self.is_as_sent(name, &entry.metadata()?) {
                self.on_sent(name, &File::open(entry.path())?, overwrite::hash(entry.path())?)?;
            }
        }
        Ok(())
    }

    pub fn on_ended(&mut self) {
        self.is_unused = self.sent.is_empty() && self.folder.is_untouched();
    }

    pub fn was_given_folder(&self, name: &Path) -> bool {
        self.sent_folders.contains(name)
    }

    /// Whether this file was sent, and the program has not written to it. One that it wrote again
    /// with the same bytes is its result all the same.
    pub fn is_as_sent(&self, name: &Path, now: &Metadata) -> bool {
        let Some((then, hash)) = self.sent.get(name) else { return false };
        let outward = |file: &Metadata| (file.modified().ok(), file.len());
        // `cp -p` and `mv` change a file's bytes and keep its date, and `chmod` does the reverse.
        let is_untouched = platform::is_untouched(then, now) && now.len() > QUICK_BYTES;
        outward(then) == outward(now)
            && (is_untouched
                || overwrite::hash(&self.path().join(name)).is_ok_and(|it| it == *hash))
    }

    /// Moves what the program has put beside its folder into [`OUTSIDE`]. Returns whether it had.
    pub fn move_in_outside_files(&self) -> io::Result<bool> {
        if self.is_unused {
            return Ok(false);
        }
        let mut has_any = false;
        for entry in self.folder.parent().read_dir()? {
            let entry = entry?;
            if entry.path() != self.path() {
                let inside = self.path().join(OUTSIDE).join(entry.file_name());
                fs::create_dir_all(self.path().join(OUTSIDE))?;
                overwrite::set_aside(std::slice::from_ref(&inside))?;
                fs::rename(entry.path(), inside)?;
                has_any = true;
            }
        }
        Ok(has_any)
    }
}
