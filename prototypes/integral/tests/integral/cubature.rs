//! An integral over several variables is within its error.

use std::f64::consts::PI;

use taskgrove_integral::{Answer, Axis, Cubature, Problem, Sampling, Tolerance};

use crate::{rows, solve};

/// `over` is as in `x 0 1, y 0 x`.
pub fn cubature(formula: &str, over: &str) -> Cubature {
    let axis = |axis: &str| {
        let [name, from, to] =
            [0, 1, 2].map(|word| axis.split_whitespace().nth(word).expect("three words").into());
        Axis { name, from, to }
    };
    Cubature {
        formula: formula.into(),
        over: over.split(',').map(axis).collect(),
        sampling: Sampling::Sobol,
        seed: 0,
        tolerance: Cubature::default_tolerance(),
        depth: None,
        tasks: 8,
    }
}

#[track_caller]
fn check(integral: Cubature, exact: f64) -> Answer {
    let (tolerance, answer) = (integral.tolerance.relative, solve(Problem::Cubature(integral)));
    let (miss, error) =
        ((answer.value.expect("a value") - exact).abs(), answer.error.expect("an error"));
    assert_eq!(answer.converged, Some(true), "{answer:?}");
    assert!(miss <= error && error <= 1.01 * tolerance * exact.abs(), "{exact}: {answer:?}");
    answer
}

#[test]
fn genzs_families_are_within_their_errors() {
    for row in rows(include_str!("../data/integrals-multi.tsv")) {
        let name = |at: usize| match row[1].contains("x1") {
            true => format!("x{} 0 1", at + 1),
            false => format!("{} 0 1", ["x", "y", "z"][at]),
        };
        let over = (0..row[2].parse().unwrap()).map(name).collect::<Vec<_>>().join(",");
        let values = [0, 1].map(|seed| {
            check(Cubature { seed, ..cubature(row[1], &over) }, row[3].parse().unwrap()).value
        });
        assert_ne!(values[0], values[1]);
    }
}

#[test]
fn bounds_may_be_reversed_infinite_or_formulas() {
    check(cubature("r*θ", "r 2 0, θ 0 pi"), -PI * PI);
    check(cubature("exp(-u^2 - v^2)", "u -inf inf, v 0 inf"), PI / 2.0);
    check(cubature("exp(-u^2 + v)", "u inf -inf, v -inf 1"), -PI.sqrt() * 1f64.exp());
    check(cubature("x*y", "x 0 1, y 0 x"), 0.125);
}

#[test]
fn sixteen_variables_work() {
    let names: Vec<_> = (0..16).map(|at| format!("a{at}")).collect();
    check(
        cubature(&format!("({})^2", names.join(" + ")), &(names.join(" 0 1,") + " 0 1")),
        64.0 + 16.0 / 12.0,
    );
}

#[test]
fn random_points_need_many_more_than_sobols() {
    let tolerance = Tolerance { relative: 3e-4, ..Cubature::default_tolerance() };
    let evaluations = |sampling| {
        check(Cubature { sampling, tolerance, ..cubature("x*y", "x 0 1, y 0 1") }, 0.25).evaluations
    };
    assert!(evaluations(Sampling::MonteCarlo) >= 32 * evaluations(Sampling::Sobol));
}

#[test]
fn what_samples_cannot_settle_is_reported() {
    let tolerance = Tolerance { evaluations: 1 << 19, ..Cubature::default_tolerance() };
    for (formula, reason) in [
        ("1 + 1e12*exp(-1e12*((x - 0.3)^2 + (y - 0.6)^2))", "missed a peak near x = 0.3"),
        ("1/(x*y)", "much of a pole"),
        ("sqrt(x - y)", "not a number at x = "),
    ] {
        let answer =
            solve(Problem::Cubature(Cubature { tolerance, ..cubature(formula, "x 0 1, y 0 1") }));
        assert!(
            answer.reason.as_ref().is_some_and(|r| r.contains(reason)),
            "{formula}: {answer:?}"
        );
    }
}

#[test]
fn what_no_sample_reaches_is_not_left_out_in_silence() {
    let tolerance = Tolerance { evaluations: 1 << 22, ..Cubature::default_tolerance() };
    for (formula, over, exact) in [
        ("1 + 1e-4*x^-0.99", "x 0 1, y 0 1", 1.01),
        ("1 + 1e-6/(x*y)", "x 0 1, y 0 1", f64::INFINITY),
        ("1 + 0.001*abs(x - y)^-0.8", "x 0 1, y 0 1", 1.0 + 0.002 / (0.2 * 1.2)),
        ("exp(-x^2 - y^2) + exp(-(x - 1000)^2 - y^2)", "x -inf inf, y -inf inf", 2.0 * PI),
    ] {
        for seed in 0..4 {
            let integral = Cubature { tolerance, seed, ..cubature(formula, over) };
            let answer = solve(Problem::Cubature(integral));
            let is_right = |error| (answer.value.unwrap() - exact).abs() <= error;
            assert!(
                answer.converged == Some(false) || answer.error.is_some_and(is_right),
                "{formula}: {answer:?}"
            );
        }
    }
}

#[test]
fn bounds_that_are_loose_or_infinite_do_not_cause_a_miss() {
    check(cubature("x*(1 - x)*y*(1 - y)", "x 0 1, y 0 1"), 1.0 / 36.0);
    check(cubature("exp(-x^2 - x*y - y^2)", "x -inf inf, y -inf inf"), 2.0 * PI / 3f64.sqrt());
    check(cubature("x*y/(x^2 + y^2)", "x 0 1, y 0 1"), 2f64.ln() / 2.0);
    check(cubature("ln(abs(x - y))", "x 0 1, y 0 1"), -1.5);
    check(cubature("0*x*y", "x 0 1, y 0 1"), 0.0);
}

#[test]
fn the_error_at_a_fixed_depth_allows_for_a_ridge() {
    let ridge = cubature("1 + 1e7*exp(-(1e7*(x - y))^2)", "x 0 1, y 0 1");
    let answer = solve(Problem::Cubature(Cubature { depth: Some(16), ..ridge }));
    assert!((answer.value.unwrap() - 2.7724537509).abs() <= answer.error.unwrap(), "{answer:?}");
}

#[test]
fn a_mild_pole_still_converges() {
    let tolerance = Tolerance { relative: 1e-3, ..Cubature::default_tolerance() };
    check(Cubature { tolerance, ..cubature("1/(1 - x*y)", "x 0 1, y 0 1") }, PI * PI / 6.0);
    check(
        Cubature { tolerance, ..cubature("1/sqrt(x^2 + y^2)", "x 0 1, y 0 1") },
        2.0 * 1f64.asinh(),
    );
    check(cubature("ln(x*y)", "x 0 1, y 0 1"), -2.0);
}
