//! Shares tasks out among the Workers, in order, and replaces a Worker whose call must end.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::Input;
use taskgrove_protocol::limits::LOADED_MODULES;
use taskgrove_protocol::{AttemptId, BlobId, Outcome, Report, Task};

use super::Command;
use super::hand::{Hand, Remedy};
use crate::Commands;
use crate::mail::{self, News, Order};
use crate::program::{Program, Unfit, limit_memory};
use crate::worker::Call;

/// Failures in a row, beyond one for each Worker, after which the browser is taken to be unable.
const RETRIES: u32 = 8;

/// The page's Workers, and the tasks that wait for them.
#[derive(Default)]
pub struct Crew {
    hands: Vec<Hand>,
    size: usize,
    cpu_percent: u8,
    hired: u32,
    /// Workers that have died since any was heard from.
    stillbirths: u32,
    /// Calls that found no room, with no other running, since one ended.
    false_starts: u32,
    queue: VecDeque<Task>,
    blobs: BTreeMap<BlobId, Bytes>,
    programs: BTreeMap<Program, Build>,
    inputs: VecDeque<Input>,
    commands: Commands<Command>,
}

enum Build {
    Compiling,
    Ready,
    /// How its tasks end.
    Failed(Outcome),
}

impl Crew {
    /// Sets the number of Workers, and the share of the time that they work.
    pub fn configure(&mut self, size: u16, cpu_percent: u8) {
        self.size = size.into();
        while self.hands.len() > self.size {
            self.dismiss(self.hands.len() - 1);
        }
        if std::mem::replace(&mut self.cpu_percent, cpu_percent) != cpu_percent {
            self.hands.iter_mut().for_each(|hand| hand.orders.push(Order::Throttle(cpu_percent)));
        }
    }

    /// Has a blob at hand for tasks.
    pub fn keep(&mut self, blob: BlobId, bytes: Bytes) {
        self.blobs.insert(blob, bytes);
    }

    /// Drops a blob, here and in the Workers.
    pub fn discard(&mut self, blob: BlobId) {
        self.blobs.remove(&blob);
        self.hands.iter_mut().for_each(|hand| hand.discard(blob));
    }

    /// Queues tasks whose blobs are at hand.
    pub fn run(&mut self, tasks: Vec<Task>) {
        self.queue.extend(tasks);
    }

    /// Stops tasks, started or not.
    pub fn abort(&mut self, mut attempts: Vec<AttemptId>) {
        attempts.sort_unstable();
        let is_meant = |attempt| attempts.binary_search(&attempt).is_ok();
        self.queue.retain(|task| !is_meant(task.attempt));
        self.hands.iter_mut().for_each(|hand| drop(hand.withdraw(is_meant)));
    }

    /// Takes the answer to a [`Command::Compile`].
    pub fn on_compiled(&mut self, error: Option<String>) {
        let mut builds = self.programs.values_mut();
        let Some(build) = builds.find(|build| matches!(build, Build::Compiling)) else { return };
        // Nodes have compiled it, so the fault is this browser's.
        let failure = |error| Outcome::Exhausted(format!("a browser cannot compile it: {error}"));
        *build = error.map(failure).map_or(Build::Ready, Build::Failed);
    }

    /// Takes a Worker's message.
    pub fn on_mail(&mut self, now: Instant, worker: u32, message: &[u8]) {
        let Some(at) = self.hands.iter().position(|hand| hand.id == worker) else { return };
        self.stillbirths = 0;
        for news in mail::open(message) {
            self.hands[at].hear(now, &news);
            match news {
                News::Noted(note) => self.inputs.push_back(Input::Noted(note)),
                News::Made(attempt, bytes) => self.inputs.push_back(Input::Made(attempt, bytes)),
                News::Ran(report) => {
                    self.false_starts = 0;
                    self.inputs.push_back(Input::Ran(report));
                }
                News::Crowded => self.on_crowded(at),
                News::Started(_) | News::Resting(_) => {}
            }
        }
    }

    /// Chromium has addresses for about 128 memories, and a dead instance keeps its own until its
    /// Worker collects it. A Worker does so when it finds no room, so the tasks go to another.
    fn on_crowded(&mut self, at: usize) {
        requeue(&mut self.queue, self.hands[at].relieve());
        self.false_starts += u32::from(self.hands.iter().all(Hand::is_idle));
        if self.false_starts > RETRIES + self.size as u32
            && let Some(task) = self.queue.pop_front()
        {
            let outcome = Outcome::Exhausted("the browser ran out of memory".to_owned());
            self.report(&task, outcome, Duration::ZERO);
        }
    }

