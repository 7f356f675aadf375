//! What is asked of an integral that estimates its own error, and what comes of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, bounds::greater};

// Reasons for a miss that both kinds of integral give.
pub(crate) const CANCELS: &str = "rounding leaves too few digits, where large terms cancel";
pub(crate) const LOST_DIGITS: &str =
    "a constant part of the formula has lost its digits to rounding";
pub(crate) const TOO_SMALL: &str = "the integral is too small for floats";
pub(crate) const OPPOSITE_SIGNS: &str = "with opposite signs on the two sides";

/// When an integral is done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    /// An error of this part of the value is small enough.
    pub relative: f64,
    /// An error of this size is small enough, whatever the value.
    pub absolute: f64,
    /// The integration gives up after about this many evaluations of the formula.
    pub evaluations: u64,
}

impl Tolerance {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_sound = (0.0..1.0).contains(&self.relative)
            && (0.0..f64::INFINITY).contains(&self.absolute)
            && self.relative + self.absolute > 0.0;
        is_sound.then_some(()).ok_or(Error::Tolerance)
    }

    /// The error that is small enough for this value.
    pub(crate) fn goal(&self, value: f64) -> f64 {
        greater(self.relative * value.abs(), self.absolute)
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.relative, self.absolute) {
            (relative, 0.0) => write!(f, "{relative:e}"),
            (0.0, absolute) => write!(f, "±{absolute:e}"),
            (relative, absolute) => write!(f, "{relative:e} or ±{absolute:e}"),
        }
    }
}

/// The outcome of a whole integral.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The best value. None for a miss whose error has no bound, as where the integral diverges.
    pub value: Option<f64>,
    /// The imaginary part, if the formula is complex and has a value. `value` is then the real part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imaginary: Option<f64>,
    /// How far out the value may be. None for a fixed rule, and where nothing bounds that.
    pub error: Option<f64>,
    /// The standard error of a sampled value. Where such a value is stored without one, `error` is
    /// its standard error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standard_error: Option<f64>,
    /// Whether the tolerance was met, if there was one.
    pub converged: Option<bool>,
    /// Why not, and where.
    pub reason: Option<String>,
    /// How many times the formula was evaluated, if they were counted.
    pub evaluations: u64,
}

/// One task's share of an integral over one variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subrange {
    /// Where the subrange starts.
    pub from: f64,
    /// Where the subrange ends.
    pub to: f64,
    /// The integral over the subrange.
    pub value: f64,
}

/// What a merge makes of a round.
pub(crate) enum Next<Task, State> {
    Done(Answer),
    Split(Vec<Task>, State),
}

/// A place, to the six digits that a person needs to find it.
pub(crate) fn place(x: f64) -> String {
    let rounded: f64 = format!("{x:.5e}").parse().unwrap_or(x);
    let is_plain = rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs());
    if is_plain { format!("{}", rounded + 0.0) } else { format!("{rounded:e}") }
}
