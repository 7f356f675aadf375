//! Shares tasks out among the Workers, in order, and replaces a Worker whose call must end.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::Input;
use taskgrove_protocol::limits::LOADED_MODULES;
use taskgrove_protocol::{AttemptId, BlobId, Outcome, Report, Task};

use super::Command;
use super::worker_state::{TimeoutAction, WorkerState};
use crate::Commands;
use crate::messages::{self, FromWorker, ToWorker};
use crate::program::{MemoryLimitError, Program, limit_memory};
use crate::worker::RunningCall;

/// Failures in a row, beyond one for each Worker, after which the browser is taken to be unable.
const RETRIES: u32 = 8;

/// The page's Workers, and the tasks that wait for them.
#[derive(Default)]
pub struct WorkerPool {
    workers: Vec<WorkerState>,
    size: usize,
    cpu_percent: u8,
    spawned: u32,
    /// Workers that have died since any was heard from.
    failed_spawns: u32,
    /// Calls that found no room, with no other running, since one ended.
    failed_instantiations: u32,
    queue: VecDeque<Task>,
    blobs: BTreeMap<BlobId, Bytes>,
    programs: BTreeMap<Program, Compilation>,
    inputs: VecDeque<Input>,
    commands: Commands<Command>,
}

enum Compilation {
    Compiling,
    Ready,
    /// The program cannot be compiled, and its tasks end with this outcome.
    Failed(Outcome),
}

impl WorkerPool {
    /// Sets the number of Workers, and the share of the time that they work.
    pub fn configure(&mut self, size: u16, cpu_percent: u8) {
        self.size = size.into();
        while self.workers.len() > self.size {
            self.terminate(self.workers.len() - 1);
        }
        if std::mem::replace(&mut self.cpu_percent, cpu_percent) != cpu_percent {
            self.workers
                .iter_mut()
                .for_each(|state| state.outbox.push(ToWorker::Throttle(cpu_percent)));
        }
    }

    /// Has a blob at hand for tasks.
    pub fn keep(&mut self, blob: BlobId, bytes: Bytes) {
        self.blobs.insert(blob, bytes);
    }

    /// Drops a blob, here and in the Workers.
    pub fn discard(&mut self, blob: BlobId) {
        self.blobs.remove(&blob);
        self.workers.iter_mut().for_each(|state| state.discard(blob));
    }

    /// Queues tasks whose blobs are at hand.
    pub fn run(&mut self, tasks: Vec<Task>) {
        self.queue.extend(tasks);
    }

    /// Stops tasks, started or not.
    pub fn abort(&mut self, mut attempts: Vec<AttemptId>) {
        attempts.sort_unstable();
        let is_chosen = |attempt| attempts.binary_search(&attempt).is_ok();
        self.queue.retain(|task| !is_chosen(task.attempt));
        self.workers.iter_mut().for_each(|state| drop(state.withdraw(is_chosen)));
    }

    /// Takes the answer to a [`Command::Compile`].
    pub fn on_compiled(&mut self, error: Option<String>) {
        let mut compilations = self.programs.values_mut();
        let Some(compilation) =
            compilations.find(|compilation| matches!(compilation, Compilation::Compiling))
        else {
            return;
        };
        // Nodes have compiled it, so the fault is this browser's.
        let failure = |error| Outcome::Exhausted(format!("a browser cannot compile it: {error}"));
        *compilation = error.map(failure).map_or(Compilation::Ready, Compilation::Failed);
    }

    /// Takes a Worker's message.
    pub fn on_message(&mut self, now: Instant, worker: u32, batch: &[u8]) {
        let Some(at) = self.workers.iter().position(|state| state.id == worker) else { return };
        self.failed_spawns = 0;
        for message in messages::decode_batch(batch) {
            self.workers[at].on_message(now, &message);
            match message {
                FromWorker::Noted(note) => self.inputs.push_back(Input::Noted(note)),
                FromWorker::Made(attempt, bytes) => {
                    self.inputs.push_back(Input::Made(attempt, bytes))
                }
                FromWorker::Ran(report) => {
                    self.failed_instantiations = 0;
                    self.inputs.push_back(Input::Ran(report));
                }
                FromWorker::NoRoom => self.on_no_room(at),
                FromWorker::Started(_) | FromWorker::Resting(_) => {}
            }
        }
    }

    /// Chromium has addresses for about 128 memories, and a dead instance keeps its own until its
    /// Worker collects it. A Worker does so when it finds no room, so the tasks go to another.
    fn on_no_room(&mut self, at: usize) {
        requeue(&mut self.queue, self.workers[at].take_back_queued());
        self.failed_instantiations += u32::from(self.workers.iter().all(WorkerState::is_idle));
        if self.failed_instantiations > RETRIES + self.size as u32
            && let Some(task) = self.queue.pop_front()
        {
            let outcome = Outcome::Exhausted("the browser ran out of memory".to_owned());
            self.report(&task, outcome, Duration::ZERO);
        }
    }

    /// Replaces a Worker that has thrown an error. Returns whether there is hope for the next.
    pub fn on_died(&mut self, now: Instant, worker: u32, error: &str) -> bool {
        if let Some(at) = self.workers.iter().position(|state| state.id == worker) {
            self.failed_spawns += 1;
            self.replace(now, at, |_| Outcome::Exhausted(format!("its Web Worker died: {error}")));
            // It may have found no room to start, and an idle Worker never gives any up.
            let holds_memory = |state: &WorkerState| state.is_idle() && state.is_used();
            while let Some(at) = self.workers.iter().position(holds_memory) {
                self.terminate(at);
            }
        }
        self.failed_spawns < RETRIES + self.size as u32
    }

