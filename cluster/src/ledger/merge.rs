//! The rules by which two copies of the records merge.
//!
//! Merging is idempotent, and its order does not matter, so nodes may exchange records at any time.
//! Of two results for one vertex the first stands. They differ only in who gets the credit,
//! unless one rests on a lie, and that one is void once the liar is barred or doubted.

use taskgrove_protocol::limits::{
    COLLECTIONS, GUESTS, HISTORY_BYTES, INVITATIONS, NODES, RATINGS, REVOKED_TOKENS, RULINGS,
    TOMBSTONES, UPLOADS, UPLOADS_BYTES, VERSIONS,
};
use taskgrove_protocol::{
    BlobId, CallKind, Collection, Era, Invitation, Job, JobId, JobState, Key, Member, Path,
    Progress, Record, Row, Step, Timeline, Upload, Version, Witness,
};

use super::{Lane, Ledger};
use crate::{Instant, LinkId};

impl Ledger {
    /// Merges a record that came by `source`. Returns whether it was news.
    pub fn merge(&mut self, now: Instant, mut record: Record, source: LinkId) -> bool {
        // An era is widened as it merges, and may then be news to its sender too.
        let source = if matches!(record, Record::Era(_)) { LinkId::HERE } else { source };
        let is_news = match &mut record {
            Record::Era(era) => self.widen_era(era),
            Record::Member(member) => self.is_newer_member(member),
            Record::Job(job) => self.is_newer_job(job),
            Record::Step(step) => self.is_further_step(step),
            Record::Row(row) if self.is_barred(row.peer) && self.is_unfinished(row.job) => false,
            &mut (Record::Row(Row { job, .. }) | Record::Timeline(Timeline { job, .. })) => {
                self.is_new_history(job, &record.key())
            }
            Record::Rating(peer, rating) => *rating > self.rating(*peer),
            Record::Ruling(peer, ruling) => *ruling > self.ruling(*peer),
            Record::Entrance(entrance) => self.entrance().is_none_or(|known| *entrance > *known),
            Record::LinkSettings(settings) => *settings > self.link_settings(),
            Record::Invitation(invitation) => self.is_newer_invitation(invitation),
            Record::Guest(guest) => self.guest(guest.id).is_none_or(|known| *guest > *known),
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

    fn widen_era(&self, era: &mut Era) -> bool {
        let known = self.era();
        *era = Era { term: era.term.max(known.term), presses: era.presses.max(known.presses) };
        *era != known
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
                (&job.state, &job.misgivings, job.spent)
                    > (&known.state, &known.misgivings, known.spent)
            })
    }

    fn is_further_step(&self, step: &Step) -> bool {
        let known = self.step(step.job, &step.path).map(|known| known.progress.rank());
        !matches!(step.progress, Progress::Again { round: 0, .. })
            && self
                .job(step.job)
                .is_some_and(|job| keeps_steps(&job.state) && !is_doubted(job, step))
            && self.discredited(&step.grounds).next().is_none()
            && Some(step.progress.rank()) > known
            && !self.is_superseded(step.job, &step.path)
    }

    fn is_unfinished(&self, job: JobId) -> bool {
        self.job(job).is_some_and(|job| keeps_steps(&job.state))
    }

    fn is_new_history(&self, job: JobId, key: &Key) -> bool {
        self.job(job).is_some_and(|job| job.state != JobState::Deleted)
            && !self.entries.contains_key(key)
    }

    /// A finished subtree collapses into its output, and a finished job into its result.
    fn remove_superseded(&mut self, record: &Record) {
        let mut keys = Vec::new();
        match record {
            Record::Step(step) => {
                let depth = step.path.turns().len();
                let is_behind = |below: &&Step| {
                    let turn = below.path.turns().get(depth);
                    turn.is_some_and(|turn| step.progress.is_past(turn.round))
                };
                keys.extend(self.steps(step.job, &step.path).filter(is_behind).map(step_key));
            }
            Record::Job(job) if !keeps_steps(&job.state) => {
                keys.extend(self.steps(job.id, &Path::root()).map(step_key));
                if job.state == JobState::Deleted {
                    keys.extend(self.rows(job.id, None).map(row_key));
                    keys.extend(self.timeline(job.id, None).map(|t| Key::Timeline(t.job, t.until)));
                }
            }
            &Record::Ruling(peer, ruling) if ruling.bars > self.ruling(peer).bars => {
                let is_old = |witness: &Witness| witness.peer == peer && witness.bars < ruling.bars;
                let void =
                    self.all_steps().filter(|step| step.grounds.witnesses.iter().any(is_old));
                keys = self.with_history(void);
            }
            Record::Upload(upload) => {
                let surplus = self.surplus_uploads(upload).into_iter();
                keys.extend(surplus.map(|blob| Key::Upload(upload.owner.clone(), blob)));
            }
            Record::Job(job) if !job.misgivings.doubted.is_empty() => {
                let root = Path::root();
                keys = self
                    .with_history(self.steps(job.id, &root).filter(|step| is_doubted(job, step)));
            }
            _ => {}
        }
        keys.iter().for_each(|key| self.remove(key));
    }

    /// The keys of these results, and of what became of the calls that led to them.
    fn with_history<'a>(&self, steps: impl Iterator<Item = &'a Step>) -> Vec<Key> {
        let mut keys = Vec::new();
        for step in steps {
            let before = (step.path.clone(), CallKind::Divide);
            let rows = self.rows(step.job, Some(before));
            keys.extend(rows.take_while(|row| step.path.contains(&row.path)).map(row_key));
            keys.push(step_key(step));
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
        for (lane, most) in
            [(Lane::Guests, GUESTS), (Lane::Ratings, RATINGS), (Lane::Rulings, RULINGS)]
        {
            while self.lanes[lane as usize].len() > most
                && let Some(oldest) = self.lanes[lane as usize].values().next().cloned()
            {
                self.remove(&oldest);
            }
        }
        while self.totals.history_bytes > HISTORY_BYTES
            && let Some(oldest) = self.lanes[Lane::Rows as usize].values().next().cloned()
        {
            self.remove(&oldest);
        }
    }
}

/// A job that failed or was cancelled keeps its results for a retry.
fn keeps_steps(state: &JobState) -> bool {
    !matches!(state, JobState::Done(_) | JobState::Deleted)
}

fn is_doubted(job: &Job, step: &Step) -> bool {
    !step.grounds.witnesses.is_empty() && job.misgivings.doubts(&step.path)
}

fn step_key(step: &Step) -> Key {
    Key::Step(step.job, step.path.clone())
}

fn row_key(row: &Row) -> Key {
    Key::Row(row.job, row.path.clone(), row.call)
}
