//! Which volunteers need the master's attention. There are too many to look at each after every event.
//!
//! Nodes are few, and are always looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use taskgrove_protocol::{AttemptId, PeerId, Task};

use super::Master;
use super::worker::Delay;

/// What is done for every peer is done less often for each further such number of them.
const CROWD: usize = 250;

#[derive(Default)]
pub(super) struct Attention {
    /// Those that may be ready for an exam.
    pub examinees: BTreeSet<PeerId>,
    /// Those that may have joined or left a roster.
    pub changed: BTreeSet<PeerId>,
    /// Those for which words are waiting to be sent.
    pub owed: BTreeSet<PeerId>,
    /// Those that may have room for a task, the best first.
    vacancies: BTreeSet<(Delay, PeerId)>,
    delays: BTreeMap<PeerId, Delay>,
}

impl Attention {
    pub fn vacancies(
        &self,
        after: Option<(Delay, PeerId)>,
    ) -> impl Iterator<Item = (Delay, PeerId)> {
        self.vacancies.range((after.map_or(Unbounded, Excluded), Unbounded)).copied()
    }

    /// It is offered nothing more until it is stirred.
    pub fn rest(&mut self, peer: PeerId) {
        if let Some(delay) = self.delays.remove(&peer) {
            self.vacancies.remove(&(delay, peer));
        }
    }
}

impl Master {
    /// The time between two rounds of a chore that takes longer the more peers there are.
    pub(super) fn spaced(&self, interval: Duration) -> Duration {
        interval * self.workers.len().div_ceil(CROWD).max(1) as u32
    }

    /// Something has happened after which `peer` may have room.
    pub(super) fn mark_dirty(&mut self, peer: PeerId) {
        let Some(worker) = self.workers.get(&peer).filter(|worker| worker.visit.is_some()) else {
            return;
        };
        let (attention, delay) = (&mut self.attention, worker.delay());
        if let Some(old) = attention.delays.insert(peer, delay) {
            attention.vacancies.remove(&(old, peer));
        }
        attention.vacancies.insert((delay, peer));
        attention.examinees.insert(peer);
    }

    pub(super) fn mark_all_dirty(&mut self) {
        for peer in self.workers.keys().copied().collect::<Vec<_>>() {
            self.mark_dirty(peer);
        }
    }

    /// What `peer` may compute has changed, or is about to.
    pub(super) fn on_changed(&mut self, peer: PeerId) {
        if self.nodes.contains(&peer) {
            self.are_rosters_stale = true;
        } else {
            self.attention.changed.insert(peer);
        }
        self.mark_dirty(peer);
    }

    pub(super) fn send_task(&mut self, peer: PeerId, task: Task) {
        if let Some(worker) = self.workers.get_mut(&peer) {
            worker.grants.push(task);
            self.attention.owed.extend(worker.visit.as_ref().map(|_| peer));
        }
    }

    pub(super) fn revoke(&mut self, peer: PeerId, attempt: AttemptId) {
        if let Some(worker) = self.workers.get_mut(&peer) {
            worker.revokes.push(attempt);
            self.attention.owed.extend(worker.visit.as_ref().map(|_| peer));
        }
        self.mark_dirty(peer);
    }
}
