//! The special functions of one argument.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2};

use super::{cost, lanes::map};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Special {
    Asinh,
    Acosh,
    Atanh,
    Erfc,
    /// `erfc(a)·exp(a²)`, which does not underflow.
    ScaledErfc,
    Gamma,
    /// The logarithm of the size of gamma.
    LnGamma,
    /// The complete elliptic integral of the first kind, of the parameter m = k².
    EllipK,
    /// [`Self::EllipK`] as a function of 1 - m, which keeps its digits near the pole.
    EllipKOfComplement,
    /// The complete elliptic integral of the second kind, of the parameter m = k².
    EllipE,
}

impl Special {
    pub(crate) fn at(self, x: f64) -> f64 {
        match self {
            Self::Asinh => libm::asinh(x),
            Self::Acosh if x < 1.0 => f64::NAN,
            Self::Acosh => libm::acosh(x),
            Self::Atanh => libm::atanh(x),
            Self::Erfc => libm::erfc(x),
            Self::ScaledErfc => scaled_erfc(x),
            Self::Gamma => libm::tgamma(x),
            Self::LnGamma => libm::lgamma(x),
            Self::EllipK => Self::EllipKOfComplement.at(1.0 - x),
            Self::EllipKOfComplement if x == 0.0 => f64::INFINITY,
            Self::EllipKOfComplement if x == f64::INFINITY => 0.0,
            Self::EllipKOfComplement => elliptic(x)[0],
            Self::EllipE => second_kind(x),
        }
    }

    /// The most that a value is out by, as a part of itself. For the logarithm of gamma at a
    /// negative number, it is a part of [`Self::LN_GAMMA_TERMS`] where the value is smaller.
    pub(crate) fn accuracy(self) -> f64 {
        f64::EPSILON
            * match self {
                Self::Asinh | Self::Acosh | Self::Atanh => 2.0,
                Self::Erfc | Self::LnGamma | Self::EllipK | Self::EllipKOfComplement => 4.0,
                Self::ScaledErfc | Self::Gamma => 8.0,
                Self::EllipE => 32.0,
            }
    }

    /// The size of the terms that cancel where the logarithm of gamma is 0 at a negative number.
    pub(crate) const LN_GAMMA_TERMS: f64 = 32.0;

    pub(super) fn apply(self, xs: &[f64], out: &mut [f64]) -> usize {
        map(xs, out, |x| self.at(x)) * cost::REPAIR
    }
}

fn scaled_erfc(x: f64) -> f64 {
    if x < 25.0 {
        let square = x * x;
        return libm::erfc(x) * libm::exp(square) * (1.0 + libm::fma(x, x, -square));
    }
    // The asymptotic series, whose ninth term is below 1e-18 from 25 on.
    let step = 0.5 / x / x;
    let series = (0..8).rev().fold(1.0, |sum, k| 1.0 - f64::from(2 * k + 1) * step * sum);
    FRAC_2_SQRT_PI / 2.0 / x * series
}

fn second_kind(m: f64) -> f64 {
    match 1.0 - m {
        0.0..1e-18 => 1.0,
        // The imaginary modulus transformation, DLMF 19.7.2.
        complement if complement > 1e18 => complement.sqrt(),
        complement if complement > 1.0 => complement.sqrt() * elliptic(1.0 / complement)[1],
        complement => elliptic(complement)[1],
    }
}

/// K and E, from 1 - m, by the arithmetic-geometric mean. See DLMF 19.8.5 and 19.8.6.
fn elliptic(complement: f64) -> [f64; 2] {
    let (mut a, mut b) = (1.0, complement.sqrt());
    let (mut share, mut weight) = ((1.0 + complement) / 2.0, 1.0);
    loop {
        let gap = (a - b) / 2.0;
        (a, b) = ((a + b) / 2.0, (a * b).sqrt());
        share -= weight * gap * gap;
        weight *= 2.0;
        // The next gap is about the square of this one.
        if gap.abs() < 1e-9 * a || gap.is_nan() {
            return [FRAC_PI_2 / a, FRAC_PI_2 / a * share];
        }
    }
}
