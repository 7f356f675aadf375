//! Gives tasks that slow or stuck peers are running to others as well. The first result wins.

use std::cmp::Reverse;
use std::time::Duration;

use taskgrove_protocol::{AttemptId, PeerId};

use super::Master;
use super::parts::jobs::TaskState;
use super::parts::leases::Lease;
use super::parts::workers::WorkerState;
use crate::Instant;
use crate::host::Host;
use crate::time::{LOOKAHEAD, PATIENCE};

/// An attempt is overdue at this many times its job's typical task. Each further attempt at the
/// same task gets this many times longer again, since the task itself may simply be long.
const OVERDUE_FACTOR: u32 = 4;

/// An idle peer looks at this many of the attempts that have the longest to go.
const STRAGGLERS: usize = 32;

impl Master {
    /// Does what looks at every running attempt.
    pub(super) fn review_attempts(&mut self, host: &mut Host) {
        self.enforce_budgets(host);
        for attempt in self.running_attempts() {
            self.requeue_if_overdue(host, attempt);
        }
        self.verifier.audit(host, &self.jobs);
        self.schedule(host);
        let idle: Vec<_> =
            self.workers.iter().filter(|it| self.is_idle(it)).map(|it| it.id).collect();
        let mut stragglers = if idle.is_empty() { Vec::new() } else { self.stragglers(host.now) };
        for peer in idle {
            while self.is_idle(&self.workers[peer])
                && self.race_slowest(host, peer, &mut stragglers)
            {}
        }
    }

    /// How long an attempt has had a thread. One in a batch may have waited for that.
    pub(super) fn age(&self, now: Instant, lease: &Lease) -> Duration {
        let worker = self.workers.get(lease.peer).filter(|_| lease.is_batched);
        now - worker.map_or(lease.granted, |worker| worker.reported.max(lease.granted))
    }

    /// A worker itself gives back what it cannot start, so only these can be stuck.
    fn running_attempts(&self) -> Vec<AttemptId> {
        self.workers.iter().flat_map(|it| self.leases.running(it.id, it.threads.max(1))).collect()
    }

    /// An impure task may change the world, and so is not run twice only to save time.
    fn requeue_if_overdue(&mut self, host: &mut Host, attempt: AttemptId) {
        let lease = &self.leases[attempt];
        let is_late =
            self.age(host.now, lease) > self.patience(lease) && self.jobs[lease.job].spec.is_pure();
        if lease.overdue || !is_late && !self.is_starved(lease) {
            return;
        }
        let (id, path, peer) = (lease.job, lease.path.clone(), lease.peer);
        if !self.jobs[id].spec.is_pure() {
            return self.move_starved_row(host, id, &path, peer);
        }
        self.leases.mark_overdue(attempt);
        self.requeue(id, &path);
        // Where the rules let no other peer relieve a volunteer, it could hold the job for ever.
        let cx = self.context(id);
        if self.workers.is_volunteer(peer)
            && (self.verifier.is_verifying(id, &path) || cx.job.spec.choice.is_some())
            && !cx.roster.able().iter().any(|&other| self.may_take(other, cx, &path))
        {
            self.verifier.excuse(host, &self.jobs[id], &path, peer);
        }
    }

    /// Whether the holder has failed to fetch a blob that the task needs.
    fn is_starved(&self, lease: &Lease) -> bool {
        let job = &self.jobs[lease.job];
        let input = job.tree.input(&lease.path).into_iter().flat_map(|input| &input.blobs);
        let mut blobs = input.copied().chain(job.spec.prototype.blobs());
        blobs.any(|blob| self.blobs.failures(blob, lease.peer) > 0)
    }

    /// How long an attempt may run before it is overdue.
    fn patience(&self, lease: &Lease) -> Duration {
        let job = &self.jobs[lease.job];
        let usual = job
            .estimates
            .typical()
            .map_or(Duration::MAX, |time| (time * OVERDUE_FACTOR).max(PATIENCE));
        let earlier = self.leases.on(lease.job, &lease.path).filter(|other| other.overdue).count();
        usual
            .min(job.spec.reassign_after)
            .saturating_mul(OVERDUE_FACTOR.saturating_pow(earlier as u32))
    }

