//! The exams under way, in which a peer computes the reference tasks before it is given others.
//!
//! Every exam has inputs of its own, so an old answer is worth nothing. The master computes each
//! twice while the peer does, so the peer waits for nothing but its own round trip.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::{AttemptId, Call, Outcome, Payload, PeerId, Reference, Report, Task};
use tracing::warn;

use super::leases::Leases;
use super::workers::{Speed, Workers};
use crate::Instant;
use crate::host::Host;
use crate::time::{EXAM, bounded};

/// Seeds have up to 15 digits, which any JSON reader keeps exactly.
const SEEDS: u64 = 10u64.pow(15);

#[derive(Default)]
pub struct Exams {
    exams: BTreeMap<PeerId, Exam>,
    /// The examinee whom each attempt is about.
    attempts: BTreeMap<AttemptId, PeerId>,
}

/// One peer at its reference tasks, which it is given one at a time.
struct Exam {
    /// The last is the one that it is at.
    left: Vec<Reference>,
    /// The peer's attempt, and then the master's two.
    attempts: [Attempt; 3],
    asked: Instant,
    times: Times,
}

struct Attempt {
    id: AttemptId,
    by: PeerId,
    answer: Option<Outcome>,
}

/// Summed over the reference tasks so far.
#[derive(Default, Clone, Copy)]
struct Times {
    round_trips: Duration,
    /// What a node says that it took. For a volunteer it is the round trips.
    theirs: Duration,
    ours: Duration,
}

/// The end of an exam: the peer has passed at this speed, or else has failed.
pub struct Grade(pub PeerId, pub Option<Speed>);

/// What it takes to hand out a reference task.
pub struct Examiner<'a> {
    pub host: &'a mut Host,
    pub workers: &'a mut Workers,
    pub leases: &'a mut Leases,
}

impl Exams {
    pub fn is_examining(&self, peer: PeerId) -> bool {
        self.exams.contains_key(&peer)
    }

    pub fn has(&self, attempt: AttemptId) -> bool {
        self.attempts.contains_key(&attempt)
    }

    /// The peers that have been at one reference task for too long.
    pub fn stalled(&self, now: Instant) -> impl Iterator<Item = PeerId> {
        self.exams.iter().filter(move |(_, exam)| now - exam.asked > EXAM).map(|(&peer, _)| peer)
    }

    /// With no `references`, the peer passes at once.
    pub fn begin(
        &mut self,
        with: Examiner,
        peer: PeerId,
        references: Vec<Reference>,
    ) -> Option<Grade> {
        self.ask_next(with, peer, references, Times::default())
    }

    fn ask_next(
        &mut self,
        with: Examiner,
        peer: PeerId,
        left: Vec<Reference>,
        times: Times,
    ) -> Option<Grade> {
        let Examiner { host, workers, leases } = with;
        let Some(Reference { prototype, input, .. }) = left.last() else {
            let slowness = bounded(times.theirs).div_duration_f64(bounded(times.ours));
            let speed = Speed { time: times.round_trips, slowness: slowness.clamp(1e-3, 1e3) };
            return Some(Grade(peer, Some(speed)));
        };
        let seed = host.secret_number() % SEEDS;
        let input = Payload::from(input.replace(Reference::SEED, &seed.to_string()).into_bytes());
        let solve = || (host.me, Call::Solve(input.clone()));
        let attempts =
            [(peer, Call::Compute(input.clone())), solve(), solve()].map(|(by, call)| {
                let id = leases.next_attempt();
                let task = Task::new(id, prototype.clone().into(), call);
                let task = Task { limits: Reference::limits(), ..task };
                workers.send_task(by, task);
                self.attempts.insert(id, peer);
                Attempt { id, by, answer: None }
            });
        self.exams.insert(peer, Exam { left, attempts, asked: host.now, times });
        None
    }

    /// Takes a report that answers no lease.
    pub fn on_report(&mut self, with: Examiner, from: PeerId, report: Report) -> Option<Grade> {
        let &peer = self.attempts.get(&report.attempt)?;
        let Exam { attempts, times, asked, .. } = self.exams.get_mut(&peer)?;
        let is_awaited =
            |it: &&mut Attempt| (it.by, it.id) == (from, report.attempt) && it.answer.is_none();
        attempts.iter_mut().find(is_awaited)?.answer = Some(report.outcome);
        // The master's first go may include compiling, so its second is timed.
        let [theirs, _, again] = &*attempts;
        if report.attempt == theirs.id {
            let round_trip = with.host.now - *asked;
            times.round_trips += round_trip;
            let is_volunteer = with.workers.is_volunteer(peer);
            times.theirs += if is_volunteer { round_trip } else { report.took.min(round_trip) };
        } else if report.attempt == again.id {
            times.ours += report.took;
        }
        attempts.iter().all(|it| it.answer.is_some()).then(|| self.compare(with, peer))?
    }

    /// A reference task that has no one answer is nobody's fault.
    fn compare(&mut self, with: Examiner, peer: PeerId) -> Option<Grade> {
        let Exam { mut left, attempts, times, .. } = self.remove(peer)?;
        let name = left.pop()?.name;
        let [theirs, ours, again] = attempts.map(|attempt| attempt.answer);
        if ours != again || !matches!(ours, Some(Outcome::Output(_))) {
            warn!("the reference task {name:?} fails or varies on this node, and is skipped");
        } else if theirs != ours {
            warn!("{:?} got the reference task {name:?} wrong", with.workers.name(with.host, peer));
            return Some(Grade(peer, None));
        }
        self.ask_next(with, peer, left, times)
    }

    /// Calls a peer's exam off. It stays due.
    pub fn cancel(&mut self, workers: &mut Workers, peer: PeerId) {
        for attempt in self.remove(peer).into_iter().flat_map(|exam| exam.attempts) {
            workers.revoke(attempt.by, attempt.id);
        }
    }

    fn remove(&mut self, peer: PeerId) -> Option<Exam> {
        let exam = self.exams.remove(&peer)?;
        for attempt in &exam.attempts {
            self.attempts.remove(&attempt.id);
        }
        Some(exam)
    }
}
