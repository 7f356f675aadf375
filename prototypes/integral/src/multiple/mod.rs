//! Integrates over two or three variables to a tolerance, with errors bounded from the formula.
//!
//! The region is first cut along the formula's ridges, jumps and poles, into patches that are each
//! the image of a unit cube. A patch is then cut into boxes, until bounds show that a product of
//! Gauss rules is good enough on each. If that fails, the integral is sampled.

mod batch;
mod cell;
mod features;
mod patch;
mod quadratic;
mod region;
mod root;
mod rounds;
mod rule;
mod singular;

pub use batch::{Batch, Outcome};
pub use rounds::Rounds;
use serde::{Deserialize, Serialize};

use crate::{Answer, Cubature, Error, Tolerance, limits::MAX_BOX_VARIABLES};

const NO_LIMIT: &str = "no limit was found at a pole or at infinity";

/// An integral over two or three variables, to a tolerance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Multiple {
    /// The error to aim at.
    pub tolerance: Tolerance,
    /// The same integral, as it is sampled if boxes miss. Its tolerance is accepted of boxes too,
    /// when they can do no better.
    pub sampled: Cubature,
}

impl Multiple {
    /// Ten digits, in a few seconds of one thread at most.
    pub fn default_tolerance() -> Tolerance {
        Tolerance { relative: 1e-10, absolute: 0.0, evaluations: 1 << 27 }
    }

    /// Finds every mistake that can be found without sampling the formula.
    pub fn check(&self) -> Result<(), Error> {
        self.sampled.check()?;
        self.tolerance.check()?;
        (self.sampled.over.len() <= MAX_BOX_VARIABLES).then_some(()).ok_or(Error::TooManyForBoxes)
    }

    /// The first round, which is one task, since most integrals need no more.
    pub(crate) fn divide(self) -> Result<(Batch, Rounds), Error> {
        self.check()?;
        let rounds = Rounds::new(self);
        Ok((rounds.first_batch(), rounds))
    }
}

/// The answer to give, when boxes have missed and the integral has been sampled.
pub(crate) fn better(boxes: Answer, sampled: Answer) -> Answer {
    let evaluations = boxes.evaluations.saturating_add(sampled.evaluations);
    let is_closer = boxes.error.zip(sampled.error).is_some_and(|(own, other)| own < other);
    // Samples do not see a pole whose factor is small enough.
    let keeps_boxes = match sampled.converged {
        Some(true) => boxes.reason.as_deref() == Some(NO_LIMIT),
        _ => is_closer,
    };
    Answer { evaluations, ..if keeps_boxes { boxes } else { sampled } }
}
