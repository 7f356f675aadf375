//! Shows a job's policy the peers that may compute its tasks, and carries out what it decides.

use std::collections::BTreeSet;
use std::time::Duration;

use taskgrove_protocol::limits::BOOKED_TASKS;
use taskgrove_protocol::{BlobId, JobId, Money, Path, PeerId};

use super::Master;
use super::parts::jobs::{ActiveJob, Booking, Queue, TaskState};
use super::parts::placements::Dataset;
use crate::Instant;
use crate::host::Host;
use crate::policy::{self, Assignment, Candidate, Demand};
use crate::time::{HEARTBEAT, bounded};

/// Stands for a task's time while nothing is known of it.
const NOMINAL: Duration = Duration::from_millis(20);

impl Master {
    /// Asks a job's policy about the ready tasks that it has yet to decide.
    pub(super) fn plan(&mut self, host: &mut Host, id: JobId) {
        let cx = self.context(id);
        let void =
            cx.job.tree.ready().bookings().filter(|&(peer, path)| !self.may_take(peer, cx, path));
        for path in void.map(|(_, path)| path.clone()).collect::<Vec<_>>() {
            self.jobs[id].tree.unbook(&path);
        }
        let (job, mut last) = (&self.jobs[id], None);
        let is_due = job.plan.due().is_some_and(|due| due <= host.now);
        if !is_due || job.missing.is_some() || self.rosters[job.roster].able().is_empty() {
            return;
        }
        for _ in job.tree.ready().booked_count()..BOOKED_TASKS {
            let Some(path) = self.jobs[id].tree.ready().shared_after(last.as_ref()).cloned() else {
                break;
            };
            self.enqueue(host.now, id);
            self.assign(host, id, &path);
            if self.jobs[id].plan.is_shared() {
                break;
            }
            last = Some(path);
        }
    }

    fn assign(&mut self, host: &mut Host, id: JobId, path: &Path) {
        let mut candidates = self.candidates_for(host, id, path);
        if candidates.is_empty() {
            return;
        }
        let job = &self.jobs[id];
        let (name, policy) = (job.plan.name, job.plan.policy);
        if let Some(dataset) = &job.plan.dataset {
            self.placements.place(
                host,
                (&self.workers, &self.blobs),
                policy,
                dataset,
                &mut candidates,
            );
        }
        let demand = demand(host.now, job, path, self.last_assigned.get(name).copied());
        let soon = Some(host.now + self.workers.spaced(HEARTBEAT));
        match policy.assign(&demand, &candidates, &mut host.rng) {
            Assignment::AnyoneFromNowOn => self.share(id, None, None),
            Assignment::Anyone => self.share(id, None, soon),
            Assignment::Among(peers) => self.share(id, Some(peers.into_iter().collect()), soon),
            Assignment::To(peer) => {
                let Some(&Candidate { fetch, compute, .. }) =
                    candidates.iter().find(|it| it.id == peer)
                else {
                    return;
                };
                let job = &mut self.jobs[id];
                job.tree.set_state(
                    path,
                    TaskState::Ready(Queue::Booked(Booking { peer, fetch, compute })),
                );
                job.plan.hire(Some(BTreeSet::new()), job.plan.due());
                self.last_assigned.insert(name, peer);
            }
        }
    }

    fn share(&mut self, id: JobId, peers: Option<BTreeSet<PeerId>>, until: Option<Instant>) {
        let job = &mut self.jobs[id];
        if job.plan.hire(peers, until) {
            self.workers.mark_wanted(self.rosters[job.roster].able());
        }
    }

    /// A forecast is better the later it is made, so some policies book their tasks anew.
    pub(super) fn revise_bookings(&mut self) {
        for id in self.ready.booked_jobs() {
            if self.jobs[id].plan.policy.revises() {
                let tree = &mut self.jobs[id].tree;
                let booked: Vec<_> =
                    tree.ready().bookings().map(|(_, path)| path.clone()).collect();
                booked.iter().for_each(|path| tree.unbook(path));
                self.ready.update(id, false, std::iter::empty());
            }
        }
    }

    /// Sends a dataset where a policy will want it, before there is a job.
    pub(super) fn place_ahead(&mut self, host: &mut Host, policy: &str, chunks: Vec<BlobId>) {
        let (name, policy) = policy::find(Some(policy));
        let able = self.workers.nodes().filter(|node| node.exclusion(host, None).is_none());
        let mut nodes: Vec<_> = able.map(|node| self.candidate(host.now, node.id, None)).collect();
        if let Some(dataset) = Dataset::new(name, chunks) {
            self.placements.place(host, (&self.workers, &self.blobs), policy, &dataset, &mut nodes);
        }
    }

