//! Sends datasets to the nodes that policies have chosen for them, ahead of any task.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use taskgrove_protocol::limits::{FETCHES, PLACEMENTS};
use taskgrove_protocol::{BlobId, PeerId};

use super::blobs::BlobIndex;
use super::workers::Workers;
use crate::host::Host;
use crate::policy::{Candidate, Policy};

#[derive(Default)]
pub struct Placements {
    homes: BTreeMap<(&'static str, BlobId), Vec<PeerId>>,
    /// The chunks that each node has yet to get, a dataset at a time and the last first.
    uploads: BTreeMap<PeerId, VecDeque<Vec<BlobId>>>,
}

/// Some chunks, as one policy has them.
#[derive(Clone)]
pub struct Dataset {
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
    /// How many datasets `node` has yet to get.
    pub fn under_way(&self, node: PeerId) -> usize {
        self.uploads.get(&node).map_or(0, VecDeque::len)
    }

    pub fn on_left(&mut self, node: PeerId) {
        self.uploads.remove(&node);
    }

    /// Marks the `candidates` that hold `dataset`. If none does, `policy` may choose some.
    pub fn place(
        &mut self,
        host: &mut Host,
        (workers, blobs): (&Workers, &BlobIndex),
        policy: &dyn Policy,
        dataset: &Dataset,
        candidates: &mut [Candidate],
    ) {
        let mut homes = self.homes.remove(&dataset.key).unwrap_or_default();
        if !candidates.iter().any(|candidate| homes.contains(&candidate.id)) {
            let nodes = candidates.iter().filter(|candidate| !workers.is_volunteer(candidate.id));
            let nodes: Vec<_> = nodes.cloned().collect();
            homes = if nodes.is_empty() { homes } else { policy.place(&nodes, &mut host.rng) };
            for home in candidates.iter_mut().filter(|candidate| homes.contains(&candidate.id)) {
                home.queued += 1;
                let uploads = self.uploads.entry(home.id).or_default();
                if uploads.len() < PLACEMENTS {
                    uploads.push_back(dataset.chunks.to_vec());
                }
                self.upload(host, workers, blobs, home.id);
            }
        }
        candidates.iter_mut().for_each(|candidate| candidate.holds = homes.contains(&candidate.id));
        if !homes.is_empty() {
            if self.homes.len() >= PLACEMENTS {
                self.homes.pop_first();
            }
            self.homes.insert(dataset.key, homes);
        }
    }

    /// A node drops an order that it has no room for, so they are repeated.
    pub fn upload_all(&mut self, host: &mut Host, workers: &Workers, blobs: &BlobIndex) {
        for node in self.uploads.keys().copied().collect::<Vec<_>>() {
            self.upload(host, workers, blobs, node);
        }
    }

    /// Orders the next few chunks that `node` lacks, and has not failed to get.
    pub fn upload(&mut self, host: &mut Host, workers: &Workers, blobs: &BlobIndex, node: PeerId) {
        let Some(mut uploads) = self.uploads.remove(&node) else { return };
        let is_due = |&chunk: &BlobId| {
            blobs.copies(chunk) > 0 && !blobs.is_on(chunk, node) && blobs.failures(chunk, node) == 0
        };
        while let Some(chunks) = uploads.front_mut() {
            while chunks.pop_if(|chunk| !is_due(chunk)).is_some() {}
            if !chunks.is_empty() {
                let next = chunks.iter().rev().copied().filter(is_due).take(FETCHES);
                next.for_each(|chunk| blobs.order_fetch(host, workers, node, chunk));
                self.uploads.insert(node, uploads);
                return;
            }
            uploads.pop_front();
        }
    }
}
