//! Values as `factor·exp(log)`, which reach far beyond the floats.

use std::f64::consts::PI;

use crate::{
    expression::{Builder, Double, Id, Linear, Node},
    maths::{
        Bessel::{self, *},
        Function::{self, *},
        Special::*,
    },
};

/// A factor is raised to a power up to this, and past it the power joins the logarithm.
pub(super) const MAX_FACTOR_POWER: f64 = 8.0;

/// A constant between this and its reciprocal is a factor.
const MAX_FACTOR: f64 = 1e100;

/// Like terms of the logarithm are collected, so `cosh(x)/cosh(1.01*x)` has only `-0.01*x` there.
#[derive(Clone)]
pub(super) struct Scaled {
    pub(super) factor: Id,
    pub(super) log: Linear,
}

impl Scaled {
    /// A value that is taken to be of a modest size, unless it is a constant that is not.
    pub(super) fn plain(builder: &mut Builder, id: Id) -> Self {
        match builder.value(id).filter(|value| value.is_finite() && *value != 0.0) {
            Some(value) if !(1.0 / MAX_FACTOR..MAX_FACTOR).contains(&value.abs()) => {
                // A whole logarithm has no rounding, and each half of it is within the floats.
                let log = libm::log(value.abs()).round();
                let half = builder.number(libm::exp(-log / 2.0));
                let nearer = builder.product(id, half);
                Self { factor: builder.product(nearer, half), log: Linear::constant(log) }
            }
            _ => Self { factor: id, log: Linear::default() },
        }
    }

    /// A function of `a` and `b` that grows or falls like an exponential, if it is one.
    pub(super) fn of(builder: &mut Builder, function: Function, a: Id, b: Id) -> Option<Self> {
        Some(match function {
            Exp => Self { factor: builder.number(1.0), log: linear(builder, a) },
            ExpMinusOne | Sinh | Cosh => Self::hyperbolic(builder, function, a),
            Special(Erfc) => {
                let [above, below] = [Max, Min].map(|side| builder.with(side, a, 0.0));
                let parts = [(ScaledErfc, above), (Erfc, below)];
                let [first, second] = parts.map(|(part, a)| builder.unary(Special(part), a));
                let [whole, part] = [a, below].map(|a| builder.with(Pow, a, 2.0));
                let log = Linear::term(part).minus(&linear(builder, whole));
                Self { factor: builder.product(first, second), log }
            }
            Special(Gamma) => Self::gamma(builder, a),
            Beta => {
                let sum = builder.sum(a, b);
                let [a, b, sum] = [a, b, sum].map(|id| Self::gamma(builder, id));
                a.times(builder, &b).over(builder, &sum)
            }
            Bessel(kind @ (I | K)) => Self::bessel(builder, kind, builder.value(a)?, b),
            _ => return None,
        })
    }

    pub(super) fn times(&self, builder: &mut Builder, other: &Self) -> Self {
        Self { factor: builder.product(self.factor, other.factor), log: self.log.plus(&other.log) }
    }

    pub(super) fn over(&self, builder: &mut Builder, other: &Self) -> Self {
        Self {
            factor: builder.quotient(self.factor, other.factor),
            log: self.log.minus(&other.log),
        }
    }

    /// The sum or the difference, with the greater logarithm taken out.
    pub(super) fn join(&self, builder: &mut Builder, function: Function, other: &Self) -> Self {
        let [above, below] = sides(builder, &other.log.minus(&self.log));
        let own = Self { log: above.times(-1.0), ..*self }.build(builder);
        let other = Self { log: below, ..*other }.build(builder);
        Self { factor: builder.binary(function, own, other), log: self.log.plus(&above) }
    }

    pub(super) fn power(&self, builder: &mut Builder, exponent: Double) -> Self {
        if exponent.high.abs() <= MAX_FACTOR_POWER {
            let factor = builder.with(Pow, self.factor, exponent.high);
            return Self { factor, log: self.log.times(exponent) };
        }
        let size = if exponent.high.fract() == 0.0 {
            builder.unary(Abs, self.factor)
        } else {
            self.factor
        };
        let factor = match exponent.high.abs() % 2.0 {
            1.0 => builder.unary(Sign, self.factor),
            _ => builder.number(1.0),
        };
        Self { factor, log: self.log.plus(&Linear::term(builder.unary(Ln, size))).times(exponent) }
    }

    /// A power whose exponent varies.
    pub(super) fn raised(&self, builder: &mut Builder, exponent: Id) -> Self {
        let [size, sign] = [Abs, Sign].map(|part| builder.unary(part, self.factor));
        let logarithm = Self { factor: size, log: self.log.clone() }.logarithm(builder);
        let product = builder.product(exponent, logarithm);
        let factor = if builder.value(sign) == Some(1.0) {
            sign
        } else {
            builder.binary(Pow, sign, exponent)
        };
        Self { factor, log: linear(builder, product) }
    }