    fn candidates_for(&self, host: &Host, id: JobId, path: &Path) -> Vec<Candidate> {
        let cx = self.context(id);
        let (blobs, work) = (cx.job.blobs_for(path), cx.job.time_on_master(path));
        let candidate = |peer| {
            let usual = self.candidate(host.now, peer, work);
            let compute = cx.job.estimates.pace(peer).unwrap_or(usual.compute);
            Candidate { compute, fetch: self.fetch_time(peer, &blobs), ..usual }
        };
        let able = cx.roster.able().iter().copied().filter(|&peer| self.may_take(peer, cx, path));
        let mut candidates: Vec<_> = able.map(candidate).collect();
        // A check goes to whichever node is free, and that has to fetch the task's data too.
        let checkers = cx.roster.checkers();
        let one_check = |node: Candidate| {
            node.price.for_thread(node.threads, node.fetch + node.compute).amount()
        };
        let check = checkers.iter().copied().map(candidate).map(one_check).sum::<f64>()
            / checkers.len().max(1) as f64;
        for it in candidates.iter_mut().filter(|it| self.workers.is_volunteer(it.id)) {
            // A volunteer is expected to stay for as long again as it has.
            let tasks =
                (host.now - self.workers[it.id].since).div_duration_f64(it.fetch + it.compute);
            let checked = self.ratings.get(&host.ledger, it.id).checked;
            let share = self.verifier.expected_share(cx, it.id, checked, tasks * it.threads as f64);
            it.checking = Money::try_from(check * share).unwrap_or_default();
        }
        candidates
    }

    /// How a peer stands for a task that needs no data, and takes the master the time of `work`.
    fn candidate(&self, now: Instant, id: PeerId, work: Option<Duration>) -> Candidate {
        let (worker, booked) = (&self.workers[id], self.ready.backlog(id));
        let (threads, tasks) =
            (worker.threads.max(1), self.leases.holding(id).attempts.len() + booked.tasks);
        let busy = || self.time_held(now, id) + booked.time / threads as u32;
        Candidate {
            id,
            threads,
            price: worker.price(),
            trust: worker.trust,
            holds: false,
            queued: tasks / threads + self.placements.under_way(id),
            wait: if tasks < threads { Duration::ZERO } else { busy() },
            fetch: Duration::ZERO,
            compute: bounded(work.unwrap_or(NOMINAL).mul_f64(worker.qualification.slowness())),
            checking: Money::ZERO,
        }
    }

    /// How long `peer` still needs for what it holds. A task begins only when its blobs are there.
    fn time_held(&self, now: Instant, peer: PeerId) -> Duration {
        let (worker, holding) = (&self.workers[peer], self.leases.holding(peer));
        let whole = holding.cost.time / worker.threads.max(1) as u32;
        let Some(lease) = holding.attempts.first().map(|&first| &self.leases[first]) else {
            return whole;
        };
        match worker.fetching {
            Some(_) => whole + self.fetch_time(peer, &self.jobs[lease.job].blobs_for(&lease.path)),
            None => whole.saturating_sub(self.age(now, lease).min(now - worker.supplied)),
        }
    }

    fn fetch_time(&self, peer: PeerId, blobs: &[BlobId]) -> Duration {
        let lacking = blobs.iter().filter(|&&blob| !self.blobs.is_on(blob, peer)).count();
        bounded(self.workers.blob_time(peer) * lacking as u32)
    }
}

fn demand<'a>(now: Instant, job: &'a ActiveJob, path: &Path, last: Option<PeerId>) -> Demand<'a> {
    let (scheduling, tree) = (&job.spec.scheduling, &job.tree);
    let unfinished = || ((1.0 - tree.fraction()) / tree.share(path)).round();
    let is_foreseen = scheduling.deadline.is_some() || scheduling.estimate.is_some();
    Demand {
        scheduling,
        age: job.elapsed(now),
        must_start_in: job.must_start_in(now),
        tasks: (tree.ready().unchecked_count() as f64).max(if is_foreseen {
            unfinished()
        } else {
            0.0
        }),
        is_timed: job.time_on_master(path).is_some(),
        last,
    }
}
