//! The virtual clock, which jumps from one event to the next.

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) struct EventQueue<T> {
    now: Duration,
    /// Of two events that are due together, the one that was scheduled first goes first.
    queue: BTreeMap<(Duration, u64), T>,
    scheduled: u64,
}

impl<T> EventQueue<T> {
    pub fn new() -> Self {
        Self { now: Duration::ZERO, queue: BTreeMap::new(), scheduled: 0 }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn after(&mut self, delay: Duration, event: T) {
        self.scheduled += 1;
        self.queue.insert((self.now + delay, self.scheduled), event);
    }

    /// Moves on to the next event, or to `limit` if that comes first.
    pub fn next(&mut self, limit: Duration) -> Option<T> {
        let next = self.queue.first_entry().filter(|next| next.key().0 <= limit);
        self.now = next.as_ref().map_or(limit, |next| next.key().0);
        Some(next?.remove())
    }
}

/// When a state machine next wants to be woken. An event cannot be taken out of the queue, so this
/// tells the current wake-up from those that it has replaced.
#[derive(Default)]
pub(crate) struct Alarm(Option<Duration>);

impl Alarm {
    /// Returns whether the time has changed, and so needs an event of its own.
    pub fn set(&mut self, at: Option<Duration>) -> bool {
        std::mem::replace(&mut self.0, at) != at
    }

    /// Whether the alarm is due, which also clears it.
    pub fn take_due(&mut self, now: Duration) -> bool {
        self.0.take_if(|at| *at <= now).is_some()
    }
}
