//! Follows the rounding of a formula's constant parts, which is the same in every sample and so never
//! averages out.

use super::{Bounds, Interval, greater, lesser};
use crate::{
    expression::{Expression, Node},
    kernel::Value,
    maths::Function::{self, *},
};

/// A constant has lost digits if its bounds are further apart than this part of it.
const LOSS: f64 = 64.0 * f64::EPSILON;

pub(crate) struct Constants {
    /// The part of a value that the constants' ordinary rounding may amount to.
    pub(crate) rounding: f64,
    /// If a constant has lost digits, as `exp(1e-12) - 1` and `exp(-800)` have: bounds of the formula
    /// that allow for it.
    pub(crate) lossy: Option<Bounds>,
    /// Whether a number has left no trace, as in `1e-20 - 1`, so that another formula is computed.
    pub(crate) is_one_lost: bool,
}

/// A part of the formula that has no variable.
#[derive(Clone, Copy)]
struct Constant {
    value: f64,
    bounds: Interval,
    digits: Digits,
}

/// What rounding has left of the numbers that a constant was made from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Digits {
    All,
    Few,
    Lost,
}

impl Constants {
    pub(crate) fn of(expression: &Expression) -> Self {
        let nodes = &expression.nodes()[..=expression.root()];
        let mut constants: Vec<Option<Constant>> = Vec::new();
        for node in nodes {
            constants.push(match *node {
                Node::Number(value) => Some(Constant::exact(value)),
                Node::Variable(_) => None,
                Node::Call(function, ids) => Constant::apply(function, ids.map(|id| constants[id])),
            });
        }
        let rounded = constants.iter().flatten().filter(|constant| !is_short(constant.value));
        let digits = constants.iter().flatten().map(|constant| constant.digits).max();
        Self {
            rounding: rounded.map(Constant::rounding).sum(),
            lossy: (digits > Some(Digits::All)).then(|| unfolded(nodes, &constants)),
            is_one_lost: digits == Some(Digits::Lost),
        }
    }
}

impl Constant {
    fn exact(value: f64) -> Self {
        Self { value, bounds: Interval::point(value), digits: Digits::All }
    }

    /// The part of itself that it is likely to be out by, unless it has lost digits.
    fn rounding(&self) -> f64 {
        let width = self.bounds.width() / self.value.abs();
        if self.digits == Digits::All { greater(width / 8.0, f64::EPSILON / 2.0) } else { 0.0 }
    }

    fn apply(function: Function, [a, b, c]: [Option<Self>; 3]) -> Option<Self> {
        let inputs @ [a, b, c] = [a?, b?, c?];
        let value = function.at(a.value, b.value, c.value);
        if inputs.iter().all(|input| input.bounds.low == input.bounds.high)
            && is_exact(function, a.value, b.value, value)
        {
            return Some(Self::exact(value));
        }
        let bounds = Interval::apply(function, inputs.map(|input| input.bounds));
        let addend = lesser(a.value.abs(), b.value.abs());
        let is_dwarfed = |part: f64| {
            matches!(function, Add | Subtract) && addend > 0.0 && addend < part * value.abs()
        };
        let own = if is_dwarfed(f64::EPSILON) || bounds.contains(0.0) || !bounds.is_bounded() {
            Digits::Lost
        } else if is_dwarfed(1e-4) || bounds.width() > LOSS * value.abs() {
            Digits::Few
        } else {
            Digits::All
        };
        // A step is meant to be taken where the rounded value puts it.
        if bounds.has_jump {
            return Some(Self::exact(value));
        }
        Some(Self {
            value,
            bounds,
            digits: inputs.iter().map(|input| input.digits).fold(own, Ord::max),
        })
    }
}

/// Bounds of the formula in which each constant that has lost digits is bounded from its own steps.
fn unfolded(nodes: &[Node], constants: &[Option<Constant>]) -> Bounds {
    let (mut steps, mut is_in_lossy) = (Vec::new(), vec![false; nodes.len()]);
    for (id, (node, constant)) in nodes.iter().zip(constants).enumerate().rev() {
        let is_unfolded = |constant: Constant| {
            (is_in_lossy[id] || constant.digits > Digits::All) && constant.bounds.width() != 0.0
        };
        steps.push(match (*node, *constant) {
            (Node::Variable(place), _) => Value::Variable(place),
            (Node::Call(function, ids), constant) if constant.is_none_or(is_unfolded) => {
                ids.into_iter().for_each(|input| is_in_lossy[input] = constant.is_some());
                Value::Call(function, ids)
            }
            (_, constant) => {
                Value::Constant { bits: constant.map_or(0, |constant| constant.value.to_bits()) }
            }
        });
    }
    steps.reverse();
    Bounds::of_steps(steps)
}

/// Whether a float ends in so many zero bits that it is hardly a rounded one.
pub(crate) fn is_short(x: f64) -> bool {
    x.to_bits().trailing_zeros() >= 20
}

/// Whether `value` came of `a` and `b` with no rounding.
fn is_exact(function: Function, a: f64, b: f64, value: f64) -> bool {
    match function {
        Negate | Abs => true,
        Add => value - a == b && value - b == a,
        Subtract => a - value == b && value + b == a,
        _ if a == 0.0 || b == 0.0 => is_short(value),
        Multiply | Divide | Pow | Sqrt => {
            value.is_normal() && [a, b, value].into_iter().all(is_short)
        }
        _ => a == 1.0 && is_short(value),
    }
}
