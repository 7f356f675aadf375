//! A machine's threads, which take tasks in the order given.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use taskgrove_protocol::{AttemptId, Task};

pub(crate) struct Cores {
    pub threads: usize,
    queued: VecDeque<Task>,
    /// The tasks that have a thread, each with when it began.
    running: BTreeMap<AttemptId, (Task, Duration)>,
}

impl Cores {
    pub fn new(threads: usize) -> Self {
        Self { threads, queued: VecDeque::new(), running: BTreeMap::new() }
    }

    pub fn push(&mut self, task: Task) {
        self.queued.push_back(task);
    }

    /// Starts the next task, if a thread is free.
    pub fn start(&mut self, now: Duration) -> Option<&Task> {
        let task = self.queued.pop_front_if(|_| self.running.len() < self.threads)?;
        Some(&self.running.entry(task.attempt).or_insert((task, now)).0)
    }

    /// Frees a task's thread, and returns the task and when it began, unless it was aborted.
    pub fn finish(&mut self, attempt: AttemptId) -> Option<(Task, Duration)> {
        self.running.remove(&attempt)
    }

    pub fn abort(&mut self, attempts: &[AttemptId]) {
        self.queued.retain(|task| !attempts.contains(&task.attempt));
        self.running.retain(|attempt, _| !attempts.contains(attempt));
    }

    /// Drops those of the `attempts` that have no thread yet, and returns them.
    pub fn recall(&mut self, mut attempts: Vec<AttemptId>) -> Vec<AttemptId> {
        attempts.retain(|&attempt| self.queued.iter().any(|task| task.attempt == attempt));
        self.abort(&attempts);
        attempts
    }

    pub fn running(&self) -> impl Iterator<Item = &Task> + Clone {
        self.running.values().map(|(task, _)| task)
    }

    /// How many threads have a task.
    pub fn busy(&self) -> usize {
        self.running.len()
    }

    pub fn attempts(&self) -> impl Iterator<Item = AttemptId> {
        self.running.values().map(|(task, _)| task).chain(&self.queued).map(|task| task.attempt)
    }
}
