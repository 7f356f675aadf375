//! Has each peer compute the reference tasks before it is given others.
//!
//! Every exam has inputs of its own, so an old answer is worth nothing. The master computes each
//! twice while the peer does, so the peer waits for nothing but its own round trip.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::api::Exclusion;
use taskgrove_protocol::{
    AttemptId, Call, JobId, Outcome, Payload, PeerId, Reference, Report, Task,
};
use tracing::warn;

use super::ratings::Deed;
use crate::Instant;
use crate::master::Master;
use crate::node::Host;
use crate::time::{EXAM, REQUALIFY, RESIT};

/// Seeds have up to 15 digits, which any JSON reader keeps exactly.
const SEEDS: u64 = 10u64.pow(15);

/// How a peer has done in its exams on this visit.
#[derive(Default)]
pub(in crate::master) struct Qualification {
    /// Whether it passed the last.
    outcome: Option<bool>,
    /// How long the round trips of that took.
    pub time: Option<Duration>,
    /// When the next is due. From then on it gets no tasks until it has passed.
    due: Instant,
}

impl Qualification {
    pub fn exclusion(&self) -> Option<Exclusion> {
        match self.outcome {
            None => Some(Exclusion::Qualifying),
            Some(false) => Some(Exclusion::Unqualified),
            Some(true) => None,
        }
    }

    /// Whether it is to be given nothing until it has passed again.
    pub fn is_awaited(&self, now: Instant) -> bool {
        self.outcome == Some(true) && self.is_due(now)
    }

    fn is_due(&self, now: Instant) -> bool {
        self.due <= now
    }

    pub fn expire(&mut self) {
        self.due = Instant::default();
    }
}

/// The exams that are under way.
#[derive(Default)]
pub(in crate::master) struct Exams {
    sittings: BTreeMap<PeerId, Sitting>,
    /// The examinee whom each attempt is about.
    attempts: BTreeMap<AttemptId, PeerId>,
}

/// One peer at its reference tasks, which it is given one at a time.
struct Sitting {
    /// The last is the one that it is at.
    left: Vec<Reference>,
    /// The peer's attempt, and then the master's two.
    answers: [(AttemptId, Option<Outcome>); 3],
    asked: Instant,
    time: Duration,
}

impl Exams {
    pub fn has(&self, attempt: AttemptId) -> bool {
        self.attempts.contains_key(&attempt)
    }
}

