//! The first terms of a function as t goes to infinity, with the order of what they leave out.
//!
//! An operation gives `None` when it cannot tell even that order.

use super::growth::Growth;

/// Any further terms join the remainder.
const MAX_TERMS: usize = 12;

/// A sum below this part of its addends may be nothing but their rounding.
pub(super) const CANCELLED: f64 = 1e-9;

/// `factor·exp(size + i·phase)`.
#[derive(Clone, Debug)]
pub(super) struct Term {
    /// The factor's real and imaginary parts.
    pub(super) factor: [f64; 2],
    pub(super) size: Growth,
    pub(super) phase: Growth,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Series {
    /// The largest first. All are of a higher order than the remainder.
    pub(super) terms: Vec<Term>,
    /// The remainder is within a constant times the exponential of this. None if it is 0.
    remainder: Option<Growth>,
}

impl Term {
    pub(super) fn steady(factor: f64, size: Growth) -> Self {
        Self { factor: [factor, 0.0], size, phase: Growth::NONE }
    }

    pub(super) fn is_steady(&self) -> bool {
        self.phase == Growth::NONE
    }

    fn height(&self) -> f64 {
        self.factor[0].abs() + self.factor[1].abs()
    }

    fn times(&self, other: &Self) -> Self {
        let ([a, b], [c, d]) = (self.factor, other.factor);
        Self {
            factor: [a * c - b * d, a * d + b * c],
            size: self.size.plus(&other.size),
            phase: self.phase.plus(&other.phase),
        }
    }
}

impl Series {
    /// Orders the terms, and adds up those that are alike.
    pub(super) fn new(mut terms: Vec<Term>, mut remainder: Option<Growth>) -> Option<Self> {
        let is_sound =
            |t: &Term| t.height().is_normal() && t.size.is_finite() && t.phase.is_finite();
        if !terms.iter().all(is_sound) || !remainder.iter().all(Growth::is_finite) {
            return None;
        }
        terms.sort_by(|a, b| b.size.compare(&a.size).then_with(|| a.phase.compare(&b.phase)));
        let mut sums = Vec::new();
        for alike in terms.chunk_by(|a, b| a.size == b.size && a.phase == b.phase) {
            let factor = [0, 1].map(|part| alike.iter().map(|term| term.factor[part]).sum());
            let sum = Term { factor, ..alike[0].clone() };
            let least = CANCELLED * alike.iter().map(Term::height).sum::<f64>();
            if sum.height() > least && sums.len() < MAX_TERMS {
                sums.push(sum);
            } else if sum.height() > 0.0 {
                remainder = larger(remainder, Some(sum.size));
            }
        }
        sums.retain(|term| remainder.iter().all(|size| term.size.compare(size).is_gt()));
        Some(Self { terms: sums, remainder })
    }

    pub(super) fn steady(factor: f64, size: Growth) -> Option<Self> {
        Self::new(Vec::from_iter((factor != 0.0).then(|| Term::steady(factor, size))), None)
    }

    pub(super) fn constant(value: f64) -> Option<Self> {
        Self::steady(value, Growth::NONE)
    }

    /// A series of which nothing is known but that it is bounded.
    pub(super) fn bounded() -> Self {
        Self { terms: Vec::new(), remainder: Some(Growth::NONE) }
    }

    /// Anything of the order of this power of it, which is positive.
    pub(super) fn order(&self, power: f64) -> Self {
        Self { terms: Vec::new(), remainder: self.size().map(|size| size.times(power)) }
    }

    pub(super) fn is_bounded(&self) -> bool {
        self.size().is_none_or(|size| size.compare(&Growth::NONE).is_le())
    }

    pub(super) fn plus(&self, other: &Self) -> Option<Self> {
        let terms = self.terms.iter().chain(&other.terms).cloned().collect();
        Self::new(terms, larger(self.remainder.clone(), other.remainder.clone()))
    }

    pub(super) fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.scaled(-1.0)?)
    }

    pub(super) fn scaled(&self, factor: f64) -> Option<Self> {
        self.times(&Self::constant(factor)?)
    }

    pub(super) fn times(&self, other: &Self) -> Option<Self> {
        let terms = self.terms.iter().flat_map(|a| other.terms.iter().map(|b| a.times(b)));
        let left_out = |a: &Self, b: &Self| Some(a.remainder.as_ref()?.plus(b.size()?));
        Self::new(terms.collect(), larger(left_out(self, other), left_out(other, self)))
    }

    /// The term that outgrows all others, if there is one and it does not oscillate.
    pub(super) fn lead(&self) -> Option<&Term> {
        let (lead, others) = self.terms.split_first()?;
        (lead.is_steady() && others.iter().all(|term| term.size != lead.size)).then_some(lead)
    }

    /// The sign that it has in the end.
    pub(super) fn sign(&self) -> Option<f64> {
        match self.size() {
            None => Some(0.0),
            Some(_) => Some(self.lead()?.factor[0].signum()),
        }
    }

    /// Writes the series as `lead·(1 + small)`, where `small` goes to 0.
    pub(super) fn factored(&self) -> Option<(&Term, Self)> {
        let lead = self.lead()?;
        let others = Self { terms: self.terms[1..].to_vec(), remainder: self.remainder.clone() };
        Some((lead, others.times(&Self::steady(1.0 / lead.factor[0], lead.size.times(-1.0))?)?))
    }

    /// Writes the series as `growth + constant + small`, where `small` goes to 0.
    pub(super) fn split(&self) -> Option<(Growth, f64, Self)> {
        let (mut growth, mut constant) = (Growth::NONE, 0.0);
        let mut small = Self { terms: Vec::new(), remainder: self.remainder.clone() };
        for term in &self.terms {
            match term.size.compare(&Growth::NONE) {
                order if order.is_lt() => small.terms.push(term.clone()),
                _ if !term.is_steady() => return None,
                order if order.is_eq() => constant = term.factor[0],
                _ => growth = growth.plus(&Growth::multiple(term.size.as_rate()?, term.factor[0])),
            }
        }
        let vanishes = small.size().is_none_or(|size| size.compare(&Growth::NONE).is_lt());
        vanishes.then_some((growth, constant, small))
    }

    /// How the series grows, or none if it is 0.
    fn size(&self) -> Option<&Growth> {
        self.terms.first().map(|term| &term.size).or(self.remainder.as_ref())
    }
}

fn larger(a: Option<Growth>, b: Option<Growth>) -> Option<Growth> {
    a.into_iter().chain(b).max_by(Growth::compare)
}
