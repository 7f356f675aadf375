//! Decides which peer gets which task next.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use taskgrove_protocol::limits::{
    CREDIT_BYTES, NEARBY_BLOBS, NEARBY_TASKS, VOLUNTEER_CREDIT_BYTES,
};
use taskgrove_protocol::{Call, JobId, Path, PeerId, Progress, Task};

use super::Master;
use super::leases::{Cost, Lease};
use super::run::Run;
use super::tree::Overgrown;
use super::trust::{Ballot, Whom};
use super::volunteers;
use crate::node::Host;
use crate::time::LOOKAHEAD;

/// How far each peer has come in the queue of a job that votes, where a task stays for the others.
type Passed = BTreeMap<(PeerId, JobId), Path>;

impl Master {
    /// Expands each tree, and has our own worker divide and merge.
    pub(super) fn plan(&mut self, host: &mut Host) {
        let able = self.runs.iter().filter(|(_, run)| run.missing.is_none());
        for job in able.map(|(&job, _)| job).collect::<Vec<_>>() {
            match self.plan_job(host, job) {
                Err(overgrown) => self.on_overgrown(host, job, overgrown),
                // Only failed calls leave a job with nothing to do.
                Ok(()) if self.runs[&job].tree.is_idle() => self.fail(host, job),
                Ok(()) => {}
            }
        }
    }

    fn plan_job(&mut self, host: &mut Host, job: JobId) -> Result<(), Overgrown> {
        while let Some(run) = self.runs.get_mut(&job) {
            run.tree.expand(&host.ledger)?;
            let Some(path) = run.tree.poll_call()? else { break };
            self.grant(host, host.me, job, path, None);
        }
        Ok(())
    }

    /// Offers one task at a time to each peer with room, the fastest and surest first, until none
    /// has any. A fast peer soon has room again, and so takes more. One of under half the best speed
    /// gets only what the others leave.
    pub(super) fn dispatch(&mut self, host: &mut Host) {
        for run in self.runs.values_mut() {
            let has_work = !run.tree.ready().is_empty() || !run.polls.checks.is_empty();
            run.ready_since = has_work.then_some(run.ready_since.unwrap_or(host.now));
        }
        if self.runs.values().all(|run| run.ready_since.is_none()) {
            return;
        }
        let mut peers: Vec<_> =
            self.crew.iter().map(|(&peer, hand)| (hand.delay(), peer)).collect();
        peers.sort_unstable();
        let fastest = peers.iter().find_map(|&((pace, _), _)| pace);
        let is_quick = |&((pace, _), _): &_| pace <= fastest.map(|fastest| fastest * 2);
        let slow = peers.split_off(peers.partition_point(is_quick));
        let mut passed = Passed::new();
        for mut peers in [peers, slow] {
            while !peers.is_empty() {
                peers.retain(|&(_, peer)| self.offer(host, peer, &mut passed));
            }
        }
    }

    /// Gives `peer` a task of the job that has had the least, if it has room for that one.
    fn offer(&mut self, host: &mut Host, peer: PeerId, passed: &mut Passed) -> bool {
        let candidates = self.runs.iter().filter(|(_, run)| run.missing.is_none());
        let candidates = candidates.filter_map(|(&job, run)| {
            Some((job, run, self.next_task(peer, run, passed.get(&(peer, job)))?))
        });
        let Some((job, run, (path, share))) = candidates.min_by_key(|(_, run, _)| run.served)
        else {
            return false;
        };
        let (cost, path) = (run.cost(path, peer), path.clone());
        if !self.has_room(host, peer, cost, share) {
            return false;
        }
        if run.replicas() > 1 && !run.polls.checks.contains(&path) {
            passed.insert((peer, job), path.clone());
        }
        self.grant(host, peer, job, path, Some(cost));
        true
    }

