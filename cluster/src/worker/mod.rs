//! The worker's side of the conversation with its master: it holds attempts and reports on them.
//!
//! An attempt outlives the master that granted it. The worker lists what it has to the next one.

mod outbox;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use taskgrove_protocol::limits::{CREDIT_TASKS, WAITING_PROGRAMS};
use taskgrove_protocol::{
    AttemptId, BlobId, FromWorker, HeldAttempt, JobId, Kind, Note, Outcome, Profile, Registration,
    Report, Resources, Task,
};

use self::outbox::Outbox;
use crate::Instant;
use crate::time::{QUEUED, QUICK_PROGRAM, RECALL, VOLUNTEER_QUEUED};

/// Holds one peer's attempts. Nodes and volunteers have one each, and a simulation may drive one itself.
pub struct Worker {
    /// The threads that the peer offers.
    threads: u16,
    /// What the running calls of `compute` may take together.
    capacity: Resources,
    /// See [`Registration::boot`].
    boot: Option<u64>,
    /// A task that cannot start within this time is given back.
    patience: Duration,
    /// Whether the last task came in a batch. Nothing is then given back for waiting.
    is_batching: bool,
    /// While impure tasks are ending quickly, the next ones may wait with the driver until this time.
    quick_until: Option<Instant>,
    /// Whether the tasks that are being recalled go back to the master, and not to the queue.
    is_giving_back: bool,
    /// Tasks that wait for blobs, each with those that it needs.
    blocked: Vec<(Held, Vec<BlobId>)>,
    /// Calls of `compute` that wait for room.
    queued: VecDeque<Held>,
    /// Calls of `compute` that are with the driver. It takes them in order, one for each thread.
    computing: VecDeque<Held>,
    /// Calls of the master's own that are with the driver.
    planning: Vec<Held>,
    outbox: Outbox,
    to_run: Vec<Task>,
    to_abort: Vec<AttemptId>,
    to_recall: Vec<AttemptId>,
}

/// A task, and since when it has been where it is.
struct Held {
    task: Task,
    since: Instant,
    /// Whether the task is known to be running, even if the worker has no thread for it any more.
    has_started: bool,
}

impl Held {
    fn new(task: Task, since: Instant) -> Self {
        Self { task, since, has_started: false }
    }
}

impl Worker {
    /// The worker of a node, which keeps its reports until they are safe if it has a `boot`.
    pub fn for_node(threads: u16, profile: &Profile, boot: Option<u64>) -> Self {
        Self {
            threads,
            capacity: profile.capacity(threads),
            boot,
            patience: QUEUED,
            is_batching: false,
            quick_until: None,
            is_giving_back: false,
            blocked: Vec::new(),
            queued: VecDeque::new(),
            computing: VecDeque::new(),
            planning: Vec::new(),
            outbox: Outbox::default(),
            to_run: Vec::new(),
            to_abort: Vec::new(),
            to_recall: Vec::new(),
        }
    }

    /// The worker of a volunteer.
    pub fn for_volunteer(threads: u16) -> Self {
        let profile = Profile::new(Kind::Native, threads);
        Self { patience: VOLUNTEER_QUEUED, ..Self::for_node(threads, &profile, None) }
    }

    /// Gives back the tasks that have yet to start, and those running ones that it has no thread
    /// for and that `may_end`. The master must be told of the new size.
    pub(crate) fn resize(&mut self, threads: u16, may_end: impl Fn(&Task) -> bool) {
        self.give_back_unstarted();
        self.computing.iter_mut().for_each(|held| held.has_started = true);
        (self.threads, self.capacity.cores) = (threads, threads.max(1).into());
        let surplus = self.computing.iter().skip(threads.into()).filter(|it| may_end(&it.task));
        self.give_back(attempts(surplus));
    }