impl Master {
    /// Begins the exams that are due, of peers that have a thread free for one.
    pub(in crate::master) fn examine(&mut self, host: &mut Host) {
        self.suspend_dawdlers(host.now);
        let due = self.crew.iter().filter(|&(&peer, hand)| {
            hand.qualification.is_due(host.now)
                && self.leases.holding(peer).attempts.len() < hand.threads
                && !self.exams.sittings.contains_key(&peer)
                && matches!(
                    self.exclusion(host, peer, None),
                    None | Some(Exclusion::Qualifying | Exclusion::Unqualified)
                )
        });
        for peer in due.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            let added = host.ledger.entrance().into_iter().flat_map(|all| &all.references);
            let at_hand =
                added.filter(|task| task.prototype.blobs().all(|b| self.blobs.copies(b) > 0));
            let left = at_hand.chain(&host.reference).cloned().collect();
            self.ask_next(host, peer, left, Duration::ZERO);
        }
    }

    /// No job is to wait for a peer that does not answer its exam.
    fn suspend_dawdlers(&mut self, now: Instant) {
        for (peer, _) in
            self.exams.sittings.iter().filter(|(_, sitting)| now - sitting.asked > EXAM)
        {
            let passed = self.crew.get_mut(peer).map(|hand| &mut hand.qualification.outcome);
            self.are_rosters_stale |= passed.and_then(|p| p.take_if(|passed| *passed)).is_some();
        }
    }

    fn ask_next(&mut self, host: &mut Host, peer: PeerId, left: Vec<Reference>, time: Duration) {
        let Some(Reference { prototype, input, .. }) = left.last() else {
            return self.mark(host, peer, Some(time));
        };
        let seed = host.secret_number() % SEEDS;
        let input = Payload::from(input.replace(Reference::SEED, &seed.to_string()).into_bytes());
        let solve = || (host.me, Call::Solve(input.clone()));
        let answers = [(peer, Call::Compute(input.clone())), solve(), solve()].map(|(by, call)| {
            let (attempt, prototype) = (self.leases.next_attempt(), prototype.clone());
            let limits = Reference::limits();
            let task =
                Task { attempt, job: JobId::NONE, prototype, call, limits, checkpoint: None };
            self.crew.entry(by).and_modify(|hand| hand.grants.push(task));
            self.exams.attempts.insert(attempt, peer);
            (attempt, None)
        });
        self.exams.sittings.insert(peer, Sitting { left, answers, asked: host.now, time });
    }

    pub(in crate::master) fn on_answer(&mut self, host: &mut Host, from: PeerId, report: Report) {
        let Some(&peer) = self.exams.attempts.get(&report.attempt) else { return };
        let Some(sitting) = self.exams.sittings.get_mut(&peer) else { return };
        let answers = [peer, host.me, host.me].into_iter().zip(&mut sitting.answers);
        let Some((_, (_, answer))) = { answers }.find(|(by, (attempt, answer))| {
            *by == from && *attempt == report.attempt && answer.is_none()
        }) else {
            return;
        };
        *answer = Some(report.outcome);
        if report.attempt == sitting.answers[0].0 {
            sitting.time += host.now - sitting.asked;
        }
        if sitting.answers.iter().all(|(_, answer)| answer.is_some()) {
            self.grade(host, peer);
        }
    }

    /// A reference task that has no one answer is nobody's fault.
    fn grade(&mut self, host: &mut Host, peer: PeerId) {
        let Some(Sitting { mut left, answers, time, .. }) = self.end_sitting(peer) else { return };
        let name = left.pop().map(|reference| reference.name).unwrap_or_default();
        let [(_, theirs), (_, ours), (_, again)] = answers;
        if ours != again || !matches!(ours, Some(Outcome::Output(_))) {
            warn!("the reference task {name:?} fails or varies on this node, and is skipped");
        } else if theirs != ours {
            warn!("{:?} got the reference task {name:?} wrong", self.name(host, peer));
            return self.mark(host, peer, None);
        }
        self.ask_next(host, peer, left, time);
    }

    /// The peer has passed in this time, or else has failed.
    fn mark(&mut self, host: &mut Host, peer: PeerId, time: Option<Duration>) {
        self.remember(host, peer);
        let is_passed = time.is_some();
        self.ratings.note(&host.ledger, peer, Deed::Exam { is_passed });
        if let Some(hand) = self.crew.get_mut(&peer) {
            let due = host.now + if is_passed { REQUALIFY } else { RESIT };
            self.are_rosters_stale |= hand.qualification.outcome != Some(is_passed);
            hand.qualification = Qualification { outcome: Some(is_passed), time, due };
            hand.trust = self.ratings.trust(&host.ledger, peer);
        }
    }

    /// Calls a peer's exam off. It stays due.
    pub(in crate::master) fn cancel_exam(&mut self, me: PeerId, peer: PeerId) {
        let answers = self.end_sitting(peer).into_iter().flat_map(|sitting| sitting.answers);
        for (by, (attempt, _)) in [peer, me, me].into_iter().zip(answers) {
            self.crew.entry(by).and_modify(|hand| hand.revokes.push(attempt));
        }
    }

    fn end_sitting(&mut self, peer: PeerId) -> Option<Sitting> {
        let sitting = self.exams.sittings.remove(&peer)?;
        sitting.answers.iter().for_each(|(attempt, _)| _ = self.exams.attempts.remove(attempt));
        Some(sitting)
    }
}
