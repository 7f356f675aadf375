//! Whole nodes on simulated machines, and the loop that passes virtual time for them.

mod commands;
mod driver;
mod faults;
mod machine;
mod transport;
mod volunteers;

use std::time::Duration;

use fastrand::Rng;
use taskgrove_cluster::{LinkId, LocalStatus};
use taskgrove_protocol::api::Role;
use taskgrove_protocol::{AttemptId, JobId, Path, PeerId};

pub use self::commands::CommandId;
use self::commands::Commands;
use self::driver::NodeEvent;
use self::machine::Machine;
pub use self::machine::{INVITATION, Setup};
pub use self::volunteers::VolunteerSetup;
pub(crate) use self::volunteers::volunteer_name;
use self::volunteers::{PageEvent, Volunteers};
use crate::Disk;
use crate::event_queue::EventQueue;
use crate::network::{End, Network};

/// Whatever has not happened within this time is taken never to happen.
pub(crate) const FOREVER: Duration = Duration::from_mins(5);

/// Machines, numbered from 0, with the network between them and the commands that people run.
///
/// Its methods panic when a node breaks a rule, or when what they wait for never happens.
pub struct Lab {
    events: EventQueue<LabEvent>,
    rng: Rng,
    network: Network,
    machines: Vec<Machine>,
    /// The disks that were wiped, as they were then.
    wiped_disks: Vec<Disk>,
    commands: Commands,
    volunteers: Volunteers,
    history: Vec<HistoryEntry>,
    computations: u64,
    starts: Vec<ProgramStart>,
    checks_every_step: bool,
}

enum LabEvent {
    /// An event for a machine's process. It is dropped if the machine has restarted since `boot`.
    Node {
        machine: usize,
        boot: u32,
        event: NodeEvent,
    },
    /// An event for a volunteer's page. It is dropped if the page has been loaded again.
    Page {
        volunteer: usize,
        page_loads: u32,
        event: PageEvent,
    },
    Arrival(End, LinkId),
    /// A command checks that its node is alive.
    CommandTimer(CommandId),
}

/// One start of an impure task.
pub(crate) struct ProgramStart {
    pub at: Duration,
    pub machine: usize,
    pub job: JobId,
    pub path: Path,
}

/// What one machine did, and when.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HistoryEntry {
    /// The time since the lab was made.
    pub at: Duration,
    /// The machine's number.
    pub machine: usize,
    /// What the machine did.
    pub activity: Activity,
}

/// Something that a machine did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// The node was handed this many calls of `compute` at once.
    Took(usize),
    /// The node finished a call of `compute`.
    Computed(JobId),
    /// The node finished a call other than `compute`.
    Planned(JobId),
    /// The node told others that it has become master.
    Claimed,
    /// The node dialled an address.
    Dialled,
    /// The node ended without a word.
    Died,
}

impl Lab {
    /// A lab whose machines are all off, and all in each other's peers files.
    pub fn new(seed: u64, setups: impl IntoIterator<Item = Setup>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let machines = setups.into_iter().map(|setup| Machine::new(setup, &mut rng)).collect();
        Self {
            events: EventQueue::new(),
            rng,
            network: Network::new(),
            machines,
            wiped_disks: Vec::new(),
            commands: Commands::default(),
            volunteers: Volunteers::default(),
            history: Vec::new(),
            computations: 0,
            starts: Vec::new(),
            checks_every_step: false,
        }
    }

    /// A cluster of ordinary machines that has chosen its master.
    pub fn with_nodes(count: usize) -> Self {
        Self::new(0, vec![Setup::default(); count]).started()
    }

    /// Starts every machine, and waits until they have had a master for a second.
    pub fn started(mut self) -> Self {
        self.machines().for_each(|machine| self.start(machine));
        self.settle();
        self.run_for(Duration::from_secs(1));
        self
    }

    /// Has each master's whole state checked after every step, however large that state is.
    pub(crate) fn checking_every_step(self) -> Self {
        Self { checks_every_step: true, ..self }
    }

    /// The time since the lab was made.
    pub(crate) fn now(&self) -> Duration {
        self.events.now()
    }

    /// Lets time pass.
    pub fn run_for(&mut self, time: Duration) {
        let limit = self.now() + time;
        while self.step(limit) {}
    }

