//! A node's records, and the rules by which two copies of them merge.
//!
//! Merging is idempotent, and its order does not matter, so nodes may exchange records at any time
//! and in any order. Every change gets the next [`Mark`], which is all that a [`Feed`] to another
//! node, or the [`Journal`] on disk, has to remember.

mod feed;
mod journal;
mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use taskgrove_protocol::limits::{HISTORY_BYTES, NODES, TOMBSTONES};
use taskgrove_protocol::{
    Era, Job, JobId, JobState, Key, Mark, Member, Path, PeerId, Progress, Record, Row, Step,
};

pub(crate) use self::feed::Feed;
pub(crate) use self::journal::Journal;
use self::totals::Totals;
use crate::{Instant, LinkId, Write};

#[derive(Default)]
pub(crate) struct Ledger {
    entries: BTreeMap<Key, Entry>,
    /// Each lane's keys, in the order of their last change.
    lanes: [BTreeMap<Mark, Key>; Lane::ALL.len()],
    head: Mark,
    /// Keys whose record on disk is out of date.
    dirty: BTreeSet<Key>,
    totals: Totals,
}

struct Entry {
    record: Record,
    mark: Mark,
    /// The link that it came by, and so need not be sent on.
    source: LinkId,
    /// When this node first had a record of this key.
    learned: Instant,
    on_disk: bool,
}

/// Records that are copied alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Lane {
    Members,
    Jobs,
    Rows,
    Steps,
}

impl Lane {
    /// In the order of copying: a result is dropped unless its job came first, and a copy that has
    /// a result should have its history.
    const ALL: [Self; 4] = [Self::Members, Self::Jobs, Self::Rows, Self::Steps];

    fn of(key: &Key) -> Self {
        match key {
            Key::Era | Key::Member(_) => Self::Members,
            Key::Job(_) => Self::Jobs,
            Key::Row(..) => Self::Rows,
            Key::Step(..) => Self::Steps,
        }
    }

    /// Results are many and cheap to lose, so they go in batches, and only to standbys.
    fn is_results(self) -> bool {
        matches!(self, Self::Rows | Self::Steps)
    }
}

impl Ledger {
    /// The ledger that a store held. A file is trusted no more than a peer is.
    pub fn load(now: Instant, mut records: Vec<Record>) -> Self {
        records.sort_by_key(|record| match record {
            Record::Era(_) | Record::Member(_) => (0, 0),
            Record::Job(job) => (1, job.submitted_ms),
            Record::Step(_) | Record::Row(_) => (2, 0),
        });
        let mut ledger = Self::default();
        for record in records {
            ledger.merge(now, record, LinkId::HERE);
        }
        ledger.take_write();
        ledger
    }

