//! Expands the formula at the very end of a way, where no sample or bound reaches.
//!
//! That alone can show that an integral diverges: up to any float, `1/x` looks like `exp(-x/1e300)/x`.
//! The variable t goes to infinity. It is the size of x on a way out, and its reciprocal on a way in.

mod functions;
mod growth;
mod series;
mod special;

use growth::{Growth, Rate};
use series::{Series, Term};

use super::{horizon::Way, integrand::Integrand};
use crate::{
    kernel::Value,
    maths::Function::{Bessel, Beta, Special},
};

/// A term is slow if its power of t is within this of -1.
const SLOW: f64 = 0.01;

/// Whether a term of the expansion has no integral. False says nothing.
pub(super) fn diverges(integrand: &Integrand, way: Way) -> bool {
    terms(integrand, way).iter().any(|term| {
        // The lobes of a wave must shrink, and the rest must fall faster than 1/(t·ln(t)).
        let least = term.phase.slope().unwrap_or_else(|| Growth::logarithm_of(-1.0, -1.0));
        term.size.compare(&least).is_ge()
    })
}

/// A term that nearly diverges: `factor·ln(t)^logs/t^(1 + gap)`.
#[derive(Clone, Copy)]
pub(super) struct SlowTerm {
    pub(super) factor: f64,
    pub(super) gap: f64,
    pub(super) logs: f64,
    /// How far `logs` is below -1, to all its digits.
    pub(super) log_gap: f64,
}

/// The terms that hold much along `way` for their height.
pub(super) fn slow_terms(integrand: &Integrand, way: Way) -> Vec<SlowTerm> {
    let slow = |term: &Term| {
        let Rate { power, logs } = term.size.as_rate().filter(|_| term.is_steady())?;
        let [gap, log_gap] = term.size.gaps();
        let gap = if power == -1.0 { 0.0 } else { gap };
        (gap < SLOW).then_some(SlowTerm { factor: term.factor[0], gap, logs, log_gap })
    };
    terms(integrand, way).iter().filter_map(slow).collect()
}

/// The known terms of what is integrated over t.
fn terms(integrand: &Integrand, way: Way) -> Vec<Term> {
    let power_of_t = |factor, power| Series::steady(factor, Growth::logarithm_of(power, 0.0));
    let power = if way.is_outward { 1.0 } else { -1.0 };
    let mut steps: Vec<Option<Series>> = Vec::new();
    for step in integrand.bounds.steps() {
        steps.push(match *step {
            Value::Variable(_) => power_of_t(way.start.signum(), power),
            Value::Constant { bits } => Series::constant(f64::from_bits(bits)),
            Value::Call(function @ (Special(_) | Bessel(_) | Beta), [a, b, _]) => {
                let inputs = steps[a].as_ref().zip(steps[b].as_ref());
                inputs.and_then(|(a, b)| special::apply(function, a, b))
            }
            Value::Call(function, ids) => {
                functions::apply(function, ids.map(|id| steps[id].as_ref()))
            }
        });
    }
    let whole = steps.pop().flatten().zip(power_of_t(1.0, power - 1.0));
    whole.and_then(|(function, slope)| function.times(&slope)).unwrap_or_default().terms
}
