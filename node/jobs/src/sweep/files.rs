//! Finds the local files that a sweep's arguments name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use taskgrove_machine::Blobs;
use taskgrove_machine::program::{ProgramRow, ProgramSettings};
use taskgrove_protocol::limits::DATA_CHUNKS;
use taskgrove_sdk::File;

use crate::data::{self, FileSearch};

/// The local files and folders that the commands of a sweep name.
#[derive(Default)]
pub(super) struct NamedPaths {
    /// Each file, with how many runs name it.
    pub files: BTreeMap<PathBuf, usize>,
    folders: BTreeSet<PathBuf>,
}

/// The files that only some runs name.
pub(super) struct OwnFiles(BTreeMap<PathBuf, File>);

impl NamedPaths {
    pub fn add(&mut self, run: &ProgramRow) {
        for path in paths(&run.command).collect::<BTreeSet<_>>() {
            match self.files.get_mut(path) {
                Some(users) => *users += 1,
                None if self.folders.contains(path) => {}
                None => match path.metadata() {
                    Ok(found) if found.is_file() => _ = self.files.insert(path.into(), 1),
                    Ok(found) if found.is_dir() => _ = self.folders.insert(path.into()),
                    _ => {}
                },
            }
        }
    }

    /// Reads the files, and adds to `common` those that all the `runs` name. Returns the others, and
    /// the names of both.
    pub fn attach(
        &self,
        common: &mut ProgramSettings,
        runs: usize,
        mut search: FileSearch,
        blobs: &Blobs,
    ) -> Result<(OwnFiles, Vec<String>)> {
        for path in self.files.keys().filter(|path| path.is_relative()) {
            ensure!(
                !path.components().any(|part| part == Component::ParentDir),
                "{} would lie outside a run's folder; copy it here, or give its whole path on the nodes",
                path.display()
            );
            search.add(path)?;
        }
        let mut found = search.cut(blobs)?;
        let given: BTreeSet<_> = common.data.iter().map(|file| &file.name).collect();
        found.retain(|file| !given.contains(&file.name));
        let chunks = data::blobs(found.iter().chain(&common.data)).len();
        ensure!(chunks <= DATA_CHUNKS, data::too_many_chunks());

        let names = found.iter().map(|file| file.name.clone()).collect();
        common
            .data
            .extend(found.extract_if(.., |it| self.files.get(Path::new(&it.name)) == Some(&runs)));
        Ok((OwnFiles(found.into_iter().map(|it| (it.name.clone().into(), it)).collect()), names))
    }

    /// The folders in which none of the files that are `sent` lies.
    pub fn unsent_folders<'a>(&self, sent: impl Iterator<Item = &'a str>) -> Vec<String> {
        let filled: BTreeSet<_> = sent.flat_map(|name| Path::new(name).ancestors()).collect();
        let is_below =
            |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let unsent =
            self.folders.iter().filter(|it| is_below(it) && !filled.contains(it.as_path()));
        unsent.map(|path| path.display().to_string()).collect()
    }
}

impl OwnFiles {
    pub fn all(&self) -> impl Iterator<Item = &File> {
        self.0.values()
    }

    pub fn of(&self, run: &ProgramRow) -> Vec<File> {
        let named: BTreeSet<_> = paths(&run.command).collect();
        named.into_iter().filter_map(|path| self.0.get(path).cloned()).collect()
    }
}

/// What may be a file: an argument, the value in `--flag=value`, or a program with a slash.
fn paths(command: &[String]) -> impl Iterator<Item = &Path> {
    let is_looked_up = command.first().is_some_and(|program| !program.contains('/'));
    let words = command.iter().skip(is_looked_up.into()).flat_map(|argument| {
        [Some(argument.as_str()), argument.split_once('=').map(|(_, value)| value)]
    });
    words.flatten().map(Path::new).map(|path| path.strip_prefix(".").unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Cargo runs tests in the package's folder.
    #[test]
    fn a_folder_that_only_an_argument_names_is_pointed_out() {
        let command = ["ls", "./src", "--in=src/table", "Cargo.toml", ".", "..", "/", "no-such"];
        let mut named = NamedPaths::default();
        named.add(&ProgramRow {
            command: command.map(String::from).into(),
            ..ProgramRow::default()
        });
        assert_eq!(named.unsent_folders(std::iter::empty()), ["src", "src/table"]);
        assert_eq!(named.unsent_folders(["src/rows/mod.rs"].into_iter()), ["src/table"]);
    }
}
