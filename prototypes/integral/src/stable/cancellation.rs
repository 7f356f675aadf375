//! Removes the subtraction of nearly equal numbers, where an identity allows it.
//!
//! Where the bases of a sum's terms cancel, as in `exp(u) - 1`, their changes are added in its place.

use std::{
    collections::BTreeMap,
    f64::consts::{LOG2_E, LOG10_E},
};

use super::{
    split::{Split, Splitter},
    taylor::Taylor,
};
use crate::{
    expression::{Builder, Double, Expression, Id, Node, Polynomial},
    maths::{
        Function::{self, *},
        Special::*,
    },
};

/// Numbers cancel if their sum is below this part of them.
const CANCELLING: f64 = 1e-3;

struct Rewriter<'a> {
    splitter: Splitter<'a>,
    polynomials: BTreeMap<Id, Polynomial>,
    taylor: Taylor,
}

/// Adds the rewritten expression to the builder, and returns its root.
pub(super) fn rewrite(builder: &mut Builder, written: &Expression) -> Id {
    let mut rewriter = Rewriter {
        splitter: Splitter::new(builder),
        polynomials: BTreeMap::new(),
        taylor: Taylor::new(written),
    };
    let mut ids = Vec::new();
    for node in written.nodes() {
        ids.push(match *node {
            Node::Number(value) => rewriter.splitter.builder.number(value),
            Node::Variable(place) => rewriter.splitter.builder.variable(place),
            Node::Call(function, inputs) => rewriter.call(function, inputs.map(|id| ids[id])),
        });
    }
    ids[written.root()]
}

