//! Calls of a prototype's three functions, and what comes of them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::limits::{FAN_OUT, PAYLOAD_BYTES, SPLIT_BYTES};
use crate::{AttemptId, BlobId, JobId, frame};

/// The code of a kind of job.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Prototype {
    /// One that every peer carries, by name.
    BuiltIn(Arc<str>),
}

/// An input, output or state: a few bytes, and the blobs that they speak of.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Payload {
    /// Only the prototype knows what these mean.
    pub bytes: Bytes,
    /// The blobs that whoever is given this payload may read.
    pub blobs: Vec<BlobId>,
}

impl Payload {
    /// The bytes that it takes up, not counting the contents of its blobs.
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
        Self { bytes: bytes.into(), blobs: Vec::new() }
    }
}

/// A vertex cut into smaller ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// Kept for `merge`. It never leaves the nodes.
    pub state: Payload,
    /// `merge` is given their outputs in this order.
    pub children: Vec<Child>,
}

impl Split {
    /// The state and the children's inputs.
    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        self.children.iter().map(|child| &child.input).chain([&self.state])
    }

    fn check(&self) -> Result<(), Oversized> {
        if self.children.len() > FAN_OUT {
            return Err(Oversized::FanOut(self.children.len()));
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
    /// What it works on.
    pub input: Payload,
    /// Its code, if that is not its parent's.
    pub prototype: Option<Prototype>,
    /// Whether it is known to be a leaf, which saves a call of `divide`.
    pub leaf: bool,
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
}

impl Call {
    /// Whether this is a leaf's work, as opposed to shaping the tree.
    pub fn is_compute(&self) -> bool {
        matches!(self, Self::Compute(_))
    }

    /// The arguments.
    pub fn payloads(&self) -> impl Iterator<Item = &Payload> {
        let (first, rest) = match self {
            Self::Divide(input) | Self::Compute(input) => (input, &[][..]),
            Self::Merge { state, outputs } => (state, &outputs[..]),
        };
        std::iter::once(first).chain(rest)
    }
}

/// A call, leased to a peer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// The lease.
    pub attempt: AttemptId,
    /// The job that it serves.
    pub job: JobId,
    /// The code to run.
    pub prototype: Prototype,
    /// The function to call.
    pub call: Call,
}

impl Task {
    /// The blobs that must be at hand before it can run.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.call.payloads().flat_map(|payload| &payload.blobs).copied()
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
}

impl Outcome {
    /// Refuses an outcome that is too large to send or keep.
    pub fn check(&self) -> Result<(), Oversized> {
        match self {
            Self::Leaf | Self::Failed(_) => Ok(()),
            Self::Split(split) => split.check(),
            Self::Output(output) => output.check(),
        }
    }
}

/// The end of an attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The lease.
    pub attempt: AttemptId,
    /// What came of it.
    pub outcome: Outcome,
    /// How long it kept a thread, rests included.
    pub took: Duration,
}

/// Something that a prototype made is past a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Oversized {
    /// An input, output or state.
    #[error("an input or output has {0} bytes, and the limit is {PAYLOAD_BYTES}")]
    Payload(usize),
    /// The number of children.
    #[error("a split has {0} children, and the limit is {FAN_OUT}; divide in several levels")]
    FanOut(usize),
    /// A split as a whole.
    #[error("a split has {0} bytes, and the limit is {SPLIT_BYTES}; divide in several levels")]
    Split(usize),
}
