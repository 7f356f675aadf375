//! Keeps a volunteer with many threads from saying more than its node will hear.

use taskgrove_protocol::limits::VOLUNTEER_FRAMES_PER_SECOND;

use crate::Instant;
use crate::time::REPORT;

/// A fifth of the limit, since a node that has stalled reads the words of some seconds at once.
const WORDS_PER_ROUND: usize =
    VOLUNTEER_FRAMES_PER_SECOND as usize / 5 * REPORT.as_millis() as usize / 1000;

/// Counts words in rounds of [`REPORT`].
#[derive(Default)]
pub(super) struct Pace {
    round_ends: Instant,
    said: usize,
}

impl Pace {
    /// Says what there is to say, unless this round has had its share.
    pub fn speak<T>(&mut self, now: Instant, words: impl FnOnce() -> Vec<T>) -> Vec<T> {
        if self.round_ends <= now {
            *self = Self { round_ends: now + REPORT, said: 0 };
        }
        let words = if self.silent_until().is_some() { Vec::new() } else { words() };
        self.said += words.len();
        words
    }

    pub fn silent_until(&self) -> Option<Instant> {
        (self.said >= WORDS_PER_ROUND).then_some(self.round_ends)
    }
}