impl Rewriter<'_> {
    fn call(&mut self, function: Function, inputs @ [a, b, _]: [Id; 3]) -> Id {
        let plain = self.splitter.builder.call(function, inputs);
        if let Some(value) = self.splitter.builder.precise(plain) {
            let is_sum = matches!(function, Add | Subtract);
            let has_cancelled = self.splitter.builder.precise(a).is_some_and(|a| cancels(value, a));
            return if is_sum && has_cancelled {
                self.splitter.builder.number(value.high)
            } else {
                plain
            };
        }
        let polynomial = Polynomial::apply(function, &self.polynomial(a), &self.polynomial(b));
        let better = match function {
            Add | Subtract => {
                (polynomial.as_ref().and_then(|it| it.centred(self.splitter.builder)))
                    .or_else(|| self.sum(function, a, b, plain))
                    .or_else(|| self.conjugate(function, a, b, plain))
            }
            Ln | Log2 | Log10 => self.logarithm(function, a, plain),
            Pow => self.power(a, b, plain),
            Special(EllipK) => {
                let one = self.splitter.builder.number(1.0);
                let complement = self.call(Subtract, [one, a, one]);
                Some(self.splitter.builder.unary(Special(EllipKOfComplement), complement))
            }
            _ => None,
        };
        let id = self.taylor.step(
            self.splitter.builder,
            function,
            inputs,
            better.unwrap_or(plain),
            better.is_some(),
        );
        self.splitter.learn(id, function, [a, b], plain);
        if let Some(polynomial) = polynomial.filter(|_| id == plain) {
            self.polynomials.insert(id, polynomial);
        }
        id
    }

    /// A sum whose bases cancel, from its changes.
    fn sum(&mut self, function: Function, a: Id, b: Id, plain: Id) -> Option<Id> {
        let is_cancelling = |&(a, b): &(Split, Split)| {
            cancels(if function == Add { a.base + b.base } else { a.base - b.base }, a.base)
        };
        let (a, b) = self.splitter.pairs(a, b).into_iter().find(is_cancelling)?;
        let Split { base, change, terms } = self.splitter.add(function, a, b);
        let value = self.splitter.builder.offset(change, base.high);
        Some(if terms.is_some() { self.while_small(&[a, b], value, plain) } else { value })
    }

    /// `sqrt(x^2 + 1) - x` as `1/(sqrt(x^2 + 1) + x)`, and the like.
    fn conjugate(&mut self, function: Function, a: Id, b: Id, plain: Id) -> Option<Id> {
        let square = |id| match self.splitter.builder.nodes()[id] {
            Node::Call(Sqrt, [inner, ..]) => Some((true, self.polynomial(inner))),
            _ => Some((false, self.polynomial(id).times(&self.polynomial(id))?)),
        };
        let ((is_a_root, first), (is_b_root, second)) = (square(a)?, square(b)?);
        let difference = Polynomial::apply(Subtract, &first, &second)?;
        if !(is_a_root || is_b_root) || difference.degree() >= first.degree() {
            return None;
        }
        let b = if function == Add { self.splitter.builder.negative(b) } else { b };
        let (dividend, divisor) =
            (difference.build(self.splitter.builder), self.splitter.builder.sum(a, b));
        let [same_signs, value] = [
            self.splitter.builder.product(a, b),
            self.splitter.builder.quotient(dividend, divisor),
        ];
        Some(self.splitter.builder.call(Either, [same_signs, value, plain]))
    }

    fn logarithm(&mut self, function: Function, a: Id, plain: Id) -> Option<Id> {
        let (near, natural) = self.logarithm_near_one(a)?;
        let unit = if function == Log2 { LOG2_E } else { LOG10_E };
        let value = self.splitter.builder.scaled(natural, if function == Ln { 1.0 } else { unit });
        Some(self.while_small(&[near], value, plain))
    }

    fn logarithm_near_one(&mut self, a: Id) -> Option<(Split, Id)> {
        let one = Double::from(1.0);
        let near = self.splitter.splits(a).into_iter().find(|it| cancels(it.base - one, one))?;
        let excess = self.splitter.builder.offset(near.change, (near.base - one).high);
        (!self.splitter.builder.is_zero(excess))
            .then(|| (near, self.splitter.builder.unary(LnOnePlus, excess)))
    }

    /// A power that would magnify the rounding of its base, as `(1 + x/1e12)^1e12` does, or that of
    /// its exponent, as `x^(1e-8 - 1)` does in its integral.
    fn power(&mut self, a: Id, b: Id, plain: Id) -> Option<Id> {
        if self.splitter.builder.value(b).is_none_or(|exponent| exponent.abs() > 1.0 / CANCELLING) {
            let (near, logarithm) = self.logarithm_near_one(a)?;
            let exponent = self.splitter.builder.product(b, logarithm);
            let value = self.splitter.builder.unary(Exp, exponent);
            return Some(self.while_small(&[near], value, plain));
        }
        let Double { high, low, .. } = self.splitter.builder.precise(b)?;
        let from_twelfths = (12.0 * high - (12.0 * high).round()).abs();
        (low != 0.0 && (1e-13..1e-3).contains(&from_twelfths)).then(|| {
            let [most, rest] =
                [high, low].map(|exponent| self.splitter.builder.with(Pow, a, exponent));
            self.splitter.builder.product(most, rest)
        })
    }

    /// `near` while the changes of these splits are small, and else `far`.
    fn while_small(&mut self, splits: &[Split], near: Id, far: Id) -> Id {
        let room = self.splitter.builder.number(splits[0].base.high.abs() / 4.0);
        let margin = splits.iter().fold(room, |margin, split| {
            let size = self.splitter.size(*split);
            self.splitter.builder.difference(margin, size)
        });
        self.splitter.builder.call(Either, [margin, near, far])
    }

    fn polynomial(&self, id: Id) -> Polynomial {
        let known = self.splitter.builder.precise(id).map(Polynomial::constant);
        known.or_else(|| self.polynomials.get(&id).cloned()).unwrap_or(Polynomial::variable(id))
    }
}

fn cancels(sum: Double, term: Double) -> bool {
    sum.high.abs() < CANCELLING * term.high.abs()
}
