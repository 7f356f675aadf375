//! The records of where a job's time went.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{CallKind, JobId, Path, PeerId};

/// Where a job's time went on one peer. Waits that overlap count once.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimeAccount {
    /// The calls of `compute` that the peer was given.
    pub attempts: u64,
    /// The time in `divide`, over all threads.
    pub dividing: Duration,
    /// The time in which a call was ready, and the peer ran none of the job's.
    pub queueing: Duration,
    /// The time in which calls, their blobs or their results were on the way.
    pub transfer: Duration,
    /// The time in `compute`, over all threads.
    pub computing: Duration,
    /// The time in `merge`, over all threads.
    pub merging: Duration,
}

impl std::iter::Sum for TimeAccount {
    fn sum<I: Iterator<Item = Self>>(accounts: I) -> Self {
        accounts.fold(Self::default(), |a, b| Self {
            attempts: a.attempts.saturating_add(b.attempts),
            dividing: a.dividing.saturating_add(b.dividing),
            queueing: a.queueing.saturating_add(b.queueing),
            transfer: a.transfer.saturating_add(b.transfer),
            computing: a.computing.saturating_add(b.computing),
            merging: a.merging.saturating_add(b.merging),
        })
    }
}

/// A stretch of a job's timeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// The job that the timeline belongs to.
    pub job: JobId,
    /// The job's age when the stretch was closed, which tells it from the others.
    pub until: Duration,
    /// The calls that each peer answered in the stretch.
    pub spans: Vec<(PeerId, Vec<Span>)>,
}

/// One answered call. Times are on the master's clock, from the job's start.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The vertex at which the call was made.
    pub path: Path,
    /// The function that was called.
    pub call: CallKind,
    /// When the call began, taking the ways there and back to be equally long.
    pub began: Duration,
    /// How long the call ran.
    pub took: Duration,
    /// How long the call had waited on the peer.
    pub queued: Duration,
    /// How long the call and its result were on the way.
    pub transfer: Duration,
}
