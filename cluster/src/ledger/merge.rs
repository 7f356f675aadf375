//! The rules by which two copies of the records merge.
//!
//! Merging is idempotent, and its order does not matter, so nodes may exchange records at any time.
//! Of two results for one vertex the first stands. They differ only in who gets the credit,
//! unless one rests on a lie, and that one is void once the liar is barred or doubted.

use taskgrove_protocol::limits::{
    COLLECTIONS, HISTORY_BYTES, INVITATIONS, KNOWN_VOLUNTEERS, NODES, RATINGS, REVOKED_TOKENS,
    RULINGS, TOMBSTONES, UPLOADS, UPLOADS_BYTES, VERSIONS,
};
use taskgrove_protocol::{
    Attestation, BlobId, CallKind, CallRecord, Collection, ElectionCounters, Invitation, Job,
    JobId, JobState, Key, Member, Path, Record, TaskProgress, TaskResult, Timeline, Upload,
    Version,
};

use super::{Lane, Ledger};
use crate::{Instant, LinkId};

impl Ledger {
    /// Merges a record that came by `source`. Returns whether it was news.
    pub fn merge(&mut self, now: Instant, mut record: Record, source: LinkId) -> bool {
        // Each counter takes the greater value, so the merged record may be news to its sender too.
        let source =
            if matches!(record, Record::ElectionCounters(_)) { LinkId::HERE } else { source };
        let is_news = match &mut record {
            Record::ElectionCounters(counters) => self.widen_counters(counters),
            Record::Member(member) => self.is_newer_member(member),
            Record::Job(job) => self.is_newer_job(job),
            Record::Result(result) => self.is_further_result(result),
            Record::Call(call) if self.is_barred(call.peer) && self.is_unfinished(call.job) => {
                false
            }
            &mut (Record::Call(CallRecord { job, .. })
            | Record::Timeline(Timeline { job, .. })) => self.is_new_history(job, &record.key()),
            Record::Rating(peer, rating) => *rating > self.rating(*peer),
            Record::Ruling(peer, ruling) => *ruling > self.ruling(*peer),
            Record::PeerRequirements(requirements) => {
                self.requirements().is_none_or(|known| *requirements > *known)
            }
            Record::LinkSettings(settings) => *settings > self.link_settings(),
            Record::Invitation(invitation) => self.is_newer_invitation(invitation),
            Record::Volunteer(volunteer) => {
                self.volunteer(volunteer.id).is_none_or(|known| *volunteer > *known)
            }
            Record::Version(version) => self.is_newer_version(version),
            Record::Token(token) => self.token(token.hash).is_none_or(|known| *token > *known),
            Record::Upload(upload) => self.is_newer_upload(upload),
            Record::Collection(collection) => self.is_newer_collection(collection),
        };
        if is_news {
            self.remove_superseded(&record);
            self.insert(now, record, source);
            self.remove_excess();
        }
        is_news
    }

    fn widen_counters(&self, counters: &mut ElectionCounters) -> bool {
        let known = self.election_counters();
        *counters = ElectionCounters {
            term: counters.term.max(known.term),
            presses: counters.presses.max(known.presses),
        };
        *counters != known
    }

    fn is_newer_member(&self, member: &Member) -> bool {
        match self.member(member.id) {
            Some(known) => member > known,
            None => self.lanes[Lane::Members as usize].len() <= NODES,
        }
    }

    fn is_newer_version(&self, version: &Version) -> bool {
        let key = Key::Version(version.name.clone(), version.prototype.hash());
        match self.entries.get(&key).map(|entry| &entry.record) {
            Some(Record::Version(known)) => version > known,
            _ => self.lanes[Lane::Versions as usize].len() < VERSIONS,
        }
    }

    fn is_newer_collection(&self, collection: &Collection) -> bool {
        match self.collection(collection.category, &collection.name) {
            Some(known) => collection > known,
            None => self.lanes[Lane::Collections as usize].len() < COLLECTIONS,
        }
    }

    fn is_newer_invitation(&self, invitation: &Invitation) -> bool {
        match self.invitation(&invitation.name) {
            Some(known) => invitation > known,
            None => self.lanes[Lane::Invitations as usize].len() < INVITATIONS,
        }
    }

    fn is_newer_upload(&self, upload: &Upload) -> bool {
        self.uploads(&upload.owner).all(|known| known.blob != upload.blob || upload > known)
            && !self.surplus_uploads(upload).contains(&upload.blob)
    }

    /// A user's oldest uploads, for which there is no room once `new` is among them.
    fn surplus_uploads(&self, new: &Upload) -> Vec<BlobId> {
        let others = self.uploads(&new.owner).filter(|upload| upload.blob != new.blob);
        let mut uploads: Vec<_> = others.chain([new]).collect();
        uploads.sort_unstable_by(|a, b| b.cmp(a));
        let mut bytes = 0u64;
        let fitting = uploads.iter().take(UPLOADS).take_while(|upload| {
            bytes = bytes.saturating_add(upload.bytes);
            bytes <= UPLOADS_BYTES
        });
        uploads[fitting.count()..].iter().map(|upload| upload.blob).collect()
    }

    fn is_newer_job(&self, job: &Job) -> bool {
        let well_formed = job.spec.is_none() == (job.state == JobState::Deleted);
        well_formed
            && self.job(job.id).is_none_or(|known| {
                (&job.state, &job.invalidations, (job.avoided.len(), &job.avoided), job.spent)
                    > (
                        &known.state,
                        &known.invalidations,
                        (known.avoided.len(), &known.avoided),
                        known.spent,
                    )
            })
    }

