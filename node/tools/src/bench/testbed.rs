//! The nodes that a bench may use, in the order in which it takes them.

use std::net::SocketAddr;
use std::time::Duration;

use futures::future::join_all;
use taskgrove_daemon::network::resolve;
use taskgrove_machine::profile::cores;
use taskgrove_machine::{PeerEntry, text};
use taskgrove_protocol::PeerId;
use taskgrove_protocol::api::{Exclusion, PeerStatus, Role, Status};
use tokio::time::timeout;

/// A name that takes longer to look up only loses its place in the order.
const LOOKUP: Duration = Duration::from_secs(2);

pub struct Testbed {
    pub nodes: Vec<Node>,
    pub master: String,
    /// The cores that the nodes share, if they are processes that the bench started.
    pub shared_cores: Option<usize>,
    /// The cluster's own jobs that were running at the start.
    pub other_jobs: usize,
}

#[derive(serde::Serialize)]
pub struct Node {
    #[serde(skip)]
    pub id: PeerId,
    pub name: String,
    pub threads: u16,
    /// Known only for a node that the bench started.
    pub cpu: Option<u8>,
}

impl Testbed {
    /// The online nodes that compute: those that are `listed` in that order, then the rest by name.
    pub async fn survey(status: &Status, listed: &[PeerEntry]) -> Self {
        let lookups = listed.iter().map(|entry| timeout(LOOKUP, resolve(entry)));
        let addresses = join_all(lookups).await.into_iter().map(Result::unwrap_or_default);
        let listed: Vec<_> = listed.iter().zip(addresses).collect();
        let mut peers: Vec<_> = status.peers.iter().filter(|peer| computes(peer)).collect();
        peers.sort_by_cached_key(|peer| {
            listed.iter().take_while(|(entry, found)| !is_at(peer, entry, found)).count()
        });
        let node = |&PeerStatus { id, ref name, threads, .. }| Node {
            id,
            name: name.clone(),
            threads,
            cpu: None,
        };
        Self {
            nodes: peers.into_iter().map(node).collect(),
            master: status.master.clone(),
            shared_cores: None,
            other_jobs: status.running.len(),
        }
    }

    /// The same nodes, known to be on this machine with these shares of a core.
    pub(super) fn local(mut self, shares: &[u8]) -> Self {
        self.nodes.iter_mut().zip(shares).for_each(|(node, &share)| node.cpu = Some(share));
        Self { shared_cores: Some(cores()), ..self }
    }

    /// What the first `count` nodes can do, in cores.
    pub fn power(&self, count: usize) -> f64 {
        self.nodes.iter().take(count).map(|node| f64::from(node.threads) * node.share()).sum()
    }

    /// The threads of the first `count` nodes.
    pub fn threads(&self, count: usize) -> u64 {
        self.nodes.iter().take(count).map(|node| u64::from(node.threads)).sum()
    }

    pub fn is_capped(&self) -> bool {
        self.nodes.iter().any(|node| node.share() < 1.0)
    }

    /// The nodes' names, in order.
    pub fn names(&self) -> String {
        self.nodes.iter().map(|node| text::line(&node.name)).collect::<Vec<_>>().join(", ")
    }
}

impl Node {
    /// The part of a core that each of its threads has.
    pub fn share(&self) -> f64 {
        self.cpu.map_or(1.0, |percent| f64::from(percent) / 100.0)
    }

    pub fn is_online(&self, status: &Status) -> bool {
        status.peers.iter().any(|peer| peer.id == self.id && computes(peer))
    }
}

fn computes(peer: &PeerStatus) -> bool {
    matches!(peer.exclusion, None | Some(Exclusion::Qualifying))
        && matches!(peer.role, Role::Master | Role::Standby | Role::Worker)
}

/// A machine's own name often resolves to loopback, where no other node has seen it.
fn is_at(peer: &PeerStatus, entry: &PeerEntry, addresses: &[SocketAddr]) -> bool {
    peer.address.is_some_and(|address| addresses.contains(&address))
        || matches!(entry, PeerEntry::Name(host, _) if host.eq_ignore_ascii_case(&peer.name))
}
