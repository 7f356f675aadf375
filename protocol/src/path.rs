//! Where a vertex stands in its job's tree.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The way from a job's root to one vertex.
///
/// Paths sort depth first, so a subtree is one contiguous range that starts at its root.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(SmallVec<[Turn; 3]>);

/// One edge of a [`Path`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Turn {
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

    /// The edges, from the root down.
    pub fn turns(&self) -> &[Turn] {
        &self.0
    }

    /// The path of a child.
    pub fn child(&self, turn: Turn) -> Self {
        let mut child = self.clone();
        child.0.push(turn);
        child
    }

    /// The parent's path and the edge from there. The root has none.
    pub fn parent(&self) -> Option<(Self, Turn)> {
        self.ancestors().next_back()
    }

    /// Every vertex above this one, from the root down, each with the edge that leads here.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = (Self, Turn)> {
        let turns = self.0.iter().enumerate();
        turns.map(|(depth, &turn)| (Self(SmallVec::from_slice(&self.0[..depth])), turn))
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
        self.0.iter().try_for_each(|turn| match turn.round {
            0 => write!(f, "/{}", turn.index),
            round => write!(f, "/{round}:{}", turn.index),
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
        let turns = text.split('/').filter(|turn| !turn.is_empty()).map(|turn| {
            let (round, index) = turn.split_once(':').unwrap_or(("0", turn));
            Ok(Turn { round: round.parse()?, index: index.parse()? })
        });
        turns.collect::<Result<_, _>>().map(Self)
    }
}
