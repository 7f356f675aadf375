//! Knows which node has which blob, and keeps every blob that matters on two of them.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::limits::{ADDRESSES, BLOB_COPIES, FETCHES};
use taskgrove_protocol::{BlobId, FromMaster, JobId, Message, Path, PeerId};

use super::Master;
use super::results::Candidate;
use crate::node::Host;

#[derive(Default)]
pub(super) struct Blobs {
    /// The online nodes that have each blob.
    holders: BTreeMap<BlobId, BTreeSet<PeerId>>,
    /// How often each online node has failed to fetch a blob.
    failures: BTreeMap<PeerId, u64>,
    /// Results whose blobs are not yet on enough nodes.
    parked: Vec<Candidate>,
}

impl Blobs {
    pub fn on_holding(&mut self, peer: PeerId, blobs: Vec<BlobId>) {
        for blob in blobs {
            self.holders.entry(blob).or_default().insert(peer);
        }
    }

    /// A node that drops a blob which it never had has failed to fetch it.
    pub fn on_dropped(&mut self, peer: PeerId, blobs: Vec<BlobId>) {
        for blob in blobs {
            let holders = self.holders.entry(blob).or_default();
            if !holders.remove(&peer) {
                *self.failures.entry(peer).or_default() += 1;
            }
            if holders.is_empty() {
                self.holders.remove(&blob);
            }
        }
    }

    pub fn on_left(&mut self, peer: PeerId) {
        self.failures.remove(&peer);
        self.holders.retain(|_, holders| {
            holders.remove(&peer);
            !holders.is_empty()
        });
    }

    pub fn copies(&self, blob: BlobId) -> usize {
        self.holders.get(&blob).map_or(0, BTreeSet::len)
    }

    fn holders(&self, blob: BlobId) -> impl Iterator<Item = PeerId> {
        self.holders.get(&blob).into_iter().flatten().copied()
    }
}

impl Master {
    /// Whether a blob is on two nodes, if there are two.
    pub(super) fn is_safe(&self, blob: BlobId) -> bool {
        self.blobs.copies(blob) >= BLOB_COPIES.min(self.crew.len())
    }

    pub(super) fn accept_when_safe(&mut self, host: &mut Host, result: Candidate) {
        let blobs = result.step.blobs();
        if blobs.iter().all(|&blob| self.is_safe(blob)) {
            return self.accept(host, result);
        }
        self.order_copies(host, blobs);
        self.blobs.parked.push(result);
    }

    /// A parked result is accepted once its blobs are safe, and made again if one is lost.
    pub(super) fn release_parked(&mut self, host: &mut Host) {
        for result in std::mem::take(&mut self.blobs.parked) {
            let blobs = result.step.blobs();
            if !self.runs.contains_key(&result.step.job) {
                continue;
            } else if blobs.iter().all(|&blob| self.is_safe(blob)) {
                self.accept(host, result);
            } else if blobs.iter().any(|&blob| self.blobs.copies(blob) == 0) {
                self.requeue(result.step.job, result.step.path);
            } else {
                self.blobs.parked.push(result);
            }
        }
        for run in self.runs.values_mut() {
            run.missing.take_if(|blob| self.blobs.copies(*blob) > 0);
        }
    }

    /// Orders are repeated every heartbeat until they are met, so none has to be tracked.
    pub(super) fn replace_copies(&self, host: &mut Host) {
        let submitted = self.pending.iter().flat_map(|request| request.blobs());
        let parked = self.blobs.parked.iter().flat_map(|result| result.step.blobs());
        let recorded = host.ledger.totals().blobs.keys().copied();
        let wanted = submitted.chain(parked).chain(recorded).filter(|&blob| self.can_mend(blob));
        let wanted: Vec<_> = wanted.take(FETCHES * self.crew.len()).collect();
        self.order_copies(host, wanted);
    }

    fn can_mend(&self, blob: BlobId) -> bool {
        self.blobs.copies(blob) > 0 && !self.is_safe(blob)
    }

    pub(super) fn order_copies(&self, host: &mut Host, blobs: impl IntoIterator<Item = BlobId>) {
        for blob in blobs.into_iter().filter(|&blob| self.can_mend(blob)) {
            // The blob's hash ranks the nodes, which spreads copies and repeats the same choice.
            let rank = |peer: &PeerId| BlobId::of(&[blob.0, peer.0].concat());
            let lacks = |peer: &PeerId| self.blobs.holders(blob).all(|holder| holder != *peer);
            let is_full = |peer: &PeerId| self.disk_fault(host, *peer).is_some();
            let failures = |peer: &PeerId| self.blobs.failures.get(peer);
            let keepers = self.crew.keys().copied().filter(lacks);
            if let Some(keeper) =
                keepers.min_by_key(|peer| (is_full(peer), failures(peer), rank(peer)))
            {
                self.order_fetch(host, keeper, blob);
            }
        }
    }

    /// A job whose blob is nowhere waits, and meanwhile holds no peer's threads.
    pub(super) fn on_lacking(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        needs: Vec<(JobId, BlobId)>,
    ) {
        for (job, blob) in needs {
            if self.blobs.copies(blob) > 0 {
                self.order_fetch(host, peer, blob);
            } else if let Some(run) = self.runs.get_mut(&job) {
                run.missing = Some(blob);
                for path in self.revoke_below(job, &Path::root()) {
                    self.requeue(job, path);
                }
            }
        }
    }

    fn order_fetch(&self, host: &mut Host, peer: PeerId, blob: BlobId) {
        let mut holders: Vec<_> = self.blobs.holders(blob).collect();
        host.rng.shuffle(&mut holders);
        holders.truncate(ADDRESSES);
        host.send(self.crew[&peer].link, Message::Master(FromMaster::Fetch { blob, holders }));
    }
}
