//! The open links, and what was last heard on each.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use taskgrove_protocol::{ElectionState, Heartbeat, MasterClaim, PeerId};

use crate::{Instant, LinkId};

/// Two nodes that dial each other at once have two links for a while, and no harm comes of it.
#[derive(Default)]
pub(crate) struct Links {
    neighbours: BTreeMap<LinkId, Neighbour>,
    clients: BTreeSet<LinkId>,
}

/// The node at the end of a link.
pub(crate) struct Neighbour {
    pub id: PeerId,
    pub address: SocketAddr,
    pub opened: Instant,
    pub heard: Instant,
    pub heartbeat: Option<Heartbeat>,
    /// While this master has yet to yield as it was told: the presses of `m` that it knew of then.
    pub told_to_yield: Option<u64>,
}

/// The nodes and addresses that need no dialling.
pub(crate) struct Reach {
    pub peers: BTreeSet<PeerId>,
    pub addresses: BTreeSet<SocketAddr>,
}

impl Links {
    pub fn add_neighbour(&mut self, now: Instant, link: LinkId, id: PeerId, address: SocketAddr) {
        self.neighbours.insert(
            link,
            Neighbour {
                id,
                address,
                opened: now,
                heard: now,
                heartbeat: None,
                told_to_yield: None,
            },
        );
    }

    pub fn add_client(&mut self, link: LinkId) {
        self.clients.insert(link);
    }

    pub fn remove(&mut self, link: LinkId) -> Option<Neighbour> {
        self.clients.remove(&link);
        self.neighbours.remove(&link)
    }

    pub fn is_client(&self, link: LinkId) -> bool {
        self.clients.contains(&link)
    }

    pub fn get(&self, link: LinkId) -> Option<&Neighbour> {
        self.neighbours.get(&link)
    }

    pub fn get_mut(&mut self, link: LinkId) -> Option<&mut Neighbour> {
        self.neighbours.get_mut(&link)
    }

    pub fn heartbeat(&self, link: LinkId) -> Option<&Heartbeat> {
        self.get(link)?.heartbeat.as_ref()
    }

    pub fn all(&self) -> impl Iterator<Item = LinkId> {
        self.neighbours.keys().chain(&self.clients).copied()
    }

    pub fn neighbours(&self) -> impl Iterator<Item = (LinkId, &Neighbour)> {
        self.neighbours.iter().map(|(&link, neighbour)| (link, neighbour))
    }

    /// The masters that our neighbours hear, each with where they reach it.
    pub fn neighbours_masters(&self) -> impl Iterator<Item = (PeerId, SocketAddr)> {
        self.neighbours.values().filter_map(|neighbour| match neighbour.election_state()? {
            &ElectionState::Following { master, address } => Some((master, address)),
            ElectionState::Seeking | ElectionState::Leading(_) => None,
        })
    }

    pub fn reach(&self, me: PeerId) -> Reach {
        Reach {
            peers: self.neighbours.values().map(|neighbour| neighbour.id).chain([me]).collect(),
            addresses: self.neighbours.values().map(|neighbour| neighbour.address).collect(),
        }
    }
}

impl Neighbour {
    pub fn election_state(&self) -> Option<&ElectionState> {
        Some(&self.heartbeat.as_ref()?.election_state)
    }

    /// The neighbour's claim, if it says that it is master.
    pub fn claim(&self) -> Option<&MasterClaim> {
        match self.election_state()? {
            ElectionState::Leading(claim) => Some(claim),
            ElectionState::Seeking | ElectionState::Following { .. } => None,
        }
    }

    pub fn follows(&self, peer: PeerId) -> bool {
        matches!(self.election_state(), Some(ElectionState::Following { master, .. }) if *master == peer)
    }
}