    /// Replaces a Worker that has thrown an error. Returns whether there is hope for the next.
    pub fn on_died(&mut self, now: Instant, worker: u32, error: &str) -> bool {
        if let Some(at) = self.hands.iter().position(|hand| hand.id == worker) {
            self.stillbirths += 1;
            self.replace(now, at, |_| Outcome::Exhausted(format!("its Web Worker died: {error}")));
            // It may have found no room to start, and an idle Worker never gives any up.
            let is_hoarding = |hand: &Hand| hand.is_idle() && hand.is_used();
            while let Some(at) = self.hands.iter().position(is_hoarding) {
                self.dismiss(at);
            }
        }
        self.stillbirths < RETRIES + self.size as u32
    }

    /// Acts on the inputs so far, and on the time.
    pub fn advance(&mut self, now: Instant) -> Commands<Command> {
        for at in (0..self.hands.len()).rev() {
            match self.hands[at].deadline().filter(|&(due, _)| due <= now) {
                Some((_, Remedy::Replace)) => self.replace(now, at, Call::out_of_time),
                Some((_, Remedy::Relieve)) => requeue(&mut self.queue, self.hands[at].relieve()),
                Some((_, Remedy::Reinstate)) => self.hands[at].reinstate(),
                None => {}
            }
        }
        while self.hands.len() < self.size {
            self.hired += 1;
            self.hands.push(Hand::new(self.hired, self.cpu_percent));
            self.command(Command::Hire { worker: self.hired });
        }
        while self.deal().is_some() {}
        for hand in &mut self.hands {
            let post = |message| (Command::Post { worker: hand.id }, message);
            self.commands.extend(mail::seal(&mut hand.orders).map(post));
        }
        std::mem::take(&mut self.commands)
    }

    /// The next thing that the volunteer is to hear.
    pub fn poll_input(&mut self) -> Option<Input> {
        self.inputs.pop_front()
    }

    /// When [`Crew::advance`] is next needed, if nothing happens before.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.hands.iter().filter_map(Hand::deadline).map(|(due, _)| due).min()
    }

    /// Moves the first task on. Gives `None` if there is none, or if it has to wait.
    fn deal(&mut self) -> Option<()> {
        let task = self.queue.front()?;
        let program = match Program::of(task) {
            Ok(program) => program,
            Err(outcome) => return self.fail_first(outcome),
        };
        match self.programs.get(&program) {
            None if self.is_compiling() => return None,
            None => self.compile(program),
            Some(Build::Compiling) => return None,
            Some(Build::Failed(outcome)) => return self.fail_first(outcome.clone()),
            Some(Build::Ready) => {
                let willing = self.hands.iter_mut().filter(|hand| hand.has_room_for(task));
                let hand = willing.min_by_key(|hand| hand.tasks.len())?;
                hand.give(self.queue.pop_front()?, &self.blobs);
                if hand.programs.insert(program) {
                    self.commands.push((Command::Lend { worker: hand.id, program }, Bytes::new()));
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
        self.programs.values().any(|build| matches!(build, Build::Compiling))
    }

    fn compile(&mut self, program: Program) {
        if self.programs.len() >= LOADED_MODULES {
            self.forget_unused_programs();
        }
        let wasm = self.blobs.get(&program.module).ok_or(Unfit::Malformed);
        let build = match wasm.and_then(|wasm| limit_memory(wasm, program.pages)) {
            Ok(wasm) => {
                self.commands.push((Command::Compile { program }, wasm.into()));
                Build::Compiling
            }
            Err(unfit) => Build::Failed(unfit.outcome()),
        };
        self.programs.insert(program, build);
    }

    fn forget_unused_programs(&mut self) {
        let tasks = self.hands.iter().flat_map(|hand| &hand.tasks).chain(&self.queue);
        let mut used = BTreeSet::new();
        used.extend(tasks.flat_map(Program::of));
        for (program, _) in self.programs.extract_if(.., |program, _| !used.contains(program)) {
            self.commands.push((Command::Forget { program }, Bytes::new()));
        }
        for hand in &mut self.hands {
            hand.programs.retain(|program| used.contains(program));
        }
    }

    /// Ends a Worker, and its running task with `outcome`. The next advance hires another.
    fn replace(&mut self, now: Instant, at: usize, outcome: impl FnOnce(&Task) -> Outcome) {
        if let Some((task, took)) = self.hands[at].take_running(now) {
            self.report(&task, outcome(&task), took);
        }
        self.dismiss(at);
    }

    fn dismiss(&mut self, at: usize) {
        let hand = self.hands.remove(at);
        self.command(Command::Dismiss { worker: hand.id });
        requeue(&mut self.queue, hand.tasks);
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
