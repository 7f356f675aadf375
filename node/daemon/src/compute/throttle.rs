//! Holds a thread to a share of its core, for machines that people are also using.

use std::time::{Duration, Instant};

use taskgrove_machine::platform;

/// Shorter rests are saved up, since a sleep costs more than it would save.
const SHORTEST_REST: Duration = Duration::from_millis(2);

/// How much unused time a thread may catch up on, which makes up for sleeps that overrun.
const SLACK: Duration = Duration::from_millis(10);

pub(super) struct Throttle {
    percent: u8,
    /// The thread's CPU time at the last look.
    used: Duration,
    /// When the work so far is paid for.
    paid: Instant,
}

impl Throttle {
    /// A throttle for the calling thread.
    pub fn new(percent: u8) -> Self {
        Self { percent, used: platform::thread_cpu_time(), paid: Instant::now() }
    }

    /// Adds the work since the last call, and returns the rest that is owed.
    pub fn charge(&mut self) -> Duration {
        match self.percent {
            100.. => Duration::ZERO,
            _ => self.charge_at(Instant::now(), platform::thread_cpu_time()),
        }
    }

    fn charge_at(&mut self, now: Instant, used: Duration) -> Duration {
        let work = used.saturating_sub(std::mem::replace(&mut self.used, used));
        let earliest_start = now.checked_sub(work + SLACK).unwrap_or(now);
        self.paid = self.paid.max(earliest_start) + work * 100 / u32::from(self.percent);
        Some(self.paid - now).filter(|rest| *rest >= SHORTEST_REST).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_share_makes_work_take_four_times_as_long() {
        let start = Instant::now();
        let mut throttle = Throttle { percent: 25, used: Duration::ZERO, paid: start };
        let (mut now, step) = (start, Duration::from_micros(250));
        for steps in 1..=4000 {
            now += step;
            now += throttle.charge_at(now, step * steps);
        }
        assert!((now - start).abs_diff(Duration::from_secs(4)) <= SHORTEST_REST);
    }
}
