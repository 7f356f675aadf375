//! What is known of the integral over one piece of the range.

use serde::{Deserialize, Serialize};

use crate::{
    bounds::{Interval, lesser},
    sum::Total,
};

/// The error of an estimate that nothing bounds. JSON has no infinity.
pub(crate) const UNBOUNDED: f64 = f64::MAX;

/// An error below this part of the mass is lost in the rounding of the value.
pub(crate) const FINEST: f64 = f64::EPSILON / 16.0;

/// Errors below this are in the reach of underflow.
pub(crate) const LEAST_ERROR: f64 = 1e-305;

/// An integral is zero if it is within its error, and that is below this part of its mass.
pub(crate) const ZERO: f64 = 1e-12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    /// What more work might remove.
    pub(crate) error: f64,
    /// What the formula's own rounding adds.
    pub(crate) rounding: f64,
    /// What rounding adds where all samples may be out the same way.
    #[serde(default)]
    pub(crate) bias: f64,
    /// The integral of the absolute value.
    pub(crate) mass: f64,
    pub(crate) evaluations: u64,
    pub(crate) stop: Stop,
    /// Where the error is greatest.
    pub(crate) place: f64,
}

/// Why the work on a piece ended, the gravest last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Stop {
    /// The estimate is as good as was asked.
    #[default]
    Satisfied,
    /// More work would not make the estimate better.
    Stuck,
    /// The piece has used its evaluations.
    Spent,
    /// The piece has used its evaluations, and has shown no sign of a limit.
    Unsettled,
    /// The formula's expansion shows that it has no integral.
    Diverges,
    /// A step of the formula is too large for a float, though its value may not be.
    Overflows,
    /// The formula is infinite at a place that is no pole.
    Infinite,
    NotANumber,
}

impl Estimate {
    /// Nothing is known, because of what was met at this place.
    pub(crate) fn void(stop: Stop, place: f64) -> Self {
        Self { error: UNBOUNDED, stop, place, ..Self::default() }
    }

    /// The formula has this `value` here, which is not finite, and its true one is within `bounds`.
    pub(crate) fn undefined(place: f64, value: f64, bounds: Interval) -> Self {
        let stop = match value.is_nan() {
            true if bounds.is_empty() || bounds.has_pole => Stop::NotANumber,
            true => Stop::Overflows,
            false if bounds.low.is_finite() != bounds.high.is_finite() && !bounds.has_pole => {
                Stop::Overflows
            }
            false => Stop::Infinite,
        };
        Self::void(stop, place)
    }

    /// The same estimate, with this much more error.
    pub(crate) fn widened(self, error: f64) -> Self {
        let error = self.error + error;
        Self { error: if error < UNBOUNDED { error } else { UNBOUNDED }, ..self }
    }

    /// The estimate for the function divided by this power of two.
    pub(crate) fn over(self, divisor: f64) -> Self {
        let [value, error, rounding, bias, mass] =
            [self.value, self.error, self.rounding, self.bias, self.mass]
                .map(|field| (field / divisor).clamp(-UNBOUNDED, UNBOUNDED));
        Self { value, error, rounding, bias, mass, ..self }
    }

    /// Roundings are independent, so it is their squares that add up.
    pub(crate) fn sum(parts: &[Self]) -> Self {
        let finite = |sum: f64| if sum.is_finite() { sum } else { UNBOUNDED };
        let total = |field: fn(&Self) -> f64| finite(Total::of(parts.iter().map(field)));
        let (Self { stop, place, .. }, mass) = (Self::worst(parts), total(|part| part.mass));
        let rounding = parts.iter().fold(0.0, |sum, part| libm::hypot(sum, part.rounding));
        Self {
            value: total(|part| part.value),
            error: if mass == UNBOUNDED { UNBOUNDED } else { total(|part| part.error) },
            rounding: finite(rounding),
            bias: total(|part| part.bias),
            mass,
            evaluations: parts.iter().fold(0, |sum, part| part.evaluations.saturating_add(sum)),
            stop: if stop.is_fatal() { stop } else { Self::gravest(parts) },
            place,
        }
    }

    /// The part that is most to blame. Of equals, the first.
    pub(crate) fn worst(parts: &[Self]) -> Self {
        let blame = |part: &Self| (Some(part.stop).filter(|stop| stop.is_fatal()), part.doubt());
        let worse = |a: Self, b: Self| if blame(&b) > blame(&a) { b } else { a };
        parts.iter().copied().reduce(worse).unwrap_or_default()
    }

    /// A part that is stuck holds up the whole only if its error is most of it.
    fn gravest(parts: &[Self]) -> Stop {
        let is_spent = parts.iter().any(|part| part.stop == Stop::Spent);
        Self::worst(parts).stop.max(if is_spent { Stop::Spent } else { Stop::Satisfied })
    }

    /// Every kind of error.
    pub(crate) fn doubt(&self) -> f64 {
        lesser(self.error + self.rounding + self.bias, UNBOUNDED)
    }
}

impl Stop {
    /// Whether the whole integral has no value.
    pub(crate) fn is_fatal(self) -> bool {
        self >= Self::Diverges
    }
}
