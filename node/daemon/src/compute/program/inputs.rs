//! Gives a run what it reads: its files, its filled templates, earlier steps' files and its standard input.

use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use anyhow::Context;
use futures::FutureExt;
use taskgrove_cluster::{CallHost, Invocation};
use taskgrove_machine::files;
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_machine::program::{
    ProgramResult, ProgramRow, ProgramSettings, StandardInput, TemplateFile, write_step,
};
use taskgrove_protocol::limits::DATA_CHUNK_BYTES;
use taskgrove_protocol::{BlobId, Outcome};
use taskgrove_sdk::File;
use taskgrove_workflow::FinishedStep;

use super::scratch::Scratch;
use crate::compute::host::NodeHost;

type Call = Invocation<NodeHost>;

/// An earlier step's file goes before one that was sent, which may be left from an earlier run.
pub(super) fn write_files(
    scratch: &mut Scratch,
    (common, row): (&ProgramSettings, &ProgramRow),
    on: &mut Call,
) -> Result<(), Outcome> {
    for name in &common.folders {
        scratch.add_folder(name).map_err(|error| cannot_write(name, error))?;
    }
    for file in common.data.iter().chain(&row.files) {
        let fault = |error| cannot_write(&file.name, error);
        let mut new = files::create(scratch.path(), &file.name, file.executable).map_err(fault)?;
        let hash = copy(file, &mut new, on)?;
        scratch.on_sent(file.name.as_ref(), &new, hash).map_err(fault)?;
    }
    if !common.earlier.is_empty() {
        common
            .earlier
            .iter()
            .try_for_each(|step| write_earlier(step, scratch.path(), &mut on.host))?;
        scratch.on_all_sent().map_err(|error| cannot_write("earlier steps' files", error))?;
    }
    common.templates.iter().try_for_each(|template| fill(template, &row.fills, scratch, on))
}

/// The file that the program is to read as its standard input, if any. Awaited input is one line break,
/// so that the file's position shows whether the program has tried to read it.
pub(super) fn stdin(common: &ProgramSettings, on: &mut Call) -> Result<Option<fs::File>, Outcome> {
    let Some(stdin) = &common.stdin else { return Ok(None) };
    let fault = |error| cannot_write("standard input", error);
    let mut unnamed = tempfile::tempfile().map_err(fault)?;
    match stdin {
        StandardInput::File(file) => _ = copy(file, &mut unnamed, on)?,
        StandardInput::Awaited => unnamed.write_all(b"\n").map_err(fault)?,
    }
    unnamed.rewind().map(|()| Some(unnamed)).map_err(fault)
}

/// Whether a program has read the [`stdin`] that stood for input which had not come.
pub(super) fn has_missed_input(common: &ProgramSettings, stdin: Option<fs::File>) -> bool {
    matches!(common.stdin, Some(StandardInput::Awaited))
        && stdin.is_some_and(|mut file| file.stream_position().is_ok_and(|at| at > 0))
}

/// Returns the hash of what was copied.
fn copy(file: &File, to: &mut impl Write, on: &mut Call) -> Result<blake3::Hash, Outcome> {
    let mut hasher = blake3::Hasher::new();
    for part in &file.parts {
        let mut bytes = vec![0; DATA_CHUNK_BYTES.min(part.length as usize)];
        on.read_blob(part.blob.to_string().as_bytes(), part.offset, &mut bytes)?;
        to.write_all(&bytes).map_err(|error| cannot_write(&file.name, error))?;
        hasher.update(&bytes);
    }
    Ok(hasher.finalize())
}

/// The filled file does not count as sent, so it comes back with the run's own.
fn fill(
    template @ TemplateFile { file, .. }: &TemplateFile,
    fills: &[String],
    scratch: &Scratch,
    on: &mut Call,
) -> Result<(), Outcome> {
    let mut bytes = Vec::new();
    copy(file, &mut bytes, on)?;
    let filled = template
        .fill(&bytes, fills)
        .ok_or_else(|| super::malformed("a gap is not in its template"))?;
    let new = files::create(scratch.path(), &file.name, file.executable);
    new.and_then(|mut new| new.write_all(&filled)).map_err(|error| cannot_write(&file.name, error))
}

pub(in crate::compute) fn write_earlier(
    step: &FinishedStep,
    folder: &Path,
    host: &mut NodeHost,
) -> Result<(), Outcome> {
    let unpack = async |result: &ProgramResult, mut unpacker: Unpacker| {
        let unpacked = match result.packed_bundle() {
            Some(bundle) => unpacker.unpack(&bundle?[..], Wanted::Collected),
            None => unpacker.unpack(
                PageReader { pages: &Vec::from_iter(result.pages()), offset: 0, host },
                Wanted::Collected,
            ),
        };
        Ok((unpacker, unpacked))
    };
    let written = write_step(step, folder, unpack).now_or_never().expect("it awaits nothing");
    let written = written.with_context(|| format!("cannot write the files of step {}", step.name));
    written.map_err(|error| Outcome::Exhausted(format!("{error:#}")))
}

/// The pages of a bundle that this node holds, read one after another.
struct PageReader<'a> {
    /// The pages that have not been read to their end.
    pages: &'a [BlobId],
    offset: u64,
    host: &'a mut NodeHost,
}

impl Read for PageReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((&page, later)) = self.pages.split_first() else { return Ok(0) };
        let length = self.host.read_blob(page, self.offset, buffer).map_err(io::Error::other)?;
        let count = (length - self.offset).min(buffer.len() as u64);
        self.offset += count;
        if self.offset == length {
            (self.pages, self.offset) = (later, 0);
        }
        Ok(count as usize)
    }
}

fn cannot_write(name: &str, error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("cannot write {name:?}: {error}"))
}
