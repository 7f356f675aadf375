//! Keeps the worker supplied with blobs, and the master informed of which are here.

use taskgrove_protocol::{BlobId, FromWorker, Task, frame};

use super::Node;
use crate::Output;

impl Node {
    pub(super) fn on_blob_stored(&mut self, blob: BlobId) {
        self.local_blobs.on_stored(self.host.now, blob);
        self.tell_master(FromWorker::Holding(vec![blob]));
        self.volunteer_relay.on_blob(&mut self.host, blob, true);
        self.worker.on_blob_stored(self.host.now, |blob| self.local_blobs.has(blob));
        self.ask_for_blobs();
    }

    /// The master is told, so that it can have another node keep the blob.
    pub(super) fn on_fetch_failed(&mut self, blob: BlobId) {
        self.local_blobs.on_fetch_failed(blob);
        self.volunteer_relay.on_blob(&mut self.host, blob, false);
        if !self.local_blobs.has(blob) {
            self.tell_master(FromWorker::Dropped(vec![blob]));
        }
    }

    /// The master then has the copy replaced.
    pub(super) fn on_blob_lost(&mut self, blob: BlobId) {
        if self.local_blobs.remove(blob) {
            self.tell_master(FromWorker::Dropped(vec![blob]));
        }
    }

    pub(super) fn on_starved(&mut self, task: Task) {
        self.worker.on_starved(self.host.now, task, |blob| self.local_blobs.has(blob));
        self.ask_for_blobs();
    }

    /// What tasks wait for goes before copies that are only to be kept.
    pub(super) fn ask_for_blobs(&mut self) {
        let mut lacking = self.worker.lacking(|blob| self.local_blobs.has(blob));
        lacking.extend(self.volunteer_relay.lacking());
        let needs = self.local_blobs.next_needs(lacking);
        match needs.is_empty() {
            true => self.local_blobs.fetch_postponed(&mut self.host),
            false => self.tell_master(FromWorker::Lacking(needs)),
        }
    }

    /// Without a master our records may be behind, and so cannot say what is garbage.
    pub(super) fn discard_blobs(&mut self) {
        if self.master_link().is_some() {
            let mut garbage = self.local_blobs.collect_unwanted(&self.host, self.worker.blobs());
            garbage
                .extend(self.local_blobs.collect_garbage(&self.host, self.requests.first_upload()));
            for blobs in frame::batches(garbage) {
                self.tell_master(FromWorker::Dropped(blobs.clone()));
                self.host.outputs.push_back(Output::Discard(blobs));
            }
        }
    }
}
