//! How a master describes a job.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Shortfall;
use crate::{BlobId, JobId, Money, Path, Payload, PeerId, Spec, TimeAccount};

/// A job's line in a listing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobSummary {
    /// The job's id.
    pub id: JobId,
    /// One line that describes the job to people.
    pub title: String,
    /// The name of the token that submitted the job, if one did.
    pub owner: Option<String>,
    /// Who submitted the job, if that is known: a token, or a login.
    pub user: Option<String>,
    /// See [`SchedulingOptions::priority`](crate::SchedulingOptions::priority).
    pub priority: i16,
    /// The names of the nodes that the job keeps off, each with what went wrong there.
    pub avoided: Vec<(String, String)>,
    /// When the job was submitted, in milliseconds since 1970 on its client's clock.
    pub submitted_ms: u64,
    /// How the job stands.
    pub phase: Phase,
    /// How long the job has run, if it is running or done.
    pub elapsed: Option<Duration>,
    /// The job's used results so far, by peer.
    pub shares: Vec<Share>,
    /// How many of the results in [`Self::shares`] only seconded another.
    pub seconded: u64,
    /// The finished tasks that rest on strangers' word alone.
    pub unconfirmed: u64,
    /// How many rows the job has, if it is a sweep.
    pub rows: Option<u64>,
    /// The tasks that peers hold now.
    pub running: u64,
    /// The finished rows of a sweep whose programs failed.
    pub failed_rows: u64,
    /// The rows that have failed, but may yet be tried on another node.
    pub held_failures: u64,
    /// The online strangers that could help with the job if they were admitted.
    pub strangers: u64,
    /// The volunteers on whose word the job's result rests, and who have since been barred.
    pub discredited: Vec<String>,
    /// What the peers' time on the job has cost.
    pub cost: Money,
    /// Whether the job was cancelled because its cost reached its budget.
    pub is_over_budget: bool,
}

impl JobSummary {
    /// The job's finished tasks.
    pub fn tasks(&self) -> u64 {
        let results = self.shares.iter().fold(0u64, |sum, share| sum.saturating_add(share.tasks));
        results.saturating_sub(self.seconded)
    }

    /// How much longer the job will run at its pace so far.
    pub fn time_left(&self) -> Option<Duration> {
        let Phase::Running { fraction, waiting: None } = self.phase else { return None };
        let seconds = self.elapsed?.as_secs_f64() * (1.0 - fraction) / fraction;
        Duration::try_from_secs_f64(seconds).ok()
    }
}

/// How a job stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// The job has not ended.
    Running {
        /// The finished part of the job's tree, from 0 to 1.
        fraction: f64,
        /// Why none of the job's tasks is being computed, if none is.
        waiting: Option<Waiting>,
    },
    /// The job's prototype reported an error.
    Failed,
    /// Someone stopped the job.
    Cancelled,
    /// The job has a result.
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
        "it runs only on nodes, and no online node has a thread; resume a node, or start one with --threads 1 or more"
    )]
    NoNodeThreads,
    /// Too few peers may take the job's tasks.
    #[error("{0}")]
    TooFew(Shortfall),
    /// Other jobs have every thread.
    #[error("every thread is busy with other jobs; its turn comes when a task ends")]
    Turn,
    /// The nodes that hold a blob are offline.
    #[error("no online node has blob {0:.12}; start the nodes that are offline")]
    Blob(BlobId),
    /// The nodes that hold what a finished task has made are offline.
    #[error(
        "no online node has blob {0:.12}, which the job has made; it is computed again unless one comes back soon"
    )]
    LostResult(BlobId),
    /// Nodes that have gone silent may still be running the job's rows.
    #[error(
        "a node has gone silent, and may still be running its rows; they start elsewhere within a minute"
    )]
    SilentNode,
}

/// One peer's part in a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// The peer's id.
    pub peer: PeerId,
    /// What people call the peer.
    pub name: String,
    /// Whether the peer holds no key.
    pub is_volunteer: bool,
    /// The peer's results that were used, votes included.
    pub tasks: u64,
}

/// One job in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobDetails {
    /// How the job stands.
    pub summary: JobSummary,
    /// What the job was to do.
    pub spec: Arc<Spec>,
    /// The job's result, if it is done.
    pub output: Option<Payload>,
    /// What went wrong, if the job failed, with the name of the peer where it did.
    pub failure: Option<(crate::Failure, String)>,
    /// Where the job's time has gone under its last master, by peer's name, if it is running or
    /// done.
    pub accounts: Vec<(String, TimeAccount)>,
    /// The path and the output of the first row to fail under this master, while the job runs. The
    /// row may yet succeed elsewhere.
    pub first_failed_row: Option<(Path, Payload)>,
}

/// An attempt at a row that has no result yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowAttempt {
    /// The row's place in the job's tree.
    pub path: Path,
    /// The name of the attempt's node.
    pub peer: String,
    /// How the attempt stands.
    pub state: AttemptState,
}

/// How a [`RowAttempt`] stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttemptState {
    /// The program runs on the node at this address, which a node that is embedded in a command lacks.
    Running(Option<SocketAddr>),
    /// The program has failed with this output, and it is not yet known whether its node is at fault.
    Failed(Payload),
}

impl JobDetails {
    /// Whether the job has not ended.
    pub fn is_running(&self) -> bool {
        matches!(self.summary.phase, Phase::Running { .. })
    }

    /// The calls of `compute` that were handed out.
    pub fn attempts(&self) -> u64 {
        self.accounts.iter().map(|&(_, account)| account).sum::<TimeAccount>().attempts
    }
}

/// A job's tree from the root down, in so few columns that its size does not depend on the job's.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    /// The names of the peers that appear in the sketch.
    pub peers: Vec<String>,
    /// The vertices that have been opened, and the finished subtrees.
    pub patches: Vec<Patch>,
}

/// A vertex, or one peer's part of a finished subtree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// The depth in the tree, which is 0 for the root.
    pub level: u8,
    /// The columns that the patch covers, of [`SKETCH_COLUMNS`](crate::limits::SKETCH_COLUMNS).
    pub columns: Range<u16>,
    /// Who has computed the vertex or is doing so, by place in [`Sketch::peers`].
    pub peer: Option<u32>,
    /// Whether the vertex has its output.
    pub is_done: bool,
}
