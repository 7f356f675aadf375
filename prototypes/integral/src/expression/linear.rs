//! Sums of multiples of nodes, in which like terms are collected.

use std::collections::BTreeMap;

use super::{Builder, Double, Id, Node};
use crate::maths::Function::*;

#[derive(Clone, Debug, Default)]
pub(crate) struct Linear {
    pub(crate) constant: Double,
    /// The coefficient of each node. None is 0.
    pub(crate) terms: BTreeMap<Id, Double>,
}

impl Linear {
    pub(crate) fn constant(constant: impl Into<Double>) -> Self {
        Self { constant: constant.into(), ..Self::default() }
    }

    pub(crate) fn term(id: Id) -> Self {
        Self { terms: BTreeMap::from([(id, 1.0.into())]), ..Self::default() }
    }

    /// Takes a node apart, through its constant factors and through the sums that `may_open`
    /// allows. That is given a sum's two terms and its coefficient.
    pub(crate) fn of(
        builder: &mut Builder,
        id: Id,
        may_open: impl Fn(&Builder, [Id; 2], Double) -> bool,
    ) -> Self {
        let (mut whole, mut pending) = (Self::default(), Self::term(id));
        while let Some((id, coefficient)) = pending.terms.pop_last() {
            match (builder.precise(id), builder.nodes()[id]) {
                (Some(value), _) => whole.constant = whole.constant + coefficient * value,
                (_, Node::Call(sign @ (Add | Subtract), [a, b, _]))
                    if may_open(builder, [a, b], coefficient) =>
                {
                    pending.add(a, coefficient);
                    pending.add(b, if sign == Add { coefficient } else { -coefficient });
                }
                _ => match without_factor(builder, id) {
                    Some((factor, rest)) => pending.add(rest, coefficient * factor),
                    None => whole.add(id, coefficient),
                },
            }
        }
        whole
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.constant.is_zero() && self.terms.is_empty()
    }

    pub(crate) fn add(&mut self, id: Id, coefficient: Double) {
        let sum = self.terms.remove(&id).unwrap_or_default() + coefficient;
        if !sum.is_zero() {
            self.terms.insert(id, sum);
        }
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let mut sum = Self { constant: self.constant + other.constant, ..self.clone() };
        other.terms.iter().for_each(|(&id, &coefficient)| sum.add(id, coefficient));
        sum
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(-1.0))
    }

    pub(crate) fn times(&self, factor: impl Into<Double>) -> Self {
        let factor = factor.into();
        let mut multiple = Self::constant(self.constant * factor);
        self.terms.iter().for_each(|(&id, &coefficient)| multiple.add(id, coefficient * factor));
        multiple
    }

    pub(crate) fn build(&self, builder: &mut Builder) -> Id {
        let constant = builder.number(self.constant.high);
        self.terms.iter().fold(constant, |sum, (&id, coefficient)| {
            let term = builder.scaled(id, coefficient.high);
            builder.sum(term, sum)
        })
    }
}

/// A node as a constant times a simpler node, if it is one.
fn without_factor(builder: &mut Builder, id: Id) -> Option<(Double, Id)> {
    let Node::Call(function, [a, b, _]) = builder.nodes()[id] else { return None };
    let one = Double::from(1.0);
    match (function, builder.factor(a), builder.factor(b)) {
        (Negate, ..) => Some((-one, a)),
        (Multiply, Some(factor), _) => Some((factor, b)),
        (Multiply, _, Some(factor)) => Some((factor, a)),
        (Multiply, ..) if a == b => Some((one, builder.with(Pow, a, 2.0))),
        (Divide, _, Some(divisor)) => Some((one / divisor, a)),
        (Divide, Some(factor), _) if !(factor - one).is_zero() => {
            Some((factor, builder.after(1.0, Divide, b)))
        }
        (Pow, ..) if builder.value(b) == Some(2.0) => match builder.nodes()[a] {
            Node::Call(Sqrt, [root, ..]) => Some((one, root)),
            _ => {
                let (factor, rest) = without_factor(builder, a)?;
                Some((factor * factor, builder.with(Pow, rest, 2.0)))
            }
        },
        _ => None,
    }
}
