//! Decides which peer gets which task next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use taskgrove_protocol::limits::{NEARBY_BLOBS, NEARBY_TASKS};
use taskgrove_protocol::{JobId, Path, PeerId, Precedence, Spec};

use super::Master;
use super::batch::Allowance;
use super::leases::Cost;
use super::run::ActiveJob;
use super::trust::{Ballot, Roster, Whom};
use super::worker::Delay;
use crate::node::Host;

/// Volunteers that are dealt to in one round.
const ROUND: usize = 64;

/// How far each peer has come in the queue of a job that votes, where a task stays for the others.
type Passed = BTreeMap<(PeerId, JobId), Path>;

impl Master {
    /// Deals the ready tasks to the nodes, and to as many volunteers as it takes.
    pub(super) fn dispatch(&mut self, host: &mut Host) {
        for run in self.jobs.values_mut() {
            let has_work = !run.tree.ready().is_empty() || run.polls.has_queued();
            run.ready_since = has_work.then_some(run.ready_since.unwrap_or(host.now));
        }
        self.consult(host);
        if self.jobs.values().all(|run| run.ready_since.is_none()) {
            return;
        }
        let (mut peers, mut passed, mut last) = (self.first_takers(), Passed::new(), None);
        loop {
            let wanted = if self.has_work_for_volunteers() { ROUND } else { 0 };
            let volunteers: Vec<_> = self.attention.vacancies(last).take(wanted).collect();
            last = volunteers.get(ROUND - 1).copied();
            peers.extend(volunteers);
            self.deal(host, std::mem::take(&mut peers), &mut passed);
            if last.is_none() {
                return;
            }
        }
    }

    /// The peers that tasks are booked for, and the nodes if there are any others.
    fn first_takers(&self) -> BTreeSet<(Delay, PeerId)> {
        let has_others = self
            .jobs
            .values()
            .any(|run| run.ready_since.is_some() && run.plan.is_shared() || run.polls.has_queued());
        let booked = self.jobs.values().flat_map(|run| run.plan.booked.values());
        let nodes = self.nodes.iter().copied().filter(|_| has_others);
        let peers = booked.map(|booking| booking.peer).chain(nodes);
        peers.filter_map(|peer| Some((self.workers.get(&peer)?.delay(), peer))).collect()
    }

    fn has_work_for_volunteers(&self) -> bool {
        self.jobs.values().any(|ActiveJob { tree, plan, polls, spec, missing, .. }| {
            let has_work =
                !tree.ready().is_empty() && plan.is_shared() || !polls.confirmations.is_empty();
            has_work && !spec.nodes_only && missing.is_none()
        })
    }

    /// Offers one task at a time to each peer with room, the fastest and surest first, until none
    /// has any. A fast peer soon has room again, and so takes more. A stranger, or a peer of under
    /// half the best speed, gets only what the others leave.
    fn deal(&mut self, host: &mut Host, peers: BTreeSet<(Delay, PeerId)>, passed: &mut Passed) {
        let peers = Vec::from_iter(peers);
        for alike in peers.chunk_by(|(a, _), (b, _)| a.is_stranger == b.is_stranger) {
            let fastest = alike.iter().find_map(|(delay, _)| delay.pace);
            let is_quick = |(delay, _): &(Delay, _)| delay.pace <= fastest.map(|pace| pace * 2);
            let (quick, slow) = alike.split_at(alike.partition_point(is_quick));
            for mut peers in [quick.to_vec(), slow.to_vec()] {
                while !peers.is_empty() {
                    peers.retain(|&(_, peer)| self.offer(host, peer, passed));
                }
            }
        }
    }

    /// Gives `peer` a task of the job whose turn it is, if it has room for that one.
    fn offer(&mut self, host: &mut Host, peer: PeerId, passed: &mut Passed) -> bool {
        let Some((run, (path, share))) = self.next_job(host, peer, passed) else {
            if !self.jobs.values().any(|run| self.is_wanted(peer, run)) {
                self.attention.rest(peer);
            }
            return false;
        };
        let (job, cost, path) = (run.tree.job, run.cost(path, peer), path.clone());
        if !self.has_room(host, peer, run, cost, share) {
            self.attention.rest(peer);
            return false;
        }
        if run.replicas() > 1 && !run.polls.checks.contains(&path) {
            passed.insert((peer, job), path.clone());
        }
        self.grant_task(host, peer, job, path, cost);
        true
    }

    /// Of the jobs that have a task for `peer` and do not wait for an older one, that which has had
    /// the least.
    fn next_job(
        &self,
        host: &Host,
        peer: PeerId,
        passed: &Passed,
    ) -> Option<(&ActiveJob, (&Path, usize))> {
        let jobs =
            self.jobs.iter().filter(|(_, run)| run.missing.is_none() && run.ready_since.is_some());
        let candidates = jobs.filter_map(|(&job, run)| {
            Some((run, self.next_task(peer, run, passed.get(&(peer, job)))?))
        });
        let (mut oldest, mut neediest) = (None::<(&ActiveJob, _)>, None::<(&ActiveJob, _)>);
        for candidate @ (run, _) in candidates {
            let is_patient = run.spec.scheduling.precedence == Precedence::Oldest
                && run.must_start_in(host.now) != Some(Duration::ZERO);
            if oldest.is_none_or(|(other, _)| run.seniority < other.seniority) {
                oldest = Some(candidate);
            }
            if !is_patient && neediest.is_none_or(|(other, _)| claim(run) < claim(other)) {
                neediest = Some(candidate);
            }
        }
        oldest.into_iter().chain(neediest).min_by_key(|(run, _)| claim(run))
    }

