//! Gives tasks that slow or stuck peers are running to others as well. The first result wins.

use std::cmp::Reverse;
use std::time::Duration;

use taskgrove_protocol::{AttemptId, PeerId};

use super::Master;
use super::leases::Lease;
use super::run::ActiveJob;
use super::worker::WorkerState;
use crate::Instant;
use crate::node::Host;
use crate::time::{LOOKAHEAD, PATIENCE, REVIEW};

/// An attempt is overdue at this many times its job's typical task. Each further attempt at the
/// same task gets this many times longer again, since the task itself may simply be long.
const OVERDUE_FACTOR: u32 = 4;

/// An idle peer looks at this many of the attempts that have the longest to go.
const LAGGARDS: usize = 32;

impl Master {
    pub(super) fn review(&mut self, host: &mut Host) {
        if host.now < self.next_review || self.jobs.is_empty() {
            return;
        }
        self.next_review = host.now + self.spaced(REVIEW);
        self.enforce_budgets(host);
        for attempt in self.running_attempts() {
            self.put_back_if_overdue(host, attempt);
        }
        self.audit(host);
        self.settle(host);
        self.grow_trees(host);
        self.dispatch(host);
        let idle: Vec<_> =
            self.workers.keys().copied().filter(|&peer| self.is_idle(peer)).collect();
        let mut laggards = if idle.is_empty() { Vec::new() } else { self.laggards(host.now) };
        for peer in idle {
            while self.is_idle(peer) && self.take_over_slowest(host, peer, &mut laggards) {}
        }
    }

    /// How long an attempt has had a thread. One in a batch may have waited for that.
    pub(super) fn age(&self, now: Instant, lease: &Lease) -> Duration {
        let worker = self.workers.get(&lease.peer).filter(|_| lease.is_batched);
        now - worker.map_or(lease.granted, |worker| worker.reported.max(lease.granted))
    }

    /// A worker itself gives back what it cannot start, so only these can be stuck.
    fn running_attempts(&self) -> Vec<AttemptId> {
        let of_peer = |(&peer, worker): (&PeerId, &WorkerState)| {
            self.leases.holding(peer).attempts.iter().copied().take(worker.threads.max(1))
        };
        self.workers.iter().flat_map(of_peer).collect()
    }

    fn put_back_if_overdue(&mut self, host: &mut Host, attempt: AttemptId) {
        let lease = &self.leases[attempt];
        let is_late = self.age(host.now, lease) > self.patience(lease) && self.is_pure(lease);
        if lease.overdue || !is_late && !self.is_starved(lease) {
            return;
        }
        let (job, path, peer) = (lease.job, lease.path.clone(), lease.peer);
        self.leases.mark_overdue(attempt);
        self.requeue(job, path.clone());
        // Where the rules let no other peer relieve a volunteer, it could hold the job for ever.
        let ActiveJob { polls, roster, spec, .. } = &self.jobs[&job];
        if self.is_volunteer(peer)
            && (polls.get(&path).is_some() || spec.choice.is_some())
            && !roster.able.iter().any(|&other| self.may_take(other, job, &path))
        {
            self.excuse(host, job, &path, peer);
        }
    }

    /// A program may change the world, and so is not run twice only to save time.
    fn is_pure(&self, lease: &Lease) -> bool {
        !self.jobs[&lease.job].spec.needs().runs_programs
    }

    /// Whether its peer has failed to fetch a blob that it needs.
    fn is_starved(&self, lease: &Lease) -> bool {
        let run = &self.jobs[&lease.job];
        let input = run.tree.input(&lease.path).into_iter().flat_map(|input| &input.blobs);
        let mut blobs = input.copied().chain(run.spec.prototype.blobs());
        blobs.any(|blob| self.blobs.failures(blob, lease.peer) > 0)
    }

