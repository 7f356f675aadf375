//! What a cluster remembers. Records are copied between nodes and written to disk.
//!
//! Stored records name their fields and variants, so a new field needs `#[serde(default)]` and a
//! name must never change. A stored [`Key`] goes by position, so its variants are only appended.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::volunteer::{Gateway, Guest, Invitation};
use crate::{BlobId, CallKind, JobId, Limits, Path, Payload, PeerId, Prototype, Split, Version};

/// One fact. Two records with the same [`Key`] merge without conflict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// How far elections have come.
    Era(Era),
    /// A node.
    Member(Member),
    /// A job.
    Job(Job),
    /// An accepted result within a job.
    Step(Step),
    /// A call's line in its job's history.
    Row(Row),
    /// A prototype that is kept by name.
    Version(Version),
    /// What the operator has decided about volunteers.
    Invitation(Invitation),
    /// A volunteer's name.
    Guest(Guest),
}

/// What a [`Record`] is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    /// See [`Era`].
    Era,
    /// See [`Member`].
    Member(PeerId),
    /// See [`Job`].
    Job(JobId),
    /// See [`Step`].
    Step(JobId, Path),
    /// See [`Row`].
    Row(JobId, Path, CallKind),
    /// See [`Version`].
    Version(String, BlobId),
    /// See [`Invitation`].
    Invitation,
    /// See [`Guest`].
    Guest(PeerId),
}

impl Record {
    /// What it is about.
    pub fn key(&self) -> Key {
        match self {
            Self::Era(_) => Key::Era,
            Self::Invitation(_) => Key::Invitation,
            Self::Guest(guest) => Key::Guest(guest.id),
            Self::Member(member) => Key::Member(member.id),
            Self::Job(job) => Key::Job(job.id),
            Self::Step(step) => Key::Step(step.job, step.path.clone()),
            Self::Row(row) => Key::Row(row.job, row.path.clone(), row.call),
            Self::Version(version) => Key::Version(version.name.clone(), version.prototype.hash()),
        }
    }

    /// The blobs that must be kept for as long as this record is.
    pub fn blobs(&self) -> Vec<BlobId> {
        match self {
            Self::Era(_)
            | Self::Member(_)
            | Self::Row(_)
            | Self::Invitation(_)
            | Self::Guest(_) => Vec::new(),
            Self::Job(job) => job.blobs(),
            Self::Step(step) => step.blobs(),
            Self::Version(version) => version.prototype.blobs().collect(),
        }
    }
}

/// Two counters that only grow.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Era {
    /// The highest term that any master has claimed.
    pub term: u64,
    /// How often a person has chosen the master.
    pub presses: u64,
}

/// A node, as it describes itself. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    /// Its identity.
    pub id: PeerId,
    /// Grows whenever the rest changes.
    pub version: u64,
    /// What people call it.
    pub name: String,
    /// How many tasks it computes at once.
    pub threads: u16,
    /// Where other nodes have seen it.
    pub addresses: Vec<SocketAddr>,
    /// Where volunteers can join through it.
    pub gateway: Option<Gateway>,
    /// The TCP port of its join page.
    pub page_port: Option<u16>,
}

/// A job and how it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Its name.
    pub id: JobId,
    /// Milliseconds since 1970 on the client's clock. It only orders listings and tombstones.
    pub submitted_ms: u64,
    /// What to do. A deleted job has none.
    pub spec: Option<Arc<Spec>>,
    /// How it stands.
    pub state: JobState,
}

impl Job {
    fn blobs(&self) -> Vec<BlobId> {
        let mut blobs: Vec<_> = self.spec.iter().flat_map(|spec| spec.blobs()).collect();
        if let JobState::Done(finished) = &self.state {
            blobs.extend(&finished.output.blobs);
        }
        blobs
    }
}

/// What a job is to do. It never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    /// One line for people.
    pub title: String,
    /// The command that made it, which tells a client how to show its result.
    pub command: String,
    /// The root's code.
    pub prototype: Prototype,
    /// The root's input.
    pub input: Payload,
    /// What each call may use.
    pub limits: Limits,
    /// Whether to keep a [`Row`] for each task, and not only for calls that log.
    pub history: bool,
    /// Whether the other tasks are to finish before a failure ends the job.
    pub keep_going: bool,
    /// Whether it is kept from volunteers, who would see its code and their tasks' inputs.
    pub nodes_only: bool,
    /// An attempt that takes longer than this is also given to another peer.
    pub reassign_after: Duration,
}

impl Spec {
    /// A job with the default options.
    pub fn new(title: String, prototype: Prototype, input: Payload) -> Self {
        Self {
            title,
            command: String::new(),
            prototype,
            input,
            limits: Limits::default(),
            history: false,
            keep_going: false,
            nodes_only: false,
            reassign_after: Self::REASSIGN_AFTER,
        }
    }

    /// The default of [`Self::reassign_after`].
    pub const REASSIGN_AFTER: Duration = Duration::from_secs(600);

    /// The blobs that the job cannot start without.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.prototype.blobs().chain(self.input.blobs.iter().copied())
    }
}

/// How a job stands. Of two states the greater wins, so the order of the variants is a rule.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum JobState {
    /// It has not ended. It may be waiting for a peer or a blob.
    Running,
    /// Its prototype reported an error.
    Failed(Box<Failure>),
    /// Someone stopped it.
    Cancelled,
    /// It has a result.
    Done(Box<Finished>),
    /// Only its id is remembered.
    Deleted,
}

/// Why a job failed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong.
    pub message: String,
    /// The vertex at fault.
    pub path: Path,
    /// The function at fault.
    pub call: CallKind,
    /// Its input, unless it was merging.
    pub input: Option<Payload>,
    /// Who ran it.
    pub peer: PeerId,
    /// What it logged.
    pub log: String,
    /// How many calls failed, this one included.
    pub count: u32,
}

/// A job's result.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finished {
    /// The time from the job's acceptance to its last merge.
    pub took: Duration,
    /// The root's output.
    pub output: Payload,
    /// Whose results it rests on.
    pub tally: Tally,
}

/// An accepted result. It stands for everything that was computed below it on the way there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Its job.
    pub job: JobId,
    /// Its vertex.
    pub path: Path,
    /// How far the vertex has come.
    pub progress: Progress,
    /// Whose results it rests on.
    pub tally: Tally,
    /// How long the job had run by then, which lets a later master go on counting.
    pub age: Duration,
}

impl Step {
    /// The blobs that it speaks of.
    pub fn blobs(&self) -> Vec<BlobId> {
        match &self.progress {
            Progress::Again { split, .. } => split.blobs().collect(),
            Progress::Saved { checkpoint: payload, .. } | Progress::Done(payload) => {
                payload.blobs.clone()
            }
        }
    }
}

/// How far a vertex has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// Its `compute` has saved a checkpoint.
    Saved {
        /// Grows with each.
        serial: u64,
        /// What a later attempt resumes from.
        checkpoint: Payload,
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

impl Progress {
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
pub struct Row {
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

    /// Counts `other`'s results too.
    pub fn add(&mut self, other: &Self) {
        for (peer, tasks) in other.iter() {
            match self.0.binary_search_by_key(&peer, |entry| entry.0) {
                Ok(at) => self.0[at].1 = self.0[at].1.saturating_add(tasks),
                Err(at) => self.0.insert(at, (peer, tasks)),
            }
        }
    }

    /// Each peer with its count.
    pub fn iter(&self) -> impl Iterator<Item = (PeerId, u64)> {
        self.0.iter().copied()
    }
}
