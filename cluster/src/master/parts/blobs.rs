//! Which node has which blob, and what waits for which blob.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::limits::{ADDRESSES, BLOB_COPIES, DATA_CHUNKS};
use taskgrove_protocol::{BlobId, CallRecord, FromMaster, JobId, PeerId, Revision, TaskResult};

use super::workers::Workers;
use crate::host::Host;

#[derive(Default)]
pub struct BlobIndex {
    /// Every blob that an online node has.
    places: BTreeMap<BlobId, Places>,
    /// Each blob under the last job whose calls have spoken of it.
    by_job: BTreeSet<(JobId, BlobId)>,
    /// Jobs that cannot go on until some node has the blob.
    blocked: BTreeSet<(BlobId, JobId)>,
    /// Accepted results whose blobs are not yet on enough nodes.
    unreplicated: Vec<NewResult>,
    /// Blobs whose copies are ordered one by one as others arrive, the most urgent last.
    backlog: Vec<BlobId>,
    /// Blobs that clients are about to upload. Each is copied as it arrives, while the rest still come.
    announced: BTreeSet<BlobId>,
    /// Blobs that sessions have freed, each with the revision that must be safe before it is discarded.
    freed: Vec<(Option<Revision>, BlobId)>,
    has_changed: bool,
}

#[derive(Default)]
struct Places {
    holders: BTreeSet<PeerId>,
    /// The last job whose calls have spoken of the blob.
    job: Option<JobId>,
    /// How often each node has failed to fetch the blob, since it was last stored anywhere.
    failures: BTreeMap<PeerId, u64>,
}

/// A result on its way into the ledger, with its line for the job's history.
pub struct NewResult {
    pub result: TaskResult,
    pub call: Option<CallRecord>,
}

impl BlobIndex {
    /// Returns the jobs that were blocked on these blobs.
    pub fn on_holding(&mut self, node: PeerId, blobs: Vec<BlobId>) -> Vec<JobId> {
        self.has_changed = true;
        let mut unblocked = Vec::new();
        for blob in blobs {
            let places = self.places.entry(blob).or_default();
            places.holders.insert(node);
            places.failures.clear();
            let jobs = (blob, JobId(0))..=(blob, JobId(u64::MAX));
            unblocked.extend(self.blocked.extract_if(jobs, |_| true).map(|(_, job)| job));
        }
        unblocked
    }

    /// A client may never bring what it has announced, so the earlier ones are forgotten past a limit.
    pub fn on_announced(&mut self, blobs: &[BlobId]) {
        if self.announced.len() + blobs.len() > DATA_CHUNKS {
            self.announced.clear();
        }
        self.announced.extend(blobs.iter().take(DATA_CHUNKS));
    }

    /// Those of `blobs` that had been announced.
    pub fn take_announced(&mut self, blobs: &[BlobId]) -> Vec<BlobId> {
        blobs.iter().copied().filter(|blob| self.announced.remove(blob)).collect()
    }

    /// A node that drops a blob which it never had has failed to fetch it.
    pub fn on_dropped(&mut self, node: PeerId, blobs: Vec<BlobId>) {
        self.has_changed = true;
        for blob in blobs {
            let Some(places) = self.places.get_mut(&blob) else { continue };
            if !places.holders.remove(&node) {
                *places.failures.entry(node).or_default() += 1;
            } else if places.holders.is_empty() {
                places.job.into_iter().for_each(|job| _ = self.by_job.remove(&(job, blob)));
                self.places.remove(&blob);
            }
        }
    }

    pub fn on_left(&mut self, node: PeerId) {
        self.has_changed = true;
        self.places.retain(|_, places| {
            places.holders.remove(&node);
            places.failures.remove(&node);
            !places.holders.is_empty()
        });
        self.by_job.retain(|(_, blob)| self.places.contains_key(blob));
    }

    /// A call of `job` has made these blobs, or has passed them on.
    pub fn on_named(&mut self, job: JobId, blobs: Vec<BlobId>) {
        for blob in blobs {
            let Some(places) = self.places.get_mut(&blob) else { continue };
            places
                .job
                .replace(job)
                .into_iter()
                .for_each(|old| _ = self.by_job.remove(&(old, blob)));
            self.by_job.insert((job, blob));
        }
    }

    /// The blobs that `job` was the last to speak of.
    pub fn named_by(&self, job: JobId) -> impl Iterator<Item = BlobId> {
        self.by_job.range((job, BlobId([0; 32]))..=(job, BlobId([u8::MAX; 32]))).map(|it| it.1)
    }

    pub fn on_freed(&mut self, blobs: impl IntoIterator<Item = BlobId>) {
        self.freed.extend(blobs.into_iter().map(|blob| (None, blob)));
    }

    /// Takes the freed blobs that no later master, and no kept report, can speak of any more. The
    /// ledger is at `head`, and would outlive this master up to `safe`.
    pub fn poll_freed(&mut self, head: Revision, safe: Revision) -> impl Iterator<Item = BlobId> {
        self.freed.extract_if(.., move |(due, _)| *due.get_or_insert(head) <= safe).map(|it| it.1)
    }

    /// Has whatever waits for copies looked at again, though no blob has moved.
    pub fn mark_changed(&mut self) {
        self.has_changed = true;
    }

    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn block(&mut self, job: JobId, blob: BlobId) {
        self.blocked.insert((blob, job));
    }

