//! Does for a node what a real process does: feeds it inputs, and carries out its outputs.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use taskgrove_cluster::{Input, Instant, LinkId, Output, Write};
use taskgrove_protocol::{
    AttemptId, BlobId, Call, ElectionState, JobId, Message, Outcome, Report, Resources, Task,
};

use super::machine::Process;
use super::{Activity, Lab, LabEvent, ProgramStart};
use crate::disk::Files;
use crate::network::End;
use crate::{Toy, toy};

/// The pause between two tries at writing to a full disk.
const WRITE_RETRY: Duration = Duration::from_millis(500);

/// How long a program takes to fail on a broken machine.
const FAILING: Duration = Duration::from_micros(2001);

/// A large job makes the check of a master's whole state slow. So the check is spaced out, to look
/// at this many tasks a step on average.
const CHECKED_PER_STEP: usize = 8;

/// An event for one node's process.
pub(super) enum NodeEvent {
    Wake,
    Input(Input),
    Read(LinkId),
    Dial(SocketAddr),
    Fetch(BlobId, Vec<SocketAddr>),
    Write(Write),
    Finish(AttemptId, Duration),
    /// The attempt kills the node, if it is still running.
    Die(AttemptId),
}

impl Lab {
    pub(super) fn schedule(&mut self, machine: usize, delay: Duration, event: NodeEvent) {
        let boot = self.machines[machine].boot;
        self.events.after(delay, LabEvent::Node { machine, boot, event });
    }

    pub(super) fn on_node_event(&mut self, machine: usize, boot: u32, event: NodeEvent) {
        let host = &mut self.machines[machine];
        let Some(process) = host.process.as_mut().filter(|_| host.boot == boot) else { return };
        if let Some(backlog) = &mut process.backlog {
            return backlog.push(event);
        }
        match event {
            NodeEvent::Wake => self.advance(machine),
            NodeEvent::Input(input) => self.feed(machine, input),
            NodeEvent::Read(link) => self.read(machine, link),
            NodeEvent::Dial(address) => self.dial(machine, address),
            NodeEvent::Fetch(blob, addresses) => self.fetch(machine, blob, &addresses),
            NodeEvent::Write(write) => self.write(machine, write),
            NodeEvent::Die(attempt) if self.attempts(machine).any(|it| it == attempt) => {
                self.kill(machine)
            }
            NodeEvent::Die(_) => {}
            NodeEvent::Finish(attempt, took) => self.finish_call(machine, attempt, took),
        }
    }

    fn process(&mut self, machine: usize) -> &mut Process {
        self.machines[machine].process.as_mut().expect("only a machine that is on has events")
    }

    /// Inputs of the same instant are answered together.
    pub(super) fn feed(&mut self, machine: usize, input: Input) {
        let now = self.now();
        let process = self.process(machine);
        process.node.handle(Instant(process.origin + now), input);
        self.wake_after(machine, Duration::ZERO);
    }

    pub(super) fn wake_after(&mut self, machine: usize, delay: Duration) {
        let at = self.now() + delay;
        if self.process(machine).alarm.set(Some(at)) {
            self.schedule(machine, delay, NodeEvent::Wake);
        }
    }

    fn advance(&mut self, machine: usize) {
        let now = self.now();
        let (checks_every_step, process) = (self.checks_every_step, self.process(machine));
        if !process.alarm.take_due(now) {
            return;
        }
        let now = Instant(process.origin + now);
        process.node.advance(now);
        process.unchecked_steps = match process.unchecked_steps.checked_sub(1) {
            Some(left) if !checks_every_step => left,
            _ => process.node.check_consistency() / CHECKED_PER_STEP,
        };
        let outputs: Vec<_> = std::iter::from_fn(|| process.node.poll_output()).collect();
        let rest = process.node.poll_timeout() - now;
        assert!(!rest.is_zero(), "node {machine} spins: its timeout has passed already");
        self.wake_after(machine, rest);
        outputs.iter().for_each(|output| self.observe_heartbeat(machine, output));
        outputs.into_iter().for_each(|output| self.carry_out(machine, output));
    }

