//! Moves a volunteer's blobs, a few chunks at a time, so that heartbeats get through between them.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use taskgrove_protocol::limits::{CHUNK_BYTES, CHUNK_WINDOW, VOLUNTEER_BLOB_BYTES};
use taskgrove_protocol::volunteer::{Chunk, FromVolunteer};
use taskgrove_protocol::{AttemptId, BlobId, FromWorker};

use super::{Output, Volunteer};
use crate::Instant;

const CHUNK: u64 = CHUNK_BYTES as u64;

#[derive(Default)]
pub(super) struct Downloads {
    /// The blobs at hand, each with when a task last named it, and its length.
    held: BTreeMap<BlobId, (Instant, u64)>,
    /// One at a time.
    current: Option<Download>,
}

struct Download {
    blob: BlobId,
    /// None while the driver looks for it.
    chunks: Option<BTreeMap<u64, Bytes>>,
    /// The offset up to which chunks have been asked for.
    asked: u64,
}

impl Downloads {
    pub fn has(&self, blob: BlobId) -> bool {
        self.held.contains_key(&blob)
    }

    pub fn touch(&mut self, now: Instant, blob: BlobId) {
        self.held.entry(blob).and_modify(|held| held.0 = now);
    }

    pub fn abandon(&mut self) {
        self.current = None;
    }
}

impl Volunteer {
    pub(super) fn download(&mut self) {
        if self.downloads.current.is_none()
            && let Some(&blob) = self.worker.lacking(|blob| self.downloads.has(blob)).keys().next()
        {
            self.downloads.current = Some(Download { blob, chunks: None, asked: 0 });
            self.outputs.push_back(Output::Recall(blob));
        }
    }

    pub(super) fn on_recalled(&mut self, now: Instant, blob: BlobId, bytes: Option<Bytes>) {
        let is_awaited =
            |download: &&mut Download| download.blob == blob && download.chunks.is_none();
        let Some(download) = self.downloads.current.as_mut().filter(is_awaited) else { return };
        if let Some(bytes) = bytes.filter(|bytes| BlobId::of(bytes) == blob) {
            return self.keep(now, blob, bytes);
        }
        (download.chunks, download.asked) = (Some(BTreeMap::new()), CHUNK);
        self.send(&FromVolunteer::Want(blob, 0));
    }

    /// Chunks may come in any order.
    pub(super) fn on_chunk(&mut self, now: Instant, chunk: &Chunk) {
        let Chunk { blob, length, offset, .. } = *chunk;
        let download = self.downloads.current.as_mut().filter(|download| download.blob == blob);
        let Some(Download { chunks: Some(chunks), asked, .. }) = download else { return };
        chunks.insert(offset, chunk.bytes.clone());
        let received = chunks.len() as u64 * CHUNK;
        if length > VOLUNTEER_BLOB_BYTES {
            self.give_up_on(now, blob);
        } else if received < length {
            let window_end = length.min(received + CHUNK * CHUNK_WINDOW as u64);
            let offsets: Vec<_> = (*asked..window_end).step_by(CHUNK_BYTES).collect();
            *asked += offsets.len() as u64 * CHUNK;
            offsets.into_iter().for_each(|offset| self.send(&FromVolunteer::Want(blob, offset)));
        } else {
            match std::mem::take(chunks).into_values().collect::<Vec<_>>().concat() {
                bytes if BlobId::of(&bytes) == blob => self.keep(now, blob, bytes.into()),
                _ => self.give_up_on(now, blob),
            }
        }
    }

    pub(super) fn give_up_on(&mut self, now: Instant, blob: BlobId) {
        if self.downloads.current.take_if(|download| download.blob == blob).is_some() {
            self.worker.on_blob_unobtainable(now, blob);
        }
    }

    /// Makes room by dropping what has gone unused for longest, unless a task still needs it.
    fn keep(&mut self, now: Instant, blob: BlobId, bytes: Bytes) {
        let held = &mut self.downloads.held;
        held.insert(blob, (now, bytes.len() as u64));
        while held.values().map(|held| held.1).sum::<u64>() > VOLUNTEER_BLOB_BYTES
            && let Some(horizon) = self.worker.oldest_grant()
            && let Some((&oldest, _)) =
                held.iter().filter(|(_, held)| held.0 < horizon).min_by_key(|(_, held)| held.0)
        {
            held.remove(&oldest);
            self.outputs.push_back(Output::Discard(oldest));
        }
        self.downloads.current = None;
        self.outputs.push_back(Output::Keep(blob, bytes));
        self.worker.on_blob_stored(now, |blob| self.downloads.has(blob));
    }
}

/// What the worker has to say, each word behind the blobs that were made before it.
#[derive(Default)]
pub(super) struct Uploads {
    queue: VecDeque<Upload>,
    /// How much of the first blob has been sent, once any has.
    sent: Option<usize>,
    unanswered: usize,
}

enum Upload {
    Blob(AttemptId, BlobId, Bytes),
    Word(FromWorker),
}

impl Uploads {
    pub fn push_blob(&mut self, attempt: AttemptId, bytes: Bytes) {
        self.queue.push_back(Upload::Blob(attempt, BlobId::of(&bytes), bytes));
    }

    pub fn push_word(&mut self, word: FromWorker) {
        self.queue.push_back(Upload::Word(word));
    }

    /// Sends no more of the blobs of attempts that have come to nothing.
    pub fn abandon(&mut self, is_void: impl Fn(AttemptId) -> bool) {
        let is_void =
            |upload: &Upload| matches!(upload, Upload::Blob(attempt, ..) if is_void(*attempt));
        // The first stays until its chunks are answered.
        let begun = self.sent.and_then(|_| self.queue.pop_front());
        self.queue.retain(|upload| !is_void(upload));
        if let Some(begun) = begun {
            self.sent = if is_void(&begun) { Some(usize::MAX) } else { self.sent };
            self.queue.push_front(begun);
        }
    }

    pub fn on_took(&mut self, is_wanted: bool) {
        self.unanswered = self.unanswered.saturating_sub(1);
        if !is_wanted {
            self.sent = self.sent.and(Some(usize::MAX));
        }
    }

    pub fn poll(&mut self) -> Option<FromVolunteer> {
        loop {
            let Upload::Blob(attempt, blob, bytes) = self.queue.front()? else {
                let Upload::Word(word) = self.queue.pop_front()? else { return None };
                return Some(FromVolunteer::Worker(word));
            };
            if self.sent.is_none_or(|sent| sent < bytes.len()) {
                let start =
                    Some(self.sent.unwrap_or(0)).filter(|_| self.unanswered < CHUNK_WINDOW)?;
                let part = bytes.slice(start..bytes.len().min(start + CHUNK_BYTES));
                (self.sent, self.unanswered) = (Some(start + part.len()), self.unanswered + 1);
                let chunk = Chunk {
                    blob: *blob,
                    length: bytes.len() as u64,
                    offset: start as u64,
                    bytes: part,
                };
                return Some(FromVolunteer::Put(*attempt, chunk));
            } else if self.unanswered > 0 {
                return None;
            }
            self.queue.pop_front();
            self.sent = None;
        }
    }
}
