//! What a sweep asks a peer to run for one row, and what comes back.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

pub mod bundle;

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_protocol::limits::INLINE_BUNDLE_BYTES;
use taskgrove_protocol::{BlobId, abi};
use taskgrove_sdk::{Blob, File};
use taskgrove_workflow::FinishedStep;

/// What is the same for every row of a sweep.
#[derive(Default, Serialize, Deserialize)]
pub struct ProgramSettings {
    /// The program, if it is a WASI module. It then runs in the sandbox, in a folder in memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<File>,
    /// What the scratch folder holds.
    pub data: Vec<File>,
    /// Patterns of the files to bring back. With none, all that are new or changed come.
    pub collect: Vec<String>,
    /// Whether no file is to come back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_collect: bool,
    /// Folders that the scratch folder holds, even if no file is in them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<String>,
    /// Files that the scratch folder holds once their gaps are filled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub templates: Vec<TemplateFile>,
    /// What the program reads, if its standard input is not to be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<StandardInput>,
    /// Whether the runs are those of a workflow's step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_step: bool,
    /// The steps whose files the scratch folder holds. The workflow adds them as they end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<FinishedStep>,
}

impl ProgramSettings {
    /// The files that every run is sent.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        let stdin = self.stdin.iter().filter_map(|stdin| match stdin {
            StandardInput::File(file) => Some(file),
            StandardInput::Awaited => None,
        });
        self.data
            .iter()
            .chain(self.templates.iter().map(|it| &it.file))
            .chain(stdin)
            .chain(&self.module)
    }
}

#[derive(Serialize, Deserialize)]
pub struct TemplateFile {
    pub file: File,
    /// The stretches of bytes to replace, in order, each with a place in [`ProgramRow::fills`].
    pub gaps: Vec<(Range<usize>, usize)>,
}

impl TemplateFile {
    /// The file's bytes with their gaps filled, unless a gap is not among them.
    pub fn fill(&self, template: &[u8], fills: &[String]) -> Option<Vec<u8>> {
        let (mut filled, mut done) = (Vec::new(), 0);
        for (gap, place) in &self.gaps {
            filled
                .extend(template.get(done..gap.start)?.iter().chain(fills.get(*place)?.as_bytes()));
            done = gap.end;
        }
        filled.extend(template.get(done..)?);
        Some(filled)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StandardInput {
    File(File),
    /// Input had not begun to come, so a program that reads any fails.
    Awaited,
}

impl StandardInput {
    /// Why a program fails that has read input which was [awaited](Self::Awaited).
    pub const MISSED: &str = "it read its standard input, on which nothing had come in time, so its results are \
                              dropped; save the input and give `< FILE`, or give `< /dev/null`";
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
    /// The variables that are added to the program's environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<(String, String)>,
    /// The texts for the gaps of [`ProgramSettings::templates`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fills: Vec<String>,
    /// The row's number, if it is a workflow's or a WASI program's. A step that has not ended is read
    /// a row at a time, and a WASI program's clock follows from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<usize>,
}

/// What came of a [`ProgramRow`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProgramResult {
    pub exit: i32,
    /// The standard output that follows whatever the bundle has of it.
    pub stdout: String,
    /// The error output that follows whatever the bundle has of it, and then Taskgrove's own remarks.
    pub stderr: String,
    pub peer: String,
    /// How long the run took, less any time for which it was frozen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The most memory that the run was seen to have. A very short one is never seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<u64>,
    /// The first page of the run's [`bundle`], if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<Blob>,
    /// A small bundle itself, as LZ4 in Base64. It then has no pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    packed: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    later_pages: Vec<Blob>,
    /// The places in [`ProgramSettings::collect`] of the patterns that matched nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<usize>,
    /// The values in the last line of a workflow's run, for prototypes, which cannot read bundles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Box<RawValue>>,
    /// See [`ProgramRow::number`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<usize>,
}

impl ProgramResult {
    /// The exit code of a run that succeeded, but of whose output something could not be kept.
    pub const INCOMPLETE: i32 = 125;

    /// The exit code of a run that the master has given up, as if SIGKILL had ended it.
    pub const KILLED: i32 = 137;

    /// A run that was ended for this `reason`, and has left nothing.
    pub fn ended(exit: i32, reason: impl Display) -> Self {
        let mut result = Self { exit, ..Self::default() };
        result.remark(reason);
        result
    }

    /// One line that says how a failed run ended.
    pub fn reason(&self, last_error: Option<String>) -> String {
        let remark = self.stderr.lines().rfind(|line| !line.trim().is_empty()).map(String::from);
        let line =
            remark.or(last_error).map(|line| format!(": {}", line.trim())).unwrap_or_default();
        format!("exit {}{line}", self.exit)
    }

    /// The blobs that hold its bundle, in order.
    pub fn pages(&self) -> impl Iterator<Item = BlobId> {
        self.bundle
            .iter()
            .chain(&self.later_pages)
            .filter_map(|page| abi::blob(page.to_string().as_bytes()))
    }

    /// The most that a bundle within a row may unpack to.
    pub const PACKABLE_BYTES: usize = 64 << 10;

    /// Keeps a bundle in the row itself, and returns true, if it is small enough.
    pub fn pack(&mut self, bundle: &[u8]) -> bool {
        let packed = Some(lz4_flex::compress(bundle)).filter(|it| it.len() <= INLINE_BUNDLE_BYTES);
        self.packed = packed.map(|packed| BASE64_STANDARD.encode(packed));
        self.packed.is_some()
    }

    /// The bundle that the row itself has, if it has one.
    pub fn packed_bundle(&self) -> Option<Result<Vec<u8>>> {
        let unpack =
            |text| Ok(lz4_flex::decompress(&BASE64_STANDARD.decode(text)?, Self::PACKABLE_BYTES)?);
        self.packed.as_ref().map(unpack)
    }

    pub fn set_pages(&mut self, pages: impl IntoIterator<Item = Blob>) {
        let mut pages = pages.into_iter();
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

/// Whether `name`, or a folder above it, matches.
pub fn matches(pattern: &Pattern, name: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let mut paths = name.ancestors().filter(|path| *path != Path::new(""));
    paths.any(|path| pattern.matches_with(&path.to_string_lossy(), options))
}
