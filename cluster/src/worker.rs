//! The worker's side of the conversation with its master: it holds leases and reports on them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use taskgrove_protocol::limits::{CREDIT_TASKS, FAILURE_BYTES};
use taskgrove_protocol::{
    AttemptId, BlobId, FromWorker, JobId, Note, Outcome, Profile, Report, Task, frame,
};

use crate::Instant;
use crate::time::{NOTE, QUEUED, REPORT, VOLUNTEER_QUEUED};

/// Holds one peer's leases. Nodes and volunteers have one each, and a simulation may drive one itself.
pub struct Worker {
    /// The threads that the peer offers. A node that offers none still has one for checking volunteers' results.
    threads: u16,
    /// A task that cannot start within this time is given back.
    patience: Duration,
    /// Whether the last task came in a batch. Nothing is then given back for waiting.
    is_batching: bool,
    blocked: Vec<Blocked>,
    /// Calls of `compute` with the driver, and since when. It takes them in order, so the first
    /// `threads` are running.
    computing: VecDeque<(AttemptId, Instant)>,
    /// Calls of the master's own that are with the driver, and since when.
    planning: Vec<(AttemptId, Instant)>,
    /// Reports that have yet to be sent, each with when its call ended.
    finished: Vec<(Report, Instant)>,
    /// When the reports in `finished` must be sent.
    report_due: Option<Instant>,
    notes: BTreeMap<AttemptId, Note>,
    notes_due: Option<Instant>,
    returned: Vec<AttemptId>,
    to_run: Vec<Task>,
    to_abort: Vec<AttemptId>,
}

/// A task that waits for blobs.
struct Blocked {
    task: Task,
    since: Instant,
    needs: Vec<BlobId>,
}

impl Worker {
    /// The worker of a node.
    pub fn for_node(threads: u16) -> Self {
        Self::new(threads, QUEUED)
    }

    /// The worker of a volunteer.
    pub fn for_volunteer(threads: u16) -> Self {
        Self::new(threads, VOLUNTEER_QUEUED)
    }

    fn new(threads: u16, patience: Duration) -> Self {
        Self {
            threads,
            patience,
            is_batching: false,
            blocked: Vec::new(),
            computing: VecDeque::new(),
            planning: Vec::new(),
            finished: Vec::new(),
            report_due: None,
            notes: BTreeMap::new(),
            notes_due: None,
            returned: Vec::new(),
            to_run: Vec::new(),
            to_abort: Vec::new(),
        }
    }

    /// Gives back the tasks that it then has no thread for. The master must be told of the rest.
    pub(crate) fn resize(&mut self, threads: u16) {
        self.threads = threads;
        let computing = self.computing.iter().map(|&(attempt, _)| attempt);
        let blocked = self.blocked.iter().filter(|held| held.task.call.is_compute());
        let held = computing.chain(blocked.map(|held| held.task.attempt));
        self.give_back(held.skip(threads.into()).collect());
    }

    fn give_back(&mut self, attempts: Vec<AttemptId>) {
        self.returned.extend(&attempts);
        self.on_revoke(attempts);
    }

    pub(crate) fn is_computing(&self, attempt: AttemptId) -> bool {
        self.computing.iter().any(|held| held.0 == attempt)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.oldest_grant().is_none()
    }

    /// When it was given the oldest call of `compute` that it holds.
    pub(crate) fn oldest_grant(&self) -> Option<Instant> {
        self.computing
            .iter()
            .map(|held| held.1)
            .chain(self.blocked.iter().map(|held| held.since))
            .min()
    }

    /// The first message to a new master.
    pub fn register(&self, profile: Profile) -> FromWorker {
        FromWorker::Register { threads: self.threads, credit: CREDIT_TASKS, profile }
    }

    fn slots(&self) -> usize {
        self.threads.max(1).into()
    }

    /// Leases end with the master that granted them. So does any cancel that was missed.
    pub fn on_master_lost(&mut self) {
        let old = std::mem::replace(self, Self::new(self.threads, self.patience));
        let held = old.computing.into_iter().chain(old.planning);
        self.to_abort = held.map(|(attempt, _)| attempt).chain(old.to_abort).collect();
    }

    /// Takes tasks. Those whose blobs it `has` can run.
    pub fn on_grant(&mut self, now: Instant, tasks: Vec<Task>, has: impl Fn(BlobId) -> bool) {
        for task in tasks {
            if task.call.is_compute() {
                self.is_batching = task.is_batched;
            }
            if task.first_blobs().all(&has) {
                self.start(now, task);
            } else {
                self.blocked.push(Blocked {
                    needs: task.first_blobs().collect(),
                    task,
                    since: now,
                });
            }
        }
    }

    fn start(&mut self, now: Instant, task: Task) {
        if task.call.is_compute() {
            self.computing.push_back((task.attempt, now));
        } else {
            self.planning.push((task.attempt, now));
        }
        self.to_run.push(task);
    }

    /// The task has stopped for want of a blob. It is not begun again until it has them all.
    pub(crate) fn on_starved(&mut self, now: Instant, task: Task, has: impl Fn(BlobId) -> bool) {
        if self.release(task.attempt).is_some() {
            self.blocked.push(Blocked { needs: task.blobs().collect(), task, since: now });
            self.on_blob_stored(now, has);
        }
    }

    /// Takes a call back from the driver, and returns since when that had it.
    fn release(&mut self, attempt: AttemptId) -> Option<Instant> {
        let is_it = |held: &(AttemptId, Instant)| held.0 == attempt;
        let held = match self.computing.iter().position(is_it) {
            Some(at) => self.computing.remove(at),
            None => self.planning.extract_if(.., |held| is_it(held)).next(),
        };
        held.map(|(_, since)| since)
    }

