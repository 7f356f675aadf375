//! Decides whom to dial and which links to keep.
//!
//! At rest the cluster is a star: each node stays connected to the master and the standbys. The
//! master keeps trying every address that it does not hear from, which is how partitions heal.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use taskgrove_protocol::PeerId;

use super::follower::Follower;
use super::{Node, Role};
use crate::host::Reach;
use crate::time::{LINGER, SILENCE};
use crate::{LinkId, Output};

impl Node {
    pub(super) fn dial(&mut self) {
        for address in self.wanted_addresses() {
            if self.host.address_book.begin_dial(self.host.now, address) {
                self.host.outputs.push_back(Output::Dial(address));
            }
        }
    }

    fn wanted_addresses(&self) -> Vec<SocketAddr> {
        let reach = self.host.links.reach(self.host.me);
        let neighbours_masters =
            || self.host.links.neighbours_masters().filter(|(peer, _)| !reach.peers.contains(peer));
        let mut addresses = Vec::new();
        let peers: Vec<_> = match &self.role {
            Role::Following(follower) => follower.standbys.clone(),
            Role::Seeking(seeker) if self.host.now < seeker.search => {
                neighbours_masters().map(|(master, _)| master).chain(seeker.lost).collect()
            }
            Role::Seeking(_) | Role::Leading(_) => {
                addresses.extend(self.host.address_book.unreached(&reach));
                self.host.ledger.members().map(|member| member.id).collect()
            }
        };
        if !matches!(self.role, Role::Following(_)) {
            addresses.extend(neighbours_masters().map(|(_, address)| address));
        }
        addresses.extend(peers.into_iter().flat_map(|peer| self.addresses_of(peer, &reach)));
        addresses
    }

    /// Where to look for a node that we have no link to.
    fn addresses_of(&self, peer: PeerId, reach: &Reach) -> impl Iterator<Item = SocketAddr> {
        let member = self.host.ledger.member(peer).filter(|_| !reach.peers.contains(&peer));
        let addresses = member.into_iter().flat_map(|member| member.addresses.iter().copied());
        addresses.filter(|address| !self.host.address_book.reaches(&[*address], reach))
    }

    pub(super) fn close_silent_links(&mut self) {
        let now = self.host.now;
        let silent = self.host.links.neighbours().filter(|(_, other)| now - other.heard >= SILENCE);
        for link in silent.map(|(link, _)| link).collect::<Vec<_>>() {
            self.close(link);
        }
    }

    pub(super) fn close_needless_links(&mut self) {
        let Role::Following(follower) = &self.role else { return };
        for link in self.needless_links(follower) {
            self.close(link);
        }
    }

    /// A link to a node that has another master, or none, stays: it is how that node hears of ours.
    fn needless_links(&self, follower: &Follower) -> Vec<LinkId> {
        let (me, now) = (self.host.me, self.host.now);
        let is_standby = |peer| follower.standby_rank(peer).is_some();
        let mut seen = BTreeSet::new();
        let needless = self.host.links.neighbours().filter(|&(link, other)| {
            // Of two links to one node, only one end chooses, or both might go.
            let is_spare = !seen.insert(other.id) && me < other.id;
            let is_needless = match other.id == follower.master {
                true => link != follower.link,
                false if other.follows(follower.master) => {
                    is_spare || !(is_standby(me) || is_standby(other.id))
                }
                false => is_spare,
            };
            is_needless && now - other.opened >= LINGER
        });
        needless.map(|(link, _)| link).collect()
    }

    pub(super) fn close(&mut self, link: LinkId) {
        self.host.outputs.push_back(Output::Close(link));
        self.on_disconnected(link);
    }
}
