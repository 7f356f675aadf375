//! Decides which peer gets which ready task next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use taskgrove_protocol::limits::{NEARBY_BLOBS, NEARBY_TASKS};
use taskgrove_protocol::{JobId, Path, PeerId, Resources};

use super::Master;
use super::parts::jobs::ActiveJob;
use super::parts::leases::Cost;
use super::parts::ready::QueueId;
use super::parts::verifier::Context;
use super::parts::workers::{Allowance, Delay};
use crate::host::Host;

/// Volunteers that are dealt to in one round.
const ROUND: usize = 64;

/// How far each peer has come in the queue of a job that votes, where a task stays for the others.
type Passed = BTreeMap<(PeerId, JobId), Path>;

/// A task that a peer may take.
struct Offer<'a> {
    job: &'a ActiveJob,
    path: &'a Path,
    cost: Cost,
    /// How many tasks of that queue the peer may hold in advance.
    share: usize,
}

impl Master {
    /// Deals the ready tasks to the nodes, and to as many volunteers as it takes.
    pub(super) fn dispatch(&mut self, host: &mut Host) {
        let (mut peers, mut passed, mut last) = (self.first_takers(), Passed::new(), None);
        loop {
            let wanted = if self.has_work_for_volunteers() { ROUND } else { 0 };
            let volunteers: Vec<_> = self.workers.vacancies(last).take(wanted).collect();
            last = volunteers.get(ROUND - 1).copied();
            peers.extend(volunteers);
            self.deal(host, std::mem::take(&mut peers), &mut passed);
            if last.is_none() {
                return;
            }
        }
    }

    /// The peers that tasks are booked for, and the nodes if any other task is ready.
    fn first_takers(&self) -> BTreeSet<(Delay, PeerId)> {
        let has_others = self.ready.common().next().is_some();
        let nodes = self.workers.nodes().take_while(|_| has_others);
        let booked = self.ready.booked_peers().filter_map(|peer| self.workers.get(peer));
        booked.chain(nodes).map(|worker| (worker.delay(), worker.id)).collect()
    }

    fn has_work_for_volunteers(&self) -> bool {
        self.ready.common().any(|queue| match queue {
            QueueId::Shared(roster) | QueueId::Confirm(roster) => {
                self.rosters[roster].has_volunteers()
            }
            QueueId::Check(_) | QueueId::Booked(_) => false,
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

    /// Gives `peer` a task of the job whose turn it is, if it has room for that one. If that is a
    /// large task, the peer keeps room for it, and takes only what fits beside it.
    fn offer(&mut self, host: &mut Host, peer: PeerId, passed: &mut Passed) -> bool {
        self.reservations.remove(peer);
        let task_of = |job| self.next_task(host, peer, self.context(job), passed.get(&(peer, job)));
        let serves = |queue| self.serves(peer, queue);
        let Some(first) = self.ready.next(peer, serves, task_of) else {
            let is_wanted = |job| self.is_wanted(peer, self.context(job));
            if self.workers.is_volunteer(peer) && !self.rosters.jobs_for(peer).any(is_wanted) {
                self.workers.mark_unwanted(peer);
            }
            return false;
        };
        let has_room = |it: &Offer| self.has_room(host, peer, it.job, it.cost, it.share);
        let is_large = !first.cost.resources.is_small_for(self.workers[peer].capacity());
        let (chosen, reserved) = if has_room(&first) {
            (Some(first), None)
        } else if is_large && !self.workers.is_volunteer(peer) {
            let rest = self.free(peer) - first.cost.resources;
            let beside =
                |job| task_of(job).filter(|it| it.cost.resources.fits_in(rest) && has_room(it));
            let other = (rest.cores > 0).then(|| self.ready.next(peer, serves, beside)).flatten();
            (other, Some((first.job.id, first.path.clone())))
        } else {
            (None, None)
        };
        let chosen = chosen.map(|Offer { job, path, cost, .. }| {
            let is_vote = job.replicas() > 1 && !job.tree.ready().checks.contains(path);
            (job.id, path.clone(), cost, is_vote)
        });
        reserved.into_iter().for_each(|(job, path)| self.reservations.insert(peer, job, path));
        let Some((id, path, cost, is_vote)) = chosen else {
            self.workers.mark_full(peer);
            return false;
        };
        passed.extend(is_vote.then(|| ((peer, id), path.clone())));
        self.grant_task(host, peer, id, path, cost);
        true
    }

    /// What the attempts that `peer` holds take together, queued ones included.
    pub(super) fn used(&self, peer: PeerId) -> Resources {
        self.leases.holding(peer).cost.resources + self.adoptions.resources(peer)
    }

    fn free(&self, peer: PeerId) -> Resources {
        self.workers[peer].capacity() - self.used(peer)
    }

    /// Whether `peer` meets the needs of the jobs in `queue`.
    fn serves(&self, peer: PeerId, queue: QueueId) -> bool {
        let is_able = |roster| self.rosters[roster].able().contains(&peer);
        let is_checker = |roster| self.rosters[roster].checkers().contains(&peer);
        match queue {
            QueueId::Shared(roster) => is_able(roster),
            QueueId::Check(roster) => is_checker(roster),
            QueueId::Confirm(roster) => is_checker(roster) || is_able(roster),
            QueueId::Booked(owner) => owner == peer,
        }
    }

    /// A job's most urgent task that `peer` may take. Checks go first, since they hold results up.
    fn next_task<'a>(
        &self,
        host: &Host,
        peer: PeerId,
        cx: Context<'a>,
        passed: Option<&Path>,
    ) -> Option<Offer<'a>> {
        let (job, tasks, checkers) = (cx.job, cx.job.tree.ready(), cx.roster.checkers());
        let cost = |path| job.cost(&host.ledger, path, &self.workers[peer]);
        // A large task that another node is making room for is left to that, unless it fits here now.
        let is_free = |path| {
            !self.reservations.contains(job.id, path)
                || cost(path).resources.fits_in(self.free(peer))
        };
        let next_in = |queue: &'a BTreeSet<Path>, takers: usize, passed: Option<&Path>| {
            // A node may be unfit for thousands of a session's calls, which others will take in turn.
            let most = if job.session.is_some() { NEARBY_TASKS } else { usize::MAX };
            let rest = queue.range((passed.map_or(Unbounded, Excluded), Unbounded)).take(most);
            let path = self.nearest(
                peer,
                job,
                rest.filter(|&path| {
                    self.may_take(peer, cx, path)
                        && is_free(path)
                        && !self.is_nearer_elsewhere(peer, cx, path)
                }),
            )?;
            Some(Offer { job, path, cost: cost(path), share: queue.len().div_ceil(takers.max(1)) })
        };
        let check = || {
            let queue =
                Some(&tasks.checks).filter(|it| !it.is_empty() && checkers.contains(&peer))?;
            next_in(queue, checkers.len(), None)
        };
        let confirmation = || {
            let queue =
                Some(&tasks.confirmations).filter(|it| !it.is_empty() && cx.may_confirm(peer))?;
            next_in(queue, checkers.len(), None)
        };
        let booked = || {
            let path = tasks.booked.get(&peer)?.0.first()?;
            Some(Offer { job, path, cost: cost(path), share: usize::MAX })
        };
        let shared = || {
            let queue =
                Some(&tasks.shared).filter(|it| !it.is_empty() && self.is_wanted(peer, cx))?;
            next_in(queue, cx.roster.able().len(), passed)
        };
        check().or_else(confirmation).or_else(booked).or_else(shared)
    }

