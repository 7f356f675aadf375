//! Solves for the place where a feature is 0, and writes the feature in the offset from there.
//!
//! `x^2 + y^2 - 1` is 0 at y = r, where r is `sqrt(1 - x^2)`. At y = r + d it is `d*(y + r)`, which
//! has all its digits, and whose sign is plain to see over any range of x.

use crate::{
    bounds::Interval,
    expression::{Builder, Id, Node},
    maths::Function::*,
};

/// A value of a variable, in terms of the variables before it, at which a feature is 0.
#[derive(Clone)]
pub(super) struct Root {
    /// Each step from the feature down to the variable, with its value at the root.
    path: Vec<(Id, Id)>,
}

impl Root {
    /// The roots of a feature in which the variable appears once. `has_variable` tells which nodes
    /// depend on it.
    pub(super) fn all(
        builder: &mut Builder,
        feature: Id,
        has_variable: impl Fn(Id) -> bool,
    ) -> Vec<Self> {
        let mut pending = vec![Self { path: vec![(feature, builder.number(0.0))] }];
        let mut roots = Vec::new();
        while let Some(root) = pending.pop().filter(|_| pending.len() + roots.len() < 8) {
            let (step, value) = root.last();
            let Node::Call(_, [a, b, _]) = builder.nodes()[step] else {
                roots.push(root);
                continue;
            };
            let input = match (has_variable(a), has_variable(b)) {
                (true, true) if a != b => return Vec::new(),
                (is_first, _) => {
                    if is_first {
                        a
                    } else {
                        b
                    }
                }
            };
            for value in invert(builder, step, input, value) {
                pending.push(Self { path: [&root.path[..], &[(input, value)]].concat() });
            }
        }
        roots
    }

    pub(super) fn feature(&self) -> Id {
        self.path[0].0
    }

    pub(super) fn value(&self) -> Id {
        self.last().1
    }

    /// If it is no real number where the nodes have these `values`: the part of its path that is.
    /// The last step of that is a square or a size, which never takes the value that it would need.
    pub(super) fn unreached(&self, builder: &Builder, values: &[Interval]) -> Option<Self> {
        let is_unreached = |&[(step, value), (_, below)]: &[(Id, Id); 2]| {
            let is_size = matches!(builder.nodes()[step], Node::Call(Abs | Sqrt, _));
            !values[value].is_empty() && values[below].is_empty()
                || is_size && values[value].high < 0.0
        };
        let last = self.path.array_windows().position(is_unreached)?;
        Some(Self { path: self.path[..=last].to_vec() })
    }

    /// Adds the feature to a patch's builder, where the variable is `offset` past the root.
    /// `moved` gives a node of `source` there.
    pub(super) fn feature_at(
        &self,
        offset: Id,
        source: &Builder,
        patch: &mut Builder,
        moved: impl Fn(Id) -> Id,
    ) -> Id {
        let offset = match self.last() {
            (last, _) if matches!(source.nodes()[last], Node::Variable(_)) => offset,
            (last, value) => patch.difference(moved(last), moved(value)),
        };
        self.path.array_windows().rev().fold(
            offset,
            |change, &[(step, base), (input, input_base)]| {
                let Node::Call(function, [a, b, _]) = source.nodes()[step] else { return change };
                let other = moved(if input == a { b } else { a });
                let (is_first, is_square) = (input == a, a == b || source.value(b) == Some(2.0));
                let [base, input, input_base] = [base, input, input_base].map(&moved);
                match function {
                    Subtract if !is_first => patch.negative(change),
                    Negate => patch.negative(change),
                    Multiply if a != b => patch.product(change, other),
                    Divide if is_first => patch.quotient(change, other),
                    Divide => {
                        let (opposite, growth) =
                            (patch.negative(base), patch.quotient(change, input));
                        patch.product(opposite, growth)
                    }
                    Multiply | Pow | Abs if is_square => {
                        let sum = patch.sum(input, input_base);
                        let of_squares = patch.product(change, sum);
                        if function != Abs {
                            return of_squares;
                        }
                        let size = patch.unary(Abs, input);
                        let sizes = patch.sum(size, base);
                        patch.quotient(of_squares, sizes)
                    }
                    Sqrt => {
                        let own = patch.unary(Sqrt, input);
                        let sum = patch.sum(own, base);
                        patch.quotient(change, sum)
                    }
                    Exp => {
                        let growth = patch.unary(ExpMinusOne, change);
                        patch.product(base, growth)
                    }
                    Ln | Pow => {
                        let growth = patch.quotient(change, input_base);
                        let logarithm = patch.unary(LnOnePlus, growth);
                        if function == Ln {
                            return logarithm;
                        }
                        let exponent = patch.product(logarithm, other);
                        let growth = patch.unary(ExpMinusOne, exponent);
                        patch.product(base, growth)
                    }
                    _ => change,
                }
            },
        )
    }

    fn last(&self) -> (Id, Id) {
        self.path[self.path.len() - 1]
    }
}

/// The values of its `input` that give a `step` this `value`.
fn invert(builder: &mut Builder, step: Id, input: Id, value: Id) -> Vec<Id> {
    let Node::Call(function, [a, b, _]) = builder.nodes()[step] else { return Vec::new() };
    let other = if input == a { b } else { a };
    let is_negative = builder.value(value).is_some_and(|value| value < 0.0);
    let (size, has_both_signs) = match (function, builder.value(b)) {
        (Negate, _) => (builder.negative(value), false),
        (Add, _) if a != b => (builder.difference(value, other), false),
        (Subtract, _) if input != a => (builder.difference(other, value), false),
        (Subtract, _) if a != b => (builder.sum(value, other), false),
        (Multiply, _) if a != b => (builder.quotient(value, other), false),
        (Divide, _) if input != a => (builder.quotient(other, value), false),
        (Divide, _) if a != b => (builder.product(value, other), false),
        (Ln, _) => (builder.unary(Exp, value), false),
        _ if is_negative => return Vec::new(),
        (Multiply, _) | (Pow, Some(2.0)) => (builder.unary(Sqrt, value), true),
        (Pow, Some(power)) if power.is_normal() => {
            let inverse = builder.after(1.0, Divide, b);
            (builder.binary(Pow, value, inverse), power % 2.0 == 0.0)
        }
        (Abs, _) => (value, true),
        (Sqrt, _) => (builder.with(Pow, value, 2.0), false),
        (Exp, _) => (builder.unary(Ln, value), false),
        _ => return Vec::new(),
    };
    [size].into_iter().chain(has_both_signs.then(|| builder.negative(size))).collect()
}
