//! Keeps track of which volunteers are admitted, and which are strangers.

use std::collections::BTreeSet;

use taskgrove_protocol::{FromMaster, PeerId, Spec};

use crate::master::Master;
use crate::node::Host;

impl Master {
    pub(in crate::master) fn on_new_volunteer(&mut self, host: &mut Host, peer: PeerId) {
        self.update_admission(host, peer);
        self.tell_admission(host, peer);
    }

    /// An invitation has been made or revoked.
    pub(in crate::master) fn on_invitation(&mut self, host: &mut Host) {
        for peer in self.workers.keys().copied().collect::<Vec<_>>() {
            self.review_admission(host, peer);
        }
        let voters = self.jobs.values().flat_map(|run| run.polls.voters());
        for peer in voters.collect::<BTreeSet<_>>() {
            self.review_votes(host, peer);
        }
    }

    /// The undecided results of a volunteer that is no longer admitted count as a stranger's.
    pub(super) fn review_votes(&mut self, host: &Host, peer: PeerId) {
        if !self.is_admitted(host, peer) {
            for run in self.jobs.values_mut() {
                run.polls.demote(peer, run.spec.believes_strangers());
            }
        }
    }

    /// One that is admitted qualifies again, since it has not had the operator's reference tasks.
    /// One that is a stranger again loses its tasks, and with them the right to read their blobs.
    pub(super) fn review_admission(&mut self, host: &mut Host, peer: PeerId) {
        if !self.update_admission(host, peer) {
            return;
        }
        self.cancel_exam(peer);
        if self.is_stranger(peer) {
            self.revoke_from(peer);
        } else {
            self.workers.entry(peer).and_modify(|worker| worker.qualification.expire());
        }
        self.on_changed(peer);
        self.tell_admission(host, peer);
    }

    /// Takes an online volunteer's admission from the ledger. Returns whether it has changed.
    fn update_admission(&mut self, host: &Host, peer: PeerId) -> bool {
        let is_admitted = self.is_admitted(host, peer);
        let Some(visit) = self.workers.get_mut(&peer).and_then(|worker| worker.visit.as_mut())
        else {
            return false;
        };
        if is_admitted || host.ledger.is_barred(peer) {
            self.strangers.remove(&peer);
        } else {
            self.strangers.insert(peer);
        }
        std::mem::replace(&mut visit.is_admitted, is_admitted) != is_admitted
    }

    fn tell_admission(&self, host: &mut Host, peer: PeerId) {
        self.workers[&peer].tell(host, peer, FromMaster::Admitted(!self.is_stranger(peer)));
    }

    /// Whether a peer's result counts towards a verdict in this job, and is not only to be confirmed.
    pub(in crate::master) fn is_believed(&self, peer: PeerId, job: &Spec) -> bool {
        !self.is_stranger(peer) || job.believes_strangers()
    }

    /// Whether the operator or an invitation has admitted a volunteer, online or not.
    pub(super) fn is_admitted(&self, host: &Host, peer: PeerId) -> bool {
        host.ledger.ruling(peer).is_admitted || self.is_invited(host, peer)
    }

    pub(super) fn is_invited(&self, host: &Host, peer: PeerId) -> bool {
        let invitation = match self.visit(peer) {
            Some(visit) => visit.invitation.as_ref(),
            None => host.ledger.volunteer(peer).and_then(|volunteer| volunteer.invitation.as_ref()),
        };
        invitation.is_some_and(|invitation| host.ledger.stands(invitation))
    }
}
