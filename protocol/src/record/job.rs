//! The record of a job: what it is to do, and how it ended.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::limits::REPLICAS;
use crate::{
    Audience, BlobId, Body, CallKind, Criterion, Invalidations, JobId, Limits, Money, Needs, Path,
    Payload, PeerId, Prototype, Provenance, Resources, SchedulingOptions, Tally, TimeAccount,
};

/// A job and how it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The job's id.
    pub id: JobId,
    /// When the job was submitted, in milliseconds since 1970 on the client's clock. This only
    /// orders listings and tombstones.
    pub submitted_ms: u64,
    /// What to do. A deleted job has none.
    pub spec: Option<Arc<Spec>>,
    /// How the job stands.
    pub state: JobState,
    /// The results that the job has had to give up, because of volunteers.
    #[serde(default, rename = "misgivings")]
    pub invalidations: Invalidations,
    /// What the job has cost. While it runs, this is some seconds behind.
    #[serde(default)]
    pub spent: Money,
    /// The nodes that the job keeps off, each with what went wrong there.
    #[serde(default)]
    pub avoided: Vec<(PeerId, String)>,
}

impl Job {
    /// A job that nothing has happened to yet.
    pub fn new(id: JobId, submitted_ms: u64, spec: Option<Arc<Spec>>, state: JobState) -> Self {
        Self {
            id,
            submitted_ms,
            spec,
            state,
            invalidations: Invalidations::default(),
            spent: Money::ZERO,
            avoided: Vec::new(),
        }
    }

    /// The blobs of the job's specification and its result.
    pub fn blobs(&self) -> Vec<BlobId> {
        let mut blobs: Vec<_> = self.spec.iter().flat_map(|spec| spec.blobs()).collect();
        if let JobState::Done(finished) = &self.state {
            blobs.extend(&finished.output.blobs);
            blobs.extend(finished.parts.iter().flat_map(|part| &part.output.blobs));
        }
        blobs
    }
}

/// What a job is to do. It never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    /// One line that describes the job to people.
    pub title: String,
    /// How the job's input and its result are to be read.
    #[serde(rename = "command")]
    pub kind: JobKind,
    /// The root's code.
    pub prototype: Prototype,
    /// The root's input.
    pub input: Payload,
    /// What each call may use.
    pub limits: Limits,
    /// Whether to keep a [`CallRecord`](crate::CallRecord) for each task, and not only for calls that log.
    pub history: bool,
    /// Whether the other tasks are to finish before a failure ends the job.
    pub keep_going: bool,
    /// Whether the job is kept from volunteers, who would see its code and their tasks' inputs.
    pub nodes_only: bool,
    /// Whether strangers may see and compute the job too.
    #[serde(default)]
    pub is_open: bool,
    /// An attempt that takes longer than this is also given to another peer.
    pub reassign_after: Duration,
    /// The only nodes that may compute the job's tasks. If it is empty, any may.
    #[serde(default)]
    pub peers: Vec<PeerId>,
    /// Whether to keep the [`Timeline`](crate::Timeline) of all the job's calls, and not only the
    /// first.
    #[serde(default)]
    pub trace: bool,
    /// Whether each task is put to a vote.
    #[serde(default)]
    pub replicas: Option<Replicas>,
    /// The least share of volunteers' results that nodes compute again, if not the usual.
    #[serde(default)]
    pub check_percent: Option<u8>,
    /// The criteria that a peer must meet to get the job's tasks.
    #[serde(default)]
    pub require: Vec<Criterion>,
    /// Whether the job runs on only some of the peers that could take it.
    #[serde(default)]
    pub choice: Option<Choice>,
    /// The name of the token that submitted the job, if one did.
    #[serde(default)]
    pub owner: Option<String>,
    /// The other prototypes that the job's children may be given.
    #[serde(default)]
    pub stages: Vec<Prototype>,
    /// What the [salts](crate::abi::salt) of the job's seeds start from. A job of format 1 has none
    /// and no salts, so that it goes on giving the same result.
    #[serde(default)]
    pub seed: Option<u64>,
    /// What computes the leaves that have its prototype, or else the root's code. No prototype can ask
    /// for a program by this, since no child may name the root's code.
    #[serde(default)]
    pub leaf_body: Option<Body>,
    /// How the job is to be scheduled.
    #[serde(default, rename = "terms")]
    pub scheduling: SchedulingOptions,
    /// What is set aside for each of the job's leaves while it runs.
    #[serde(default = "Resources::one_core")]
    pub resources: Resources,
    /// How often a row that fails is run again.
    #[serde(default)]
    pub retries: u8,
    /// The login of the key's holder who submitted the job, by their own account.
    #[serde(default)]
    pub login: Option<String>,
    /// Whether the root is never merged, and its children's outputs are the [`Finished::parts`].
    #[serde(default)]
    pub is_in_parts: bool,
    /// How many rows the job has, if it is a sweep.
    #[serde(default)]
    pub rows: Option<u64>,
    /// Whether a row whose program fails is a failed call. Otherwise it is a result like any other.
    #[serde(default)]
    pub needs_every_row: bool,
    /// What the submitting command has left for later ones. The master never reads it.
    #[serde(default)]
    pub memo: Option<Payload>,
}

