//! The records of what has been computed within a job.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AttemptId, BlobId, CallKind, Edge, JobId, Path, Payload, PeerId, Provenance, Split};

/// An accepted result. It stands for everything that was computed below it on the way there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskResult {
    /// The job that the result belongs to.
    pub job: JobId,
    /// The vertex that the result belongs to.
    pub path: Path,
    /// How far the vertex has come.
    pub progress: TaskProgress,
    /// Whose results this one rests on.
    pub tally: Tally,
    /// How far the results behind this one were checked, and those that its input was made from.
    #[serde(default, rename = "grounds")]
    pub provenance: Provenance,
    /// How long the job had run by then, which lets a later master go on counting.
    pub age: Duration,
}

impl TaskResult {
    /// The blobs that the result speaks of.
    pub fn blobs(&self) -> Vec<BlobId> {
        match &self.progress {
            TaskProgress::Again { split, .. } => split.blobs().collect(),
            TaskProgress::Tried(_) | TaskProgress::Freed(_) => Vec::new(),
            TaskProgress::Saved { checkpoint: payload, .. } | TaskProgress::Done(payload) => {
                payload.blobs.clone()
            }
        }
    }
}

/// How far a vertex has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskProgress {
    /// The vertex's `compute` has saved a checkpoint.
    Saved {
        /// Grows with each checkpoint.
        serial: u64,
        /// What a later attempt resumes from.
        checkpoint: Payload,
        /// The only peer that may resume from the checkpoint, if that peer's word does not stand
        /// alone.
        #[serde(default)]
        owner: Option<PeerId>,
    },
    /// `merge` split the vertex again.
    Again {
        /// The round of these children.
        round: u32,
        /// The new children, and the state for their `merge`.
        split: Arc<Split>,
    },
    /// The vertex has its output.
    Done(Payload),
    /// The vertex is an impure task that has been started, and has no output yet.
    Tried(Attempts),
    /// The vertex is the root of a session, whose client has no more use for the children at these
    /// places. The ranges are in order, and apart.
    Freed(Vec<Range<u32>>),
}

/// What has come of the attempts at an impure task.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    /// Grows with each change.
    pub serial: u64,
    /// The node that may be running the task, and that node's [boot](crate::Registration::boot).
    pub running_on: Option<(PeerId, u64)>,
    /// How many nodes have died while they held the task.
    pub deaths: u8,
    /// How many of the job's retries the task has used.
    pub retries: u8,
    /// The failed attempt that the latest retry follows. Its report must not count again.
    pub retried: Option<AttemptId>,
    /// Whether the task may have killed a node, and so is to have the next one to itself.
    pub is_suspect: bool,
}

impl TaskProgress {
    /// Of two results at one vertex, the one of greater rank has come further.
    pub fn rank(&self) -> (u8, u64) {
        match *self {
            Self::Saved { serial, .. } | Self::Tried(Attempts { serial, .. }) => (0, serial),
            Self::Again { round, .. } => (1, round.into()),
            Self::Freed(ref places) => (1, places.iter().map(|it| it.len() as u64).sum()),
            Self::Done(_) => (2, 0),
        }
    }

    /// Whether this is only news of a leaf that has yet to end.
    pub fn is_interim(&self) -> bool {
        matches!(self, Self::Saved { .. } | Self::Tried(_))
    }

    /// Whether the vertex is past the work of this `round`.
    pub fn is_past(&self, round: u32) -> bool {
        match self {
            Self::Saved { .. } | Self::Tried(_) | Self::Freed(_) => false,
            Self::Again { round: now, .. } => *now > round,
            Self::Done(_) => true,
        }
    }

    /// Whether the vertex has no more use for the child at `edge`.
    pub fn supersedes(&self, edge: Edge) -> bool {
        let Self::Freed(places) = self else { return self.is_past(edge.round) };
        let next = places.get(places.partition_point(|it| it.end <= edge.index));
        next.is_some_and(|it| it.contains(&edge.index))
    }
}

/// What became of one call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallRecord {
    /// The job that the call belongs to.
    pub job: JobId,
    /// The vertex at which the call was made.
    pub path: Path,
    /// The function that was called.
    pub call: CallKind,
    /// Who ran the call.
    pub peer: PeerId,
    /// How long the call took.
    pub took: Duration,
    /// The call's output, if it is a task of a job that keeps its history.
    pub output: Option<Payload>,
    /// What the call logged.
    pub log: String,
}

/// How many used results each peer computed.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tally(Vec<(PeerId, u64)>);

impl Tally {
    /// One result, by `peer`.
    pub fn one(peer: PeerId) -> Self {
        Self(vec![(peer, 1)])
    }

    /// Each peer with its count.
    pub fn iter(&self) -> impl Iterator<Item = (PeerId, u64)> {
        self.0.iter().copied()
    }
}

impl FromIterator<(PeerId, u64)> for Tally {
    fn from_iter<I: IntoIterator<Item = (PeerId, u64)>>(counts: I) -> Self {
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(peer, _)| peer);
        counts.dedup_by(|next, first| {
            let is_same = next.0 == first.0;
            first.1 = first.1.saturating_add(if is_same { next.1 } else { 0 });
            is_same
        });
        counts.shrink_to_fit();
        Self(counts)
    }
}