    /// A blob has come, for which tasks may have waited.
    pub fn on_blob_stored(&mut self, now: Instant, has: impl Fn(BlobId) -> bool) {
        let unblocked = self.blocked.extract_if(.., |held| held.needs.iter().copied().all(&has));
        for Blocked { task, .. } in unblocked.collect::<Vec<_>>() {
            self.start(now, task);
        }
    }

    /// The tasks that need `blob` end at once.
    pub(crate) fn on_blob_unobtainable(&mut self, now: Instant, blob: BlobId) {
        let starved = self.blocked.extract_if(.., |held| held.needs.contains(&blob));
        self.finished.extend(starved.map(|Blocked { task, .. }| {
            let fault = format!("cannot get blob {blob:.12}, or it is too large");
            (Report::new(task.attempt, Outcome::Exhausted(fault), Duration::ZERO), now)
        }));
        self.report_due = Some(now);
    }

    /// The blobs that tasks are waiting for, each with a job that needs it.
    pub fn lacking(&self, has: impl Fn(BlobId) -> bool) -> BTreeMap<BlobId, JobId> {
        let needs = self
            .blocked
            .iter()
            .flat_map(|held| held.needs.iter().map(|&blob| (blob, held.task.job)));
        needs.filter(|&(blob, _)| !has(blob)).collect()
    }

    /// The master wants these attempts no more.
    pub fn on_revoke(&mut self, mut attempts: Vec<AttemptId>) {
        attempts.sort_unstable();
        let keep = |attempt: &AttemptId| attempts.binary_search(attempt).is_err();
        self.blocked.retain(|held| keep(&held.task.attempt));
        self.computing.retain(|(attempt, _)| keep(attempt));
        self.planning.retain(|(attempt, _)| keep(attempt));
        self.to_run.retain(|task| keep(&task.attempt));
        self.to_abort.extend(attempts);
    }

    /// Results go out when half of what is held is done, so the next batch arrives in time.
    /// Returns whether the attempt was still wanted.
    pub fn on_ran(&mut self, now: Instant, mut report: Report) -> bool {
        let attempt = report.attempt;
        let is_planning = self.planning.iter().any(|held| held.0 == attempt);
        let Some(since) = self.release(attempt) else { return false };
        let is_urgent = is_planning || self.finished.len() + self.slots() >= self.computing.len();
        report.waits.before = now - (since + report.took + report.waits.after);
        // A task that ran out of time goes on from its very last checkpoint.
        if self.notes.contains_key(&attempt) && matches!(report.outcome, Outcome::Exhausted(_)) {
            self.notes_due = Some(now);
        } else {
            self.notes.remove(&attempt);
        }
        report.outcome = within_limits(report.outcome);
        self.finished.push((report, now));
        let due = if is_urgent { now } else { now + REPORT };
        self.report_due = Some(self.report_due.map_or(due, |earlier| earlier.min(due)));
        true
    }

    pub(crate) fn on_noted(&mut self, now: Instant, note: Note) {
        self.notes_due.get_or_insert(now + NOTE);
        match self.notes.get_mut(&note.attempt) {
            Some(earlier) => earlier.update(note),
            None => drop(self.notes.insert(note.attempt, note)),
        }
    }

    /// Tasks that are stuck behind a long one are better off elsewhere.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.queue_deadline().is_some_and(|deadline| deadline <= now) {
            let queued = self.computing.range(self.slots()..);
            self.give_back(queued.map(|&(attempt, _)| attempt).collect());
        }
    }

    /// When [`Self::handle_timeout`] and [`Self::poll_messages`] are next needed.
    pub fn poll_timeout(&self) -> Option<Instant> {
        [self.report_due, self.notes_due, self.queue_deadline()].into_iter().flatten().min()
    }

    fn queue_deadline(&self) -> Option<Instant> {
        self.computing
            .get(self.slots())
            .filter(|_| !self.is_batching)
            .map(|&(_, since)| since + self.patience)
    }

    /// What to tell the master now.
    pub fn poll_messages(&mut self, now: Instant) -> Vec<FromWorker> {
        let mut messages = Vec::new();
        if self.notes_due.take_if(|due| *due <= now).is_some() {
            let notes = std::mem::take(&mut self.notes).into_values();
            messages.extend(frame::batches(notes).map(FromWorker::Notes));
        }
        if self.report_due.take_if(|due| *due <= now).is_some() {
            let reports = self.finished.drain(..).map(|(mut report, since)| {
                report.waits.after = report.waits.after.saturating_add(now - since);
                report
            });
            messages.extend(frame::batches(reports).map(FromWorker::Reports));
        }
        if !self.returned.is_empty() {
            messages.push(FromWorker::Returned(std::mem::take(&mut self.returned)));
        }
        messages
    }

    /// What the driver is to stop. This comes before [`Self::poll_tasks`].
    pub fn poll_aborts(&mut self) -> Option<Vec<AttemptId>> {
        (!self.to_abort.is_empty()).then(|| std::mem::take(&mut self.to_abort))
    }

    /// What the driver is to run.
    pub fn poll_tasks(&mut self) -> Option<Vec<Task>> {
        (!self.to_run.is_empty()).then(|| std::mem::take(&mut self.to_run))
    }
}

fn within_limits(mut outcome: Outcome) -> Outcome {
    if let Outcome::Failed(message) | Outcome::Exhausted(message) = &mut outcome {
        message.truncate(message.floor_char_boundary(FAILURE_BYTES));
    }
    outcome.check().map_or_else(|oversized| Outcome::Failed(oversized.to_string()), |()| outcome)
}
