//! Families that may be too hard: a miss is allowed, and a value outside its error is not.

use std::f64::consts::{E, FRAC_PI_2, PI};

use libm::{expm1, lgamma, tgamma};
use proptest::{prelude::*, test_runner::Config};
use taskgrove_integral::{Adaptive, Answer, Cubature, Problem, Tolerance};

use crate::{adaptive, cubature::cubature, families::scale, seeded, solve};

const INF: f64 = f64::INFINITY;
const SQUARE: &str = "x 0 1, y 0 1";
const PLANE: &str = "x -inf inf, y -inf inf";

/// `exact` is 0 or infinite where the integral is beyond the floats, and is never truly 0.
#[track_caller]
fn judge(what: &str, answer: &Answer, exact: f64) {
    let says_diverges = answer.reason.as_ref().is_some_and(|reason| reason.contains("diverge"));
    let is_within = |(value, error): (f64, f64)| {
        // The exact value has been rounded a few times too.
        error > 0.0 && exact.is_finite() && (value - exact).abs() <= error + 1e-12 * exact.abs()
    };
    let is_honest = match answer.converged {
        Some(true) => exact != 0.0 && answer.value.zip(answer.error).is_some_and(is_within),
        _ => answer.value.is_none() || answer.value.zip(answer.error).is_some_and(is_within),
    };
    assert!(is_honest && !says_diverges, "{what} is {exact:e}, not {answer:?}");
}

#[track_caller]
fn check(formula: &str, from: f64, to: f64, exact: f64) {
    let tolerance = Tolerance { evaluations: 1 << 20, ..Adaptive::default_tolerance() };
    let answer = solve(Problem::Adaptive(Adaptive { tolerance, ..adaptive(formula, from, to) }));
    judge(&format!("{formula} from {from} to {to}"), &answer, exact);
}

#[track_caller]
fn check_over(formula: &str, over: &str, exact: f64) {
    let tolerance = Tolerance { evaluations: 1 << 19, ..Cubature::default_tolerance() };
    let answer = solve(Problem::Cubature(Cubature { tolerance, ..cubature(formula, over) }));
    judge(&format!("{formula} over {over}"), &answer, exact);
}

#[test]
fn integrals_beyond_the_methods_are_right_or_missed() {
    check("x^700*(1 - x)^500", 0.0, 1.0, 0.0);
    check("1/(x*ln(x)*ln(ln(x))^2)", E.exp(), INF, 1.0);
    check("x^(ln(2) - 1.69314717)", 0.0, 1.0, 94697460.44902463);
    check("(cos(x) - cos(1.0000001*x))/x", 0.0, INF, 1.0000001f64.ln());
    check("x^-0.99999999*(abs(ln(x) + 400) > 50)", 0.0, 1.0, 99999899.49792408);
    check_over("1 + 1e7*exp(-(1e7*(x - y))^2)", SQUARE, 2.772453750905516);
}

#[test]
fn a_constant_that_loses_its_digits_is_noticed() {
    check("1e-200*1e-200*x", 0.0, 1.0, 0.0);
    check("exp(-800)*exp(x)", 0.0, 700.0, (-100f64).exp());
    check("x/1e200^2", 0.0, 1e150, 5e-101);
    check("(exp(1e-10) - 1)*x", 0.0, 1.0, expm1(1e-10) / 2.0);
    check("x^(1e-20 - 1)", 0.0, 1.0, 1e20);
    check("1/(1 + 1e-12 - x)", 0.0, 1.0, 1e12f64.ln_1p());
    check("1/(1.0000000000000002 - x)", 0.0, 1.0, 2f64.powi(52).ln());
    check_over("1e-200*1e-200*x*y", SQUARE, 0.0);
    check_over("(exp(1e-14) - 1)*x*y", SQUARE, 2.5e-15);
}

