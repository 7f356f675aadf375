//! Calls of a prototype's three functions, and what comes of them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::limits::{FAN_OUT, PAYLOAD_BYTES, SPLIT_BYTES};
use crate::{AttemptId, BlobId, Body, JobId, Limits, Path, Prototype, Resources, frame};

/// An input, output or state: a few bytes, and the blobs that they speak of.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Payload {
    /// The payload's own bytes. Only the prototype knows what they mean.
    pub bytes: Bytes,
    /// The blobs that whoever is given this payload may read.
    pub blobs: Vec<BlobId>,
    /// How many of the first `blobs` hold the payload's bytes, if those were too many for `bytes`.
    pub page_count: u32,
}

impl Payload {
    /// A payload whose bytes are those of `blob`, and speak of `others`.
    pub fn spilled_to(blob: BlobId, others: Vec<BlobId>) -> Self {
        Self { bytes: Bytes::new(), blobs: [vec![blob], others].concat(), page_count: 1 }
    }

    /// A payload whose bytes are those of `pages`, one after another.
    pub fn paged(pages: Vec<BlobId>) -> Self {
        Self { bytes: Bytes::new(), page_count: pages.len() as u32, blobs: pages }
    }

    /// Whether the payload's bytes are in blobs.
    pub fn is_paged(&self) -> bool {
        self.page_count > 0
    }

    /// The blobs that hold the payload's bytes, in order. There are none if it holds them itself.
    pub fn pages(&self) -> &[BlobId] {
        self.blobs.get(..self.page_count as usize).unwrap_or(&self.blobs)
    }

    /// The blobs that the payload's bytes speak of.
    pub fn named_blobs(&self) -> &[BlobId] {
        &self.blobs[self.pages().len()..]
    }

    /// The bytes that the payload takes up, not counting the contents of its blobs.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.blobs.as_slice())
    }

    /// Refuses a payload that is too large to send.
    pub fn check(&self) -> Result<(), Oversized> {
        match self.size() {
            ..=PAYLOAD_BYTES => Ok(()),
            size => Err(Oversized::Payload(size)),
        }
    }
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }
}

/// A vertex cut into smaller ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// What is kept for `merge`. It never leaves the nodes.
    pub state: Payload,
    /// The children. `merge` is given their outputs in this order.
    pub children: Vec<Child>,
}

impl Split {
    /// The state and the children's inputs.
    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        self.children.iter().map(|child| &child.input).chain([&self.state])
    }

    /// The blobs that the split's payloads and its children's prototypes need.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        let prototypes = self.children.iter().flat_map(|child| &child.prototype);
        let data = self.payloads().flat_map(|payload| &payload.blobs).copied();
        data.chain(prototypes.flat_map(Prototype::blobs))
    }

    fn check(&self) -> Result<(), Oversized> {
        if self.children.len() > FAN_OUT {
            return Err(Oversized::FanOut);
        }
        self.payloads().try_for_each(Payload::check)?;
        match frame::size(self) {
            ..=SPLIT_BYTES => Ok(()),
            size => Err(Oversized::Split(size)),
        }
    }
}

/// One part of a [`Split`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Child {
    /// What the child works on.
    pub input: Payload,
    /// The child's code, if that is not its parent's.
    pub prototype: Option<Prototype>,
    /// Whether the child is known to be a leaf, which saves a call of `divide`.
    pub leaf: bool,
    /// The places of the earlier siblings that the child waits for. With any, it begins with a
    /// `merge` of their outputs, whose state is its input.
    #[serde(default)]
    pub after: Vec<u32>,
}