    pub(super) fn logarithm(&self, builder: &mut Builder) -> Id {
        let (rest, log) = (builder.unary(Ln, self.factor), build_log(builder, &self.log));
        if builder.value(rest) == Some(0.0) { log } else { builder.sum(log, rest) }
    }

    pub(super) fn build(&self, builder: &mut Builder) -> Id {
        if self.log.is_zero() {
            return self.factor;
        }
        let log = build_log(builder, &self.log);
        let size = builder.unary(Exp, log);
        let factor = builder.scaled(self.factor, libm::exp(self.log.constant.low));
        builder.product(factor, size)
    }

    fn hyperbolic(builder: &mut Builder, function: Function, a: Id) -> Self {
        let argument = linear(builder, a);
        let [above, below] = sides(builder, &argument);
        let (rate, shrink) = match function {
            ExpMinusOne => (1.0, ExpMinusOne),
            _ => (2.0, if function == Sinh { ExpMinusOne } else { Exp }),
        };
        let [left, right] = [below.times(rate), above.times(-rate)].map(|side| {
            let exponent = build_log(builder, &side);
            builder.unary(shrink, exponent)
        });
        let joined = builder.binary(if function == Cosh { Add } else { Subtract }, left, right);
        let log = if function == ExpMinusOne { above } else { above.minus(&below) };
        Self { factor: builder.scaled(joined, 1.0 / rate), log }
    }

    fn gamma(builder: &mut Builder, a: Id) -> Self {
        let (angle, one) = (builder.scaled(a, PI), builder.number(1.0));
        let (sine, is_positive) = (builder.unary(Sin, angle), builder.with(GreaterOrEqual, a, 0.0));
        let sign = builder.unary(Sign, sine);
        let factor = builder.call(If, [is_positive, one, sign]);
        Self { factor, log: Linear::term(builder.unary(Special(LnGamma), a)) }
    }

    fn bessel(builder: &mut Builder, kind: Bessel, order: f64, x: Id) -> Self {
        let argument = linear(builder, x);
        match (kind, kind.parity(order)) {
            (K, _) => {
                Self { factor: builder.after(order, Bessel(ScaledK), x), log: argument.times(-1.0) }
            }
            (_, Some(parity)) => {
                let ([above, below], size) = (sides(builder, &argument), builder.unary(Abs, x));
                let sign = if parity < 0.0 { builder.unary(Sign, x) } else { builder.number(1.0) };
                let scaled = builder.after(order.abs(), Bessel(ScaledI), size);
                Self { factor: builder.product(scaled, sign), log: above.minus(&below) }
            }
            _ if order > 0.0 => {
                Self { factor: builder.after(order, Bessel(ScaledI), x), log: argument }
            }
            _ => {
                let terms = kind.reflected(order).map(|(weight, kind)| {
                    let term = Self::bessel(builder, kind, -order, x);
                    Self { factor: builder.scaled(term.factor, weight), ..term }
                });
                let [first, second] = &terms.collect::<Vec<_>>()[..] else {
                    unreachable!("an order that is not whole is reflected into two terms")
                };
                first.join(builder, Add, second)
            }
        }
    }
}

/// `(x - a)/b` stays whole, since `x/b - a/b` would cancel.
fn linear(builder: &mut Builder, id: Id) -> Linear {
    Linear::of(builder, id, |builder, terms, coefficient| {
        coefficient.high.abs() == 1.0 && terms.iter().all(|&term| builder.value(term).is_none())
    })
}

/// The greater and the lesser of a sum and 0.
fn sides(builder: &mut Builder, sum: &Linear) -> [Linear; 2] {
    let (id, coefficient) = match sum.terms.first_key_value() {
        None if sum.constant.high > 0.0 => return [sum.clone(), Linear::default()],
        None => return [Linear::default(), sum.clone()],
        Some((&id, &factor)) if sum.terms.len() == 1 && sum.constant.is_zero() => (id, factor),
        Some(_) => (build_log(builder, sum), 1.0.into()),
    };
    let order = if coefficient.high > 0.0 { [Max, Min] } else { [Min, Max] };
    order.map(|side| Linear::term(builder.with(side, id, 0.0)).times(coefficient))
}

/// Where a sum has both x and `max(x, 0)`, x is cut into its two sides, so that they are collected.
pub(super) fn build_log(builder: &mut Builder, log: &Linear) -> Id {
    let mut collected = log.clone();
    for &id in log.terms.keys() {
        if let Node::Call(Max | Min, [whole, zero, _]) = builder.nodes()[id]
            && builder.is_zero(zero)
            && let Some(coefficient) = collected.terms.remove(&whole)
        {
            for side in [Max, Min] {
                collected.add(builder.binary(side, whole, zero), coefficient);
            }
        }
    }
    collected.build(builder)
}