    fn give_back_unstarted(&mut self) {
        self.recall();
        self.is_giving_back |= !self.to_recall.is_empty();
        let blocked = self.blocked.iter().map(|it| &it.0).filter(|it| it.task.call.is_compute());
        self.give_back(attempts(self.waiting().chain(blocked)));
    }

    /// Asks for the impure tasks that may be waiting with the driver. Only it knows which have started.
    fn recall(&mut self) {
        self.quick_until = None;
        let waiting = self.computing.iter().skip(self.slots());
        let impure = attempts(waiting.filter(|held| !held.task.body.is_pure()));
        let (unsent, sent): (Vec<_>, Vec<_>) = impure.into_iter().partition(|&attempt| {
            self.to_run.extract_if(.., |task| task.attempt == attempt).next().is_some()
        });
        self.to_recall.extend(sent);
        self.requeue(unsent);
    }

    /// Puts attempts that the driver does not have back at the front of the queue.
    fn requeue(&mut self, attempts: Vec<AttemptId>) {
        for attempt in attempts.into_iter().rev() {
            self.release(attempt).into_iter().for_each(|held| self.queued.push_front(held));
        }
    }

    /// The driver has not started these attempts, and never will.
    pub(crate) fn on_recalled(&mut self, unstarted: Vec<AttemptId>) {
        match std::mem::take(&mut self.is_giving_back) {
            true => self.give_back(unstarted),
            false => self.requeue(unstarted),
        }
        self.start_queued();
    }

    fn give_back(&mut self, attempts: Vec<AttemptId>) {
        self.outbox.returned.extend(&attempts);
        self.on_revoke(attempts);
    }

    /// The calls of `compute` that have their blobs, and wait for their turn. Impure ones with the
    /// driver are left out, since they may have started.
    fn waiting(&self) -> impl Iterator<Item = &Held> {
        let with_driver = self.computing.range(self.slots().min(self.computing.len())..);
        with_driver.filter(|held| held.task.body.is_pure() && !held.has_started).chain(&self.queued)
    }

    fn slots(&self) -> usize {
        self.capacity.cores as usize
    }

    pub(crate) fn is_computing(&self, attempt: AttemptId) -> bool {
        self.computing.iter().any(|held| held.task.attempt == attempt)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.computing.is_empty() && self.queued.is_empty() && self.blocked.is_empty()
    }

    /// How many calls of `compute` are running, or have a report that is not yet safe elsewhere.
    pub(crate) fn unfinished(&self) -> usize {
        self.computing.len() + self.outbox.count()
    }

