//! One call of a prototype, as every kind of peer makes it: the request, what the imports may do,
//! and the reply. The peer supplies only the engine and somewhere to keep blobs.

use std::collections::BTreeSet;
use std::time::Duration;

use taskgrove_protocol::abi::{self, Reply};
use taskgrove_protocol::limits::{FAN_OUT, INLINE_BYTES, LEAST_BLOB_BYTES};
use taskgrove_protocol::{
    AttemptId, BlobId, Call, Child, Limits, Note, Outcome, Oversized, Payload, Report, Script,
    Split, Task,
};

const MIB: f64 = (1 << 20) as f64;

/// What a call needs of the peer that it runs on. An error names the fault.
pub trait CallHost {
    /// Copies what fits of a blob from `offset` on, and returns the blob's whole length.
    fn read_blob(&mut self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> Result<u64, String>;

    /// Stores a blob.
    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobId, String>;

    /// Passes news of the call on to the master.
    fn note(&mut self, note: Note);
}

/// A call in progress. An `Err` from any method is how the call ends.
pub struct Invocation<S> {
    /// The peer.
    pub host: S,
    /// The job's limits, held to the peer's.
    pub limits: Limits,
    /// The limits that the job asked for.
    asked: Limits,
    attempt: AttemptId,
    is_compute: bool,
    /// See [`Task::is_part`].
    is_part: bool,
    checkpoint: Option<Payload>,
    /// The blobs that the call was given or has written.
    readable: BTreeSet<BlobId>,
    written_bytes: u64,
    log: String,
    is_log_cut: bool,
}

impl<S: CallHost> Invocation<S> {
    /// Begins `task` on a peer that allows no more than `caps`.
    pub fn new(task: &Task, caps: Limits, host: S) -> Self {
        let given = task.call.payloads().chain(&task.checkpoint);
        Self {
            host,
            limits: task.limits.within(caps),
            asked: task.limits,
            attempt: task.attempt,
            is_compute: task.call.is_compute(),
            is_part: task.is_part,
            checkpoint: task.checkpoint.clone(),
            readable: given.flat_map(|payload| &payload.blobs).copied().collect(),
            written_bytes: 0,
            log: String::new(),
            is_log_cut: false,
        }
    }

    /// What the function is to be given.
    pub fn request(&mut self, call: &Call) -> Result<Vec<u8>, Outcome> {
        let (state, outputs) = match call {
            Call::Divide(input)
            | Call::Compute(input)
            | Call::Solve(input)
            | Call::GiveUp(input) => {
                return self.unpack(input);
            }
            Call::Validate { input, output } => {
                let mut request = Vec::new();
                abi::put_bytes(&mut request, &self.unpack(input)?);
                abi::put_bytes(&mut request, &self.unpack(output)?);
                return Ok(request);
            }
            Call::Merge { state, outputs } => (state, outputs),
            Call::Fused { .. } => {
                return Err(Outcome::Exhausted("only a node takes fused tasks".to_owned()));
            }
        };
        let mut request = Vec::new();
        abi::put_bytes(&mut request, &self.unpack(state)?);
        abi::put_length(&mut request, outputs.len());
        for output in outputs {
            abi::put_bytes(&mut request, &self.unpack(output)?);
            self.check_memory(request.len() as u64)?;
        }
        Ok(request)
    }

    /// What an interpreter is to be given first.
    pub fn script_request(&mut self, script: &Script) -> Result<Vec<u8>, Outcome> {
        let mut request = Vec::new();
        abi::put_bytes(&mut request, script.file.as_bytes());
        abi::put_bytes(&mut request, &self.read_whole(&[script.source])?);
        Ok(request)
    }

    /// The import `log`.
    pub fn log(&mut self, line: &str) {
        if self.is_log_cut {
            return;
        }
        let room = (self.limits.log_bytes as usize).saturating_sub(self.log.len());
        self.is_log_cut = line.len() >= room;
        self.log.push_str(&line[..line.floor_char_boundary(room)]);
        self.log.push_str(if self.is_log_cut { "… (the log is cut here)\n" } else { "\n" });
    }

    /// The import `progress`.
    pub fn progress(&mut self, fraction: f64) {
        if self.is_compute && !fraction.is_nan() {
            let percent = Some((fraction.clamp(0.0, 1.0) * 100.0) as u8);
            self.host.note(Note { attempt: self.attempt, percent, checkpoint: None });
        }
    }

    /// The import `checkpoint_save`.
    pub fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Outcome> {
        let blobs = abi::blobs_named(bytes, &self.readable);
        let checkpoint = Payload { blobs, ..bytes.to_vec().into() };
        let too_large =
            |error| Outcome::Failed(format!("{error}; keep a larger checkpoint in a blob"));
        checkpoint.check().map_err(too_large)?;
        if self.is_compute {
            let checkpoint = Some(checkpoint);
            self.host.note(Note { attempt: self.attempt, percent: None, checkpoint });
        }
        Ok(())
    }

    /// The import `checkpoint_load`.
    pub fn load_checkpoint(&self) -> Option<&[u8]> {
        Some(&self.checkpoint.as_ref()?.bytes)
    }

    /// The import `blob_write`.
    pub fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobId, Outcome> {
        self.written_bytes += LEAST_BLOB_BYTES.max(bytes.len() as u64);
        if self.written_bytes > self.limits.output_bytes {
            return Err(self.too_much_output());
        }
        let blob = self.host.write_blob(bytes).map_err(Outcome::Exhausted)?;
        self.readable.insert(blob);
        Ok(blob)
    }

