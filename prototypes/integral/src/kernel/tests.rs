//! Checks single values: their accuracy, and that no width, neighbour or optimisation moves them.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::{Kernel, Pace, VectorWidth};
use crate::maths::BLOCK;

type Reference = fn(f64) -> f64;

/// The platform's maths library, which shares no code with ours.
const REFERENCES: &[(&str, Reference)] = &[
    ("sin(x)", f64::sin),
    ("cos(x)", f64::cos),
    ("tan(x)", f64::tan),
    ("asin(x)", f64::asin),
    ("acos(x)", f64::acos),
    ("atan(x)", f64::atan),
    ("atan2(x, -3)", |x| x.atan2(-3.0)),
    ("sinh(x)", f64::sinh),
    ("cosh(x)", f64::cosh),
    ("tanh(x)", f64::tanh),
    ("exp(x)", f64::exp),
    ("ln(x)", f64::ln),
    ("log2(x)", f64::log2),
    ("log10(x)", f64::log10),
    ("sqrt(x)", f64::sqrt),
    ("cbrt(x)", f64::cbrt),
    ("floor(x)", f64::floor),
    ("ceil(x)", f64::ceil),
    ("abs(x)", f64::abs),
    ("x^0", |_| 1.0),
    ("x^3", |x| x.powf(3.0)),
    ("x^4", |x| x.powf(4.0)),
    ("x^5", |x| x.powf(5.0)),
    ("x^63", |x| x.powf(63.0)),
    ("x^-1", |x| x.powf(-1.0)),
    ("x^-2", |x| x.powf(-2.0)),
    ("x^-31", |x| x.powf(-31.0)),
    ("x^1.7", |x| x.powf(1.7)),
];

