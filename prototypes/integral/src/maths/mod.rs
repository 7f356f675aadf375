//! Applies each function to a slice of points, with the same bits everywhere. The elementary
//! functions are within 2 ULP, and each special one states its own accuracy.
//!
//! The loops are plain and free of branches, for the compiler to vectorise. Nothing here may use
//! `mul_add`, or a method of `f64` that calls the platform's maths library for an inexact result:
//! both differ between machines. A loop may be chosen by looking at the whole slice, but the value
//! that it gives a point must depend on that point alone.
//!
//! Polynomials have their lowest power first. All but the Taylor series are Chebyshev interpolants
//! from mpmath's `chebyfit` at 60 digits, and each names its function and interval.

mod anchor;
mod asin;
mod atan;
pub(crate) mod bessel;
pub(crate) mod beta;
mod circular;
mod cube_root;
mod erf;
mod exponential;
mod fixed_power;
mod hyperbolic;
mod lanes;
mod logarithm;
mod other_base;
mod power;
mod real_power;
mod special;
mod together;

pub(crate) use bessel::Bessel;
pub(crate) use fixed_power::MAX_FIXED_EXPONENT;
use lanes::{map, zip, zip_scalar};
pub(crate) use power::{MAX_WHOLE_EXPONENT, cube, fourth};
pub(crate) use special::Special;
#[cfg(target_arch = "x86_64")]
pub(crate) use {
    lanes::head_mask,
    power::{CUBE_HEAD_BITS, FOURTH_HEAD_BITS},
};

/// How many points are evaluated at once: enough to pay for choosing the operation, and few enough
/// that a formula's intermediate values stay in the L1 cache. It affects the bits of sums.
pub(crate) const BLOCK: usize = 256;

/// A value for each point, aligned for the widest vectors.
#[repr(align(64))]
pub(crate) struct Block(pub(crate) [f64; BLOCK]);

impl Block {
    pub(crate) const ZERO: Self = Self([0.0; BLOCK]);
}

/// One number in every lane of the widest vector.
#[repr(C, align(64))]
pub(crate) struct Splat([f64; 8]);

impl Splat {
    #[inline(always)]
    pub(crate) fn of(number: f64) -> Self {
        Self([number; 8])
    }

    #[inline(always)]
    pub(crate) fn number(&self) -> f64 {
        self.0[0]
    }
}

/// The rough time that one point takes, in tenths of a nanosecond.
pub(crate) mod cost {
    pub(crate) const ARITHMETIC: usize = 1;
    /// One operation in a chain.
    pub(crate) const LINK: usize = 2;
    pub(crate) const DIVISION: usize = 5;
    pub(crate) const POLYNOMIAL: usize = 12;
    /// A function that has no vector loop.
    pub(crate) const SCALAR: usize = 200;
    /// A point that the vector loop left to `libm`.
    pub(crate) const REPAIR: usize = 500;
    /// A function that sums a series or follows a recurrence.
    pub(crate) const SERIES: usize = 10_000;
}

/// Everything that a formula can do to one, two or three values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Function {
    Negate,
    Abs,
    Sign,
    Floor,
    Ceil,
    Sqrt,
    Cbrt,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Exp,
    Ln,
    Log2,
    Log10,
    Erf,
    /// `exp(a) - 1`.
    ExpMinusOne,
    /// `ln(1 + a)`.
    LnOnePlus,
    Special(Special),
    Complex(Complex),
    /// Rounded only once, as is the next. The compiler builds the powers 5 to 8 from them.
    Cube,
    Fourth,
    /// What the compiler makes of `Pow` with other whole exponents up to ±64.
    WholePower(i8),
    Add,
    Subtract,
    Multiply,
    Divide,
    Pow,
    /// What the compiler makes of `Pow` with any other constant exponent up to ±8.
    FixedPower,
    Atan2,
    Beta,
    /// The order comes first.
    Bessel(Bessel),
    Min,
    Max,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    If,
    /// Two forms of one value: the second input where the first is above 0, and else the third.
    /// The third is defined wherever the value is.
    Either,
}

/// The uses of complex numbers. A formula is rid of them before anything is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Complex {
    /// The imaginary unit, whatever its input.
    Unit,
    RealPart,
    ImaginaryPart,
    Conjugate,
    Argument,
}

impl Function {
    /// The variants are in order of arity.
    pub(crate) fn arity(self) -> usize {
        1 + usize::from(self >= Self::Add) + usize::from(self >= Self::If)
    }

    pub(crate) fn is_comparison(self) -> bool {
        (Self::Less..=Self::NotEqual).contains(&self)
    }

    /// The value at one point. Arguments beyond the arity are ignored.
    pub(crate) fn at(self, a: f64, b: f64, c: f64) -> f64 {
        let mut out = [0.0];
        self.apply(&[a], &[b], &[c], &mut out);
        out[0]
    }

