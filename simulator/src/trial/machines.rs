//! The machine around each real worker. A thread fetches, builds or computes, one at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use taskgrove_cluster::Worker;
use taskgrove_protocol::limits::FETCHES;
use taskgrove_protocol::{
    AttemptId, BlobId, FromMaster, FromWorker, Kind, Money, PeerId, Profile, Report, Task,
};

use super::links::Route;
use super::log::ThreadTime;
use super::work;
use super::{LogEvent, TrialEvent, TrialState};
use crate::cores::Cores;
use crate::event_queue::Alarm;

/// The master and the [`STORE`] hold all data from the start, and take no tasks. So no blob is
/// copied only for safety.
pub(super) const MASTER: usize = 0;
pub(super) const STORE: usize = 1;

pub(super) struct ModelledMachine {
    pub name: String,
    pub place: Location,
    pub threads: u16,
    mflops: f64,
    pub price: Money,
    /// The share of its results that are wrong.
    pub lies: f64,
    pub worker: Worker,
    /// The stored blobs, each with when it was last wanted.
    pub disk: BTreeMap<BlobId, Duration>,
    pub disk_megabytes: f64,
    pub used_megabytes: f64,
    /// The blobs that it has been told to get, each with from where. The first may be under way.
    pub wanted: VecDeque<(BlobId, usize)>,
    pub fetching: Option<(Duration, Route)>,
    cores: Cores,
    /// Runs exams and the master's own calls, which need no thread.
    planners: Cores,
    alarm: Alarm,
    /// How many faults keep it from the master now.
    pub faults: u32,
    /// Grows whenever the machine is cut off or comes back.
    pub epoch: u32,
    /// When the last message in each [`Direction`](super::links::Direction) arrives.
    pub last_arrivals: [Duration; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Location {
    Segment(usize),
    /// A volunteer of this group.
    Volunteer(usize),
}

/// The identity of a machine. Ids are in the order of the machines' numbers.
pub(super) fn id(number: usize) -> PeerId {
    let mut id = PeerId([0; 32]);
    id.0[..8].copy_from_slice(&(number as u64).to_be_bytes());
    id
}

pub(super) fn number(id: PeerId) -> usize {
    u64::from_be_bytes(*id.0.first_chunk().expect("an id has 32 bytes")) as usize
}

fn needs_thread(task: &Task) -> bool {
    task.call.is_compute() && work::request(task.job).is_some()
}

/// Whether a machine with this disk has a blob. One that takes no tasks has all.
pub(super) fn has(disk: &BTreeMap<BlobId, Duration>, threads: u16) -> impl Fn(BlobId) -> bool {
    move |blob| threads == 0 || blob == work::reference_module() || disk.contains_key(&blob)
}

impl ModelledMachine {
    pub fn new(name: String, place: Location, threads: u16, mflops: f64, price: f64) -> Self {
        let is_node = matches!(place, Location::Segment(_));
        Self {
            name,
            place,
            threads,
            mflops,
            price: price.try_into().unwrap_or_default(),
            lies: 0.0,
            worker: if is_node {
                Worker::for_node(threads, &Profile::new(Kind::Node, threads), None)
            } else {
                Worker::for_volunteer(threads)
            },
            disk: BTreeMap::new(),
            disk_megabytes: f64::MAX,
            used_megabytes: 0.0,
            wanted: VecDeque::new(),
            fetching: None,
            cores: Cores::new(threads.max(1).into()),
            planners: Cores::new(usize::MAX),
            alarm: Alarm::default(),
            faults: 0,
            epoch: 0,
            last_arrivals: Default::default(),
        }
    }

    pub fn is_node(&self) -> bool {
        matches!(self.place, Location::Segment(_))
    }

    pub fn has_free_thread(&self) -> bool {
        self.cores.busy() + usize::from(self.fetching.is_some()) < self.cores.threads
    }

    fn start_next(&mut self, now: Duration) -> Option<&Task> {
        let has_free_thread = self.has_free_thread();
        self.planners.start(now).or_else(|| has_free_thread.then(|| self.cores.start(now))?)
    }

    pub fn would_fetch(&self, blob: BlobId) -> bool {
        self.wanted.len() < FETCHES
            && !has(&self.disk, self.threads)(blob)
            && self.wanted.iter().all(|&(other, _)| other != blob)
    }
}

impl TrialState<'_> {
    pub(super) fn machine(&self, number: usize) -> &ModelledMachine {
        self.machines[number].as_ref().expect("it has not left")
    }

    pub(super) fn machine_mut(&mut self, number: usize) -> &mut ModelledMachine {
        self.machines[number].as_mut().expect("it has not left")
    }

    pub(super) fn is_on(&self, number: usize, epoch: u32) -> bool {
        self.machines[number].as_ref().is_some_and(|machine| machine.epoch == epoch)
    }

    pub(super) fn on_master_message(&mut self, number: usize, message: FromMaster) {
        match message {
            FromMaster::Grant(tasks) => self.take(number, tasks),
            FromMaster::Revoke(attempts) => self.machine_mut(number).worker.on_revoke(attempts),
            FromMaster::Fetch { blob, holders } => {
                let mut holders = holders.into_iter().map(self::number);
                let source = holders.find(|&holder| self.machine(holder).faults == 0);
                let machine = self.machine_mut(number);
                if machine.would_fetch(blob) {
                    machine.wanted.push_back((blob, source.unwrap_or(MASTER)));
                }
            }
            FromMaster::Title(_)
            | FromMaster::Score(_)
            | FromMaster::Admitted(_)
            | FromMaster::Discard(_) => return,
        }
        self.drive_worker(number);
    }

    /// The master hears of data that would not fit as it does of any fetch that has failed.
    fn take(&mut self, number: usize, mut tasks: Vec<Task>) {
        let (now, room) = (self.now(), self.machine(number).disk_megabytes);
        let size =
            |task: &Task| task.blobs().map(|blob| self.catalogue.megabytes(blob)).sum::<f64>();
        let too_large: Vec<_> = tasks.extract_if(.., |task| size(task) > room).collect();
        let ModelledMachine { worker, disk, threads, .. } = self.machine_mut(number);
        for blob in tasks.iter().flat_map(Task::blobs) {
            disk.entry(blob).and_modify(|wanted| *wanted = now.0);
        }
        worker.on_grant(now, tasks, has(disk, *threads));
        for task in too_large {
            let disk = &self.machine(number).disk;
            let lacking = task.blobs().filter(|blob| !disk.contains_key(blob)).collect();
            self.send_to_master(number, FromWorker::Dropped(lacking));
        }
    }

    /// Does whatever the worker now wants.
    pub(super) fn drive_worker(&mut self, number: usize) {
        let now = self.now();
        let Some(machine) = self.machines[number].as_mut() else { return };
        machine.worker.handle_timeout(now);
        let (aborts, tasks) = (machine.worker.poll_aborts(), machine.worker.poll_tasks());
        let messages = machine.worker.poll_messages(now);
        let wake = machine.worker.poll_timeout().map(|wake| wake.0);
        if machine.alarm.set(wake)
            && let Some(wake) = wake
        {
            self.events.after(wake - now.0, TrialEvent::Wake(number));
        }
        messages.into_iter().for_each(|message| self.send_to_master(number, message));
        aborts.into_iter().flatten().for_each(|attempt| self.abort(number, attempt));
        self.start_tasks(number, tasks.into_iter().flatten());
        self.ask_for_blobs(number);
        self.fetch_next(number);
    }

    /// Queues `tasks`, and starts as many as the machine has threads for.
    fn start_tasks(&mut self, number: usize, tasks: impl Iterator<Item = Task>) {
        let Some(machine) = self.machines[number].as_deref_mut() else { return };
        let (now, mflops) = (self.events.now(), machine.mflops);
        for task in tasks {
            if needs_thread(&task) { machine.cores.push(task) } else { machine.planners.push(task) }
        }
        while let Some(task) = machine.start_next(now) {
            let took = self.catalogue.duration(task, mflops);
            self.events.after(took, TrialEvent::Computed(number, task.attempt));
        }
    }

    pub(super) fn on_computed(&mut self, number: usize, attempt: AttemptId) {
        let Some((task, began)) = self.stop(number, attempt, true) else { return };
        let lies = self.machine(number).lies;
        let is_lie = lies > 0.0 && needs_thread(&task) && self.rng.f64() < lies;
        let outcome = if is_lie { work::lie() } else { self.catalogue.outcome(&task) };
        if needs_thread(&task) {
            self.events_without_progress = 0;
        }
        let now = self.now();
        self.machine_mut(number).worker.on_ran(now, Report::new(attempt, outcome, now.0 - began));
        self.drive_worker(number);
    }

    fn abort(&mut self, number: usize, attempt: AttemptId) {
        if self.stop(number, attempt, false).is_none() {
            self.machine_mut(number).cores.abort(&[attempt]);
        }
    }

    fn stop(
        &mut self,
        number: usize,
        attempt: AttemptId,
        is_whole: bool,
    ) -> Option<(Task, Duration)> {
        let machine = self.machines[number].as_mut()?;
        let (task, began) =
            machine.cores.finish(attempt).or_else(|| machine.planners.finish(attempt))?;
        if needs_thread(&task) {
            let (kind, request) = (LogEvent::Calculated, work::request(task.job));
            self.note_work(number, ThreadTime { kind, request, name: None, began, is_whole });
        }
        Some((task, began))
    }

    /// All that a machine was doing comes to nothing.
    pub(super) fn interrupt(&mut self, number: usize) {
        let Some(machine) = self.machines[number].as_mut() else { return };
        machine.worker.clear();
        for attempt in machine.worker.poll_aborts().into_iter().flatten() {
            self.abort(number, attempt);
        }
        self.end_fetch(number, false);
        self.machine_mut(number).wanted.clear();
    }
}
