//! Runs a scenario on the real master and the real workers, with modelled machines and links.
//!
//! A [`Lab`](crate::Lab) would spend all its time on the heartbeats of a scenario's days, and so
//! those, elections and standbys are left out.

mod links;
mod log;
mod machines;
mod presence;
mod requests;
mod supply;
mod work;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use taskgrove_cluster::{HEARTBEAT, Instant, Scheduler, SchedulerOutput};
use taskgrove_protocol::{AttemptId, FromMaster, FromWorker, SchedulingOptions};

use self::links::Links;
use self::log::Meter;
pub use self::log::{Happening, Line, Totals};
use self::machines::{MASTER, Machine};
use self::work::Catalogue;
use crate::agenda::Agenda;
use crate::scenario::Scenario;

const TICK: Duration = Duration::from_mins(1);

/// The first tick begins when the peers have had this long to qualify.
const WARM_UP: Duration = Duration::from_secs(2);

/// What a message takes, and how long the master lets messages pile up.
const LATENCY: Duration = Duration::from_micros(500);

/// The master's heartbeats grow rarer as a trial goes on: the gap is the time so far, divided by this.
const GLANCES: u32 = 500;

/// A trial is given up after this long.
const HORIZON: Duration = Duration::from_hours(10 * 365 * 24);

/// It is also given up after this many appointments in which no task ended.
const FRUITLESS: usize = 2_000_000;

/// Each peer allows this many more, since a crowd makes many only by coming and going.
const FRUITLESS_PER_PEER: usize = 1000;

/// One way to run a scenario.
#[derive(Debug, Default, Clone)]
pub struct Trial {
    /// Those of every run, but for what its request says.
    pub scheduling: SchedulingOptions,
    /// The tick by whose end every run is to be done.
    pub deadline: Option<f64>,
    /// The source of all chance.
    pub seed: u64,
}

struct World<'a> {
    scenario: &'a Scenario,
    trial: &'a Trial,
    log: &'a mut dyn FnMut(&Line),
    catalogue: Catalogue,
    agenda: Agenda<Appointment>,
    rng: Rng,
    scheduler: Scheduler,
    is_scheduler_due: bool,
    /// By number. A volunteer that has left leaves a gap.
    machines: Vec<Option<Box<Machine>>>,
    links: Links,
    /// The requests that have yet to be made.
    unasked: usize,
    /// The runs that have not ended, each with when it must.
    running: BTreeMap<usize, Option<Duration>>,
    /// Appointments since a task last ended.
    fruitless: usize,
    meter: Meter,
}

/// A machine's messages count only on the `stay` in which they were sent.
enum Appointment {
    Request(usize),
    Advance,
    Glance,
    Hear { machine: usize, stay: u32, word: Box<FromWorker> },
    Obey { machine: usize, stay: u32, order: FromMaster },
    Wake(usize),
    Computed(usize, AttemptId),
    Fetched { machine: usize, began: Duration },
    Strike(usize),
    Mend(usize),
    Miss { machine: usize, stay: u32 },
    Leave(usize),
}

impl Trial {
    /// Plays a scenario that has passed its check, and tells `log` all that happens.
    pub fn run(&self, scenario: &Scenario, log: &mut dyn FnMut(&Line)) -> Totals {
        let mut world = World::new(scenario, self, log);
        world.populate();
        world.schedule_requests();
        world.agenda.after(HEARTBEAT, Appointment::Glance);
        let patience = FRUITLESS + FRUITLESS_PER_PEER * world.machines.len();
        while world.unfinished() > 0
            && world.fruitless < patience
            && let Some(appointment) = world.agenda.next(HORIZON)
        {
            world.fruitless += 1;
            world.keep(appointment);
        }
        (0..world.machines.len()).for_each(|machine| world.interrupt(machine));
        world.meter.totals(world.unfinished())
    }
}

impl<'a> World<'a> {
    fn new(scenario: &'a Scenario, trial: &'a Trial, log: &'a mut dyn FnMut(&Line)) -> Self {
        let mut rng = Rng::with_seed(trial.seed);
        let (now, master) = (Instant::default(), machines::id(MASTER));
        Self {
            scenario,
            trial,
            log,
            catalogue: Catalogue::new(scenario),
            agenda: Agenda::new(),
            scheduler: Scheduler::new(now, master, work::reference(), rng.u64(..)),
            rng,
            is_scheduler_due: false,
            machines: Vec::new(),
            links: Links::default(),
            unasked: scenario.requests.len(),
            running: BTreeMap::new(),
            fruitless: 0,
            meter: Meter::default(),
        }
    }

    fn now(&self) -> Instant {
        Instant(self.agenda.now())
    }

    /// The time since the first tick began.
    fn clock(&self) -> Duration {
        self.agenda.now().saturating_sub(WARM_UP)
    }

    fn unfinished(&self) -> usize {
        self.unasked + self.running.len()
    }

    fn at_tick(&mut self, tick: f64, appointment: Appointment) {
        self.agenda.after(WARM_UP + ticks(tick - 1.0), appointment);
    }

    fn keep(&mut self, appointment: Appointment) {
        match appointment {
            Appointment::Request(request) => self.ask(request),
            Appointment::Advance => self.advance(),
            Appointment::Glance => {
                self.scheduler.heartbeat(self.now());
                self.nudge_scheduler();
                self.agenda.after(HEARTBEAT.max(self.agenda.now() / GLANCES), Appointment::Glance);
            }
            Appointment::Hear { machine, stay, word } if self.is_on(machine, stay) => {
                self.scheduler.handle(self.now(), machines::id(machine), *word);
                self.nudge_scheduler();
            }
            Appointment::Obey { machine, stay, order } if self.is_on(machine, stay) => {
                self.obey(machine, order);
            }
            Appointment::Hear { .. } | Appointment::Obey { .. } => {}
            Appointment::Wake(machine) => self.attend(machine),
            Appointment::Computed(machine, attempt) => self.on_computed(machine, attempt),
            Appointment::Fetched { machine, began } => self.on_fetched(machine, began),
            Appointment::Strike(fault) => self.strike(fault),
            Appointment::Mend(fault) => self.mend(fault),
            Appointment::Miss { machine, stay } => self.miss(machine, stay),
            Appointment::Leave(machine) => self.leave(machine),
        }
    }

    fn nudge_scheduler(&mut self) {
        if !std::mem::replace(&mut self.is_scheduler_due, true) {
            self.agenda.after(LATENCY, Appointment::Advance);
        }
    }

    fn advance(&mut self) {
        self.is_scheduler_due = false;
        self.scheduler.advance(self.now());
        while let Some(word) = self.scheduler.poll_output() {
            if let SchedulerOutput::Order(peer, order) = word {
                self.order(machines::number(peer), order);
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
