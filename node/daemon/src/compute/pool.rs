//! The threads that run tasks, and the queues that feed them.

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use taskgrove_machine::platform;
use taskgrove_protocol::limits::PLANNER_THREADS;
use taskgrove_protocol::{AttemptId, JobId, Outcome, Report, Task};

use super::slot::{Outbox, PoolEvent, Slot};
use super::{LiveOutput, Runner};
use crate::memory;

/// Waking the network thread costs more than a tiny task, so it is woken once for this much work.
const WORK_PER_WAKE: Duration = Duration::from_millis(1);

/// The same for impure tasks. Their processes lose more when the woken thread takes their core.
const PROGRAM_WORK_PER_WAKE: Duration = Duration::from_millis(4);

/// How far the priority of a thread that computes is lowered.
const NICENESS: i32 = 5;

/// The calls that only a master makes have threads of their own, so they never wait behind a long `compute`.
pub struct Pool {
    compute: ThreadGroup,
    plan: ThreadGroup,
    outbox: Arc<Outbox>,
}

/// Threads that share one queue. They are started when first needed.
struct ThreadGroup {
    queue: Arc<Queue>,
    started: usize,
}

struct Queue {
    state: Mutex<QueueState>,
    filled: Condvar,
    runner: Arc<Runner>,
    outbox: Arc<Outbox>,
    /// The share of a core that each thread may use, if it is to give way to other programs.
    cpu_percent: Option<u8>,
}

#[derive(Default)]
struct QueueState {
    waiting: VecDeque<Task>,
    running: Vec<(AttemptId, Arc<Slot>)>,
    /// How many may run at once.
    threads: usize,
    is_closed: bool,
}

impl Pool {
    pub fn new(runner: Runner, threads: u16, cpu_percent: u8) -> Self {
        let (runner, outbox) = (Arc::new(runner), Arc::<Outbox>::default());
        let group = |threads, cpu_percent| {
            let state = Mutex::new(QueueState { threads, ..QueueState::default() });
            let filled = Condvar::new();
            let (runner, outbox) = (runner.clone(), outbox.clone());
            let queue = Arc::new(Queue { state, filled, runner, outbox, cpu_percent });
            ThreadGroup { queue, started: 0 }
        };
        let compute = group(threads.max(1).into(), Some(cpu_percent));
        Self { compute, plan: group(PLANNER_THREADS, None), outbox }
    }

    pub fn live_output(&self) -> LiveOutput {
        self.compute.queue.runner.programs.as_ref().map(|it| it.live.clone()).unwrap_or_default()
    }

    /// Ends the idle interpreters of the jobs that have `ended`, and those that have long been idle.
    pub fn tidy(&self, has_ended: impl Fn(JobId) -> bool) {
        self.compute.queue.runner.python.iter().for_each(|python| python.tidy(&has_ended));
    }

    pub fn run(&mut self, tasks: Vec<Task>) {
        let (compute, plan) = tasks.into_iter().partition(|task| task.call.is_compute());
        self.compute.push(compute);
        self.plan.push(plan);
    }

    pub fn resize(&mut self, threads: u16) {
        self.compute.queue.state.lock().threads = threads.max(1).into();
        self.compute.queue.filled.notify_all();
        // This starts the threads that the waiting tasks may now have.
        self.compute.push(Vec::new());
    }

    pub fn abort(&self, mut attempts: Vec<AttemptId>) {
        attempts.sort_unstable();
        let is_aborted = |attempt| attempts.binary_search(&attempt).is_ok();
        for group in [&self.compute, &self.plan] {
            group.queue.state.lock().waiting.retain(|task| !is_aborted(task.attempt));
        }
        self.stop_where(|attempt, _| is_aborted(attempt));
    }

    /// Takes those of the `attempts` off the queue that no thread has started, and returns them.
    pub fn recall(&self, attempts: &[AttemptId]) -> Vec<AttemptId> {
        let (wanted, waiting) =
            (HashSet::<_>::from_iter(attempts), &mut self.compute.queue.state.lock().waiting);
        let (recalled, rest): (VecDeque<_>, _) =
            waiting.drain(..).partition(|task| wanted.contains(&task.attempt));
        *waiting = rest;
        // A thread may have counted on those tasks to announce its last report.
        self.outbox.wake.notify_one();
        recalled.into_iter().map(|task| task.attempt).collect()
    }

