//! One call of `compute`, from its request to its report. The instance itself is the script's.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use taskgrove_cluster::{CallHost, Instant, Invocation};
use taskgrove_protocol::limits::{
    LOG_CAP_BYTES, VOLUNTEER_BLOB_BYTES, VOLUNTEER_UPLOAD_BYTES, WASM_LINE_BYTES,
};
use taskgrove_protocol::{AttemptId, BlobId, Body, Limits, Note, Outcome, Task, abi};

use super::Command;
use crate::messages::FromWorker;
use crate::program::{MEMORY_CAP_BYTES, MemoryLimitError, PAGE_BYTES, Program, limit_memory};

const CAPS: Limits = Limits {
    memory_bytes: MEMORY_CAP_BYTES,
    time: Duration::MAX,
    output_bytes: VOLUNTEER_BLOB_BYTES,
    log_bytes: LOG_CAP_BYTES,
};

/// A call may post this many notes at once, and then one for each [`NOTE_INTERVAL`].
/// Without a limit, a tight loop could bury the page in messages.
const NOTE_BURST: u32 = 32;
const NOTE_INTERVAL: Duration = Duration::from_millis(5);

/// One of the ABI's imports. What it points to comes as the event's bytes.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Import {
    /// `log`.
    Log,
    /// `progress`. JSON has no NaN.
    Progress(Option<f64>),
    /// `checkpoint_save`.
    SaveCheckpoint,
    /// `checkpoint_load`.
    LoadCheckpoint,
    /// `blob_write`.
    WriteBlob,
    /// `blob_read`, with its offset and its buffer's capacity.
    ReadBlob(u64, usize),
    /// Asks for a WASI program's module, held to the call's memory.
    LimitMemory,
}

/// How a call ended.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CallEnd {
    /// The call replied, and the event's bytes are the reply.
    Replied,
    /// An import was answered with [`Command::Halt`].
    Halted,
    /// The call's request did not fit.
    OutOfMemory,
    /// The prototype's functions nested too deeply.
    StackOverflow,
    /// The call broke the ABI in this way.
    Violated(String),
    /// The call trapped with this message, when its memory had this many bytes.
    Trapped(String, u64),
}

pub struct RunningCall {
    invocation: Invocation<WorkerHost>,
    /// Why an import ended the call, if one did.
    halted: Option<Outcome>,
    /// When the call began, or the rest that came before it.
    since: Instant,
    notes_posted: u32,
    /// The call in the interpreter, while the browser's own engine has it.
    pub interpreted: Option<(Command, Bytes)>,
}

struct WorkerHost {
    attempt: AttemptId,
    blobs: BTreeMap<BlobId, Bytes>,
    made: Vec<FromWorker>,
    note: Option<Note>,
    percent: Option<u8>,
}

impl RunningCall {
    pub fn new(since: Instant, task: &Task, held: &BTreeMap<BlobId, Bytes>) -> Self {
        let blobs =
            task.blobs().filter_map(|blob| Some((blob, held.get(&blob)?.clone()))).collect();
        let worker = WorkerHost {
            attempt: task.attempt,
            blobs,
            made: Vec::new(),
            note: None,
            percent: None,
        };
        Self {
            invocation: Invocation::new(task, CAPS, worker),
            halted: None,
            since,
            notes_posted: 0,
            interpreted: None,
        }
    }

    /// How `task` ends when its Worker has to be ended.
    pub fn out_of_time(task: &Task) -> Outcome {
        Self::new(Instant::default(), task, &BTreeMap::new()).invocation.out_of_time()
    }

    /// The command that makes the call.
    pub fn begin(&mut self, task: &Task, cpu_percent: u8) -> Result<(Command, Bytes), Outcome> {
        if !task.call.is_compute() {
            return Err(Outcome::Exhausted("a browser neither divides nor merges".to_owned()));
        }
        // A program may go on after it is refused memory, and a browser does not tell of that.
        if matches!(task.body, Body::Wasi(_)) && self.invocation.is_memory_capped() {
            return Err(self.invocation.out_of_memory());
        }
        let script = task.body.prototype().and_then(|prototype| prototype.script.as_ref());
        let script = script.map(|script| self.invocation.script_request(script)).transpose()?;
        let request = self.invocation.request(&task.call)?;
        let seed = abi::seed(&request, task.salt).to_string();
        let script_bytes = script.as_ref().map(Vec::len);
        let command =
            Command::Call { program: Program::of(task)?, script_bytes, seed: seed.clone() };
        let call = (command, [&script.unwrap_or_default()[..], &request].concat().into());
        let Body::NativeScript(_, bundle) = &task.body else { return Ok(call) };
        let Some(bundle) = self.invocation.host.blobs.get(bundle) else { return Ok(call) };
        self.interpreted = Some(call);
        let command = Command::CallNative { bundle_bytes: bundle.len(), seed, cpu_percent };
        Ok((command, [bundle, &request[..]].concat().into()))
    }

    pub fn import(&mut self, import: Import, bytes: &[u8]) -> (Command, Bytes) {
        match self.serve(import, bytes) {
            Ok((length, bytes)) => (Command::Return { length }, bytes),
            Err(outcome) => {
                self.halted = Some(outcome);
                (Command::Halt, Bytes::new())
            }
        }
    }

