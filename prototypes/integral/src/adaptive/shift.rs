//! Rewrites a formula in terms of the offset from a point, so that nothing cancels near it.
//!
//! Floats are 1e-16 apart near 1, and `1 - x^2` has lost half its digits 1e-8 away. As a function of
//! t = x - 1 it is `-t*(2 + t)`, which is accurate down to 1e-300.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::poles::BLUR;
use crate::{
    bounds::{Interval, is_short},
    expression::{Expression, Node},
    kernel::{Graph, Id},
    maths::{
        Function::{self, *},
        MAX_WHOLE_EXPONENT,
        Special::{Acosh, Asinh, Atanh},
    },
};

/// One step of the formula, which equals `base + change`.
#[derive(Clone, Copy)]
struct Term {
    /// The step's value at the origin, or 0 if it has none there.
    base: f64,
    /// Where the base may truly lie, since the origin may stand for π/2 or √2.
    blur: Interval,
    change: Id,
    value: Id,
}

/// Adds the formula at `origin + offset` to the graph.
pub(super) fn shift(graph: &mut Graph, expression: &Expression, origin: f64, offset: Id) -> Id {
    let value = if origin == 0.0 { offset } else { graph.with(Add, offset, origin) };
    let x =
        Term { base: origin, blur: Interval::point(origin).padded(BLUR), change: offset, value };
    let mut shifter = Shifter { graph, exact: is_short(origin).then_some(value) };
    let mut terms: Vec<Term> = Vec::new();
    for node in expression.nodes() {
        terms.push(match *node {
            Node::Variable(_) => x,
            Node::Number(number) => shifter.constant(number),
            Node::Call(function, inputs) => shifter.call(function, inputs.map(|id| terms[id])),
        });
    }
    terms[expression.root()].value
}

/// Adds each step of the formula to the graph as a [`Term`].
struct Shifter<'a> {
    graph: &'a mut Graph,
    /// The value of x, if the origin is a number such as 1 that stands for itself.
    exact: Option<Id>,
}