const SPECIAL: &[f64] =
    &[0.0, -0.0, 1.0, -1.0, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

fn values_with(width: VectorWidth, formula: &str, points: &[f64]) -> Vec<f64> {
    let mut kernel = Kernel::new(&formula.parse().unwrap());
    let mut values = Vec::new();
    for block in points.chunks(BLOCK) {
        kernel.points()[..block.len()].copy_from_slice(block);
        width.run(
            #[inline(always)]
            || {
                values
                    .extend(kernel.evaluate(block.len(), &mut Pace::new(&mut |_| true)).unwrap().1)
            },
        );
    }
    values
}

fn values(formula: &str, points: &[f64]) -> Vec<f64> {
    values_with(VectorWidth::widest(), formula, points)
}

/// All NaNs count as one, since none ever reaches a result.
fn bits(values: &[f64]) -> Vec<Option<u64>> {
    values.iter().map(|value| (!value.is_nan()).then_some(value.to_bits())).collect()
}

/// Scattered points of every kind, or close ones as a rule places them.
fn points() -> impl Strategy<Value = Vec<f64>> {
    let point = prop_oneof![
        -2.0..2.0,
        -750.0..750.0,
        -1e8..1e8,
        (1..50_000_000).prop_map(|turns| f64::from(turns) * std::f64::consts::FRAC_PI_2),
        any::<u64>().prop_map(f64::from_bits),
        select(SPECIAL),
    ];
    let run = (point.clone(), 1..BLOCK as u32)
        .prop_map(|(start, count)| (0..count).map(|i| start + f64::from(i) * 1e-3).collect());
    let with_stray = (run.clone(), point.clone()).prop_map(|(mut run, stray): (Vec<f64>, _)| {
        run.insert(run.len() / 2, stray);
        run
    });
    prop_oneof![prop::collection::vec(point, 1..BLOCK), run, with_stray]
}

/// Formulas that repeat their parts, and whose powers are not rewritten.
fn formulas() -> impl Strategy<Value = String> {
    const SHAPES: &[&str] = &[
        "A + B",
        "A - B",
        "A*B",
        "A/B",
        "-A",
        "-A/3",
        "A*A - B/A",
        "sin(A)*cos(A)",
        "exp(A)",
        "ln(A)",
        "tanh(A)",
        "min(A, B)",
        "max(A, B)",
        "A < B",
        "A != B",
        "sign(A)",
        "if(A, B, A + B)",
    ];
    select(&["x", "x", "0", "2", "0.3"][..]).prop_map(String::from).prop_recursive(
        3,
        12,
        2,
        |part| {
            (select(SHAPES), part.clone(), part).prop_map(|(shape, a, b)| {
                shape.replace('A', &format!("({a})")).replace('B', &format!("({b})"))
            })
        },
    )
}

#[test]
fn functions_are_within_2_ulp_of_mpmath() {
    for row in include_str!("../../tests/data/accuracy.tsv").lines() {
        let fields: Vec<&str> = row.split('\t').collect();
        let [x, nearest, offset] = [1, 2, 3].map(|index| fields[index].parse::<f64>().unwrap());
        let ulp = nearest.abs().next_up() - nearest.abs();
        let error = (values(fields[0], &[x])[0] - nearest) / ulp - offset;
        assert!(error.abs() <= 2.0, "{row}: off by {error} ULP");
    }
}

#[test]
fn undefined_values_are_not_hidden() {
    for formula in [
        "min(x, 1)",
        "min(1, x)",
        "max(x, 1)",
        "max(1, x)",
        "sign(x)",
        "x < 1",
        "1 != x",
        "if(x, 1, 2)",
    ] {
        assert!(values(formula, &[f64::NAN])[0].is_nan(), "{formula}");
    }
}

#[test]
fn steps_and_comparisons_are_exact() {
    let check =
        |formula, expected: [f64; 3]| assert_eq!(values(formula, &[-2.0, 0.0, 3.0]), expected);
    check("sign(x)", [-1.0, 0.0, 1.0]);
    check("min(x, 1, 2)", [-2.0, 0.0, 1.0]);
    check("max(x, 1)", [1.0, 1.0, 3.0]);
    check("x < 0", [1.0, 0.0, 0.0]);
    check("x <= 0", [1.0, 1.0, 0.0]);
    check("x > 0", [0.0, 0.0, 1.0]);
    check("x >= 0", [0.0, 1.0, 1.0]);
    check("x == 0", [0.0, 1.0, 0.0]);
    check("x != 0", [1.0, 0.0, 1.0]);
    check("if(x, 6/x, 7)", [-3.0, 7.0, 2.0]);
}

#[test]
fn constants_fold_and_repeats_are_shared() {
    let steps = |formula: &str| Kernel::new(&formula.parse().unwrap()).steps.len();
    assert_eq!(steps("sqrt(2*pi)*x"), 1);
    assert_eq!(steps("sin(x)^2 + sin(x)*sin(x)"), 3);
    assert_eq!(steps("if(1 < 2, x, tan(x))"), 0);
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    /// The reference errs too, so this allows one step more than the promise.
    #[test]
    fn functions_agree_with_the_platform(points in points()) {
        for (formula, reference) in REFERENCES {
            for (&x, value) in points.iter().zip(values(formula, &points)) {
                let expected = reference(x);
                let agrees = value.to_bits().abs_diff(expected.to_bits()) <= 3;
                let both_undefined = value.is_nan() && expected.is_nan();
                prop_assert!(agrees || both_undefined, "{formula} at {x:e}: {value:e}");
            }
        }
    }

    #[test]
    fn a_value_depends_on_neither_width_nor_neighbours(points in points()) {
        for (formula, _) in REFERENCES {
            let mut kernel = Kernel::new(&formula.parse().unwrap());
            let alone: Vec<f64> = points.iter().map(|&x| {
                kernel.points()[0] = x;
                kernel.evaluate(1, &mut Pace::new(&mut |_| true)).unwrap().1[0]
            }).collect();
            for width in VectorWidth::available() {
                let together = values_with(width, formula, &points);
                prop_assert_eq!(bits(&together), bits(&alone), "{} with {}", formula, width);
            }
        }
    }

    #[test]
    fn compiling_changes_no_value(formula in formulas(), points in points()) {
        let walk = |x: &f64| formula.parse::<crate::Formula>().unwrap().expression().at(*x);
        let points = &points[..points.len().min(24)];
        let walked: Vec<f64> = points.iter().map(walk).collect();
        for width in VectorWidth::available() {
            prop_assert_eq!(bits(&values_with(width, &formula, points)), bits(&walked));
        }
    }
}
