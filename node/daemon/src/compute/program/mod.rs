//! Launches an ordinary program for one row of a sweep, in a scratch folder, with no sandbox.

mod collect;
mod key_filter;
mod pages;
mod process;
mod reaper;
mod scratch;
mod stream;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use glob::Pattern;
use parking_lot::Mutex;
use taskgrove_cluster::Invocation;
use taskgrove_machine::program::bundle::{Packer, STREAMS};
use taskgrove_machine::program::{ProgramResult, ProgramRow, ProgramSettings};
use taskgrove_machine::{KeySearch, text};
use taskgrove_protocol::limits::PRINTED_BYTES;
use taskgrove_protocol::{Call, Outcome, Payload, Task};

use self::collect::CollectedFiles;
use self::key_filter::KeyFilter;
use self::pages::PageWriter;
use self::process::ProcessExit;
use self::reaper::Reaper;
pub use self::reaper::reap_if_asked;
use self::scratch::{OUTSIDE, Scratch};
use super::host::{Ended, NodeHost};

#[derive(Default)]
pub struct ProgramLauncher {
    /// This node's name, if it allows programs.
    peer: Option<String>,
    key_filter: KeyFilter,
    reaper: Mutex<Option<Arc<Reaper>>>,
}

impl ProgramLauncher {
    /// Runs programs as the node called `name`, and keeps `key` out of their results.
    pub fn allowing(name: &str, key: Option<KeySearch>) -> Self {
        let key_filter = key.map(KeyFilter::new).unwrap_or_default();
        Self { peer: Some(name.to_owned()), key_filter, reaper: Mutex::default() }
    }

    pub(super) fn launch(&self, task: &Task, mut invocation: Invocation<NodeHost>) -> Ended {
        let start = Instant::now();
        let (Ok(outcome) | Err(outcome)) = match self.peer {
            Some(_) => self.run(&task.call, &mut invocation),
            None => Err(Outcome::Exhausted("this peer runs no programs".to_owned())),
        };
        (invocation, outcome, start.elapsed())
    }

    /// A program that fails has a result like any other. Only this node's own faults are errors.
    fn run(&self, call: &Call, on: &mut Invocation<NodeHost>) -> Result<Outcome, Outcome> {
        let request = on.request(call)?;
        let common: ProgramSettings = serde_json::from_slice(&request).map_err(malformed)?;
        let run: ProgramRow = serde_json::from_slice(&request).map_err(malformed)?;
        let patterns = if run.patterns.is_empty() { &common.collect } else { &run.patterns };
        let patterns = patterns.iter().map(|pattern| Pattern::new(pattern).map_err(malformed));
        let patterns = patterns.collect::<Result<Vec<_>, _>>()?;

        let reaper = self.reaper().map_err(our_fault)?;
        let mut scratch = Scratch::new(reaper.folder()).map_err(our_fault)?;
        common.data.iter().chain(&run.files).try_for_each(|file| scratch.add(file, on))?;
        let (stop, time) = (&on.host.slot.stop, on.limits.time);
        let withheld = &self.key_filter.variables;
        let ended = process::run(&run.command, scratch.path(), withheld, time, stop, &reaper);
        if stop.is_stopped() {
            return Err(Outcome::Exhausted("it was stopped".to_owned()));
        }
        let patterns = (!common.no_collect).then_some(&patterns[..]);
        let result = ended.and_then(|ended| self.conclude(ended, &scratch, patterns, &on.host));
        let result = result.map_err(our_fault)?;
        let bytes = serde_json::to_vec(&result).map_err(malformed)?;
        let output = Payload { blobs: result.pages().collect(), ..bytes.into() };
        Ok(if result.exit == 0 { Outcome::Output(output) } else { Outcome::FailedRow(output) })
    }

    /// The row's result, with its bundle stored. Without `patterns`, no file is collected.
    fn conclude(
        &self,
        ProcessExit { exit, mut streams, remark }: ProcessExit,
        scratch: &Scratch,
        patterns: Option<&[Pattern]>,
        node: &NodeHost,
    ) -> io::Result<ProgramResult> {
        let mut result = ProgramResult::default();
        (result.exit, result.peer) = (exit, self.peer.clone().unwrap_or_default());
        let (mut bundled, mut losses) = (Vec::new(), Vec::new());
        let mut room = PRINTED_BYTES;
        let inline = [&mut result.stdout, &mut result.stderr];
        for ((name, stream), inline) in STREAMS.into_iter().zip(&mut streams).zip(inline) {
            let length = text::bytes(stream.length());
            losses.extend(stream.cut.iter().map(|why| format!("{name} is cut at {length}: {why}")));
            if stream.length() > 0 && self.key_filter.is_in(stream.bytes()?)? {
                losses.push(format!("left out {name}, which holds the cluster key"));
            } else if let Some(text) = stream.text(room) {
                room -= stream.length();
                *inline = text;
            } else {
                bundled.push((name, stream));
            }
        }
        remark.into_iter().for_each(|line| result.remark(line));
        losses.into_iter().for_each(|what| result.lose(what));

        let collection = patterns.map(|patterns| self.collect(scratch, patterns, &mut result));
        let collection = collection.unwrap_or_default();
        if !bundled.is_empty() || !collection.is_empty() {
            let mut packer = Packer::new(PageWriter::new(node)?);
            for (name, stream) in bundled {
                packer.add_stream(name, stream.length(), stream.bytes()?)?;
            }
            let pages = packer.finish(scratch.path(), &collection.collected, &collection.spare)?;
            result.set_pages(pages.finish()?);
        }
        Ok(result)
    }

    fn collect(
        &self,
        scratch: &Scratch,
        patterns: &[Pattern],
        result: &mut ProgramResult,
    ) -> CollectedFiles {
        match scratch.move_in_outside_files() {
            Ok(false) => {}
            Ok(true) => result.remark(format_args!("what it wrote to .. is moved to {OUTSIDE}")),
            Err(error) => result.lose(format_args!("cannot keep what it wrote to ..: {error}")),
        }
        let collection = CollectedFiles::of(scratch, patterns, &self.key_filter);
        collection.report(result);
        collection
    }

    /// On a node that runs for months, someone may end the reaper or clear its folder away.
    fn reaper(&self) -> io::Result<Arc<Reaper>> {
        let mut reaper = self.reaper.lock();
        match reaper.as_ref().filter(|reaper| reaper.is_there()) {
            Some(reaper) => Ok(reaper.clone()),
            None => Ok(reaper.insert(Arc::new(Reaper::start()?)).clone()),
        }
    }
}

fn malformed(error: impl std::fmt::Display) -> Outcome {
    Outcome::Failed(format!("it is no row of a sweep: {error}"))
}

fn our_fault(error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("this node cannot run programs: {error}"))
}
