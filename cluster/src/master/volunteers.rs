//! Volunteers as the master sees them: workers whose words come by way of a node.

use std::net::SocketAddr;

use taskgrove_protocol::volunteer::{KnownVolunteer, Relayed};
use taskgrove_protocol::{FromWorker, Invitation, JobId, Message, PeerId, Record};

use super::Master;
use super::trust::Card;
use super::worker::WorkerState;
use crate::LinkId;
use crate::node::Host;

pub(super) struct VolunteerState {
    pub name: String,
    site: String,
    pub address: SocketAddr,
    /// The invitation that it last came by, on this visit or an earlier one.
    pub invitation: Option<Invitation>,
    /// As the ledger has it.
    pub is_admitted: bool,
    /// The job whose title it was last told.
    pub titled: Option<JobId>,
    pub card: Card,
}

impl Master {
    pub fn on_relayed(&mut self, host: &mut Host, link: LinkId, peer: PeerId, relayed: Relayed) {
        if self.registered_at(host, link).is_none() || host.ledger.member(peer).is_some() {
            return;
        }
        match relayed {
            Relayed::Arrived { name, site, address, invitation } => {
                let invitation =
                    invitation.or_else(|| host.ledger.volunteer(peer)?.invitation.clone());
                let (is_admitted, titled, card) = Default::default();
                let visit =
                    VolunteerState { name, site, address, invitation, is_admitted, titled, card };
                self.on_arrived(host, link, peer, visit);
            }
            _ if !self.is_registered(peer, link) => {}
            Relayed::Left => self.remove_worker(host, peer),
            Relayed::Worker(FromWorker::Register { threads, credit, profile }) => {
                // Some of its leases may have crossed this word, and would keep its threads.
                let held: Vec<_> = self.leases.holding(peer).attempts.iter().copied().collect();
                self.take_back(host, peer);
                held.into_iter().for_each(|attempt| self.revoke(peer, attempt));
                self.equip(host, peer, threads, credit, profile);
            }
            Relayed::Worker(message) => self.on_worker_message(host, peer, message),
            Relayed::Master(_) | Relayed::Replaced => {}
        }
    }

    fn on_arrived(&mut self, host: &mut Host, link: LinkId, peer: PeerId, mut new: VolunteerState) {
        if host.ledger.members().any(|member| member.name == new.name) {
            new.name += " (volunteer)";
        }
        match self.workers.get_mut(&peer) {
            Some(WorkerState { link: known, visit: Some(visit), .. }) if *known == link => {
                (visit.name, visit.site) = (new.name, new.site);
            }
            earlier => {
                if let Some(earlier) = earlier {
                    host.send(earlier.link, Message::Relay(peer, Relayed::Replaced));
                }
                self.remove_worker(host, peer);
                self.workers.insert(
                    peer,
                    WorkerState { visit: Some(new), ..WorkerState::new(link, host.now) },
                );
                self.on_new_volunteer(host, peer);
            }
        }
    }

    /// The volunteers that came by `link` go with it.
    pub(super) fn remove_volunteers_of(&mut self, host: &Host, link: LinkId) {
        let volunteers =
            self.workers.iter().filter(|(_, worker)| worker.link == link && worker.visit.is_some());
        for peer in volunteers.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            self.remove_worker(host, peer);
        }
    }

    /// Only an online volunteer has one.
    pub(super) fn visit(&self, peer: PeerId) -> Option<&VolunteerState> {
        self.workers.get(&peer)?.visit.as_ref()
    }

    pub(super) fn is_volunteer(&self, peer: PeerId) -> bool {
        self.visit(peer).is_some()
    }

    pub(super) fn is_stranger(&self, peer: PeerId) -> bool {
        self.workers.get(&peer).is_some_and(WorkerState::is_stranger)
    }

    /// A volunteer's name is recorded only once it has taken an exam.
    pub(super) fn name(&self, host: &Host, peer: PeerId) -> String {
        self.visit(peer).map_or_else(|| host.ledger.name(peer), |visit| visit.name.clone())
    }

    /// Keeps the name and the invitation of a volunteer that has a rating.
    pub(super) fn remember(&self, host: &mut Host, peer: PeerId) {
        let Some(VolunteerState { name, site, invitation, .. }) = self.visit(peer) else { return };
        let known = host.ledger.volunteer(peer);
        if known.is_none_or(|it| (&it.name, &it.site, &it.invitation) != (name, site, invitation)) {
            let version = known.map_or(0, |known| known.version.saturating_add(1));
            let (name, site, invitation) = (name.clone(), site.clone(), invitation.clone());
            host.record(Record::Volunteer(KnownVolunteer {
                id: peer,
                version,
                name,
                site,
                invitation,
            }));
        }
    }
}