/// What a job's input and result are, to a client. The master treats all alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobKind {
    /// A prototype or a workflow, whose result is JSON.
    Run,
    /// A prototype for each row of a table.
    RunEach,
    /// One integral, or one for each row of a table.
    Integrate,
    /// A program for each row of a table.
    Sweep,
    /// A workflow that has programs among its steps. Each step's result is a part.
    ProgramWorkflow,
    /// The calls of a Python `Executor`, whose results only that ever has.
    Python,
}

/// How many different peers compute each task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replicas {
    /// How many peers compute a task at first.
    pub least: u8,
    /// How many may compute it in all, with those that are added for want of a majority.
    pub most: u8,
}

impl Replicas {
    /// `least` peers at first, and up to four more.
    pub fn at_least(least: u8) -> Self {
        Self { least, most: REPLICAS.min(least.saturating_add(4)) }
    }
}

/// Which peers a job runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// How many peers the job runs on.
    pub count: u16,
    /// The rule that chooses the peers.
    pub select: Select,
}

/// A rule for choosing peers by their ratings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Select {
    /// The highest rated peers.
    Best,
    /// Peers of like rating.
    Band,
}

impl Spec {
    /// A job with the default options.
    pub fn new(title: String, prototype: Prototype, input: Payload) -> Self {
        Self {
            title,
            kind: JobKind::Run,
            prototype,
            input,
            limits: Limits::default(),
            history: false,
            keep_going: false,
            nodes_only: false,
            is_open: false,
            reassign_after: Self::REASSIGN_AFTER,
            peers: Vec::new(),
            trace: false,
            replicas: None,
            check_percent: None,
            require: Vec::new(),
            choice: None,
            owner: None,
            stages: Vec::new(),
            seed: Some(0),
            leaf_body: None,
            scheduling: SchedulingOptions::default(),
            resources: Resources::one_core(),
            retries: 0,
            login: None,
            is_in_parts: false,
            rows: None,
            needs_every_row: false,
            memo: None,
        }
    }

    /// The default of [`Self::reassign_after`].
    pub const REASSIGN_AFTER: Duration = Duration::from_secs(600);

    /// Whether a stranger's result may stand with only spot checks or votes behind it. The user
    /// asks for that risk by saying how much an open job is to be checked.
    pub fn believes_strangers(&self) -> bool {
        self.is_open && (self.check_percent.is_some() || self.replicas.is_some())
    }

    /// Who submitted the job, if that is known.
    pub fn user(&self) -> Option<&str> {
        self.owner.as_deref().or(self.login.as_deref())
    }

    /// Whether the job's leaves are [pure](Body::is_pure).
    pub fn is_pure(&self) -> bool {
        self.leaf_body.as_ref().is_none_or(Body::is_pure)
    }

    /// Whether the job's leaves are computed by something that is no prototype.
    pub fn has_programs(&self) -> bool {
        self.leaf_body.as_ref().is_some_and(|body| body.prototype().is_none())
    }

    /// Whether the job is a session: its leaves are [streamed](Body::is_streamed), and it has no other task.
    pub fn is_session(&self) -> bool {
        self.leaf_body.as_ref().is_some_and(Body::is_streamed)
    }

    /// What the job's leaves need of a peer.
    pub fn needs(&self) -> Needs {
        Needs {
            runs_programs: self.leaf_body.as_ref().is_some_and(Body::is_native),
            audience: match (self.nodes_only || !self.is_pure(), self.is_open) {
                (true, _) => Audience::Nodes,
                (false, false) => Audience::Admitted,
                (false, true) => Audience::Anyone,
            },
            resources: self.resources,
            criteria: self.require.clone(),
            nodes: self.peers.clone(),
        }
    }

    /// The blobs that the job cannot start without.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        let code = self.prototypes().flat_map(Prototype::blobs);
        code.chain(self.leaf_body.iter().flat_map(Body::blobs))
            .chain(self.memo.iter().chain([&self.input]).flat_map(|it| it.blobs.iter().copied()))
    }

    /// All the code that the job may run.
    pub fn prototypes(&self) -> impl Iterator<Item = &Prototype> {
        std::iter::once(&self.prototype).chain(&self.stages)
    }
}

/// How a job stands. Of two states the greater wins, so the order of the variants is a rule.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum JobState {
    /// The job has not ended. It may be waiting for a peer or a blob.
    Running,
    /// The job's prototype reported an error.
    Failed(Box<Failure>),
    /// Someone stopped the job.
    Cancelled,
    /// The job has a result.
    Done(Box<Finished>),
    /// Only the job's id is remembered.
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
    /// The failed call's input, unless it was merging.
    pub input: Option<Payload>,
    /// Who ran the call.
    pub peer: PeerId,
    /// What the call logged.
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
    /// Whose results the output rests on.
    pub tally: Tally,
    /// How far the results behind the output were checked.
    #[serde(default, rename = "grounds")]
    pub provenance: Provenance,
    /// Where the job's time went under its last master.
    #[serde(default)]
    pub accounts: Vec<(PeerId, TimeAccount)>,
    /// The result of a job that is [in parts](Spec::is_in_parts), whose `output` is empty.
    #[serde(default)]
    pub parts: Vec<Part>,
}

/// What one child of a job's root has come to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    /// The child's output.
    pub output: Payload,
    /// How many of the rows behind the output have failed.
    pub failed_rows: u64,
}
