//! Computes a product by its logarithm on the stretches where its factors leave the floats.
//!
//! `x^170*exp(-x)` is computed as written for as long as that is safe, and beyond as
//! `exp(170*ln(x) - x)`, which loses a digit or two.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::scaled::{MAX_FACTOR_POWER, Scaled, build_log};
use crate::{
    expression::{Builder, Id, Linear, Node},
    maths::Function::{self, *},
};

/// A step is computed as written while the sizes of its logarithms add up to less than this. The
/// floats end at 709, and the rest is left for the factors.
const SAFE_LOG: f64 = 500.0;

/// A step of the formula in both forms.
#[derive(Clone)]
struct Forms {
    plain: Id,
    /// None if it is of a modest size.
    wide: Option<Wide>,
}

#[derive(Clone)]
struct Wide {
    scaled: Scaled,
    /// The most that the logarithm of any step of the plain form amounts to.
    reach: Reach,
    /// Whether it may be modest though its parts are not.
    may_return: bool,
}

/// A constant, plus a node that is never negative.
#[derive(Clone, Copy)]
struct Reach {
    fixed: f64,
    varying: Id,
}

struct Rewriter<'a> {
    builder: &'a mut Builder,
    /// The greatest sum of rounded constants in a logarithm that is used.
    rounded_log: f64,
}

/// The rewritten root, and the part of a value that its constant logarithms may be out by.
pub(super) fn rewrite(builder: &mut Builder, root: Id) -> (Id, f64) {
    let mut forms: Vec<Option<Forms>> = vec![None; root + 1];
    let mut rewriter = Rewriter { builder, rounded_log: 0.0 };
    for id in rewriter.builder.needed(root) {
        forms[id] = Some(match rewriter.builder.nodes()[id] {
            Node::Call(function, inputs) => {
                let input = |id: Id| forms[id].as_ref().expect("inputs come first");
                rewriter.call(function, inputs.map(input))
            }
            _ => rewriter.leaf(id),
        });
    }
    let root = forms.pop().flatten().map_or(root, |forms| rewriter.best(&forms));
    (root, 2.0 * f64::EPSILON * rewriter.rounded_log)
}

