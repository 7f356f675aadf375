//! Families of the integrals that scientists meet, with parameters over many orders of magnitude.
//! A wrong value fails at once. Misses are counted, and must be few.

use std::{
    cell::Cell,
    f64::consts::{FRAC_PI_2, PI},
};

use libm::{erf, erfc, expm1, log1p, tgamma};
use proptest::{
    prelude::*,
    test_runner::{Config, TestRunner},
};
use taskgrove_integral::{Adaptive, Answer, Complex, Formula, Problem};

use crate::{adaptive, families::scale, multiple::multiple, seeded, solve};

const INF: f64 = f64::INFINITY;

/// How many draws each family has.
const DRAWS: u32 = 12;

/// An integral, with its real and imaginary parts.
type Case = (Problem, [f64; 2]);

fn line(formula: String, from: f64, to: f64, exact: f64) -> Case {
    (Problem::Adaptive(adaptive(&formula, from, to)), [exact, 0.0])
}

fn principal(formula: String, from: f64, to: f64, exact: f64) -> Case {
    let integral = Adaptive { principal_value: true, ..adaptive(&formula, from, to) };
    (Problem::Adaptive(integral), [exact, 0.0])
}

fn complex(formula: String, from: f64, to: f64, exact: [f64; 2]) -> Case {
    let parts =
        formula.parse::<Formula>().expect("it is well formed").parts().expect("it is complex");
    let parts = parts.map(|part| Problem::Adaptive(adaptive(&part, from, to)));
    (Problem::Complex(Complex { formula, parts }.into()), exact)
}

fn over(formula: String, region: &str, exact: f64) -> Case {
    (Problem::Multiple(multiple(&formula, region)), [exact, 0.0])
}

/// Solves the cases of each draw, of which no more than `most_misses` may lack ten digits.
#[track_caller]
fn check<S: Strategy>(most_misses: u32, parameters: S, cases: impl Fn(S::Value) -> Vec<Case>) {
    let misses = Cell::new(0);
    let mut runner = TestRunner::new(Config { max_shrink_iters: 0, ..seeded(DRAWS) });
    let outcome = runner.run(&parameters, |parameters| {
        for (problem, [real, imaginary]) in cases(parameters) {
            let answer @ Answer { value, error, .. } = solve(problem.clone());
            let size = real.hypot(imaginary);
            let off = value
                .map(|value| (value - real).hypot(answer.imaginary.unwrap_or(0.0) - imaginary));
            // The exact value has been rounded too, in a logarithm of up to 1,000.
            let is_honest = off.zip(error).is_none_or(|(off, error)| off <= error + 1e-12 * size);
            let says_diverges = answer.reason.as_ref().is_some_and(|it| it.contains("diverges"));
            prop_assert!(is_honest && !says_diverges, "{problem:?} is {real:e}, not {answer:?}");
            if answer.converged != Some(true) || error.is_none_or(|error| error > 2e-10 * size) {
                eprintln!("missed: {problem:?}: {answer:?}");
                misses.set(misses.get() + 1);
            }
        }
        Ok(())
    });
    assert!(outcome.is_ok(), "{outcome:?}");
    assert!(misses.get() <= most_misses, "{} were missed", misses.get());
}

