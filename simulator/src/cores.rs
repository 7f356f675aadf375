//! A machine's threads, which take tasks in the order given.

use std::collections::{BTreeMap, VecDeque};

use taskgrove_protocol::{AttemptId, Task};

pub(crate) struct Cores {
    pub threads: usize,
    queued: VecDeque<Task>,
    running: BTreeMap<AttemptId, Task>,
}

impl Cores {
    pub fn new(threads: usize) -> Self {
        Self { threads, queued: VecDeque::new(), running: BTreeMap::new() }
    }

    pub fn push(&mut self, task: Task) {
        self.queued.push_back(task);
    }

    /// Starts the next task, if a thread is free.
    pub fn start(&mut self) -> Option<&Task> {
        let task = self.queued.pop_front_if(|_| self.running.len() < self.threads)?;
        Some(self.running.entry(task.attempt).or_insert(task))
    }

    /// Frees a task's thread, unless the task was aborted.
    pub fn finish(&mut self, attempt: AttemptId) -> Option<Task> {
        self.running.remove(&attempt)
    }

    pub fn abort(&mut self, attempts: &[AttemptId]) {
        self.queued.retain(|task| !attempts.contains(&task.attempt));
        self.running.retain(|attempt, _| !attempts.contains(attempt));
    }

    pub fn attempts(&self) -> impl Iterator<Item = AttemptId> {
        self.running.values().chain(&self.queued).map(|task| task.attempt)
    }
}