    /// Fills `out` from slices of its length, which is 1 to [`BLOCK`]. Returns the [`cost`].
    #[inline(always)]
    pub(crate) fn apply(self, a: &[f64], b: &[f64], c: &[f64], out: &mut [f64]) -> usize {
        match self {
            Self::Negate => map(a, out, |a| -a),
            Self::Abs => map(a, out, f64::abs),
            Self::Sign => map(a, out, |a| if a.abs() > 0.0 { 1f64.copysign(a) } else { a }),
            Self::Floor => map(a, out, f64::floor) * cost::DIVISION,
            Self::Ceil => map(a, out, f64::ceil) * cost::DIVISION,
            Self::Sqrt => map(a, out, f64::sqrt) * cost::DIVISION,
            Self::Cbrt => cube_root::cbrt(a, out),
            Self::Sin => circular::sin(a, out),
            Self::Cos => circular::cos(a, out),
            Self::Tan => circular::tan(a, out),
            Self::Asin => asin::asin(a, out),
            Self::Acos => asin::acos(a, out),
            Self::Atan => atan::atan(a, out),
            Self::Sinh => hyperbolic::sinh(a, out),
            Self::Cosh => hyperbolic::cosh(a, out),
            Self::Tanh => hyperbolic::tanh(a, out),
            Self::Exp => exponential::exp(a, out),
            Self::Ln => logarithm::ln(a, out),
            Self::Log2 => other_base::log2(a, out),
            Self::Log10 => other_base::log10(a, out),
            Self::Erf => erf::erf(a, out),
            Self::ExpMinusOne => map(a, out, libm::expm1) * cost::SCALAR,
            Self::LnOnePlus => map(a, out, libm::log1p) * cost::SCALAR,
            Self::Special(function) => function.apply(a, out),
            Self::Complex(_) => map(a, out, |_| f64::NAN),
            Self::Cube => map(a, out, cube),
            Self::Fourth => map(a, out, fourth),
            Self::WholePower(exponent) => power::whole(a, exponent, out),
            Self::Add => zip(a, b, out, |a, b| a + b),
            Self::Subtract => zip(a, b, out, |a, b| a - b),
            Self::Multiply => zip(a, b, out, |a, b| a * b),
            Self::Divide => zip(a, b, out, |a, b| a / b) * cost::DIVISION,
            Self::Pow => real_power::pow(a, b, out),
            Self::FixedPower => fixed_power::pow(a, b[0], out),
            Self::Atan2 => zip_scalar(a, b, out, libm::atan2),
            Self::Beta => zip_scalar(a, b, out, beta::beta),
            Self::Bessel(kind) => kind.apply(a, b, out),
            // Not `f64::min`, which hides NaN and may return either zero.
            Self::Min => zip(a, b, out, |a, b| if a < b || a.is_nan() { a } else { b }),
            Self::Max => zip(a, b, out, |a, b| if a > b || a.is_nan() { a } else { b }),
            Self::Less => zip(a, b, out, |a, b| truth(a < b, a, b)),
            Self::LessOrEqual => zip(a, b, out, |a, b| truth(a <= b, a, b)),
            Self::Greater => zip(a, b, out, |a, b| truth(a > b, a, b)),
            Self::GreaterOrEqual => zip(a, b, out, |a, b| truth(a >= b, a, b)),
            Self::Equal => zip(a, b, out, |a, b| truth(a == b, a, b)),
            Self::NotEqual => zip(a, b, out, |a, b| truth(a != b, a, b)),
            Self::If => choose(a, b, c, out),
            Self::Either => either(a, b, c, out),
        }
    }
}

/// A comparison with NaN is NaN, so that an undefined value cannot pass for "false".
#[inline(always)]
fn truth(holds: bool, a: f64, b: f64) -> f64 {
    let truth = if holds { 1.0 } else { 0.0 };
    if a.is_nan() | b.is_nan() { f64::NAN } else { truth }
}

#[inline(always)]
fn choose(conditions: &[f64], yes: &[f64], no: &[f64], out: &mut [f64]) -> usize {
    for (((out, &condition), &yes), &no) in out.iter_mut().zip(conditions).zip(yes).zip(no) {
        // Masks, since the compiler would turn an `if` into a scalar load from one slice.
        let mask = |holds| u64::from(holds).wrapping_neg();
        let chosen = no.to_bits() ^ ((no.to_bits() ^ yes.to_bits()) & mask(condition != 0.0));
        *out = f64::from_bits(chosen | mask(condition.is_nan()));
    }
    out.len() * cost::ARITHMETIC
}

fn either(margins: &[f64], above: &[f64], others: &[f64], out: &mut [f64]) -> usize {
    for (((out, &margin), &above), &other) in out.iter_mut().zip(margins).zip(above).zip(others) {
        *out = if margin > 0.0 { above } else { other };
    }
    out.len() * cost::DIVISION
}
