//! The integral of a complex function of real variables, as two real integrals.

use serde::{Deserialize, Serialize};

use crate::{Answer, Error, Tolerance};

/// The integral of a formula whose values are complex.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Complex<Problem> {
    /// The whole formula.
    pub formula: String,
    /// The integrals of its [`parts`](crate::Formula::parts).
    pub parts: [Problem; 2],
}

/// The answer for the whole, from those for the real and the imaginary part.
pub(crate) fn merge(parts: Vec<Answer>, tolerance: Option<Tolerance>) -> Result<Answer, Error> {
    let [real, imaginary] = <[Answer; 2]>::try_from(parts).map_err(|_| Error::Misplaced)?;
    let size = |real: Option<f64>, imaginary: Option<f64>| Some(libm::hypot(real?, imaginary?));
    let (value, error) = (size(real.value, imaginary.value), size(real.error, imaginary.error));
    // A part that is tiny beside the other needs no digits of its own.
    let goal = tolerance.zip(value).map(|(tolerance, value)| tolerance.goal(value));
    let is_met = error.zip(goal).is_some_and(|(error, goal)| error <= goal);
    let [worse, better] = match imaginary.value.is_none() && real.value.is_some() {
        true => [&imaginary, &real],
        false => [&real, &imaginary],
    };
    let reason = worse.reason.as_ref().or(better.reason.as_ref()).filter(|_| !is_met).cloned();
    Ok(Answer {
        value: value.and(real.value),
        imaginary: value.and(imaginary.value),
        error,
        standard_error: size(real.standard_error, imaginary.standard_error),
        converged: real.converged.or(imaginary.converged).map(|_| reason.is_none()),
        reason,
        evaluations: real.evaluations.saturating_add(imaginary.evaluations),
    })
}
