//! What one job's tasks have been seen to take.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::{PeerId, Rating};

use crate::time::{bounded, smooth};

/// The times are moving averages, and there is none until a task has ended.
#[derive(Default)]
pub struct Estimates {
    paces: BTreeMap<PeerId, Duration>,
    typical: Option<Duration>,
    on_master: Option<Duration>,
    on_nodes: Option<Duration>,
    validation: Option<Duration>,
    output_bytes: usize,
}

impl Estimates {
    /// A task `took` this long on a peer that is `slowness` times slower than the master. Returns
    /// the peer's new pace.
    pub fn on_computed(&mut self, peer: PeerId, slowness: f64, took: Duration) -> Duration {
        self.on_master = Some(smooth(self.on_master, bounded(took).div_f64(slowness)));
        self.typical = Some(smooth(self.typical, took));
        let pace = smooth(self.pace(peer), took);
        self.paces.insert(peer, pace);
        pace
    }

    /// A task gave a result of this size. `node_time` is what it took, if a node computed it.
    pub fn on_result(&mut self, bytes: usize, node_time: Option<Duration>) {
        self.output_bytes = self.output_bytes.max(bytes);
        self.on_nodes = node_time.map(|took| smooth(self.on_nodes, took)).or(self.on_nodes);
    }

    pub fn on_validated(&mut self, took: Duration) {
        self.validation = Some(smooth(self.validation, took));
    }

    pub fn forget_pace(&mut self, peer: PeerId) {
        self.paces.remove(&peer);
    }

    /// How long a task takes on `peer`.
    pub fn pace(&self, peer: PeerId) -> Option<Duration> {
        self.paces.get(&peer).copied()
    }

    /// How long a task takes, wherever it runs.
    pub fn typical(&self) -> Option<Duration> {
        self.typical
    }

    /// How long a task would take the master.
    pub fn on_master(&self) -> Option<Duration> {
        self.on_master
    }

    /// The size of the largest result so far.
    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    /// The credit that one result earns. No volunteer's word bears on it.
    pub fn worth(&self) -> Duration {
        self.on_nodes.unwrap_or_else(|| self.validation.unwrap_or_default().max(Rating::POINT))
    }
}
