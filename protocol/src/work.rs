//! What a master and its workers say to each other about tasks and blobs.

use serde::{Deserialize, Serialize};

use crate::api::{Listed, Score};
use crate::{AttemptId, BlobId, JobId, Note, PeerId, Profile, Report, Task};

/// What a worker tells its master.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FromWorker {
    /// Begins the conversation. Any earlier lease of this peer is void.
    Register {
        /// How many tasks the worker computes at once.
        threads: u16,
        /// How many tasks the worker is willing to hold.
        credit: u32,
        /// What the worker says of its machine.
        profile: Profile,
    },
    /// Entries of the worker's peers file, for the master to keep trying.
    Listed(Vec<Listed>),
    /// Attempts that have ended.
    Reports(Vec<Report>),
    /// News of attempts that are running.
    Notes(Vec<Note>),
    /// Attempts that the worker gives back unstarted, since earlier ones take longer than expected.
    Returned(Vec<AttemptId>),
    /// Blobs that the worker has.
    Holding(Vec<BlobId>),
    /// Blobs that the worker has no more.
    Dropped(Vec<BlobId>),
    /// Blobs that tasks of these jobs are waiting for.
    Lacking(Vec<(JobId, BlobId)>),
    /// How many tasks the worker computes at once from now on. Its leases stand.
    Resized(u16),
}

/// What a master tells a worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FromMaster {
    /// Tasks to run, in this order.
    Grant(Vec<Task>),
    /// Attempts that are no longer wanted.
    Revoke(Vec<AttemptId>),
    /// The title of the job that a volunteer is about to work on.
    Title(String),
    /// A volunteer's points and rank.
    Score(Box<Score>),
    /// A blob to get.
    Fetch {
        /// The blob to get.
        blob: BlobId,
        /// Nodes that have the blob.
        holders: Vec<PeerId>,
    },
    /// Whether a volunteer is admitted. It is told on arriving, and at every change.
    Admitted(bool),
}
