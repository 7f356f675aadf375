//! One open vertex of a tree, and what it takes up.

use std::collections::VecDeque;

use taskgrove_protocol::limits::MERGE_BYTES;
use taskgrove_protocol::{CallKind, Child, Edge, Path, Payload, Prototype, Split};

use super::Overgrown;

pub(super) struct Vertex {
    pub prototype: Prototype,
    pub stage: Stage,
    /// How far its `compute` says that it has come.
    pub percent: u8,
}

impl Vertex {
    pub fn new(prototype: Prototype, stage: Stage) -> Self {
        Self { prototype, stage, percent: 0 }
    }
}

pub(super) enum Stage {
    Dividing(Payload),
    Computing(Payload),
    /// It is merging once no output is missing.
    Branch(Branch),
}

pub(super) struct Branch {
    pub round: u32,
    pub state: Payload,
    pub width: u32,
    pub unopened: VecDeque<Child>,
    pub missing: u32,
    input_bytes: usize,
    pub output_bytes: usize,
}

/// What a set of vertices takes up.
#[derive(Default, Clone, Copy)]
pub(super) struct Load {
    pub leaves: usize,
    pub calls: usize,
    pub bytes: usize,
}

impl Stage {
    pub fn load(&self) -> Load {
        match self {
            Self::Dividing(input) => Load { leaves: 0, calls: 1, bytes: input.size() },
            Self::Computing(input) => Load { leaves: 1, calls: 0, bytes: input.size() },
            Self::Branch(branch) => branch.load(),
        }
    }

    pub fn next_child(&self, path: &Path) -> Option<Path> {
        let Self::Branch(branch) = self else { return None };
        let index = branch.width - branch.unopened.len() as u32;
        (index < branch.width).then(|| path.child(Edge { round: branch.round, index }))
    }
}

impl Branch {
    pub fn new(round: u32, Split { state, children }: Split) -> Self {
        let width = children.len() as u32;
        let input_bytes = children.iter().map(size).sum();
        let unopened = children.into();
        Self { round, state, width, unopened, missing: width, input_bytes, output_bytes: 0 }
    }

    pub fn load(&self) -> Load {
        let bytes = self.state.size() + self.input_bytes + self.output_bytes;
        Load { leaves: 0, calls: usize::from(self.missing == 0), bytes }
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
        self.calls += other.calls;
        self.bytes += other.bytes;
    }
}

impl std::ops::SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.leaves -= other.leaves;
        self.calls -= other.calls;
        self.bytes -= other.bytes;
    }
}
