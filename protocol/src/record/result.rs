//! The records of what has been computed within a job.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{BlobId, CallKind, JobId, Path, Payload, PeerId, Provenance, Split};

/// An accepted result. It stands for everything that was computed below it on the way there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskResult {
    /// Its job.
    pub job: JobId,
    /// Its vertex.
    pub path: Path,
    /// How far the vertex has come.
    pub progress: TaskProgress,
    /// Whose results it rests on.
    pub tally: Tally,
    /// How far they were checked, and those that its input was made from.
    #[serde(default, rename = "grounds")]
    pub provenance: Provenance,
    /// How long the job had run by then, which lets a later master go on counting.
    pub age: Duration,
}

impl TaskResult {
    /// The blobs that it speaks of.
    pub fn blobs(&self) -> Vec<BlobId> {
        match &self.progress {
            TaskProgress::Again { split, .. } => split.blobs().collect(),
            TaskProgress::Saved { checkpoint: payload, .. } | TaskProgress::Done(payload) => {
                payload.blobs.clone()
            }
        }
    }
}

/// How far a vertex has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskProgress {
    /// Its `compute` has saved a checkpoint.
    Saved {
        /// Grows with each.
        serial: u64,
        /// What a later attempt resumes from.
        checkpoint: Payload,
        /// The only peer that may, if its word does not stand alone.
        #[serde(default)]
        owner: Option<PeerId>,
    },
    /// `merge` split it again.
    Again {
        /// The round of these children.
        round: u32,
        /// The children.
        split: Arc<Split>,
    },
    /// It has its output.
    Done(Payload),
}

impl TaskProgress {
    /// Of two steps at one vertex, the one of greater rank has come further.
    pub fn rank(&self) -> (u8, u64) {
        match *self {
            Self::Saved { serial, .. } => (0, serial),
            Self::Again { round, .. } => (1, round.into()),
            Self::Done(_) => (2, 0),
        }
    }

    /// Whether the work of the vertex's `round` lies behind it.
    pub fn is_past(&self, round: u32) -> bool {
        match self {
            Self::Saved { .. } => false,
            Self::Again { round: now, .. } => *now > round,
            Self::Done(_) => true,
        }
    }
}

/// What became of one call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallRecord {
    /// Its job.
    pub job: JobId,
    /// Its vertex.
    pub path: Path,
    /// Its function.
    pub call: CallKind,
    /// Who ran it.
    pub peer: PeerId,
    /// How long that took.
    pub took: Duration,
    /// Its output, if it is a task of a job that keeps its history.
    pub output: Option<Payload>,
    /// What it logged.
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
