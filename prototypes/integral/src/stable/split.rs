//! Splits a step into a constant base and a change from it that has all its digits: `exp(u)` is 1
//! and `expm1(u)`.

use std::{collections::BTreeMap, f64::consts::FRAC_PI_2};

use crate::{
    expression::{Builder, Double, Id, Node},
    maths::{
        Function::{self, *},
        Special::Erfc,
    },
};

/// A power with a smaller exponent is near 1.
const SMALL_EXPONENT: f64 = 1e-3;

/// The most ways to split one step.
const MAX_SPLITS: usize = 9;

/// A step as `base + change`.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub(super) base: Double,
    pub(super) change: Id,
    /// The sum of the sizes of the change's terms, if they may cancel each other. The change is then
    /// accurate only while that is small.
    pub(super) terms: Option<Id>,
}

/// Knows the splits of the steps so far.
pub(super) struct Splitter<'a> {
    pub(super) builder: &'a mut Builder,
    known: BTreeMap<Id, Vec<Split>>,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(builder: &'a mut Builder) -> Self {
        Self { builder, known: BTreeMap::new() }
    }

    /// Takes note that `id` is `function` of `a` and `b`, which is `plain` as it was written.
    pub(super) fn learn(&mut self, id: Id, function: Function, [a, b]: [Id; 2], plain: Id) {
        let mut splits = self.split(function, a, b, plain);
        // A base of 0 is no better than the step itself.
        splits.retain(|split| (1e-290..1e290).contains(&split.base.high.abs()));
        self.known.entry(id).or_insert(splits);
    }

    /// The splits of `own`, which is `function` of `a` and `b`.
    fn split(&mut self, function: Function, a: Id, b: Id, own: Id) -> Vec<Split> {
        let mut each_pair = |join: &dyn Fn(&mut Self, Split, Split) -> Split| {
            self.pairs(a, b).into_iter().take(MAX_SPLITS).map(|(a, b)| join(self, a, b)).collect()
        };
        match function {
            Add | Subtract => each_pair(&|it, first, second| it.add(function, first, second)),
            Multiply => each_pair(&|it, first, second| it.multiply(first, second, b)),
            Divide => each_pair(&|it, first, second| it.divide(first, second, b)),
            Negate => {
                let zero = self.builder.number(0.0);
                self.split(Subtract, zero, a, own)
            }
            Sqrt => self.splits(a).into_iter().map(|split| self.root(split, own)).collect(),
            Pow => self.raise(a, b),
            _ => {
                let changes = changes(self.builder, function, a).into_iter();
                let split =
                    |(base, change): (f64, _)| Split { base: base.into(), change, terms: None };
                changes.map(split).collect()
            }
        }
    }

    pub(super) fn add(&mut self, function: Function, a: Split, b: Split) -> Split {
        let (base, change) = match function {
            Add => (a.base + b.base, self.builder.sum(a.change, b.change)),
            _ => (a.base - b.base, self.builder.difference(a.change, b.change)),
        };
        let one = self.builder.number(1.0);
        Split { base, change, terms: self.terms([(a, one), (b, one)]) }
    }

    /// `whole` is the step that `b` splits.
    fn multiply(&mut self, a: Split, b: Split, whole: Id) -> Split {
        let factor = self.builder.number(a.base.high);
        let parts = [(a, whole), (b, factor)];
        let [first, second] =
            parts.map(|(split, weight)| self.builder.product(split.change, weight));
        let change = self.builder.sum(first, second);
        Split { base: a.base * b.base, change, terms: self.terms(parts) }
    }

    /// `whole` is the step that `b` splits.
    fn divide(&mut self, a: Split, b: Split, whole: Id) -> Split {
        let base = a.base / b.base;
        let factor = self.builder.number(if base.high.is_finite() { base.high } else { 0.0 });
        let second = self.builder.product(b.change, factor);
        let dividend = self.builder.difference(a.change, second);
        let weights =
            [self.builder.after(1.0, Divide, whole), self.builder.quotient(factor, whole)];
        let terms = self.terms([(a, weights[0]), (b, weights[1])]);
        Split { base, change: self.builder.quotient(dividend, whole), terms }
    }

    fn root(&mut self, a: Split, own: Id) -> Split {
        let base = a.base.sqrt();
        let sum = self.builder.offset(own, if base.high.is_finite() { base.high } else { 0.0 });
        let terms = a.terms.map(|terms| self.builder.quotient(terms, sum));
        Split { base, change: self.builder.quotient(a.change, sum), terms }
    }

    /// A power is near another if its base is, and is near 1 if its exponent is small.
    fn raise(&mut self, a: Id, b: Id) -> Vec<Split> {
        let exponent = self.builder.value(b);
        // Each base, with the logarithm of the growth of `a`, and the terms that went into that.
        let mut logarithms = Vec::new();
        for split in self.splits(a).into_iter().filter(|split| split.base.high > 0.0) {
            let is_one = (split.base - 1.0.into()).is_zero();
            let base = if is_one {
                Some(split.base)
            } else {
                exponent.and_then(|it| split.base.power(it))
            };
            let growth = self.builder.scaled(split.change, 1.0 / split.base.high);
            if let (Some(base), false) =
                (base.filter(|it| it.high.is_finite()), self.builder.is_zero(growth))
            {
                let size = self.size(split);
                let terms = self.builder.scaled(size, base.high / split.base.high);
                logarithms.push((base, self.builder.unary(LnOnePlus, growth), terms));
            }
        }
        if exponent.is_none_or(|exponent| exponent.abs() < SMALL_EXPONENT) {
            logarithms.push((1.0.into(), self.builder.unary(Ln, a), self.builder.number(0.0)));
        }
        let split = |(base, logarithm, terms): (Double, Id, Id)| {
            let exponent = self.builder.product(b, logarithm);
            let growth = self.builder.unary(ExpMinusOne, exponent);
            let change = self.builder.scaled(growth, base.high);
            let size = self.builder.unary(Abs, change);
            Split { base, change, terms: Some(self.builder.sum(size, terms)) }
        };
        logarithms.into_iter().map(split).collect()
    }

    /// The [`Split::terms`] of a weighted sum of two changes.
    fn terms(&mut self, parts: [(Split, Id); 2]) -> Option<Id> {
        let changes = parts.iter().filter(|(split, _)| !self.builder.is_zero(split.change));
        if changes.count() < 2 && parts.iter().all(|(split, _)| split.terms.is_none()) {
            return None;
        }
        let [first, second] = parts.map(|(split, weight)| {
            let (size, weight) = (self.size(split), self.magnitude(weight));
            self.builder.product(size, weight)
        });
        Some(self.builder.sum(first, second))
    }

    pub(super) fn size(&mut self, split: Split) -> Id {
        split.terms.unwrap_or_else(|| self.magnitude(split.change))
    }

    fn magnitude(&mut self, id: Id) -> Id {
        match self.builder.nodes()[id] {
            Node::Number(value) => self.builder.number(value.abs()),
            _ => self.builder.unary(Abs, id),
        }
    }

    pub(super) fn pairs(&mut self, a: Id, b: Id) -> Vec<(Split, Split)> {
        let (firsts, seconds) = (self.splits(a), self.splits(b));
        firsts.iter().flat_map(|&a| seconds.iter().map(move |&b| (a, b))).collect()
    }

    pub(super) fn splits(&mut self, id: Id) -> Vec<Split> {
        if let Some(base) = self.builder.precise(id) {
            return vec![Split { base, change: self.builder.number(0.0), terms: None }];
        }
        let whole = Split { base: Double::default(), change: id, terms: None };
        self.known.get(&id).into_iter().flatten().copied().chain([whole]).collect()
    }
}

