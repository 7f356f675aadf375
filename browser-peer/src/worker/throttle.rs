//! Holds a Worker to a share of its core: after working, it rests for a multiple of that time.

use std::time::Duration;

use taskgrove_cluster::Instant;

/// Shorter rests are saved up, since a browser stretches a timer to this length.
const SHORTEST_REST: Duration = Duration::from_millis(4);

/// How much unused time a Worker may catch up on, which makes up for rests that overrun.
const SLACK: Duration = Duration::from_millis(10);

pub struct Throttle {
    pub percent: u8,
    /// When the work so far is paid for.
    paid: Instant,
}

impl Default for Throttle {
    fn default() -> Self {
        Self::new(100)
    }
}

impl Throttle {
    pub fn new(percent: u8) -> Self {
        Self { percent: percent.max(1), paid: Instant::default() }
    }

    pub fn charge(&mut self, start: Instant, end: Instant) {
        let earliest = Instant(start.0.saturating_sub(SLACK));
        self.paid = self.paid.max(earliest) + (end - start) * 100 / u32::from(self.percent);
    }

    pub fn owed(&self, now: Instant) -> Option<Duration> {
        let rest = self.paid - now;
        (self.percent < 100 && rest >= SHORTEST_REST).then_some(rest)
    }
}
