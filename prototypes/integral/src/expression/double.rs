//! Numbers of about 32 digits, for the constants of a formula.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::sum::two_sum;

/// A difference below this part of its terms may be nothing but their rounding.
const NOISE: f64 = 1e-29;

/// The sum of a float and of what that leaves out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Double {
    pub(crate) high: f64,
    pub(crate) low: f64,
    /// Whether digits were dropped on the way to it.
    is_rounded: bool,
}

impl Double {
    fn new(large: f64, small: f64, is_rounded: bool) -> Self {
        let (high, low) = two_sum(large, small);
        Self { high, low, is_rounded }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.high == 0.0
    }

    pub(crate) fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        let rest = libm::fma(-root, root, self.high) + self.low;
        Self::new(root, rest / (2.0 * root), self.is_rounded || rest != 0.0)
    }

    /// A power whose exponent is whole, or a half, and at most 64 in size.
    pub(crate) fn power(self, exponent: f64) -> Option<Self> {
        let size = match exponent.abs() {
            0.5 => self.sqrt(),
            whole @ ..=64.0 if whole.fract() == 0.0 => {
                (0..whole as u32).fold(Self::from(1.0), |power, _| power * self)
            }
            _ => return None,
        };
        Some(if exponent < 0.0 { Self::from(1.0) / size } else { size })
    }
}

impl From<f64> for Double {
    fn from(high: f64) -> Self {
        Self { high, ..Self::default() }
    }
}

impl Neg for Double {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low, ..self }
    }
}

impl Add for Double {
    type Output = Self;

    /// `sqrt(2)^2 - 2` is exactly 0, and `1 + 1e-40 - 1` is not.
    fn add(self, other: Self) -> Self {
        let is_rounded = self.is_rounded || other.is_rounded;
        let (high, error) = two_sum(self.high, other.high);
        let sum = Self::new(high, error + (self.low + other.low), is_rounded);
        if is_rounded && sum.high.abs() < NOISE * self.high.abs() { Self::default() } else { sum }
    }
}

impl Sub for Double {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Double {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let cross = self.high * other.low + self.low * other.high;
        let is_rounded = self.is_rounded || other.is_rounded || cross != 0.0;
        Self::new(high, libm::fma(self.high, other.high, -high) + cross, is_rounded)
    }
}

impl Div for Double {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let high = self.high / other.high;
        let rest = libm::fma(-high, other.high, self.high) + (self.low - high * other.low);
        Self::new(high, rest / other.high, self.is_rounded || other.is_rounded || rest != 0.0)
    }
}
