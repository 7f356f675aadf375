//! Applies the special functions to series: their leading terms at their poles and at infinity.

use std::f64::consts::{EULER_GAMMA, FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, FRAC_PI_4, TAU};

use super::{
    functions::{exp, ln, power, rounded, unary},
    series::Series,
};
use crate::maths::{
    Bessel::{self, *},
    Function::{self, Cos, Sin},
    Special::{self, *},
};

pub(super) fn apply(function: Function, a: &Series, b: &Series) -> Option<Series> {
    match function {
        Function::Special(function) if a.is_bounded() => near_constant(function, a),
        Function::Special(function) => at_infinity(function, a),
        Function::Bessel(kind) => bessel(kind, a.split()?.1, b),
        _ => {
            let gamma = |x: &Series| apply(Function::Special(Gamma), x, x);
            gamma(a)?.times(&gamma(b)?)?.times(&power(&gamma(&a.plus(b)?)?, -1.0)?)
        }
    }
}

fn near_constant(function: Special, a: &Series) -> Option<Series> {
    let (_, x, small) = a.split()?;
    match (function, x) {
        (Asinh | Atanh, 0.0) => roughly(&small, &small.order(2.0)),
        (Gamma, ..=0.0) if x.fract() == 0.0 => {
            let sign = if x % 2.0 == 0.0 { 1.0 } else { -1.0 };
            roughly(&power(&small, -1.0)?.scaled(sign / Gamma.at(1.0 - x))?, &small)
        }
        (LnGamma, 0.0) => ln(&small.scaled(small.sign()?)?)?.scaled(-1.0)?.plus(&small.order(1.0)),
        (EllipKOfComplement, 0.0) => {
            ln(&small.scaled(1.0 / 16.0)?)?.scaled(-0.5)?.plus(&small.order(0.5))
        }
        // The root allows for a branch point, such as that of acosh at 1.
        _ => rounded(function.at(x), false)?.plus(&small.order(0.5)),
    }
}

fn at_infinity(function: Special, a: &Series) -> Option<Series> {
    let (sign, inverse) = (a.sign()?, power(a, -1.0)?);
    match (function, sign) {
        (Asinh, _) | (Acosh, 1.0) => {
            ln(&a.scaled(2.0 * sign)?)?.scaled(sign)?.plus(&inverse.order(2.0))
        }
        (ScaledErfc, 1.0) => roughly(&inverse.scaled(FRAC_2_SQRT_PI / 2.0)?, &inverse.order(2.0)),
        (Erfc, 1.0) => exp(&a.times(a)?.scaled(-1.0)?)?.times(&at_infinity(ScaledErfc, a)?),
        (Erfc, _) => Series::constant(2.0)?.plus(&inverse.order(16.0)),
        (Gamma, 1.0) => exp(&at_infinity(LnGamma, a)?),
        (LnGamma, 1.0) => {
            let stirling = a.plus(&Series::constant(-0.5)?)?.times(&ln(a)?)?.minus(a)?;
            stirling.plus(&Series::constant(libm::log(TAU) / 2.0)?)?.plus(&inverse.order(1.0))
        }
        (EllipKOfComplement, 1.0) => {
            roughly(&ln(&a.scaled(16.0)?)?.times(&power(a, -0.5)?)?.scaled(0.5)?, &inverse)
        }
        (EllipE, -1.0) => roughly(&power(&a.scaled(-1.0)?, 0.5)?, &inverse.order(0.5)),
        _ => None,
    }
}

fn bessel(kind: Bessel, order: f64, x: &Series) -> Option<Series> {
    if x.sign()? < 0.0 {
        return bessel(kind, order, &x.scaled(-1.0)?)?.scaled(kind.parity(order)?);
    } else if !x.is_bounded() {
        return far_bessel(kind, order, x);
    } else if order < 0.0 {
        let mut terms =
            kind.reflected(order).map(|(weight, kind)| bessel(kind, -order, x)?.scaled(weight));
        return terms.try_fold(Series::default(), |sum, term| sum.plus(&term?));
    }
    let (_, limit, small) = x.split()?;
    if limit != 0.0 {
        return rounded(kind.at(order, limit), false)?.plus(&small.order(1.0));
    }
    let (half, weight) = (small.scaled(0.5)?, if kind == Y { -FRAC_2_PI } else { 1.0 });
    match (kind, order) {
        (J | I | ScaledI, _) => {
            roughly(&power(&half, order)?.scaled(1.0 / Gamma.at(order + 1.0))?, &small)
        }
        (_, 0.0) => {
            roughly(&ln(&half)?.plus(&Series::constant(EULER_GAMMA)?)?.scaled(-weight)?, &small)
        }
        _ => {
            let lead = power(&half, -order)?.scaled(weight * Gamma.at(order) / 2.0)?;
            roughly(&lead, &small.order(order.min(0.5) * 2.0))
        }
    }
}

fn far_bessel(kind: Bessel, order: f64, x: &Series) -> Option<Series> {
    let shape = match kind {
        J | Y => {
            let phase = x.plus(&Series::constant(-FRAC_PI_2 * order - FRAC_PI_4)?)?;
            unary(if kind == J { Cos } else { Sin }, &phase)?.scaled(FRAC_2_PI.sqrt())?
        }
        ScaledI => Series::constant(1.0 / TAU.sqrt())?,
        ScaledK => Series::constant(FRAC_PI_2.sqrt())?,
        I => exp(x)?.scaled(1.0 / TAU.sqrt())?,
        K => exp(&x.scaled(-1.0)?)?.scaled(FRAC_PI_2.sqrt())?,
    };
    roughly(&shape.times(&power(x, -0.5)?)?, &power(x, -1.0)?)
}

/// `lead·(1 + something of the order of small)`.
fn roughly(lead: &Series, small: &Series) -> Option<Series> {
    lead.plus(&lead.order(1.0).times(&small.order(1.0))?)
}
