//! Chooses which of the files that a run has left come back.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;
use taskgrove_machine::program::bundle::{BundleItem, ItemKind};
use taskgrove_machine::program::{ProgramResult, matches};
use taskgrove_machine::{ClusterKey, text};
use taskgrove_protocol::limits::{COLLECTED_BYTES, COLLECTED_FILES, SPARE_BYTES};
use walkdir::{DirEntry, WalkDir};

use super::scratch::Scratch;
use crate::compute::native::KeyFilter;

/// Folders that tools fill by themselves. They come back only if a pattern names them.
const CACHES: [&str; 5] = ["__pycache__", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache"];

/// How much of a name a remark quotes.
const QUOTED_CHARACTERS: usize = 100;

#[derive(Default)]
pub(super) struct CollectedFiles {
    pub collected: Vec<BundleItem>,
    /// The run's other files, if some pattern matches nothing and so may be mistyped.
    pub spare: Vec<BundleItem>,
    /// The places of the patterns that match nothing.
    unmatched: Vec<usize>,
    /// The names of what was asked for and does not come back.
    omitted: BTreeMap<Omission, Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Omission {
    Special,
    StrayLink,
    KeyFile,
    HoldsKey,
    Unreadable,
    OverLimit,
}

/// A value, unless its file cannot come back.
type Collectable<T> = Result<T, Omission>;
/// Something new or changed, with what it is or why it cannot come back.
type FoundFile = (PathBuf, Collectable<ItemKind>);

/// What may still be added to a bundle.
struct Quota {
    items: usize,
    bytes: u64,
}

impl CollectedFiles {
    /// The files that match `patterns`, or with none, everything that is new or changed.
    pub fn of(scratch: &Scratch, patterns: &[Pattern], filter: &KeyFilter) -> Self {
        let found = if scratch.is_unused { Vec::new() } else { find(scratch, patterns) };
        let is_met = |pattern| found.iter().any(|(name, _)| matches(pattern, name));
        let unmatched: Vec<_> = (0..patterns.len()).filter(|&at| !is_met(&patterns[at])).collect();
        let (wanted, others) = partition(scratch.path(), found, patterns);

        let room = Quota { items: COLLECTED_FILES, bytes: COLLECTED_BYTES };
        let (collected, omitted) = room.fill(wanted, scratch.path(), filter);
        let items = if unmatched.is_empty() { 0 } else { COLLECTED_FILES };
        let (spare, _) = Quota { items, bytes: SPARE_BYTES }.fill(others, scratch.path(), filter);
        Self { collected, spare, unmatched, omitted }
    }

    pub fn is_empty(&self) -> bool {
        self.collected.is_empty() && self.spare.is_empty()
    }

    /// Tells the row what is missing.
    pub fn report(&self, result: &mut ProgramResult) {
        result.unmatched.clone_from(&self.unmatched);
        for (omission, names) in &self.omitted {
            let line = format!("left out {}: {}", omission.what(), text::some(names.iter()));
            if omission.loses_data() { result.lose(line) } else { result.remark(line) }
        }
    }
}

impl Omission {
    fn what(self) -> String {
        match self {
            Self::Special => "pipes, sockets and devices".to_owned(),
            Self::StrayLink => "links that lead to nothing in the run's folder".to_owned(),
            Self::KeyFile => "a cluster key".to_owned(),
            Self::HoldsKey => "what holds the cluster key".to_owned(),
            Self::Unreadable => "what cannot be read".to_owned(),
            Self::OverLimit => {
                let bytes = text::bytes(COLLECTED_BYTES);
                format!("what is past {COLLECTED_FILES} files or {bytes}; narrow it with --collect")
            }
        }
    }

    fn loses_data(self) -> bool {
        matches!(self, Self::HoldsKey | Self::Unreadable | Self::OverLimit)
    }
}

/// No link is followed.
fn find(scratch: &Scratch, patterns: &[Pattern]) -> Vec<FoundFile> {
    let root = scratch.path();
    let is_cache = |entry: &DirEntry| {
        let is_named = |cache| patterns.iter().any(|pattern| pattern.as_str().contains(cache));
        CACHES.into_iter().any(|cache| entry.file_name() == cache && !is_named(cache))
            && entry.file_type().is_dir()
    };
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let entries = WalkDir::new(root).follow_root_links(false).min_depth(1).into_iter();
    let found = entries.filter_entry(|entry| !is_cache(entry)).filter_map(|entry| match entry {
        Ok(entry) => {
            let name = name(entry.path());
            classify(scratch, &name, &entry).transpose().map(|kind| (name, kind))
        }
        // A program may remove its own folder.
        Err(error) if error.io_error().is_some_and(|e| e.kind() == io::ErrorKind::NotFound) => None,
        Err(error) => Some((name(error.path().unwrap_or(root)), Err(Omission::Unreadable))),
    });
    found.collect()
}

/// What an entry is. None for what is as it was sent, and for a folder that holds anything.
fn classify(scratch: &Scratch, name: &Path, entry: &DirEntry) -> Collectable<Option<ItemKind>> {
    let metadata = entry.metadata().map_err(|_| Omission::Unreadable)?;
    if metadata.is_symlink() {
        let target = resolve(scratch.path(), name).ok_or(Omission::StrayLink)?;
        Ok(Some(ItemKind::Link(relative(name, &target))))
    } else if metadata.is_dir() {
        let is_empty = entry.path().read_dir().is_ok_and(|mut inside| inside.next().is_none());
        Ok((is_empty && !scratch.was_given_folder(name)).then_some(ItemKind::Folder))
    } else if !metadata.is_file() {
        Err(Omission::Special)
    } else if name.ends_with(ClusterKey::FILE_NAME) {
        Err(Omission::KeyFile)
    } else {
        Ok((!scratch.is_as_sent(name, &metadata)).then_some(ItemKind::File(metadata.len())))
    }
}

/// The name of what a link leads to in the end, if that is in the folder.
fn resolve(root: &Path, link: &Path) -> Option<PathBuf> {
    Some(root.join(link).canonicalize().ok()?.strip_prefix(root).ok()?.to_owned())
}

/// The way from `link` to `target`, which holds wherever their folder is put.
fn relative(link: &Path, target: &Path) -> PathBuf {
    let from = link.parent().unwrap_or(link);
    let shared = from.iter().zip(target).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(target.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

/// What the patterns ask for, with whatever the links among that lead to, and then the rest.
fn partition(
    root: &Path,
    found: Vec<FoundFile>,
    patterns: &[Pattern],
) -> (Vec<FoundFile>, Vec<FoundFile>) {
    let is_named = |name: &Path| patterns.is_empty() || patterns.iter().any(|p| matches(p, name));
    let links =
        found.iter().filter(|(name, it)| matches!(it, Ok(ItemKind::Link(_))) && is_named(name));
    let targets: HashSet<_> = links.filter_map(|(name, _)| resolve(root, name)).collect();
    let is_led_to = |name: &Path| name.ancestors().any(|above| targets.contains(above));
    found.into_iter().partition(|(name, _)| is_named(name) || is_led_to(name))
}

impl Quota {
    /// Takes the smallest first, so that one huge file costs no other its place. Returns what it
    /// has taken, by name, and the names of the rest.
    fn fill(
        mut self,
        mut found: Vec<FoundFile>,
        root: &Path,
        filter: &KeyFilter,
    ) -> (Vec<BundleItem>, BTreeMap<Omission, Vec<String>>) {
        found.sort_by_cached_key(|(name, kind)| (kind.as_ref().map_or(0, size), name.clone()));
        let (mut items, mut omitted) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (name, kind) in found {
            match kind.and_then(|kind| self.take(kind, &root.join(&name), filter)) {
                Ok(kind) => items.push(BundleItem { name, kind }),
                Err(why) => {
                    let name = text::excerpt(&name.to_string_lossy(), QUOTED_CHARACTERS);
                    omitted.entry(why).or_default().push(name);
                }
            }
        }
        items.sort_by(|a, b| a.name.cmp(&b.name));
        (items, omitted)
    }

    fn take(&mut self, kind: ItemKind, path: &Path, filter: &KeyFilter) -> Collectable<ItemKind> {
        if self.items == 0 || size(&kind) > self.bytes {
            return Err(Omission::OverLimit);
        }
        if let ItemKind::File(_) = kind {
            let holds_key = File::open(path).and_then(|file| filter.is_in(file));
            if holds_key.map_err(|_| Omission::Unreadable)? {
                return Err(Omission::HoldsKey);
            }
        }
        (self.items, self.bytes) = (self.items - 1, self.bytes - size(&kind));
        Ok(kind)
    }
}

fn size(kind: &ItemKind) -> u64 {
    if let ItemKind::File(bytes) = kind { *bytes } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::program::folder::RowFolder;

    /// Checks which of three files, of 5, 1 and 2 bytes, fit `room`.
    #[track_caller]
    fn check(room: Quota, expected: &[&str], left_out: &str) {
        let scratch = Scratch::new(RowFolder::new(&std::env::temp_dir()).unwrap());
        for (name, text) in [("a", "12345"), ("b", "1"), ("c", "12")] {
            std::fs::write(scratch.path().join(name), text).unwrap();
        }
        let (collected, omitted) =
            room.fill(find(&scratch, &[]), scratch.path(), &KeyFilter::default());
        let names: Vec<_> = collected.iter().map(|item| item.name.to_str().unwrap()).collect();
        assert_eq!(names, expected);
        let mut result = ProgramResult::default();
        CollectedFiles { omitted, ..CollectedFiles::default() }.report(&mut result);
        assert!(result.exit == 125 && result.stderr.ends_with(&format!(": {left_out}\n")));
    }

    #[test]
    fn past_a_limit_the_smallest_files_come_back_and_the_row_fails() {
        check(Quota { items: 9, bytes: 7 }, &["b", "c"], "a");
        check(Quota { items: 1, bytes: 99 }, &["b"], "c, a");
    }

    #[test]
    fn a_link_takes_the_shortest_way() {
        for (link, target, way) in
            [("a", "b", "b"), ("d/a", "d/b", "b"), ("d/e/a", "b/c", "../../b/c"), ("d/a", "d", ".")]
        {
            assert_eq!(relative(Path::new(link), Path::new(target)), Path::new(way));
        }
    }
}
