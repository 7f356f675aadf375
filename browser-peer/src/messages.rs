//! What the page and its Workers say to each other, in batches that the scripts only carry.

use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskgrove_protocol::{AttemptId, BlobId, Note, Report, Task, frame};

/// A message from the page to a Worker.
#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    Keep(BlobId, Bytes),
    Discard(BlobId),
    /// Queues a task. Its blobs and its program came before.
    Run(Box<Task>),
    /// Takes tasks out of the queue, if they are still there.
    Withdraw(Vec<AttemptId>),
    /// The share of the time to work, in percent.
    Throttle(u8),
}

/// A message from a Worker to the page.
#[derive(Serialize, Deserialize)]
pub enum FromWorker {
    /// A call has begun. The Worker hears nothing until it ends.
    Started(AttemptId),
    /// The call is about to rest, which is not held against its time limit.
    Resting(Duration),
    Noted(Note),
    Made(AttemptId, Bytes),
    Ran(Report),
    /// The call could not start, for want of room, and the Worker has dropped its queue.
    NoRoom,
}

/// Empties `batch` into one message, unless there is nothing to say.
pub fn encode_batch<T: Serialize>(batch: &mut Vec<T>) -> Option<Bytes> {
    (!batch.is_empty()).then(|| frame::encode(&std::mem::take(batch)).into())
}

pub fn decode_batch<T: DeserializeOwned>(message: &[u8]) -> Vec<T> {
    frame::decode(message).expect("both ends are instances of one module")
}
