//! The kinds of task, and what each needs of the peer that runs it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{BlobId, Criterion, PeerId, Prototype, Resources};

/// What a task runs. A worker has one launcher for each, and the master never tells them apart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    /// A function of this prototype, in the sandbox.
    Prototype(Prototype),
    /// The ordinary program that the task's input names, in a scratch folder.
    Program,
    /// The Python function that the task's input holds, in an interpreter that outlasts the task.
    Python(Arc<PythonCode>),
    /// The WASI program that the task's input names, in the sandbox. A browser runs it by means of this module.
    Wasi(BlobId),
    /// A function of this JavaScript prototype. A browser may run it on its own engine, in the form that this blob has.
    NativeScript(Prototype, BlobId),
}

/// What the interpreters of one job are started from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonCode {
    /// JSON that says which Python is wanted, and with which packages.
    pub environment: BlobId,
    /// The zip file that the interpreter runs. It holds the user's own modules too.
    pub archive: BlobId,
}

impl Body {
    /// Whether one input always gives one output and changes nothing else. Only such a task is
    /// raced, voted on, or given to a volunteer.
    pub fn is_pure(&self) -> bool {
        match self {
            Self::Prototype(_) | Self::Wasi(_) | Self::NativeScript(..) => true,
            Self::Program | Self::Python(_) => false,
        }
    }

    /// Whether the body runs outside the sandbox, which a node's owner must allow.
    pub fn is_native(&self) -> bool {
        match self {
            Self::Prototype(_) | Self::Wasi(_) | Self::NativeScript(..) => false,
            Self::Program | Self::Python(_) => true,
        }
    }

    /// Whether a client sends the body's tasks one by one, so that no prototype divides or merges them.
    pub fn is_streamed(&self) -> bool {
        match self {
            Self::Prototype(_) | Self::Program | Self::Wasi(_) | Self::NativeScript(..) => false,
            Self::Python(_) => true,
        }
    }

    /// Whether two honest peers are sure to give the same output, if the body is pure.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::NativeScript(..))
    }

    /// The body's prototype, if it has one.
    pub fn prototype(&self) -> Option<&Prototype> {
        match self {
            Self::Prototype(prototype) | Self::NativeScript(prototype, _) => Some(prototype),
            Self::Program | Self::Python(_) | Self::Wasi(_) => None,
        }
    }

    /// The blobs that the body cannot run without.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        let own = match self {
            Self::Prototype(_) | Self::Program => [None, None],
            Self::Python(code) => [Some(code.environment), Some(code.archive)],
            &Self::Wasi(blob) | &Self::NativeScript(_, blob) => [Some(blob), None],
        };
        self.prototype().into_iter().flat_map(Prototype::blobs).chain(own.into_iter().flatten())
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
