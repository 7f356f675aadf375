//! Why an integral has no value.

use crate::{ParseError, limits::MAX_DEPTH};

/// Why an integral could not be checked, divided, computed or merged.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The formula cannot be read.
    #[error(transparent)]
    Formula(#[from] ParseError),
    /// A bound is infinite or NaN.
    #[error("a fixed rule needs finite bounds, not {0}; stop where the formula is negligible")]
    BoundNotFinite(f64),
    /// The distance between the bounds is more than an `f64` holds.
    #[error("the bounds are too far apart; integrate each half of the range by itself")]
    RangeTooWide,
    /// The depth is above [`MAX_DEPTH`].
    #[error("depth {0} is too great; choose a depth from 0 to {MAX_DEPTH}")]
    TooDeep(u8),
    /// The task count is zero.
    #[error("an integral cannot be cut into 0 tasks; ask for 1 or more")]
    NoTasks,
    /// `part` is empty or reaches past the last task.
    #[error("the part must be a non-empty range within 0..{tasks}; leave it out for all tasks")]
    PartOutOfRange {
        /// How many tasks there are.
        tasks: u64,
    },
    /// The formula is NaN or infinite at a sample point.
    #[error(
        "the formula is {} at x = {x:?}; change the bounds, or leave such points out with if(…)",
        if value.is_nan() { "not a number" } else { "infinite" }
    )]
    SampleNotFinite {
        /// The first such point of the task.
        x: f64,
        /// What the formula gave there.
        value: f64,
    },
    /// The samples are finite but their sum is not.
    #[error("the integral overflows, passing 1.8e308; scale the formula down")]
    Overflow,
    /// The sums to merge do not make up one range.
    #[error("the sums to merge must be of one or more adjoining subranges, in order")]
    NotAdjoining,
    /// The caller asked to stop.
    #[error("the task was stopped")]
    Stopped,
}
