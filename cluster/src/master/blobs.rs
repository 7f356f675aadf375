//! Knows which node has which blob, and keeps every blob that matters on two of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::limits::{ADDRESSES, BLOB_COPIES, FETCHES};
use taskgrove_protocol::{BlobId, FromMaster, JobId, Message, Path, PeerId};

use super::Master;
use super::results::Candidate;
use super::run::smooth;
use super::trust::Ballot;
use crate::node::Host;

#[derive(Default)]
pub(super) struct Blobs {
    /// Every blob that an online node has.
    places: BTreeMap<BlobId, Places>,
    /// Results whose blobs are not yet on enough nodes.
    parked: Vec<Candidate>,
    /// Blobs whose copies are ordered one by one as others arrive, the most urgent last.
    backlog: Vec<BlobId>,
    /// How long nodes have lately waited for each blob.
    pub usual_time: Option<Duration>,
}

#[derive(Default)]
struct Places {
    holders: BTreeSet<PeerId>,
    /// How often each node has failed to fetch it, since it was last stored anywhere.
    failures: BTreeMap<PeerId, u64>,
}

impl Blobs {
    fn on_holding(&mut self, peer: PeerId, blobs: Vec<BlobId>) {
        for blob in blobs {
            let places = self.places.entry(blob).or_default();
            places.holders.insert(peer);
            places.failures.clear();
        }
    }

    /// A node that drops a blob which it never had has failed to fetch it.
    pub fn on_dropped(&mut self, peer: PeerId, blobs: Vec<BlobId>) {
        for blob in blobs {
            let Some(places) = self.places.get_mut(&blob) else { continue };
            if !places.holders.remove(&peer) {
                *places.failures.entry(peer).or_default() += 1;
            } else if places.holders.is_empty() {
                self.places.remove(&blob);
            }
        }
    }

    pub fn on_left(&mut self, peer: PeerId) {
        self.places.retain(|_, places| {
            places.holders.remove(&peer);
            places.failures.remove(&peer);
            !places.holders.is_empty()
        });
    }

    pub fn copies(&self, blob: BlobId) -> usize {
        self.places.get(&blob).map_or(0, |places| places.holders.len())
    }

    pub fn failures(&self, blob: BlobId, peer: PeerId) -> u64 {
        self.places.get(&blob).and_then(|places| places.failures.get(&peer)).map_or(0, |&n| n)
    }

    pub fn is_on(&self, blob: BlobId, peer: PeerId) -> bool {
        self.places.get(&blob).is_some_and(|places| places.holders.contains(&peer))
    }

    fn holders(&self, blob: BlobId) -> impl Iterator<Item = PeerId> {
        self.places.get(&blob).into_iter().flat_map(|places| &places.holders).copied()
    }
}

impl Master {
    pub(super) fn on_holding(&mut self, host: &mut Host, peer: PeerId, blobs: Vec<BlobId>) {
        if let Some(worker) = self.workers.get_mut(&peer)
            && let Some(since) = worker.fetching.take()
        {
            worker.supplied = host.now;
            worker.blob_time = Some(smooth(worker.blob_time, host.now - since));
            self.blobs.usual_time = Some(smooth(self.blobs.usual_time, host.now - since));
        }
        self.blobs.on_holding(peer, blobs);
        self.order_backlog(host, 1);
        self.upload(host, peer);
    }

    /// Whether a blob is on two nodes, if there are two.
    pub(super) fn is_safe(&self, blob: BlobId) -> bool {
        let copies = self.blobs.copies(blob);
        copies >= BLOB_COPIES || self.nodes().nth(copies).is_none()
    }

    pub(super) fn accept_when_safe(&mut self, host: &mut Host, result: Candidate) {
        let blobs = result.result.blobs();
        if blobs.iter().all(|&blob| self.is_safe(blob)) {
            return self.accept(host, result);
        }
        self.order_copies(host, blobs);
        self.blobs.parked.push(result);
    }

