//! Rewrites a formula into an equal one that floats can compute: one whose terms do not cancel, and
//! whose steps do not overflow on the way to a modest value.
//!
//! Integrals to a tolerance use it. Fixed rules and sampling compute what was written.

mod cancellation;
mod range;
mod scaled;
mod split;
mod taylor;
#[cfg(test)]
mod tests;

use crate::{
    expression::{Builder, Expression, Id, Node},
    maths::Function::*,
};

/// What a computed exponent may be out by.
const EXPONENT_ROUNDING: f64 = 4.0 * f64::EPSILON;

#[derive(Clone, Debug)]
pub(crate) struct Stable {
    pub(crate) expression: Expression,
    /// The part of every value that the rounding of large constant logarithms may amount to.
    pub(crate) bias: f64,
    /// What the formula's exponents may be out by, which matters where it nearly diverges.
    pub(crate) exponent_rounding: f64,
}

impl Stable {
    pub(crate) fn of(written: &Expression) -> Self {
        let mut builder = Builder::default();
        let root = cancellation::rewrite(&mut builder, written);
        let is_exact = has_exact_exponents(&builder, root);
        let (root, bias) = range::rewrite(&mut builder, root);
        Self {
            expression: builder.finish(root),
            bias,
            exponent_rounding: if is_exact { 0.0 } else { EXPONENT_ROUNDING },
        }
    }
}

/// Whether no power has an exponent that was rounded, or that hides in `exp(p*ln(x))`.
fn has_exact_exponents(builder: &Builder, root: Id) -> bool {
    let is_exact = |id| builder.precise(id).is_some_and(|it| it.low == 0.0);
    let mut has_logarithm = vec![false; root + 1];
    builder.needed(root).into_iter().all(|id| {
        let Node::Call(function, inputs @ [a, b, _]) = builder.nodes()[id] else { return true };
        has_logarithm[id] = matches!(function, Ln | Log2 | Log10 | LnOnePlus)
            || inputs.iter().any(|&input| has_logarithm[input]);
        match function {
            Pow => is_exact(b),
            Bessel(_) => is_exact(a),
            Exp | ExpMinusOne | Sinh | Cosh => !has_logarithm[a],
            _ => true,
        }
    })
}