/// The values that a function of `a` comes close to, each with its distance from that.
fn changes(builder: &mut Builder, function: Function, a: Id) -> Vec<(f64, Id)> {
    let of_half = |builder: &mut Builder, function, factor| {
        let half = builder.scaled(a, 0.5);
        let value = builder.unary(function, half);
        let square = builder.with(Pow, value, 2.0);
        builder.scaled(square, factor)
    };
    // An odd function nears ±limit, and `gap` says how far it is from the upper one.
    let both_limits = |builder: &mut Builder, limit: f64, gap: &dyn Fn(&mut Builder, Id) -> Id| {
        let opposite = builder.negative(a);
        let [upper, lower] = [a, opposite].map(|a| gap(builder, a));
        vec![(limit, builder.negative(upper)), (-limit, lower)]
    };
    match function {
        Exp => vec![(1.0, builder.unary(ExpMinusOne, a))],
        Cos => vec![(1.0, of_half(builder, Sin, -2.0)), (-1.0, of_half(builder, Cos, 2.0))],
        Cosh => vec![(1.0, of_half(builder, Sinh, 2.0))],
        Erf => both_limits(builder, 1.0, &|builder, a| builder.unary(Special(Erfc), a)),
        Atan => both_limits(builder, FRAC_PI_2, &|builder, a| builder.after(1.0, Atan2, a)),
        Tanh => both_limits(builder, 1.0, &|builder, a| {
            let double = builder.scaled(a, 2.0);
            let growth = builder.unary(Exp, double);
            let divisor = builder.offset(growth, 1.0);
            builder.after(2.0, Divide, divisor)
        }),
        Special(Erfc) => {
            let opposite = builder.negative(a);
            let gaps = [builder.unary(Erf, a), builder.unary(function, opposite)];
            [1.0, 2.0].into_iter().zip(gaps.map(|gap| builder.negative(gap))).collect()
        }
        _ => Vec::new(),
    }
}