    /// A parked result is accepted once its blobs are safe, and made again if one is lost, or
    /// if a volunteer that it rests on is barred.
    pub(super) fn release_parked(&mut self, host: &mut Host) {
        for result in std::mem::take(&mut self.blobs.parked) {
            let blobs = result.result.blobs();
            if !self.jobs.contains_key(&result.result.job) {
                continue;
            } else if blobs.iter().any(|&blob| self.blobs.copies(blob) == 0)
                || host.ledger.discredited(&result.result.provenance).next().is_some()
            {
                self.requeue(result.result.job, result.result.path);
            } else if blobs.iter().all(|&blob| self.is_safe(blob)) {
                self.accept(host, result);
            } else {
                self.blobs.parked.push(result);
            }
        }
        for run in self.jobs.values_mut() {
            run.missing.take_if(|blob| self.blobs.copies(*blob) > 0);
        }
    }

    /// Orders are repeated every heartbeat until they are met, so none has to be tracked.
    pub(super) fn replace_copies(&mut self, host: &mut Host) {
        let submitted = self.pending.iter().flat_map(|request| request.blobs.iter().copied());
        let parked = self.blobs.parked.iter().flat_map(|result| result.result.blobs());
        let recorded = host.ledger.totals().blobs.keys().copied();
        let wanted = submitted.chain(parked).chain(recorded).filter(|&blob| self.can_mend(blob));
        self.blobs.backlog = wanted.rev().collect();
        self.order_backlog(host, FETCHES * self.nodes().count());
    }

    fn order_backlog(&mut self, host: &mut Host, count: usize) {
        let next = self.blobs.backlog.split_off(self.blobs.backlog.len().saturating_sub(count));
        self.order_copies(host, next.into_iter().rev());
    }

    fn can_mend(&self, blob: BlobId) -> bool {
        self.blobs.copies(blob) > 0 && !self.is_safe(blob)
    }

    pub(super) fn order_copies(&self, host: &mut Host, blobs: impl IntoIterator<Item = BlobId>) {
        for blob in blobs.into_iter().filter(|&blob| self.can_mend(blob)) {
            if let Some(keeper) = self.next_keeper(host, blob) {
                self.order_fetch(host, keeper, blob);
            }
        }
    }

    /// Who is to keep another copy. The blob's hash ranks the nodes, which spreads copies and
    /// repeats the same choice until it fails.
    pub(super) fn next_keeper(&self, host: &Host, blob: BlobId) -> Option<PeerId> {
        let lacks = |peer: &PeerId| !self.blobs.is_on(blob, *peer);
        self.nodes().map(|(peer, _)| peer).filter(lacks).min_by_key(|&peer| {
            let is_full = self.disk_fault(host, peer).is_some();
            (self.blobs.failures(blob, peer), is_full, BlobId::of(&[blob.0, peer.0].concat()))
        })
    }

    /// A job whose blob is nowhere waits, and meanwhile holds no peer's threads.
    pub(super) fn on_lacking(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        needs: Vec<(JobId, BlobId)>,
    ) {
        let mut only_voted = Vec::new();
        for (job, blob) in needs {
            if self.blobs.copies(blob) > 0 {
                self.order_fetch(host, peer, blob);
                self.workers
                    .entry(peer)
                    .and_modify(|worker| _ = worker.fetching.get_or_insert(host.now));
            } else if !only_voted.contains(&blob) {
                only_voted.extend(self.on_nowhere(job, blob));
            }
        }
    }

    /// A blob that only votes speak of can be made again. Returns the blobs of those votes.
    fn on_nowhere(&mut self, job: JobId, blob: BlobId) -> Vec<BlobId> {
        let Some(run) = self.jobs.get_mut(&job) else { return Vec::new() };
        let cites = |ballot: &Ballot| ballot.votes.iter().any(|v| v.output.blobs.contains(&blob));
        let (voted, ballots): (Vec<_>, Vec<_>) = run.polls.close_where(cites).into_iter().unzip();
        if voted.is_empty() {
            run.missing.get_or_insert(blob);
        }
        for path in self.revoke_below(job, &Path::root()).into_iter().chain(voted) {
            self.requeue(job, path);
        }
        let votes = ballots.into_iter().flat_map(|ballot| ballot.votes);
        votes.flat_map(|vote| vote.output.blobs).collect()
    }

    pub(super) fn order_fetch(&self, host: &mut Host, peer: PeerId, blob: BlobId) {
        let mut holders: Vec<_> = self.blobs.holders(blob).collect();
        host.rng.shuffle(&mut holders);
        holders.truncate(ADDRESSES);
        host.send(self.workers[&peer].link, Message::Master(FromMaster::Fetch { blob, holders }));
    }
}
