//! Launches an ordinary program for one row of a sweep, in a scratch folder, with no sandbox.

mod collect;
mod folder;
mod inputs;
mod live;
mod pages;
mod pipes;
mod process;
mod scratch;
mod spare;
mod stream;

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use glob::Pattern;
use parking_lot::Mutex;
use serde_json::value::to_raw_value;
use taskgrove_cluster::Invocation;
use taskgrove_machine::program::bundle::{Packer, STREAMS, pack_folder};
use taskgrove_machine::program::{ProgramResult, ProgramRow, ProgramSettings, StandardInput};
use taskgrove_machine::text;
use taskgrove_protocol::limits::PRINTED_BYTES;
use taskgrove_protocol::{Call, Outcome, Payload, Task};

use self::collect::CollectedFiles;
use self::folder::RowFolder;
pub(super) use self::inputs::write_earlier;
pub use self::live::LiveOutput;
use self::live::Streams;
use self::pages::PageWriter;
use self::process::{Conditions, ProcessExit};
use self::scratch::{OUTSIDE, Scratch};
use self::spare::SpareFolders;
use self::stream::CapturedStream;
use super::host::{Ended, NodeHost};
use super::native::NativeHost;

/// How much of a failed step's error output goes in its log.
pub(super) const LOGGED_BYTES: u64 = 4096;

/// A program that ends sooner has written little, so the next need not wait for its space.
const BRIEF: Duration = Duration::from_millis(20);

pub struct ProgramLauncher {
    host: Arc<NativeHost>,
    pub live: LiveOutput,
    spare: SpareFolders,
}

impl ProgramLauncher {
    pub fn new(host: Arc<NativeHost>) -> Self {
        Self { host, live: LiveOutput::default(), spare: SpareFolders::default() }
    }

    /// There is no `launcher` on a peer that runs no programs.
    pub(super) fn launch(
        launcher: Option<&Self>,
        task: &Task,
        mut invocation: Invocation<NodeHost>,
    ) -> Ended {
        let start = Instant::now();
        let (Ok(outcome) | Err(outcome)) = match (launcher, &task.call) {
            (_, Call::GiveUp(reason)) => outcome(
                &ProgramResult::ended(
                    ProgramResult::KILLED,
                    String::from_utf8_lossy(&reason.bytes),
                ),
                None,
            ),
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

        let reaper = self.host.reaper().map_err(our_fault)?;
        let folder = self.spare.take(&reaper).map_or_else(|| RowFolder::new(reaper.folder()), Ok);
        let (mut scratch, began) = (Scratch::new(folder.map_err(our_fault)?), Instant::now());
        inputs::write_files(&mut scratch, (&common, &run), on)?;
        let stdin = inputs::stdin(&common, on)?;
        let streams = Arc::new([(); 2].map(|()| Mutex::new(CapturedStream::new(reaper.folder()))));
        let stop = &on.host.slot.stop;
        let under = Conditions {
            folder: scratch.path(),
            host: &self.host,
            share: self.host.share(task.resources)?,
            env: &run.env,
            streams: &streams,
            time: on.limits.time,
            stop,
            reaper: &reaper,
        };
        let given = stdin.as_ref().map(std::fs::File::try_clone).transpose().map_err(our_fault)?;
        let given = given.map_or_else(Stdio::null, Stdio::from);
        let ended = self.live.during(task, &streams, || process::run(&run.command, given, under));
        if stop.is_stopped() {
            return Err(Outcome::Exhausted("it was stopped".to_owned()));
        }
        if inputs::has_missed_input(&common, stdin) {
            return outcome(
                &ProgramResult::ended(ProgramResult::INCOMPLETE, StandardInput::MISSED),
                None,
            );
        }
        let ended = ended.map_err(our_fault)?;
        let (is_brief, process) = (ended.usage.time < BRIEF, ended.usage.process);
        scratch.on_ended();
        let patterns = (!common.no_collect).then_some(&patterns[..]);
        let concluded = self.conclude(ended, &streams, &scratch, patterns, &on.host);
        match process {
            _ if !is_brief => {}
            Some(process) if scratch.is_unused => {
                self.spare.keep(scratch.folder, process, began, &reaper)
            }
            _ => scratch.folder.leave_to(&reaper),
        }
        let mut result = concluded.map_err(our_fault)?;
        if common.is_step {
            result.number = run.number;
            self.conclude_step(&mut result, &streams, on).map_err(our_fault)?;
        }
        // If the stream holds the key, the row's own remark on that is shown in place of this line.
        outcome(&result, (result.exit != 0).then(|| streams[1].lock().last_line()).flatten())
    }

    /// Later prototypes get a step's last line. A step that fails has no result, so it logs its errors.
    fn conclude_step(
        &self,
        result: &mut ProgramResult,
        [stdout, stderr]: &Streams,
        on: &mut Invocation<NodeHost>,
    ) -> io::Result<()> {
        if result.exit == 0 {
            result.values = stdout.lock().values()?.as_ref().map(to_raw_value).transpose()?;
        } else if let end = stderr.lock().end(LOGGED_BYTES)
            && !self.host.key_filter.is_in(end.as_bytes())?
        {
            end.lines().for_each(|line| on.log(line));
        }
        Ok(())
    }

    /// The row's result, with its bundle stored. Without `patterns`, no file is collected.
    fn conclude(
        &self,
        ProcessExit { exit, remark, usage }: ProcessExit,
        streams: &Streams,
        scratch: &Scratch,
        patterns: Option<&[Pattern]>,
        node: &NodeHost,
    ) -> io::Result<ProgramResult> {
        let (mut result, mut streams) =
            (ProgramResult::default(), streams.each_ref().map(Mutex::lock));
        (result.exit, result.peer) = (exit, self.host.peer.clone());
        result.seconds = Some(usage.time.as_millis() as f64 / 1000.0);
        result.peak_bytes = Some(usage.peak_bytes).filter(|&bytes| bytes > 0);
        let (mut bundled, mut losses) = (Vec::new(), Vec::new());
        let mut room = PRINTED_BYTES;
        let inline = [&mut result.stdout, &mut result.stderr];
        for ((name, stream), inline) in STREAMS.into_iter().zip(&mut streams).zip(inline) {
            let length = text::bytes(stream.length());
            losses.extend(stream.cut.iter().map(|why| format!("{name} is cut at {length}: {why}")));
            if stream.length() > 0 && self.host.key_filter.is_in(stream.bytes()?)? {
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
            let pages =
                pack_folder(packer, scratch.path(), &collection.collected, &collection.spare)?;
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
        let collection = CollectedFiles::of(scratch, patterns, &self.host.key_filter);
        collection.report(result);
        collection
    }
}

pub(super) fn outcome(
    result: &ProgramResult,
    last_error: Option<String>,
) -> Result<Outcome, Outcome> {
    let bytes = serde_json::to_vec(result).map_err(malformed)?;
    let output = Payload { blobs: result.pages().collect(), ..bytes.into() };
    Ok(match result.exit {
        0 => Outcome::Output(output),
        _ => Outcome::FailedRow(output, result.reason(last_error)),
    })
}

pub(super) fn malformed(error: impl std::fmt::Display) -> Outcome {
    Outcome::Failed(format!("it is no row of a sweep: {error}"))
}

fn our_fault(error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("this node cannot run programs: {error}"))
}