    /// Merges a record that came by `source`. Returns whether it was news.
    pub fn merge(&mut self, now: Instant, mut record: Record, source: LinkId) -> bool {
        // An era is widened as it merges, and may then be news to its sender too.
        let source = if matches!(record, Record::Era(_)) { LinkId::HERE } else { source };
        let is_news = match &mut record {
            Record::Era(era) => self.widen_era(era),
            Record::Member(member) => self.is_newer_member(member),
            Record::Job(job) => self.is_newer_job(job),
            Record::Step(step) => self.is_further_step(step),
            Record::Row(row) => self.is_new_row(row),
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

    fn is_newer_job(&self, job: &Job) -> bool {
        let well_formed = job.spec.is_none() == (job.state == JobState::Deleted);
        well_formed && self.job(job.id).is_none_or(|known| job.state > known.state)
    }

    fn is_further_step(&self, step: &Step) -> bool {
        let is_past = |path: &Path, round| {
            self.step(step.job, path).is_some_and(|known| known.progress.is_past(round))
        };
        let last_round = match step.progress {
            Progress::Again { round: 0, .. } => return false,
            Progress::Again { round, .. } => round - 1,
            Progress::Done(_) => u32::MAX,
        };
        self.job(step.job).is_some_and(|job| keeps_steps(&job.state))
            && !is_past(&step.path, last_round)
            && !step.path.ancestors().any(|(above, turn)| is_past(&above, turn.round))
    }

    fn is_new_row(&self, row: &Row) -> bool {
        self.job(row.job).is_some_and(|job| job.state != JobState::Deleted)
            && !self.entries.contains_key(&Key::Row(row.job, row.path.clone()))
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
                    keys.extend(self.rows(job.id, None).map(|r| Key::Row(r.job, r.path.clone())));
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
        while self.totals.history_bytes > HISTORY_BYTES
            && let Some(oldest) = self.lanes[Lane::Rows as usize].values().next().cloned()
        {
            self.remove(&oldest);
        }
    }

    fn insert(&mut self, now: Instant, record: Record, source: LinkId) {
        let key = record.key();
        let (learned, on_disk) = match self.take(&key) {
            Some(old) => (old.learned, old.on_disk),
            None => (now, self.dirty.contains(&key)),
        };
        self.head.0 += 1;
        self.totals.add(&record);
        self.lanes[Lane::of(&key) as usize].insert(self.head, key.clone());
        self.dirty.insert(key.clone());
        self.entries.insert(key, Entry { record, mark: self.head, source, learned, on_disk });
    }

    fn remove(&mut self, key: &Key) {
        match self.take(key) {
            Some(entry) if entry.on_disk => self.dirty.insert(key.clone()),
            Some(_) => self.dirty.remove(key),
            None => false,
        };
    }

    fn take(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.lanes[Lane::of(key) as usize].remove(&entry.mark);
        self.totals.subtract(&entry.record);
        Some(entry)
    }

    /// What would bring the disk up to date.
    fn take_write(&mut self) -> Write {
        let mut write = Write::default();
        for key in std::mem::take(&mut self.dirty) {
            match self.entries.get_mut(&key) {
                Some(entry) => {
                    entry.on_disk = true;
                    write.put.push(entry.record.clone());
                }
                None => write.remove.push(key),
            }
        }
        write
    }

    /// The mark of the last change to anything but results.
    pub fn small_head(&self) -> Mark {
        let small = Lane::ALL.into_iter().filter(|lane| !lane.is_results());
        small.map(|lane| self.lane_head(lane)).max().unwrap_or_default()
    }

    fn lane_head(&self, lane: Lane) -> Mark {
        self.lanes[lane as usize].keys().next_back().copied().unwrap_or_default()
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn era(&self) -> Era {
        match self.record(&Key::Era) {
            Some(Record::Era(era)) => *era,
            _ => Era::default(),
        }
    }

    pub fn member(&self, id: PeerId) -> Option<&Member> {
        match self.record(&Key::Member(id))? {
            Record::Member(member) => Some(member),
            _ => None,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.after(Key::Era).map_while(|record| match record {
            Record::Member(member) => Some(member),
            _ => None,
        })
    }

    /// A peer's name, or its id while its record is on the way.
    pub fn name(&self, id: PeerId) -> String {
        self.member(id).map_or_else(|| id.to_string(), |member| member.name.clone())
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        match self.record(&Key::Job(id))? {
            Record::Job(job) => Some(job),
            _ => None,
        }
    }

    /// The jobs from `first` on, by id.
    pub fn jobs(&self, first: JobId) -> impl Iterator<Item = &Job> {
        self.entries.range(Key::Job(first)..).map_while(|(_, entry)| match &entry.record {
            Record::Job(job) => Some(job),
            _ => None,
        })
    }

    /// The jobs, the one that changed last first.
    pub fn latest_jobs(&self) -> impl Iterator<Item = &Job> {
        self.lanes[Lane::Jobs as usize].values().rev().filter_map(|key| match key {
            Key::Job(id) => self.job(*id),
            _ => None,
        })
    }

    pub fn step(&self, job: JobId, path: &Path) -> Option<&Step> {
        match self.record(&Key::Step(job, path.clone()))? {
            Record::Step(step) => Some(step),
            _ => None,
        }
    }

    /// The steps at and below `top`, in the tree's order.
    pub fn steps(&self, job: JobId, top: &Path) -> impl Iterator<Item = &Step> {
        let entries = self.entries.range(Key::Step(job, top.clone())..);
        entries.map_while(move |(_, entry)| match &entry.record {
            Record::Step(step) if step.job == job && top.contains(&step.path) => Some(step),
            _ => None,
        })
    }

    /// A job's history after `last`, in the tree's order.
    pub fn rows(&self, job: JobId, last: Option<Path>) -> impl Iterator<Item = &Row> {
        let start = last.map_or(Included(Path::root()), Excluded).map(|path| Key::Row(job, path));
        self.entries.range((start, Unbounded)).map_while(move |(_, entry)| match &entry.record {
            Record::Row(row) if row.job == job => Some(row),
            _ => None,
        })
    }

    /// When this node first had a record of `key`.
    pub fn learned(&self, key: &Key) -> Option<Instant> {
        Some(self.entries.get(key)?.learned)
    }

    fn record(&self, key: &Key) -> Option<&Record> {
        Some(&self.entries.get(key)?.record)
    }

    fn after(&self, key: Key) -> impl Iterator<Item = &Record> {
        self.entries.range((Excluded(key), Unbounded)).map(|(_, entry)| &entry.record)
    }
}

/// A job that failed or was cancelled keeps its results for a retry.
fn keeps_steps(state: &JobState) -> bool {
    !matches!(state, JobState::Done(_) | JobState::Deleted)
}

fn step_key(step: &Step) -> Key {
    Key::Step(step.job, step.path.clone())
}

#[cfg(test)]
mod tests;
