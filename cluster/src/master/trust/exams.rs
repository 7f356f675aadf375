//! Has each peer compute the reference tasks before it is given others.
//!
//! Every exam has inputs of its own, so an old answer is worth nothing. The master computes each
//! twice while the peer does, so the peer waits for nothing but its own round trip.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::api::Exclusion;
use taskgrove_protocol::{
    AttemptId, Call, JobId, Outcome, Payload, PeerId, Reference, Report, Task,
};
use tracing::warn;

use super::ratings::TrustEvent;
use crate::Instant;
use crate::master::Master;
use crate::master::run::bounded;
use crate::master::worker::WorkerState;
use crate::node::Host;
use crate::time::{EXAM, REQUALIFY, RESIT};

/// Seeds have up to 15 digits, which any JSON reader keeps exactly.
const SEEDS: u64 = 10u64.pow(15);

/// How a peer has done in its exams on this visit.
pub(in crate::master) struct Qualification {
    /// Whether it passed the last.
    outcome: Option<bool>,
    /// How long the round trips of that took.
    pub time: Option<Duration>,
    /// How many times longer it took than the master.
    pub slowness: f64,
    /// When the next is due. From then on it gets no tasks until it has passed.
    due: Instant,
}

impl Default for Qualification {
    fn default() -> Self {
        Self { outcome: None, time: None, slowness: 1.0, due: Instant::default() }
    }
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
    papers: [Paper; 3],
    asked: Instant,
    times: Times,
}

/// One attempt at a reference task.
struct Paper {
    by: PeerId,
    attempt: AttemptId,
    answer: Option<Outcome>,
}

/// Summed over the reference tasks so far.
#[derive(Default, Clone, Copy)]
struct Times {
    round_trips: Duration,
    /// A node's word is taken for this. For a volunteer it is the round trips.
    theirs: Duration,
    ours: Duration,
}

impl Times {
    fn slowness(self) -> f64 {
        bounded(self.theirs).div_duration_f64(bounded(self.ours)).clamp(1e-3, 1e3)
    }
}

impl Exams {
    pub fn has(&self, attempt: AttemptId) -> bool {
        self.attempts.contains_key(&attempt)
    }
}

impl Master {
    /// Begins the exams that are due, of peers that have a thread free for one.
    pub(in crate::master) fn examine(&mut self, host: &mut Host) {
        let volunteers = std::mem::take(&mut self.attention.examinees);
        let volunteers =
            volunteers.into_iter().filter_map(|peer| Some((peer, self.workers.get(&peer)?)));
        let due = self.nodes().chain(volunteers).filter(|&(peer, worker)| {
            worker.qualification.is_due(host.now)
                && self.leases.holding(peer).attempts.len() < worker.threads
                && !self.exams.sittings.contains_key(&peer)
                && matches!(
                    self.exclusion(host, peer, None),
                    None | Some(Exclusion::Qualifying | Exclusion::Unqualified)
                )
        });
        for peer in due.map(|(peer, _)| peer).collect::<BTreeSet<_>>() {
            let added = host.ledger.requirements().into_iter().flat_map(|all| &all.references);
            // The operator's tasks are code and data that strangers are not to see.
            let added = added.filter(|_| !self.is_stranger(peer));
            let at_hand =
                added.filter(|task| task.prototype.blobs().all(|b| self.blobs.copies(b) > 0));
            let left = at_hand.chain(&host.reference).cloned().collect();
            self.ask_next(host, peer, left, Times::default());
        }
    }

