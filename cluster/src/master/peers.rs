//! Takes what nodes and volunteers say, and acts on their coming and going.

use taskgrove_protocol::volunteer::Relayed;
use taskgrove_protocol::{
    FromWorker, KnownVolunteer, Message, PeerId, Record, Registration, Revision,
};
use tracing::info;

use super::Master;
use super::parts::ratings::TrustEvent;
use super::parts::workers::VolunteerState;
use crate::LinkId;
use crate::host::Host;

impl Master {
    /// Returns a link to close, if the node registers by another. Messages on two links keep no
    /// order, so the node may take the first for the one in use, and would wait on it for ever.
    #[must_use]
    pub fn on_worker(
        &mut self,
        host: &mut Host,
        link: LinkId,
        message: FromWorker,
    ) -> Option<LinkId> {
        let node = host.peer(link)?;
        match message {
            FromWorker::Register(registration) => {
                let replaced = self.workers.get(node).map(|worker| worker.link);
                self.add_node(host, link, node);
                self.equip(host, node, *registration);
                return replaced.filter(|&old| old != link);
            }
            _ if self.workers.is_registered(node, link) => self.on_message(host, node, message),
            _ => {}
        }
        None
    }

    /// Takes what the node at `link` passes on from or about a volunteer.
    pub fn on_relayed(&mut self, host: &mut Host, link: LinkId, peer: PeerId, relayed: Relayed) {
        let is_node = host.ledger.member(peer).is_some()
            || self.workers.get(peer).is_some_and(|it| it.volunteer.is_none());
        if is_node || self.workers.node_at(host, link).is_none() {
            return;
        }
        match relayed {
            Relayed::Arrived { name, site, address, invitation } => {
                let invitation =
                    invitation.or_else(|| host.ledger.volunteer(peer)?.invitation.clone());
                let volunteer =
                    VolunteerState { name, site, address, invitation, is_admitted: false };
                self.add_volunteer(host, link, peer, volunteer);
            }
            _ if !self.workers.is_registered(peer, link) => {}
            Relayed::Left => self.remove_worker(host, peer),
            Relayed::Worker(FromWorker::Register(registration)) => {
                // Some of its leases may have crossed this message, and would keep its threads.
                let held = self.leases.holding(peer).attempts.clone();
                self.take_back(host, peer);
                held.into_iter().for_each(|attempt| self.workers.revoke(peer, attempt));
                self.equip(host, peer, *registration);
            }
            Relayed::Worker(message) => self.on_message(host, peer, message),
            Relayed::Master(_) | Relayed::Replaced => {}
        }
    }

    fn on_message(&mut self, host: &mut Host, peer: PeerId, message: FromWorker) {
        match message {
            FromWorker::Register(_) => {}
            FromWorker::Listed(entries) => {
                entries.into_iter().for_each(|it| host.address_book.list(it))
            }
            FromWorker::Reports(reports) => {
                reports.into_iter().for_each(|it| self.on_report(host, peer, it))
            }
            FromWorker::Notes(notes) => {
                notes.into_iter().for_each(|it| self.on_note(host, peer, it))
            }
            FromWorker::Returned(attempts) => {
                attempts.into_iter().for_each(|it| self.on_returned(host, peer, it))
            }
            FromWorker::Holding(blobs) => self.on_holding(host, peer, blobs),
            FromWorker::Dropped(blobs) => self.blobs.on_dropped(peer, blobs),
            FromWorker::Lacking(needs) => self.on_lacking(host, peer, needs),
            FromWorker::Printed(attempt, printed) => self.on_printed(peer, attempt, printed),
            FromWorker::Resized(threads) => self.workers.resize(peer, threads),
        }
        self.workers.mark_dirty(peer);
    }

    pub fn on_copied(&mut self, host: &Host, link: LinkId) {
        self.replicas.on_copied(host, link);
    }

    pub fn on_saved(&mut self, host: &Host, link: LinkId, revision: Revision) {
        self.replicas.on_saved(host, link, revision);
    }