    /// The import `blob_read`. Knowing a blob's name grants nothing, or a task would not be pure.
    pub fn read_blob(
        &mut self,
        name: &[u8],
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<u64, Outcome> {
        let Some(blob) = abi::blob(name).filter(|blob| self.readable.contains(blob)) else {
            let name = String::from_utf8_lossy(name);
            return Err(Outcome::Failed(format!(
                "it read the blob {name:?}, which it was not given"
            )));
        };
        self.host.read_blob(blob, offset, buffer).map_err(Outcome::Exhausted)
    }

    /// How long the reply may be.
    pub fn reply_bytes(&self) -> u64 {
        self.limits.output_bytes.saturating_sub(self.written_bytes)
    }

    /// What the function's reply comes to.
    pub fn outcome(&mut self, reply: &[u8]) -> Result<Outcome, Outcome> {
        let malformed = || Outcome::Failed("its reply does not follow the ABI".to_owned());
        Ok(match Reply::decode(reply, FAN_OUT).ok_or_else(malformed)? {
            Reply::Leaf => Outcome::Leaf,
            Reply::Output(output) if self.is_part => Outcome::Output(self.spill(output)?),
            Reply::Output(output) => Outcome::Output(self.pack(output)?),
            Reply::Pages(pages) if pages.iter().all(|page| self.readable.contains(page)) => {
                Outcome::Output(Payload::paged(pages))
            }
            Reply::Pages(_) => return Err(malformed()),
            Reply::Error(message) => Outcome::Failed(String::from_utf8_lossy(message).into()),
            Reply::Split(_, children) if children.len() > FAN_OUT => {
                Outcome::Failed(Oversized::FanOut.to_string())
            }
            Reply::Split(state, children) => {
                let child = |abi::Child { input, leaf, prototype, after }| {
                    Ok(Child { input: self.pack(input)?, prototype, leaf, after })
                };
                let children = children.into_iter().map(child).collect::<Result<_, Outcome>>()?;
                Outcome::Split(Split { state: self.pack(state)?, children })
            }
        })
    }

    /// Ends the call.
    pub fn report(self, outcome: Outcome, took: Duration) -> Report {
        Report { log: self.log, ..Report::new(self.attempt, outcome, took) }
    }

    /// Whether the peer allows less memory than the job asks for.
    pub fn is_memory_capped(&self) -> bool {
        self.limits.memory_bytes < self.asked.memory_bytes
    }

    /// The call needed more memory than it may have.
    pub fn out_of_memory(&self) -> Outcome {
        let limit = self.limits.memory_bytes as f64 / MIB;
        let advice = advice(self.is_memory_capped(), "--memory");
        Outcome::Exhausted(format!("it ran out of memory at {limit} MiB{advice}"))
    }

    /// The call ran for longer than it may.
    pub fn out_of_time(&self) -> Outcome {
        let limit = self.limits.time.as_secs_f64();
        let advice = advice(self.limits.time < self.asked.time, "--timeout");
        Outcome::Exhausted(format!("it timed out after {limit} s{advice}"))
    }

    /// The call's reply and blobs are larger than they may be.
    pub fn too_much_output(&self) -> Outcome {
        let limit = self.limits.output_bytes as f64 / MIB;
        Outcome::Exhausted(format!(
            "its output, with every blob that it wrote, is over the limit of {limit} MiB; raise --max-output"
        ))
    }

    /// Large bytes travel as a blob, and the prototype never knows.
    fn pack(&mut self, bytes: &[u8]) -> Result<Payload, Outcome> {
        if bytes.len() > INLINE_BYTES {
            return self.spill(bytes);
        }
        Ok(Payload { blobs: abi::blobs_named(bytes, &self.readable), ..bytes.to_vec().into() })
    }

    fn spill(&mut self, bytes: &[u8]) -> Result<Payload, Outcome> {
        let blobs = abi::blobs_named(bytes, &self.readable);
        let blob = self.host.write_blob(bytes).map_err(Outcome::Exhausted)?;
        Ok(Payload::spilled_to(blob, blobs))
    }

    fn unpack(&mut self, payload: &Payload) -> Result<Vec<u8>, Outcome> {
        if payload.is_paged() {
            self.read_whole(payload.pages())
        } else {
            Ok(payload.bytes.to_vec())
        }
    }

    fn read_whole(&mut self, pages: &[BlobId]) -> Result<Vec<u8>, Outcome> {
        let mut bytes = Vec::new();
        for &page in pages {
            let length = self.host.read_blob(page, 0, &mut []).map_err(Outcome::Exhausted)?;
            let start = bytes.len();
            self.check_memory(length.saturating_add(start as u64))?;
            bytes.resize(start + length as usize, 0);
            self.host.read_blob(page, 0, &mut bytes[start..]).map_err(Outcome::Exhausted)?;
        }
        Ok(bytes)
    }

    fn check_memory(&self, bytes: u64) -> Result<(), Outcome> {
        if bytes > self.limits.memory_bytes { Err(self.out_of_memory()) } else { Ok(()) }
    }
}

fn advice(is_capped: bool, flag: &str) -> String {
    if is_capped {
        ", which is all that this peer allows".to_owned()
    } else {
        format!("; raise {flag}")
    }
}
