//! The online peers, the master among them, and which of them need to be looked at.
//!
//! Nodes are few, and are offered tasks after every event. A volunteer is looked at only after an
//! event has marked it as dirty.

mod allowance;
mod state;
mod vacancies;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::limits::{CREDIT_TASKS, THREADS};
use taskgrove_protocol::{AttemptId, PeerId, Registration, Task};

pub use self::allowance::Allowance;
use self::state::Qualification;
pub use self::state::{Delay, Speed, VolunteerState, WorkerState};
use self::vacancies::Vacancies;
use crate::host::Host;
use crate::time::smooth;
use crate::{Instant, LinkId};

/// What is done for every peer is done less often for each further such number of them.
const CROWD: usize = 250;

#[derive(Default)]
pub struct Workers {
    online: BTreeMap<PeerId, WorkerState>,
    nodes: BTreeSet<PeerId>,
    /// The online volunteers that are neither admitted nor barred.
    strangers: BTreeSet<PeerId>,
    vacancies: Vacancies,
    /// Peers that may be ready for an exam.
    examinees: BTreeSet<PeerId>,
    /// Peers for which messages are waiting to be sent.
    unflushed: BTreeSet<PeerId>,
    changes: Changes,
    /// When each node that this master has had, and has no more, left.
    departures: BTreeMap<PeerId, Instant>,
    /// How long nodes have lately waited for each blob.
    blob_time: Option<Duration>,
}

/// The peers for which it may have changed what they can compute.
#[derive(Default)]
pub struct Changes {
    /// Whether that is so for a node, or for everyone.
    pub all: bool,
    pub volunteers: BTreeSet<PeerId>,
}

impl Workers {
    /// Adds a volunteer, or else a node. It has no threads until it is equipped.
    pub fn insert(
        &mut self,
        now: Instant,
        peer: PeerId,
        link: LinkId,
        volunteer: Option<VolunteerState>,
    ) {
        self.departures.remove(&peer);
        self.nodes.extend(volunteer.is_none().then_some(peer));
        self.online.insert(peer, WorkerState::new(now, peer, link, volunteer));
    }

    pub fn remove(&mut self, now: Instant, peer: PeerId) -> Option<WorkerState> {
        self.mark_changed(peer);
        self.vacancies.remove(peer);
        self.strangers.remove(&peer);
        self.departures.extend(self.nodes.take(&peer).map(|node| (node, now)));
        self.online.remove(&peer)
    }

    /// When a node that is offline left, if this master has had it.
    pub fn departure(&self, node: PeerId) -> Option<Instant> {
        self.departures.get(&node).copied()
    }

    pub fn get(&self, peer: PeerId) -> Option<&WorkerState> {
        self.online.get(&peer)
    }

    pub fn iter(&self) -> impl Iterator<Item = &WorkerState> {
        self.online.values()
    }

