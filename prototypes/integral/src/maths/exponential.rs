//! The exponential, the logarithm and their kin: splits off a power of two, then a polynomial.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::lanes::{ROUNDER, map_or_else, polynomial};

/// ln 2 in two parts. The first has 40 bits, so its product with any exponent is exact.
const LN_2: [f64; 2] = [0.6931471805592082, 7.371002565167799e-13];

/// Up to here, both e^x and e^-x are normal numbers.
const MAX_EXPONENT: f64 = 708.0;

const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// (e^r - 1 - r)/r², for |r| ≤ ln(2)/2.
const EXP: [f64; 10] = [
    0.5000000000000001,
    0.16666666666666669,
    0.04166666666662416,
    0.008333333333330063,
    0.0013888888917199863,
    0.00019841269863042963,
    2.4801521317484083e-05,
    2.7557268476553695e-06,
    2.7620078203806394e-07,
    2.5100377619606372e-08,
];

/// (2 atanh(s)/s - 2)/z, where z = s², for |s| ≤ 3 - 2√2.
const LN: [f64; 7] = [
    0.666666666666667,
    0.39999999999899494,
    0.2857142862597913,
    0.22222211134200545,
    0.18182889168578534,
    0.15331720160721093,
    0.1461646748191311,
];

/// Below this, 1 - 2/(e^2x + 1) loses too much to cancellation.
const TANH_POLYNOMIAL_LIMIT: f64 = 0.875;

/// (tanh(x)/x - 1)/z, where z = x², for |x| ≤ 0.875.
const TANH: [f64; 15] = [
    -0.3333333333333333,
    0.13333333333333228,
    -0.053968253968150824,
    0.021869488532160076,
    -0.00886323544861719,
    0.003592127037088968,
    -0.001455826330948541,
    0.0005899826658036123,
    -0.00023895193012499154,
    9.640640221692409e-05,
    -3.820653633316957e-05,
    1.426108669423399e-05,
    -4.575539925594506e-06,
    1.0703603098444949e-06,
    -1.3037928719205256e-07,
];

#[inline(always)]
pub(super) fn exp(xs: &[f64], out: &mut [f64]) -> usize {
    map_or_else(xs, out, |x| x.abs() < MAX_EXPONENT, ordinary_exp, libm::exp)
}

#[inline(always)]
pub(super) fn ln(xs: &[f64], out: &mut [f64]) -> usize {
    map_or_else(xs, out, |x| (f64::MIN_POSITIVE..=f64::MAX).contains(&x), ordinary_ln, libm::log)
}

#[inline(always)]
pub(super) fn cosh(xs: &[f64], out: &mut [f64]) -> usize {
    map_or_else(xs, out, |x| x.abs() < MAX_EXPONENT, ordinary_cosh, libm::cosh)
}

/// `libm`'s own is more than 2 ULP off at some small arguments, so it gets only the large ones.
#[inline(always)]
pub(super) fn tanh(xs: &[f64], out: &mut [f64]) -> usize {
    2 * map_or_else(xs, out, |x| x.abs() < MAX_EXPONENT / 2.0, ordinary_tanh, libm::tanh)
}

/// e^x = 2^k e^r.
#[inline(always)]
fn ordinary_exp(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = x - k * LN_2[0] - k * LN_2[1];
    let exp_r = 1.0 + (r + r * r * polynomial(r, &EXP));
    f64::from_bits(exp_r.to_bits().wrapping_add(rounded.to_bits() << MANTISSA_BITS))
}

/// ln(2^k (1 + f)) = k ln 2 + 2 atanh(s), where s = f/(2 + f).
#[inline(always)]
fn ordinary_ln(x: f64) -> f64 {
    let (k, mantissa) = split_around_one(x);
    let f = mantissa - 1.0;
    let s = f / (mantissa + 1.0);
    let z = s * s;
    // 2s = f - f²/2 + s f²/2, which leaves the rounding of s to a small term.
    let half_square = 0.5 * f * f;
    let small = s * (half_square + z * polynomial(z, &LN)) + k * LN_2[1];
    k * LN_2[0] + (f - (half_square - small))
}

/// The k and m of x = 2^k m, where √½ ≤ m < √2.
#[inline(always)]
fn split_around_one(x: f64) -> (f64, f64) {
    const BIAS: f64 = 1023.0;
    const LEAST: u64 = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - LEAST);
    // Only AVX-512 converts 64-bit integers, so the exponent is planted in a float instead.
    let k = f64::from_bits(ROUNDER.to_bits() | (shifted >> MANTISSA_BITS)) - (ROUNDER + BIAS);
    (k, f64::from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + LEAST))
}

#[inline(always)]
fn ordinary_cosh(x: f64) -> f64 {
    let exp = ordinary_exp(x.abs());
    0.5 * exp + 0.5 / exp
}

#[inline(always)]
fn ordinary_tanh(x: f64) -> f64 {
    let (size, z) = (x.abs(), x * x);
    let near = size + size * z * polynomial(z, &TANH);
    let far = 1.0 - 2.0 / (ordinary_exp(2.0 * size) + 1.0);
    if size < TANH_POLYNOMIAL_LIMIT { near } else { far }.copysign(x)
}
