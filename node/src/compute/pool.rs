//! The threads that run tasks, and the queues that feed them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use taskgrove_protocol::limits::PLANNER_THREADS;
use taskgrove_protocol::{AttemptId, Outcome, Report, Task};
use tokio::sync::Notify;

use super::throttle::Throttle;

/// Waking the network thread costs more than a tiny task, so it is woken once for this much work.
const WORK_PER_WAKE: Duration = Duration::from_millis(1);

/// `divide` and `merge` have threads of their own, so they never wait behind a long `compute`.
pub struct Pool {
    compute: Crew,
    plan: Crew,
    finished: Arc<Finished>,
}

/// Threads that share one queue. They are started when first needed.
struct Crew {
    queue: Arc<Queue>,
    threads: usize,
    started: usize,
    /// The share of a core that each may use, if it is to give way to other programs.
    cpu_percent: Option<u8>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<QueueState>,
    filled: Condvar,
}

#[derive(Default)]
struct QueueState {
    waiting: VecDeque<Task>,
    /// Each with its thread's stop flag.
    running: Vec<(AttemptId, Arc<AtomicBool>)>,
}

#[derive(Default)]
struct Finished {
    reports: Mutex<Vec<Report>>,
    wake: Notify,
}

impl Pool {
    pub fn new(threads: u16, cpu_percent: u8) -> Self {
        let crew =
            |threads, cpu_percent| Crew { queue: Arc::default(), threads, started: 0, cpu_percent };
        Self {
            compute: crew(threads.into(), Some(cpu_percent)),
            plan: crew(PLANNER_THREADS, None),
            finished: Arc::default(),
        }
    }

    pub fn run(&mut self, tasks: Vec<Task>) {
        let (compute, plan) = tasks.into_iter().partition(|task| task.call.is_compute());
        self.compute.push(compute, &self.finished);
        self.plan.push(plan, &self.finished);
    }

    pub fn abort(&self, mut attempts: Vec<AttemptId>) {
        attempts.sort_unstable();
        let is_aborted = |attempt| attempts.binary_search(&attempt).is_ok();
        for crew in [&self.compute, &self.plan] {
            let mut state = crew.queue.state.lock();
            state.waiting.retain(|task| !is_aborted(task.attempt));
            for (_, stop) in state.running.iter().filter(|running| is_aborted(running.0)) {
                stop.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Returns when there are reports worth waking for.
    pub async fn ready(&self) {
        self.finished.wake.notified().await;
    }

    pub fn take_reports(&self) -> Vec<Report> {
        std::mem::take(&mut self.finished.reports.lock())
    }
}

impl Crew {
    fn push(&mut self, tasks: Vec<Task>, finished: &Arc<Finished>) {
        let mut state = self.queue.state.lock();
        for task in tasks {
            state.waiting.push_back(task);
            self.queue.filled.notify_one();
        }
        let needed = self.threads.min(state.waiting.len() + state.running.len());
        drop(state);
        while self.started < needed {
            self.started += 1;
            let (queue, finished, cpu) = (self.queue.clone(), finished.clone(), self.cpu_percent);
            std::thread::spawn(move || work(&queue, &finished, cpu));
        }
    }
}

impl Queue {
    fn take(&self, stop: &Arc<AtomicBool>) -> Task {
        let mut state = self.state.lock();
        loop {
            if let Some(task) = state.waiting.pop_front() {
                stop.store(false, Ordering::Relaxed);
                state.running.push((task.attempt, stop.clone()));
                return task;
            }
            self.filled.wait(&mut state);
        }
    }

    /// Returns how many tasks are waiting.
    fn finish(&self, attempt: AttemptId) -> usize {
        let mut state = self.state.lock();
        state.running.retain(|running| running.0 != attempt);
        state.waiting.len()
    }
}

fn work(queue: &Queue, finished: &Finished, cpu_percent: Option<u8>) {
    if cpu_percent.is_some() {
        give_way();
    }
    let mut throttle = Throttle::new(cpu_percent.unwrap_or(100));
    let stop = Arc::new(AtomicBool::new(false));
    let mut unannounced = Duration::ZERO;
    loop {
        let task = queue.take(&stop);
        let report = attempt(&task, &stop, &mut throttle);
        unannounced += report.took;
        let waiting = queue.finish(task.attempt);
        let mut reports = finished.reports.lock();
        reports.push(report);
        if reports.len() >= waiting || unannounced >= WORK_PER_WAKE {
            drop(reports);
            unannounced = Duration::ZERO;
            finished.wake.notify_one();
        }
    }
}

fn attempt(task: &Task, stop: &AtomicBool, throttle: &mut Throttle) -> Report {
    let start = Instant::now();
    let mut proceed = || {
        throttle.rest();
        !stop.load(Ordering::Relaxed)
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| super::run(task, &mut proceed)));
    let outcome =
        outcome.unwrap_or_else(|_| Outcome::Failed("a bug in Taskgrove stopped this task".into()));
    throttle.rest();
    Report { attempt: task.attempt, outcome, took: start.elapsed() }
}

/// Lowers this thread's priority, so that heartbeats and people's programs come first. Only on
/// Linux does a thread have a priority of its own.
fn give_way() {
    #[cfg(target_os = "linux")]
    rustix::process::nice(5).ok();
}
