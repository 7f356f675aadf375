//! Functions that grow without bound as t does. They are the logarithms of sizes, and phases.

use std::cmp::Ordering;

use crate::sum::two_sum;

/// `t^power·ln(t)^logs`, which orders as it grows.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Rate {
    pub(super) power: f64,
    pub(super) logs: f64,
}

const LOG: Rate = Rate { power: 0.0, logs: 1.0 };

/// Stands for ln(ln(t)), which grows more slowly than any power of ln(t).
const LOG_LOG: Rate = Rate { power: 0.0, logs: f64::MIN_POSITIVE };

/// A sum of multiples of rates, the fastest first. None of the multiples is 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Growth {
    parts: Vec<(Rate, f64)>,
    /// What rounding has left out of the factors of ln(t) and of ln(ln(t)). It takes no part in
    /// comparisons, and tells in the integral of a term that nearly diverges.
    residues: [f64; 2],
}

impl PartialEq for Growth {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Growth {
    /// The logarithm of 1, and the phase of what does not oscillate.
    pub(super) const NONE: Self = Self { parts: Vec::new(), residues: [0.0; 2] };

    pub(super) fn multiple(rate: Rate, factor: f64) -> Self {
        Self { parts: vec![(rate, factor)], ..Self::NONE }
    }

    /// The logarithm of `t^power·ln(t)^logs`.
    pub(super) fn logarithm_of(power: f64, logs: f64) -> Self {
        let parts = [(LOG, power), (LOG_LOG, logs)].into_iter().filter(|part| part.1 != 0.0);
        Self { parts: parts.collect(), ..Self::NONE }
    }

    /// What it is the logarithm of, unless that is an exponential.
    pub(super) fn as_rate(&self) -> Option<Rate> {
        let is_plain = self.parts.iter().all(|(rate, _)| [LOG, LOG_LOG].contains(rate));
        is_plain.then(|| Rate { power: self.factor(LOG), logs: self.factor(LOG_LOG) })
    }

    /// How far the powers of t and of ln(t) are below -1, to all their digits.
    pub(super) fn gaps(&self) -> [f64; 2] {
        [(LOG, 0), (LOG_LOG, 1)].map(|(rate, at)| -1.0 - self.factor(rate) - self.residues[at])
    }

    /// The growth's rates and their factors, unless ln(ln(t)) is among them.
    pub(super) fn parts(&self) -> Option<&[(Rate, f64)]> {
        (self.factor(LOG_LOG) == 0.0).then_some(&self.parts)
    }

    /// The logarithm of the size of its derivative.
    pub(super) fn slope(&self) -> Option<Self> {
        let &(Rate { power, logs }, _) = self.parts.first()?;
        Some(Self::logarithm_of(power - 1.0, if power == 0.0 { logs - 1.0 } else { logs }))
    }

    pub(super) fn is_finite(&self) -> bool {
        self.parts.iter().all(|(_, factor)| factor.is_finite())
    }

    /// What is left of a factor by rounding alone, as of 0.1 + 0.2 - 0.3, is dropped.
    pub(super) fn plus(&self, other: &Self) -> Self {
        let sum = |(rate, a, b): (Rate, f64, f64)| {
            let is_lost = (a + b).abs() < 4.0 * f64::EPSILON * a.abs();
            (!is_lost).then_some((rate, a + b))
        };
        let residues = [(LOG, 0), (LOG_LOG, 1)].map(|(rate, at)| {
            self.residues[at]
                + other.residues[at]
                + two_sum(self.factor(rate), other.factor(rate)).1
        });
        Self { parts: self.paired(other).filter_map(sum).collect(), residues }
    }

    pub(super) fn times(&self, factor: f64) -> Self {
        let parts = self.parts.iter().map(|&(rate, own)| (rate, own * factor));
        let residues = [(LOG, 0), (LOG_LOG, 1)].map(|(rate, at)| {
            let own = self.factor(rate);
            self.residues[at] * factor + libm::fma(own, factor, -own * factor)
        });
        Self { parts: parts.filter(|part| part.1 != 0.0).collect(), residues }
    }

    /// Which of two growths is greater in the end.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let mut orders = self.paired(other).map(|(_, a, b)| a.total_cmp(&b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn factor(&self, rate: Rate) -> f64 {
        self.parts.iter().find(|part| part.0 == rate).map_or(0.0, |part| part.1)
    }

    /// Each rate that either has, the fastest first, with its factor in each.
    fn paired<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Rate, f64, f64)> {
        let (mut own, mut others) = (self.parts.iter().peekable(), other.parts.iter().peekable());
        std::iter::from_fn(move || {
            let next = own.peek().into_iter().chain(others.peek()).map(|part| part.0);
            let rate = next.reduce(|a, b| if b > a { b } else { a })?;
            let [a, b] = [&mut own, &mut others]
                .map(|parts| parts.next_if(|part| part.0 == rate).map_or(0.0, |part| part.1));
            Some((rate, a, b))
        })
    }
}
