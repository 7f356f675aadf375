//! Blobs that no online node has: a job waits for them, and then makes again those that it can.

use std::collections::BTreeSet;
use std::time::Duration;

use taskgrove_protocol::limits::LOST_RESULTS;
use taskgrove_protocol::{BlobId, JobId, Path, TaskResult};
use tracing::warn;

use super::Master;
use super::parts::leases::Lease;
use crate::host::Host;
use crate::time::LOST;

impl Master {
    /// A task cannot get `blob`. If only undecided results speak of that, they are made again at
    /// once, and this returns their blobs.
    pub(super) fn on_blob_lost(&mut self, host: &mut Host, id: JobId, blob: BlobId) -> Vec<BlobId> {
        if self.jobs.get(id).is_none() {
            return Vec::new();
        }
        let (undecided, remade) = self.verifier.on_blob_lost(id, blob);
        if undecided.is_empty() {
            self.wait_for_blob(host, id, blob);
        }
        // The job is to hold no threads meanwhile, but a program that has its files must carry on.
        let job = &self.jobs[id];
        let is_spared = |lease: &&Lease| {
            let has_all =
                || job.blobs_for(&lease.path).iter().all(|&it| self.blobs.is_on(it, lease.peer));
            !job.spec.is_pure() && lease.cost.is_some() && has_all()
        };
        let root = Path::root();
        let stalled =
            self.leases.on(id, &root).filter(|it| !is_spared(it)).map(|it| it.path.clone());
        for path in stalled.chain(undecided).collect::<Vec<_>>() {
            self.revoke_below(id, &path);
            self.record_attempts(host, id, &path, |it| it.running_on = None);
            self.requeue(id, &path);
        }
        remade
    }

    /// Starts none of a job's tasks until some node has `blob`.
    pub(super) fn wait_for_blob(&mut self, host: &Host, id: JobId, blob: BlobId) {
        self.blobs.block(id, self.jobs[id].missing.get_or_insert((blob, host.now)).0);
    }

    /// Gives up the results whose blobs have been waited for in vain. What a job was given cannot be
    /// made again, and so is waited for for good.
    pub(super) fn give_up_lost_results(&mut self, host: &mut Host) {
        for id in self.blobs.blocked().collect::<Vec<_>>() {
            let Some(job) = self.jobs.get(id) else { continue };
            let Some((blob, _)) = job.missing.filter(|it| host.now - it.1 >= LOST) else {
                continue;
            };
            let given: BTreeSet<_> = job.spec.blobs().collect();
            if given.contains(&blob) {
                continue;
            } else if job.session.is_some() {
                self.give_up_starved_calls(host, id);
                continue;
            }
            let is_lost = |blob: &BlobId| self.blobs.copies(*blob) == 0 && !given.contains(blob);
            let (root, elapsed) = (Path::root(), job.elapsed(host.now));
            let lost = host.ledger.results(id, &root).filter(|it| it.blobs().iter().any(is_lost));
            let lost: Vec<&TaskResult> = lost.take(LOST_RESULTS).collect();
            let lost_at = lost.iter().map(|result| result.age).fold(elapsed, Duration::max);
            let lost: Vec<_> = lost.into_iter().map(|result| result.path.clone()).collect();
            warn!(
                "job {id} computes {} of its results again, since no node has their data",
                lost.len()
            );
            self.invalidate(host, id, |it| {
                it.lost_at = lost_at.max(it.lost_at).saturating_add(Duration::from_nanos(1));
                it.lost = lost;
            });
        }
    }
}
