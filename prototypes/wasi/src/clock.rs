//! A clock and random bytes that follow from the row. Published experiments depend on their bits.

use taskgrove_program::ProgramRow;

use crate::memory::number;

/// 2000-01-01, in seconds since 1970.
const FIRST_START: u64 = 946_684_800;
/// Rows start at one of so many seconds, all of which fit a 32-bit `time_t`.
const STARTS: u64 = 1 << 30;
/// It is odd, so no two rows have one start, and large, so that neighbours' seeds look unrelated.
const STRIDE: u64 = 0x9e37_79b9;

/// How far each look moves the clock on, so that a program which waits for it gets there.
pub const TICK_NANOSECONDS: u64 = 1000;

const REAL_TIME: u64 = 0;

pub struct Clock {
    /// When the run began, in nanoseconds since 1970.
    pub start: u64,
    elapsed: u64,
}

impl Clock {
    pub fn new(row: &ProgramRow) -> Self {
        let shift = number(
            &blake3::hash(&serde_json::to_vec(&row.env).unwrap_or_default()).as_bytes()[..4],
        );
        let second =
            (row.number.unwrap_or(0) as u64).wrapping_mul(STRIDE).wrapping_add(shift) % STARTS;
        Self { start: (FIRST_START + second) * 1_000_000_000, elapsed: 0 }
    }

    /// The time of the clock with this id. All but the real one start at 0.
    pub fn read(&mut self, id: u64) -> u64 {
        self.sleep(TICK_NANOSECONDS);
        self.elapsed.saturating_add(if id == REAL_TIME { self.start } else { 0 })
    }

    pub fn sleep(&mut self, nanoseconds: u64) {
        self.elapsed = self.elapsed.saturating_add(nanoseconds);
    }
}

pub fn random_bytes(row: &ProgramRow) -> blake3::OutputReader {
    let seed = (row.number, row.command.get(1..), &row.env, &row.fills);
    let mut hasher = blake3::Hasher::new_derive_key("taskgrove wasi random bytes");
    hasher.update(&serde_json::to_vec(&seed).unwrap_or_default()).finalize_xof()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_two_rows_start_in_the_same_second() {
        let start = |number| {
            Clock::new(&ProgramRow { number: Some(number), ..ProgramRow::default() }).start
        };
        let seconds: BTreeSet<_> =
            (1..=100_000).map(|number| start(number) / 1_000_000_000).collect();
        assert_eq!(seconds.len(), 100_000);
        assert!(seconds.last().is_some_and(|&last| last <= i32::MAX as u64));
    }
}