#[test]
fn special_functions() {
    check(0, (scale(-12.0, 12.0), 0.0..12.0f64, 0.1..5.0f64), |(k, n, a)| {
        let moment = 2f64.powf(n + a - 2.0) * tgamma(a / 2.0) * tgamma(n + a / 2.0) / k.powf(n + a);
        let laplace = (a.hypot(1.0) + a).powf(-n) / a.hypot(1.0) / k;
        vec![
            line(format!("besselj({n}, {k:e}*x)*exp(-{a}*{k:e}*x)"), 0.0, INF, laplace),
            line(format!("x^({n} + {a} - 1)*besselk({n}, {k:e}*x)"), 0.0, INF, moment),
            line(
                format!("x^({a} - 1)*erfc({k:e}*x)"),
                0.0,
                INF,
                tgamma(a / 2.0 + 0.5) / (a * PI.sqrt() * k.powf(a)),
            ),
            line(format!("lgamma(x + {a})"), 0.0, 1.0, a * a.ln() - a + (2.0 * PI).ln() / 2.0),
            line(format!("ellipk(x/{k:e}) + ellipe(x/{k:e})"), 0.0, k, k * 10.0 / 3.0),
            line(
                format!("asinh({k:e}*x)/x^1.5"),
                0.0,
                INF,
                k.sqrt() * tgamma(0.25).powi(2) / PI.sqrt(),
            ),
        ]
    });
}

#[test]
fn steps_beyond_the_floats() {
    check(0, (scale(2.0, 3.7), scale(-7.0, -1.0), scale(-20.0, 20.0)), |(n, gap, k)| {
        let (rate, m) = (1.0 + gap, (n / 3.0).round());
        vec![
            line(format!("x^{n}*exp(-x)/gamma({n} + 1)"), 0.0, INF, 1.0),
            line(format!("x^(99 + {m})*(1 - x)^699/beta(100 + {m}, 700)"), 0.0, 1.0, 1.0),
            line(
                format!("cosh(x)/cosh({rate}*x)"),
                0.0,
                INF,
                FRAC_PI_2 / rate / (FRAC_PI_2 * (rate - 1.0) / rate).sin(),
            ),
            line(
                format!("besseli(0, x)*exp(-{rate}*x)"),
                0.0,
                INF,
                1.0 / ((rate - 1.0) * (rate + 1.0)).sqrt(),
            ),
            line(
                format!("x^2*exp(x/{k:e})/(exp(x/{k:e}) + 1)^2"),
                -INF,
                INF,
                PI * PI / 3.0 * k.powi(3),
            ),
            line("ln(1 + exp(x))".into(), -n, n, n * n / 2.0 + PI * PI / 6.0),
        ]
    });
}

#[test]
fn cancellation() {
    check(1, (scale(-30.0, 30.0), scale(-18.0, -9.0), 5.0..20.0f64), |(k, small, far)| {
        let peak = 2.0 * (1.0 / small.sqrt()).atan() / small.sqrt();
        vec![
            line(format!("x^3/(exp({k:e}*x) - 1)"), 0.0, INF, (PI / k).powi(4) / 15.0),
            line(format!("(1 - cos({k:e}*x))/x^2"), 0.0, INF, FRAC_PI_2 * k),
            line(format!("ln(1 + {k:e}/x^2)"), 0.0, INF, PI * k.sqrt()),
            line(format!("({k:e}*x - sin({k:e}*x))/x^3"), 0.0, INF, PI / 4.0 * k * k),
            line(
                format!("1 - sqrt(1 - {small:e}*x)"),
                0.0,
                1.0,
                small / 4.0 + small * small / 24.0,
            ),
            line(
                format!("(1 + {small:e}*x)^3.5 - 1"),
                0.0,
                1.0,
                1.75 * small + 35.0 / 24.0 * small * small,
            ),
            line(
                "(1 - erf(x))*exp(-x^2)".into(),
                far / 2.0,
                INF,
                PI.sqrt() / 4.0 * erfc(far / 2.0).powi(2),
            ),
            line("1 - tanh(x)".into(), far, INF, log1p((-2.0 * far).exp())),
            line(format!("1/(x^2 - 2*x + 1 + {small:e})"), 0.0, 2.0, peak),
        ]
    });
}

