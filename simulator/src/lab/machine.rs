//! One machine, and the process that runs on it.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use fastrand::Rng;
use taskgrove_cluster::{Config, Instant, Node};
use taskgrove_protocol::api::Listed;
use taskgrove_protocol::limits::PLANNER_THREADS;
use taskgrove_protocol::{DEFAULT_PORT, Gateway, Invitation, Kind, Money, PeerId, Profile, Record};

use super::driver::NodeEvent;
use crate::cores::Cores;
use crate::event_queue::Alarm;
use crate::{Disk, Toy, toy};

const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

/// What the token in the volunteers' link is made from.
pub(super) const JOIN_SECRET: [u8; 32] = [0; 32];

/// The invitation that every node knows of from its start.
pub(super) fn invitation() -> Invitation {
    Invitation { name: INVITATION.to_owned(), generation: 0, is_revoked: false }
}

/// The name of the invitation by which volunteers come, unless they are strangers.
pub const INVITATION: &str = "lab";

/// How a simulated machine is configured.
#[derive(Debug, Clone)]
pub struct Setup {
    /// How many tasks it computes at once.
    pub threads: u16,
    /// How many GPUs it has.
    pub gpus: u16,
    /// Its memory, or 0 for no limit.
    pub memory_bytes: u64,
    /// Whether every program fails on it at once.
    pub is_broken: bool,
    /// How many times longer its tasks take than an ordinary machine's.
    pub slowness: u32,
    /// How long a write to its disk takes.
    pub write_time: Duration,
    /// The machines in its peers file, if not all.
    pub peers: Option<Vec<usize>>,
    /// Whether it presses `m` when it starts.
    pub take_over: bool,
    /// Whether it runs ordinary programs.
    pub allows_programs: bool,
    /// What a minute of it costs.
    pub price: Money,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            threads: 2,
            gpus: 0,
            memory_bytes: 0,
            is_broken: false,
            slowness: 1,
            write_time: Duration::from_millis(5),
            peers: None,
            take_over: false,
            allows_programs: false,
            price: Money::ZERO,
        }
    }
}

impl Setup {
    pub(super) fn profile(&self) -> Profile {
        let Self { price, gpus, memory_bytes, .. } = *self;
        Profile { price, gpus, memory_bytes, ..Profile::new(Kind::Node, self.threads) }
    }
}

pub(super) struct Machine {
    pub setup: Setup,
    pub id: PeerId,
    pub disk: Disk,
    /// How often the machine has been started.
    pub boot: u32,
    pub process: Option<Process>,
}

pub(super) struct Process {
    pub node: Node,
    /// How far its clock is ahead of the lab's.
    pub origin: Duration,
    pub cores: Cores,
    pub planners: Cores,
    /// When the node is next advanced.
    pub alarm: Alarm,
    pub is_writing: bool,
    /// How many more steps the node may take before its state is checked.
    pub unchecked_steps: usize,
    /// How many workers it last said that it has, if it is master.
    pub workers: Option<u32>,
    /// The events that have piled up, while the process is paused.
    pub backlog: Option<Vec<NodeEvent>>,
}

impl Machine {
    pub fn new(setup: Setup, rng: &mut Rng) -> Self {
        let id = PeerId(std::array::from_fn(|_| rng.u8(..)));
        Self { setup, id, disk: Disk::default(), boot: 0, process: None }
    }

    /// Starts the node of machine `number` in a lab of `count`.
    pub fn start(&mut self, number: usize, count: usize, now: Duration, rng: &mut Rng) {
        let peers = self.setup.peers.clone().unwrap_or_else(|| (0..count).collect());
        let listed = |at: SocketAddr| Listed { entry: at.to_string(), addresses: vec![at] };
        let config = Config {
            id: self.id,
            name: format!("node-{number}"),
            threads: self.setup.threads,
            address: Some(address(number)),
            listed: peers.into_iter().map(address).map(listed).collect(),
            take_over: self.setup.take_over,
            records: self
                .disk
                .records()
                .cloned()
                .chain([Record::Invitation(invitation())])
                .collect(),
            blobs: self.disk.blobs().collect(),
            pinned: Toy::modules().into(),
            gateway: Some(gateway(number)),
            profile: self.setup.profile(),
            reference: Some(toy::reference()),
            page_port: None,
            public_url: None,
            exposure: Default::default(),
            allows_programs: self.setup.allows_programs,
            join_secret: JOIN_SECRET,
            seed: rng.u64(..),
        };
        let origin = Duration::from_millis(rng.u64(..1 << 36));
        self.boot += 1;
        self.process = Some(Process {
            node: Node::new(Instant(origin + now), config),
            origin,
            cores: Cores::new(self.setup.threads.max(1).into()),
            planners: Cores::new(PLANNER_THREADS),
            alarm: Alarm::default(),
            is_writing: false,
            unchecked_steps: 0,
            workers: None,
            backlog: None,
        });
    }

    pub fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.backlog.is_none())
    }
}

pub(super) fn address(machine: usize) -> SocketAddr {
    (Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + machine as u32), DEFAULT_PORT).into()
}

pub(super) fn gateway(machine: usize) -> Gateway {
    Gateway {
        addresses: vec![address(machine)],
        fingerprint: machine.to_string(),
        ..Gateway::default()
    }
}

/// The number that a machine at `address` would have.
pub(super) fn number(address: SocketAddr) -> Option<usize> {
    let SocketAddr::V4(address) = address else { return None };
    Some(address.ip().to_bits().checked_sub(FIRST_ADDRESS.to_bits())? as usize)
}
