//! One open vertex of a tree, and what it takes up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use taskgrove_protocol::limits::MERGE_BYTES;
use taskgrove_protocol::{CallKind, Child, Edge, Path, Payload, Prototype, Split};

use super::state::{Queue, TaskState};

pub(super) struct Vertex {
    pub prototype: Prototype,
    pub stage: Stage,
    pub state: TaskState,
    /// The places of the siblings whose outputs it begins from.
    pub after: Vec<u32>,
    /// How far its `compute` says that it has come.
    pub percent: u8,
}

/// Which call a vertex is at, with what that call is given.
pub(super) enum Stage {
    Divide(Payload),
    Compute(Payload),
    /// A `compute` of each child and then their `merge`, with the bytes that the split takes up.
    Fused(Arc<Split>, usize),
    /// A `merge` of siblings' outputs, with this state.
    MergeSiblings(Payload),
    /// A `merge` of its children's outputs.
    Merge(Branch),
}

pub(super) struct Branch {
    pub round: u32,
    pub state: Payload,
    pub width: u32,
    pub unopened: VecDeque<Child>,
    /// For each unfinished child, the places of the siblings that wait for it.
    pub waiters: BTreeMap<u32, Vec<u32>>,
    input_bytes: usize,
    pub output_bytes: usize,
}

/// What a set of vertices takes up.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) struct Load {
    pub leaves: usize,
    /// The leaves inside fused tasks that are ready.
    pub fused: usize,
    pub calls: usize,
    pub bytes: usize,
}

/// A tree has outgrown a limit at this vertex.
pub struct Overgrown(pub Path, pub CallKind, pub String);

impl Vertex {
    pub fn new(prototype: Prototype, stage: Stage) -> Self {
        let state = stage.first_state();
        Self { prototype, stage, state, after: Vec::new(), percent: 0 }
    }

    /// The same vertex, at the start of another call.
    pub fn at(self, stage: Stage) -> Self {
        Self { after: self.after, ..Self::new(self.prototype, stage) }
    }

    pub fn load(&self) -> Load {
        let calls = usize::from(!matches!(self.state, TaskState::Waiting { .. }));
        match &self.stage {
            Stage::Compute(input) => Load { leaves: 1, bytes: input.size(), ..Load::default() },
            &Stage::Fused(ref split, bytes) => {
                let is_ready = matches!(self.state, TaskState::Ready(_));
                Load {
                    leaves: 1,
                    fused: if is_ready { split.children.len() } else { 0 },
                    calls: 0,
                    bytes,
                }
            }
            Stage::Divide(input) | Stage::MergeSiblings(input) => {
                Load { calls, bytes: input.size(), ..Load::default() }
            }
            Stage::Merge(Branch { state, input_bytes, output_bytes, .. }) => {
                Load { calls, bytes: state.size() + input_bytes + output_bytes, ..Load::default() }
            }
        }
    }

    /// One of the outputs that it waits for is there.
    pub fn count_down(&mut self) {
        if let TaskState::Waiting { unmet } = self.state {
            self.state = waiting_for(unmet - 1);
        }
    }

    pub fn branch(&self) -> Option<&Branch> {
        if let Stage::Merge(branch) = &self.stage { Some(branch) } else { None }
    }

    pub fn branch_mut(&mut self) -> &mut Branch {
        let Stage::Merge(branch) = &mut self.stage else {
            unreachable!("a vertex is removed before its parent moves on");
        };
        branch
    }
}

/// The state of a `merge` that lacks this many outputs.
pub(super) fn waiting_for(unmet: u32) -> TaskState {
    if unmet == 0 { TaskState::Ready(Queue::Master) } else { TaskState::Waiting { unmet } }
}

impl Stage {
    pub fn fused(split: Split) -> Self {
        let bytes = split.state.size() + split.children.iter().map(size).sum::<usize>();
        Self::Fused(Arc::new(split), bytes)
    }

    fn first_state(&self) -> TaskState {
        match self {
            Self::Compute(_) | Self::Fused(..) => TaskState::Ready(Queue::Shared),
            Self::Divide(_) | Self::MergeSiblings(_) => TaskState::Ready(Queue::Master),
            Self::Merge(branch) => waiting_for(branch.width),
        }
    }
}

impl Branch {
    pub fn new(round: u32, Split { state, children }: Split) -> Self {
        let (width, input_bytes) = (children.len() as u32, children.iter().map(size).sum());
        let (unopened, waiters) = (children.into(), BTreeMap::new());
        Self { round, state, width, unopened, waiters, input_bytes, output_bytes: 0 }
    }

    /// The path of the leftmost child that has not been opened, below the branch's own `path`.
    pub fn next_child(&self, path: &Path) -> Option<Path> {
        let index = self.width - self.unopened.len() as u32;
        (index < self.width).then(|| path.child(Edge { round: self.round, index }))
    }

    /// Gives up the leftmost child that has not been opened.
    pub fn take_child(&mut self) -> Child {
        let child = self.unopened.pop_front().expect("the frontier names this child");
        self.input_bytes -= size(&child);
        child
    }

    pub fn check(&self, path: &Path) -> Result<(), Overgrown> {
        if self.output_bytes <= MERGE_BYTES {
            return Ok(());
        }
        let message = format!(
            "the outputs for one merge are over {} MiB; divide in several levels, or use blobs",
            MERGE_BYTES >> 20
        );
        Err(Overgrown(path.clone(), CallKind::Merge(self.round), message))
    }
}

fn size(child: &Child) -> usize {
    size_of::<Child>() + child.input.size()
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.leaves += other.leaves;
        self.fused += other.fused;
        self.calls += other.calls;
        self.bytes += other.bytes;
    }
}

impl std::ops::SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.leaves -= other.leaves;
        self.fused -= other.fused;
        self.calls -= other.calls;
        self.bytes -= other.bytes;
    }
}
