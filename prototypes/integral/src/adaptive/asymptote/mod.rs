//! Expands the formula at the very end of a way, where no sample or bound reaches.
//!
//! That alone can show that an integral diverges: up to any float, `1/x` looks like `exp(-x/1e300)/x`.
//! The variable t goes to infinity. It is the size of x on a way out, and its reciprocal on a way in.

mod functions;
mod growth;
mod series;

use growth::{Growth, Rate};
use series::{Series, Term};

use super::{horizon::Way, integrand::Integrand};
use crate::{bounds::greater, kernel::Value};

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

/// Roughly the integral along `way` of the terms that nearly diverge, which is large for their height.
pub(super) fn slow_mass(integrand: &Integrand, way: Way) -> f64 {
    let t = if way.is_outward { way.start.abs() } else { 1.0 / way.start.abs() };
    let log = greater(libm::log(t), 1.0);
    let mass = |term: &Term| {
        let Rate { power, logs } = term.size.as_rate().filter(|_| term.is_steady())?;
        let height = term.factor[0] * libm::pow(t, power + 1.0) * libm::pow(log, logs);
        (power > -1.0 - SLOW).then(|| height / (-1.0 - power + greater(-1.0 - logs, 0.0) / log))
    };
    terms(integrand, way).iter().filter_map(mass).sum::<f64>().abs()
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
            Value::Call(function, ids) => {
                functions::apply(function, ids.map(|id| steps[id].as_ref()))
            }
        });
    }
    let whole = steps.pop().flatten().zip(power_of_t(1.0, power - 1.0));
    whole.and_then(|(function, slope)| function.times(&slope)).unwrap_or_default().terms
}
