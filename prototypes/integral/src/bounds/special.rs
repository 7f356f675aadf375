//! Bounds the special functions but Bessel's: their values on a range, and their slopes on a disc.
//!
//! Several are integrals of decaying exponentials, or of reciprocals, with positive weights. Such a
//! function is steepest at the real point of a disc that is nearest to its pole.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use libm::{exp, hypot, log, log1p};

use super::{Interval, greater, lesser};
use crate::maths::{
    Function::{self, Add, Divide, Multiply, Subtract},
    Special::{self, *},
    beta,
};

/// Where gamma is least on the positive numbers.
const TROUGH: f64 = 1.4616321449683622;

pub(super) fn values(function: Special, x: Interval) -> Interval {
    let within = |low, high| ends(function, x.within(low, high));
    match function {
        Asinh | Erfc | ScaledErfc => ends(function, x),
        Acosh => within(1.0, f64::INFINITY),
        Atanh => within(-1.0, 1.0).pole_if(x.contains(-1.0) || x.contains(1.0)),
        EllipK => values(EllipKOfComplement, of_two(Subtract, Interval::point(1.0), x)),
        EllipKOfComplement => within(0.0, f64::INFINITY).pole_if(x.contains(0.0)),
        EllipE => within(f64::NEG_INFINITY, 1.0),
        Gamma | LnGamma if x.low >= 0.0 => {
            let trough = ends(function, x.within(TROUGH, TROUGH));
            ends(function, x.abs()).hull(trough).pole_if(x.low == 0.0)
        }
        Gamma | LnGamma if x.low.ceil() <= x.high => Interval::ALL.pole_if(true),
        Gamma | LnGamma => between_poles(function, x),
    }
}

/// The greatest slope within `reach` of `centre`, or no finite number if it is not analytic there.
pub(super) fn slope(function: Special, centre: f64, reach: f64) -> f64 {
    let (left, far) = (centre - reach, centre.abs() + reach);
    let inverse = |x: f64| 1.0 / greater(x, 0.0);
    match function {
        Asinh => inverse(hypot(1.0, centre) - reach),
        Acosh => inverse(left - 1.0).sqrt() * inverse(left + 1.0).sqrt(),
        Atanh => inverse((1.0 - far) * (1.0 + far)),
        Erfc => {
            let near = greater(centre.abs() - reach, 0.0);
            FRAC_2_SQRT_PI * exp(reach * reach - near * near)
        }
        ScaledErfc if left > 1.0 => function.at(left) / left,
        ScaledErfc => FRAC_2_SQRT_PI - 2.0 * left * function.at(left),
        Gamma => {
            let steepness = digamma(centre, reach);
            function.at(centre).abs() * exp(steepness * reach) * steepness
        }
        LnGamma => digamma(centre, reach),
        EllipK => slope(EllipKOfComplement, 1.0 - centre, reach),
        EllipKOfComplement => function.at(left) / 2.0 * inverse(left),
        EllipE => EllipK.at(centre + reach) / 2.0,
    }
}

pub(super) fn beta_values(a: Interval, b: Interval) -> Interval {
    if a.low <= 0.0 || b.low <= 0.0 {
        let gamma = |x| Interval::apply(Function::Special(Gamma), [x; 3]);
        return of_two(Divide, of_two(Multiply, gamma(a), gamma(b)), gamma(of_two(Add, a, b)));
    }
    let [least, most] = [(a.high, b.high), (a.low, b.low)].map(|(a, b)| Function::Beta.at(a, b, a));
    Interval::between(least, most).blurred(greater(beta::accuracy(least), beta::accuracy(most)))
}

/// The greatest slopes of beta in each input, while their real parts are at least `a` and `b`.
pub(super) fn beta_slopes(a: f64, b: f64) -> [f64; 2] {
    let value = if a > 0.0 && b > 0.0 { Function::Beta.at(a, b, a) } else { f64::INFINITY };
    [(a, b), (b, a)].map(|(own, other)| value * (1.0 / own + log1p(other / own)).abs())
}

/// The values at the ends of a range, with their rounding.
fn ends(function: Special, x: Interval) -> Interval {
    let low = function.at(x.low);
    let high = if x.low == x.high { low } else { function.at(x.high) };
    Interval::between(low, high).blurred(function.accuracy())
}

/// The logarithm of gamma is convex between two poles, so it can only dip below its ends.
fn between_poles(function: Special, x: Interval) -> Interval {
    let steepest = greater(digamma(x.low, 0.0), digamma(x.high, 0.0));
    let (ends, dip) = (ends(function, x), steepest * x.width() / 2.0);
    // By the reflection formula, whose sine is at most 1.
    let floor = log(PI) - greater(LnGamma.at(1.0 - x.low), 0.0) - 1e-9;
    let least = |size: f64| lesser(size, (size * exp(-dip)).max(exp(floor)));
    match function {
        LnGamma => {
            let least = floor.max(ends.low - dip);
            let rounding = function.accuracy() * Special::LN_GAMMA_TERMS;
            Interval::new(lesser(least, ends.low), ends.high).widened(rounding)
        }
        _ if ends.high > 0.0 => Interval::new(least(ends.low), ends.high),
        _ => Interval::new(ends.low, -least(-ends.high)),
    }
}

/// The greatest size of the digamma function within `reach` of `centre`.
fn digamma(centre: f64, reach: f64) -> f64 {
    let to_pole = if centre > 0.0 { centre } else { (centre - centre.round()).abs() };
    let closeness = 1.0 / greater(to_pole - reach, 0.0);
    // Its size at the centre, and the most that its slope is, from its sum over the poles.
    let (size, slope) = match centre > 0.0 {
        true => (log(centre).abs() + 1.0 / centre, closeness * (1.0 + closeness)),
        false => (log(2.0 - centre) + 1.0 + 1.0 / to_pole, 2.0 * closeness * closeness + PI * PI),
    };
    if reach == 0.0 { size } else { size + reach * slope }
}

pub(super) fn of_two(function: Function, a: Interval, b: Interval) -> Interval {
    Interval::apply(function, [a, b, a])
}