    fn observe_heartbeat(&mut self, machine: usize, output: &Output) {
        let Output::Send(_, Message::Heartbeat(heartbeat)) = output else { return };
        let workers = match &heartbeat.election_state {
            ElectionState::Leading(claim) => Some(claim.workers),
            ElectionState::Seeking | ElectionState::Following { .. } => None,
        };
        let before = std::mem::replace(&mut self.process(machine).workers, workers);
        if before.is_none() && workers.is_some() {
            self.record(machine, Activity::Claimed);
        }
    }

    fn carry_out(&mut self, machine: usize, output: Output) {
        match output {
            Output::Send(link, message) => {
                self.observe_answer(machine, link, &message);
                self.send(End::Machine(machine), link, &message);
            }
            Output::Close(link) => self.close(End::Machine(machine), link),
            Output::Dial(address) => {
                self.record(machine, Activity::Dialled);
                self.after_round_trip(machine, NodeEvent::Dial(address));
            }
            Output::Run(tasks) => self.take(machine, tasks),
            Output::Abort(attempts) => {
                self.process(machine).cores.abort(&attempts);
                self.process(machine).planners.abort(&attempts);
                self.start_calls(machine);
            }
            Output::Recall(attempts) => {
                let unstarted = self.process(machine).cores.recall(attempts);
                self.feed(machine, Input::Recalled(unstarted));
            }
            Output::Resize(threads) => {
                self.process(machine).cores.threads = threads.max(1).into();
                self.start_calls(machine);
            }
            Output::Write(write) => {
                let was_writing = std::mem::replace(&mut self.process(machine).is_writing, true);
                assert!(!was_writing, "node {machine} has two writes under way");
                let delay = self.machines[machine].setup.write_time;
                self.schedule(machine, delay, NodeEvent::Write(write));
            }
            Output::Fetch(blob, from) => {
                self.after_round_trip(machine, NodeEvent::Fetch(blob, from))
            }
            Output::Discard(blobs) => {
                self.machines[machine].disk.files.retain(|blob, _| !blobs.contains(blob));
            }
            Output::Store(blob, bytes) => self.store(machine, Files::from([(blob, bytes.into())])),
            Output::Volunteer(link, action) => self.on_volunteer_action(link, action),
            Output::Exit => self.end_process(machine),
        }
    }

    fn write(&mut self, machine: usize, write: Write) {
        if self.disk(machine).is_full {
            self.schedule(machine, WRITE_RETRY, NodeEvent::Write(write));
            let fault = "cannot write /data/store: no space left".to_owned();
            return self.feed(machine, Input::WriteFailed(fault));
        }
        self.machines[machine].disk.apply(write);
        self.process(machine).is_writing = false;
        self.feed(machine, Input::Written);
    }

    /// Gives a node a blob, as a client would.
    pub fn upload(&mut self, machine: usize, bytes: &[u8]) {
        self.store(machine, [(BlobId::of(bytes), bytes.to_vec())].into());
    }

    pub(super) fn store(&mut self, machine: usize, files: Files) {
        for (blob, bytes) in files {
            self.machines[machine].disk.files.insert(blob, bytes);
            self.feed(machine, Input::BlobStored(blob));
        }
    }

    fn take(&mut self, machine: usize, tasks: Vec<Task>) {
        let computes = tasks.iter().filter(|task| is_work(task)).count();
        if computes > 0 {
            self.record(machine, Activity::Took(computes));
        }
        let Process { cores, planners, .. } = self.process(machine);
        for task in tasks {
            if task.call.is_compute() { cores.push(task) } else { planners.push(task) }
        }
        self.start_calls(machine);
    }

