//! Families of integrals with closed forms, at random positions, widths and exponents.

use std::f64::consts::PI;

use libm::{erf, erfc, tgamma};
use proptest::{prelude::*, test_runner::Config};
use taskgrove_integral::{Adaptive, Problem};

use crate::{adaptive, fault, seeded, solve};

const INF: f64 = f64::INFINITY;

#[track_caller]
fn check(formula: String, from: f64, to: f64, exact: f64) {
    let answer = solve(Problem::Adaptive(adaptive(&formula, from, to)));
    assert_eq!(fault(&answer, exact), None, "{formula} from {from} to {to}");
}

#[track_caller]
fn diverges(formula: String, from: f64, to: f64) {
    let answer = solve(Problem::Adaptive(adaptive(&formula, from, to)));
    assert!(
        answer.reason.as_ref().is_some_and(|r| r.contains("diverges")),
        "{formula}: {answer:?}"
    );
}

/// From 10^low to 10^high.
pub fn scale(low: f64, high: f64) -> impl Strategy<Value = f64> {
    (low..high).prop_map(|power| 10f64.powf(power))
}

proptest! {
    #![proptest_config(Config { max_shrink_iters: 0, ..seeded(40) })]

    #[test]
    fn peaks(at in 0.05..0.95f64, width in scale(-9.0, -1.0), range in scale(-3.0, 9.0)) {
        let (c, w) = (at * range, width * range);
        let bell = w * PI.sqrt() / 2.0 * (erf((range - c) / w) + erf(c / w));
        check(format!("exp(-((x - {c})/{w})^2)"), 0.0, range, bell);
        check(format!("exp(-((x - {c})/{w})^2)"), -INF, INF, w * PI.sqrt());
        check(format!("x/{range} + exp(-((x - {c})/{w})^2)"), 0.0, range, range / 2.0 + bell);
        check(format!("{w}/((x - {c})^2 + {w}^2)"), 0.0, INF, PI / 2.0 + (c / w).atan());
        check(format!("1/cosh((x - {c})/{w})^2"), 0.0, range, w * (((range - c) / w).tanh() + (c / w).tanh()));
    }

    #[test]
    fn ranges_that_dwarf_their_mass(width in scale(-1.0, 2.0), range in scale(8.0, 60.0)) {
        let tasks = |tasks| Problem::Adaptive(Adaptive { tasks, ..adaptive(&format!("exp(-(x/{width})^2)"), width, range) });
        for answer in [1, 16].map(tasks).map(solve) {
            assert_eq!(fault(&answer, width * PI.sqrt() / 2.0 * erfc(1.0)), None);
        }
    }

    #[test]
    fn singularities(c in 0.01..0.99f64, p in -0.98..1.5f64, q in -0.9..1.0f64) {
        let (r, s) = (p + 1.0, q + 1.0);
        check(format!("abs(x - {c})^({p})"), 0.0, 1.0, (c.powf(r) + (1.0 - c).powf(r)) / r);
        check(format!("x^({p})*(1 - x)^({q})"), 0.0, 1.0, tgamma(r) * tgamma(s) / tgamma(r + s));
        check(format!("(x - {c})^({p})*ln(x - {c})"), c, c + 1.0, -1.0 / (r * r));
        check(format!("ln(1/x)^({p})"), 0.0, 1.0, tgamma(r));
        let beta = tgamma(r / 2.0) * tgamma(s / 2.0) / tgamma((r + s) / 2.0);
        if p < 0.0 && q < 0.0 {
            check(format!("sin(x)^({p})*cos(x)^({q})"), 0.0, PI / 2.0, beta / 2.0);
        }
    }

    #[test]
    fn near_misses_are_not_taken_for_poles(gap in scale(-30.0, -2.0), p in -0.9..-0.1f64) {
        let r = p + 1.0;
        check(format!("(x + {gap})^({p})"), 0.0, 1.0, ((1.0 + gap).powf(r) - gap.powf(r)) / r);
    }

    #[test]
    fn removable_singularities(k in scale(-2.0, 2.0), c in -5.0..5.0f64) {
        check(format!("(1 - cos({k}*x))/x^2"), 0.0, INF, PI * k / 2.0);
        check(format!("sin({k}*(x - {c}))/(x - {c})"), -INF, INF, PI);
        check(format!("x/(exp({k}*x) - 1)"), 0.0, INF, PI * PI / 6.0 / (k * k));
        check(format!("(x^{k} - 1)/ln(x)"), 0.0, 1.0, k.ln_1p());
    }

    #[test]
    fn jumps_and_kinks(c in 0.01..0.99f64, k in scale(0.0, 3.0)) {
        check(format!("(x > {c})*exp(x)"), 0.0, 1.0, 1f64.exp() - c.exp());
        check(format!("exp(-{k}*abs(x - {c}))"), 0.0, 1.0, (2.0 - (-k * c).exp() - (k * (c - 1.0)).exp()) / k);
        check(format!("ceil({k}*x)"), 0.0, 1.0, k.ceil() * (1.0 - k.floor() / (2.0 * k)));
        check(format!("max(x, {c})"), 0.0, 1.0, (1.0 + c * c) / 2.0);
    }

    #[test]
    fn tails(p in 0.1..0.9f64, k in scale(-2.0, 2.0)) {
        check(format!("x^(-1 - {p})"), k, INF, k.powf(-p) / p);
        check(format!("x^({p} - 1)/({k} + x)"), 0.0, INF, k.powf(p - 1.0) * PI / (PI * p).sin());
        check(format!("x^({p} - 1)*exp(-{k}*x)"), 0.0, INF, tgamma(p) / k.powf(p));
        check(format!("exp(-{k}*x)*cos(x)"), 0.0, INF, k / (k * k + 1.0));
    }

    #[test]
    fn oscillating_tails(p in 0.3..0.9f64, k in scale(-2.0, 2.0), a in 0.1..4.0f64) {
        let exact = tgamma(1.0 - p) * k.powf(p - 1.0) * (PI * p / 2.0).cos();
        check(format!("sin({k}*x)/x^{p}"), 0.0, INF, exact);
        check(format!("cos({a}*x)/(1 + x^2)"), -INF, INF, PI * (-a).exp());
        let (far, bump) = (1e3 * p * p * p, PI.sqrt() / 10.0);
        check(format!("sin({a}*x)/x + exp(-100*(x - {far})^2)"), 0.0, INF, PI / 2.0 + bump);
        check(format!("sin({k}*x^2)"), 0.0, INF, (PI / (8.0 * k)).sqrt());
    }

    #[test]
    fn divergence(c in 0.01..0.99f64, p in 1.0..4.0f64, q in 0.0..1.0f64) {
        diverges(format!("abs(x - {c})^(-{p})"), 0.0, 1.0);
        diverges(format!("exp(x)/(x - {c})"), 0.0, 1.0);
        diverges(format!("1/(x^2 - {c})"), 0.0, 1.0);
        diverges(format!("1/({c} + x)^{q}"), 0.0, INF);
    }
}
