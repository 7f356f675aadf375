//! The master's workers: how they come and go, and which of them are standbys.

use taskgrove_protocol::limits::STANDBYS;
use taskgrove_protocol::{PeerId, Profile, Revision};
use tracing::info;

use super::Master;
use super::trust::TrustEvent;
use super::worker::{Replica, WorkerState};
use crate::LinkId;
use crate::ledger::Feed;
use crate::node::Host;

impl Master {
    pub(super) fn is_registered(&self, peer: PeerId, link: LinkId) -> bool {
        self.workers.get(&peer).is_some_and(|worker| worker.link == link)
    }

    /// The node that works for us by `link`.
    pub(super) fn registered_at(&self, host: &Host, link: LinkId) -> Option<PeerId> {
        host.peer(link).filter(|&node| self.is_registered(node, link))
    }

    pub(super) fn register(&mut self, host: &mut Host, link: LinkId, peer: PeerId) {
        self.remove_worker(host, peer);
        let replica = host.links.heartbeat(link).map(|heartbeat| Replica {
            feed: Feed::new(link, &host.ledger, heartbeat.digest),
            asked: Revision::default(),
            saved: Revision::default(),
        });
        if let Some(neighbour) = host.links.get(link) {
            info!("the node at {} works here now", neighbour.address);
        }
        self.nodes.insert(peer);
        self.workers.insert(peer, WorkerState { replica, ..WorkerState::new(link, host.now) });
    }

    pub(super) fn equip(
        &mut self,
        host: &Host,
        peer: PeerId,
        threads: u16,
        credit: u32,
        profile: Profile,
    ) {
        self.workers.entry(peer).and_modify(|worker| {
            worker.resize(threads, credit);
            (worker.profile, worker.trust) =
                (Some(profile), self.ratings.trust(&host.ledger, peer));
        });
        self.on_changed(peer);
    }

    /// The link is lost, or the node at its end follows us no more.
    pub fn on_left(&mut self, host: &Host, link: LinkId, peer: PeerId) {
        // Its desk asks the next master again.
        self.pending.retain(|request| request.link != link);
        if self.is_registered(peer, link) {
            info!("{} left", host.ledger.name(peer).escape_debug());
            self.remove_worker(host, peer);
        }
    }

    pub(super) fn remove_worker(&mut self, host: &Host, peer: PeerId) {
        self.on_changed(peer);
        self.attention.rest(peer);
        self.strangers.remove(&peer);
        if let Some(WorkerState { link, visit: None, .. }) = self.workers.remove(&peer) {
            self.nodes.remove(&peer);
            self.placements.on_left(peer);
            self.standbys.retain(|&standby| standby != peer);
            self.blobs.on_left(peer);
            self.remove_volunteers_of(host, link);
        }
        self.take_back(host, peer);
    }

    /// A peer that leaves gives its tasks back, and they count against it.
    pub(super) fn take_back(&mut self, host: &Host, peer: PeerId) {
        self.cancel_exam(peer);
        for (_, lease) in self.leases.take_all(peer) {
            let run = self.jobs.get(&lease.job);
            let estimate = run.and_then(|run| run.paces.get(&peer).copied().or(run.typical));
            let time = estimate.unwrap_or(host.now - lease.granted);
            self.ratings.note(&host.ledger, peer, TrustEvent::Failed(time));
            self.requeue(lease.job, lease.path);
        }
    }

    /// The online peers that hold the key.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (PeerId, &WorkerState)> {
        self.nodes.iter().map(|&peer| (peer, &self.workers[&peer]))
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = (PeerId, &WorkerState, &Replica)> {
        self.nodes().filter_map(|(peer, worker)| Some((peer, worker, worker.replica.as_ref()?)))
    }

    /// A standby keeps its place for as long as it is online, since a new one needs a whole copy.
    pub(super) fn appoint_standbys(&mut self, host: &Host) {
        for &peer in &self.nodes {
            if self.standbys.len() == STANDBYS {
                break;
            }
            if let Some(replica) =
                self.workers.get_mut(&peer).and_then(|worker| worker.replica.as_mut())
                && !self.standbys.contains(&peer)
            {
                replica.feed.include_results(host.now);
                self.standbys.push(peer);
            }
        }
    }

    pub fn on_copied(&mut self, host: &Host, link: LinkId) {
        if let Some(replica) = self.replica_at(host, link) {
            replica.feed.on_copied();
        }
    }

    pub fn on_saved(&mut self, host: &Host, link: LinkId, revision: Revision) {
        if let Some(replica) = self.replica_at(host, link) {
            replica.saved = replica.saved.max(revision);
        }
    }

    fn replica_at(&mut self, host: &Host, link: LinkId) -> Option<&mut Replica> {
        self.workers
            .get_mut(&host.peer(link)?)
            .filter(|worker| worker.link == link)?
            .replica
            .as_mut()
    }
}
