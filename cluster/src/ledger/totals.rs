//! Sums and indexes over a ledger, kept up as records come and go so that nothing has to scan it.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::limits::RECORD_OVERHEAD_BYTES;
use taskgrove_protocol::{BlobId, Job, JobId, JobState, PeerId, Record, TokenHash, frame};

#[derive(Default)]
pub(crate) struct Totals {
    pub running: BTreeSet<JobId>,
    /// How many running jobs each token has submitted, by its name.
    pub running_by_owner: BTreeMap<String, u64>,
    /// Deleted jobs, by when they were submitted.
    pub tombstones: BTreeSet<(u64, JobId)>,
    /// The tokens that are not revoked.
    pub tokens: BTreeSet<TokenHash>,
    /// The revoked tokens, by when they were made.
    pub revoked: BTreeSet<(u64, TokenHash)>,
    /// Each peer's used results in finished jobs.
    pub tasks: BTreeMap<PeerId, u64>,
    /// How often records speak of each blob.
    pub blobs: BTreeMap<BlobId, u64>,
    /// The size of the jobs and their accepted results.
    pub job_bytes: usize,
    pub history_bytes: usize,
    /// The exclusive or of the hashes of all job records.
    pub digest: u128,
}

impl Totals {
    pub(super) fn add(&mut self, record: &Record) {
        self.count(record, 1);
    }

    pub(super) fn subtract(&mut self, record: &Record) {
        self.count(record, -1);
    }

    fn count(&mut self, record: &Record, sign: i8) {
        for blob in record.blobs() {
            adjust(&mut self.blobs, blob, 1, sign);
        }
        match record {
            Record::Job(job) => self.count_job(job, sign),
            Record::Token(token) if token.is_revoked => {
                toggle(&mut self.revoked, (token.created_ms, token.hash));
            }
            Record::Token(token) => toggle(&mut self.tokens, token.hash),
            _ => {}
        }
        let bytes = match record {
            Record::Call(_) | Record::Timeline(_) => &mut self.history_bytes,
            Record::Result(_) | Record::Job(Job { spec: Some(_), .. }) => &mut self.job_bytes,
            _ => return,
        };
        let size = match record {
            // In memory a span is several times its encoded size.
            Record::Timeline(timeline) => {
                timeline.spans.iter().map(|(_, spans)| size_of_val(&spans[..])).sum()
            }
            _ => frame::size(record),
        };
        let size = (size + RECORD_OVERHEAD_BYTES).cast_signed();
        *bytes = bytes.wrapping_add_signed(size * isize::from(sign));
    }

    fn count_job(&mut self, job: &Job, sign: i8) {
        let mut hash = [0; 16];
        blake3::Hasher::new().update(&frame::encode(job)).finalize_xof().fill(&mut hash);
        self.digest ^= u128::from_le_bytes(hash);
        match &job.state {
            JobState::Running => {
                toggle(&mut self.running, job.id);
                if let Some(owner) = job.spec.as_ref().and_then(|spec| spec.owner.clone()) {
                    adjust(&mut self.running_by_owner, owner, 1, sign);
                }
            }
            JobState::Deleted => toggle(&mut self.tombstones, (job.submitted_ms, job.id)),
            JobState::Done(finished) => {
                for (peer, tasks) in finished.tally.iter() {
                    adjust(&mut self.tasks, peer, tasks, sign);
                }
            }
            JobState::Failed(_) | JobState::Cancelled => {}
        }
    }
}

/// A record is only ever subtracted after it was added, so either is a toggle.
fn toggle<T: Ord>(set: &mut BTreeSet<T>, value: T) {
    if !set.remove(&value) {
        set.insert(value);
    }
}

/// Adds or subtracts `amount`, and keeps no zero.
fn adjust<K: Ord + Clone>(counts: &mut BTreeMap<K, u64>, key: K, amount: u64, sign: i8) {
    let count = counts.entry(key.clone()).or_default();
    *count = if sign > 0 { count.wrapping_add(amount) } else { count.wrapping_sub(amount) };
    if *count == 0 {
        counts.remove(&key);
    }
}
