//! The kinds of task, and what each needs of the peer that runs it.

use serde::{Deserialize, Serialize};

use crate::{BlobId, Criterion, PeerId, Prototype, Resources};

/// What a task runs. A worker has one launcher for each, and the master never tells them apart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    /// A function of this prototype, in the sandbox.
    Prototype(Prototype),
    /// The ordinary program that the task's input names, in a scratch folder.
    Program,
}

impl Body {
    /// Whether one input always gives one output and changes nothing else. Only such a task is
    /// raced, voted on, or given to a volunteer.
    pub fn is_pure(&self) -> bool {
        match self {
            Self::Prototype(_) => true,
            Self::Program => false,
        }
    }

    /// Whether the body runs outside the sandbox, which a node's owner must allow.
    pub fn is_native(&self) -> bool {
        match self {
            Self::Prototype(_) => false,
            Self::Program => true,
        }
    }

    /// The body's prototype, if it has one.
    pub fn prototype(&self) -> Option<&Prototype> {
        match self {
            Self::Prototype(prototype) => Some(prototype),
            Self::Program => None,
        }
    }

    /// The blobs that the body cannot run without.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.prototype().into_iter().flat_map(Prototype::blobs)
    }
}

impl From<Prototype> for Body {
    fn from(prototype: Prototype) -> Self {
        Self::Prototype(prototype)
    }
}

/// What a job's tasks need of a peer. Jobs with equal needs share a ready queue.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    /// Whether the peer must be a node that allows programs.
    pub runs_programs: bool,
    /// Who may see the tasks.
    pub audience: Audience,
    /// What each task takes while it runs.
    pub resources: Resources,
    /// What the peer's machine must be.
    pub criteria: Vec<Criterion>,
    /// The only nodes that may compute the tasks. If it is empty, any may.
    pub nodes: Vec<PeerId>,
}

/// The peers that may see a job's code and its tasks' inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    /// The holders of the cluster key.
    Nodes,
    /// Nodes and admitted volunteers.
    Admitted,
    /// Nodes and all volunteers, strangers too.
    Anyone,
}
