//! What the page knows of one Worker: what it has been given, and what it is doing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use taskgrove_cluster::Instant;
use taskgrove_protocol::{AttemptId, BlobId, JobId, Task};

use crate::messages::{FromWorker, ToWorker};
use crate::program::Program;

/// How much work a Worker is given in advance, so that it does not wait for the page.
const AHEAD: Duration = Duration::from_millis(20);
/// The most tasks that a Worker is given in advance.
const AHEAD_TASKS: u128 = 128;

/// A call that has run for this long is not about to end. Those behind it are better off elsewhere,
/// and if it is unwanted, a new Worker costs less than waiting.
const LONG_CALL: Duration = Duration::from_millis(100);

/// How long a Worker that found no room for an instance is given nothing.
const BACKOFF: Duration = Duration::from_millis(20);

pub struct WorkerState {
    /// No later Worker has the same id, so the last messages of an ended one reach nobody.
    pub id: u32,
    /// What the Worker has been given and is still wanted, running or not.
    pub tasks: VecDeque<Task>,
    pub programs: BTreeSet<Program>,
    pub outbox: Vec<ToWorker>,
    blobs: BTreeSet<BlobId>,
    running: Option<Running>,
    backoff_until: Option<Instant>,
    /// The job of the Worker's latest call, and how long that took.
    pace: Option<(JobId, Duration)>,
}

struct Running {
    attempt: AttemptId,
    since: Instant,
    rested: Duration,
}

/// What is to be done about a Worker when a time has passed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeoutAction {
    /// Take back the tasks that wait behind the Worker's call.
    TakeBackQueued,
    /// End the Worker, since nothing else stops a call.
    Replace,
    /// Give the Worker tasks again.
    Resume,
}

impl WorkerState {
    pub fn new(id: u32, cpu_percent: u8) -> Self {
        Self {
            id,
            tasks: VecDeque::new(),
            programs: BTreeSet::new(),
            outbox: vec![ToWorker::Throttle(cpu_percent)],
            blobs: BTreeSet::new(),
            running: None,
            backoff_until: None,
            pace: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.is_empty() && self.running.is_none()
    }

    /// Whether the Worker has had instances, which it may not have collected yet.
    pub fn is_used(&self) -> bool {
        !self.programs.is_empty()
    }

    pub fn resume(&mut self) {
        self.backoff_until = None;
    }

    /// A Worker is topped up only when half empty, so that one message carries many tasks.
    pub fn has_room_for(&self, task: &Task) -> bool {
        let Some((_, took)) = self.pace.filter(|&(job, _)| job == task.job) else {
            return self.is_idle() && self.backoff_until.is_none();
        };
        let ahead = (AHEAD.as_micros() / took.as_micros().max(1)).min(AHEAD_TASKS) as usize;
        let is_being_topped_up = !self.outbox.is_empty();
        self.tasks.len() <= if is_being_topped_up { ahead } else { ahead.div_ceil(2) }
    }

    pub fn give(&mut self, task: Task, held: &BTreeMap<BlobId, Bytes>) {
        let payloads = task.call.payloads().chain(&task.checkpoint);
        // The module comes compiled.
        let module = Program::of(&task).ok().map(|program| program.module);
        let code = task.body.blobs().filter(|&blob| Some(blob) != module);
        for blob in payloads.flat_map(|payload| &payload.blobs).copied().chain(code) {
            if let Some(bytes) = held.get(&blob)
                && self.blobs.insert(blob)
            {
                self.outbox.push(ToWorker::Keep(blob, bytes.clone()));
            }
        }
        self.outbox.push(ToWorker::Run(Box::new(task.clone())));
        self.tasks.push_back(task);
    }

    pub fn discard(&mut self, blob: BlobId) {
        if self.blobs.remove(&blob) {
            self.outbox.push(ToWorker::Discard(blob));
        }
    }

    pub fn withdraw(&mut self, is_chosen: impl Fn(AttemptId) -> bool) -> VecDeque<Task> {
        let (gone, kept): (VecDeque<_>, _) =
            self.tasks.drain(..).partition(|task| is_chosen(task.attempt));
        self.tasks = kept;
        if !gone.is_empty() {
            self.outbox.push(ToWorker::Withdraw(gone.iter().map(|task| task.attempt).collect()));
            self.pace = None;
        }
        gone
    }

    /// Takes back all but the running task.
    pub fn take_back_queued(&mut self) -> VecDeque<Task> {
        let running = self.running.as_ref().map(|running| running.attempt);
        self.withdraw(|attempt| Some(attempt) != running)
    }

    pub fn on_message(&mut self, now: Instant, message: &FromWorker) {
        match (message, &mut self.running) {
            (&FromWorker::Started(attempt), running) => {
                *running = Some(Running { attempt, since: now, rested: Duration::ZERO });
            }
            (&FromWorker::Resting(rest), Some(running)) => running.rested += rest,
            (FromWorker::Ran(report), _) => {
                self.running = None;
                self.pace = self.take(report.attempt).map(|task| (task.job, report.took));
            }
            (FromWorker::NoRoom, _) => {
                (self.running, self.pace, self.backoff_until) = (None, None, Some(now + BACKOFF));
            }
            _ => {}
        }
    }

    /// The running task, if it is still wanted, and for how long it has run.
    pub fn take_running(&mut self, now: Instant) -> Option<(Task, Duration)> {
        let running = self.running.take()?;
        Some((self.take(running.attempt)?, now - running.since))
    }

    /// What is to be done next if no news comes, and when.
    pub fn deadline(&self) -> Option<(Instant, TimeoutAction)> {
        let Some(Running { attempt, since, rested }) = self.running else {
            return Some((self.backoff_until?, TimeoutAction::Resume));
        };
        let Some(task) = self.tasks.iter().find(|task| task.attempt == attempt) else {
            return Some((since + LONG_CALL, TimeoutAction::Replace));
        };
        let timeout = (since + rested + task.limits.time, TimeoutAction::Replace);
        Some(if self.tasks.len() > 1 {
            timeout.min((since + LONG_CALL, TimeoutAction::TakeBackQueued))
        } else {
            timeout
        })
    }

    fn take(&mut self, attempt: AttemptId) -> Option<Task> {
        self.tasks.remove(self.tasks.iter().position(|task| task.attempt == attempt)?)
    }
}
