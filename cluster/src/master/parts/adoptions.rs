//! The attempts that workers have from earlier masters, until this one has opened their tasks.

use std::collections::BTreeMap;

use taskgrove_protocol::{AttemptId, HeldAttempt, PeerId, Report, Resources};

use crate::Instant;

#[derive(Default)]
pub struct Adoptions {
    by_peer: BTreeMap<PeerId, BTreeMap<AttemptId, Adoption>>,
}

pub struct Adoption {
    pub peer: PeerId,
    pub held: HeldAttempt,
    /// When the worker listed the attempt.
    pub since: Instant,
    /// The attempt's report, if it has ended.
    pub report: Option<Report>,
}

impl Adoptions {
    pub fn insert(&mut self, since: Instant, peer: PeerId, held: HeldAttempt) {
        let adoption = Adoption { peer, held, since, report: None };
        self.by_peer.entry(peer).or_default().insert(adoption.held.attempt, adoption);
    }

    /// Keeps a report for later. Returns it if it is of no attempt that waits here.
    pub fn on_report(&mut self, peer: PeerId, report: Report) -> Option<Report> {
        match self.by_peer.get_mut(&peer).and_then(|all| all.get_mut(&report.attempt)) {
            Some(adoption) => adoption.report = Some(report),
            None => return Some(report),
        }
        None
    }

    pub fn on_returned(&mut self, peer: PeerId, attempt: AttemptId) {
        self.by_peer.entry(peer).and_modify(|all| _ = all.remove(&attempt));
    }

    pub fn on_left(&mut self, peer: PeerId) {
        self.by_peer.remove(&peer);
    }

    /// Takes the attempts that are `due`.
    pub fn take(&mut self, is_due: impl Fn(&Adoption) -> bool) -> Vec<Adoption> {
        let all = self.by_peer.values_mut();
        let due = all.flat_map(|all| all.extract_if(.., |_, it| is_due(it)).map(|(_, it)| it));
        let due = due.collect();
        self.by_peer.retain(|_, all| !all.is_empty());
        due
    }

    pub fn of(&self, peer: PeerId) -> impl Iterator<Item = &Adoption> {
        self.by_peer.get(&peer).into_iter().flat_map(BTreeMap::values)
    }

    /// What a peer's attempts here take, of those that are still running.
    pub fn resources(&self, peer: PeerId) -> Resources {
        self.of(peer).filter(|it| it.report.is_none()).map(|it| it.held.resources).sum()
    }
}
