//! Finds the files that paths stand for, and the name that each has in a job.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::BufReader;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use taskgrove_machine::key_search::HOLDS_KEY;
use taskgrove_machine::{Blobs, ClusterKey, KeySearch, platform};
use taskgrove_protocol::limits::{DATA_CHUNK_BYTES, DATA_CHUNKS, DATA_FILES};
use taskgrove_sdk::File;
use walkdir::WalkDir;

use super::chunks::Chunker;

/// A file up to this size that has the key is a copy of it, and is left out of a folder. A larger one
/// is data that the job would miss, and the client refuses to send it.
const KEY_FILE_BYTES: u64 = 4096;

#[derive(Clone, Default)]
pub struct FileSearch {
    /// What paths are relative to.
    base: PathBuf,
    /// What was found in a folder and is not sent, by the reason.
    pub(super) left_out: BTreeMap<SkipReason, Vec<PathBuf>>,
    /// The names of the folders that were found.
    pub(crate) folders: BTreeSet<String>,
    /// A folder that is passed over wherever it is found.
    excluded: Option<Metadata>,
    key: Option<KeySearch>,
    found: BTreeMap<String, (Arc<Path>, Metadata)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, thiserror::Error)]
pub(super) enum SkipReason {
    #[error("hidden")]
    Hidden,
    #[error("neither files nor folders")]
    Special,
    #[error("copies of the cluster key")]
    Key,
}

impl FileSearch {
    /// A search that keeps the cluster's `key` out of what it finds.
    pub fn new(key: Option<ClusterKey>) -> Self {
        Self { key: key.as_ref().map(KeySearch::new), ..Self::default() }
    }

    pub fn relative_to(self, base: &Path) -> Self {
        Self { base: base.into(), ..self }
    }

    /// A job's own results are no part of its data, wherever they are kept.
    pub fn excluding(self, results: &Path) -> Self {
        Self { excluded: results.metadata().ok(), ..self }
    }

    /// Takes a file, or all that are in a folder.
    pub fn add(&mut self, given: &Path) -> Result<()> {
        let root = self.base.join(given);
        let prefix = root.metadata().and_then(|_| prefix(given, &root));
        let prefix = prefix.with_context(|| format!("cannot read {}", root.display()))?;
        let mut entries = WalkDir::new(&root).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => continue,
                Err(ref error)
                    if let Some(link) = error.path().filter(|path| is_dangling(path)) =>
                {
                    bail!("{} is a link to nothing; mend it, or remove it", link.display())
                }
                entry => entry.map_err(|error| anyhow::anyhow!("{error}"))?,
            };
            let (path, metadata, is_named) = (entry.path(), entry.metadata()?, entry.depth() == 0);
            let shown = path.display();
            let name: PathBuf = prefix.iter().chain(path.strip_prefix(&root)?).collect();
            let is_excluded =
                self.excluded.as_ref().is_some_and(|it| platform::is_same_file(it, &metadata));
            match self.skip_reason(path, &metadata, is_named) {
                _ if is_excluded && !is_named => entries.skip_current_dir(),
                Some(SkipReason::Key) if is_named => bail!("{shown} {HOLDS_KEY}"),
                Some(SkipReason::Special) if is_named => {
                    bail!("{shown} is neither a file nor a folder; save it to a file first")
                }
                Some(skip_reason) => {
                    self.left_out.entry(skip_reason).or_default().push(path.into());
                    if metadata.is_dir() {
                        entries.skip_current_dir();
                    }
                }
                None if metadata.is_dir() => {
                    self.folders
                        .extend(name.to_str().filter(|it| !it.is_empty()).map(String::from));
                }
                None => self.take(&name, path, metadata)?,
            }
        }
        Ok(())
    }

    fn skip_reason(&self, path: &Path, metadata: &Metadata, is_named: bool) -> Option<SkipReason> {
        if !is_named && is_hidden(path) {
            Some(SkipReason::Hidden)
        } else if metadata.is_dir() {
            None
        } else if !metadata.is_file() {
            Some(SkipReason::Special)
        } else {
            self.is_key(path, metadata).then_some(SkipReason::Key)
        }
    }

    fn is_key(&self, path: &Path, metadata: &Metadata) -> bool {
        let holds = |key: &KeySearch| key.find(&std::fs::read(path).unwrap_or_default()).is_some();
        path.ends_with(ClusterKey::FILE_NAME)
            || metadata.len() <= KEY_FILE_BYTES && self.key.as_ref().is_some_and(holds)
    }

    /// Takes the file at `path`, under this `name`.
    pub(crate) fn take(&mut self, name: &Path, path: &Path, new: Metadata) -> Result<()> {
        let name = name.to_str().with_context(|| format!("{path:?} is not UTF-8; rename it"))?;
        if let Some((other, old)) = self.found.insert(name.into(), (path.into(), new.clone())) {
            let is_same = platform::is_same_file(&old, &new);
            let (other, path) = (other.display(), path.display());
            ensure!(is_same, "{other} and {path} would both be {name:?}; rename one");
        }
        ensure!(self.found.len() <= DATA_FILES, super::too_many_files());
        Ok(())
    }

    /// Reads what has been found, and starts afresh. The chunks go in `blobs`.
    pub fn cut(&mut self, blobs: &Blobs) -> Result<Vec<File>> {
        let found = std::mem::take(&mut self.found);
        let total: u64 = found.values().map(|(_, metadata)| metadata.len()).sum();
        ensure!(total <= (DATA_CHUNKS * DATA_CHUNK_BYTES) as u64, super::too_many_chunks());
        let mut chunker = Chunker::new(blobs, total);
        for (name, (path, metadata)) in found {
            let unreadable = || format!("cannot read {}", path.display());
            ensure!(
                !self.has_packed_key(&path).with_context(unreadable)?,
                "{} {HOLDS_KEY}; pack it again without the key, or leave it out",
                path.display()
            );
            let is_executable = platform::mode(&metadata) & 0o100 != 0;
            chunker.add(name, &path, is_executable).with_context(unreadable)?;
        }
        Ok(chunker.finish()?)
    }

    /// The client searches chunks, and cannot unpack one by itself.
    fn has_packed_key(&self, path: &Path) -> std::io::Result<bool> {
        let Some(key) = &self.key else { return Ok(false) };
        key.is_packed_in(BufReader::new(std::fs::File::open(path)?))
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_dangling(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}

/// A path keeps its name if it leads downwards. Any other is known by its last part, and
/// `folder/.` stands for what is in the folder.
fn prefix(given: &Path, root: &Path) -> std::io::Result<PathBuf> {
    let parts = given.components().filter(|part| *part != Component::CurDir);
    Ok(if given.as_os_str().as_encoded_bytes().ends_with(b"/.") {
        PathBuf::new()
    } else if parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        parts.collect()
    } else if let Some(name) = given.file_name() {
        name.into()
    } else {
        root.canonicalize()?.file_name().unwrap_or_default().into()
    })
}
