//! How long and how fast one connection may go on.

use std::time::{Duration, Instant};

use crate::places::Place;

/// So much of a rate may be spent at once.
const BURST: Duration = Duration::from_secs(1);

pub(crate) struct Allowance {
    pub place: Place,
    /// By when the connection must be trusted, unless it is already.
    unproven_until: Option<Instant>,
    heard: Instant,
    /// When all the bytes that were received will have been earned.
    settled: Instant,
}

impl Allowance {
    pub fn new(now: Instant, place: Place) -> Self {
        let unproven_until = Some(now + place.limits().unproven_time);
        Self { place, unproven_until, heard: now, settled: now }
    }

    pub fn trust(&mut self, now: Instant) {
        if self.unproven_until.take().is_some() {
            self.place.prove();
            self.settled = now;
        }
    }

    pub fn on_heard(&mut self, now: Instant) {
        self.heard = now;
    }

    /// When the connection is to be closed, unless it is heard or trusted before.
    pub fn expiry(&self) -> Instant {
        let silent = self.heard + self.place.limits().silence;
        self.unproven_until.map_or(silent, |until| until.min(silent))
    }

    /// Counts `bytes` against the rate, unless they would pass it.
    pub fn try_spend(&mut self, now: Instant, bytes: usize) -> bool {
        let is_affordable = self.settled.max(now) + self.cost(bytes) <= now + BURST;
        if is_affordable {
            self.spend(now, bytes);
        }
        is_affordable
    }

    pub fn spend(&mut self, now: Instant, bytes: usize) {
        self.settled = self.settled.max(now) + self.cost(bytes);
    }

    /// How long to take no more bytes, because too many were spent.
    pub fn debt(&self, now: Instant) -> Duration {
        self.settled.saturating_duration_since(now + BURST)
    }

    fn cost(&self, bytes: usize) -> Duration {
        let limits = self.place.limits();
        let rate = match self.unproven_until {
            Some(_) => limits.unproven_bytes_per_second,
            None => limits.bytes_per_second,
        };
        Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64)
    }
}
