//! Runs a scenario on the real master and the real workers, with modelled machines and links.
//!
//! A [`Lab`](crate::Lab) would spend all its time on the heartbeats of a scenario's days, and so
//! those, elections and standbys are left out.

mod fetching;
mod links;
mod log;
mod machines;
mod membership;
mod requests;
mod work;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use taskgrove_cluster::{HEARTBEAT, Instant, Scheduler, SchedulerOutput};
use taskgrove_protocol::{AttemptId, FromMaster, FromWorker, SchedulingOptions};

use self::links::Links;
use self::log::Meter;
pub use self::log::{LogEvent, LogLine, Totals};
use self::machines::{MASTER, ModelledMachine};
use self::work::Catalogue;
use crate::event_queue::EventQueue;
use crate::scenario::Scenario;

const TICK: Duration = Duration::from_mins(1);

/// The first tick begins when the peers have had this long to qualify.
const WARM_UP: Duration = Duration::from_secs(2);

/// What a message takes, and how long the master lets messages pile up.
const LATENCY: Duration = Duration::from_micros(500);

/// The master's heartbeats grow rarer as a trial goes on: the gap is the time so far, divided by this.
const HEARTBEAT_DIVISOR: u32 = 500;

/// A trial is given up after this long.
const HORIZON: Duration = Duration::from_hours(10 * 365 * 24);

/// A trial is given up after this many events in which no task ended.
const STALL_EVENTS: usize = 2_000_000;

/// What each peer adds to [`STALL_EVENTS`], since a crowd makes many events by coming and going.
const STALL_EVENTS_PER_PEER: usize = 1000;

/// One way to run a scenario.
#[derive(Debug, Default, Clone)]
pub struct Trial {
    /// The scheduling options of every run, but for those that its request sets.
    pub scheduling: SchedulingOptions,
    /// The tick by whose end every run is to be done.
    pub deadline: Option<f64>,
    /// The source of all chance.
    pub seed: u64,
}

struct TrialState<'a> {
    scenario: &'a Scenario,
    trial: &'a Trial,
    log: &'a mut dyn FnMut(&LogLine),
    catalogue: Catalogue,
    events: EventQueue<TrialEvent>,
    rng: Rng,
    scheduler: Scheduler,
    is_scheduler_due: bool,
    /// The machines by number. A volunteer that has left leaves a gap.
    machines: Vec<Option<Box<ModelledMachine>>>,
    links: Links,
    /// The requests that have yet to be made.
    pending_requests: usize,
    /// The runs that have not ended, each with its deadline.
    running: BTreeMap<usize, Option<Duration>>,
    /// Events since a task last ended.
    events_without_progress: usize,
    meter: Meter,
}

/// An event in a trial. A machine's messages count only in the `epoch` in which they were sent.
enum TrialEvent {
    Request(usize),
    Advance,
    Heartbeat,
    ToMaster { machine: usize, epoch: u32, message: Box<FromWorker> },
    FromMaster { machine: usize, epoch: u32, message: FromMaster },
    Wake(usize),
    Computed(usize, AttemptId),
    Fetched { machine: usize, began: Duration },
    FaultBegins(usize),
    FaultEnds(usize),
    SilenceNoticed { machine: usize, epoch: u32 },
    Leave(usize),
}

impl Trial {
    /// Plays a scenario that has passed its check, and tells `log` all that happens.
    pub fn run(&self, scenario: &Scenario, log: &mut dyn FnMut(&LogLine)) -> Totals {
        let mut world = TrialState::new(scenario, self, log);
        world.populate();
        world.schedule_requests();
        world.events.after(HEARTBEAT, TrialEvent::Heartbeat);
        let stall_limit = STALL_EVENTS + STALL_EVENTS_PER_PEER * world.machines.len();
        while world.unfinished() > 0
            && world.events_without_progress < stall_limit
            && let Some(event) = world.events.next(HORIZON)
        {
            world.events_without_progress += 1;
            world.handle(event);
        }
        (0..world.machines.len()).for_each(|machine| world.interrupt(machine));
        world.meter.totals(world.unfinished())
    }
}

impl<'a> TrialState<'a> {
    fn new(scenario: &'a Scenario, trial: &'a Trial, log: &'a mut dyn FnMut(&LogLine)) -> Self {
        let mut rng = Rng::with_seed(trial.seed);
        let (now, master) = (Instant::default(), machines::id(MASTER));
        Self {
            scenario,
            trial,
            log,
            catalogue: Catalogue::new(scenario),
            events: EventQueue::new(),
            scheduler: Scheduler::new(now, master, work::reference(), rng.u64(..)),
            rng,
            is_scheduler_due: false,
            machines: Vec::new(),
            links: Links::default(),
            pending_requests: scenario.requests.len(),
            running: BTreeMap::new(),
            events_without_progress: 0,
            meter: Meter::default(),
        }
    }

    fn now(&self) -> Instant {
        Instant(self.events.now())
    }

    /// The time since the first tick began.
    fn clock(&self) -> Duration {
        self.events.now().saturating_sub(WARM_UP)
    }

    fn unfinished(&self) -> usize {
        self.pending_requests + self.running.len()
    }

    fn at_tick(&mut self, tick: f64, event: TrialEvent) {
        self.events.after(WARM_UP + ticks(tick - 1.0), event);
    }

    fn handle(&mut self, event: TrialEvent) {
        match event {
            TrialEvent::Request(request) => self.ask(request),
            TrialEvent::Advance => self.advance(),
            TrialEvent::Heartbeat => {
                self.scheduler.heartbeat(self.now());
                self.schedule_advance();
                self.events.after(
                    HEARTBEAT.max(self.events.now() / HEARTBEAT_DIVISOR),
                    TrialEvent::Heartbeat,
                );
            }
            TrialEvent::ToMaster { machine, epoch, message } if self.is_on(machine, epoch) => {
                self.scheduler.handle(self.now(), machines::id(machine), *message);
                self.schedule_advance();
            }
            TrialEvent::FromMaster { machine, epoch, message } if self.is_on(machine, epoch) => {
                self.on_master_message(machine, message);
            }
            TrialEvent::ToMaster { .. } | TrialEvent::FromMaster { .. } => {}
            TrialEvent::Wake(machine) => self.drive_worker(machine),
            TrialEvent::Computed(machine, attempt) => self.on_computed(machine, attempt),
            TrialEvent::Fetched { machine, began } => self.on_fetched(machine, began),
            TrialEvent::FaultBegins(fault) => self.begin_fault(fault),
            TrialEvent::FaultEnds(fault) => self.end_fault(fault),
            TrialEvent::SilenceNoticed { machine, epoch } => self.on_silence(machine, epoch),
            TrialEvent::Leave(machine) => self.leave(machine),
        }
    }

    fn schedule_advance(&mut self) {
        if !std::mem::replace(&mut self.is_scheduler_due, true) {
            self.events.after(LATENCY, TrialEvent::Advance);
        }
    }

    fn advance(&mut self) {
        self.is_scheduler_due = false;
        self.scheduler.advance(self.now());
        while let Some(output) = self.scheduler.poll_output() {
            if let SchedulerOutput::Order(peer, message) = output {
                self.send_from_master(machines::number(peer), message);
            }
        }
        self.note_ended_runs();
    }
}

fn ticks(count: f64) -> Duration {
    seconds(count * TICK.as_secs_f64())
}

/// Whatever takes longer than the horizon never ends.
fn seconds(count: f64) -> Duration {
    Duration::from_secs_f64(count.clamp(0.0, 2.0 * HORIZON.as_secs_f64()))
}
