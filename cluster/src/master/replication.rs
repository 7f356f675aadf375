//! Keeps every blob that matters on two nodes, and supplies the workers with those that they lack.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use taskgrove_protocol::limits::{BLOB_COPIES, FETCHES};
use taskgrove_protocol::{BlobId, FromMaster, JobId, PeerId, Record, TaskResult, frame};

use super::Master;
use super::parts::blobs::NewResult;
use super::parts::jobs::TaskState;
use super::parts::requests::{Awaited, Stage};
use crate::host::Host;

impl Master {
    pub(super) fn on_holding(&mut self, host: &mut Host, node: PeerId, blobs: Vec<BlobId>) {
        self.workers.on_fetched(host.now, node);
        let uploaded = self.blobs.take_announced(&blobs);
        for job in self.blobs.on_holding(node, blobs) {
            self.jobs[job].missing = None;
        }
        self.blobs.order_copies(host, &self.workers, uploaded);
        self.blobs.order_backlog(host, &self.workers, 1);
        self.placements.upload(host, &self.workers, &self.blobs, node);
    }

    /// A node's tasks wait for these blobs.
    pub(super) fn on_lacking(
        &mut self,
        host: &mut Host,
        node: PeerId,
        needs: Vec<(JobId, BlobId)>,
    ) {
        let mut remade = Vec::new();
        for (job, blob) in needs {
            if self.blobs.copies(blob) > 0 {
                self.blobs.order_fetch(host, &self.workers, node, blob);
                self.workers.on_fetching(host.now, node);
            } else if !remade.contains(&blob) {
                remade.extend(self.on_blob_lost(host, job, blob));
            }
        }
    }

    /// Records a result once its blobs are on enough nodes.
    pub(super) fn accept_when_safe(&mut self, host: &mut Host, new: NewResult) {
        if self.is_replicated(&new.result) {
            return self.accept(host, new);
        }
        if !new.result.progress.is_interim() {
            self.jobs[new.result.job].tree.set_state(&new.result.path, TaskState::Done);
        }
        self.blobs.order_copies(host, &self.workers, new.result.blobs());
        self.blobs.hold(new);
    }

    fn is_replicated(&self, result: &TaskResult) -> bool {
        result.blobs().into_iter().all(|blob| self.blobs.is_safe(blob, &self.workers))
    }

    fn accept(&mut self, host: &mut Host, NewResult { result, call }: NewResult) {
        // Within a doubted subtree, a result is void if it rests on a volunteer's from further up.
        if !result.provenance.attestations.is_empty()
            && self.jobs[result.job].invalidations.doubts(&result.path)
            && self.doubt(host, result.job, &result.path)
        {
            return;
        }
        if let Some(call) = call {
            host.record(Record::Call(call));
        }
        self.record(host, Record::Result(result));
    }

    /// A held result is recorded once its blobs are safe. It is made again if one is lost, or if a
    /// volunteer that it rests on is barred.
    pub(super) fn release_replicated(&mut self, host: &mut Host) {
        if !self.blobs.take_changed() {
            return;
        }
        self.requests.wake(Awaited::Blobs);
        for new in self.blobs.take_held() {
            let TaskResult { job: id, ref path, ref provenance, .. } = new.result;
            let Some(job) = self.jobs.get_mut(id) else { continue };
            let lost = new.result.blobs().into_iter().find(|&blob| self.blobs.copies(blob) == 0);
            if lost.is_some() || host.ledger.discredited(provenance).next().is_some() {
                if job.tree.state(path) == Some(TaskState::Done) {
                    job.tree.set_state(path, TaskState::Leased);
                }
                let attempts = job.attempts(&host.ledger, path);
                self.requeue(id, path);
                // A row's node may come back with its result.
                self.on_tried(id, path, attempts);
                // A merge that only passes the blob's name on would give the same result again.
                if let Some(blob) = lost.filter(|blob| {
                    host.ledger.totals().blobs.contains_key(blob) && attempts.serial == 0
                }) {
                    self.wait_for_blob(host, id, blob);
                }
            } else if self.is_replicated(&new.result) {
                self.accept(host, new);
            } else {
                self.blobs.hold(new);
            }
        }
    }

    /// A node may drop an order that it has no room for. So orders are repeated every heartbeat until
    /// they are met, and none has to be tracked.
    pub(super) fn repeat_blob_orders(&mut self, host: &mut Host) {
        let submitted = self.requests.iter().flat_map(|request| request.blobs.iter().copied());
        let held: Vec<_> = self.blobs.held().flat_map(TaskResult::blobs).collect();
        let recorded = host.ledger.totals().blobs.keys().copied();
        self.blobs.set_backlog(&self.workers, submitted.chain(held).chain(recorded));
        self.blobs.order_backlog(host, &self.workers, FETCHES * self.workers.nodes().len());
        for request in self.requests.iter() {
            if let Stage::Fetching(blob, _) = request.stage {
                self.order_fetch_by(host, request.link, blob);
            }
        }
        self.placements.upload_all(host, &self.workers, &self.blobs);
        self.blobs.mark_changed();
    }

    /// Has the nodes remove those of a deleted job's `blobs` that nothing else speaks of.
    pub(super) fn discard_blobs(&self, host: &mut Host, mut blobs: BTreeSet<BlobId>) {
        let submitted = self.requests.iter().flat_map(|request| request.blobs.iter().copied());
        submitted
            .chain(self.blobs.held().flat_map(TaskResult::blobs))
            .for_each(|it| _ = blobs.remove(&it));
        blobs.retain(|blob| !host.ledger.totals().blobs.contains_key(blob));
        for node in self.workers.nodes() {
            let held = blobs.iter().copied().filter(|&blob| self.blobs.is_on(blob, node.id));
            frame::batches(held).for_each(|blobs| node.tell(host, FromMaster::Discard(blobs)));
        }
    }

    /// Where some of the nodes that hold a blob can be reached, unless none does.
    pub(super) fn holders(&self, host: &Host, blob: BlobId) -> Option<Vec<SocketAddr>> {
        let address = |node| self.address(host, node);
        let addresses = self.blobs.holders(blob).filter_map(address).take(BLOB_COPIES);
        (self.blobs.copies(blob) > 0).then(|| addresses.collect())
    }

    /// Where a client can reach an online node.
    pub(super) fn address(&self, host: &Host, node: PeerId) -> Option<SocketAddr> {
        let linked = host.links.get(self.workers.get(node)?.link).map(|it| it.address);
        linked.or_else(|| host.ledger.member(node)?.addresses.first().copied())
    }
}
