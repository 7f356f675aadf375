//! The exponential, the logarithm and their kin: splits off a power of two, then a polynomial.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::{
    cost,
    lanes::{Check, ROUNDER, map_in_stages, polynomial, try_together},
};

/// ln 2 in two parts. The first has 40 bits, so its product with any exponent is exact.
const LN_2: [f64; 2] = [0.6931471805592082, 7.371002565167799e-13];

/// Up to here, both e^x and e^-x are normal numbers.
const MAX_EXPONENT: f64 = 708.0;

/// Far enough below ln(2)/2 that a point with such an r would by itself get the same k.
const MAX_SHARED_REMAINDER: f64 = 0.346573;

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
    let k = doublings(xs[0]);
    let fits = |r| Check::at_most(r, MAX_SHARED_REMAINDER);
    if xs[0].abs() < MAX_EXPONENT - 1.0
        && try_together(
            xs,
            out,
            |x| reduce_exp(x, k),
            fits,
            #[inline(always)]
            |r| finish_exp(r, k),
        )
    {
        return out.len() * cost::POLYNOMIAL;
    }
    map_in_stages(
        xs,
        out,
        |x| Check::at_most(x, MAX_EXPONENT),
        |x| reduce_exp(x, doublings(x)),
        #[inline(always)]
        |x, r| finish_exp(r, doublings(x)),
        libm::exp,
    )
}

#[inline(always)]
pub(super) fn ln(xs: &[f64], out: &mut [f64]) -> usize {
    let check = |x| Check::within(x, f64::MIN_POSITIVE, f64::MAX);
    map_in_stages(xs, out, check, reduce_ln, finish_ln, libm::log)
}

#[inline(always)]
pub(super) fn cosh(xs: &[f64], out: &mut [f64]) -> usize {
    let check = |x| Check::at_most(x, MAX_EXPONENT);
    map_in_stages(xs, out, check, exp_of_size, |_, exp| 0.5 * exp + 0.5 / exp, libm::cosh)
}

/// `libm`'s own errs by about 2 ULP at some small arguments, so it gets only the large ones.
#[inline(always)]
pub(super) fn tanh(xs: &[f64], out: &mut [f64]) -> usize {
    let check = |x| Check::at_most(x, MAX_EXPONENT / 2.0);
    2 * map_in_stages(xs, out, check, exp_of_twice_the_size, finish_tanh, libm::tanh)
}

/// The k of e^x = 2^k e^r, plus [`ROUNDER`].
#[inline(always)]
fn doublings(x: f64) -> f64 {
    x * LOG2_E + ROUNDER
}

#[inline(always)]
fn reduce_exp(x: f64, doublings: f64) -> f64 {
    let k = doublings - ROUNDER;
    x - k * LN_2[0] - k * LN_2[1]
}

#[inline(always)]
fn finish_exp(r: f64, doublings: f64) -> f64 {
    let exp_r = 1.0 + (r + r * r * polynomial(r, &EXP));
    f64::from_bits(exp_r.to_bits().wrapping_add(doublings.to_bits() << MANTISSA_BITS))
}

/// The s of ln(2^k m) = k ln 2 + 2 atanh(s).
#[inline(always)]
fn reduce_ln(x: f64) -> f64 {
    let (_, m) = split_around_one(x);
    (m - 1.0) / (m + 1.0)
}

#[inline(always)]
fn finish_ln(x: f64, s: f64) -> f64 {
    let (k, m) = split_around_one(x);
    let (f, z) = (m - 1.0, s * s);
    // 2s = f - s f, and f is exact, which leaves the rounding of s to a smaller term.
    (k * LN_2[0] + f) - (s * (f - z * polynomial(z, &LN)) - k * LN_2[1])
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
fn exp_of_size(x: f64) -> f64 {
    let k = doublings(x.abs());
    finish_exp(reduce_exp(x.abs(), k), k)
}

#[inline(always)]
fn exp_of_twice_the_size(x: f64) -> f64 {
    exp_of_size(2.0 * x)
}

#[inline(always)]
fn finish_tanh(x: f64, exp: f64) -> f64 {
    let (size, z) = (x.abs(), x * x);
    let near = size + size * z * polynomial(z, &TANH);
    let far = 1.0 - 2.0 / (exp + 1.0);
    if size < TANH_POLYNOMIAL_LIMIT { near } else { far }.copysign(x)
}
