//! The error function: a polynomial near zero, and one less a scaled Gaussian further out.

use super::{
    cost,
    exponential::exp_at,
    lanes::{Check, map_in_stages, polynomial},
    together::try_together,
};

/// From here on, erf rounds to 1.
const SATURATED: f64 = 6.0;

/// erf(x)/x - 1, in z = x², for |x| ≤ 1.
const NEAR: [f64; 12] = [
    0.12837916709551256,
    -0.37612638903183543,
    0.11283791670945006,
    -0.02686617064323777,
    0.0052239776071164225,
    -0.0008548325975389692,
    0.00012055294904839707,
    -1.492473690741966e-05,
    1.6447424703317362e-06,
    -1.6208483801871705e-07,
    1.3720064546777686e-08,
    -7.795898827002142e-10,
];

/// erfc(x) e^(x²), in t = (x - 3)/(x + 3), for 1 ≤ x ≤ 6.
const FAR: [f64; 15] = [
    0.17900115118138996,
    -0.32623356004303716,
    0.24560380171233195,
    -0.15011593650078744,
    0.07166583719774874,
    -0.024392499318273194,
    0.004269136347508256,
    0.0007077464443901538,
    -0.0005970623517093284,
    4.525472635483354e-05,
    6.406182073530546e-05,
    -1.284889451252353e-05,
    -8.008021319412685e-06,
    2.023603179641757e-06,
    1.2801900862962662e-06,
];

#[inline(always)]
pub(super) fn erf(xs: &[f64], out: &mut [f64]) -> usize {
    if try_together(
        xs,
        out,
        |x| x,
        |x| Check::at_most(x, 1.0),
        (|x| x * x, &NEAR),
        |x, p| x + x * p,
    ) {
        return out.len() * cost::POLYNOMIAL;
    }
    3 * map_in_stages(xs, out, |x| Check::at_most(x, f64::INFINITY), gaussian, finish, libm::erf)
}

#[inline(always)]
fn gaussian(x: f64) -> f64 {
    let size = clamped_size(x);
    exp_at(-size * size)
}

#[inline(always)]
fn finish(x: f64, gaussian: f64) -> f64 {
    let size = clamped_size(x);
    let far = 1.0 - gaussian * polynomial((size - 3.0) / (size + 3.0), &FAR);
    let near = size + size * polynomial(size * size, &NEAR);
    if size <= 1.0 { near } else { far }.copysign(x)
}

#[inline(always)]
fn clamped_size(x: f64) -> f64 {
    if x.abs() < SATURATED { x.abs() } else { SATURATED }
}