    /// The most urgent task that `peer` may take, and its share of that task's queue. Checks go
    /// first, since they hold results up.
    fn next_task<'a>(
        &self,
        peer: PeerId,
        run: &'a ActiveJob,
        passed: Option<&Path>,
    ) -> Option<(&'a Path, usize)> {
        let ActiveJob { tree, polls, roster: Roster { able, checkers }, plan, .. } = run;
        let check = || {
            let queue =
                Some(&polls.checks).filter(|it| !it.is_empty() && checkers.contains(&peer))?;
            self.next_in(queue, checkers.len(), peer, run, None)
        };
        let confirmation = || {
            let queue = Some(&polls.confirmations)
                .filter(|it| !it.is_empty() && self.may_confirm(peer, run))?;
            self.next_in(queue, checkers.len(), peer, run, None)
        };
        let booked = || Some((plan.booked_for(peer).next()?, usize::MAX));
        let shared = || {
            let queue =
                Some(tree.ready()).filter(|it| !it.is_empty() && self.is_wanted(peer, run))?;
            self.next_in(queue, able.len(), peer, run, passed)
        };
        check().or_else(confirmation).or_else(booked).or_else(shared)
    }

    /// Whether `peer` may help itself to a job's ready tasks. One that is not believed only ever
    /// opens ballots, and so must wait while it has too many.
    fn is_wanted(&self, peer: PeerId, run: &ActiveJob) -> bool {
        run.plan.hires(peer)
            && run.roster.able.contains(&peer)
            && (self.is_believed(peer, &run.spec) || !run.polls.is_full(peer, run.output_bytes))
    }

    /// Whether `peer` may compute again what only strangers have.
    fn may_confirm(&self, peer: PeerId, ActiveJob { roster, .. }: &ActiveJob) -> bool {
        roster.checkers.contains(&peer) || roster.able.contains(&peer) && !self.is_stranger(peer)
    }

    /// The most urgent task of `queue` that `peer` may take, and its share as one of so many `takers`.
    fn next_in<'a>(
        &self,
        queue: &'a BTreeSet<Path>,
        takers: usize,
        peer: PeerId,
        run: &ActiveJob,
        passed: Option<&Path>,
    ) -> Option<(&'a Path, usize)> {
        let rest = queue.range((passed.map_or(Unbounded, Excluded), Unbounded));
        let allowed = rest.filter(|path| self.may_take(peer, run.tree.job, path));
        Some((self.nearest(peer, run, allowed)?, queue.len().div_ceil(takers.max(1))))
    }

    /// Of the first few `tasks`, the one for which `peer` has the least to fetch.
    fn nearest<'a>(
        &self,
        peer: PeerId,
        run: &ActiveJob,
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
        let run @ ActiveJob { polls, roster, output_bytes, spec, .. } = &self.jobs[&job];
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
            Some((ballot, (Whom::Believed, _))) => {
                !ballot.has_tried(peer) && self.may_confirm(peer, run)
            }
            Some((ballot, (whom, _))) => {
                !ballot.has_tried(peer)
                    && roster.able.contains(&peer)
                    && self.is_of(peer, whom, ballot, spec)
            }
        };
        is_welcome && self.leases.on(job, path).all(|lease| lease.peer != peer)
    }

    pub(super) fn is_of(&self, peer: PeerId, whom: Whom, ballot: &Ballot, job: &Spec) -> bool {
        self.visit(peer).is_none_or(|visit| match whom {
            Whom::Anyone => true,
            Whom::Elsewhere => {
                self.is_believed(peer, job)
                    && !ballot.has_address(visit.address.ip().to_canonical())
            }
            Whom::Believed => visit.is_admitted,
            Whom::Node => false,
        })
    }

    /// An idle thread takes anything. Beyond that a peer queues only its allowance, and no more than
    /// its `share` of the ready tasks, so that a job's last ones stay spread out.
    pub(super) fn has_room(
        &self,
        host: &Host,
        peer: PeerId,
        run: &ActiveJob,
        cost: Cost,
        share: usize,
    ) -> bool {
        let (worker, holding) = (&self.workers[&peer], self.leases.holding(peer));
        let (held, batch) = (holding.attempts.len(), run.spec.scheduling.batch);
        let most = Allowance::new(host.now, batch, worker);
        if held >= most.tasks
            || (held > 0 && holding.cost.bytes + cost.bytes > most.bytes)
            || (worker.qualification.is_awaited(host.now)
                && self.exclusion(host, peer, None).is_none())
        {
            return false;
        }
        let Some(queued) = held.checked_sub(worker.threads.max(1)) else { return true };
        holding.cost.time + cost.time <= most.time && queued < share
    }
}

/// The least is served first.
fn claim(run: &ActiveJob) -> (Duration, u64) {
    (run.served, run.seniority)
}
