//! Sends datasets to the nodes that policies have chosen for them, ahead of any task.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use taskgrove_protocol::limits::{FETCHES, PLACEMENTS};
use taskgrove_protocol::{BlobId, PeerId};

use super::Master;
use crate::node::Host;
use crate::policy::{self, Policy, Worker};

#[derive(Default)]
pub(super) struct Placements {
    homes: BTreeMap<(&'static str, BlobId), Vec<PeerId>>,
    /// The chunks that each node has yet to get, a dataset at a time and the last first.
    uploads: BTreeMap<PeerId, VecDeque<Vec<BlobId>>>,
}

/// Some chunks, as one policy has them.
#[derive(Clone)]
pub(super) struct Dataset {
    key: (&'static str, BlobId),
    chunks: Arc<[BlobId]>,
}

impl Dataset {
    pub fn new(policy: &'static str, mut chunks: Vec<BlobId>) -> Option<Self> {
        chunks.sort_unstable();
        chunks.dedup();
        let names: Vec<_> = chunks.iter().flat_map(|chunk| chunk.0).collect();
        (!chunks.is_empty())
            .then(|| Self { key: (policy, BlobId::of(&names)), chunks: chunks.into() })
    }
}

impl Placements {
    pub fn under_way(&self, node: PeerId) -> usize {
        self.uploads.get(&node).map_or(0, VecDeque::len)
    }

    pub fn on_left(&mut self, node: PeerId) {
        self.uploads.remove(&node);
    }
}

impl Master {
    pub(super) fn place_ahead(&mut self, host: &mut Host, policy: &str, chunks: Vec<BlobId>) {
        let (name, policy) = policy::find(Some(policy));
        let nodes = self.nodes().map(|(node, _)| node);
        let able = nodes.filter(|&node| self.exclusion(host, node, None).is_none());
        let mut workers = self.workers(host, able, None);
        if let Some(dataset) = Dataset::new(name, chunks) {
            self.place(host, policy, &dataset, &mut workers);
        }
    }

    /// Marks the `workers` that hold `dataset`. If none does, `policy` may choose some.
    pub(super) fn place(
        &mut self,
        host: &mut Host,
        policy: &dyn Policy,
        dataset: &Dataset,
        workers: &mut [Worker],
    ) {
        let mut homes = self.placements.homes.remove(&dataset.key).unwrap_or_default();
        if !workers.iter().any(|worker| homes.contains(&worker.id)) {
            let nodes = workers.iter().filter(|worker| !self.is_volunteer(worker.id));
            let nodes: Vec<_> = nodes.cloned().collect();
            homes = if nodes.is_empty() { homes } else { policy.place(&nodes, &mut host.rng) };
            for worker in workers.iter_mut().filter(|worker| homes.contains(&worker.id)) {
                worker.queued += 1;
                let uploads = self.placements.uploads.entry(worker.id).or_default();
                if uploads.len() < PLACEMENTS {
                    uploads.push_back(dataset.chunks.to_vec());
                }
                self.upload(host, worker.id);
            }
        }
        workers.iter_mut().for_each(|worker| worker.holds = homes.contains(&worker.id));
        if self.placements.homes.len() >= PLACEMENTS {
            self.placements.homes.pop_first();
        }
        self.placements.homes.insert(dataset.key, homes);
    }

    /// A node drops an order that it has no room for, so they are repeated.
    pub(super) fn upload_all(&mut self, host: &mut Host) {
        for node in self.placements.uploads.keys().copied().collect::<Vec<_>>() {
            self.upload(host, node);
        }
    }

    /// Orders the next few chunks that `node` lacks, and has not failed to get.
    pub(super) fn upload(&mut self, host: &mut Host, node: PeerId) {
        let Some(mut uploads) = self.placements.uploads.remove(&node) else { return };
        let is_due = |&chunk: &BlobId| {
            self.blobs.copies(chunk) > 0
                && !self.blobs.is_on(chunk, node)
                && self.blobs.failures(chunk, node) == 0
        };
        while let Some(chunks) = uploads.front_mut() {
            while chunks.pop_if(|chunk| !is_due(chunk)).is_some() {}
            if !chunks.is_empty() {
                let next = chunks.iter().rev().copied().filter(is_due).take(FETCHES);
                next.for_each(|chunk| self.order_fetch(host, node, chunk));
                self.placements.uploads.insert(node, uploads);
                return;
            }
            uploads.pop_front();
        }
    }
}
