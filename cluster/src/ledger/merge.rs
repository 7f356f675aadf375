//! The rules by which two copies of the records merge.
//!
//! Merging is idempotent, and its order does not matter, so nodes may exchange records at any time.
//! Of two results for one vertex the first stands. They differ only in who gets the credit.

use taskgrove_protocol::limits::{GUESTS, HISTORY_BYTES, NODES, TOMBSTONES, VERSIONS};
use taskgrove_protocol::{
    Era, Job, JobId, JobState, Key, Member, Path, Progress, Record, Row, Step, Timeline, Version,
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
            &mut (Record::Row(Row { job, .. }) | Record::Timeline(Timeline { job, .. })) => {
                self.is_new_history(job, &record.key())
            }
            Record::Invitation(invitation) => *invitation > self.invitation(),
            Record::Guest(guest) => self.guest(guest.id).is_none_or(|known| *guest > *known),
            Record::Version(version) => self.is_newer_version(version),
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

    fn is_newer_job(&self, job: &Job) -> bool {
        let well_formed = job.spec.is_none() == (job.state == JobState::Deleted);
        well_formed && self.job(job.id).is_none_or(|known| job.state > known.state)
    }

    fn is_further_step(&self, step: &Step) -> bool {
        let known = self.step(step.job, &step.path).map(|known| known.progress.rank());
        !matches!(step.progress, Progress::Again { round: 0, .. })
            && self.job(step.job).is_some_and(|job| keeps_steps(&job.state))
            && Some(step.progress.rank()) > known
            && !self.is_superseded(step.job, &step.path)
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
                    keys.extend(
                        self.rows(job.id, None).map(|r| Key::Row(r.job, r.path.clone(), r.call)),
                    );
                    keys.extend(self.timeline(job.id, None).map(|t| Key::Timeline(t.job, t.until)));
                }
            }
            _ => {}
        }
        keys.iter().for_each(|key| self.remove(key));
    }

    /// Every node forgets the same tombstones, so none is handed back and forth for ever.
    fn remove_excess(&mut self) {
        while self.totals.tombstones.len() > TOMBSTONES
            && let Some(&(_, oldest)) = self.totals.tombstones.first()
        {
            self.remove(&Key::Job(oldest));
        }
        while self.lanes[Lane::Guests as usize].len() > GUESTS
            && let Some(oldest) = self.lanes[Lane::Guests as usize].values().next().cloned()
        {
            self.remove(&oldest);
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

fn step_key(step: &Step) -> Key {
    Key::Step(step.job, step.path.clone())
}
