//! What a peer goes through before it is given tasks: admission, and exams.

use taskgrove_protocol::api::Exclusion;
use taskgrove_protocol::{FromMaster, PeerId, Reference, Report};

use super::Master;
use super::parts::exams::{Examiner, Grade};
use super::parts::ratings::TrustEvent;
use super::parts::workers::WorkerState;
use crate::host::Host;

impl Master {
    /// Begins the exams that are due, of peers that have a thread free for one.
    pub(super) fn begin_exams(&mut self, host: &mut Host) {
        let mut examinees = self.workers.take_examinees();
        examinees
            .retain(|&peer| self.workers.get(peer).is_some_and(|it| self.can_sit_exam(host, it)));
        for peer in examinees {
            let references = self.references_for(host, peer);
            let examiner = Examiner { host, workers: &mut self.workers, leases: &mut self.leases };
            if let Some(grade) = self.exams.begin(examiner, peer, references) {
                self.on_graded(host, grade);
            }
        }
    }

    fn can_sit_exam(&self, host: &Host, worker: &WorkerState) -> bool {
        worker.qualification.is_due(host.now)
            && (self.used(worker.id).cores as usize) < worker.threads
            && !self.exams.is_examining(worker.id)
            && matches!(
                worker.exclusion(host, None),
                None | Some(Exclusion::Qualifying | Exclusion::Unqualified)
            )
    }

    /// The operator's reference tasks are code and data that strangers are not to see.
    fn references_for(&self, host: &Host, peer: PeerId) -> Vec<Reference> {
        let requirements = host.ledger.requirements().filter(|_| !self.workers.is_stranger(peer));
        let added = requirements.into_iter().flat_map(|all| &all.references);
        let at_hand =
            added.filter(|task| task.prototype.blobs().all(|blob| self.blobs.copies(blob) > 0));
        at_hand.chain(&host.reference).cloned().collect()
    }

    pub(super) fn on_exam_report(&mut self, host: &mut Host, from: PeerId, report: Report) {
        let examiner = Examiner { host, workers: &mut self.workers, leases: &mut self.leases };
        if let Some(grade) = self.exams.on_report(examiner, from, report) {
            self.on_graded(host, grade);
        }
    }

    fn on_graded(&mut self, host: &mut Host, Grade(peer, speed): Grade) {
        self.remember_volunteer(host, peer);
        self.ratings.add(&host.ledger, peer, TrustEvent::Exam { is_passed: speed.is_some() });
        self.update_trust(host, peer);
        self.workers.on_examined(host.now, peer, speed);
    }

    /// The operator has changed what is asked of every peer.
    pub(super) fn requalify_all(&mut self) {
        self.workers.mark_all_changed();
        for peer in self.workers.ids() {
            self.exams.cancel(&mut self.workers, peer);
            self.workers.requalify(peer);
        }
    }

    /// An invitation has been made or revoked.
    pub(super) fn on_invitation(&mut self, host: &mut Host) {
        self.workers.ids().into_iter().for_each(|peer| self.review_admission(host, peer));
        self.demote_results(host, |_| true);
    }

    /// The undecided results of those `concerned` count as strangers', unless they are admitted.
    pub(super) fn demote_results(&mut self, host: &Host, is_concerned: impl Fn(PeerId) -> bool) {
        self.verifier
            .demote(&self.jobs, |peer| is_concerned(peer) && !self.workers.is_admitted(host, peer));
    }

    /// One that is admitted qualifies again, since it has not had the operator's reference tasks.
    /// One that is a stranger again loses its tasks, and with them the right to read their blobs.
    pub(super) fn review_admission(&mut self, host: &mut Host, peer: PeerId) {
        if !self.workers.update_admission(host, peer) {
            return;
        }
        self.exams.cancel(&mut self.workers, peer);
        if self.workers.is_stranger(peer) {
            self.revoke_from(peer);
        } else {
            self.workers.requalify(peer);
        }
        self.workers.mark_changed(peer);
        self.tell_admission(host, peer);
    }

    pub(super) fn tell_admission(&self, host: &mut Host, peer: PeerId) {
        self.workers[peer].tell(host, FromMaster::Admitted(!self.workers.is_stranger(peer)));
    }
}
