//! An adaptive integral is right, or says that it is not.

use taskgrove_integral::{Adaptive, Answer, Problem, Tolerance};

use crate::{adaptive, fault, rows, solve};

fn answer(formula: &str, from: &str, to: &str) -> Answer {
    solve(Problem::Adaptive(adaptive(formula, from, to)))
}

/// The rows of a table that are not answered rightly.
fn faults(table: &str) -> Vec<String> {
    let check = |row: Vec<&str>| {
        let answer =
            solve(Problem::Adaptive(Adaptive { tasks: 128, ..adaptive(row[1], row[2], row[3]) }));
        let is_reported = answer.reason.as_ref().is_some_and(|reason| reason.contains("diverges"));
        let is_reported = is_reported && answer.value.is_none();
        let fault = match row[4] {
            "divergent" => (!is_reported).then(|| format!("{answer:?}")),
            exact => fault(&answer, exact.parse().expect("a value is a number")),
        };
        fault.map(|fault| format!("{} {} from {} to {}: {fault}", row[0], row[1], row[2], row[3]))
    };
    rows(table).filter_map(check).collect()
}

#[test]
fn the_published_batteries_are_all_right() {
    let faults = faults(include_str!("../data/integrals.tsv"));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn harder_integrals_of_each_kind_are_right() {
    let faults = faults(include_str!("../data/closed-forms.tsv"));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn integrals_from_science_are_right() {
    let faults = faults(include_str!("../data/science.tsv"));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn trouble_is_named_with_its_place() {
    for (formula, from, to, reason) in [
        ("1/abs(x - 0.4129)", "0", "1", "grows without bound near x = 0.4129"),
        ("tan(x)", "0", "2", "grows without bound near x = 1.5708"),
        ("1/x", "-inf", "-1", "does not settle as x goes to -inf"),
        ("sqrt(x)", "-1", "1", "not a number at x = -"),
        ("exp(x)", "0", "1000", "overflows at x = "),
        ("tan(x)", "0", "2", "with opposite signs on the two sides"),
        ("exp(-x)", "800", "inf", "too small for floats"),
        ("1e300", "0", "1e10", "too large for floats"),
        ("j0(x) - 1", "0", "1e-9", "cancel"),
        ("exp(-x) + 1e-200", "0", "inf", "diverges"),
        ("1/(x*ln(x))", "2", "inf", "diverges"),
        ("exp(x)/x", "1", "inf", "diverges"),
        ("sin(x)/x + 1e-6*cos(x)", "0", "inf", "diverge"),
        ("exp(-x^2)*cos(10*x)", "-inf", "inf", "rounding"),
    ] {
        let answer = answer(formula, from, to);
        assert_eq!(answer.converged, Some(false), "{formula}");
        assert!(answer.reason.as_ref().unwrap().contains(reason), "{formula}: {answer:?}");
    }
}

#[test]
fn a_formula_that_is_exactly_zero_has_no_error() {
    for formula in ["0*exp(-x)", "(1^2 - 1)*x", "max(0, x - 1)", "(x > 2)*sin(x)", "sin(0*x)"] {
        let Answer { value, error, converged, .. } = answer(formula, "0", "1");
        assert_eq!((value, error, converged), (Some(0.0), Some(0.0), Some(true)), "{formula}");
    }
}

#[test]
fn the_error_allows_for_the_rounding_of_a_bound() {
    let answer = answer("x", "1000000.1", "1000000.2");
    assert!((answer.value.unwrap() - 100000.015).abs() <= answer.error.unwrap(), "{answer:?}");
}

#[test]
fn the_evaluations_are_bounded_and_more_of_them_help() {
    let with = |evaluations| {
        let tolerance = Tolerance { evaluations, ..Adaptive::default_tolerance() };
        solve(Problem::Adaptive(Adaptive { tolerance, ..adaptive("sin(x)^2", 0, 1e6) }))
    };
    let (short, exact) = (with(100_000), 5e5 - 2e6f64.sin() / 4.0);
    assert!(short.converged == Some(false) && short.evaluations <= 110_000, "{short:?}");
    assert!((short.value.unwrap() - exact).abs() <= short.error.unwrap());
    assert_eq!(fault(&with(1 << 24), exact), None);
}

#[test]
fn an_absolute_tolerance_settles_what_cancels() {
    let tolerance = Tolerance { absolute: 1e-13, ..Adaptive::default_tolerance() };
    let integral = Adaptive { tolerance, ..adaptive("exp(-x^2)*cos(10*x)", "-inf", "inf") };
    let (answer, exact) =
        (solve(Problem::Adaptive(integral)), std::f64::consts::PI.sqrt() * (-25f64).exp());
    assert!(answer.converged == Some(true) && (answer.value.unwrap() - exact).abs() < 1e-13);
}

#[test]
fn a_break_resolves_a_peak_narrower_than_floats() {
    let integral = adaptive("1e-30/((x - 0.3)^2 + 1e-60)", 0, 1);
    assert_eq!(solve(Problem::Adaptive(integral.clone())).converged, Some(false));
    let answer = solve(Problem::Adaptive(Adaptive { breaks: vec![0.3], ..integral }));
    assert_eq!(fault(&answer, std::f64::consts::PI), None);
}

#[test]
fn any_task_count_gives_the_value() {
    for tasks in [1, 3, 257, 3000] {
        let integral = Adaptive { tasks, ..adaptive("abs(sin(50*x)) + 1/sqrt(x)", 0, "pi") };
        assert_eq!(
            fault(&solve(Problem::Adaptive(integral)), 2.0 + 2.0 * std::f64::consts::PI.sqrt()),
            None
        );
    }
}

#[test]
fn what_changes_past_the_horizon_is_right_or_reported() {
    for (formula, exact) in [
        ("sin(x)*cos(0.999999*x)/x", std::f64::consts::FRAC_PI_2),
        ("sin(x)*sin(1.0001*x)/x^2", std::f64::consts::FRAC_PI_2),
        ("cos(x)/(1 + x^2) + exp(-(x - 1e17)^2/1e20)", 17724538509.633024),
        ("sin(x)/x + 1e-6*exp(-(x - 1e5)^2)", 1.5707980992487474),
        ("sin(x)/x + 1e-7*exp(-((x - 1e6)/1e4)^2)", 1.572568780645802),
        ("sin(x)^2/(x^2*(1 + (x/1e7)^2))", 1.5707962482550804),
        ("(x + 1)^-1.01*exp(-x/1e120)", 93.653376868367),
    ] {
        let answer = answer(formula, "0", "inf");
        assert!(
            answer.converged == Some(false) || fault(&answer, exact).is_none(),
            "{formula}: {answer:?}"
        );
    }
}