    /// The most urgent task that `peer` may take, and its share of that task's queue. Checks go
    /// first, since they hold results up.
    fn next_task<'a>(
        &self,
        peer: PeerId,
        run: &'a Run,
        passed: Option<&Path>,
    ) -> Option<(&'a Path, usize)> {
        let Run { tree, polls, roster, .. } = run;
        let queues =
            [(&polls.checks, &roster.checkers, None), (tree.ready(), &roster.able, passed)];
        queues.into_iter().filter(|(_, takers, _)| takers.contains(&peer)).find_map(
            |(queue, takers, passed)| {
                let rest = queue.range((passed.map_or(Unbounded, Excluded), Unbounded));
                let allowed = rest.filter(|path| self.may_take(peer, tree.job, path));
                Some((self.nearest(peer, run, allowed)?, queue.len().div_ceil(takers.len())))
            },
        )
    }

    /// Of the first few `tasks`, the one for which `peer` has the least to fetch.
    fn nearest<'a>(
        &self,
        peer: PeerId,
        run: &Run,
        mut tasks: impl Iterator<Item = &'a Path>,
    ) -> Option<&'a Path> {
        let first = tasks.next()?;
        if run.spec.input.blobs.is_empty() || run.replicas() > 1 || self.is_volunteer(peer) {
            return Some(first);
        }
        let lacking = |path| {
            let blobs = run.tree.input(path).into_iter().flat_map(|input| &input.blobs);
            blobs.take(NEARBY_BLOBS).filter(|&&blob| !self.blobs.is_on(blob, peer)).count()
        };
        let mut best = (lacking(first), first);
        for path in tasks.take(NEARBY_TASKS - 1) {
            if best.0 == 0 {
                break;
            }
            best = best.min((lacking(path), path));
        }
        Some(best.1)
    }

    /// The one rule on who may compute what.
    pub(super) fn may_take(&self, peer: PeerId, job: JobId, path: &Path) -> bool {
        let Run { polls, roster, output_bytes, .. } = &self.runs[&job];
        let is_welcome = match polls.get(path).map(|ballot| (ballot, ballot.wants)) {
            None => {
                roster.able.contains(&peer)
                    && !(polls.is_full(peer, *output_bytes) && self.is_volunteer(peer))
            }
            Some((_, (_, 0))) => false,
            // A node has a second go only where there is no other.
            Some((ballot, (Whom::Node, _))) => {
                roster.checkers.contains(&peer)
                    && (!ballot.has_tried(peer)
                        || roster.checkers.iter().all(|&node| ballot.has_tried(node)))
            }
            Some((ballot, (whom, _))) => {
                !ballot.has_tried(peer)
                    && roster.able.contains(&peer)
                    && self.is_of(peer, whom, ballot)
            }
        };
        is_welcome && self.leases.on(job, path).all(|lease| lease.peer != peer)
    }

    pub(super) fn is_of(&self, peer: PeerId, whom: Whom, ballot: &Ballot) -> bool {
        let visit = self.crew.get(&peer).and_then(|hand| hand.visit.as_ref());
        visit.is_none_or(|visit| match whom {
            Whom::Anyone => true,
            Whom::Elsewhere => !ballot.has_address(visit.address.ip().to_canonical()),
            Whom::Node => false,
        })
    }

    /// An idle thread takes anything. Beyond that a peer queues only what it will soon reach, and
    /// no more than its `share` of the ready tasks, so that a job's last ones stay spread out.
    pub(super) fn has_room(&self, host: &Host, peer: PeerId, cost: Cost, share: usize) -> bool {
        let (hand, holding) = (&self.crew[&peer], self.leases.holding(peer));
        let held = holding.attempts.len();
        let (lookahead, bytes) = match &hand.visit {
            Some(_) => (volunteers::lookahead(host.now - hand.since), VOLUNTEER_CREDIT_BYTES),
            None => (LOOKAHEAD, CREDIT_BYTES),
        };
        if held >= hand.credit
            || (held > 0 && holding.cost.bytes + cost.bytes > bytes)
            || (hand.qualification.is_awaited(host.now)
                && self.exclusion(host, peer, None).is_none())
        {
            return false;
        }
        let threads = hand.threads.max(1);
        let Some(queued) = held.checked_sub(threads) else { return true };
        holding.cost.time + cost.time <= lookahead * threads as u32 && queued < share
    }

    /// Leases a vertex to `peer`: at a `cost` for a leaf, and at none to divide, merge or validate.
    pub(super) fn grant(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        job: JobId,
        path: Path,
        cost: Option<Cost>,
    ) {
        if cost.is_some() && self.runs[&job].replicas() > 1 {
            self.ballot(host, job, &path);
        }
        let (Some(run), Some(hand)) = (self.runs.get_mut(&job), self.crew.get_mut(&peer)) else {
            unreachable!("only a running job's tasks are granted, and only to the crew");
        };
        if let Some(cost) = cost {
            self.service_floor = self.service_floor.max(run.served);
            run.served = self.service_floor.saturating_add(cost.time);
            run.tree.on_leased(&path);
            run.stopwatch.on_attempt(peer);
        }
        let (prototype, mut call) = run.tree.call(&path, &host.ledger);
        let ballot = run.polls.get(&path);
        if let (None, Call::Compute(input), Some(ballot)) = (cost, &call, ballot) {
            call = Call::Validate { input: input.clone(), output: ballot.votes[0].output.clone() };
        }
        if let (true, Call::Compute(input)) = (run.spec.runs_programs, &call) {
            call = Call::Program(input.clone());
        }
        let checkpoint = match host.ledger.step(job, &path).map(|step| &step.progress) {
            // A second node's word would be no second opinion, if it went on from the first's.
            _ if ballot.is_some_and(Ballot::has_node_vote) => None,
            Some(Progress::Saved { checkpoint, owner, .. }) if call.is_compute() => {
                owner.is_none_or(|owner| owner == peer).then(|| checkpoint.clone())
            }
            _ => None,
        };
        let has_ballot = ballot.is_some();
        let ready = cost.and(run.ready_since).unwrap_or(host.now).max(hand.since);
        let lease =
            Lease { job, path: path.clone(), peer, ready, granted: host.now, cost, overdue: false };
        let (attempt, limits) = (self.leases.grant(lease), run.spec.limits);
        hand.grants.push(Task { attempt, job, prototype, call, limits, checkpoint });
        if has_ballot {
            self.enqueue(job, &path);
        }
    }
}
