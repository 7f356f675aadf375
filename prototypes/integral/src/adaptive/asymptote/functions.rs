//! Applies each function of a formula to series.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LOG2_E, LOG10_E};

use super::{
    growth::Growth,
    series::{CANCELLED, Series, Term},
};
use crate::maths::Function::{self, *};

/// An input is `None` where nothing is known of it.
pub(super) fn apply(function: Function, [a, b, c]: [Option<&Series>; 3]) -> Option<Series> {
    let own = match function {
        If => return if a?.sign()? == 0.0 { c.cloned() } else { b.cloned() },
        Either => return b.or(c).cloned(),
        _ if function.arity() == 1 => a.and_then(|a| unary(function, a)),
        _ => a.zip(b).and_then(|(a, b)| binary(function, a, b)),
    };
    let is_bounded = match function {
        Sin | Cos | Asin | Acos | Atan | Atan2 | Tanh | Erf | Sign => true,
        Exp | Sinh | Cosh | Floor | Ceil => a.is_some_and(Series::is_bounded),
        _ => function.is_comparison(),
    };
    own.or_else(|| is_bounded.then(Series::bounded))
}

pub(super) fn unary(function: Function, a: &Series) -> Option<Series> {
    let one = Series::constant(1.0)?;
    match function {
        Negate => a.scaled(-1.0),
        Abs => a.sign().map_or_else(|| Some(a.order(1.0)), |sign| a.scaled(sign)),
        Sign => Series::constant(a.sign()?),
        Floor | Ceil => a.plus(&Series::bounded()),
        Sqrt => power(a, 0.5),
        Cbrt => power(&a.scaled(a.sign()?)?, 1.0 / 3.0)?.scaled(a.sign()?),
        Cube => power(a, 3.0),
        Fourth => power(a, 4.0),
        WholePower(exponent) => power(a, exponent.into()),
        Exp => exp(a),
        Ln => ln(a),
        Log2 => ln(a)?.scaled(LOG2_E),
        Log10 => ln(a)?.scaled(LOG10_E),
        Tan => binary(Divide, &unary(Sin, a)?, &unary(Cos, a)?),
        LnOnePlus if a.split().is_some_and(|(_, limit, _)| limit < -0.5) => ln(&a.plus(&one)?),
        _ if a.is_bounded() => near_constant(function, a),
        Sin | Cos => wave(function, a),
        Sinh => exp(a)?.minus(&exp(&a.scaled(-1.0)?)?)?.scaled(0.5),
        Cosh => exp(a)?.plus(&exp(&a.scaled(-1.0)?)?)?.scaled(0.5),
        ExpMinusOne => exp(a)?.minus(&one),
        LnOnePlus => ln(&a.plus(&one)?),
        Atan => Series::constant(a.sign()? * FRAC_PI_2)?.minus(&unary(Atan, &power(a, -1.0)?)?),
        // These near their limits faster than any power does.
        Tanh | Erf => Series::constant(a.sign()?)?.plus(&power(a, -1.0)?.order(16.0)),
        _ => None,
    }
}

fn binary(function: Function, a: &Series, b: &Series) -> Option<Series> {
    match function {
        Add => a.plus(b),
        Subtract => a.minus(b),
        Multiply => a.times(b),
        Divide => a.times(&power(b, -1.0)?),
        Pow | FixedPower => match b.split() {
            Some((growth, exponent, small))
                if growth == Growth::NONE && small.sign() == Some(0.0) =>
            {
                power(a, exponent)
            }
            _ => exp(&ln(a)?.times(b)?),
        },
        Atan2 if b.sign()? > 0.0 => unary(Atan, &binary(Divide, a, b)?),
        Min | Max => {
            Some(if (a.minus(b)?.sign()? > 0.0) == (function == Max) { a } else { b }).cloned()
        }
        _ if function.is_comparison() => {
            Series::constant(function.at(a.minus(b)?.sign()?, 0.0, 0.0))
        }
        _ => None,
    }
}

