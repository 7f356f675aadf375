//! How a master describes a job.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Shortfall;
use crate::{BlobId, JobId, Money, Payload, PeerId, Spec, TimeAccount};

/// A job's line in a listing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobSummary {
    /// Its name.
    pub id: JobId,
    /// One line for people.
    pub title: String,
    /// The name of the token that submitted it, if one did.
    pub owner: Option<String>,
    /// Milliseconds since 1970 on its client's clock.
    pub submitted_ms: u64,
    /// How it stands.
    pub phase: Phase,
    /// How long it has run, if it is running or done.
    pub elapsed: Option<Duration>,
    /// Its used results so far, by peer.
    pub shares: Vec<Share>,
    /// Those of them that only seconded another.
    pub seconded: u64,
    /// The finished tasks that rest on strangers' word alone.
    pub unconfirmed: u64,
    /// The finished rows of a sweep whose programs failed.
    pub failed_rows: u64,
    /// The online strangers that could help with it if they were admitted.
    pub strangers: u64,
    /// The volunteers on whose word its result rests, and who have since been barred.
    pub discredited: Vec<String>,
    /// What its peers' time has cost.
    pub cost: Money,
    /// Whether it was cancelled because that reached its budget.
    pub is_over_budget: bool,
}

impl JobSummary {
    /// Its finished tasks.
    pub fn tasks(&self) -> u64 {
        let results = self.shares.iter().fold(0u64, |sum, share| sum.saturating_add(share.tasks));
        results.saturating_sub(self.seconded)
    }

    /// How much longer it will run at its pace so far.
    pub fn time_left(&self) -> Option<Duration> {
        let Phase::Running { fraction, waiting: None } = self.phase else { return None };
        let seconds = self.elapsed?.as_secs_f64() * (1.0 - fraction) / fraction;
        Duration::try_from_secs_f64(seconds).ok()
    }
}

/// How a job stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// It has not ended.
    Running {
        /// The finished part of its tree, from 0 to 1.
        fraction: f64,
        /// Why none of its tasks is being computed, if none is.
        waiting: Option<Waiting>,
    },
    /// Its prototype reported an error.
    Failed,
    /// Someone stopped it.
    Cancelled,
    /// It has a result.
    Done,
}

/// Why none of a running job's tasks is being computed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Waiting {
    /// No online peer takes tasks.
    #[error(
        "no online peer has a thread to compute with; resume a node, or start one with --threads 1 or more"
    )]
    NoThreads,
    /// Only volunteers take tasks, and the job is kept from them.
    #[error(
        "it is --nodes-only, and no online node has a thread; resume one, or start one with --threads 1 or more"
    )]
    NoNodeThreads,
    /// Too few peers may take its tasks.
    #[error("{0}")]
    TooFew(Shortfall),
    /// Other jobs have every thread.
    #[error("every thread is busy with other jobs; its turn comes when a task ends")]
    Turn,
    /// The nodes that hold a blob are offline.
    #[error("no online node has blob {0:.12}; start the nodes that are offline")]
    Blob(BlobId),
}

/// One peer's part in a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// The peer.
    pub peer: PeerId,
    /// What people call it.
    pub name: String,
    /// Whether it holds no key.
    pub is_volunteer: bool,
    /// Its results that were used, votes included.
    pub tasks: u64,
}

/// One job in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobDetails {
    /// How it stands.
    pub summary: JobSummary,
    /// What it was to do.
    pub spec: Arc<Spec>,
    /// Its result, if it is done.
    pub output: Option<Payload>,
    /// What went wrong, if it failed, with the name of the peer where it did.
    pub failure: Option<(crate::Failure, String)>,
    /// Where its time has gone under its last master, by peer's name, if it is running or done.
    pub accounts: Vec<(String, TimeAccount)>,
}

impl JobDetails {
    /// The calls of `compute` that were handed out.
    pub fn attempts(&self) -> u64 {
        self.accounts.iter().map(|&(_, account)| account).sum::<TimeAccount>().attempts
    }
}

/// A job's tree from the root down, in so few columns that its size does not depend on the job's.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    /// The names of the peers in it.
    pub peers: Vec<String>,
    /// What has not been opened has none.
    pub patches: Vec<Patch>,
}

/// A vertex, or one peer's part of a finished subtree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// 0 for the root.
    pub level: u8,
    /// Among [`SKETCH_COLUMNS`](crate::limits::SKETCH_COLUMNS).
    pub columns: Range<u16>,
    /// Who has computed it or is doing so, by place in [`Sketch::peers`].
    pub peer: Option<u32>,
    /// Whether it has its output.
    pub is_done: bool,
}