    /// The blobs that the worker's tasks and reports speak of, each with its job.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = (JobId, BlobId)> {
        let blocked = self.blocked.iter().map(|it| &it.0);
        let held = self.computing.iter().chain(&self.queued).chain(&self.planning).chain(blocked);
        held.flat_map(|Held { task, .. }| task.blobs().map(|blob| (task.job, blob)))
            .chain(self.outbox.blobs())
    }

    /// When the worker was given the oldest call of `compute` that it holds.
    pub(crate) fn oldest_grant(&self) -> Option<Instant> {
        let blocked = self.blocked.iter().map(|it| &it.0);
        self.computing.iter().chain(&self.queued).chain(blocked).map(|held| held.since).min()
    }

    /// The first message to a new master. The reports that it names follow.
    pub fn register(&self, profile: Profile) -> FromWorker {
        let running = self.computing.iter().map(|held| HeldAttempt::of(&held.task));
        let (threads, boot, held) =
            (self.threads, self.boot, running.chain(self.outbox.attempts()).collect());
        FromWorker::Register(
            Registration { threads, credit: CREDIT_TASKS, profile, boot, held }.into(),
        )
    }

    /// Keeps only the work that the next master can adopt: running and finished tasks of jobs.
    pub fn on_master_lost(&mut self, now: Instant) {
        self.give_back_unstarted();
        let exams = self.computing.iter().filter(|held| held.task.job == JobId::NONE);
        let blocked = self.blocked.iter().map(|it| &it.0);
        self.on_revoke(attempts(exams.chain(&self.planning).chain(blocked)));
        self.outbox.on_master_lost(now);
    }

    /// Ends every attempt, and forgets every report.
    pub fn clear(&mut self) {
        self.give_back_unstarted();
        self.on_revoke(attempts(self.computing.iter().chain(&self.planning)));
        (self.blocked, self.outbox) = Default::default();
    }

    /// Takes tasks. Those whose blobs it `has` can run.
    pub fn on_grant(&mut self, now: Instant, tasks: Vec<Task>, has: impl Fn(BlobId) -> bool) {
        for task in tasks {
            if task.call.is_compute() {
                self.is_batching = task.is_batched;
            }
            if self.threads == 0 && task.call.is_compute() && !task.body.is_pure() {
                self.outbox.returned.push(task.attempt);
            } else if task.first_blobs().all(&has) {
                self.enqueue(now, task);
            } else {
                let needs = task.first_blobs().collect();
                self.blocked.push((Held::new(task, now), needs));
            }
        }
        self.start_queued();
    }

    fn enqueue(&mut self, since: Instant, task: Task) {
        if task.call.is_compute() {
            self.queued.push_back(Held::new(task, since));
        } else {
            self.to_run.push(task.clone());
            self.planning.push(Held::new(task, since));
        }
    }

    /// Hands tasks to the driver in order, for as long as they fit. Small ones may wait there for
    /// a thread. An impure one must be recalled before it is given back, so only a few do, and only
    /// while others are ending quickly.
    fn start_queued(&mut self) {
        if self.queued.is_empty() {
            return;
        }
        let capacity = self.capacity;
        let takes = |task: &Task| if task.is_alone { capacity } else { task.resources };
        let running = self.computing.iter().take(self.slots()).map(|held| takes(&held.task));
        let mut are_small = running.clone().all(|it| it.is_small_for(capacity));
        let mut used: Resources = running.sum();
        while let Some(Held { task, .. }) = self.queued.front() {
            are_small &= takes(task).is_small_for(capacity);
            used = used + takes(task);
            let may_impure_wait = self.quick_until.is_some()
                && self.computing.len() < self.slots() * (1 + WAITING_PROGRAMS);
            if !(are_small && (task.body.is_pure() || may_impure_wait)
                || used.fits_in(capacity)
                || self.computing.is_empty())
            {
                return;
            }
            self.to_run.push(task.clone());
            self.computing.extend(self.queued.pop_front());
        }
    }

    /// The task has stopped for want of a blob. It is not begun again until it has them all.
    pub(crate) fn on_starved(&mut self, now: Instant, task: Task, has: impl Fn(BlobId) -> bool) {
        if self.release(task.attempt).is_some() {
            let needs = task.blobs().collect();
            self.blocked.push((Held::new(task, now), needs));
            self.on_blob_stored(now, has);
        }
    }

    /// Takes a call back from the driver.
    fn release(&mut self, attempt: AttemptId) -> Option<Held> {
        match self.computing.iter().position(|held| held.task.attempt == attempt) {
            Some(at) => self.computing.remove(at),
            None => self.planning.extract_if(.., |held| held.task.attempt == attempt).next(),
        }
    }

    /// A blob has come, for which tasks may have waited.
    pub fn on_blob_stored(&mut self, now: Instant, has: impl Fn(BlobId) -> bool) {
        let unblocked = self.blocked.extract_if(.., |(_, needs)| needs.iter().copied().all(&has));
        for (held, _) in unblocked.collect::<Vec<_>>() {
            self.enqueue(now, held.task);
        }
        self.start_queued();
    }

    /// The tasks that need `blob` end at once.
    pub(crate) fn on_blob_unobtainable(&mut self, now: Instant, blob: BlobId) {
        for (Held { task, .. }, _) in self.blocked.extract_if(.., |it| it.1.contains(&blob)) {
            let fault = format!("cannot get blob {blob:.12}, or it is too large");
            let report = Report::new(task.attempt, Outcome::Exhausted(fault), Duration::ZERO);
            self.outbox.push(now, task, report, true);
        }
    }

    /// The blobs that tasks are waiting for, each with a job that needs it.
    pub fn lacking(&self, has: impl Fn(BlobId) -> bool) -> BTreeMap<BlobId, JobId> {
        let blocked = self.blocked.iter();
        let needs = blocked.flat_map(|(held, needs)| needs.iter().map(|&it| (it, held.task.job)));
        needs.filter(|&(blob, _)| !has(blob)).collect()
    }

    /// The master wants these attempts no more.
    pub fn on_revoke(&mut self, mut attempts: Vec<AttemptId>) {
        attempts.sort_unstable();
        let keep = |task: &Task| attempts.binary_search(&task.attempt).is_err();
        self.blocked.retain(|(held, _)| keep(&held.task));
        self.queued.retain(|held| keep(&held.task));
        self.computing.retain(|held| keep(&held.task));
        self.planning.retain(|held| keep(&held.task));
        self.to_run.retain(keep);
        self.outbox.retain(keep);
        self.to_abort.extend(attempts);
        self.start_queued();
    }

    /// Results go out when half of what is held is done, so the next batch arrives in time.
    /// Returns whether the attempt was still wanted.
    pub fn on_ran(&mut self, now: Instant, mut report: Report) -> bool {
        let Some(Held { task, since, .. }) = self.release(report.attempt) else { return false };
        let left = self.computing.len() + self.queued.len();
        let is_urgent = !task.call.is_compute() || self.outbox.unsent() + self.slots() >= left;
        if !task.body.is_pure() && report.took < QUICK_PROGRAM && !self.is_giving_back {
            self.quick_until = Some(now + RECALL);
        }
        report.waits.before = now - (since + report.took + report.waits.after);
        self.outbox.push(now, task, report, is_urgent);
        self.start_queued();
        true
    }

    pub(crate) fn on_noted(&mut self, now: Instant, note: Note) {
        self.outbox.note(now, note);
    }

    /// Tasks that are stuck behind a long one are better off elsewhere.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.quick_until.is_some_and(|until| until <= now) {
            self.recall();
        }
        if self.queue_deadline().is_some_and(|deadline| deadline <= now) {
            self.give_back(attempts(self.waiting()));
        }
    }

    /// When [`Self::handle_timeout`] and [`Self::poll_messages`] are next needed.
    pub fn poll_timeout(&self) -> Option<Instant> {
        [self.outbox.poll_timeout(), self.queue_deadline(), self.quick_until]
            .into_iter()
            .flatten()
            .min()
    }

    fn queue_deadline(&self) -> Option<Instant> {
        self.waiting().next().filter(|_| !self.is_batching).map(|held| held.since + self.patience)
    }

    /// What to tell the master now.
    pub fn poll_messages(&mut self, now: Instant) -> Vec<FromWorker> {
        self.outbox.poll_messages(now, self.boot.is_some())
    }

    /// What the driver is to stop. This comes before [`Self::poll_tasks`].
    pub fn poll_aborts(&mut self) -> Option<Vec<AttemptId>> {
        (!self.to_abort.is_empty()).then(|| std::mem::take(&mut self.to_abort))
    }

    /// What the driver is to run.
    pub fn poll_tasks(&mut self) -> Option<Vec<Task>> {
        (!self.to_run.is_empty()).then(|| std::mem::take(&mut self.to_run))
    }

    /// What the driver is to hand back, unless it has started. This comes before anything that
    /// could free a thread.
    pub(crate) fn poll_recalls(&mut self) -> Option<Vec<AttemptId>> {
        (!self.to_recall.is_empty()).then(|| std::mem::take(&mut self.to_recall))
    }
}

fn attempts<'a>(held: impl Iterator<Item = &'a Held>) -> Vec<AttemptId> {
    held.map(|held| held.task.attempt).collect()
}
