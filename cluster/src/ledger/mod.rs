//! A node's records, in the order of their keys and in the order of their changes.
//!
//! Every change gets the next [`Revision`], which is all that a [`Feed`] to another node, or the
//! [`Journal`] on disk, has to remember.

mod feed;
mod journal;
mod lookup;
mod merge;
mod totals;

use std::collections::{BTreeMap, btree_map};
use std::ops::Bound::{Excluded, Unbounded};

use taskgrove_protocol::{Job, JobState, Key, Record, Revision};

pub(crate) use self::feed::Feed;
pub(crate) use self::journal::Journal;
use self::totals::Totals;
use crate::{Instant, LinkId, Write};

#[derive(Default)]
pub(crate) struct Ledger {
    /// Boxed, since the map shifts its values about as results come and go.
    entries: BTreeMap<Key, Box<Entry>>,
    /// Each lane's keys, in the order of their last change.
    lanes: [BTreeMap<Revision, Key>; Lane::ALL.len()],
    head: Revision,
    /// The last change that someone may be waiting to see on disk.
    urgent: Revision,
    /// The disk has been given every change up to here.
    written: Revision,
    /// Keys that the disk has, and that have been removed since.
    removed: Vec<Key>,
    totals: Totals,
}

struct Entry {
    record: Record,
    revision: Revision,
    /// The link that the record came by, and so need not be sent on.
    source: LinkId,
    /// When this node first had a record of this key.
    learned: Instant,
    on_disk: bool,
}

/// Records that are copied alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Lane {
    Members,
    Versions,
    Collections,
    Invitations,
    Volunteers,
    Rulings,
    Access,
    Jobs,
    Ratings,
    History,
    Results,
}

impl Lane {
    /// In the order of copying: a result is dropped unless its job came first, a void one must not
    /// stand in the way of its successor, and a copy that has a result should have its history.
    const ALL: [Self; 11] = [
        Self::Members,
        Self::Versions,
        Self::Collections,
        Self::Invitations,
        Self::Volunteers,
        Self::Rulings,
        Self::Access,
        Self::Jobs,
        Self::Ratings,
        Self::History,
        Self::Results,
    ];

    fn of(key: &Key) -> Self {
        match key {
            Key::ElectionCounters | Key::Member(_) | Key::LinkSettings | Key::PeerRequirements => {
                Self::Members
            }
            Key::Invitation(_) => Self::Invitations,
            Key::Volunteer(_) => Self::Volunteers,
            Key::Version(..) => Self::Versions,
            Key::Collection(..) => Self::Collections,
            Key::Ruling(_) => Self::Rulings,
            Key::Token(_) | Key::Upload(..) => Self::Access,
            Key::Rating(_) => Self::Ratings,
            Key::Job(_) => Self::Jobs,
            Key::Call(..) | Key::Timeline(..) => Self::History,
            Key::Result(..) => Self::Results,
        }
    }

    /// Results are many and cheap to lose, so they go in batches, and only to standbys.
    fn is_results(self) -> bool {
        matches!(self, Self::Ratings | Self::History | Self::Results)
    }
}

impl Ledger {
    /// The ledger that a store held. A file is trusted no more than a peer is.
    pub fn load(now: Instant, mut records: Vec<Record>) -> Self {
        records.sort_by_key(|record| match record {
            Record::Job(job) => (1, job.submitted_ms),
            Record::Result(_) | Record::Call(_) | Record::Timeline(_) => (2, 0),
            _ => (0, 0),
        });
        let mut ledger = Self::default();
        for record in records {
            ledger.merge(now, record, LinkId::HERE);
        }
        ledger.take_write();
        ledger
    }

    fn insert(&mut self, now: Instant, record: Record, source: LinkId) {
        let key = record.key();
        self.head.0 += 1;
        self.totals.add(&record);
        if self.is_urgent(&key, &record) {
            self.urgent = self.head;
        }
        let lane = &mut self.lanes[Lane::of(&key) as usize];
        lane.insert(self.head, key.clone());
        let new = Entry { record, revision: self.head, source, learned: now, on_disk: false };
        match self.entries.entry(key) {
            btree_map::Entry::Vacant(place) => _ = place.insert(Box::new(new)),
            btree_map::Entry::Occupied(place) => {
                let old = &mut **place.into_mut();
                lane.remove(&old.revision);
                self.totals.subtract(&old.record);
                *old = Entry { learned: old.learned, on_disk: old.on_disk, ..new };
            }
        }
    }

    fn remove(&mut self, key: &Key) {
        let Some((key, entry)) = self.entries.remove_entry(key) else { return };
        self.lanes[Lane::of(&key) as usize].remove(&entry.revision);
        self.totals.subtract(&entry.record);
        self.removed.extend(entry.on_disk.then_some(key));
    }

    /// Whether the disk is out of date.
    fn is_dirty(&self) -> bool {
        self.written < self.head
    }

    /// What would bring the disk up to date.
    fn take_write(&mut self) -> Write {
        let since = (Excluded(std::mem::replace(&mut self.written, self.head)), Unbounded);
        let changed = self.lanes.iter().flat_map(|lane| lane.range(since));
        let put = changed.filter_map(|(_, key)| {
            let entry = self.entries.get_mut(key)?;
            entry.on_disk = true;
            Some(entry.record.clone())
        });
        Write { put: put.collect(), remove: std::mem::take(&mut self.removed) }
    }

    /// Nobody waits for results to be saved. A job's own is one, if its start is already covered.
    fn is_urgent(&self, key: &Key, record: &Record) -> bool {
        match record {
            Record::Job(Job { state: JobState::Done(_), .. }) => !self.entries.contains_key(key),
            _ => !Lane::of(key).is_results(),
        }
    }

    pub fn head(&self) -> Revision {
        self.head
    }

    pub fn urgent_head(&self) -> Revision {
        self.urgent
    }

    fn lane_head(&self, lane: Lane) -> Revision {
        self.lanes[lane as usize].keys().next_back().copied().unwrap_or_default()
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }
}

#[cfg(test)]
mod tests;