    /// No job is to wait for a peer that does not answer its exam.
    pub(in crate::master) fn suspend_stalled_workers(&mut self, now: Instant) {
        let late = self.exams.sittings.iter().filter(|(_, sitting)| now - sitting.asked > EXAM);
        for peer in late.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            if let Some(WorkerState { qualification, .. }) = self.workers.get_mut(&peer)
                && qualification.outcome == Some(true)
            {
                qualification.outcome = None;
                self.on_changed(peer);
            }
        }
    }

    fn ask_next(&mut self, host: &mut Host, peer: PeerId, left: Vec<Reference>, times: Times) {
        let Some(Reference { prototype, input, .. }) = left.last() else {
            return self.revision(host, peer, Some(times));
        };
        let seed = host.secret_number() % SEEDS;
        let input = Payload::from(input.replace(Reference::SEED, &seed.to_string()).into_bytes());
        let solve = || (host.me, Call::Solve(input.clone()));
        let papers = [(peer, Call::Compute(input.clone())), solve(), solve()].map(|(by, call)| {
            let attempt = self.leases.next_attempt();
            let task = Task {
                attempt,
                job: JobId::NONE,
                body: prototype.clone().into(),
                call,
                salt: 0,
                limits: Reference::limits(),
                checkpoint: None,
                is_batched: false,
            };
            self.send_task(by, task);
            self.exams.attempts.insert(attempt, peer);
            Paper { by, attempt, answer: None }
        });
        self.exams.sittings.insert(peer, Sitting { left, papers, asked: host.now, times });
    }

    pub(in crate::master) fn on_answer(&mut self, host: &mut Host, from: PeerId, report: Report) {
        let Some(&peer) = self.exams.attempts.get(&report.attempt) else { return };
        let Some(Sitting { papers, times, asked, .. }) = self.exams.sittings.get_mut(&peer) else {
            return;
        };
        let is_awaited = |paper: &&mut Paper| {
            paper.by == from && paper.attempt == report.attempt && paper.answer.is_none()
        };
        let Some(paper) = papers.iter_mut().find(is_awaited) else { return };
        paper.answer = Some(report.outcome);
        // The master's first go may include compiling, so its second is timed.
        let [theirs, _, again] = &*papers;
        if report.attempt == theirs.attempt {
            let round_trip = host.now - *asked;
            times.round_trips += round_trip;
            let is_node = self.nodes.contains(&peer);
            times.theirs += if is_node { report.took.min(round_trip) } else { round_trip };
        } else if report.attempt == again.attempt {
            times.ours += report.took;
        }
        if papers.iter().all(|paper| paper.answer.is_some()) {
            self.grade(host, peer);
        }
    }

    /// A reference task that has no one answer is nobody's fault.
    fn grade(&mut self, host: &mut Host, peer: PeerId) {
        let Some(Sitting { mut left, papers, times, .. }) = self.end_sitting(peer) else { return };
        let name = left.pop().map(|reference| reference.name).unwrap_or_default();
        let [theirs, ours, again] = papers.map(|paper| paper.answer);
        if ours != again || !matches!(ours, Some(Outcome::Output(_))) {
            warn!("the reference task {name:?} fails or varies on this node, and is skipped");
        } else if theirs != ours {
            warn!("{:?} got the reference task {name:?} wrong", self.name(host, peer));
            return self.revision(host, peer, None);
        }
        self.ask_next(host, peer, left, times);
    }

    /// The peer has passed in these times, or else has failed.
    fn revision(&mut self, host: &mut Host, peer: PeerId, times: Option<Times>) {
        self.remember(host, peer);
        let is_passed = times.is_some();
        self.ratings.note(&host.ledger, peer, TrustEvent::Exam { is_passed });
        if let Some(worker) = self.workers.get_mut(&peer) {
            let due = host.now + if is_passed { REQUALIFY } else { RESIT };
            let is_changed = worker.qualification.outcome != Some(is_passed);
            let (time, slowness) =
                (times.map(|t| t.round_trips), times.map_or(1.0, Times::slowness));
            worker.qualification = Qualification { outcome: Some(is_passed), time, slowness, due };
            worker.trust = self.ratings.trust(&host.ledger, peer);
            if is_changed { self.on_changed(peer) } else { self.mark_dirty(peer) }
        }
    }

    /// Calls a peer's exam off. It stays due.
    pub(in crate::master) fn cancel_exam(&mut self, peer: PeerId) {
        for paper in self.end_sitting(peer).into_iter().flat_map(|sitting| sitting.papers) {
            self.revoke(paper.by, paper.attempt);
        }
    }

    fn end_sitting(&mut self, peer: PeerId) -> Option<Sitting> {
        let sitting = self.exams.sittings.remove(&peer)?;
        for paper in &sitting.papers {
            self.exams.attempts.remove(&paper.attempt);
        }
        Some(sitting)
    }
}
