//! The natural logarithm: splits off a power of two, then applies a polynomial for atanh.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use super::{
    cost,
    exponential::{LN_2, MANTISSA_BITS},
    lanes::{Check, ROUNDER, head, map_in_stages, polynomial, split},
    together::try_together,
};

const LEAST_MANTISSA: u64 = FRAC_1_SQRT_2.to_bits();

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

/// The logarithm's polynomial with one more term, since a power multiplies the error by its
/// exponent.
const PRECISE_LN: [f64; 8] = [
    0.6666666666666666,
    0.4000000000000088,
    0.28571428570803614,
    0.22222222391713917,
    0.18181795640132906,
    0.15386239702814658,
    0.13268773138656886,
    0.13086626147840102,
];

#[inline(always)]
pub(super) fn ln(xs: &[f64], out: &mut [f64]) -> usize {
    if try_in_one_doubling(xs, out) {
        return out.len() * cost::POLYNOMIAL;
    }
    map_in_stages(
        xs,
        out,
        check,
        reduce_ln,
        #[inline(always)]
        |x, s| finish_ln(split_around_one(x), s, polynomial(s * s, &LN)),
        libm::log,
    )
}

/// Close neighbours share the k of x = 2^k m.
#[inline(always)]
fn try_in_one_doubling(xs: &[f64], out: &mut [f64]) -> bool {
    let (k, m) = split_around_one(xs[0]);
    let doublings = xs[0].to_bits().wrapping_sub(m.to_bits());
    let reduce = |x: f64| {
        let m = f64::from_bits(x.to_bits().wrapping_sub(doublings));
        (m, (m - 1.0) / (m + 1.0))
    };
    let fits = |(m, _)| Check::within(m, FRAC_1_SQRT_2, SQRT_2.next_down());
    let finish = |(m, s), p| finish_ln((k, m), s, p);
    // Nearer the ends of the range, a subnormal or infinite point could seem to fit.
    (1e-300..1e300).contains(&xs[0])
        && try_together(xs, out, reduce, fits, (|(_, s)| s * s, &LN), finish)
}

#[inline(always)]
pub(super) fn check(x: f64) -> Check {
    Check::within(x, f64::MIN_POSITIVE, f64::MAX)
}

/// The s of ln(2^k m) = k ln 2 + 2 atanh(s).
#[inline(always)]
pub(super) fn reduce_ln(x: f64) -> f64 {
    let (_, m) = split_around_one(x);
    (m - 1.0) / (m + 1.0)
}

/// p is the value of [`LN`] at s².
#[inline(always)]
fn finish_ln((k, m): (f64, f64), s: f64, p: f64) -> f64 {
    let (f, z) = (m - 1.0, s * s);
    // 2s = f - s f, and f is exact, which leaves the rounding of s to a smaller term.
    (k * LN_2[0] + f) - (s * (f - z * p) - k * LN_2[1])
}

/// ln x as its first 26 bits and the rest. It errs by a few ULP of s³, not of ln x.
#[inline(always)]
pub(super) fn precise_ln(x: f64, s: f64) -> (f64, f64) {
    let (k, m) = split_around_one(x);
    let (f, z) = (m - 1.0, s * s);
    let (s_high, (f_high, f_low)) = (head(s, 26), split(f));
    // The remainder of f/(2 + f), times 2/(2 + f).
    let twice_s_low = (f - 2.0 * s_high - s_high * f_high - s_high * f_low) * (1.0 - s);
    let (whole, tail) = (k * LN_2[0], s * z * polynomial(z, &PRECISE_LN));
    let high = head(whole + 2.0 * s_high + tail, 26);
    (high, (whole - high + 2.0 * s_high + tail) + (twice_s_low + k * LN_2[1]))
}

/// The k and m of x = 2^k m, where √½ ≤ m < √2.
#[inline(always)]
fn split_around_one(x: f64) -> (f64, f64) {
    const BIAS: f64 = 1023.0;
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - LEAST_MANTISSA);
    // Only AVX-512 converts 64-bit integers, so the exponent is planted in a float instead.
    let k = f64::from_bits(ROUNDER.to_bits() | (shifted >> MANTISSA_BITS)) - (ROUNDER + BIAS);
    (k, f64::from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + LEAST_MANTISSA))
}
