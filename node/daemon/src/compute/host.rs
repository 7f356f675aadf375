//! What a running task may ask of this process: the ABI's imports, for sandboxed and native code alike.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use taskgrove_cluster::{CallHost, Invocation};
use taskgrove_machine::Blobs;
use taskgrove_protocol::{AttemptId, BlobId, Note, Outcome};
use taskgrove_sdk::{BlobName, Halt, Host};

use super::slot::{PoolEvent, Slot};

/// What kind of peer a runner is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunnerMode {
    Node,
    /// A volunteer sends the blobs that tasks make away, and keeps none.
    Volunteer,
    /// A dry run is told of each call's first checkpoint only, which leaves the most to do on resuming.
    DryRun,
}

/// What a launcher gives back: the call, what came of it, and how long it took.
pub(super) type Ended = (Invocation<NodeHost>, Outcome, Duration);

pub(super) struct Imports {
    pub invocation: Invocation<NodeHost>,
    /// Why an import ended the call.
    pub halted: Option<Outcome>,
}

/// What one call may use of this process: its blobs, and its thread's slot.
pub(super) struct NodeHost {
    attempt: AttemptId,
    mode: RunnerMode,
    pub blobs: Blobs,
    pub slot: Arc<Slot>,
    /// On a volunteer, where the blobs that this call makes are kept until it ends.
    scratch: Option<Blobs>,
    /// Whether this call has noted a checkpoint.
    has_checkpoint: bool,
    /// The blobs that this call has found to be whole.
    checked: HashSet<BlobId>,
    /// A blob that this call cannot go on without, and that another node must supply.
    pub lost: Option<BlobId>,
}

impl NodeHost {
    pub fn new(attempt: AttemptId, mode: RunnerMode, blobs: Blobs, slot: Arc<Slot>) -> Self {
        Self {
            attempt,
            mode,
            blobs,
            slot,
            scratch: (mode == RunnerMode::Volunteer).then(Blobs::in_memory),
            has_checkpoint: false,
            checked: HashSet::new(),
            lost: None,
        }
    }

    /// Notes whether `read` failed for want of a good copy of `blob`.
    pub fn note_if_lost<T>(&mut self, blob: BlobId, read: io::Result<T>) -> io::Result<T> {
        read.inspect_err(|error| self.lost = self.blobs.has_lost(blob, error).then_some(blob))
    }

    fn read_stored(&mut self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> io::Result<u64> {
        if self.checked.insert(blob) {
            self.blobs.check(blob)?;
        }
        self.blobs.read_at(blob, offset, buffer)
    }
}

impl CallHost for NodeHost {
    fn read_blob(&mut self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> Result<u64, String> {
        let made = self.scratch.as_ref().and_then(|made| made.read_at(blob, offset, buffer).ok());
        let length = made.map_or_else(|| self.read_stored(blob, offset, buffer), Ok);
        self.note_if_lost(blob, length)
            .map_err(|error| format!("cannot read blob {blob:.12}: {error}"))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobId, String> {
        let bytes = Bytes::copy_from_slice(bytes);
        let blob = self.scratch.as_ref().unwrap_or(&self.blobs).put(bytes.clone());
        let blob = blob.map_err(|error| format!("cannot store a blob: {error}"))?;
        self.slot.outbox.post(match self.scratch {
            Some(_) => PoolEvent::Made(self.attempt, bytes),
            None => PoolEvent::Stored(blob),
        });
        Ok(blob)
    }

    fn note(&mut self, note: Note) {
        if self.mode == RunnerMode::DryRun && self.has_checkpoint {
            return;
        }
        self.has_checkpoint |= note.checkpoint.is_some();
        self.slot.outbox.post(PoolEvent::Noted(note));
    }
}

impl Imports {
    /// Every import is a chance to rest, and to stop native code.
    fn import<T>(
        &mut self,
        import: impl FnOnce(&mut Invocation<NodeHost>) -> Result<T, Outcome>,
    ) -> Result<T, Halt> {
        let result = import(&mut self.invocation).map_err(|outcome| {
            self.halted = Some(outcome);
            Halt
        });
        let slot = &self.invocation.host.slot;
        slot.rest();
        if slot.stop.is_stopped() { Err(Halt) } else { result }
    }
}

impl Host for Imports {
    fn log(&mut self, line: &str) -> Result<(), Halt> {
        self.invocation.log(line);
        self.import(|_| Ok(()))
    }

    fn progress(&mut self, fraction: f64) -> Result<(), Halt> {
        self.invocation.progress(fraction);
        self.import(|_| Ok(()))
    }

    fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        self.import(|call| call.save_checkpoint(bytes))
    }

    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        self.import(|call| Ok(call.load_checkpoint().map(<[u8]>::to_vec)))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobName, Halt> {
        self.import(|call| call.write_blob(bytes)).map(BlobId::name)
    }

    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Result<u64, Halt> {
        self.import(|call| call.read_blob(name, offset, buffer))
    }
}
