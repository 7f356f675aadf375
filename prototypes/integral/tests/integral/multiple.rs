//! An integral over two or three variables has ten digits, or says what it has.

use std::f64::consts::FRAC_PI_2;

use proptest::{prelude::*, sample::select, test_runner::Config};
use taskgrove_integral::{Cubature, Multiple, Problem, Tolerance};

use crate::{cubature::cubature, fault, rows, seeded, solve};

/// `over` is as in `x 0 1, y 0 x`.
pub fn multiple(formula: &str, over: &str) -> Multiple {
    Multiple { tolerance: Multiple::default_tolerance(), sampled: cubature(formula, over) }
}

fn within(evaluations: u64, mut integral: Multiple) -> Problem {
    (integral.tolerance.evaluations, integral.sampled.tolerance.evaluations) =
        (evaluations, evaluations);
    Problem::Multiple(integral)
}

#[test]
fn regions_poles_jumps_and_ridges_get_ten_digits() {
    let check = |row: Vec<&str>| {
        let answer = solve(Problem::Multiple(multiple(row[0], row[1])));
        fault(&answer, row[2].parse().unwrap()).map(|fault| format!("{}: {fault}", row[0]))
    };
    let faults: Vec<_> = rows(include_str!("../data/multiple.tsv")).filter_map(check).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_narrow_bell_in_a_wide_cube_takes_under_four_million_evaluations() {
    let formula = "(x^2 + y^2 + z^2)*pi^(-3/2)*exp(-(x^2 + y^2 + z^2))";
    let answer = solve(within(1 << 22, multiple(formula, "x -100 100, y -100 100, z -100 100")));
    assert!(fault(&answer, 1.5).is_none() && answer.evaluations <= 1 << 22, "{answer:?}");
}

#[test]
fn what_has_no_integral_has_no_value() {
    for formula in ["1/(x*y)", "1 + 1e-20/x", "1/(x^2 + y^2)", "sqrt(x - y)", "ln(x - 0.001)"] {
        let answer = solve(within(1 << 22, multiple(formula, "x 0 1, y 0 1")));
        assert_eq!((answer.converged, answer.value), (Some(false), None), "{formula}");
    }
}

#[test]
fn what_boxes_miss_is_sampled() {
    let answer = solve(within(1 << 22, multiple("floor(x + y) + 30", "x 0 2, y 0 2")));
    assert!(answer.converged == Some(true) && answer.standard_error.is_some(), "{answer:?}");
    assert!((answer.value.unwrap() - 126.0).abs() <= answer.error.unwrap(), "{answer:?}");
}

/// The hyperbola leaves the disc close to its own pole. The area is found in polar coordinates.
#[test]
fn a_bounded_formula_has_a_value_wherever_its_jump_goes() {
    let answer =
        solve(Problem::Multiple(multiple("x*y < 0.03", "x -1 1, y -sqrt(1-x^2) sqrt(1-x^2)")));
    let angle = 0.06f64.asin() / 2.0;
    let area = FRAC_PI_2 + 2.0 * angle - 0.06 * angle.tan().ln();
    assert_eq!(answer.converged, Some(true), "{answer:?}");
    assert!((answer.value.unwrap() - area).abs() <= answer.error.unwrap(), "{answer:?}");
}

/// Bounded formulas whose jumps and kinks lie along curves of every kind that is solved for.
fn rough_formulas() -> impl Strategy<Value = String> {
    const CURVES: &[&str] = &[
        "x - A*y + B",
        "x^2 + A*y^2 - B",
        "x*y - B/4",
        "A*x^2 - y",
        "abs(x) + abs(y - B) - A",
        "sqrt(x^2 + y^2) - A",
        "exp(y) - x - A",
        "ln(y + 3) - A*x^2",
        "(y + 2)^1.5 - A - x",
        "B - x/(y + 3)",
        "x^2 + A*x*y + y^2 - B",
        "sin(3*x) - y/A",
        "x - B",
        "y^3 - x",
    ];
    const USES: &[&str] =
        &["(G < 0)", "abs(G)", "max(G, x*y)", "sqrt(abs(G))", "if(G >= 0, x, 2)", "sign(G)"];
    let part = (select(USES), select(CURVES), 0.3..1.9f64, 0.1..0.9f64).prop_map(
        |(shape, curve, a, b)| {
            shape.replace(
                'G',
                &curve.replace('A', &format!("{a:.3}")).replace('B', &format!("{b:.3}")),
            )
        },
    );
    (part.clone(), select(&["+", "*"][..]), part).prop_map(|(a, sign, b)| format!("{a}{sign}{b}"))
}

proptest! {
    #![proptest_config(Config { max_shrink_iters: 0, ..seeded(60) })]

    /// Sampling shares the kernel with boxes, and nothing of how they cut a region.
    #[test]
    fn boxes_agree_with_samples(
        formula in rough_formulas(),
        over in select(&["x -1 1, y -1 1", "x 1 -0.5, y 0 x", "x -1 1, y x^2-1 sqrt(1-x^2)"][..]),
    ) {
        let mut integral = multiple(&formula, over);
        integral.sampled.tolerance = Tolerance { relative: 0.5, absolute: 1.0, evaluations: 1 << 10 };
        integral.tolerance.evaluations = 1 << 21;
        let boxes = solve(Problem::Multiple(integral));
        let samples = solve(Problem::Cubature(Cubature { depth: Some(18), ..cubature(&formula, over) }));
        let (a, error) = boxes.value.zip(boxes.error).unwrap();
        // Sampling gives no value if every sample is 0.
        let (b, other) = samples.value.zip(samples.error).unwrap_or((0.0, 1e-5));
        prop_assert!((a - b).abs() <= error + 2.0 * other, "{boxes:?} {samples:?}");
    }
}
