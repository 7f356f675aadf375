//! Shows a job's policy its workers, and keeps what it decides.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::limits::BOOKED_TASKS;
use taskgrove_protocol::{BlobId, JobId, Path, PeerId, Spec};

use super::Master;
use super::placements::Dataset;
use super::run::{ActiveJob, bounded};
use crate::Instant;
use crate::node::Host;
use crate::policy::{self, Assignment, Demand, Policy, Worker};
use crate::time::HEARTBEAT;

/// Stands for a task's time while nothing is known of it.
const NOMINAL: Duration = Duration::from_millis(20);

/// What one job's policy has decided. A task that it has booked stays among the ready ones.
pub(super) struct Plan {
    name: &'static str,
    policy: &'static dyn Policy,
    dataset: Option<Dataset>,
    pub booked: BTreeMap<Path, Booking>,
    /// Who may take the other tasks, unless anyone may.
    hired: Option<BTreeSet<PeerId>>,
    /// When the policy is to be asked about those again, if ever.
    due: Option<Instant>,
}

#[derive(Clone, Copy)]
pub(super) struct Booking {
    pub peer: PeerId,
    /// How long it is expected to take there, to get its blobs and then to compute.
    fetch: Duration,
    pub compute: Duration,
}

impl Plan {
    pub fn new(spec: &Spec) -> Self {
        let (name, policy) = policy::find(spec.scheduling.policy.as_deref());
        let due = policy.has_opinions(&spec.scheduling).then(Instant::default);
        let data = &spec.input.blobs[spec.input.pages().len()..];
        let dataset = due.and_then(|_| Dataset::new(name, data.to_vec()));
        let hired = due.map(|_| BTreeSet::new());
        Self { name, policy, dataset, booked: BTreeMap::new(), hired, due }
    }

    /// Whether any peer may take a task that is not booked.
    pub fn is_open(&self) -> bool {
        self.hired.is_none()
    }

    /// Whether some peer may.
    pub fn is_shared(&self) -> bool {
        self.hired.as_ref().is_none_or(|hired| !hired.is_empty())
    }

    /// Whether this one may.
    pub fn hires(&self, peer: PeerId) -> bool {
        self.hired.as_ref().is_none_or(|hired| hired.contains(&peer))
    }

    pub fn booked_for(&self, peer: PeerId) -> impl Iterator<Item = &Path> {
        self.booked.iter().filter(move |(_, booking)| booking.peer == peer).map(|(path, _)| path)
    }

    /// Something has changed that the policy should hear of at once.
    pub fn reconsider(&mut self) {
        self.due = self.due.map(|_| Instant::default());
    }

    /// A forecast is better the later it is made.
    pub fn revise(&mut self) {
        if self.policy.revises() {
            self.booked.clear();
        }
    }
}

impl Master {
    /// Asks the policies about the tasks that they have yet to decide, the oldest job first.
    pub(super) fn consult(&mut self, host: &mut Host) {
        let has_news = |run: &ActiveJob| run.plan.due.is_some() && run.missing.is_none();
        let jobs = self.jobs.iter().filter(|(_, run)| has_news(run));
        let mut jobs: Vec<_> = jobs.map(|(&job, run)| (run.seniority, job)).collect();
        jobs.sort_unstable();
        for (_, job) in jobs {
            self.drop_void_bookings(job);
            let ActiveJob { tree, plan, .. } = &self.jobs[&job];
            let first = tree.ready().iter().take(BOOKED_TASKS);
            let is_due = plan.due <= Some(host.now) && plan.booked.len() < BOOKED_TASKS;
            let open = first.take_while(|_| is_due).filter(|&path| !plan.booked.contains_key(path));
            for path in open.cloned().collect::<Vec<_>>() {
                self.decide(host, job, path);
                if self.jobs[&job].plan.is_shared() {
                    break;
                }
            }
        }
    }

