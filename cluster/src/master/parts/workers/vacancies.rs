//! The volunteers that may have room for a task. There are too many to try each after every event.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use taskgrove_protocol::PeerId;

use super::state::Delay;

#[derive(Default)]
pub(super) struct Vacancies {
    by_delay: BTreeSet<(Delay, PeerId)>,
    delays: BTreeMap<PeerId, Delay>,
    /// Volunteers that are left out because no job wants them.
    pub unwanted: BTreeSet<PeerId>,
}

impl Vacancies {
    pub fn insert(&mut self, peer: PeerId, delay: Delay) {
        if self.delays.get(&peer) != Some(&delay) {
            self.remove(peer);
            self.delays.insert(peer, delay);
            self.by_delay.insert((delay, peer));
        }
    }

    pub fn remove(&mut self, peer: PeerId) {
        self.unwanted.remove(&peer);
        if let Some(delay) = self.delays.remove(&peer) {
            self.by_delay.remove(&(delay, peer));
        }
    }

    /// Those that come after `last`, the best first.
    pub fn after(&self, last: Option<(Delay, PeerId)>) -> impl Iterator<Item = (Delay, PeerId)> {
        self.by_delay.range((last.map_or(Unbounded, Excluded), Unbounded)).copied()
    }
}
