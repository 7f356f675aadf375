//! The master's workers: how they come and go, and which of them are standbys.

use taskgrove_protocol::limits::STANDBYS;
use taskgrove_protocol::{Mark, PeerId, Profile};
use tracing::info;

use super::Master;
use super::hand::{Hand, Replica};
use super::trust::Deed;
use crate::LinkId;
use crate::ledger::Feed;
use crate::node::Host;

impl Master {
    pub(super) fn is_enlisted(&self, peer: PeerId, link: LinkId) -> bool {
        self.crew.get(&peer).is_some_and(|hand| hand.link == link)
    }

    /// The node that works for us by `link`.
    pub(super) fn enlisted_at(&self, host: &Host, link: LinkId) -> Option<PeerId> {
        host.peer(link).filter(|&node| self.is_enlisted(node, link))
    }

    pub(super) fn enlist(&mut self, host: &mut Host, link: LinkId, peer: PeerId) {
        self.dismiss(host, peer);
        let replica = host.links.pulse(link).map(|pulse| Replica {
            feed: Feed::new(link, &host.ledger, pulse.digest),
            asked: Mark::default(),
            saved: Mark::default(),
        });
        if let Some(neighbour) = host.links.get(link) {
            info!("the node at {} works here now", neighbour.address);
        }
        self.keyholders.insert(peer);
        self.crew.insert(peer, Hand { replica, ..Hand::new(link, host.now) });
    }

    pub(super) fn equip(
        &mut self,
        host: &Host,
        peer: PeerId,
        threads: u16,
        credit: u32,
        profile: Profile,
    ) {
        self.crew.entry(peer).and_modify(|hand| {
            hand.resize(threads, credit);
            (hand.profile, hand.trust) = (Some(profile), self.ratings.trust(&host.ledger, peer));
        });
        self.on_changed(peer);
    }

    /// The link is lost, or the node at its end follows us no more.
    pub fn on_left(&mut self, host: &Host, link: LinkId, peer: PeerId) {
        // Its desk asks the next master again.
        self.pending.retain(|request| request.link != link);
        if self.is_enlisted(peer, link) {
            info!("{} left", host.ledger.name(peer).escape_debug());
            self.dismiss(host, peer);
        }
    }

    pub(super) fn dismiss(&mut self, host: &Host, peer: PeerId) {
        self.on_changed(peer);
        self.attention.rest(peer);
        self.strangers.remove(&peer);
        if let Some(Hand { link, visit: None, .. }) = self.crew.remove(&peer) {
            self.keyholders.remove(&peer);
            self.placements.on_left(peer);
            self.standbys.retain(|&standby| standby != peer);
            self.blobs.on_left(peer);
            self.dismiss_guests(host, link);
        }
        self.take_back(host, peer);
    }

    /// A peer that leaves gives its tasks back, and they count against it.
    pub(super) fn take_back(&mut self, host: &Host, peer: PeerId) {
        self.cancel_exam(peer);
        for (_, lease) in self.leases.take_all(peer) {
            let run = self.runs.get(&lease.job);
            let estimate = run.and_then(|run| run.paces.get(&peer).copied().or(run.typical));
            let time = estimate.unwrap_or(host.now - lease.granted);
            self.ratings.note(&host.ledger, peer, Deed::Botched(time));
            self.requeue(lease.job, lease.path);
        }
    }

    /// The online peers that hold the key.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (PeerId, &Hand)> {
        self.keyholders.iter().map(|&peer| (peer, &self.crew[&peer]))
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = (PeerId, &Hand, &Replica)> {
        self.nodes().filter_map(|(peer, hand)| Some((peer, hand, hand.replica.as_ref()?)))
    }

    /// A standby keeps its place for as long as it is online, since a new one needs a whole copy.
    pub(super) fn appoint_standbys(&mut self, host: &Host) {
        for &peer in &self.keyholders {
            if self.standbys.len() == STANDBYS {
                break;
            }
            if let Some(replica) = self.crew.get_mut(&peer).and_then(|hand| hand.replica.as_mut())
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

    pub fn on_saved(&mut self, host: &Host, link: LinkId, mark: Mark) {
        if let Some(replica) = self.replica_at(host, link) {
            replica.saved = replica.saved.max(mark);
        }
    }

    fn replica_at(&mut self, host: &Host, link: LinkId) -> Option<&mut Replica> {
        self.crew.get_mut(&host.peer(link)?).filter(|hand| hand.link == link)?.replica.as_mut()
    }
}