    fn patience(&self, lease: &Lease) -> Duration {
        let run = &self.jobs[&lease.job];
        let usual = run.typical.map_or(Duration::MAX, |time| (time * OVERDUE_FACTOR).max(PATIENCE));
        let earlier = self.leases.on(lease.job, &lease.path).filter(|other| other.overdue).count();
        usual
            .min(run.spec.reassign_after)
            .saturating_mul(OVERDUE_FACTOR.saturating_pow(earlier as u32))
    }

    /// Dispatch has just left this peer a free thread, so the queue has nothing for it.
    fn is_idle(&self, peer: PeerId) -> bool {
        self.leases.holding(peer).attempts.len() < self.workers[&peer].threads
    }

    /// The attempts that are worth a second, with the one that has the longest to go last.
    fn laggards(&self, now: Instant) -> Vec<AttemptId> {
        let with_time = |attempt| {
            let lease = &self.leases[attempt];
            if self.is_left_to_strangers(lease) {
                return Some((Duration::MAX, Reverse(attempt)));
            }
            let run = Some(&self.jobs[&lease.job]).filter(|run| run.plan.is_open())?;
            let is_only_attempt = self.leases.on(lease.job, &lease.path).nth(1).is_none();
            let remaining = self.remaining(now, lease, run.typical?);
            (is_only_attempt && self.is_pure(lease)).then_some((remaining, Reverse(attempt)))
        };
        let mut laggards: Vec<_> =
            self.running_attempts().into_iter().filter_map(with_time).collect();
        laggards.sort_unstable();
        laggards.into_iter().map(|(_, Reverse(attempt))| attempt).collect()
    }

    /// Whether no believed peer is busy with an attempt's task. It is then not worth waiting for.
    fn is_left_to_strangers(&self, lease: &Lease) -> bool {
        let is_believed = |lease: &Lease| self.is_believed(lease.peer, &self.jobs[&lease.job].spec);
        !is_believed(lease)
            && self.leases.on(lease.job, &lease.path).all(|it| it.overdue || !is_believed(it))
    }

    /// Has `peer` compute the running task that it would finish the most sooner.
    fn take_over_slowest(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        laggards: &mut Vec<AttemptId>,
    ) -> bool {
        let places = laggards.len().saturating_sub(LAGGARDS)..laggards.len();
        let gain =
            |place: usize| Some((self.gain(host.now, &self.leases[laggards[place]], peer)?, place));
        let Some((_, place)) = places.filter_map(gain).max() else { return false };
        let lease = &self.leases[laggards[place]];
        let run = &self.jobs[&lease.job];
        let cost = run.cost(&lease.path, peer);
        let has_room = self.has_room(host, peer, run, cost, 0);
        if has_room {
            self.grant_task(host, peer, lease.job, lease.path.clone(), cost);
            laggards.remove(place);
        }
        has_room
    }

    /// How much sooner `peer` would finish than the holder, if that is worth a second attempt.
    fn gain(&self, now: Instant, lease: &Lease, peer: PeerId) -> Option<Duration> {
        let run = &self.jobs[&lease.job];
        if !self.is_believed(peer, &run.spec) {
            return None;
        }
        if self.is_left_to_strangers(lease) {
            return self.may_take(peer, lease.job, &lease.path).then_some(Duration::MAX);
        }
        let theirs = run.paces.get(&peer).copied().or(run.typical)?;
        let gain = self.remaining(now, lease, theirs).checked_sub(theirs + LOOKAHEAD)?;
        self.may_take(peer, lease.job, &lease.path).then_some(gain)
    }

    /// An attempt that is clearly late is expected to take as long again as it has. A holder that has
    /// no pace yet is taken to have the `usual` one.
    fn remaining(&self, now: Instant, lease: &Lease, usual: Duration) -> Duration {
        let expected = self.jobs[&lease.job].paces.get(&lease.peer).copied().unwrap_or(usual);
        let age = self.age(now, lease);
        if age > expected * 9 / 8 { age } else { expected.saturating_sub(age) }
    }
}