    fn drop_void_bookings(&mut self, job: JobId) {
        let ActiveJob { tree, plan, .. } = &self.jobs[&job];
        let void = plan.booked.iter().filter(|(path, booking)| {
            !(tree.ready().contains(*path) && self.may_take(booking.peer, job, path))
        });
        for path in void.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.run_mut(job).plan.booked.remove(&path);
        }
    }

    fn decide(&mut self, host: &mut Host, job: JobId, path: Path) {
        let mut workers = self.workers_for(host, job, &path);
        if workers.is_empty() {
            return;
        }
        let Plan { name, policy, ref dataset, .. } = self.jobs[&job].plan;
        if let Some(dataset) = dataset.clone() {
            self.place(host, policy, &dataset, &mut workers);
        }
        let demand = self.jobs[&job].demand(host.now, &path, self.turns.get(name).copied());
        match policy.assign(&demand, &workers, &mut host.rng) {
            Assignment::Anyone => self.share(host, job, None),
            Assignment::Among(hired) => self.share(host, job, Some(hired.into_iter().collect())),
            Assignment::To(peer) => {
                let Some(worker) = workers.iter().find(|worker| worker.id == peer) else { return };
                let plan = &mut self.run_mut(job).plan;
                plan.booked
                    .insert(path, Booking { peer, fetch: worker.fetch, compute: worker.compute });
                plan.hired = Some(BTreeSet::new());
                self.turns.insert(name, peer);
            }
        }
    }

    fn share(&mut self, host: &Host, job: JobId, hired: Option<BTreeSet<PeerId>>) {
        let due = host.now + self.spaced(HEARTBEAT);
        let plan = &mut self.run_mut(job).plan;
        plan.due = Some(due);
        if plan.hired != hired {
            plan.hired = hired;
            self.mark_all_dirty();
        }
    }

    fn workers_for(&self, host: &Host, job: JobId, path: &Path) -> Vec<Worker> {
        let run = &self.jobs[&job];
        let needs = run.needs(path);
        let able = run.roster.able.iter().copied().filter(|&peer| self.may_take(peer, job, path));
        let mut workers = self.workers(host, able, run.work(path));
        for worker in &mut workers {
            worker.compute = run.paces.get(&worker.id).copied().unwrap_or(worker.compute);
            worker.fetch = self.fetch_time(worker.id, &needs);
        }
        workers
    }

    /// How `peers` stand for a task that needs no data, and takes the master the time of `work`.
    pub(super) fn workers(
        &self,
        host: &Host,
        peers: impl Iterator<Item = PeerId>,
        work: Option<Duration>,
    ) -> Vec<Worker> {
        let mut queues = BTreeMap::<_, (usize, Duration)>::new();
        for booking in self.jobs.values().flat_map(|run| run.plan.booked.values()) {
            let (count, time) = queues.entry(booking.peer).or_default();
            (*count, *time) = (*count + 1, *time + booking.fetch + booking.compute);
        }
        let worker = |id| {
            let (worker, holding) = (&self.workers[&id], self.leases.holding(id));
            let (booked, booked_time) = queues.get(&id).copied().unwrap_or_default();
            let (threads, tasks) = (worker.threads.max(1), holding.attempts.len() + booked);
            let busy = || self.time_held(host.now, id) + booked_time / threads as u32;
            Worker {
                id,
                threads,
                price: worker.price(),
                trust: worker.trust,
                holds: false,
                queued: tasks / threads + self.placements.under_way(id),
                wait: if tasks < threads { Duration::ZERO } else { busy() },
                fetch: Duration::ZERO,
                compute: bounded(work.unwrap_or(NOMINAL).mul_f64(worker.qualification.slowness)),
            }
        };
        peers.map(worker).collect()
    }

    /// How long `peer` still needs for what it holds. A task begins only when its blobs are there.
    fn time_held(&self, now: Instant, peer: PeerId) -> Duration {
        let (worker, holding) = (&self.workers[&peer], self.leases.holding(peer));
        let whole = holding.cost.time / worker.threads.max(1) as u32;
        let Some(lease) = holding.attempts.first().map(|&first| &self.leases[first]) else {
            return whole;
        };
        match worker.fetching {
            Some(_) => whole + self.fetch_time(peer, &self.jobs[&lease.job].needs(&lease.path)),
            None => whole.saturating_sub(self.age(now, lease).min(now - worker.supplied)),
        }
    }

    /// A link that has carried nothing yet is taken to be like the others.
    fn fetch_time(&self, peer: PeerId, needs: &[BlobId]) -> Duration {
        let lacking = needs.iter().filter(|&&blob| !self.blobs.is_on(blob, peer)).count();
        let each = self.workers[&peer].blob_time.or(self.blobs.usual_time).unwrap_or_default();
        bounded(each * lacking as u32)
    }
}

impl ActiveJob {
    fn needs(&self, path: &Path) -> Vec<BlobId> {
        let Some(input) = self.tree.input(path) else { return Vec::new() };
        input.blobs.iter().copied().chain(self.tree.prototype(path).blobs()).collect()
    }

    /// How long the task at `path` would take the master, if anything is known of that.
    fn work(&self, path: &Path) -> Option<Duration> {
        let estimate =
            || Some(bounded(self.spec.scheduling.estimate?).mul_f64(self.tree.share(path)));
        self.work.or_else(estimate)
    }

    fn demand(&self, now: Instant, path: &Path, last: Option<PeerId>) -> Demand<'_> {
        let scheduling = &self.spec.scheduling;
        let tasks = || ((1.0 - self.tree.fraction()) / self.tree.share(path)).round();
        let is_foreseen = scheduling.deadline.is_some() || scheduling.estimate.is_some();
        Demand {
            scheduling,
            age: self.elapsed(now),
            must_start_in: self.must_start_in(now),
            tasks: (self.tree.ready().len() as f64).max(if is_foreseen { tasks() } else { 0.0 }),
            is_timed: self.work(path).is_some(),
            last,
        }
    }
}
