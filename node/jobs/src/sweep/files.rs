//! Finds the local files that a sweep's arguments name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use anyhow::{Result, ensure};
use taskgrove_machine::Blobs;
use taskgrove_machine::program::{ProgramRow, ProgramSettings};
use taskgrove_protocol::limits::DATA_CHUNKS;

use crate::data::{self, FileSearch};

/// Gives each run the files that it names, by way of `common` if all do. Returns their names.
pub(super) fn attach(
    common: &mut ProgramSettings,
    runs: &mut [ProgramRow],
    mut search: FileSearch,
    blobs: &Blobs,
) -> Result<Vec<String>> {
    for path in named(runs).into_iter().filter(|path| path.is_relative() && path.is_file()) {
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

    let mut users: BTreeMap<_, _> =
        found.iter().map(|f| (Path::new(&f.name), Vec::new())).collect();
    for (row, run) in runs.iter().enumerate() {
        for path in paths(&run.command).collect::<BTreeSet<_>>() {
            if let Some(rows) = users.get_mut(path) {
                rows.push(row);
            }
        }
    }
    for file in &found {
        match &users[Path::new(&file.name)] {
            rows if rows.len() == runs.len() => common.data.push(file.clone()),
            rows => rows.iter().for_each(|&row| runs[row].files.push(file.clone())),
        }
    }
    Ok(found.into_iter().map(|file| file.name).collect())
}

/// The local folders that `runs` name, and in which none of the files that are `sent` lies.
pub(super) fn unsent_folders<'a>(
    runs: &[ProgramRow],
    sent: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let filled: BTreeSet<_> = sent.flat_map(|name| Path::new(name).ancestors()).collect();
    let is_below = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
    let mut folders = named(runs);
    folders.retain(|path| is_below(path) && !filled.contains(path) && path.is_dir());
    folders.iter().map(|path| path.display().to_string()).collect()
}

/// All that may be a file or a folder in the commands of `runs`.
pub(super) fn named(runs: &[ProgramRow]) -> BTreeSet<&Path> {
    runs.iter().flat_map(|run| paths(&run.command)).collect()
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
        let runs =
            [ProgramRow { command: command.map(String::from).into(), ..ProgramRow::default() }];
        assert_eq!(unsent_folders(&runs, std::iter::empty()), ["src", "src/table"]);
        assert_eq!(unsent_folders(&runs, ["src/rows/mod.rs"].into_iter()), ["src/table"]);
    }
}
