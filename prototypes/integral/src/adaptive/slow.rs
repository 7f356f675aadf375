//! The terms of a formula that nearly diverge at the end of a way, such as `x^-0.99999999` at 0.
//!
//! Most of their integral lies beyond all floats. So they are subtracted from the formula, and
//! integrated by themselves over s = ln(t), where t goes to infinity along the way.

use libm::{exp, log, pow};

use super::{
    asymptote::{SlowTerm, slow_terms},
    horizon::Way,
    integrand::Integrand,
    span::{self, Effort},
};
use crate::{
    Error,
    bounds::{Interval, greater},
    estimate::Estimate,
    kernel::{Graph, Id, Pace},
    maths::Function::*,
};

/// Ample for a power times an exponential.
const QUOTA: u64 = 1 << 16;

pub(super) struct Slow {
    terms: Vec<SlowTerm>,
    way: Way,
}

impl Slow {
    pub(super) fn of(integrand: &Integrand, way: Way) -> Self {
        Self { terms: slow_terms(integrand, way), way }
    }

    /// Whether there are some, and they can be subtracted from the start of the way.
    pub(super) fn can_be_subtracted(&self) -> bool {
        let is_defined = |term: &SlowTerm| term.logs == 0.0 || self.start() >= 1.0;
        !self.terms.is_empty() && self.terms.iter().all(is_defined)
    }

    /// The size of what they hold for each unit of s, at the start of the way.
    pub(super) fn height(&self) -> f64 {
        self.terms.iter().map(|term| self.height_of(term).abs()).sum()
    }

    /// Roughly their integral.
    pub(super) fn mass(&self) -> f64 {
        self.terms.iter().map(|term| self.height_of(term) / self.decay(term)).sum::<f64>().abs()
    }

    pub(super) fn subtracted_from(&self, integrand: &Integrand) -> Integrand {
        integrand.changed(|graph, x, value| {
            let size = graph.unary(Abs, x);
            let logarithm = graph.unary(Ln, size);
            let s = if self.way.is_outward { logarithm } else { graph.unary(Negate, logarithm) };
            self.terms.iter().fold(value, |rest, term| {
                let over_s = density(graph, term, s);
                let over_x = graph.binary(Divide, over_s, size);
                graph.binary(Subtract, rest, over_x)
            })
        })
    }

    pub(super) fn integral(
        &self,
        integrand: &Integrand,
        pace: &mut Pace<'_>,
    ) -> Result<Estimate, Error> {
        let mut estimates = Vec::new();
        for term in &self.terms {
            let estimate = if term.gap == 0.0 || term.logs == 0.0 {
                let value = self.height_of(term) / self.decay(term);
                Estimate { value, mass: value.abs(), ..Estimate::default() }
            } else {
                let end = self.start() + (60.0 + 4.0 * term.logs.abs()) / term.gap;
                let of_s = &mut integrand.changed(|graph, s, _| density(graph, term, s));
                let effort = Effort { allowance: 0.0, quota: QUOTA };
                span::integrate(of_s, Interval::new(self.start(), end), effort, pace)?
            };
            // The integral goes as a power of the gap, which a rounded exponent changes.
            let gap =
                if term.gap == 0.0 { term.log_gap } else { term.gap / (1.0 + term.logs.abs()) };
            let doubt = integrand.formula.exponent_rounding / gap + 8.0 * f64::EPSILON;
            estimates.push(Estimate { bias: estimate.bias + doubt * estimate.mass, ..estimate });
        }
        Ok(Estimate::sum(&estimates))
    }

    fn start(&self) -> f64 {
        log(self.way.start.abs()) * if self.way.is_outward { 1.0 } else { -1.0 }
    }

    fn height_of(&self, term: &SlowTerm) -> f64 {
        term.factor * exp(-term.gap * self.start()) * pow(greater(self.start(), 1.0), term.logs)
    }

    /// A term's height over its integral. That is exact unless it has both a gap and logarithms.
    fn decay(&self, term: &SlowTerm) -> f64 {
        term.gap + greater(term.log_gap, 0.0) / greater(self.start(), 1.0)
    }
}

/// What a term holds for each unit of s.
fn density(graph: &mut Graph, term: &SlowTerm, s: Id) -> Id {
    let exponent = graph.with(Multiply, s, -term.gap);
    let (decay, power) = (graph.unary(Exp, exponent), graph.with(Pow, s, term.logs));
    let shape = if term.logs == 0.0 { decay } else { graph.binary(Multiply, decay, power) };
    graph.with(Multiply, shape, term.factor)
}
