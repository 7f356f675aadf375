//! The faults that a test can inject into a lab.

use std::time::Duration;

use taskgrove_cluster::Input;
use taskgrove_protocol::Message;

use super::driver::NodeEvent;
use super::machine::Machine;
use super::{Activity, Lab, Setup};
use crate::LinkQuality;
use crate::network::End;

impl Lab {
    /// Starts a machine's node from its disk, unless it is on.
    pub fn start(&mut self, machine: usize) {
        if self.machines[machine].process.is_none() {
            let (count, now) = (self.machines.len(), self.now());
            self.machines[machine].start(machine, count, now, &mut self.rng);
            self.wake_after(machine, Duration::ZERO);
        }
    }

    /// Cuts the power. Nobody is told, and a write that is under way is lost.
    pub fn kill(&mut self, machine: usize) {
        self.record(machine, Activity::Died);
        self.end_process(machine);
    }

    /// Asks a node to end once its tasks have.
    pub fn drain(&mut self, machine: usize) {
        self.schedule(machine, Duration::ZERO, NodeEvent::Input(Input::Drain));
    }

    pub(super) fn end_process(&mut self, machine: usize) {
        self.machines[machine].process = None;
        for (link, _) in self.network.links(End::Machine(machine)) {
            self.network.abandon(End::Machine(machine), link);
        }
    }

    /// Kills a machine and empties its disk, so that it starts again under a new identity.
    pub fn wipe(&mut self, machine: usize) {
        self.kill(machine);
        let old = &mut self.machines[machine];
        let new = Machine { boot: old.boot, ..Machine::new(old.setup.clone(), &mut self.rng) };
        self.wiped_disks.push(std::mem::replace(old, new).disk);
    }

    /// Freezes a node while its clock runs on, as SIGSTOP does.
    pub fn pause(&mut self, machine: usize) {
        if let Some(process) = &mut self.machines[machine].process {
            process.backlog.get_or_insert_default();
        }
    }

    /// Lets a paused node go on.
    pub fn resume(&mut self, machine: usize) {
        let Machine { process, boot, .. } = &mut self.machines[machine];
        let (boot, backlog) = (*boot, process.as_mut().and_then(|process| process.backlog.take()));
        backlog.into_iter().flatten().for_each(|event| self.on_node_event(machine, boot, event));
    }

    /// Presses `m`.
    pub fn press_m(&mut self, machine: usize) {
        self.schedule(machine, Duration::ZERO, NodeEvent::Input(Input::TakeOver));
    }

    /// Changes a machine. Its speeds change from the next task or write, the rest at its next start.
    pub fn setup(&mut self, machine: usize) -> &mut Setup {
        &mut self.machines[machine].setup
    }

    /// Fills a disk, or makes room on it.
    pub fn set_full(&mut self, machine: usize, is_full: bool) {
        self.machines[machine].disk.is_full = is_full;
    }

    /// Changes the delay and loss of every link.
    pub fn set_link_quality(&mut self, quality: LinkQuality) {
        self.network.quality = quality;
    }

    /// Lets nothing pass in one direction.
    pub fn block(&mut self, from: usize, to: usize) {
        self.network.blocked.insert((from, to));
    }

    /// Lets nothing pass between `side` and the other machines.
    pub fn partition(&mut self, side: &[usize]) {
        for outside in self.machines().filter(|machine| !side.contains(machine)) {
            for &inside in side {
                self.block(inside, outside);
                self.block(outside, inside);
            }
        }
    }

    /// Lifts every block. What was held up on links that are still open arrives now.
    pub fn heal(&mut self) {
        self.network.blocked.clear();
        for machine in self.machines() {
            for (link, _) in self.network.links(End::Machine(machine)) {
                self.schedule(machine, Duration::ZERO, NodeEvent::Read(link));
            }
        }
    }

    /// Breaks the links between two machines. Both notice, and what was on its way is lost.
    pub fn reset(&mut self, a: usize, b: usize) {
        for (here, there) in [(a, b), (b, a)] {
            for (link, other) in self.network.links(End::Machine(here)) {
                if other == End::Machine(there) {
                    self.network.abandon(End::Machine(here), link);
                    self.schedule(
                        here,
                        Duration::ZERO,
                        NodeEvent::Input(Input::Disconnected(link)),
                    );
                }
            }
        }
    }

    /// Sends a message in the name of `from`, if that has a link to `to`.
    pub fn forge(&mut self, from: usize, to: usize, message: &Message) {
        let mut links = self.network.links(End::Machine(from)).into_iter();
        if let Some((link, _)) = links.find(|&(_, other)| other == End::Machine(to)) {
            self.send(End::Machine(from), link, message);
        }
    }
}
