//! Checks single values: their accuracy, and that no width, neighbour or optimisation moves them.

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

use super::{Kernel, Pace, Step, VectorWidth};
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
    ("x^6", |x| x.powf(6.0)),
    ("x^7", |x| x.powf(7.0)),
    ("x^8", |x| x.powf(8.0)),
    ("x^63", |x| x.powf(63.0)),
    ("x^-1", |x| x.powf(-1.0)),
    ("x^-2", |x| x.powf(-2.0)),
    ("x^-31", |x| x.powf(-31.0)),
    ("x^1.7", |x| x.powf(1.7)),
    ("x^-7.9", |x| x.powf(-7.9)),
    ("x^20.5", |x| x.powf(20.5)),
    ("2^x", |x| 2f64.powf(x)),
    ("0.7^x", |x| 0.7f64.powf(x)),
    ("x^x", |x| x.powf(x)),
    // The standard library has none, and ours falls back on this one only for NaN.
    ("erf(x)", libm::erf),
];

const SPECIAL: &[f64] =
    &[0.0, -0.0, 1.0, -1.0, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

fn values_with(width: VectorWidth, formula: &str, points: &[f64]) -> Vec<f64> {
    values_in_blocks(width, formula, points, BLOCK)
}

fn values_in_blocks(width: VectorWidth, formula: &str, points: &[f64], length: usize) -> Vec<f64> {
    let mut kernel = Kernel::new(&formula.parse().unwrap());
    let mut values = Vec::new();
    for block in points.chunks(length) {
        kernel.points()[..block.len()].copy_from_slice(block);
        width.run(
            #[inline(always)]
            |width| {
                values.extend(
                    kernel.evaluate(block.len(), width, &mut Pace::new(&mut |_| true)).unwrap().1,
                )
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
    let spacing = select(&[1e-3, -1e-3, 1e-5, -1e-9][..]);
    let length = prop_oneof![1 => 1..BLOCK as u32, 4 => Just(BLOCK as u32)];
    let run = (point.clone(), length, spacing).prop_map(|(start, length, spacing)| {
        (0..length).map(|i| start + f64::from(i) * spacing).collect()
    });
    let with_stray = (run.clone(), point.clone(), any::<Index>()).prop_map(
        |(mut run, stray, place): (Vec<f64>, _, _)| {
            *place.get_mut(&mut run) = stray;
            run
        },
    );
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
        "3*A + B",
        "B - 3*A",
        "A - B*0.7 + 2",
        "2 - 3*A",
        "(A*B + 2)*B - 5",
        "A/4 + 3/B",
        "sqrt(abs(A))",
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
        4,
        16,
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
fn special_functions_are_as_close_to_mpmath_as_is_stated() {
    for row in include_str!("../../tests/data/special.tsv").lines() {
        let fields: Vec<&str> = row.split('\t').collect();
        let [x, truth, allowed] = [1, 2, 3].map(|index| fields[index].parse::<f64>().unwrap());
        for width in VectorWidth::available() {
            let value = values_with(width, fields[0], &[x])[0];
            assert!((value - truth).abs() <= allowed, "{row}: {value:e}");
        }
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
fn exact_results_come_out_exactly() {
    let check =
        |formula: &str, x, expected| assert_eq!(values(formula, &[x]), [expected], "{formula}");
    for n in 0..=22 {
        let power = 10u128.pow(n) as f64;
        check("10^x", n.into(), power);
        check("log10(x)", power, n.into());
    }
    for n in (1..1000).map(f64::from) {
        check("2^x", n, n.exp2());
        check("log2(x)", n.exp2(), n);
        check("cbrt(x)", -n * n * n, -n);
        check("x^1.5", n * n, n * n * n);
        check("x^5", n, n * n * n * n * n);
    }
    for formula in ["4*atan(x)", "2*asin(x)", "acos(-x)"] {
        check(formula, 1.0, std::f64::consts::PI);
    }
}

#[test]
fn constants_fold_repeats_are_shared_and_operations_join() {
    let check = |formula: &str, expected: &[usize]| {
        let operations = |step: &Step| match step {
            Step::Call(_) => 1,
            Step::Chain(links) => links.len(),
        };
        let kernel = Kernel::new(&formula.parse().unwrap());
        assert_eq!(kernel.steps.iter().map(operations).collect::<Vec<_>>(), expected, "{formula}");
    };
    check("sqrt(2*pi)*x", &[1]);
    check("sin(x)^2 + sin(x)*sin(x)", &[1, 2]);
    check("if(1 < 2, x, tan(x))", &[]);
    check("x^2 - 3*x + 1", &[2]);
    check("((2*x + 3)*x - 4)*x + 5", &[3]);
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
            let alone = values_in_blocks(VectorWidth::widest(), formula, &points, 1);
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