    pub fn blocked(&self) -> impl Iterator<Item = JobId> {
        self.blocked.iter().map(|it| it.1)
    }

    pub fn unblock(&mut self, job: JobId, blob: BlobId) {
        self.blocked.remove(&(blob, job));
    }

    pub fn hold(&mut self, result: NewResult) {
        self.unreplicated.push(result);
    }

    pub fn held(&self) -> impl DoubleEndedIterator<Item = &TaskResult> {
        self.unreplicated.iter().map(|new| &new.result)
    }

    pub fn take_held(&mut self) -> Vec<NewResult> {
        std::mem::take(&mut self.unreplicated)
    }

    pub fn copies(&self, blob: BlobId) -> usize {
        self.places.get(&blob).map_or(0, |places| places.holders.len())
    }

    /// How often `node` has failed to fetch a blob, since that was last stored anywhere.
    pub fn failures(&self, blob: BlobId, node: PeerId) -> u64 {
        self.places.get(&blob).and_then(|places| places.failures.get(&node)).map_or(0, |&n| n)
    }

    pub fn holders(&self, blob: BlobId) -> impl Iterator<Item = PeerId> {
        self.places.get(&blob).into_iter().flat_map(|places| &places.holders).copied()
    }

    pub fn is_on(&self, blob: BlobId, node: PeerId) -> bool {
        self.places.get(&blob).is_some_and(|places| places.holders.contains(&node))
    }

    /// Whether a blob is on two nodes, if there are two.
    pub fn is_safe(&self, blob: BlobId, workers: &Workers) -> bool {
        self.copies(blob) >= BLOB_COPIES.min(workers.nodes().len())
    }

    fn can_mend(&self, blob: BlobId, workers: &Workers) -> bool {
        self.copies(blob) > 0 && !self.is_safe(blob, workers)
    }

    /// Starts a new backlog, of the `wanted` blobs that need another copy. The most urgent is first.
    pub fn set_backlog(
        &mut self,
        workers: &Workers,
        wanted: impl DoubleEndedIterator<Item = BlobId>,
    ) {
        self.backlog = wanted.filter(|&blob| self.can_mend(blob, workers)).rev().collect();
    }

    pub fn order_backlog(&mut self, host: &mut Host, workers: &Workers, count: usize) {
        let next = self.backlog.split_off(self.backlog.len().saturating_sub(count));
        self.order_copies(host, workers, next.into_iter().rev());
    }

    /// Has another node fetch each of `blobs` that needs a further copy.
    pub fn order_copies(
        &self,
        host: &mut Host,
        workers: &Workers,
        blobs: impl IntoIterator<Item = BlobId>,
    ) {
        for blob in blobs.into_iter().filter(|&blob| self.can_mend(blob, workers)) {
            if let Some(keeper) = self.next_keeper(host, workers, blob) {
                self.order_fetch(host, workers, keeper, blob);
            }
        }
    }

    /// Who is to keep another copy. The blob's hash ranks the nodes, which spreads copies and
    /// repeats the same choice until it fails.
    pub fn next_keeper(&self, host: &Host, workers: &Workers, blob: BlobId) -> Option<PeerId> {
        let keeper = workers.nodes().filter(|node| !self.is_on(blob, node.id)).min_by_key(|node| {
            let is_full = node.disk_fault(host).is_some() || node.is_full(host);
            (self.failures(blob, node.id), is_full, BlobId::of(&[blob.0, node.id.0].concat()))
        });
        Some(keeper?.id)
    }

    pub fn order_fetch(&self, host: &mut Host, workers: &Workers, node: PeerId, blob: BlobId) {
        let mut holders: Vec<_> = self.holders(blob).collect();
        host.rng.shuffle(&mut holders);
        holders.truncate(ADDRESSES);
        workers[node].tell(host, FromMaster::Fetch { blob, holders });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::master::parts::testing::{JOB, host, peer, workers};

    const BLOB: BlobId = BlobId([1; 32]);

    #[test]
    fn a_blob_frees_its_jobs_once_and_is_safe_on_two_nodes() {
        let (mut blobs, workers) = (BlobIndex::default(), workers(&host(), "NNN"));
        blobs.block(JOB, BLOB);
        blobs.block(JobId(2), BlobId([2; 32]));
        assert_eq!(blobs.on_holding(peer(0), vec![BLOB]), [JOB]);
        assert!(!blobs.is_safe(BLOB, &workers));
        assert_eq!(blobs.on_holding(peer(1), vec![BLOB]), []);
        assert!(blobs.is_safe(BLOB, &workers));
        blobs.on_left(peer(0));
        assert!(!blobs.is_safe(BLOB, &workers));
    }

    #[test]
    fn a_node_that_failed_to_fetch_is_passed_over() {
        let (host, mut blobs) = (host(), BlobIndex::default());
        let workers = workers(&host, "NNN");
        blobs.on_holding(peer(0), vec![BLOB]);
        for (failed, next) in [(1, 2), (2, 1)].map(|(a, b)| (peer(a), peer(b))) {
            blobs.on_holding(peer(0), vec![BLOB]);
            blobs.on_dropped(failed, vec![BLOB]);
            assert_eq!(blobs.next_keeper(&host, &workers, BLOB), Some(next));
        }
    }
}
