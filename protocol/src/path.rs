//! Where a vertex stands in its job's tree.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The way from a job's root to one vertex.
///
/// Paths sort depth first, so a subtree is one contiguous range that starts at its root.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(SmallVec<[Edge; 3]>);

/// One edge of a [`Path`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge {
    /// 0 for the children of `divide`, and one more each time that `merge` splits again.
    pub round: u32,
    /// The child's place among those of its round.
    pub index: u32,
}

impl Path {
    /// The path of a job's root.
    pub fn root() -> Self {
        Self::default()
    }

    /// The path of a child of the root's first round.
    pub fn below_root(index: u32) -> Self {
        Self::root().child(Edge { round: 0, index })
    }

    /// The edges, from the root down.
    pub fn edges(&self) -> &[Edge] {
        &self.0
    }

    /// The path of a child.
    pub fn child(&self, edge: Edge) -> Self {
        let mut child = self.clone();
        child.0.push(edge);
        child
    }

    /// The parent's path and the edge from there. The root has none.
    pub fn parent(&self) -> Option<(Self, Edge)> {
        self.ancestors().next_back()
    }

    /// Every vertex above this one, from the root down, each with the edge that leads here.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = (Self, Edge)> {
        let edges = self.0.iter().enumerate();
        edges.map(|(depth, &edge)| (Self(SmallVec::from_slice(&self.0[..depth])), edge))
    }

    /// Whether `other` is this vertex or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }
}

/// A copy of the bytes, where the derived one would clone each turn.
impl Clone for Path {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl fmt::Display for Path {
    /// `/3/2:7` is child 7, in round 2, of the root's child 3.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("/");
        }
        self.0.iter().try_for_each(|edge| match edge.round {
            0 => write!(f, "/{}", edge.index),
            round => write!(f, "/{round}:{}", edge.index),
        })
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::str::FromStr for Path {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let edges = text.split('/').filter(|edge| !edge.is_empty()).map(|edge| {
            let (round, index) = edge.split_once(':').unwrap_or(("0", edge));
            Ok(Edge { round: round.parse()?, index: index.parse()? })
        });
        edges.collect::<Result<_, _>>().map(Self)
    }
}
