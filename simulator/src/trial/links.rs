//! How long messages and chunks take.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::{FromMaster, FromWorker};

use super::machines::{Location, MASTER};
use super::{LATENCY, TrialEvent, TrialState, seconds};

/// The index of the incoming bandwidth in a segment's pair. [`OUT`] is that of the outgoing one.
const IN: usize = 0;
const OUT: usize = 1;

/// How many chunks are passing each bottleneck.
#[derive(Default)]
pub(super) struct Links(BTreeMap<Bottleneck, u32>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bottleneck {
    FromMachine(usize),
    FromSegment(usize),
    IntoSegment(usize),
    IntoMachine(usize),
}

/// The bottlenecks of one chunk's way.
#[derive(Default)]
pub(super) struct Route(Vec<Bottleneck>);

/// The way that a message travels. Messages keep their order in each direction.
pub(super) enum Direction {
    ToMaster,
    FromMaster,
}

impl Links {
    pub fn release(&mut self, route: Route) {
        for bottleneck in route.0 {
            let users = self.0.get_mut(&bottleneck).expect("the chunk was counted there");
            *users -= 1;
            if *users == 0 {
                self.0.remove(&bottleneck);
            }
        }
    }
}

impl TrialState<'_> {
    /// A chunk gets an equal share of each link with those that are under way, and keeps that rate.
    pub(super) fn send_chunk(
        &mut self,
        from: usize,
        to: usize,
        megabytes: f64,
    ) -> (Route, Duration) {
        let (mut route, mut mbit) = (Route::default(), f64::MAX);
        for (bottleneck, whole) in self.bottlenecks(from, to) {
            let users = self.links.0.entry(bottleneck).or_default();
            *users += 1;
            mbit = mbit.min(whole / f64::from(*users));
            route.0.push(bottleneck);
        }
        (route, seconds(megabytes * 8.0 / mbit))
    }

    /// The bottlenecks between two machines, each with its Mbit/s.
    fn bottlenecks(&self, from: usize, to: usize) -> Vec<(Bottleneck, f64)> {
        use Bottleneck::*;
        let Location::Segment(here) = self.machine(from).place else {
            unreachable!("only nodes give chunks");
        };
        let source = &self.scenario.segments[here];
        let (sending, leaving) = (
            (FromMachine(from), source.inner_mbit[OUT]),
            (FromSegment(here), source.outer_mbit[OUT]),
        );
        match self.machine(to).place {
            Location::Segment(there) if there == here => {
                vec![sending, (IntoMachine(to), source.inner_mbit[IN])]
            }
            Location::Segment(there) => {
                let target = &self.scenario.segments[there];
                let entering = (IntoSegment(there), target.outer_mbit[IN]);
                vec![sending, leaving, entering, (IntoMachine(to), target.inner_mbit[IN])]
            }
            Location::Volunteer(group) => {
                vec![sending, leaving, (IntoMachine(to), self.scenario.volunteers[group].mbit)]
            }
        }
    }

    pub(super) fn send_to_master(&mut self, machine: usize, message: FromWorker) {
        if let Some((delay, epoch)) = self.post(machine, Direction::ToMaster) {
            self.events
                .after(delay, TrialEvent::ToMaster { machine, epoch, message: Box::new(message) });
        }
    }

    pub(super) fn send_from_master(&mut self, machine: usize, message: FromMaster) {
        if let Some((delay, epoch)) = self.post(machine, Direction::FromMaster) {
            self.events.after(delay, TrialEvent::FromMaster { machine, epoch, message });
        }
    }

    /// How long the next message in one `direction` takes, and its epoch, unless it is lost.
    fn post(&mut self, number: usize, direction: Direction) -> Option<(Duration, u32)> {
        let late =
            self.scenario.late.filter(|late| number != MASTER && self.rng.f64() < late.share);
        let delay = LATENCY + seconds(late.map_or(0.0, |late| late.seconds * self.rng.f64()));
        let machine = self.machines[number].as_mut().filter(|machine| machine.faults == 0)?;
        let (now, last) = (self.events.now(), &mut machine.last_arrivals[direction as usize]);
        *last = (now + delay).max(*last);
        Some((*last - now, machine.epoch))
    }
}
