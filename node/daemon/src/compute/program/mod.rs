//! Launches an ordinary program for one row of a sweep, in a scratch folder, with no sandbox.

mod cgroup;
mod collect;
mod key_filter;
mod monitor;
mod pages;
mod process;
mod reaper;
mod scratch;
mod share;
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

use self::cgroup::Cgroups;
use self::collect::CollectedFiles;
use self::key_filter::KeyFilter;
pub use self::monitor::Monitor;
use self::pages::PageWriter;
use self::process::{Conditions, ProcessExit};
use self::reaper::Reaper;
pub use self::reaper::reap_if_asked;
use self::scratch::{OUTSIDE, Scratch};
use self::share::Gpus;
use super::host::{Ended, NodeHost};

pub struct ProgramLauncher {
    /// This node's name.
    peer: String,
    gpus: Gpus,
    monitor: Arc<Monitor>,
    cgroups: Option<Cgroups>,
    key_filter: KeyFilter,
    reaper: Mutex<Option<Arc<Reaper>>>,
}

impl ProgramLauncher {
    /// Runs programs as the node called `peer`, and keeps `key` out of their results.
    pub fn new(
        peer: String,
        key: Option<KeySearch>,
        gpus: Vec<String>,
        monitor: Arc<Monitor>,
    ) -> Self {
        let key_filter = key.map(KeyFilter::new).unwrap_or_default();
        Self {
            peer,
            gpus: Gpus::new(gpus),
            monitor,
            cgroups: Cgroups::claim(),
            key_filter,
            reaper: Mutex::default(),
        }
    }

    /// There is no `launcher` on a peer that runs no programs.
    pub(super) fn launch(
        launcher: Option<&Self>,
        task: &Task,
        mut invocation: Invocation<NodeHost>,
    ) -> Ended {
        let start = Instant::now();
        let (Ok(outcome) | Err(outcome)) = match (launcher, &task.call) {
            (_, Call::GiveUp(reason)) => {
                let mut result = ProgramResult::default();
                result.exit = ProgramResult::KILLED;
                result.remark(String::from_utf8_lossy(&reason.bytes));
                outcome(&result, None)
            }
            (Some(launcher), _) => launcher.run(task, &mut invocation),
            (None, _) => Err(Outcome::Exhausted("this peer runs no programs".to_owned())),
        };
        (invocation, outcome, start.elapsed())
    }

    /// A program that fails has a result like any other. Only this node's own faults are errors.
    fn run(&self, task: &Task, on: &mut Invocation<NodeHost>) -> Result<Outcome, Outcome> {
        let request = on.request(&task.call)?;
        let common: ProgramSettings = serde_json::from_slice(&request).map_err(malformed)?;
        let run: ProgramRow = serde_json::from_slice(&request).map_err(malformed)?;
        let patterns = if run.patterns.is_empty() { &common.collect } else { &run.patterns };
        let patterns = patterns.iter().map(|pattern| Pattern::new(pattern).map_err(malformed));
        let patterns = patterns.collect::<Result<Vec<_>, _>>()?;

        let reaper = self.reaper().map_err(our_fault)?;
        let mut scratch = Scratch::new(reaper.folder()).map_err(our_fault)?;
        common.data.iter().chain(&run.files).try_for_each(|file| scratch.add(file, on))?;
        let no_gpu = || Outcome::Exhausted("this node has too few GPUs".to_owned());
        let stop = &on.host.slot.stop;
        let under = Conditions {
            folder: scratch.path(),
            withheld: &self.key_filter.variables,
            share: self.gpus.share(task.resources).ok_or_else(no_gpu)?,
            time: on.limits.time,
            stop,
            reaper: &reaper,
            monitor: &self.monitor,
            cgroups: self.cgroups.as_ref(),
        };
        let ended = process::run(&run.command, under);
        if stop.is_stopped() {
            return Err(Outcome::Exhausted("it was stopped".to_owned()));
        }
        let mut ended = ended.map_err(our_fault)?;
        let patterns = (!common.no_collect).then_some(&patterns[..]);
        // If the stream holds the key, the row's own remark on that is shown in place of this line.
        let last_error = (ended.exit != 0).then(|| ended.streams[1].last_line()).flatten();
        outcome(&self.conclude(ended, &scratch, patterns, &on.host).map_err(our_fault)?, last_error)
    }

    /// The row's result, with its bundle stored. Without `patterns`, no file is collected.
    fn conclude(
        &self,
        ProcessExit { exit, mut streams, remark, usage }: ProcessExit,
        scratch: &Scratch,
        patterns: Option<&[Pattern]>,
        node: &NodeHost,
    ) -> io::Result<ProgramResult> {
        let mut result = ProgramResult::default();
        (result.exit, result.peer) = (exit, self.peer.clone());
        result.seconds = Some(usage.time.as_millis() as f64 / 1000.0);
        result.peak_bytes = Some(usage.peak_bytes).filter(|&bytes| bytes > 0);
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
            let mut packer = Packer::new(PageWriter::new(node));
            for (name, stream) in bundled {
                packer.add_stream(name, stream.length(), stream.bytes()?)?;
            }
            let pages = packer.finish(scratch.path(), &collection.collected, &collection.spare)?;
            pages.finish(&mut result)?;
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

fn outcome(result: &ProgramResult, last_error: Option<String>) -> Result<Outcome, Outcome> {
    let bytes = serde_json::to_vec(result).map_err(malformed)?;
    let output = Payload { blobs: result.pages().collect(), ..bytes.into() };
    Ok(match result.exit {
        0 => Outcome::Output(output),
        _ => Outcome::FailedRow(output, result.reason(last_error)),
    })
}

fn malformed(error: impl std::fmt::Display) -> Outcome {
    Outcome::Failed(format!("it is no row of a sweep: {error}"))
}

fn our_fault(error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("this node cannot run programs: {error}"))
}