    /// Gives the length and the bytes of a [`Command::Return`].
    fn serve(&mut self, import: Import, bytes: &[u8]) -> Result<(i64, Bytes), Outcome> {
        let invocation = &mut self.invocation;
        match import {
            Import::Log => {
                let line = &bytes[..bytes.len().min(WASM_LINE_BYTES)];
                invocation.log(&String::from_utf8_lossy(line));
            }
            Import::Progress(fraction) => invocation.progress(fraction.unwrap_or(f64::NAN)),
            Import::SaveCheckpoint => invocation.save_checkpoint(bytes)?,
            Import::LoadCheckpoint => {
                if let Some(checkpoint) = invocation.load_checkpoint() {
                    return Ok((checkpoint.len() as i64, checkpoint.to_vec().into()));
                }
            }
            Import::WriteBlob => {
                let name = invocation.write_blob(bytes)?.name();
                return Ok((name.len() as i64, name.to_vec().into()));
            }
            Import::LimitMemory => {
                let pages = (invocation.limits.memory_bytes / PAGE_BYTES) as u32;
                let wasm = limit_memory(bytes, pages).map_err(MemoryLimitError::outcome)?;
                return Ok((wasm.len() as i64, wasm.into()));
            }
            Import::ReadBlob(offset, capacity) => {
                let length = invocation.read_blob(bytes, offset, &mut [])?;
                let mut part = vec![0; length.saturating_sub(offset).min(capacity as u64) as usize];
                invocation.read_blob(bytes, offset, &mut part)?;
                return Ok((length as i64, part.into()));
            }
        }
        Ok((-1, Bytes::new()))
    }

    /// Blobs go first, since a checkpoint may name them.
    pub fn drain_messages(&mut self, now: Instant, outbox: &mut Vec<FromWorker>) {
        let worker = &mut self.invocation.host;
        outbox.append(&mut worker.made);
        let is_allowed =
            NOTE_INTERVAL * self.notes_posted.saturating_sub(NOTE_BURST) <= now - self.since;
        if let Some(note) = worker.note.take_if(|_| is_allowed) {
            self.notes_posted += 1;
            outbox.push(FromWorker::Noted(note));
        }
    }

    pub fn outcome(&mut self, end: CallEnd, reply: &[u8]) -> Outcome {
        let invocation = &mut self.invocation;
        self.halted.take().unwrap_or_else(|| match end {
            CallEnd::Replied if reply.len() as u64 <= invocation.reply_bytes() => {
                invocation.outcome(reply).unwrap_or_else(|outcome| outcome)
            }
            CallEnd::Replied => invocation.too_much_output(),
            CallEnd::Halted => unreachable!("a halt leaves its reason"),
            CallEnd::OutOfMemory => invocation.out_of_memory(),
            CallEnd::StackOverflow => Outcome::Exhausted(
                "the prototype overflowed its stack; look for a recursion that never ends"
                    .to_owned(),
            ),
            CallEnd::Violated(how) => Outcome::Failed(format!("the prototype crashed: {how}")),
            // A browser does not tell whether it refused more memory, so no trap is certain to
            // happen on other peers too.
            CallEnd::Trapped(_, bytes) if bytes > invocation.limits.memory_bytes / 2 => {
                invocation.out_of_memory()
            }
            CallEnd::Trapped(how, _) => Outcome::Exhausted(format!(
                "the prototype crashed ({how}), or ran out of memory; see --memory"
            )),
        })
    }

    pub fn end(mut self, now: Instant, outcome: Outcome, outbox: &mut Vec<FromWorker>) {
        let worker = &mut self.invocation.host;
        outbox.append(&mut worker.made);
        outbox.extend(worker.note.take().map(FromWorker::Noted));
        outbox.push(FromWorker::Ran(self.invocation.report(outcome, now - self.since)));
    }
}

impl CallHost for WorkerHost {
    fn read_blob(&mut self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> Result<u64, String> {
        let bytes =
            self.blobs.get(&blob).ok_or_else(|| format!("blob {blob:.12} is not at hand"))?;
        let rest = &bytes[offset.min(bytes.len() as u64) as usize..];
        let fitting = rest.len().min(buffer.len());
        buffer[..fitting].copy_from_slice(&rest[..fitting]);
        Ok(bytes.len() as u64)
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobId, String> {
        if bytes.len() as u64 > VOLUNTEER_UPLOAD_BYTES {
            return Err(format!(
                "a blob of {} bytes is more than a volunteer may send",
                bytes.len()
            ));
        }
        let (blob, bytes) = (BlobId::of(bytes), Bytes::copy_from_slice(bytes));
        if self.blobs.insert(blob, bytes.clone()).is_none() {
            self.made.push(FromWorker::Made(self.attempt, bytes));
        }
        Ok(blob)
    }

    fn note(&mut self, note: Note) {
        if note.checkpoint.is_none() && note.percent == self.percent {
            return;
        }
        self.percent = note.percent.or(self.percent);
        match &mut self.note {
            Some(earlier) => earlier.update(note),
            None => self.note = Some(note),
        }
    }
}