impl Shifter<'_> {
    fn call(&mut self, function: Function, inputs @ [a, b, c]: [Term; 3]) -> Term {
        let value = self.graph.call(function, inputs.map(|term| term.value));
        if let Some(number) = self.graph.number(value) {
            return self.constant(number);
        }
        match function {
            Tan => {
                let [sine, cosine] = [Sin, Cos].map(|function| self.call(function, inputs));
                return self.binary(Divide, sine, cosine);
            }
            Either => return self.either(inputs),
            // These have their poles where a sum cancels, which is then seen.
            LnOnePlus if a.base < -0.5 => {
                let one = self.constant(1.0);
                let sum = self.binary(Add, one, a);
                return self.call(Ln, [sum; 3]);
            }
            Special(Atanh) if a.base.abs() > 0.5 => {
                let (opposite, half) = (self.call(Negate, inputs), self.constant(0.5));
                let [rising, falling] = [a, opposite].map(|a| self.call(LnOnePlus, [a; 3]));
                let difference = self.binary(Subtract, rising, falling);
                return self.binary(Multiply, difference, half);
            }
            _ if function.is_comparison() => {
                let difference = self.binary(Subtract, a, b).value;
                return Term::sudden(self.graph.with(function, difference, 0.0));
            }
            _ => {}
        }
        let base = function.at(a.base, b.base, c.base);
        let blur = Interval::apply(function, inputs.map(|term| term.blur));
        // The origin is where a jump is, so the jump adds no doubt about the base. Nor is there
        // any in `x - 1.0000000000000002` at 1.
        let is_plain =
            |term: Term| Some(term.value) == self.exact || self.graph.number(term.value).is_some();
        let is_exact = matches!(function, Add | Subtract)
            && is_plain(a)
            && is_plain(b)
            && base.abs() < a.base.abs() / 2.0;
        let blur = if blur.has_jump || is_exact { Interval::point(base) } else { blur };
        let term = Term { base, blur, change: value, value };
        let cancels = match function {
            Add | Subtract | Sin | Cos | Ln | Log2 | Log10 | Acos | Special(Acosh) => {
                base.abs() < a.base.abs() / 2.0
            }
            Floor | Ceil => base == a.base,
            _ => false,
        };
        if !base.is_finite() || base == 0.0 && !cancels {
            return Term::sudden(value);
        }
        let change = self.change(function, a, b, term);
        match change.unwrap_or_else(|| self.graph.with(Subtract, value, base)) {
            change if !cancels => Term { change, ..term },
            change if base == 0.0 || blur.contains(0.0) => Term::sudden(change),
            change => Term { change, value: self.graph.with(Add, change, base), ..term },
        }
    }

    /// Both forms are shifted, and measured from the base of the one that holds at the origin.
    fn either(&mut self, [margin, near, far]: [Term; 3]) -> Term {
        let held = if margin.base > 0.0 { near } else { far };
        let [first, second] = [near, far].map(|form| match form.base == held.base {
            true => form.change,
            false => self.graph.with(Subtract, form.value, held.base),
        });
        let change = self.graph.call(Either, [margin.value, first, second]);
        Term {
            change,
            value: self.graph.call(Either, [margin.value, near.value, far.value]),
            ..held
        }
    }

    /// How far `own` is from its base, if an identity gives that without subtracting the two.
    fn change(&mut self, function: Function, a: Term, b: Term, own: Term) -> Option<Id> {
        Some(match function {
            Negate | Floor | Ceil if own.base.abs() == a.base.abs() => {
                self.graph.unary(function, a.change)
            }
            Add | Subtract => self.graph.binary(function, a.change, b.change),
            Multiply => {
                let first = self.graph.binary(Multiply, a.change, b.value);
                self.add_multiple(first, a.base, b.change)
            }
            Divide => {
                let dividend = self.add_multiple(a.change, -own.base, b.change);
                self.graph.binary(Divide, dividend, b.value)
            }
            Abs => {
                let kept = self.graph.with(Multiply, a.change, a.base.signum());
                let crossed = self.graph.with(Subtract, own.value, own.base);
                let side = self.graph.with(if a.base > 0.0 { Greater } else { Less }, a.value, 0.0);
                self.graph.call(If, [side, kept, crossed])
            }
            Sqrt => {
                let sum = self.graph.with(Add, own.value, own.base);
                self.graph.binary(Divide, a.change, sum)
            }
            Exp if own.base.is_normal() => self.scaled(own.base, ExpMinusOne, a.change),
            ExpMinusOne if own.base > -0.999 => self.scaled(own.base + 1.0, ExpMinusOne, a.change),
            LnOnePlus => {
                let growth = self.graph.with(Divide, a.change, 1.0 + a.base);
                self.graph.unary(LnOnePlus, growth)
            }
            Ln | Log2 | Log10 => {
                let growth = self.graph.with(Divide, a.change, a.base);
                let unit = if function == Log2 { LOG2_E } else { LOG10_E };
                self.scaled(if function == Ln { 1.0 } else { unit }, LnOnePlus, growth)
            }
            Sin => self.wave(a, Sin, [1.0, -2.0], [Cos, Sin]),
            Cos => self.wave(a, Sin, [-1.0, -2.0], [Sin, Cos]),
            Sinh => self.wave(a, Sinh, [1.0, 2.0], [Cosh, Sinh]),
            Cosh => self.wave(a, Sinh, [1.0, 2.0], [Sinh, Cosh]),
            Acos if a.base == 1.0 => {
                let square = self.graph.with(Multiply, a.change, -0.5);
                let sine = self.graph.unary(Sqrt, square);
                self.scaled(2.0, Asin, sine)
            }
            Special(Acosh) if a.base == 1.0 => {
                let square = self.graph.with(Multiply, a.change, 0.5);
                let sine = self.graph.unary(Sqrt, square);
                self.scaled(2.0, Special(Asinh), sine)
            }
            Pow => self.power(a, b)?.change,
            _ => return None,
        })
    }

    /// The addition theorems: `p·f(base)·sine(change) + q·g(base)·sine(change/2)²`.
    fn wave(&mut self, a: Term, sine: Function, [p, q]: [f64; 2], [f, g]: [Function; 2]) -> Id {
        let at_base = |function: Function| match Interval::apply(function, [a.blur; 3]) {
            blur if blur.contains(0.0) => 0.0,
            _ => function.at(a.base, 0.0, 0.0),
        };
        let half = self.graph.with(Multiply, a.change, 0.5);
        let of_half = self.graph.unary(sine, half);
        let square = self.graph.binary(Multiply, of_half, of_half);
        let first = self.scaled(p * at_base(f), sine, a.change);
        self.add_multiple(first, q * at_base(g), square)
    }

    /// `a` to the power `b`, made of steps that have identities.
    fn power(&mut self, a: Term, b: Term) -> Option<Term> {
        match self.graph.number(b.value) {
            Some(whole) if whole.fract() == 0.0 && whole.abs() <= MAX_WHOLE_EXPONENT => {
                let one = self.constant(1.0);
                let power =
                    (0..whole.abs() as u32).fold(one, |so_far, _| self.binary(Multiply, so_far, a));
                Some(if whole < 0.0 { self.binary(Divide, one, power) } else { power })
            }
            _ if a.base > 0.0 => {
                let logarithm = self.call(Ln, [a; 3]);
                let exponent = self.binary(Multiply, logarithm, b);
                Some(self.call(Exp, [exponent; 3]))
            }
            _ => None,
        }
    }

    fn binary(&mut self, function: Function, a: Term, b: Term) -> Term {
        self.call(function, [a, b, a])
    }

    fn constant(&mut self, base: f64) -> Term {
        let [change, value] = [0.0, base].map(|number| self.graph.constant(number));
        Term { base, blur: Interval::point(base), change, value }
    }

    /// `factor·function(a)`.
    fn scaled(&mut self, factor: f64, function: Function, a: Id) -> Id {
        let (zero, value) = (self.graph.constant(0.0), self.graph.unary(function, a));
        self.add_multiple(zero, factor, value)
    }

    /// `a + factor·b`, with no steps that do nothing.
    fn add_multiple(&mut self, a: Id, factor: f64, b: Id) -> Id {
        let is_zero = |graph: &Graph, id| graph.number(id) == Some(0.0);
        if factor == 0.0 || is_zero(self.graph, b) {
            return a;
        }
        let multiple = if factor == 1.0 { b } else { self.graph.with(Multiply, b, factor) };
        if is_zero(self.graph, a) { multiple } else { self.graph.binary(Add, a, multiple) }
    }
}

impl Term {
    /// A term that is all change.
    fn sudden(value: Id) -> Self {
        Self { base: 0.0, blur: Interval::point(0.0), change: value, value }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use proptest::prelude::*;

    use crate::{
        adaptive::integrand::{Integrand, Origin},
        bounds::tests::{formulas, seeded},
        stable::Stable,
    };

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn shifting_changes_no_value(formula in formulas(), halves in -4..5, offset in -255..256) {
            let (origin, offset) = (f64::from(halves) / 2.0, f64::from(offset) / 1024.0);
            let stable = Rc::new(Stable::of(formula.expression()));
            let plain = Integrand::new(&stable, Origin::NONE).at(origin + offset);
            let shifted = Integrand::new(&stable, Origin { point: Some(origin), is_folded: false }).at(offset);
            let margin = 1e-9 * (1.0 + plain.magnitude());
            let agrees = shifted.low <= plain.high + margin && plain.low <= shifted.high + margin;
            prop_assert!(agrees || !plain.is_bounded(), "{formula}: {plain:?} {shifted:?}");
        }
    }
}