    /// Whether `peer` may help itself to a job's shared tasks. The results of one that is not
    /// believed always wait to be verified, so it must pause while too many do.
    fn is_wanted(&self, peer: PeerId, Context { job, roster, workers }: Context) -> bool {
        job.plan.hires(peer)
            && roster.able().contains(&peer)
            && !self.keeps_off(job, peer)
            && (!self.verifier.is_full(job, peer) || workers[peer].is_believed(&job.spec))
    }

    /// Of the first few `tasks`, the one for which `peer` has the least to fetch.
    fn nearest<'a>(
        &self,
        peer: PeerId,
        job: &ActiveJob,
        mut tasks: impl Iterator<Item = &'a Path>,
    ) -> Option<&'a Path> {
        let first = tasks.next()?;
        let has_data = !job.spec.input.blobs.is_empty() || job.session.is_some();
        if !has_data || job.replicas() > 1 || self.workers.is_volunteer(peer) {
            return Some(first);
        }
        let lacking = |path| {
            let blobs = job.tree.input(path).into_iter().flat_map(|input| &input.blobs);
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

    /// Whether `peer` would have to fetch the data of a session's call, and a node that has it is free.
    fn is_nearer_elsewhere(&self, peer: PeerId, cx: Context, path: &Path) -> bool {
        let input = cx.job.session.as_ref().and_then(|_| cx.job.tree.input(path));
        let blobs = || input.into_iter().flat_map(|input| &input.blobs).take(NEARBY_BLOBS);
        let Some(&lacking) = blobs().find(|&&blob| !self.blobs.is_on(blob, peer)) else {
            return false;
        };
        self.blobs.holders(lacking).any(|node| {
            blobs().all(|&blob| self.blobs.is_on(blob, node))
                && self.is_wanted(node, cx)
                && self.may_take(node, cx, path)
                && cx.job.spec.resources.fits_in(self.free(node))
        })
    }

    /// The one rule on who may compute what.
    pub(super) fn may_take(&self, peer: PeerId, cx: Context, path: &Path) -> bool {
        self.verifier.allows(cx, peer, path)
            && self.leases.on(cx.job.id, path).all(|it| it.peer != peer)
            && !self.keeps_off(cx.job, peer)
            && !self.is_for_others(cx.job, path, peer)
    }

    /// A peer takes whatever it can start at once. Beyond that it queues only small tasks: its
    /// allowance, and no more than its `share` of the ready tasks, so that a job's last ones stay spread out.
    pub(super) fn has_room(
        &self,
        host: &Host,
        peer: PeerId,
        job: &ActiveJob,
        cost: Cost,
        share: usize,
    ) -> bool {
        let (worker, holding) = (&self.workers[peer], self.leases.holding(peer));
        let most = Allowance::new(host.now, job.spec.scheduling.batch, worker);
        let held = holding.attempts.len();
        if held >= most.tasks
            || (held > 0 && holding.cost.bytes + cost.bytes > most.bytes)
            || (worker.qualification.is_awaited(host.now) && worker.exclusion(host, None).is_none())
        {
            return false;
        }
        let (used, capacity) = (self.used(peer), worker.capacity());
        let Some(queued) = used.cores.checked_sub(capacity.cores) else {
            return used == Resources::NONE || (used + cost.resources).fits_in(capacity);
        };
        cost.resources.is_small_for(capacity)
            && job.failed_rows.streak(peer) == 0
            && holding.cost.time + cost.time <= most.time
            && (queued as usize) < share
    }
}
