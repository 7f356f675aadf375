//! The ABI's imports on a node, for sandboxed and native code alike.

use std::sync::Arc;

use bytes::Bytes;
use taskgrove_cluster::{Invocation, Surroundings};
use taskgrove_protocol::{AttemptId, BlobId, Note, Outcome};
use taskgrove_sdk::{BlobName, Halt, Host};

use super::seat::{News, Seat};
use crate::store::Blobs;

pub(super) struct Imports {
    pub invocation: Invocation<OnNode>,
    /// Why an import ended the call.
    pub halted: Option<Outcome>,
}

pub(super) struct OnNode {
    pub attempt: AttemptId,
    pub blobs: Blobs,
    pub seat: Arc<Seat>,
}

impl Surroundings for OnNode {
    fn read_blob(&mut self, blob: BlobId, offset: u64, buffer: &mut [u8]) -> Result<u64, String> {
        let length = self.blobs.read_at(blob, offset, buffer);
        length.map_err(|error| format!("cannot read blob {blob:.12}: {error}"))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobId, String> {
        let blob = self.blobs.put(Bytes::copy_from_slice(bytes));
        let blob = blob.map_err(|error| format!("cannot store a blob: {error}"))?;
        self.seat.outbox.post(News::Made(self.attempt, blob));
        Ok(blob)
    }

    fn note(&mut self, note: Note) {
        self.seat.outbox.post(News::Noted(note));
    }
}

impl Imports {
    /// Every import is a chance to rest, and to stop native code.
    fn import<T>(
        &mut self,
        import: impl FnOnce(&mut Invocation<OnNode>) -> Result<T, Outcome>,
    ) -> Result<T, Halt> {
        let result = import(&mut self.invocation).map_err(|outcome| {
            self.halted = Some(outcome);
            Halt
        });
        let seat = &self.invocation.surroundings.seat;
        seat.rest();
        if seat.stop.is_stopped() { Err(Halt) } else { result }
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
