//! The hyperbolic functions: from the exponential, or from a polynomial where that would cancel.

use super::{
    cost,
    exponential::{MAX_EXPONENT, exp_at, try_in_one_doubling},
    lanes::{Check, map_in_stages, polynomial},
    together::try_together,
};

/// Below this, e^x - e^-x loses too much to cancellation.
const SINH_POLYNOMIAL_LIMIT: f64 = 1.0;

/// If the first point is beyond this, all that share its power of two are beyond both limits.
const FAR: f64 = 1.1;

/// (sinh(x)/x - 1)/z, where z = x², for |x| ≤ 1.
const SINH: [f64; 7] = [
    0.16666666666666666,
    0.008333333333333299,
    0.00019841269841324198,
    2.7557319191381816e-06,
    2.5052117695907823e-08,
    1.6057679623801638e-10,
    7.746178593018827e-13,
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
pub(super) fn sinh(xs: &[f64], out: &mut [f64]) -> usize {
    let sign = 1f64.copysign(xs[0]);
    let is_done = if xs[0].abs() > FAR {
        try_in_one_doubling(xs, out, |x| x * sign, |exp| far_sinh(exp) * sign)
    } else {
        try_below(SINH_POLYNOMIAL_LIMIT, xs, out, &SINH)
    };
    if is_done {
        return out.len() * cost::POLYNOMIAL;
    }
    let check = |x| Check::at_most(x, MAX_EXPONENT);
    2 * map_in_stages(xs, out, check, exp_of_size, either_sinh, libm::sinh)
}

#[inline(always)]
pub(super) fn cosh(xs: &[f64], out: &mut [f64]) -> usize {
    let finish = |exp| 0.5 * exp + 0.5 / exp;
    if try_in_one_doubling(xs, out, f64::abs, finish) {
        return out.len() * cost::POLYNOMIAL;
    }
    let check = |x| Check::at_most(x, MAX_EXPONENT);
    map_in_stages(xs, out, check, exp_of_size, |_, exp| finish(exp), libm::cosh)
}

/// `libm`'s own errs by about 2 ULP at some small arguments, so it gets only the large ones.
#[inline(always)]
pub(super) fn tanh(xs: &[f64], out: &mut [f64]) -> usize {
    let sign = 1f64.copysign(xs[0]);
    let is_done = if xs[0].abs() > FAR {
        try_in_one_doubling(xs, out, |x| x * (2.0 * sign), |exp| far_tanh(exp) * sign)
    } else {
        try_below(TANH_POLYNOMIAL_LIMIT, xs, out, &TANH)
    };
    if is_done {
        return out.len() * cost::POLYNOMIAL;
    }
    let check = |x| Check::at_most(x, MAX_EXPONENT / 2.0);
    2 * map_in_stages(xs, out, check, exp_of_twice_the_size, either_tanh, libm::tanh)
}

#[inline(always)]
fn try_below<const N: usize>(
    limit: f64,
    xs: &[f64],
    out: &mut [f64],
    coefficients: &[f64; N],
) -> bool {
    let fits = |x| Check::at_most(x, limit.next_down());
    try_together(xs, out, |x| x, fits, (|x| x * x, coefficients), near_zero)
}

/// An odd function, from the value p of its polynomial. The sum alone can lose the sign of a zero.
#[inline(always)]
fn near_zero(x: f64, p: f64) -> f64 {
    (x + x * (x * x) * p).copysign(x)
}

#[inline(always)]
fn exp_of_size(x: f64) -> f64 {
    exp_at(x.abs())
}

#[inline(always)]
fn exp_of_twice_the_size(x: f64) -> f64 {
    exp_of_size(2.0 * x)
}

#[inline(always)]
fn either_sinh(x: f64, exp: f64) -> f64 {
    let (near, far) = (near_zero(x, polynomial(x * x, &SINH)), far_sinh(exp).copysign(x));
    if x.abs() < SINH_POLYNOMIAL_LIMIT { near } else { far }
}

#[inline(always)]
fn far_sinh(exp: f64) -> f64 {
    0.5 * exp - 0.5 / exp
}

#[inline(always)]
fn either_tanh(x: f64, exp: f64) -> f64 {
    let (near, far) = (near_zero(x, polynomial(x * x, &TANH)), far_tanh(exp).copysign(x));
    if x.abs() < TANH_POLYNOMIAL_LIMIT { near } else { far }
}

#[inline(always)]
fn far_tanh(exp: f64) -> f64 {
    1.0 - 2.0 / (exp + 1.0)
}