impl Rewriter<'_> {
    fn call(&mut self, function: Function, inputs @ [a, b, c]: [&Forms; 3]) -> Forms {
        let is_product = matches!(function, Multiply | Divide | Negate | Abs | Sqrt | Cbrt);
        // A product is made safe once, as a whole.
        let ids = inputs.map(|forms| if is_product { forms.plain } else { self.best(forms) });
        let plain = self.builder.call(function, ids);
        let wide = match (function, &a.wide, &b.wide) {
            (Multiply | Divide | Add | Subtract, Some(_), _)
            | (Multiply | Divide | Add | Subtract, _, Some(_)) => Some(self.join(function, a, b)),
            (Negate | Abs, Some(wide), _) => {
                let factor = self.builder.unary(function, wide.scaled.factor);
                Some(Wide { scaled: Scaled { factor, ..wide.scaled.clone() }, ..*wide })
            }
            (Sqrt | Cbrt, Some(wide), _) => {
                let factor = self.builder.unary(function, wide.scaled.factor);
                let log = wide.scaled.log.times(1.0 / if function == Sqrt { 2.0 } else { 3.0 });
                Some(Wide { scaled: Scaled { factor, log }, may_return: true, ..*wide })
            }
            (Pow, ..) => self.power(a, ids[1]),
            (Either, _, Some(near)) => {
                c.wide.as_ref().and_then(|far| self.either(ids[0], near, far))
            }
            (Ln | Log2 | Log10 | LnOnePlus, Some(_), _) => {
                return Forms { plain: self.logarithm(function, a, plain), wide: None };
            }
            _ => Scaled::of(self.builder, function, ids[0], ids[1]).map(|it| self.source(it)),
        };
        match self.builder.value(plain) {
            Some(value) if value.is_normal() && !self.has_left_floats(inputs) => self.leaf(plain),
            _ => Forms { plain, wide },
        }
    }

    /// Whether one of these constants overflowed or underflowed, or is made of one that did.
    fn has_left_floats(&self, inputs: [&Forms; 3]) -> bool {
        inputs.iter().any(|forms| {
            let is_lost = self.builder.value(forms.plain).is_some_and(|value| !value.is_normal());
            forms.wide.as_ref().is_some_and(|wide| is_lost || wide.may_return)
        })
    }

    fn leaf(&mut self, plain: Id) -> Forms {
        let scaled = Scaled::plain(self.builder, plain);
        Forms { plain, wide: (!scaled.log.is_zero()).then(|| self.source(scaled)) }
    }

    /// A value that is computed in one step, and so leaves the floats only if it must.
    fn source(&mut self, scaled: Scaled) -> Wide {
        let log = build_log(self.builder, &scaled.log);
        let reach = match self.builder.value(log) {
            Some(log) => Reach { fixed: log.abs(), varying: self.builder.number(0.0) },
            None => Reach { fixed: 0.0, varying: self.builder.unary(Abs, log) },
        };
        Wide { scaled, reach, may_return: false }
    }

    fn widened(&mut self, forms: &Forms) -> Wide {
        forms.wide.clone().unwrap_or_else(|| {
            let scaled = Scaled::plain(self.builder, forms.plain);
            self.source(scaled)
        })
    }

    fn join(&mut self, function: Function, a: &Forms, b: &Forms) -> Wide {
        let (first, second) = (self.widened(a), self.widened(b));
        let scaled = match function {
            Multiply => first.scaled.times(self.builder, &second.scaled),
            Divide => first.scaled.over(self.builder, &second.scaled),
            _ => first.scaled.join(self.builder, function, &second.scaled),
        };
        let reach = Reach {
            fixed: first.reach.fixed + second.reach.fixed,
            varying: self.builder.sum(first.reach.varying, second.reach.varying),
        };
        let is_mixed =
            a.wide.is_some() && b.wide.is_some() || first.may_return || second.may_return;
        Wide { scaled, reach, may_return: is_mixed && matches!(function, Multiply | Divide) }
    }

    fn power(&mut self, base: &Forms, exponent: Id) -> Option<Wide> {
        let (wide, fixed) = (self.widened(base), self.builder.factor(exponent));
        let is_zero = self.builder.value(base.plain) == Some(0.0) && base.wide.is_none();
        let scaled = match fixed {
            Some(power) if power.high.abs() <= MAX_FACTOR_POWER && base.wide.is_none() => {
                // Even a low power can take a constant beyond the floats.
                let value = self.builder.value(base.plain).filter(|value| value.is_normal())?;
                let log = libm::log(value.abs()).round();
                let factor = self.builder.scaled(base.plain, libm::exp(-log));
                Scaled { factor, log: Linear::constant(log) }.power(self.builder, power)
            }
            Some(power) => wide.scaled.power(self.builder, power),
            None if !is_zero && self.builder.value(exponent).is_none() => {
                wide.scaled.raised(self.builder, exponent)
            }
            None => return None,
        };
        let own = self.source(scaled);
        let reach = Reach {
            fixed: own.reach.fixed + wide.reach.fixed,
            varying: self.builder.sum(own.reach.varying, wide.reach.varying),
        };
        let shrinks = fixed.is_none_or(|power| power.high.abs() < 1.0);
        Some(Wide { reach, may_return: shrinks && base.wide.is_some(), ..own })
    }

    /// Two forms of one power, of which the `near` one is an exponential.
    fn either(&mut self, margin: Id, near: &Wide, far: &Wide) -> Option<Wide> {
        self.builder.value(near.scaled.factor).filter(|&factor| factor == 1.0)?;
        let [size, sign] = [Abs, Sign].map(|part| self.builder.unary(part, far.scaled.factor));
        let far_log = Scaled { factor: size, log: far.scaled.log.clone() }.logarithm(self.builder);
        let near_log = near.scaled.logarithm(self.builder);
        let log = Linear::term(self.builder.call(Either, [margin, near_log, far_log]));
        Some(Wide { scaled: Scaled { factor: sign, log }, ..*far })
    }

    fn logarithm(&mut self, function: Function, a: &Forms, plain: Id) -> Id {
        let one = self.builder.number(1.0);
        let wide = match function {
            LnOnePlus => self.join(Add, &Forms { plain: one, wide: None }, a),
            _ => self.widened(a),
        };
        let natural = wide.scaled.logarithm(self.builder);
        let value = match function {
            Log2 => self.builder.scaled(natural, LOG2_E),
            Log10 => self.builder.scaled(natural, LOG10_E),
            _ => natural,
        };
        if function != LnOnePlus {
            return self.choose(&wide, plain, value);
        }
        // A value that underflows does this one no harm, and adding 1 to it would.
        let log = build_log(self.builder, &wide.scaled.log);
        let margin = self.builder.after(SAFE_LOG, Subtract, log);
        self.builder.call(Either, [margin, plain, value])
    }

    /// A step in whichever form is safe.
    fn best(&mut self, forms: &Forms) -> Id {
        let Some(wide) = forms.wide.as_ref().filter(|wide| wide.may_return) else {
            return forms.plain;
        };
        let scaled = wide.scaled.build(self.builder);
        self.choose(wide, forms.plain, scaled)
    }

    fn choose(&mut self, wide: &Wide, plain: Id, scaled: Id) -> Id {
        let constants = wide.scaled.log.terms.iter().filter_map(|(&id, coefficient)| {
            Some((coefficient.high * self.builder.value(id)?).abs())
        });
        self.rounded_log = self.rounded_log.max(constants.filter(|it| it.is_finite()).sum());
        match (SAFE_LOG - wide.reach.fixed, self.builder.is_zero(wide.reach.varying)) {
            (..=0.0, _) => scaled,
            (_, true) => plain,
            (room, _) => {
                let margin = self.builder.after(room, Subtract, wide.reach.varying);
                self.builder.call(Either, [margin, plain, scaled])
            }
        }
    }
}
