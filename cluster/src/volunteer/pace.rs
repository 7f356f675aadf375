//! Keeps a volunteer with many threads from saying more than its node will hear.

use taskgrove_protocol::limits::VOLUNTEER_FRAMES_PER_SECOND;

use crate::Instant;
use crate::time::REPORT;

/// A fifth of the limit, since a node that has stalled reads the messages of some seconds at once.
const MESSAGES_PER_ROUND: usize =
    VOLUNTEER_FRAMES_PER_SECOND as usize / 5 * REPORT.as_millis() as usize / 1000;

/// Counts messages in rounds of [`REPORT`].
#[derive(Default)]
pub(super) struct Pace {
    round_ends: Instant,
    said: usize,
}

impl Pace {
    /// Returns the messages that are due, unless this round has had its share.
    pub fn poll<T>(&mut self, now: Instant, messages: impl FnOnce() -> Vec<T>) -> Vec<T> {
        if self.round_ends <= now {
            *self = Self { round_ends: now + REPORT, said: 0 };
        }
        let messages = if self.silent_until().is_some() { Vec::new() } else { messages() };
        self.said += messages.len();
        messages
    }

    pub fn silent_until(&self) -> Option<Instant> {
        (self.said >= MESSAGES_PER_ROUND).then_some(self.round_ends)
    }
}
