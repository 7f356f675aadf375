//! Carries frames, dials and blobs between the lab's machines.

use std::net::SocketAddr;
use std::time::Duration;

use taskgrove_cluster::{Input, LinkId, Remote};
use taskgrove_protocol::api::Absence;
use taskgrove_protocol::limits::FRAME_BYTES;
use taskgrove_protocol::{BlobId, Message, frame};

use super::driver::NodeEvent;
use super::machine::{address, number};
use super::{CommandId, Lab, LabEvent};
use crate::disk::Files;
use crate::network::{End, Packet};

/// How long it takes to give up on an address that does not answer.
const NO_ANSWER: Duration = Duration::from_secs(2);

impl Lab {
    /// The machines to which `machine` has links, once for each link.
    pub fn neighbours(&self, machine: usize) -> Vec<usize> {
        let others = self.network.links(End::Machine(machine)).into_iter();
        let neighbour = |(_, end)| match end {
            End::Machine(other) => Some(other),
            End::Command(_) => None,
        };
        others.filter_map(neighbour).collect()
    }

    pub(super) fn send(&mut self, from: End, link: LinkId, message: &Message) {
        let bytes = frame::encode(message);
        assert!(bytes.len() <= FRAME_BYTES, "{from:?} sent a frame of {} bytes", bytes.len());
        self.post(from, link, Packet::Frame(bytes));
    }

    pub(super) fn close(&mut self, end: End, link: LinkId) {
        self.post(end, link, Packet::Close);
        self.network.abandon(end, link);
    }

    fn post(&mut self, from: End, link: LinkId, packet: Packet) {
        let due = self.now() + self.network.quality.delay(&mut self.rng);
        if let Some((to, due)) = self.network.send(from, link, packet, due) {
            self.events.after(due - self.now(), LabEvent::Arrival(to, link));
        }
    }

    pub(super) fn on_arrival(&mut self, end: End, link: LinkId) {
        match end {
            End::Machine(machine) => {
                self.on_node_event(machine, self.machines[machine].boot, NodeEvent::Read(link));
            }
            End::Command(command) => {
                while let Some(Input::Received(_, message)) = self.receive(end, link) {
                    self.on_command_message(CommandId(command), message);
                }
            }
        }
    }

    pub(super) fn read(&mut self, machine: usize, link: LinkId) {
        while let Some(input) = self.receive(End::Machine(machine), link) {
            self.observe_request(machine, &input);
            self.feed(machine, input);
        }
    }

    fn receive(&mut self, end: End, link: LinkId) -> Option<Input> {
        Some(match self.network.receive(end, link, self.now())? {
            Packet::Frame(bytes) => {
                Input::Received(link, frame::decode(&bytes).expect("the lab garbles nothing"))
            }
            Packet::Close => {
                self.network.abandon(end, link);
                Input::Disconnected(link)
            }
        })
    }

    pub(super) fn after_round_trip(&mut self, machine: usize, event: NodeEvent) {
        let delay = self.network.quality.delay(&mut self.rng) * 2;
        self.schedule(machine, delay, event);
    }

    /// The machine that answers when `machine` calls `address`.
    fn machine_at(&self, machine: usize, address: SocketAddr) -> Option<usize> {
        let other = number(address)?;
        (self.machines.get(other)?.is_running() && self.network.joins(machine, other))
            .then_some(other)
    }

    pub(super) fn dial(&mut self, machine: usize, at: SocketAddr) {
        let Some(other) = self.machine_at(machine, at) else {
            let failure = Input::Dialled(at, Err(Absence::NoAnswer { port: at.port() }));
            return self.schedule(machine, NO_ANSWER, NodeEvent::Input(failure));
        };
        if other != machine {
            let link = self.network.open(End::Machine(machine), End::Machine(other));
            for (here, there) in [(machine, other), (other, machine)] {
                let (id, sees_us_at) = (self.id(there), address(here));
                let remote = Remote::Node { id, address: address(there), sees_us_at };
                self.feed(here, Input::Connected(link, remote));
            }
        }
        self.feed(machine, Input::Dialled(at, Ok(self.id(other))));
    }

    pub(super) fn fetch(&mut self, machine: usize, blob: BlobId, addresses: &[SocketAddr]) {
        let mut holders = addresses.iter().filter_map(|&address| self.machine_at(machine, address));
        match holders.find_map(|holder| self.disk(holder).files.get(&blob)) {
            Some(bytes) if !self.disk(machine).is_full => {
                self.store(machine, Files::from([(blob, bytes.clone())]));
            }
            _ => self.schedule(machine, NO_ANSWER, NodeEvent::Input(Input::FetchFailed(blob))),
        }
    }
}
