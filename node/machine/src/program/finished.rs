//! A run whose files have been written into a folder, with what it printed as text to show.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use taskgrove_protocol::limits::SHOWN_STREAM_BYTES;

use super::ProgramResult;
use super::bundle::{STREAMS, Unpacker};
use super::values::Values;
use crate::text;

/// What is shown of a stream that cannot be shown whole.
const EXCERPT_BYTES: usize = 4096;

/// What follows that excerpt, before the name of a file.
const WHOLE_IS_SAVED: &str = "all of it is in the row's folder, as";

/// A finished row, as `--json` shows it. Result folders keep these, so a field is only ever added.
/// Its files are named from the row's folder, until it is put [`within`](Self::within) that.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FinishedRun {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    pub peer: String,
    pub seconds: Option<f64>,
    /// In MiB, if the run lasted long enough to be measured.
    pub peak_memory_mb: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Where the standard output is saved, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_file: Option<String>,
    /// Where the error output is saved, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_file: Option<String>,
    /// The new names of what was in the way of its files.
    #[serde(skip)]
    pub set_aside: Vec<String>,
    /// Whether something that its node kept of it could not be fetched or written.
    #[serde(skip)]
    pub is_undelivered: bool,
}

impl FinishedRun {
    /// The run of `result`, whose bundle has been `unpacked`. A stream is saved beside its files if
    /// it is no text to show, or if it `needs_file` anyway.
    ///
    /// What could not be fetched or written fails this row, and no other.
    pub fn new(
        mut result: ProgramResult,
        (mut unpacker, unpacked): (Unpacker, Result<()>),
        needs_file: impl Fn(&str) -> bool,
    ) -> Self {
        let inline = [&mut result.stdout, &mut result.stderr].map(std::mem::take);
        let mut faults = Vec::from_iter(unpacked.err());
        let [stdout, stderr] = [0, 1].map(|stream| {
            let shown = show(stream, &inline[stream], &mut unpacker, &needs_file);
            shown.map_err(|fault| faults.push(fault)).unwrap_or((inline[stream].clone(), None))
        });
        let mut run = Self { is_undelivered: !faults.is_empty(), ..Self::default() };
        ((run.stdout, run.stdout_file), (result.stderr, run.stderr_file)) = (stdout, stderr);
        faults.iter().for_each(|fault| result.lose(format_args!("{fault:#}")));
        [run.files, run.set_aside] = [unpacker.files, unpacker.set_aside]
            .map(|paths| paths.iter().map(|path| name(path)).collect());
        (run.seconds, run.peak_memory_mb) =
            (result.seconds, result.peak_bytes.map(|it| it.div_ceil(1 << 20)));
        Self { exit: result.exit, stderr: result.stderr, peer: result.peer, ..run }
    }

    /// Whether a cell shows anything but the ends of this text's lines otherwise than as it is.
    pub fn has_escapes(text: &str) -> bool {
        text.trim_end().lines().any(|line| text::lines(line) != line)
    }

    /// The files that hold what the JSON, or else a table, does not show as it was printed.
    pub fn files_to_see(&self, is_table: bool) -> impl Iterator<Item = &String> {
        let is_needed =
            move |text: &str| text.contains(WHOLE_IS_SAVED) || is_table && Self::has_escapes(text);
        let streams = [(&self.stdout, &self.stdout_file), (&self.stderr, &self.stderr_file)];
        streams
            .into_iter()
            .filter_map(move |(text, file)| file.as_ref().filter(|_| is_needed(text)))
    }

    /// Whether it has anything in its folder.
    pub fn has_folder(&self) -> bool {
        !self.files.is_empty() || self.stdout_file.is_some() || self.stderr_file.is_some()
    }

    /// The same run, with its files named through the row's `folder`.
    pub fn within(mut self, folder: &Path) -> Self {
        let files = self.files.iter_mut().chain(&mut self.stdout_file).chain(&mut self.stderr_file);
        files.for_each(|file| *file = name(&folder.join(&file)));
        self
    }

    /// The values in its last line. A stream that is shown only in part is read from the row's `folder`.
    pub fn values(&self, folder: &Path) -> Option<Values> {
        let saved =
            || Values::at_end_of(File::open(folder.join(self.stdout_file.as_ref()?)).ok()?).ok()?;
        Values::of(&self.stdout).or_else(saved)
    }
}

/// The text to show for the stream at this place in [`STREAMS`], and the file that it was saved in
/// if that text will not do. `inline` is what the row itself has of it.
fn show(
    stream: usize,
    inline: &str,
    unpacker: &mut Unpacker,
    needs_file: &impl Fn(&str) -> bool,
) -> Result<(String, Option<String>)> {
    let label = STREAMS[stream];
    let Some(mut spool) = unpacker.streams[stream].take() else {
        let file = needs_file(inline)
            .then(|| unpacker.save_stream(label, inline.as_bytes()))
            .transpose()?;
        return Ok((inline.to_owned(), file.as_deref().map(name)));
    };
    let mut head = Vec::new();
    let length = (&mut spool).take(SHOWN_STREAM_BYTES + 1).read_to_end(&mut head)? as u64;
    spool.rewind()?;
    let mut save = || unpacker.save_stream(label, &mut spool).map(|path| name(&path));
    let fault = match str::from_utf8(&head) {
        _ if length > SHOWN_STREAM_BYTES => format!("is over {}", text::bytes(SHOWN_STREAM_BYTES)),
        Err(_) => "is not UTF-8".to_owned(),
        Ok(text) => {
            let file = needs_file(text).then(save).transpose()?;
            return Ok((join_lines(text, inline), file));
        }
    };
    let file = save()?;
    let pointer = format!("taskgrove: this {fault}; {WHOLE_IS_SAVED} {file}\n{inline}");
    head.truncate(EXCERPT_BYTES);
    Ok((join_lines(&escaped(&head), &pointer), Some(file)))
}

fn join_lines(first: &str, second: &str) -> String {
    let is_mid_line = !first.is_empty() && !first.ends_with('\n') && !second.is_empty();
    [first, if is_mid_line { "\n" } else { "" }, second].concat()
}

/// Text in which each byte that is not UTF-8 is written as `\xe9`.
fn escaped(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect()
}

fn name(path: &Path) -> String {
    escaped(path.as_os_str().as_encoded_bytes())
}
