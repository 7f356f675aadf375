//! Volunteers as the master sees them: workers whose words come by way of a node.

use std::net::SocketAddr;

use taskgrove_protocol::api::{Invite, Link, Refusal};
use taskgrove_protocol::limits::NAME_BYTES;
use taskgrove_protocol::volunteer::{Guest, Invitation, Relayed};
use taskgrove_protocol::{FromWorker, JobId, Message, PeerId, Record};

use super::Master;
use super::hand::Hand;
use super::trust::Card;
use crate::LinkId;
use crate::node::Host;

pub(super) struct Visit {
    pub name: String,
    site: String,
    pub address: SocketAddr,
    /// The job whose title it was last told.
    pub titled: Option<JobId>,
    pub card: Card,
}

impl Master {
    pub fn on_relayed(&mut self, host: &mut Host, link: LinkId, peer: PeerId, relayed: Relayed) {
        if self.enlisted_at(host, link).is_none() || host.ledger.member(peer).is_some() {
            return;
        }
        match relayed {
            Relayed::Arrived { name, site, address } => {
                let visit = Visit { name, site, address, titled: None, card: Card::default() };
                self.on_arrived(host, link, peer, visit);
            }
            _ if !self.is_enlisted(peer, link) => {}
            Relayed::Left => self.dismiss(host, peer),
            Relayed::Worker(FromWorker::Enlist { threads, credit, profile }) => {
                // Some of its leases may have crossed this word, and would keep its threads.
                let held: Vec<_> = self.leases.holding(peer).attempts.iter().copied().collect();
                self.take_back(host, peer);
                held.into_iter().for_each(|attempt| self.revoke(peer, attempt));
                self.equip(host, peer, threads, credit, profile);
            }
            Relayed::Worker(word) => self.on_word(host, peer, word),
            Relayed::Master(_) | Relayed::Replaced => {}
        }
    }

    fn on_arrived(&mut self, host: &mut Host, link: LinkId, peer: PeerId, mut new: Visit) {
        if host.ledger.members().any(|member| member.name == new.name) {
            new.name += " (volunteer)";
        }
        match self.crew.get_mut(&peer) {
            Some(Hand { link: known, visit: Some(visit), .. }) if *known == link => {
                (visit.name, visit.site) = (new.name, new.site);
            }
            earlier => {
                if let Some(earlier) = earlier {
                    host.send(earlier.link, Message::Relay(peer, Relayed::Replaced));
                }
                self.dismiss(host, peer);
                self.crew.insert(peer, Hand { visit: Some(new), ..Hand::new(link, host.now) });
            }
        }
    }

    /// The volunteers that came by `link` go with it.
    pub(super) fn dismiss_guests(&mut self, host: &Host, link: LinkId) {
        let guests = self.crew.iter().filter(|(_, hand)| hand.link == link && hand.visit.is_some());
        for peer in guests.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            self.dismiss(host, peer);
        }
    }

    /// Only an online volunteer has one.
    pub(super) fn visit(&self, peer: PeerId) -> Option<&Visit> {
        self.crew.get(&peer)?.visit.as_ref()
    }

    pub(super) fn is_volunteer(&self, peer: PeerId) -> bool {
        self.visit(peer).is_some()
    }

    /// A volunteer's name is recorded only once it has taken an exam.
    pub(super) fn name(&self, host: &Host, peer: PeerId) -> String {
        self.visit(peer).map_or_else(|| host.ledger.name(peer), |visit| visit.name.clone())
    }

    /// Keeps the name of a volunteer that has a rating.
    pub(super) fn remember(&self, host: &mut Host, peer: PeerId) {
        let Some(visit) = self.visit(peer) else { return };
        let known = host.ledger.guest(peer);
        if known.is_none_or(|known| known.name != visit.name || known.site != visit.site) {
            let version = known.map_or(0, |known| known.version.saturating_add(1));
            let (name, site) = (visit.name.clone(), visit.site.clone());
            host.record(Record::Guest(Guest { id: peer, version, name, site }));
        }
    }

    pub(super) fn invite(host: &mut Host, invite: Invite) -> Result<(), Refusal> {
        if invite.host.as_ref().is_some_and(|host| host.len() > NAME_BYTES) {
            return Err(Refusal::Oversized(format!("a host's name may have {NAME_BYTES} bytes")));
        }
        let old = host.ledger.invitation();
        host.record(Record::Invitation(Invitation {
            generation: old.generation.saturating_add(invite.rotate.into()),
            version: old.version.saturating_add(1),
            host: invite.host.unwrap_or(old.host),
            cores: invite.cores.map_or(old.cores, |cores| Some(cores).filter(|&cores| cores > 0)),
            cpu_percent: invite.cpu_percent.unwrap_or(old.cpu_percent).clamp(1, 100),
        }));
        Ok(())
    }

    /// A link to the page of an online node, our own if a browser can reach that.
    pub(super) fn link(&self, host: &Host) -> Option<Link> {
        let online = host.ledger.members().filter(|member| self.crew.contains_key(&member.id));
        let pages = online.filter_map(|member| {
            let ip = member.gateway.as_ref()?.addresses.first()?.ip();
            Some((ip.is_loopback(), member.id != host.me, SocketAddr::new(ip, member.page_port?)))
        });
        let (.., page) = pages.min()?;
        let (invitation, gateways) = (host.ledger.invitation(), host.gateways());
        Some(Link { page, token: host.token(), invitation, gateways })
    }
}
