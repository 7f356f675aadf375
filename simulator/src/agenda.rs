//! The virtual clock, which jumps from one appointment to the next.

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) struct Agenda<T> {
    now: Duration,
    /// Of two that are due together, the one that was made first goes first.
    appointments: BTreeMap<(Duration, u64), T>,
    made: u64,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self { now: Duration::ZERO, appointments: BTreeMap::new(), made: 0 }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn after(&mut self, delay: Duration, appointment: T) {
        self.made += 1;
        self.appointments.insert((self.now + delay, self.made), appointment);
    }

    /// Moves on to the next appointment, or to `limit` if that comes first.
    pub fn next(&mut self, limit: Duration) -> Option<T> {
        let next = self.appointments.first_entry().filter(|next| next.key().0 <= limit);
        self.now = next.as_ref().map_or(limit, |next| next.key().0);
        Some(next?.remove())
    }
}