/// One of a prototype's functions, with its arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Call {
    /// Runs on the master, and gives [`Outcome::Leaf`] or [`Outcome::Split`].
    Divide(Payload),
    /// Runs on any peer, and gives [`Outcome::Output`].
    Compute(Payload),
    /// Runs on the master, and gives [`Outcome::Output`] or [`Outcome::Split`].
    Merge {
        /// What the split kept.
        state: Payload,
        /// The children's outputs, in order.
        outputs: Vec<Payload>,
    },
    /// Runs on the master, and gives [`Outcome::Output`] if the output is right, or
    /// [`Outcome::Leaf`] if the prototype cannot tell.
    Validate {
        /// A task's input.
        input: Payload,
        /// The output that a volunteer gave for the task.
        output: Payload,
    },
    /// The master's own `compute` of a reference task, which does not wait for a free thread.
    Solve(Payload),
    /// Runs on the master, and gives the [`Outcome::FailedRow`] of a task that is not to be tried
    /// again. The payload is the reason, as text.
    GiveUp(Payload),
    /// Runs on a node, which computes each child and merges their outputs. Any outcome but
    /// [`Outcome::Output`] has the master make these calls one by one.
    Fused {
        /// A split whose children are all leaves, and need no blobs.
        split: Arc<Split>,
        /// The job's seed, from which each call's [`Task::salt`] is made.
        seed: Option<u64>,
    },
}

impl Call {
    /// Whether this is the leaves' work, as opposed to what the master does beside that.
    pub fn is_compute(&self) -> bool {
        matches!(self, Self::Compute(_) | Self::Fused { .. })
    }

    /// The arguments. Those of a fused call's leaves name no blobs, and are left out.
    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        let (first, rest) = match self {
            Self::Divide(input)
            | Self::Compute(input)
            | Self::Solve(input)
            | Self::GiveUp(input) => (input, &[][..]),
            Self::Validate { input, output } => (input, std::slice::from_ref(output)),
            Self::Merge { state, outputs } => (state, &outputs[..]),
            Self::Fused { split, .. } => (&split.state, &[][..]),
        };
        std::iter::once(first).chain(rest)
    }
}

/// Which of the calls at one vertex is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CallKind {
    /// The vertex's `divide`.
    Divide,
    /// The vertex's `compute`.
    Compute,
    /// The `merge` of this round's children.
    Merge(u32),
}

impl std::fmt::Display for CallKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Divide => "divide",
            Self::Compute => "compute",
            Self::Merge(_) => "merge",
        })
    }
}

/// A call, leased to a peer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// The lease.
    pub attempt: AttemptId,
    /// The job that the task serves.
    pub job: JobId,
    /// The task's place in the job's tree.
    pub path: Path,
    /// The code to run.
    pub body: Body,
    /// The function to call.
    pub call: Call,
    /// What the task's place in the tree adds to its [seed](crate::abi::seed).
    pub salt: u64,
    /// What the task may use.
    pub limits: Limits,
    /// What is set aside for the task while it runs.
    pub resources: Resources,
    /// Whether nothing else may run on the peer meanwhile.
    pub is_alone: bool,
    /// Whether the output is to be a blob however small, since it will be kept with its job.
    pub is_part: bool,
    /// What an earlier attempt saved.
    pub checkpoint: Option<Payload>,
    /// Whether the peer is to keep the task, however long it must wait for a thread.
    pub is_batched: bool,
}

impl Task {
    /// A call that serves no job and takes one core, under the default limits.
    pub fn new(attempt: AttemptId, body: Body, call: Call) -> Self {
        Self {
            attempt,
            job: JobId::NONE,
            path: Path::root(),
            body,
            call,
            salt: 0,
            limits: Limits::default(),
            resources: Resources::one_core(),
            is_alone: false,
            is_part: false,
            checkpoint: None,
            is_batched: false,
        }
    }

    /// The blobs that the task cannot begin without. A call of the master's often only passes the
    /// names of its data on, so that is not fetched unless it is read.
    pub fn first_blobs(&self) -> impl Iterator<Item = BlobId> {
        let is_lazy = matches!(self.call, Call::Divide(_) | Call::Merge { .. });
        let payloads = self.call.payloads().chain(&self.checkpoint);
        let data = payloads.flat_map(move |p| if is_lazy { p.pages() } else { &p.blobs });
        self.body.blobs().chain(data.copied())
    }