    /// Acts on the inputs so far, and on the time.
    pub fn advance(&mut self, now: Instant) -> Commands<Command> {
        for at in (0..self.workers.len()).rev() {
            match self.workers[at].deadline().filter(|&(due, _)| due <= now) {
                Some((_, TimeoutAction::Replace)) => {
                    self.replace(now, at, RunningCall::out_of_time)
                }
                Some((_, TimeoutAction::TakeBackQueued)) => {
                    requeue(&mut self.queue, self.workers[at].take_back_queued())
                }
                Some((_, TimeoutAction::Resume)) => self.workers[at].resume(),
                None => {}
            }
        }
        while self.workers.len() < self.size {
            self.spawned += 1;
            self.workers.push(WorkerState::new(self.spawned, self.cpu_percent));
            self.command(Command::Spawn { worker: self.spawned });
        }
        while self.dispatch_next().is_some() {}
        for state in &mut self.workers {
            let post = |message| (Command::Post { worker: state.id }, message);
            self.commands.extend(messages::encode_batch(&mut state.outbox).map(post));
        }
        std::mem::take(&mut self.commands)
    }

    /// The next thing that the volunteer is to hear.
    pub fn poll_input(&mut self) -> Option<Input> {
        self.inputs.pop_front()
    }

    /// When [`WorkerPool::advance`] is next needed, if nothing happens before.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.workers.iter().filter_map(WorkerState::deadline).map(|(due, _)| due).min()
    }

    /// Moves the first task on. Gives `None` if there is none, or if it has to wait.
    fn dispatch_next(&mut self) -> Option<()> {
        let task = self.queue.front()?;
        let program = match Program::of(task) {
            Ok(program) => program,
            Err(outcome) => return self.fail_first(outcome),
        };
        match self.programs.get(&program) {
            None if self.is_compiling() => return None,
            None => self.compile(program),
            Some(Compilation::Compiling) => return None,
            Some(Compilation::Failed(outcome)) => return self.fail_first(outcome.clone()),
            Some(Compilation::Ready) => {
                let available = self.workers.iter_mut().filter(|state| state.has_room_for(task));
                let state = available.min_by_key(|state| state.tasks.len())?;
                state.give(self.queue.pop_front()?, &self.blobs);
                if state.programs.insert(program) {
                    self.commands
                        .push((Command::SendProgram { worker: state.id, program }, Bytes::new()));
                }
            }
        }
        Some(())
    }

    fn fail_first(&mut self, outcome: Outcome) -> Option<()> {
        let task = self.queue.pop_front()?;
        self.report(&task, outcome, Duration::ZERO);
        Some(())
    }

    /// Programs are compiled one at a time, so the answer need not say which it was.
    fn is_compiling(&self) -> bool {
        self.programs.values().any(|compilation| matches!(compilation, Compilation::Compiling))
    }

    fn compile(&mut self, program: Program) {
        if self.programs.len() >= LOADED_MODULES {
            self.forget_unused_programs();
        }
        let wasm = self.blobs.get(&program.module).ok_or(MemoryLimitError::Malformed);
        let compilation = match wasm.and_then(|wasm| limit_memory(wasm, program.pages)) {
            Ok(wasm) => {
                self.commands.push((Command::Compile { program }, wasm.into()));
                Compilation::Compiling
            }
            Err(error) => Compilation::Failed(error.outcome()),
        };
        self.programs.insert(program, compilation);
    }

    fn forget_unused_programs(&mut self) {
        let tasks = self.workers.iter().flat_map(|state| &state.tasks).chain(&self.queue);
        let mut used = BTreeSet::new();
        used.extend(tasks.flat_map(Program::of));
        for (program, _) in self.programs.extract_if(.., |program, _| !used.contains(program)) {
            self.commands.push((Command::Forget { program }, Bytes::new()));
        }
        for state in &mut self.workers {
            state.programs.retain(|program| used.contains(program));
        }
    }

    /// Ends a Worker, and its running task with `outcome`. The next advance spawns another.
    fn replace(&mut self, now: Instant, at: usize, outcome: impl FnOnce(&Task) -> Outcome) {
        if let Some((task, took)) = self.workers[at].take_running(now) {
            self.report(&task, outcome(&task), took);
        }
        self.terminate(at);
    }

    fn terminate(&mut self, at: usize) {
        let state = self.workers.remove(at);
        self.command(Command::Terminate { worker: state.id });
        requeue(&mut self.queue, state.tasks);
    }

    fn report(&mut self, task: &Task, outcome: Outcome, took: Duration) {
        let report = Report::new(task.attempt, outcome, took);
        self.inputs.push_back(Input::Ran(report));
    }

    fn command(&mut self, command: Command) {
        self.commands.push((command, Bytes::new()));
    }
}

/// Tasks that come back go first, since they were given first.
fn requeue(queue: &mut VecDeque<Task>, tasks: VecDeque<Task>) {
    tasks.into_iter().rev().for_each(|task| queue.push_front(task));
}
