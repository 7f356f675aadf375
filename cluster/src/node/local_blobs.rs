//! The blobs on this node's disk: which are there, which are coming, and which may go.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use taskgrove_protocol::limits::{FETCHES, POSTPONED_FETCHES};
use taskgrove_protocol::{BlobId, JobId, JobState, Key, PeerId};

use crate::host::Host;
use crate::time::{BLOB_COLLECTION, BLOB_GRACE};
use crate::{Config, Instant, Output};

pub(super) struct LocalBlobs {
    /// The blobs on disk, each with when it was last stored.
    held: BTreeMap<BlobId, Instant>,
    pinned: Vec<BlobId>,
    fetching: BTreeSet<BlobId>,
    /// Orders that came while enough fetches were under way, each with its holders. The latest is last.
    postponed: VecDeque<(BlobId, Vec<PeerId>)>,
    /// Blobs of deleted jobs, which need not wait for the next collection.
    unwanted: BTreeSet<BlobId>,
    next_collection: Instant,
}

impl LocalBlobs {
    pub fn new(now: Instant, config: &Config) -> Self {
        let held = config.blobs.iter().chain(&config.pinned).map(|&blob| (blob, now)).collect();
        let pinned = config.pinned.clone();
        Self {
            held,
            pinned,
            fetching: BTreeSet::new(),
            postponed: VecDeque::new(),
            unwanted: BTreeSet::new(),
            next_collection: now + BLOB_COLLECTION,
        }
    }

    pub fn has(&self, blob: BlobId) -> bool {
        self.held.contains_key(&blob)
    }

    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.held.keys().copied()
    }

    /// Those of the `lacking` blobs that could be fetched now.
    pub fn next_needs(&self, lacking: BTreeMap<BlobId, JobId>) -> Vec<(JobId, BlobId)> {
        let wanted = lacking.into_iter().filter(|&(blob, _)| self.wants(blob));
        wanted.map(|(blob, job)| (job, blob)).take(FETCHES).collect()
    }

    fn wants(&self, blob: BlobId) -> bool {
        !self.has(blob) && !self.fetching.contains(&blob) && self.fetching.len() < FETCHES
    }

    /// An order that cannot begin now is postponed. It may be dropped, since the master repeats it.
    pub fn fetch(&mut self, host: &mut Host, blob: BlobId, holders: &[PeerId]) {
        if self.fetching.len() >= FETCHES {
            self.postponed.retain(|order| order.0 != blob);
            self.postponed.push_back((blob, holders.into()));
            self.postponed.drain(..self.postponed.len().saturating_sub(POSTPONED_FETCHES));
        }
        if !self.wants(blob) {
            return;
        }
        let linked = host.links.neighbours().filter(|(_, other)| holders.contains(&other.id));
        let members = holders.iter().filter_map(|&holder| host.ledger.member(holder));
        let recorded = members.flat_map(|member| member.addresses.iter().copied());
        let mut seen = BTreeSet::new();
        let addresses = linked.map(|(_, other)| other.address).chain(recorded);
        let addresses = addresses.filter(|&address| seen.insert(address)).collect();
        self.fetching.insert(blob);
        host.outputs.push_back(Output::Fetch(blob, addresses));
    }

    /// Begins the latest orders first, since the master repeats the urgent ones.
    pub fn fetch_postponed(&mut self, host: &mut Host) {
        while self.fetching.len() < FETCHES
            && let Some((blob, holders)) = self.postponed.pop_back()
        {
            self.fetch(host, blob, &holders);
        }
    }

    pub fn on_stored(&mut self, now: Instant, blob: BlobId) {
        self.fetching.remove(&blob);
        self.unwanted.remove(&blob);
        self.held.insert(blob, now);
    }

    /// Returns whether it was here.
    pub fn remove(&mut self, blob: BlobId) -> bool {
        self.held.remove(&blob).is_some()
    }

    /// The postponed orders may well name the same holder, and each would wait for it in vain.
    pub fn on_fetch_failed(&mut self, blob: BlobId) {
        self.postponed.clear();
        self.fetching.remove(&blob);
    }

    pub fn mark_unwanted(&mut self, blobs: Vec<BlobId>) {
        self.unwanted.extend(blobs.into_iter().filter(|blob| !self.pinned.contains(blob)));
    }

    /// Removes the blobs of deleted jobs, unless they are `in_use` by a job that goes on, or a record
    /// still speaks of them.
    pub fn collect_unwanted(
        &mut self,
        host: &Host,
        in_use: impl Iterator<Item = (JobId, BlobId)>,
    ) -> Vec<BlobId> {
        if self.unwanted.is_empty() {
            return Vec::new();
        }
        // A report is kept for a while after its job has ended.
        let goes_on = |job| host.ledger.job(job).is_none_or(|job| job.state == JobState::Running);
        in_use
            .filter(|&(job, _)| goes_on(job))
            .for_each(|(_, blob)| _ = self.unwanted.remove(&blob));
        let unused =
            self.unwanted.extract_if(.., |blob| !host.ledger.totals().blobs.contains_key(blob));
        unused.filter(|blob| self.held.remove(blob).is_some()).collect()
    }

    /// Removes the blobs that no record speaks of, and that no running job can have made. Nor may
    /// they belong to the `upload` that is still under way.
    pub fn collect_garbage(&mut self, host: &Host, upload: Option<Instant>) -> Vec<BlobId> {
        if host.now < self.next_collection {
            return Vec::new();
        }
        self.next_collection = host.now + BLOB_COLLECTION;
        self.unwanted.clear();
        let totals = host.ledger.totals();
        let starts = totals.running.iter().filter_map(|&job| host.ledger.learned(&Key::Job(job)));
        let horizon = starts.chain(upload).fold(host.now, Instant::min);
        let is_garbage = |blob: &BlobId, stored: &mut Instant| {
            *stored + BLOB_GRACE < horizon
                && !totals.blobs.contains_key(blob)
                && !self.pinned.contains(blob)
        };
        self.held.extract_if(.., is_garbage).map(|(blob, _)| blob).collect()
    }
}