    /// The blobs that the task may read.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        let payloads = self.call.payloads().chain(&self.checkpoint);
        self.body.blobs().chain(payloads.flat_map(|payload| &payload.blobs).copied())
    }
}

/// What came of a [`Call`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The input is small enough to compute.
    Leaf,
    /// The vertex has children, or more children.
    Split(Split),
    /// The vertex is finished.
    Output(Payload),
    /// The prototype reported an error, which it would do anywhere.
    Failed(String),
    /// The call ran out of time, memory, stack or disk, which it might not on another peer.
    Exhausted(String),
    /// A program has failed. Its row has this output all the same, and the line says what went wrong.
    FailedRow(Payload, String),
    /// The node lacks what the line says. The call has this output if every other node does too.
    Unfit(Payload, String),
}

impl Outcome {
    /// The blobs that the outcome speaks of.
    pub fn blobs(&self) -> Vec<BlobId> {
        match self {
            Self::Leaf | Self::Failed(_) | Self::Exhausted(_) => Vec::new(),
            Self::Split(split) => split.blobs().collect(),
            Self::Output(output) | Self::FailedRow(output, _) | Self::Unfit(output, _) => {
                output.blobs.clone()
            }
        }
    }

    /// Refuses an outcome that is too large to send or keep.
    pub fn check(&self) -> Result<(), Oversized> {
        match self {
            Self::Leaf | Self::Failed(_) | Self::Exhausted(_) => Ok(()),
            Self::Split(split) => split.check(),
            Self::Output(output) | Self::FailedRow(output, _) | Self::Unfit(output, _) => {
                output.check()
            }
        }
    }
}

/// The end of an attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The lease.
    pub attempt: AttemptId,
    /// What came of the attempt.
    pub outcome: Outcome,
    /// How long the call kept a thread, rests included.
    pub took: Duration,
    /// How long the call lay idle on the peer.
    pub waits: Waits,
    /// What the call logged.
    pub log: String,
}

impl Report {
    /// Whether a node keeps this report until its master lets it go, in case that master dies. A
    /// quick call that `is_pure` is cheaper to make again.
    pub fn is_worth_keeping(&self, is_pure: bool) -> bool {
        !is_pure || self.took >= Duration::from_secs(1)
    }

    /// The report of a call that logged nothing and did not wait.
    pub fn new(attempt: AttemptId, outcome: Outcome, took: Duration) -> Self {
        Self { attempt, outcome, took, waits: Waits::default(), log: String::new() }
    }
}

/// How long a call lay idle on its peer. With that the master tells a round trip's time on the
/// network from its time on the peer, and needs no common clock.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waits {
    /// The time from having the call and its blobs to starting it.
    pub before: Duration,
    /// The time from the call's end to sending the report.
    pub after: Duration,
}

/// News of an attempt that is still running.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// The lease.
    pub attempt: AttemptId,
    /// How far the attempt has come.
    pub percent: Option<u8>,
    /// What a later attempt can resume from.
    pub checkpoint: Option<Payload>,
}

impl Note {
    /// Takes in later news of the same attempt.
    pub fn update(&mut self, later: Self) {
        self.percent = later.percent.or(self.percent);
        self.checkpoint = later.checkpoint.or(self.checkpoint.take());
    }
}

/// Something that a prototype made is past a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Oversized {
    /// An input, output or state has this many bytes.
    #[error("{0} bytes are over the limit of {PAYLOAD_BYTES} for one message")]
    Payload(usize),
    /// A split has too many children.
    #[error("a split has more than {FAN_OUT} children; divide in several levels")]
    FanOut,
    /// A split as a whole has this many bytes.
    #[error("a split has {0} bytes, and the limit is {SPLIT_BYTES}; divide in several levels")]
    Split(usize),
}
