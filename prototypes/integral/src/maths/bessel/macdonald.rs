//! The modified Bessel function K, on the real axis or the imaginary one.
//!
//! The method is Temme's, from *J. Comput. Phys.* 19 (1975): a series or a continued fraction for an
//! order within ½ of 0, and from there the recurrence, which is stable upwards.

use std::f64::consts::{FRAC_PI_2, LN_2, PI};

use libm::{exp, exp2, frexp, log, pow, scalbn, sin, sincos, sinh};
use num_complex::Complex64;

use crate::maths::lanes::polynomial;

/// The even and the odd Taylor coefficients of 1/Γ(1 + μ), for |μ| ≤ ½.
const EVEN: [f64; 11] = [
    1.0,
    -0.6558780715202539,
    0.16653861138229148,
    -0.009621971527876973,
    -0.0011651675918590652,
    0.0001280502823881162,
    -1.2504934821426706e-06,
    -2.056338416977607e-07,
    5.002007644469223e-09,
    1.0434267116911005e-10,
    -3.696805618642206e-12,
];
const ODD: [f64; 11] = [
    std::f64::consts::EULER_GAMMA,
    -0.04200263503409524,
    -0.04219773455554433,
    0.0072189432466631,
    -0.00021524167411495098,
    -2.013485478078824e-05,
    1.133027231981696e-06,
    6.116095104481416e-09,
    -1.18127457048702e-09,
    7.782263439905071e-12,
    5.100370287454476e-13,
];

/// The series is used up to here. Further on, its terms cancel.
const SERIES_END: f64 = 1.0;

/// The power of two that is taken out of values that grow towards overflow.
const RESCALING: i32 = 600;

/// Where the argument z lies, whose size is x.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    /// z = x.
    Real,
    /// z = -ix.
    Imaginary,
}

/// A function at one order and, times x, at the next. Each is to be scaled by 2^`exponent`.
pub(super) struct Pair {
    pub(super) own: Complex64,
    pub(super) next: Complex64,
    pub(super) exponent: i32,
}

impl Pair {
    /// `K(z)·exp(z)`, for an order that is not negative and a finite x above 0.
    pub(super) fn new(order: f64, x: f64, axis: Axis) -> Self {
        let steps = order.round();
        let mu = order - steps;
        let direction = if axis == Axis::Real { Complex64::ONE } else { -Complex64::I };
        let [mut own, next] = if x <= SERIES_END {
            series(mu, x, axis)
        } else {
            continued_fraction(mu, x, direction)
        };
        // A step multiplies by up to 1/x, so that power of two is kept apart.
        let shift = frexp(x).1.min(0);
        let (reduced, square) = (scalbn(x, -shift), scalbn(1.0, 2 * shift));
        let (mut next, mut exponent) = (next * direction.conj() / reduced, 0);
        for step in 1..=steps as u32 {
            let weight = direction.conj() * (2.0 * (mu + f64::from(step)) / reduced);
            (own, next) = (next, own * square + next * weight);
            exponent -= shift;
            if next.l1_norm() > 1e200 {
                [own, next] = [own, next].map(|value| value * scalbn(1.0, -RESCALING));
                exponent += RESCALING;
            }
        }
        Self { own, next: next * reduced, exponent }
    }
}

/// `K(z)·exp(z)` of order `mu`, and z times that of the next order.
fn series(mu: f64, x: f64, axis: Axis) -> [Complex64; 2] {
    let angle = if axis == Axis::Real { 0.0 } else { FRAC_PI_2 };
    // The powers ±μ of 2/z, and the hyperbolic functions of their logarithm.
    let (size, logarithm, (im, re)) = (exp2(mu) * pow(x, -mu), LN_2 - log(x), sincos(mu * angle));
    let (up, down) = (Complex64::new(re, im) * size, Complex64::new(re, -im) / size);
    let (even, odd) = ((size + 1.0 / size) / 2.0, (size - 1.0 / size) / 2.0);
    let odd = if odd.abs() < 1.0 { sinh(mu * logarithm) } else { odd };
    let (sinh_over_mu, reflection) = match mu.abs() < 1e-30 {
        true => (Complex64::new(logarithm, angle), 1.0),
        false => (Complex64::new(odd * re, even * im) / mu, PI * mu / sin(PI * mu)),
    };
    let (mean, slope) = (polynomial(mu * mu, &EVEN), polynomial(mu * mu, &ODD));
    let mut f = (sinh_over_mu * mean - Complex64::new(even * re, odd * im) * slope) * reflection;
    let (mut p, mut q) = (up * 0.5 / (mean + mu * slope), down * 0.5 / (mean - mu * slope));
    let quarter_square = if axis == Axis::Real { x * x / 4.0 } else { -x * x / 4.0 };
    let (mut weight, mut own, mut next) = (1.0, f, p);
    for k in (1..12).map(f64::from) {
        f = (f * k + p + q) / (k * k - mu * mu);
        (p, q, weight) = (p / (k - mu), q / (k + mu), weight * quarter_square / k);
        own += f * weight;
        next += (p - f * k) * weight;
    }
    let (sin, cos) = sincos(x);
    let scale = if axis == Axis::Real { exp(x).into() } else { Complex64::new(cos, -sin) };
    [own * scale, next * scale * 2.0]
}

/// The same as [`series`], from the recurrence of Tricomi's function U, run backwards.
fn continued_fraction(mu: f64, x: f64, direction: Complex64) -> [Complex64; 2] {
    let (z, weight) = (direction * x, |n: f64| (n - 0.5 - mu) * (n - 0.5 + mu));
    let (mut ratio, mut sum) = (Complex64::ZERO, Complex64::ONE);
    let terms = if x > 1e17 { 0 } else { 10 + (250.0 / x) as u32 };
    for n in (1..=terms).rev().map(f64::from) {
        ratio = ((z + n) * 2.0 - ratio * weight(n + 1.0)).inv();
        sum = ratio * sum * (weight(n) / n) + 1.0;
    }
    // The square root of π/2z.
    let root = match direction.im == 0.0 {
        true => Complex64::from(FRAC_PI_2.sqrt()),
        false => Complex64::new(1.0, 1.0) * (PI.sqrt() / 2.0),
    };
    let own = root / x.sqrt() / sum;
    [own, own * (z + (mu + 0.5) - ratio * weight(1.0))]
}
