//! Sends what a volunteer's worker has to say, each message behind the blobs that were made before it.

use std::collections::VecDeque;

use bytes::Bytes;
use taskgrove_protocol::limits::{CHUNK_BYTES, CHUNK_WINDOW};
use taskgrove_protocol::volunteer::{Chunk, FromVolunteer};
use taskgrove_protocol::{AttemptId, BlobId, FromWorker};

#[derive(Default)]
pub(super) struct Uploads {
    queue: VecDeque<Upload>,
    /// The blob that has been begun. Nothing else is sent until all its chunks are answered.
    current: Option<Sending>,
    unanswered: usize,
}

enum Upload {
    Blob(Sending),
    SchedulerOutput(FromWorker),
}

struct Sending {
    attempt: AttemptId,
    blob: BlobId,
    length: u64,
    /// What has yet to be sent, unless there is no more to send.
    rest: Option<Bytes>,
}

impl Uploads {
    pub fn push_blob(&mut self, attempt: AttemptId, bytes: Bytes) {
        let (blob, length) = (BlobId::of(&bytes), bytes.len() as u64);
        self.queue.push_back(Upload::Blob(Sending { attempt, blob, length, rest: Some(bytes) }));
    }

    pub fn push_message(&mut self, message: FromWorker) {
        self.queue.push_back(Upload::SchedulerOutput(message));
    }

    /// Sends no more of the blobs of attempts that have come to nothing.
    pub fn abandon(&mut self, is_void: impl Fn(AttemptId) -> bool) {
        self.queue.retain(|upload| !matches!(upload, Upload::Blob(blob) if is_void(blob.attempt)));
        if let Some(current) = self.current.as_mut().filter(|current| is_void(current.attempt)) {
            current.rest = None;
        }
    }

    pub fn on_took(&mut self, is_wanted: bool) {
        self.unanswered = self.unanswered.saturating_sub(1);
        if let Some(current) = self.current.as_mut().filter(|_| !is_wanted) {
            current.rest = None;
        }
    }

    pub fn poll(&mut self) -> Option<FromVolunteer> {
        self.current.take_if(|current| current.rest.is_none() && self.unanswered == 0);
        let current = match &mut self.current {
            Some(_) if self.unanswered >= CHUNK_WINDOW => return None,
            Some(current) => current,
            None => match self.queue.pop_front()? {
                Upload::SchedulerOutput(message) => return Some(FromVolunteer::Worker(message)),
                Upload::Blob(next) => self.current.insert(next),
            },
        };
        let chunk = current.next_chunk()?;
        self.unanswered += 1;
        Some(FromVolunteer::Put(current.attempt, chunk))
    }
}

impl Sending {
    /// The next chunk to send. Even an empty blob has one.
    fn next_chunk(&mut self) -> Option<Chunk> {
        let mut rest = self.rest.take()?;
        let offset = self.length - rest.len() as u64;
        let bytes = rest.split_to(rest.len().min(CHUNK_BYTES));
        self.rest = Some(rest).filter(|rest| !rest.is_empty());
        Some(Chunk { blob: self.blob, length: self.length, offset, bytes })
    }
}
