//! Peers joining and leaving: nodes as faults begin and end, and volunteers as they come and go.

use std::net::{Ipv4Addr, SocketAddr};

use taskgrove_cluster::SILENCE;
use taskgrove_protocol::{FromWorker, Kind, Profile, frame};

use super::machines::{self, Location, MASTER, ModelledMachine, STORE};
use super::{LogEvent, TrialEvent, TrialState, seconds};

impl TrialState<'_> {
    pub(super) fn populate(&mut self) {
        let scenario = self.scenario;
        for name in ["master", "store"] {
            self.add(ModelledMachine::new(
                name.into(),
                Location::Segment(0),
                0,
                self.catalogue.best_mflops,
                0.0,
            ));
        }
        for (place, segment) in scenario.segments.iter().enumerate() {
            for worker in &segment.workers {
                let (name, place) = (worker.name.clone(), Location::Segment(place));
                let mut machine =
                    ModelledMachine::new(name, place, worker.threads, worker.mflops, worker.price);
                machine.disk_megabytes = worker.disk_megabytes();
                self.add(machine);
            }
        }
        for (group, volunteers) in scenario.volunteers.iter().enumerate() {
            (0..volunteers.count).for_each(|_| self.add_volunteer(group));
        }
        for (place, fault) in scenario.faults.iter().enumerate() {
            self.at_tick(fault.tick, TrialEvent::FaultBegins(place));
            if let Some(ticks) = fault.ticks {
                self.at_tick(fault.tick + ticks, TrialEvent::FaultEnds(place));
            }
        }
    }

    fn add(&mut self, machine: ModelledMachine) {
        self.machines.push(Some(Box::new(machine)));
        self.connect(self.machines.len() - 1);
    }

    fn add_volunteer(&mut self, group: usize) {
        let (kind, number) = (&self.scenario.volunteers[group], self.machines.len());
        let name = format!("volunteer-{number}");
        let price = if kind.admitted { kind.price } else { 0.0 };
        let mut machine =
            ModelledMachine::new(name, Location::Volunteer(group), 1, kind.mflops, price);
        machine.lies = if self.rng.f64() < kind.liars { kind.lies } else { 0.0 };
        self.add(machine);
        if let Some(scale) = kind.stay_seconds {
            // Weibull's distribution. `libm` gives the same bits on every machine.
            let stay = scale * libm::pow(-libm::log(1.0 - self.rng.f64()), kind.stay_shape.recip());
            self.events.after(seconds(stay), TrialEvent::Leave(number));
        }
    }

    pub(super) fn leave(&mut self, number: usize) {
        self.interrupt(number);
        self.note_presence(LogEvent::Left, number);
        self.scheduler.remove(self.now(), machines::id(number));
        if let Some(Location::Volunteer(group)) =
            self.machines[number].take().map(|gone| gone.place)
        {
            self.add_volunteer(group);
        }
    }

    fn connect(&mut self, number: usize) {
        let (now, id, machine) = (self.now(), machines::id(number), self.machine(number));
        let address = SocketAddr::from((Ipv4Addr::from_bits(number as u32), 1));
        let kind = if machine.is_node() { Kind::Node } else { Kind::Native };
        let profile = Profile { price: machine.price, ..Profile::new(kind, machine.threads) };
        let (register, name) = (machine.worker.register(profile), machine.name.clone());
        let held: Vec<_> = match number {
            MASTER | STORE => self.catalogue.blobs().collect(),
            _ => machine.disk.keys().copied().filter(|_| machine.is_node()).collect(),
        };
        match machine.place {
            _ if number == MASTER => {}
            Location::Segment(_) => self.scheduler.add_node(now, id, address),
            Location::Volunteer(group) => {
                let is_invited = self.scenario.volunteers[group].admitted;
                self.scheduler.add_volunteer(now, id, name, address, is_invited);
            }
        }
        self.scheduler.handle(now, id, register);
        for blobs in frame::batches(held) {
            self.scheduler.handle(now, id, FromWorker::Holding(blobs));
        }
        self.schedule_advance();
        if number > STORE {
            self.note_presence(LogEvent::Joined, number);
        }
    }

    /// The machines that a fault hits. A cut of the master's own segment hits all other segments.
    fn victims(&self, fault: usize) -> Vec<usize> {
        let (fault, segments) = (&self.scenario.faults[fault], &self.scenario.segments);
        let cut = segments.iter().position(|segment| Some(&segment.name) == fault.segment.as_ref());
        let is_hit = |machine: &ModelledMachine| match (cut, machine.place) {
            (_, Location::Volunteer(_)) => false,
            (None, _) => Some(&machine.name) == fault.worker.as_ref(),
            (Some(0), Location::Segment(segment)) => segment != 0,
            (Some(cut), Location::Segment(segment)) => segment == cut,
        };
        let workers = STORE + 1..=STORE + self.scenario.workers().count();
        workers.filter(|&number| is_hit(self.machine(number))).collect()
    }

    pub(super) fn begin_fault(&mut self, fault: usize) {
        for number in self.victims(fault) {
            let machine = self.machine_mut(number);
            machine.faults += 1;
            if machine.faults == 1 {
                machine.epoch += 1;
                let noticed = TrialEvent::SilenceNoticed { machine: number, epoch: machine.epoch };
                self.events.after(SILENCE, noticed);
                self.interrupt(number);
                self.note_presence(LogEvent::Left, number);
            }
        }
    }

    /// The master notices a silence, unless that has ended.
    pub(super) fn on_silence(&mut self, number: usize, epoch: u32) {
        if self.machine(number).epoch == epoch {
            self.scheduler.remove(self.now(), machines::id(number));
            self.schedule_advance();
        }
    }

    pub(super) fn end_fault(&mut self, fault: usize) {
        for number in self.victims(fault) {
            let machine = self.machine_mut(number);
            machine.faults -= 1;
            if machine.faults == 0 {
                machine.epoch += 1;
                self.scheduler.remove(self.now(), machines::id(number));
                self.connect(number);
            }
        }
    }
}
