//! The Bessel functions, of any real order up to [`MAX_ORDER`].
//!
//! All come from K: Hankel's function J + iY is K on the imaginary axis, and I and the small values
//! of J follow from a Wronskian.

mod macdonald;

use std::f64::consts::{FRAC_2_PI, LN_2, PI, TAU};

use libm::{exp, fma, hypot, scalbn, sincos};
use macdonald::{Axis, Pair};
use num_complex::Complex64;

use super::{cost, lanes::zip};

/// The greatest size of an order. The time that a value takes grows with it.
pub(crate) const MAX_ORDER: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Bessel {
    J,
    Y,
    I,
    K,
    /// `I(x)·exp(-x)`, for an order and an argument that are not negative.
    ScaledI,
    /// `K(x)·exp(x)`.
    ScaledK,
}

impl Bessel {
    pub(crate) fn at(self, order: f64, x: f64) -> f64 {
        // Bounds need the next order too.
        if !(..=MAX_ORDER + 1.0).contains(&order.abs()) || x.is_nan() {
            f64::NAN
        } else if x < 0.0 {
            self.parity(order).map_or(f64::NAN, |sign| sign * self.at(order, -x))
        } else if order < 0.0 {
            self.reflected(order).map(|(weight, kind)| weight * kind.at(-order, x)).sum()
        } else {
            self.of_positives(order, x.abs())
        }
    }

    /// The sign that it takes when its argument changes sign, if it is real there.
    pub(crate) fn parity(self, order: f64) -> Option<f64> {
        let sign = if order % 2.0 == 0.0 { 1.0 } else { -1.0 };
        (matches!(self, Self::J | Self::I) && order.fract() == 0.0).then_some(sign)
    }

    /// A function of a negative `order`, as a weighted sum of functions of the opposite order.
    /// See DLMF 10.4.7, 10.27.2 and 10.27.3.
    pub(crate) fn reflected(self, order: f64) -> impl Iterator<Item = (f64, Self)> {
        let Complex64 { re: cos, im: sin } = half_turns(-order);
        let terms = match self {
            Self::J => [(cos, Self::J), (-sin, Self::Y)],
            Self::Y => [(sin, Self::J), (cos, Self::Y)],
            Self::I => [(1.0, Self::I), (FRAC_2_PI * sin, Self::K)],
            Self::K | Self::ScaledK => [(1.0, self), (0.0, self)],
            Self::ScaledI => [(f64::NAN, self), (0.0, self)],
        };
        terms.into_iter().filter(|&(weight, _)| weight != 0.0)
    }

    fn of_positives(self, order: f64, x: f64) -> f64 {
        match (self, order, x) {
            (Self::J | Self::I | Self::ScaledI, _, 0.0) => f64::from(u8::from(order == 0.0)),
            (Self::Y, _, 0.0) => f64::NEG_INFINITY,
            (Self::K | Self::ScaledK, _, 0.0) | (Self::I, _, f64::INFINITY) => f64::INFINITY,
            (_, _, f64::INFINITY) => 0.0,
            (Self::J, 0.0, _) => libm::j0(x),
            (Self::J, 1.0, _) => libm::j1(x),
            (Self::J, ..) if x < order + 1.0 => {
                let Pair { own, next, exponent } = hankel(order, x);
                let wronskian = x * ratio(order, x, -1.0) * own.im - next.im;
                scalbn(FRAC_2_PI / wronskian, -exponent)
            }
            (Self::J | Self::Y, ..) => {
                let Pair { own, exponent, .. } = hankel(order, x);
                scalbn(if self == Self::J { own.re } else { own.im }, exponent)
            }
            (Self::K | Self::ScaledK, ..) => {
                let Pair { own, exponent, .. } = Pair::new(order, x, Axis::Real);
                times_exp(own.re, exponent, if self == Self::K { -x } else { 0.0 })
            }
            (Self::I | Self::ScaledI, ..) => {
                let (value, exponent) = scaled_i(order, x);
                times_exp(value, exponent, if self == Self::I { x } else { 0.0 })
            }
        }
    }

    pub(super) fn apply(self, orders: &[f64], xs: &[f64], out: &mut [f64]) -> usize {
        zip(orders, xs, out, |order, x| self.at(order, x)) * cost::SERIES
    }
}

/// The most that a value is out by, as a part of itself. Where J and Y oscillate, it is a part of
/// their [`moduli`].
pub(crate) fn accuracy(order: f64) -> f64 {
    f64::EPSILON * (24.0 + 2.0 * order.abs())
}

/// The size of J + iY, which falls as x grows, at this order and the next. Neither input is negative.
pub(crate) fn moduli(order: f64, x: f64) -> [f64; 2] {
    let Pair { own, next, exponent } = hankel(order, x);
    [own, next / x].map(|value| scalbn(hypot(value.re, value.im), exponent))
}

/// cos(πt) + i·sin(πt), exact where either is 0.
pub(crate) fn half_turns(t: f64) -> Complex64 {
    let quarters = (2.0 * t).round();
    let (sin, cos) = sincos(PI * (t - quarters / 2.0));
    Complex64::new(cos, sin) * Complex64::I.powu(quarters.rem_euclid(4.0) as u32)
}

/// J + iY, by DLMF 10.27.8.
fn hankel(order: f64, x: f64) -> Pair {
    let Pair { own, next, exponent } = Pair::new(order, x, Axis::Imaginary);
    let (sin, cos) = sincos(x);
    let turn = -Complex64::I * half_turns(-order / 2.0) * Complex64::new(cos, sin) * FRAC_2_PI;
    Pair { own: own * turn, next: -Complex64::I * next * turn, exponent }
}

/// `I(x)·exp(-x)`, as a number and a power of two.
fn scaled_i(order: f64, x: f64) -> (f64, i32) {
    if x > 30.0 + order * order {
        // The asymptotic series, DLMF 10.40.1.
        let series = (1..24).rev().fold(1.0, |sum, k| 1.0 - hankel_step(order, k) / x * sum);
        return (series / x.sqrt() / TAU.sqrt(), 0);
    }
    let Pair { own, next, exponent } = Pair::new(order, x, Axis::Real);
    (1.0 / (next.re + x * ratio(order, x, 1.0) * own.re), -exponent)
}

/// Coefficient `k` of Hankel's expansions, over the one before it. See DLMF 10.17.1.
pub(crate) fn hankel_step(order: f64, k: u32) -> f64 {
    let odd = f64::from(2 * k - 1);
    (2.0 * order - odd) * (2.0 * order + odd) / f64::from(8 * k)
}

/// The next order over this one, by the continued fraction: of I if `sign` is 1, and of J if it is -1.
fn ratio(order: f64, x: f64, sign: f64) -> f64 {
    let terms = 12 + (40.0 * x).sqrt() as u32;
    (1..=terms).rev().fold(0.0, |below, k| x / (2.0 * (order + f64::from(k)) + sign * x * below))
}

/// `value·2^exponent·exp(x)`, where only the whole needs to be within the floats.
fn times_exp(value: f64, exponent: i32, x: f64) -> f64 {
    /// What the float nearest to ln 2 leaves out.
    const LN_2_REST: f64 = 2.3190468138462996e-17;
    let x = x.clamp(-1e8, 1e8);
    let doublings = (x / LN_2).round();
    let rest = fma(-doublings, LN_2, x) - doublings * LN_2_REST;
    scalbn(value * exp(rest), exponent + doublings as i32)
}