    /// The link is lost, or the node at its end follows us no more. Returns whether it was a worker.
    pub fn on_left(&mut self, host: &Host, link: LinkId, node: PeerId) -> bool {
        self.requests.on_left(link);
        let was_worker = self.workers.is_registered(node, link);
        if was_worker {
            self.remove_worker(host, node);
        }
        was_worker
    }

    fn add_node(&mut self, host: &Host, link: LinkId, node: PeerId) {
        self.remove_worker(host, node);
        if let Some(neighbour) = host.links.get(link) {
            info!("the node at {} works here now", neighbour.address);
        }
        self.workers.insert(host.now, node, link, None);
        self.replicas.insert(host, node, link);
    }

    fn add_volunteer(
        &mut self,
        host: &mut Host,
        link: LinkId,
        peer: PeerId,
        mut new: VolunteerState,
    ) {
        if host.ledger.members().any(|member| member.name == new.name) {
            new.name += " (volunteer)";
        }
        match self.workers.get(peer).map(|earlier| earlier.link) {
            Some(earlier) if earlier == link => {
                return self.workers.rename(peer, new.name, new.site);
            }
            Some(earlier) => host.send(earlier, Message::Relay(peer, Relayed::Replaced)),
            None => {}
        }
        self.remove_worker(host, peer);
        self.workers.insert(host.now, peer, link, Some(new));
        self.workers.update_admission(host, peer);
        self.tell_admission(host, peer);
    }

    fn equip(&mut self, host: &Host, peer: PeerId, mut registration: Registration) {
        self.on_held(host, peer, std::mem::take(&mut registration.held));
        self.update_trust(host, peer);
        self.workers.equip(peer, registration);
    }

    pub(super) fn update_trust(&mut self, host: &Host, peer: PeerId) {
        self.workers.set_trust(peer, self.ratings.trust(&host.ledger, peer));
    }

    /// A node takes the volunteers that it relays for with it.
    fn remove_worker(&mut self, host: &Host, peer: PeerId) {
        let Some(worker) = self.workers.remove(host.now, peer) else { return };
        self.scores.on_left(peer);
        self.take_back(host, peer);
        if worker.volunteer.is_none() {
            self.placements.on_left(peer);
            self.replicas.remove(peer);
            self.blobs.on_left(peer);
            let relayed =
                self.workers.iter().filter(|it| it.link == worker.link && it.volunteer.is_some());
            for volunteer in relayed.map(|it| it.id).collect::<Vec<_>>() {
                self.remove_worker(host, volunteer);
            }
        }
    }

    /// A peer that leaves gives its pure tasks back, and they count against it. An impure one may
    /// still be running there.
    fn take_back(&mut self, host: &Host, peer: PeerId) {
        self.adoptions.on_left(peer);
        self.receipts.on_left(peer);
        self.reservations.remove(peer);
        self.exams.cancel(&mut self.workers, peer);
        for (_, lease) in self.leases.take_all(peer) {
            let estimates = &self.jobs[lease.job].estimates;
            let time =
                estimates.pace(peer).or(estimates.typical()).unwrap_or(host.now - lease.granted);
            self.ratings.add(&host.ledger, peer, TrustEvent::Failed(time));
            self.requeue(lease.job, &lease.path);
            let attempts = self.jobs[lease.job].attempts(&host.ledger, &lease.path);
            self.on_tried(lease.job, &lease.path, attempts);
        }
    }

    /// Records the name and the invitation of a volunteer that has a rating.
    pub(super) fn remember_volunteer(&self, host: &mut Host, id: PeerId) {
        let Some(VolunteerState { name, site, invitation, .. }) = self.workers.volunteer(id) else {
            return;
        };
        let known = host.ledger.volunteer(id);
        if known.is_none_or(|it| (&it.name, &it.site, &it.invitation) != (name, site, invitation)) {
            let version = known.map_or(0, |known| known.version.saturating_add(1));
            let (name, site, invitation) = (name.clone(), site.clone(), invitation.clone());
            host.record(Record::Volunteer(KnownVolunteer { id, version, name, site, invitation }));
        }
    }
}
