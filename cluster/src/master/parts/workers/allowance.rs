//! How much a peer may hold.

use std::time::Duration;

use taskgrove_protocol::Batch;
use taskgrove_protocol::limits::{CREDIT_BYTES, LOOKAHEAD_TASKS, VOLUNTEER_CREDIT_BYTES};

use super::state::WorkerState;
use crate::Instant;
use crate::time::{LOOKAHEAD, VOLUNTEER_LOOKAHEAD};

/// A volunteer is trusted with work for this part of the time that it has stayed so far.
const STAY_PER_LOOKAHEAD: u32 = 50;

/// The seconds of [`Batch::Exponential`] and [`Batch::Saturating`].
const DOUBLING: u64 = 5;
const HALF_WAY: u64 = 10;

/// The most that all of a peer's threads together may hold.
pub struct Allowance {
    pub tasks: usize,
    pub bytes: usize,
    pub time: Duration,
}

impl Allowance {
    /// Most volunteers stay for seconds, and what one holds when it leaves is delayed.
    pub fn new(now: Instant, batch: Batch, worker: &WorkerState) -> Self {
        let (stay, threads) =
            (worker.volunteer.as_ref().map(|_| now - worker.since), worker.threads.max(1));
        let bytes = if stay.is_some() { VOLUNTEER_CREDIT_BYTES } else { CREDIT_BYTES };
        let most = Self { tasks: worker.credit, bytes, time: Duration::MAX };
        match batch {
            Batch::Auto => {
                let earned = stay.unwrap_or_default() / STAY_PER_LOOKAHEAD;
                let time = earned.clamp(LOOKAHEAD, VOLUNTEER_LOOKAHEAD) * threads as u32;
                Self { time, tasks: most.tasks.min(LOOKAHEAD_TASKS * threads), bytes }
            }
            Batch::Bytes(budget) => Self { bytes: bytes.min(budget as usize), ..most },
            Batch::Count(cap)
            | Batch::Linear(cap)
            | Batch::Exponential(cap)
            | Batch::Saturating(cap) => {
                let each = stay.map_or(cap.into(), |stay| count(batch, stay.as_secs()));
                let each = each.min(cap.into()).max(1) as usize;
                Self { tasks: most.tasks.min(each.saturating_mul(threads)), ..most }
            }
        }
    }
}

/// How many tasks each thread may hold after a stay of this many `seconds`, before any cap.
fn count(batch: Batch, seconds: u64) -> u64 {
    match batch {
        Batch::Linear(_) => 1 + seconds,
        Batch::Exponential(_) => 1 << (seconds / DOUBLING).min(32),
        Batch::Saturating(cap) => u64::from(cap) * seconds / (seconds + HALF_WAY),
        Batch::Auto | Batch::Count(_) | Batch::Bytes(_) => u64::MAX,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_with_a_stay() {
        let counts = |batch| [0, 10, 30].map(|seconds| count(batch, seconds));
        assert_eq!(counts(Batch::Linear(100)), [1, 11, 31]);
        assert_eq!(counts(Batch::Exponential(100)), [1, 4, 64]);
        assert_eq!(counts(Batch::Saturating(100)), [0, 50, 75]);
    }
}