    fn start_calls(&mut self, machine: usize) {
        let (now, slowness) = (self.now(), self.machines[machine].setup.slowness);
        loop {
            let Process { cores, planners, .. } = self.process(machine);
            let Some(task) = cores.start(now).or_else(|| planners.start(now)) else { return };
            let task = task.clone();
            let took = match (task.call.is_compute(), self.fails_at_once(machine, &task)) {
                (_, true) => FAILING,
                (true, false) => toy::duration(&task.call) * slowness,
                (false, false) => toy::duration(&task.call),
            };
            self.computations += u64::from(is_work(&task)) * leaves(&task);
            match toy::is_deadly(&task) {
                true if took != FAILING => {
                    self.schedule(machine, took / 2, NodeEvent::Die(task.attempt))
                }
                _ => self.schedule(machine, took, NodeEvent::Finish(task.attempt, took)),
            }
            if task.call.is_compute() {
                self.assert_fits(machine);
                self.starts.extend((!task.body.is_pure()).then_some(ProgramStart {
                    at: now,
                    machine,
                    job: task.job,
                    path: task.path,
                }));
            }
        }
    }

    fn fails_at_once(&self, machine: usize, task: &Task) -> bool {
        self.machines[machine].setup.is_broken && task.call.is_compute() && !task.body.is_pure()
    }

    /// Panics if a machine runs more than fits, or anything beside a task that is to run alone.
    fn assert_fits(&mut self, machine: usize) {
        let profile = self.machines[machine].setup.profile();
        let cores = &self.process(machine).cores;
        let (running, capacity) = (cores.running(), profile.capacity(cores.threads as u16));
        let used: Resources = running.clone().map(|task| task.resources).sum();
        let fits = used.fits_in(capacity) && running.clone().all(|task| !task.is_alone);
        assert!(fits || running.count() == 1, "node {machine} runs {used}, and has {capacity}");
    }

    fn is_lacking(&self, machine: usize, blob: BlobId) -> bool {
        !self.disk(machine).has(blob) && !Toy::modules().contains(&blob)
    }

    /// Adds the blobs that the task makes to `made`.
    fn outcome(&self, machine: usize, task: &Task, made: &mut Files) -> Outcome {
        let slowness = self.machines[machine].setup.slowness;
        let Ok(report) = taskgrove_cluster::run_calls::<Infallible>(task, |task| {
            // A fused task's merge reads what its leaves have made.
            let files = &self.disk(machine).files;
            let with_made =
                (!made.is_empty()).then(|| files.clone().into_iter().chain(made.clone()).collect());
            let outcome = toy::attempt(task, with_made.as_ref().unwrap_or(files), made, machine);
            Ok(Report::new(task.attempt, outcome, toy::duration(&task.call) * slowness))
        });
        report.outcome
    }

    fn finish_call(&mut self, machine: usize, attempt: AttemptId, took: Duration) {
        let Process { cores, planners, .. } = self.process(machine);
        let Some((task, _)) = cores.finish(attempt).or_else(|| planners.finish(attempt)) else {
            return;
        };
        let lacking = task.blobs().find(|&blob| self.is_lacking(machine, blob));
        if let Some(blob) = lacking {
            self.feed(machine, Input::BlobLost(blob));
            self.feed(machine, Input::Starved(task.into()));
            return self.start_calls(machine);
        }
        let mut made = Files::new();
        let outcome = match self.fails_at_once(machine, &task) {
            true => toy::lacking_library(&task),
            false => self.outcome(machine, &task, &mut made),
        };
        let activity = if task.call.is_compute() { Activity::Computed } else { Activity::Planned };
        (0..leaves(&task)).for_each(|_| self.record(machine, activity(task.job)));
        self.store(machine, made);
        self.feed(machine, Input::Ran(Report::new(attempt, outcome, took)));
        self.start_calls(machine);
    }
}

/// How many tasks of its job this one stands for.
fn leaves(task: &Task) -> u64 {
    match &task.call {
        Call::Fused { split, .. } => split.children.len() as u64,
        _ => 1,
    }
}

/// Whether it is a task of a job, as opposed to a reference task or the master's own call.
fn is_work(task: &Task) -> bool {
    task.call.is_compute() && task.job != JobId::NONE
}
