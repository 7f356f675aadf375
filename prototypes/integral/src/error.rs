//! Why an integral has no value.

use crate::{
    ParseError,
    limits::{MAX_BOX_VARIABLES, MAX_DEPTH, MAX_POLES, MAX_VARIABLES},
};

/// Why an integral could not be checked, divided, computed or merged.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The formula cannot be read.
    #[error(transparent)]
    Formula(#[from] ParseError),
    /// A bound is infinite or NaN.
    #[error("a fixed rule needs finite bounds, not {0}; leave out --depth and --rule")]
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
    /// The tolerance cannot be met by any error.
    #[error("a tolerance must be above 0, and a relative one below 1; try 1e-6")]
    Tolerance,
    /// A break is not between the bounds.
    #[error("the break at {0} is outside the range; give only points between the bounds")]
    BreakOutside(f64),
    /// There are too many breaks.
    #[error("there may be {MAX_POLES} breaks; integrate each part of the range by itself")]
    TooManyBreaks,
    /// There are no variables, or more than [`MAX_VARIABLES`].
    #[error("an integral has 1 to {MAX_VARIABLES} variables, not {0}")]
    VariableCount(usize),
    /// There are more variables than [`MAX_BOX_VARIABLES`].
    #[error(
        "the adaptive rule is for up to {MAX_BOX_VARIABLES} variables; choose sobol or monte-carlo"
    )]
    TooManyForBoxes,
    /// A variable's name is taken or is no name.
    #[error("{0:?} cannot name a variable here; use a letter or word that means nothing else")]
    VariableName(String),
    /// A vertex was given what belongs to another kind.
    #[error("this is not a task of this kind of integral")]
    Misplaced,
    /// The caller asked to stop.
    #[error("the task was stopped")]
    Stopped,
}
