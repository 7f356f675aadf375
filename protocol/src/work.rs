//! What a master and its workers say to each other about tasks and blobs.

use serde::{Deserialize, Serialize};

use crate::api::{Listed, Score};
use crate::{
    AttemptId, BlobId, Body, Call, JobId, Note, Path, PeerId, Printed, Profile, Report, Resources,
    Task, frame,
};

/// What a worker tells its master.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FromWorker {
    /// Begins the conversation.
    Register(Box<Registration>),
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
    /// What a running call of a session has printed.
    Printed(AttemptId, Printed),
}

/// What a worker tells a master that is new to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    /// How many tasks the worker computes at once.
    pub threads: u16,
    /// How many tasks the worker is willing to hold.
    pub credit: u32,
    /// What the worker says of its machine.
    pub profile: Profile,
    /// A number that a node draws when it starts. Only a worker that has one keeps its reports.
    pub boot: Option<u64>,
    /// What the worker still has from earlier masters. Any other lease of this peer is void.
    pub held: Vec<HeldAttempt>,
}

/// An attempt that is running, or whose report is about to follow. The master adopts or revokes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldAttempt {
    /// The lease that an earlier master gave.
    pub attempt: AttemptId,
    /// The job that the task serves.
    pub job: JobId,
    /// The task's place in the job's tree.
    pub path: Path,
    /// See [`Self::digest`].
    pub digest: BlobId,
    /// What is set aside for the task while it runs.
    pub resources: Resources,
    /// Whether the attempt has ended without an output that would stand.
    pub has_failed: bool,
}

impl HeldAttempt {
    /// Describes the attempt at `task`, as one that has not failed.
    pub fn of(task: &Task) -> Self {
        let Task { attempt, job, resources, .. } = *task;
        let digest = Self::digest(&task.body, &task.call);
        Self { attempt, job, path: task.path.clone(), digest, resources, has_failed: false }
    }

    /// A hash of what a task computes. Its path does not tell that, once results that its input was
    /// made from have been dropped.
    pub fn digest(body: &Body, call: &Call) -> BlobId {
        BlobId::of(&frame::encode(&(body, call)))
    }
}

/// What a master tells a worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FromMaster {
    /// Tasks to run, in this order.
    Grant(Vec<Task>),
    /// Attempts that are no longer wanted, or whose reports need be kept no longer.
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
    /// Blobs of a deleted job. The node removes those that it has no other use for.
    Discard(Vec<BlobId>),
}