pub(super) fn power(a: &Series, exponent: f64) -> Option<Series> {
    let Some((lead, small)) = a.factored() else {
        return (exponent > 0.0).then(|| match exponent {
            3.0 | 4.0 => a.times(a)?.times(&if exponent == 3.0 { a.clone() } else { a.times(a)? }),
            _ => Some(a.order(exponent)),
        })?;
    };
    let lead = Term::steady(Pow.at(lead.factor[0], exponent, 0.0), lead.size.times(exponent));
    let lead = Series::new(vec![lead], None)?;
    taylor(&lead, &lead.scaled(exponent)?, &small)
}

pub(super) fn exp(a: &Series) -> Option<Series> {
    let (growth, constant, small) = a.split()?;
    let lead = Series::new(vec![Term::steady(Exp.at(constant, 0.0, 0.0), growth)], None);
    // A factor beyond the floats still leaves the order.
    let Some(lead) = lead else { return Some(Series::steady(1.0, a.split()?.0)?.order(1.0)) };
    taylor(&lead, &lead, &small)
}

pub(super) fn ln(a: &Series) -> Option<Series> {
    let (lead, small) = a.factored()?;
    let parts = lead.size.parts()?.iter();
    let terms = parts
        .map(|(rate, factor)| Term::steady(*factor, Growth::logarithm_of(rate.power, rate.logs)));
    let constant = rounded(Ln.at(lead.factor[0], 0.0, 0.0), lead.factor[0] == 1.0)?;
    taylor(&Series::new(terms.collect(), None)?.plus(&constant)?, &Series::constant(1.0)?, &small)
}

/// The sine or cosine of what grows, as two terms that turn opposite ways.
fn wave(function: Function, a: &Series) -> Option<Series> {
    let (phase, constant, small) = a.split()?;
    let turning = |[real, imaginary]: [f64; 2]| {
        let half = |way: f64| Term {
            factor: [real / 2.0, way * imaginary / 2.0],
            size: Growth::NONE,
            phase: phase.times(way),
        };
        Series::new(vec![half(1.0), half(-1.0)], None)
    };
    let [sin, cos] = [Sin, Cos].map(|function| function.at(constant, 0.0, 0.0));
    let [real, imaginary] = if function == Cos { [cos, sin] } else { [sin, -cos] };
    taylor(&turning([real, imaginary])?, &turning([-imaginary, real])?, &small)
}

/// A function of what tends to a constant, at which it is smooth.
fn near_constant(function: Function, a: &Series) -> Option<Series> {
    let (_, x, small) = a.split()?;
    let at = |function: Function, x| function.at(x, x, x);
    let slope = match function {
        Sin => at(Cos, x),
        Cos => -at(Sin, x),
        Sinh => at(Cosh, x),
        Cosh => at(Sinh, x),
        Tanh => 1.0 / (at(Cosh, x) * at(Cosh, x)),
        Asin => 1.0 / (1.0 - x * x).sqrt(),
        Acos => -1.0 / (1.0 - x * x).sqrt(),
        Atan => 1.0 / (1.0 + x * x),
        Erf => FRAC_2_SQRT_PI * at(Exp, -x * x),
        ExpMinusOne => at(Exp, x),
        LnOnePlus => 1.0 / (1.0 + x),
        _ => return None,
    };
    taylor(&rounded(at(function, x), x == 0.0)?, &rounded(slope, x == 0.0)?, &small)
}

/// A constant that may be 0 but for rounding, as the sine of π is, counts as unknown.
pub(super) fn rounded(value: f64, is_exact: bool) -> Option<Series> {
    if is_exact || value.abs() >= CANCELLED {
        Series::constant(value)
    } else {
        value.is_finite().then(Series::bounded)
    }
}

/// `value + slope·small`, with the remainder of a function that bends no more than the two are large.
fn taylor(value: &Series, slope: &Series, small: &Series) -> Option<Series> {
    let bend = value.order(1.0).plus(&slope.order(1.0))?.times(&small.order(2.0))?;
    value.plus(&slope.times(small)?)?.plus(&bend)
}