#[test]
fn slow_tails_and_strong_poles() {
    check(
        1,
        (scale(-6.0, 6.0), scale(-12.0, -2.0), scale(-100.0, -3.0), 0.0..6.0),
        |(k, gap, slow, n)| {
            let (l, p, q) = (k * (1.0 + gap), 1.0 - gap, 1.0 + gap);
            vec![
                line(format!("sin({k}*x)*sin({l}*x)/x^2"), 0.0, INF, FRAC_PI_2 * k),
                line(format!("(sin({k}*x) + sin({slow:e}*x))/x"), 0.0, INF, PI),
                line(format!("besselj({n}, {k}*x)"), 0.0, INF, 1.0 / k),
                line(format!("j0({k}*x)*sin({l}*x)/x"), 0.0, INF, FRAC_PI_2),
                line(format!("x^(-{p})*exp(-{k}*x)"), 0.0, INF, tgamma(1.0 - p) / k.powf(1.0 - p)),
                line(format!("(1 - x)^({gap:e} - 1)"), 0.0, 1.0, 1.0 / gap),
                line(format!("ln(x)/x^{q}"), 1.0, INF, (q - 1.0).powi(-2)),
            ]
        },
    );
}

#[test]
fn principal_values_and_complex_formulas() {
    check(0, (scale(-9.0, 9.0), 0.1..0.4f64, 1.5..9.0f64), |(c, p, a)| {
        let fresnel = (PI / (8.0 * c)).sqrt();
        vec![
            principal(format!("1/(x - {c})"), 0.0, c * (1.0 + a), a.ln()),
            principal(
                format!("x^({p} - 1)/({c} - x)"),
                0.0,
                INF,
                PI * c.powf(p - 1.0) / (PI * p).tan(),
            ),
            principal(format!("cos({p}*x)/({a}^2 - x^2)"), 0.0, INF, FRAC_PI_2 * (p * a).sin() / a),
            complex(format!("exp(i*{c}*x^2)"), 0.0, INF, [fresnel, fresnel]),
            complex(
                format!("exp(-({p} - {a}j)*{c}*x)"),
                0.0,
                INF,
                [p, a].map(|it| it / (p * p + a * a) / c),
            ),
            complex(
                format!("1/(x - {p} - {c}*i)"),
                0.0,
                1.0,
                [
                    log1p((1.0 - 2.0 * p) / (p * p + c * c)) / 2.0,
                    ((1.0 - p) / c).atan() + (p / c).atan(),
                ],
            ),
        ]
    });
}

#[test]
fn two_and_three_variables() {
    const SQUARE: &str = "x 0 1, y 0 1";
    const PLANE: &str = "x -inf inf, y -inf inf";
    check(1, (scale(2.0, 9.0), scale(-6.0, 6.0), 0.2..0.8f64), |(k, s, a)| {
        let ridge = PI.sqrt() * erf(k) + expm1(-k * k) / k;
        let ball = "x -1 1, y -sqrt(1-x^2) sqrt(1-x^2), z 0 1-x^2-y^2";
        vec![
            over(format!("1 + {k}*exp(-({k}*(x - y))^2)"), SQUARE, 1.0 + ridge),
            over(format!("exp(-({k}*(x^2 + y^2 - {a}))^2)"), SQUARE, PI * PI.sqrt() / 4.0 / k),
            over(
                format!("exp(-(x^2 - 2*{a}*x*y + y^2)/{s:e}^2)"),
                PLANE,
                PI * s * s / (1.0 - a * a).sqrt(),
            ),
            over("1/sqrt(x^2 + y^2)".into(), &format!("x 0 {s}, y 0 {s}"), 2.0 * s * 1f64.asinh()),
            over(format!("x^2 + y^2 < {a}"), "x -1 2, y -1 1", PI * a),
            over(format!("x^-{a}*exp(-y/{s:e})"), "x 0 1, y 0 inf", s / (1.0 - a)),
            over(format!("exp({a}*(x + y + z))"), "x 0 1, y 0 1, z 0 1", (expm1(a) / a).powi(3)),
            over(format!("{s:e}*z"), ball, s * PI / 6.0),
        ]
    });
}
