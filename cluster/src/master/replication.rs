//! Keeps every blob that matters on two nodes, and supplies the workers with those that they lack.

use taskgrove_protocol::limits::FETCHES;
use taskgrove_protocol::{BlobId, JobId, Path, PeerId, Record, TaskProgress, TaskResult};

use super::Master;
use super::parts::blobs::NewResult;
use super::parts::jobs::TaskState;
use super::parts::requests::{Awaited, Stage};
use crate::host::Host;

impl Master {
    pub(super) fn on_holding(&mut self, host: &mut Host, node: PeerId, blobs: Vec<BlobId>) {
        self.workers.on_fetched(host.now, node);
        for job in self.blobs.on_holding(node, blobs) {
            self.jobs[job].missing = None;
        }
        self.blobs.order_backlog(host, &self.workers, 1);
        self.placements.upload(host, &self.workers, &self.blobs, node);
    }

    /// A job whose blob is nowhere waits, and meanwhile holds no peer's threads.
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
                remade.extend(self.on_blob_lost(job, blob));
            }
        }
    }

    /// A blob that only undecided results speak of can be made again. Returns those results' blobs.
    fn on_blob_lost(&mut self, id: JobId, blob: BlobId) -> Vec<BlobId> {
        let Some(job) = self.jobs.get_mut(id) else { return Vec::new() };
        let (undecided, remade) = self.verifier.on_blob_lost(id, blob);
        if undecided.is_empty() {
            self.blobs.block(id, *job.missing.get_or_insert(blob));
        }
        for path in self.revoke_below(id, &Path::root()).into_iter().chain(undecided) {
            self.requeue(id, &path);
        }
        remade
    }

    /// Records a result once its blobs are on enough nodes.
    pub(super) fn accept_when_safe(&mut self, host: &mut Host, new: NewResult) {
        if self.is_replicated(&new.result) {
            return self.accept(host, new);
        }
        if !matches!(new.result.progress, TaskProgress::Saved { .. }) {
            self.jobs[new.result.job].tree.set_state(&new.result.path, TaskState::Done);
        }
        self.blobs.order_copies(host, &self.workers, new.result.blobs());
        self.blobs.hold(new);
    }

    fn is_replicated(&self, result: &TaskResult) -> bool {
        result.blobs().into_iter().all(|blob| self.blobs.is_safe(blob, &self.workers))
    }

    fn accept(&mut self, host: &mut Host, NewResult { result, call }: NewResult) {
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
            if new.result.blobs().into_iter().any(|blob| self.blobs.copies(blob) == 0)
                || host.ledger.discredited(provenance).next().is_some()
            {
                if job.tree.state(path) == Some(TaskState::Done) {
                    job.tree.set_state(path, TaskState::Leased);
                }
                self.requeue(id, path);
            } else if self.is_replicated(&new.result) {
                self.accept(host, new);
            } else {
                self.blobs.hold(new);
            }
        }
    }

    /// A node drops an order that it has no room for. So orders are repeated every heartbeat until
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
}
