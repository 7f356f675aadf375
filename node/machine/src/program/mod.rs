//! What a sweep asks a node to run for one row, and what comes back.

pub mod bundle;

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use taskgrove_protocol::BlobId;
use taskgrove_sdk::{Blob, File};

use crate::blobs;

/// What is the same for every row of a sweep.
#[derive(Serialize, Deserialize)]
pub struct ProgramSettings {
    /// What the scratch folder holds.
    pub data: Vec<File>,
    /// Patterns of the files to bring back. With none, all that are new or changed come.
    pub collect: Vec<String>,
    /// Whether no file is to come back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_collect: bool,
}

/// What one row of a sweep adds to its [`ProgramSettings`].
#[derive(Default, Serialize, Deserialize)]
pub struct ProgramRow {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What the folder holds for this row only.
    pub files: Vec<File>,
    /// What stands for [`ProgramSettings::collect`], if that has placeholders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
}

/// What came of a [`ProgramRow`].
#[derive(Default, Serialize, Deserialize)]
pub struct ProgramResult {
    pub exit: i32,
    /// The standard output that follows whatever the bundle has of it.
    pub stdout: String,
    /// The error output that follows whatever the bundle has of it, and then Taskgrove's own remarks.
    pub stderr: String,
    pub peer: String,
    /// The first page of the run's [`bundle`], if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<Blob>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    later_pages: Vec<Blob>,
    /// The places in [`ProgramSettings::collect`] of the patterns that matched nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<usize>,
}

impl ProgramResult {
    /// The exit code of a run that succeeded, but of whose output something could not be kept.
    const INCOMPLETE: i32 = 125;

    /// The blobs that hold its bundle, in order.
    pub fn pages(&self) -> impl Iterator<Item = BlobId> {
        self.bundle.iter().chain(&self.later_pages).copied().map(blobs::to_id)
    }

    pub fn set_pages(&mut self, pages: Vec<BlobId>) {
        let mut pages = pages.into_iter().map(blobs::to_name);
        (self.bundle, self.later_pages) = (pages.next(), pages.collect());
    }

    /// Adds a line of Taskgrove's own to the error output.
    pub fn remark(&mut self, line: impl Display) {
        let is_mid_line = !self.stderr.is_empty() && !self.stderr.ends_with('\n');
        self.stderr += &format!("{}taskgrove: {line}\n", if is_mid_line { "\n" } else { "" });
    }

    /// Fails the row, and says what of its output is lost.
    pub fn lose(&mut self, what: impl Display) {
        self.remark(what);
        if self.exit == 0 {
            self.exit = Self::INCOMPLETE;
        }
    }
}
