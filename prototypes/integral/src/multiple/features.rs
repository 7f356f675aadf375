//! Finds a formula's features: the steps at whose zeros it jumps, bends, peaks or has a pole.

use std::collections::BTreeSet;

use crate::{
    bounds::{Bounds, Interval},
    expression::{Builder, Id, Node},
    maths::{Function::*, Special::*},
};

/// A step comes close to 0 if its least size is below this part of its greatest.
const CLOSE: f64 = 1e-3;

/// The features of these steps, while the variables lie in `ranges`.
pub(super) fn of_steps(builder: &mut Builder, steps: &[Id], ranges: &[Interval]) -> BTreeSet<Id> {
    let values = bound(builder, ranges);
    let ids: BTreeSet<_> = steps.iter().flat_map(|&step| builder.needed(step)).collect();
    let mut critical = BTreeSet::new();
    for id in ids {
        let Node::Call(function, [a, b, _]) = builder.nodes()[id] else { continue };
        let is_polynomial =
            || builder.value(b).is_some_and(|power| power >= 0.0 && power.fract() == 0.0);
        match function {
            Abs | Sign | Sqrt | Cbrt | Ln | Log2 | Log10 | If | Special(Gamma | LnGamma) => {
                critical.insert(a);
            }
            Pow if !is_polynomial() => _ = critical.insert(a),
            _ if function.is_comparison() => _ = critical.insert(a),
            Divide | Bessel(_) => _ = critical.insert(b),
            Atan2 | Beta => critical.extend([a, b]),
            Asin | Acos | LnOnePlus | Special(Atanh | Acosh | EllipK | EllipE) => {
                critical.extend([Add, Subtract].map(|sign| builder.after(1.0, sign, a)));
            }
            // These do all their changing where the argument is small.
            Exp | ExpMinusOne | Sinh | Cosh | Tanh | Atan | Erf | Special(Erfc)
                if values[a].width() > 1.0 / CLOSE =>
            {
                critical.insert(a);
            }
            _ => {}
        }
    }
    zeros(builder, critical, ranges)
}

/// The simplest steps that are 0 wherever one of these is, or is least.
pub(super) fn zeros(
    builder: &Builder,
    mut pending: BTreeSet<Id>,
    ranges: &[Interval],
) -> BTreeSet<Id> {
    let (values, mut features) = (bound(builder, ranges), BTreeSet::new());
    while let Some(id) = pending.pop_last() {
        let size = values[id].abs();
        if builder.value(id).is_some() || size.low > CLOSE * size.high {
            continue;
        }
        match builder.nodes()[id] {
            Node::Call(Multiply, [a, b, _]) => pending.extend([a, b]),
            Node::Call(Negate | Abs | Sqrt | Cbrt | Pow | Divide, [a, ..])
            | Node::Call(Sinh | Tanh | Atan | Erf | ExpMinusOne | LnOnePlus, [a, ..]) => {
                pending.insert(a);
            }
            // A sum of squares is least where they are.
            Node::Call(Add | Subtract, [a, b, _]) => {
                let has_one_sign = |&term: &Id| values[term].low >= 0.0 || values[term].high <= 0.0;
                pending.extend([a, b].into_iter().filter(has_one_sign));
                features.extend(values[id].contains(0.0).then_some(id));
            }
            _ => _ = features.insert(id),
        }
    }
    features
}

/// What each node lies in, while the variables lie in `ranges`.
pub(super) fn bound(builder: &Builder, ranges: &[Interval]) -> Vec<Interval> {
    let mut bounds = Bounds::of_nodes(builder.nodes());
    bounds.over(ranges);
    bounds.last_values().to_vec()
}
