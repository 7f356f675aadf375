//! What a sweep's results depend on besides their rows, so that a change to it can be noticed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use taskgrove_sdk::File;

/// Names, each with the BLAKE3 hash of what it stands for.
pub type Hashes = BTreeMap<String, String>;

/// Result folders keep these, so a field is only ever added.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CodeVersion {
    /// The command, with its placeholders.
    pub command: Vec<String>,
    /// The patterns of the files that come back, unless none do.
    pub collect: Option<Vec<String>>,
    /// The variables of `--env`, whose values may be secrets.
    pub env: Hashes,
    /// The files that every run is sent.
    pub files: Hashes,
    /// The files that only some runs are sent. Each row answers for its own.
    pub row_files: Hashes,
    /// The code that is not sent. Which of it is found depends on the path, so only a change to one file counts.
    pub installed: Hashes,
}

impl CodeVersion {
    /// What differs for every row in a `newer` version, in words.
    pub fn changes(&self, newer: &Self) -> Vec<String> {
        let command = (self.command != newer.command).then(|| "the command".to_owned());
        let collect = (self.collect != newer.collect).then(|| "--collect".to_owned());
        let env = differing(&self.env, &newer.env).map(|name| format!("--env {name}"));
        let is_in_both =
            |name: &String| self.installed.contains_key(name) && newer.installed.contains_key(name);
        let installed = differing(&self.installed, &newer.installed).filter(is_in_both);
        // Another command names other files, which have not changed for that.
        let is_news = |name: &String| {
            self.command == newer.command || self.hash(name).and(newer.hash(name)).is_some()
        };
        command
            .into_iter()
            .chain(differing(&self.files, &newer.files).filter(is_news))
            .chain(installed)
            .chain(env)
            .chain(collect)
            .collect()
    }

    /// All that differs in a `newer` version that has the same rows.
    pub fn all_changes(&self, newer: &Self) -> Vec<String> {
        self.changes(newer)
            .into_iter()
            .chain(differing(&self.row_files, &newer.row_files))
            .collect()
    }

    /// A file that a `newer` version of the same rows lacks, if it differs in nothing else.
    pub fn only_lacking(&self, newer: &Self) -> Option<String> {
        let changes = self.all_changes(newer);
        let is_gone = |name: &String| self.hash(name).is_some() && newer.hash(name).is_none();
        changes.iter().all(is_gone).then(|| changes.into_iter().next())?
    }

    /// The hash of the file that is sent under this name.
    pub fn hash(&self, name: &str) -> Option<&String> {
        self.files.get(name).or(self.row_files.get(name))
    }

    /// What stands for the `files` that one row has of its own. It is 0 for none.
    pub(super) fn row_hash(&self, files: &[File]) -> u64 {
        let hashes: Vec<_> = files.iter().map(|file| (&file.name, self.hash(&file.name))).collect();
        let hash = blake3::hash(&serde_json::to_vec(&hashes).expect("texts can be written"));
        let start =
            u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"));
        // Other programs read JSON's numbers as floats.
        if files.is_empty() { 0 } else { start >> 11 }
    }
}

fn differing(old: &Hashes, new: &Hashes) -> impl Iterator<Item = String> {
    let names = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
    BTreeSet::from_iter(names.cloned()).into_iter()
}