    /// Dispatch has just left this peer a free thread, so the queues have nothing for it.
    fn is_idle(&self, worker: &WorkerState) -> bool {
        (self.used(worker.id).cores as usize) < worker.threads
    }

    /// The attempts that are worth a second, with the one that has the longest to go last.
    fn stragglers(&self, now: Instant) -> Vec<AttemptId> {
        let with_time = |attempt| {
            let lease = &self.leases[attempt];
            if self.is_left_to_strangers(lease) {
                return Some((Duration::MAX, Reverse(attempt)));
            }
            let job = Some(&self.jobs[lease.job]).filter(|job| job.plan.is_open())?;
            let is_only_attempt = self.leases.on(lease.job, &lease.path).nth(1).is_none();
            let remaining = self.remaining(now, lease, job.estimates.typical()?);
            (is_only_attempt && job.spec.is_pure()).then_some((remaining, Reverse(attempt)))
        };
        let mut timed: Vec<_> = self.running_attempts().into_iter().filter_map(with_time).collect();
        timed.sort_unstable();
        timed.into_iter().map(|(_, Reverse(attempt))| attempt).collect()
    }

    /// Whether no believed peer is busy with an attempt's task. It is then not worth waiting for.
    fn is_left_to_strangers(&self, lease: &Lease) -> bool {
        let is_believed = |it: &Lease| self.workers[it.peer].is_believed(&self.jobs[it.job].spec);
        !is_believed(lease)
            && self.leases.on(lease.job, &lease.path).all(|it| it.overdue || !is_believed(it))
    }

    /// Has `peer` compute the running task that it would finish the most sooner.
    fn race_slowest(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        stragglers: &mut Vec<AttemptId>,
    ) -> bool {
        let places = stragglers.len().saturating_sub(STRAGGLERS)..stragglers.len();
        let gain = |place: usize| {
            Some((self.gain(host.now, &self.leases[stragglers[place]], peer)?, place))
        };
        let Some((_, place)) = places.filter_map(gain).max() else { return false };
        let lease = &self.leases[stragglers[place]];
        let job = &self.jobs[lease.job];
        let cost = job.cost(&host.ledger, &lease.path, &self.workers[peer]);
        let has_room = self.has_room(host, peer, job, cost, 0);
        if has_room {
            self.grant_task(host, peer, lease.job, lease.path.clone(), cost);
            stragglers.remove(place);
        }
        has_room
    }

    /// How much sooner `peer` would finish than the holder, if that is worth a second attempt.
    fn gain(&self, now: Instant, lease: &Lease, peer: PeerId) -> Option<Duration> {
        let cx = self.context(lease.job);
        if !self.workers[peer].is_believed(&cx.job.spec)
            || cx.job.tree.state(&lease.path) == Some(TaskState::Done)
        {
            return None;
        }
        if self.is_left_to_strangers(lease) {
            return self.may_take(peer, cx, &lease.path).then_some(Duration::MAX);
        }
        let theirs = cx.job.estimates.pace(peer).or(cx.job.estimates.typical())?;
        let gain = self.remaining(now, lease, theirs).checked_sub(theirs + LOOKAHEAD)?;
        self.may_take(peer, cx, &lease.path).then_some(gain)
    }

    /// An attempt that is clearly late is expected to take as long again as it has. A holder that has
    /// no pace yet is taken to have the `usual` one.
    fn remaining(&self, now: Instant, lease: &Lease, usual: Duration) -> Duration {
        let expected = self.jobs[lease.job].estimates.pace(lease.peer).unwrap_or(usual);
        let age = self.age(now, lease);
        if age > expected * 9 / 8 { age } else { expected.saturating_sub(age) }
    }
}