    /// Lets time pass until `holds`, and returns how much that took.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) -> Duration {
        let start = self.now();
        while !holds(self) {
            assert!(self.step(start + FOREVER), "waited in vain until {what}");
        }
        self.now() - start
    }

    /// Waits until all running nodes have one master, and returns it.
    #[track_caller]
    pub fn settle(&mut self) -> usize {
        self.run_until("there is one master", |lab| lab.sole_master().is_some());
        self.master()
    }

    fn step(&mut self, limit: Duration) -> bool {
        match self.events.next(limit) {
            Some(LabEvent::Node { machine, boot, event }) => {
                self.on_node_event(machine, boot, event)
            }
            Some(LabEvent::Page { volunteer, page_loads, event }) => {
                self.on_page_event(volunteer, page_loads, event)
            }
            Some(LabEvent::Arrival(end, link)) => self.on_arrival(end, link),
            Some(LabEvent::CommandTimer(command)) => self.on_command_timer(command),
            None => return false,
        }
        true
    }

    /// The numbers of all machines.
    pub fn machines(&self) -> std::ops::Range<usize> {
        0..self.machines.len()
    }

    /// The machines whose nodes are neither off nor paused.
    pub fn running(&self) -> impl Iterator<Item = usize> {
        self.machines().filter(|&machine| self.machines[machine].is_running())
    }

    /// What a machine's node knows of itself, unless it is off.
    pub fn local_status(&self, machine: usize) -> Option<LocalStatus> {
        Some(self.machines[machine].process.as_ref()?.node.local_status())
    }

    /// The running machines that take themselves to have `role`.
    pub fn in_role(&self, role: Role) -> Vec<usize> {
        let has_role =
            |machine: &usize| self.local_status(*machine).and_then(|o| o.role) == Some(role);
        self.running().filter(has_role).collect()
    }

    /// The master, if every running node agrees on one.
    pub fn sole_master(&self) -> Option<usize> {
        let mut choices = self.running().map(|machine| self.local_status(machine)?.master);
        let first = choices.next()??;
        let master = self.running().find(|&machine| self.id(machine) == first)?;
        choices.all(|choice| choice == Some(first)).then_some(master)
    }

    /// The master on which every running node agrees.
    #[track_caller]
    pub fn master(&self) -> usize {
        self.sole_master().expect("the running nodes should agree on a master")
    }

    /// A machine's identity.
    pub fn id(&self, machine: usize) -> PeerId {
        self.machines[machine].id
    }

    /// A machine's disk.
    pub fn disk(&self, machine: usize) -> &Disk {
        &self.machines[machine].disk
    }

    /// Every disk that the lab has had, wiped ones too.
    pub(crate) fn disks_ever(&self) -> impl Iterator<Item = &Disk> {
        self.machines.iter().map(|machine| &machine.disk).chain(&self.wiped_disks)
    }

    /// The calls of `compute` that a machine is running or has queued.
    pub fn attempts(&self, machine: usize) -> impl Iterator<Item = AttemptId> {
        self.machines[machine].process.iter().flat_map(|process| process.cores.attempts())
    }

    /// How many calls of `compute` a machine is running or has queued.
    pub fn held(&self, machine: usize) -> usize {
        self.attempts(machine).count()
    }

    /// All that has happened, in order.
    pub fn history(&self) -> &[HistoryEntry] {
        &self.history
    }

    /// How many calls of `compute` have been begun for jobs, by nodes and volunteers.
    pub fn computations(&self) -> u64 {
        self.computations
    }

    /// Every start of an impure task, in order.
    pub(crate) fn starts(&self) -> &[ProgramStart] {
        &self.starts
    }

    /// How many of a job's programs have been started, and started again.
    pub fn programs_started(&self, job: JobId) -> usize {
        self.starts.iter().filter(|start| start.job == job).count()
    }

    pub(crate) fn is_broken(&self, machine: usize) -> bool {
        self.machines[machine].setup.is_broken
    }

    /// How often `activity` has happened.
    pub fn count(&self, activity: Activity) -> usize {
        self.history.iter().filter(|entry| entry.activity == activity).count()
    }

    fn record(&mut self, machine: usize, activity: Activity) {
        self.history.push(HistoryEntry { at: self.now(), machine, activity });
    }
}