proptest! {
    #![proptest_config(Config { max_shrink_iters: 0, ..seeded(6) })]

    #[test]
    fn beats(k in scale(-2.0, 2.0), gap in scale(-13.0, -2.0), slow in scale(-200.0, -3.0)) {
        let l = k * (1.0 + gap);
        check(&format!("sin({k}*x)*sin({l}*x)/x^2"), 0.0, INF, FRAC_PI_2 * k);
        check(&format!("sin({k}/x)*sin({l}/x)"), 0.0, INF, FRAC_PI_2 * k);
        check(&format!("sin({l}*x)*cos({k}*x)/x"), 0.0, INF, FRAC_PI_2);
        check(&format!("cos({k}*x)*cos({l}*x)/(1 + x^2)"), 0.0, INF, PI / 4.0 * ((-k - l).exp() + (k - l).exp()));
        check(&format!("(sin(x) + {k}*sin({slow:e}*x))/x"), 0.0, INF, FRAC_PI_2 * (1.0 + k));
    }

    #[test]
    fn nearly_divergent(gap in scale(-15.0, -1.0), low in scale(-22.0, 0.0), far in scale(20.0, 290.0)) {
        let (p, q) = (1.0 - gap, 1.0 + gap);
        check(&format!("x^(-{p})*exp(-x)"), 0.0, INF, tgamma(1.0 - p));
        check(&format!("1 + {low:e}*(1 - x)^(-{p})"), 0.0, 1.0, 1.0 + low / (1.0 - p));
        check(&format!("sin(x)/x + {low:e}*(1 + x)^(-{q})"), 0.0, INF, FRAC_PI_2 + low / (q - 1.0));
        check(&format!("1/(x*ln(x)^{q})"), E, INF, 1.0 / (q - 1.0));
        check(&format!("1/(1 + x)/(1 + x/{far:e})"), 0.0, INF, far.ln());
        check(&format!("exp(-x) + exp(-(10*(x/{far:e} - 1))^2)"), 0.0, INF, 1.0 + far / 10.0 * PI.sqrt());
    }

    #[test]
    fn beyond_the_floats(n in 100.0..900.0f64, m in 100.0..900.0f64, edge in 690.0..760.0f64) {
        let beta = (lgamma(n + 1.0) + lgamma(m + 1.0) - lgamma(n + m + 2.0)).exp();
        if beta < 1e-305 {
            check(&format!("x^{n}*(1 - x)^{m}"), 0.0, 1.0, beta);
        }
        check(&format!("x^{}*exp(-x)", n / 4.0), 0.0, INF, tgamma(n / 4.0 + 1.0));
        check("exp(-x)", edge, INF, (-edge).exp());
        check("exp(x)", 0.0, edge, edge.exp());
        check_over(&format!("exp(-{edge} - x)"), "x 0 inf, y 0 1", (-edge).exp());
    }

    #[test]
    fn cancellation(k in scale(-30.0, 30.0), small in scale(-12.0, -6.0)) {
        check(&format!("x^3/(exp({k:e}*x) - 1)"), 0.0, INF, (PI / k).powi(4) / 15.0);
        check(&format!("(1 - cos({k:e}*x))/x^2"), 0.0, INF, FRAC_PI_2 * k);
        check(&format!("exp(-x) + ln(1 + {k:e}*x^2)/x^2"), 0.0, INF, 1.0 + PI * k.sqrt());
        check(&format!("ln(1 + {k:e}/x^2)"), 0.0, INF, PI * k.sqrt());
        check(&format!("exp({small:e}*x) - 1"), 0.0, 1.0, small / 2.0 + small * small / 6.0);
        check_over(&format!("1 + (1 - cos({small:e}*x))/{small:e}^2"), SQUARE, 7.0 / 6.0);
    }

    #[test]
    fn ridges_shells_and_peaks(k in scale(3.0, 12.0), mass in scale(-5.0, 1.0), at in 0.2..0.8f64) {
        let (height, across) = (mass * k, mass * PI.sqrt());
        check_over(&format!("1 + {height}*exp(-({k}*(x - y))^2)"), SQUARE, 1.0 + across - mass / k);
        check_over(&format!("10*y + exp(-({k}*(x - {at}))^2)"), SQUARE, 5.0 + PI.sqrt() / k);
        check_over(&format!("ln(y) + {height}*max(0, 1 - {k}*abs(x - {at}))"), SQUARE, mass - 1.0);
        check_over(&format!("exp(-x^2 - y^2) + {height}*exp(-({k}*(x^2 + y^2 - 1))^2)"), PLANE, PI * (1.0 + across));
        let peak = format!("1 + {height}*{k}*exp(-{k}^2*((x - {at})^2 + (y - 0.6)^2))");
        check_over(&peak, "x 0 1, y 0 1, z 0 1", 1.0 + PI * mass);
    }

    #[test]
    fn far_peaks_and_weak_poles(far in scale(1.0, 20.0), low in scale(-10.0, 0.0), gap in scale(-5.0, -0.3)) {
        let (p, q) = (1.0 - gap, 1.0 + gap);
        check_over(&format!("exp(-x^2 - y^2) + {low}*exp(-(x - {far})^2 - y^2)"), PLANE, PI * (1.0 + low));
        check_over(&format!("10*y + {low}*x^(-{p})"), SQUARE, 5.0 + low / gap);
        check_over(&format!("1 + {low}*abs(x - y)^(-{p})"), SQUARE, 1.0 + 2.0 * low / (gap * q));
        check_over(&format!("exp(-x^2 - y^2) + {low}*(1 + x^2 + y^2)^(-{q})"), PLANE, PI * (1.0 + low / gap));
    }
}