    pub fn ids(&self) -> Vec<PeerId> {
        self.online.keys().copied().collect()
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &WorkerState> {
        self.nodes.iter().map(|node| &self.online[node])
    }

    pub fn volunteer(&self, peer: PeerId) -> Option<&VolunteerState> {
        self.get(peer)?.volunteer.as_ref()
    }

    pub fn is_volunteer(&self, peer: PeerId) -> bool {
        self.volunteer(peer).is_some()
    }

    pub fn is_stranger(&self, peer: PeerId) -> bool {
        self.get(peer).is_some_and(WorkerState::is_stranger)
    }

    /// How many online volunteers are neither admitted nor barred.
    pub fn stranger_count(&self) -> usize {
        self.strangers.len()
    }

    pub fn is_registered(&self, peer: PeerId, link: LinkId) -> bool {
        self.get(peer).is_some_and(|worker| worker.link == link)
    }

    /// The node that has registered by `link`.
    pub fn node_at(&self, host: &Host, link: LinkId) -> Option<PeerId> {
        host.peer(link).filter(|&node| self.is_registered(node, link))
    }

    /// A volunteer's name is in the ledger only once it has taken an exam.
    pub fn name(&self, host: &Host, peer: PeerId) -> String {
        self.volunteer(peer).map_or_else(|| host.ledger.name(peer), |it| it.name.clone())
    }

    /// The time between two rounds of a chore that takes longer the more peers there are.
    pub fn spaced(&self, interval: Duration) -> Duration {
        interval * self.online.len().div_ceil(CROWD).max(1) as u32
    }

    /// How long `peer` takes to get a blob. A link that has carried none is taken to be like the others.
    pub fn blob_time(&self, peer: PeerId) -> Duration {
        self[peer].blob_time.or(self.blob_time).unwrap_or_default()
    }

    fn change(&mut self, peer: PeerId, change: impl FnOnce(&mut WorkerState)) {
        self.online.entry(peer).and_modify(change);
    }

    pub fn equip(&mut self, peer: PeerId, registration: Registration) {
        let Registration { threads, credit, profile, boot, .. } = registration;
        let credit = credit.min(CREDIT_TASKS) as usize;
        self.change(peer, |it| (it.credit, it.profile, it.boot) = (credit, Some(profile), boot));
        self.resize(peer, threads);
    }

    pub fn resize(&mut self, peer: PeerId, threads: u16) {
        self.change(peer, |worker| worker.threads = threads.min(THREADS).into());
        self.mark_changed(peer);
    }

    pub fn rename(&mut self, peer: PeerId, name: String, site: String) {
        if let Some(volunteer) = self.online.get_mut(&peer).and_then(|it| it.volunteer.as_mut()) {
            (volunteer.name, volunteer.site) = (name, site);
        }
    }

    pub fn set_trust(&mut self, peer: PeerId, trust: f64) {
        self.change(peer, |worker| worker.trust = trust);
    }

    /// Whether the operator or an invitation has admitted a volunteer, online or not.
    pub fn is_admitted(&self, host: &Host, peer: PeerId) -> bool {
        host.ledger.ruling(peer).is_admitted || self.is_invited(host, peer)
    }

    /// Whether a volunteer, online or not, came by an invitation that still stands.
    pub fn is_invited(&self, host: &Host, peer: PeerId) -> bool {
        let invitation = match self.volunteer(peer) {
            Some(volunteer) => volunteer.invitation.as_ref(),
            None => host.ledger.volunteer(peer).and_then(|known| known.invitation.as_ref()),
        };
        invitation.is_some_and(|invitation| host.ledger.stands(invitation))
    }

    /// Takes an online volunteer's admission from the ledger. Returns whether it has changed.
    pub fn update_admission(&mut self, host: &Host, peer: PeerId) -> bool {
        let (is_admitted, is_barred) = (self.is_admitted(host, peer), host.ledger.is_barred(peer));
        let Some(volunteer) = self.online.get_mut(&peer).and_then(|it| it.volunteer.as_mut())
        else {
            return false;
        };
        if is_admitted || is_barred {
            self.strangers.remove(&peer);
        } else {
            self.strangers.insert(peer);
        }
        std::mem::replace(&mut volunteer.is_admitted, is_admitted) != is_admitted
    }

    /// `peer` has passed an exam at this `speed`, or else has failed it.
    pub fn on_examined(&mut self, now: Instant, peer: PeerId, speed: Option<Speed>) {
        let Some(worker) = self.online.get_mut(&peer) else { return };
        let old = std::mem::replace(&mut worker.qualification, Qualification::new(now, speed));
        if old.has_passed == Some(speed.is_some()) {
            self.mark_dirty(peer);
        } else {
            self.mark_changed(peer);
        }
    }

    /// A peer that has worked for an earlier master counts as qualified until it has a thread free for
    /// an exam. It is given nothing new before that.
    pub fn presume_qualified(&mut self, peer: PeerId) {
        if self[peer].qualification.has_passed.is_none() {
            self.change(peer, |worker| worker.qualification.has_passed = Some(true));
            self.mark_changed(peer);
        }
    }

    /// Makes a peer's next exam due at once.
    pub fn requalify(&mut self, peer: PeerId) {
        self.change(peer, |worker| worker.qualification.due = Instant::default());
        self.mark_dirty(peer);
    }

    /// A peer that has passed before no longer counts as qualified.
    pub fn suspend(&mut self, peer: PeerId) {
        let Some(worker) = self.online.get_mut(&peer) else { return };
        if worker.qualification.has_passed.take_if(|has_passed| *has_passed).is_some() {
            self.mark_changed(peer);
        }
    }

    /// `peer` has answered a lease, and its job's tasks take it `pace`.
    pub fn on_reported(&mut self, now: Instant, peer: PeerId, pace: Duration) {
        self.change(peer, |it| (it.pace, it.reported, it.fetching) = (Some(pace), now, None));
    }

    /// `peer` has run a task for this long, and another has finished it first.
    pub fn on_overtaken(&mut self, peer: PeerId, ran: Duration) {
        self.change(peer, |worker| worker.pace = worker.pace.max(Some(ran)));
    }

    pub fn on_fetching(&mut self, now: Instant, peer: PeerId) {
        self.change(peer, |worker| _ = worker.fetching.get_or_insert(now));
    }

    pub fn on_fetched(&mut self, now: Instant, peer: PeerId) {
        let Some(worker) = self.online.get_mut(&peer) else { return };
        let Some(since) = worker.fetching.take() else { return };
        worker.supplied = now;
        worker.blob_time = Some(smooth(worker.blob_time, now - since));
        self.blob_time = Some(smooth(self.blob_time, now - since));
    }

    /// Something has happened after which `peer` may have room for a task or an exam.
    pub fn mark_dirty(&mut self, peer: PeerId) {
        let Some(worker) = self.online.get(&peer) else { return };
        if worker.volunteer.is_some() {
            self.vacancies.insert(peer, worker.delay());
        }
        self.examinees.insert(peer);
    }

    pub fn mark_all_dirty(&mut self) {
        for worker in self.online.values().filter(|it| it.volunteer.is_some()) {
            self.vacancies.insert(worker.id, worker.delay());
        }
        self.examinees.extend(self.online.keys());
    }

    /// What `peer` may compute has changed, or is about to.
    pub fn mark_changed(&mut self, peer: PeerId) {
        if self.nodes.contains(&peer) {
            self.changes.all = true;
        } else {
            self.changes.volunteers.insert(peer);
        }
        self.mark_dirty(peer);
    }

    pub fn mark_all_changed(&mut self) {
        self.changes.all = true;
    }

    pub fn has_changes(&self) -> bool {
        self.changes.all || !self.changes.volunteers.is_empty()
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    /// The peers that have been dirty since the last call.
    pub fn take_examinees(&mut self) -> BTreeSet<PeerId> {
        std::mem::take(&mut self.examinees)
    }

    /// The volunteers after `last` that may have room for a task, the best first.
    pub fn vacancies(
        &self,
        last: Option<(Delay, PeerId)>,
    ) -> impl Iterator<Item = (Delay, PeerId)> {
        self.vacancies.after(last)
    }

    /// A volunteer is offered nothing more until it is dirty.
    pub fn mark_full(&mut self, peer: PeerId) {
        self.vacancies.remove(peer);
    }

    /// A volunteer is offered nothing more until it is dirty, or a job wants it.
    pub fn mark_unwanted(&mut self, peer: PeerId) {
        self.vacancies.remove(peer);
        self.vacancies.unwanted.insert(peer);
    }

    pub fn mark_wanted(&mut self, peers: &BTreeSet<PeerId>) {
        let wanted: Vec<_> = self.vacancies.unwanted.intersection(peers).copied().collect();
        wanted.into_iter().for_each(|peer| self.mark_dirty(peer));
    }

    pub fn send_task(&mut self, peer: PeerId, task: Task) {
        if let Some(worker) = self.online.get_mut(&peer) {
            worker.outbox.grants.push(task);
            self.unflushed.insert(peer);
        }
    }

    pub fn revoke(&mut self, peer: PeerId, attempt: AttemptId) {
        if let Some(worker) = self.online.get_mut(&peer) {
            worker.outbox.revokes.push(attempt);
            self.unflushed.insert(peer);
        }
        self.mark_dirty(peer);
    }

    /// Sends each peer but the one that `waits` the grants and revocations that have piled up.
    pub fn flush(&mut self, host: &mut Host, waits: Option<PeerId>) {
        for peer in self.unflushed.extract_if(.., |&peer| Some(peer) != waits) {
            self.online.entry(peer).and_modify(|worker| worker.flush(host));
        }
    }
}

impl std::ops::Index<PeerId> for Workers {
    type Output = WorkerState;

    fn index(&self, peer: PeerId) -> &WorkerState {
        &self.online[&peer]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::master::parts::testing::{host, peer, workers};

    #[test]
    fn a_volunteer_is_offered_tasks_again_only_after_news_of_it() {
        let mut workers = workers(&host(), "Nsaa");
        let vacant =
            |workers: &Workers| Vec::from_iter(workers.vacancies(None).map(|it| it.1.0[0]));
        assert_eq!(vacant(&workers), [2, 3, 1], "strangers come last");
        workers.mark_full(peer(2));
        workers.mark_unwanted(peer(3));
        assert_eq!(vacant(&workers), [1]);
        workers.mark_wanted(&[peer(2), peer(3)].into());
        assert_eq!(vacant(&workers), [3, 1]);
        workers.revoke(peer(2), AttemptId(1));
        workers.remove(Instant::default(), peer(1));
        assert_eq!(vacant(&workers), [2, 3]);
    }
}