    fn is_further_result(&self, result: &TaskResult) -> bool {
        let known = self.result(result.job, &result.path).map(|known| known.progress.rank());
        let is_wanted =
            |job| keeps_results(job) && is_well_formed(job, result) && !is_void(job, result);
        self.job(result.job).is_some_and(is_wanted)
            && self.discredited(&result.provenance).next().is_none()
            && Some(result.progress.rank()) > known
            && !self.is_superseded(result.job, &result.path)
    }

    fn is_unfinished(&self, job: JobId) -> bool {
        self.job(job).is_some_and(keeps_results)
    }

    fn is_new_history(&self, job: JobId, key: &Key) -> bool {
        self.job(job).is_some_and(|job| job.state != JobState::Deleted)
            && !self.entries.contains_key(key)
    }

    /// A finished subtree collapses into its output, and a finished job into its result.
    fn remove_superseded(&mut self, record: &Record) {
        let mut keys = Vec::new();
        match record {
            Record::Result(TaskResult { job, progress: TaskProgress::Freed(ranges), .. }) => {
                let freed = ranges.iter().flat_map(|it| self.call_results(*job, it.clone()));
                keys.extend(freed.map(result_key));
            }
            Record::Result(result) => {
                let depth = result.path.edges().len();
                let is_behind = |below: &&TaskResult| {
                    let edge = below.path.edges().get(depth);
                    edge.is_some_and(|edge| result.progress.is_past(edge.round))
                };
                keys.extend(
                    self.results(result.job, &result.path).filter(is_behind).map(result_key),
                );
            }
            Record::Job(job) if !keeps_results(job) => {
                keys.extend(self.results(job.id, &Path::root()).map(result_key));
                if job.state == JobState::Deleted {
                    keys.extend(self.history(job.id, None).map(history_key));
                    keys.extend(self.timeline(job.id, None).map(|t| Key::Timeline(t.job, t.until)));
                }
            }
            &Record::Ruling(peer, ruling) if ruling.bars > self.ruling(peer).bars => {
                let is_old = |attestation: &Attestation| {
                    attestation.peer == peer && attestation.bars < ruling.bars
                };
                let void = self
                    .all_results()
                    .filter(|result| result.provenance.attestations.iter().any(is_old));
                keys = self.with_history(void);
            }
            Record::Upload(upload) => {
                let surplus = self.surplus_uploads(upload).into_iter();
                keys.extend(surplus.map(|blob| Key::Upload(upload.owner.clone(), blob)));
            }
            Record::Job(job)
                if !job.invalidations.doubted.is_empty() || !job.invalidations.lost.is_empty() =>
            {
                let root = Path::root();
                keys = self.with_history(
                    self.results(job.id, &root).filter(|result| is_void(job, result)),
                );
            }
            _ => {}
        }
        keys.iter().for_each(|key| self.remove(key));
    }

    /// The keys of these results, and of what became of the calls that led to them.
    fn with_history<'a>(&self, results: impl Iterator<Item = &'a TaskResult>) -> Vec<Key> {
        let mut keys = Vec::new();
        for result in results {
            let before = (result.path.clone(), CallKind::Divide);
            let history = self.history(result.job, Some(before));
            keys.extend(
                history.take_while(|call| result.path.contains(&call.path)).map(history_key),
            );
            keys.push(result_key(result));
        }
        keys
    }

    /// Every node forgets the same tombstones, so none is handed back and forth for ever.
    fn remove_excess(&mut self) {
        while self.totals.tombstones.len() > TOMBSTONES
            && let Some(&(_, oldest)) = self.totals.tombstones.first()
        {
            self.remove(&Key::Job(oldest));
        }
        while self.totals.revoked.len() > REVOKED_TOKENS
            && let Some(&(_, oldest)) = self.totals.revoked.first()
        {
            self.remove(&Key::Token(oldest));
        }
        for (lane, most) in [
            (Lane::Volunteers, KNOWN_VOLUNTEERS),
            (Lane::Ratings, RATINGS),
            (Lane::Rulings, RULINGS),
        ] {
            while self.lanes[lane as usize].len() > most
                && let Some(oldest) = self.lanes[lane as usize].values().next().cloned()
            {
                self.remove(&oldest);
            }
        }
        while self.totals.history_bytes > HISTORY_BYTES
            && let Some(oldest) = self.lanes[Lane::History as usize].values().next().cloned()
        {
            self.remove(&oldest);
        }
    }
}

/// A job that failed or was cancelled keeps its results for a retry, which no session has.
fn keeps_results(job: &Job) -> bool {
    match job.state {
        JobState::Running => true,
        JobState::Failed(_) | JobState::Cancelled => !is_session(job),
        JobState::Done(_) | JobState::Deleted => false,
    }
}

fn is_session(job: &Job) -> bool {
    job.spec.as_ref().is_some_and(|spec| spec.is_session())
}

fn is_well_formed(job: &Job, result: &TaskResult) -> bool {
    match result.progress {
        TaskProgress::Again { round, .. } => round > 0 && !is_session(job),
        TaskProgress::Freed(_) => is_session(job) && result.path == Path::root(),
        TaskProgress::Saved { .. } | TaskProgress::Done(_) | TaskProgress::Tried(_) => true,
    }
}

fn is_void(job: &Job, result: &TaskResult) -> bool {
    !result.provenance.attestations.is_empty() && job.invalidations.doubts(&result.path)
        || job.invalidations.has_lost(&result.path, result.age)
}

fn result_key(result: &TaskResult) -> Key {
    Key::Result(result.job, result.path.clone())
}

fn history_key(call: &CallRecord) -> Key {
    Key::Call(call.job, call.path.clone(), call.call)
}
