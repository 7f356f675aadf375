//! The file that `sim run` or `sim compare` writes: the one that the user named, or else its usual one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::{Exit, disk};

/// A file's usual name, a mark that stands near its start, and the flag that names another.
type Usual = [&'static str; 3];
pub const LOG: Usual = ["events.jsonl", r#"{"at":"#, "--log"];
pub const REPORT: Usual = ["compare.html", "<title>Taskgrove policies", "--output"];

pub struct OutputFile {
    path: PathBuf,
    is_named: bool,
}

impl OutputFile {
    /// Refuses a file that cannot be written, or should not be.
    pub fn new(named: Option<&Path>, usual: Usual, scenario: Option<&Path>) -> Result<Self, Exit> {
        let [name, mark, flag] = usual;
        let path = named.unwrap_or(Path::new(name)).to_owned();
        if scenario.is_some_and(|scenario| disk::is_same_file(scenario, &path)) {
            let path = path.display();
            return Err(Exit::usage(format!("{path} is the scenario; name another file")));
        }
        match named {
            Some(_) => disk::check_writable(named)?,
            None => disk::check_ours(&path, mark, flag)?,
        }
        Ok(Self { path, is_named: named.is_some() })
    }

    /// Returns the path to write. Only a file that the user named is replaced.
    pub fn make_room(self) -> Result<PathBuf> {
        if !self.is_named {
            disk::keep_earlier(std::slice::from_ref(&self.path))?;
        }
        Ok(self.path)
    }
}
