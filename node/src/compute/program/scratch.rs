//! The folder in which a program runs: what is put there first, and what is taken from it after.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use glob::{MatchOptions, Pattern};
use taskgrove_cluster::Invocation;
use taskgrove_protocol::Outcome;
use taskgrove_protocol::limits::{COLLECTED_FILES, DATA_CHUNK_BYTES, OUTPUT_CAP_BYTES};
use taskgrove_sdk::File;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::compute::imports::OnNode;
use crate::{data, text};

/// What a blob must have room for beside the files: their headers, and what was printed.
const WRAPPING_BYTES: u64 = OUTPUT_CAP_BYTES / 8;

/// It is removed when this is dropped.
pub(super) struct Scratch(TempDir);

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        tempfile::Builder::new().prefix("row-").tempdir_in(parent).map(Self)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn add(&self, file: &File, on: &mut Invocation<OnNode>) -> Result<(), Outcome> {
        let fault = |error| Outcome::Exhausted(format!("cannot write {:?}: {error}", file.name));
        let mut copy = data::create(self.path(), &file.name, file.executable).map_err(fault)?;
        for part in &file.parts {
            let mut bytes = vec![0; DATA_CHUNK_BYTES.min(part.length as usize)];
            on.read_blob(part.blob.to_string().as_bytes(), part.offset, &mut bytes)?;
            copy.write_all(&bytes).map_err(fault)?;
        }
        Ok(())
    }

    /// The files that match a pattern, or whose folder does. No link is followed.
    pub fn collect(&self, patterns: &[String], most_bytes: u64) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let patterns = patterns.iter().map(|p| Pattern::new(p)).collect::<Result<Vec<_>, _>>()?;
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let matches = |path: &Path| patterns.iter().any(|p| p.matches_path_with(path, options));
        let most_bytes = most_bytes.min(OUTPUT_CAP_BYTES - WRAPPING_BYTES);
        let (mut names, mut bytes) = (Vec::new(), 0);
        for entry in WalkDir::new(self.path()).follow_root_links(false).sort_by_file_name() {
            let entry = entry?;
            let name = entry.path().strip_prefix(self.path())?;
            let mut paths = name.ancestors().filter(|path| *path != Path::new(""));
            if entry.file_type().is_file() && paths.any(matches) {
                names.push(name.to_owned());
                bytes += std::fs::File::open(entry.path())?.metadata()?.len();
                ensure!(names.len() <= COLLECTED_FILES, "over {COLLECTED_FILES} files match");
                ensure!(bytes <= most_bytes, "the files are over {}", text::bytes(most_bytes));
            }
        }
        Ok(names)
    }
}