    /// Returns when there is something worth waking for.
    pub async fn ready(&self) {
        self.outbox.wake.notified().await;
    }

    /// What has happened since the last call. Time limits are kept as often as this is called.
    pub fn poll(&self) -> impl Iterator<Item = PoolEvent> + use<> {
        self.stop_where(|_, slot| slot.is_overdue());
        self.outbox.collect()
    }

    fn stop_where(&self, is_to_stop: impl Fn(AttemptId, &Slot) -> bool) {
        for group in [&self.compute, &self.plan] {
            let state = group.queue.state.lock();
            let slots = state.running.iter().filter(|(attempt, slot)| is_to_stop(*attempt, slot));
            slots.for_each(|(_, slot)| slot.stop.stop());
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for group in [&self.compute, &self.plan] {
            group.queue.state.lock().is_closed = true;
            group.queue.filled.notify_all();
        }
        self.stop_where(|_, _| true);
    }
}

impl ThreadGroup {
    fn push(&mut self, tasks: Vec<Task>) {
        let mut state = self.queue.state.lock();
        for task in tasks {
            state.waiting.push_back(task);
            self.queue.filled.notify_one();
        }
        let needed = state.threads.min(state.waiting.len() + state.running.len());
        drop(state);
        while self.started < needed {
            self.started += 1;
            let queue = self.queue.clone();
            std::thread::spawn(move || queue.work());
        }
    }
}

impl Queue {
    fn work(&self) {
        if self.cpu_percent.is_some() {
            // Heartbeats and people's own programs come first.
            platform::lower_thread_priority(NICENESS);
        }
        let slot = Arc::new(Slot::new(self.cpu_percent.unwrap_or(100), self.outbox.clone()));
        let mut unannounced = Duration::ZERO;
        while let Some(task) = self.take(&slot) {
            let ended = catch_unwind(AssertUnwindSafe(|| self.runner.run(&task, &slot)));
            let enough = if task.body.is_pure() { WORK_PER_WAKE } else { PROGRAM_WORK_PER_WAKE };
            let waiting = self.finish(task.attempt);
            let (took, item) = match ended.unwrap_or_else(|_| Ok(our_fault(task.attempt))) {
                Ok(report) => (report.took, PoolEvent::Ran(report)),
                Err(lost) => (enough, PoolEvent::Starved(Box::new(task), lost)),
            };
            unannounced += took;
            let mut events = self.outbox.events.lock();
            events.push((item, Instant::now()));
            // Once half of the tasks are done, the next ones must be asked for.
            if events.len() >= waiting || unannounced >= enough {
                drop(events);
                unannounced = Duration::ZERO;
                self.outbox.wake.notify_one();
            }
        }
    }

    /// Waits for a task. A thread that stays idle gives its free memory back, once.
    fn take(&self, slot: &Arc<Slot>) -> Option<Task> {
        let (mut state, mut has_purged) = (self.state.lock(), false);
        while !state.is_closed {
            let has_slot = state.running.len() < state.threads;
            if let Some(task) = state.waiting.pop_front_if(|_| has_slot) {
                slot.stop.reset();
                state.running.push((task.attempt, slot.clone()));
                return Some(task);
            }
            if has_purged {
                self.filled.wait(&mut state);
            } else if self.filled.wait_for(&mut state, memory::PURGE).timed_out() {
                MutexGuard::unlocked(&mut state, memory::purge);
                has_purged = true;
            }
        }
        None
    }

    /// Returns how many tasks are waiting.
    fn finish(&self, attempt: AttemptId) -> usize {
        let mut state = self.state.lock();
        state.running.retain(|running| running.0 != attempt);
        state.waiting.len()
    }
}

fn our_fault(attempt: AttemptId) -> Report {
    let outcome = Outcome::Exhausted("a bug in Taskgrove stopped this task".to_owned());
    Report::new(attempt, outcome, Duration::ZERO)
}
