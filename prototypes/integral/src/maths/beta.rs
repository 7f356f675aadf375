//! Euler's beta function, also where the gamma functions that define it overflow.

use libm::{exp, fma, lgamma, log, log1p, tgamma};

use super::lanes::polynomial;

/// From here on, the series below has all its digits.
const LARGE: f64 = 20.0;

/// x·(ln Γ(x) less Stirling's formula), in 1/x². See DLMF 5.11.1.
const STIRLING: [f64; 6] =
    [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360_360.0];

pub(super) fn beta(a: f64, b: f64) -> f64 {
    let (small, large) = if a < b { (a, b) } else { (b, a) };
    let sum = a + b;
    if small > 0.0 && large == f64::INFINITY {
        0.0
    } else if small > 0.0 && large >= LARGE {
        let excess = |x: f64| polynomial(1.0 / (x * x), &STIRLING) / x;
        let ratio = fma(0.5 - large, log1p(small / large), small) - small * log(sum);
        exp(lgamma(small) + ratio + (excess(large) - excess(sum)))
    } else {
        tgamma(large) / tgamma(sum) * tgamma(small)
    }
}

/// The most that this `value` of two positive numbers is out by, as a part of itself.
pub(crate) fn accuracy(value: f64) -> f64 {
    f64::EPSILON * (128.0 + 16.0 * log(value).abs().min(750.0))
}
