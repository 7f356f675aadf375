//! Fetches a volunteer's blobs, a few chunks at a time, so that heartbeats get through between them.

use std::collections::BTreeMap;

use bytes::Bytes;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{CHUNK_BYTES, CHUNK_WINDOW, VOLUNTEER_BLOB_BYTES};
use taskgrove_protocol::volunteer::{Chunk, FromVolunteer};

use super::{Output, Volunteer};
use crate::Instant;

const CHUNK: u64 = CHUNK_BYTES as u64;

#[derive(Default)]
pub(super) struct Downloads {
    /// The blobs at hand, each with when a task last named it, and its length.
    held: BTreeMap<BlobId, (Instant, u64)>,
    /// The one download that is under way.
    current: Option<Download>,
}

struct Download {
    blob: BlobId,
    /// The chunks so far, by offset. There are none while the driver looks for a stored copy.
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
