//! What integrals come to, and how they fail.

use std::f64::consts::PI;

use proptest::{prelude::*, sample::select};
use taskgrove_integral::{BENCHMARK_FORMULA, Error, Integral, Rule, Sum, VectorWidth};

use crate::{RULES, integral, run, seeded};

#[track_caller]
fn check(integral: &Integral, expected: f64, tolerance: f64) {
    let value = run(integral).unwrap_or_else(|error| panic!("{error}")).value;
    assert!((value - expected).abs() <= tolerance * expected.abs(), "{integral:?} gave {value}");
}

#[test]
fn the_benchmark_has_its_known_value() {
    let benchmark =
        Integral { rule: Rule::Gauss, depth: 16, ..integral(BENCHMARK_FORMULA, 1.0, 1e3) };
    check(&benchmark, 32.24695547064377, 1e-14);
}

#[test]
fn each_rule_is_exact_up_to_its_degree_at_every_depth() {
    for depth in 0..12 {
        let gauss_degree = (2 << depth.min(3)) - 1;
        for (rule, degree) in RULES.into_iter().zip([1, 3, gauss_degree]) {
            let power = Integral { rule, depth, ..integral(&format!("x^{degree}"), 0.0, 1.0) };
            check(&power, 1.0 / f64::from(degree + 1), 2e-15);
        }
    }
}

#[test]
fn the_depth_sets_the_number_of_points() {
    // With n intervals, the midpoint rule is 1/(12n²) short and Simpson's is 2/(15n⁴) over.
    let coarse = |formula, rule| Integral { rule, depth: 3, ..integral(formula, 0.0, 1.0) };
    check(&coarse("x^2", Rule::Midpoint), 1.0 / 3.0 - 1.0 / (12.0 * 64.0), 1e-15);
    check(&coarse("x^4", Rule::Simpson), 0.2 + 2.0 / (15.0 * 4096.0), 1e-15);
}

#[test]
fn rounding_grows_with_neither_depth_nor_tasks() {
    for (depth, tasks) in [(24, 1), (18, 100_003)] {
        check(&Integral { depth, tasks, ..integral("0.1", 0.0, 1.0) }, 0.1, 0.0);
    }
}

#[test]
fn bounds_may_be_reversed_or_equal() {
    for rule in RULES {
        check(&Integral { rule, ..integral("sin(x)", PI, 0.0) }, -2.0, 1e-7);
        check(&Integral { rule, ..integral("1/x", 0.0, 0.0) }, 0.0, 0.0);
    }
}

#[test]
fn simpson_samples_the_bound_itself() {
    // -0.1 + (0.3 - -0.1) is above 0.3.
    let root = Integral { rule: Rule::Simpson, ..integral("sqrt(0.3 - x)", -0.1, 0.3) };
    check(&root, 0.4f64.powf(1.5) / 1.5, 1e-5);
}

#[test]
fn a_bad_sample_is_named() {
    let eighths = |formula| run(&Integral { depth: 2, ..integral(formula, 0.0, 1.0) }).unwrap_err();
    assert!(eighths("sqrt(0.5 - x)").to_string().contains("not a number at x = 0.625;"));
    assert!(eighths("1/(x - 0.375)").to_string().contains("infinite at x = 0.375;"));
}

#[test]
fn a_branch_not_taken_does_not_count() {
    check(&integral("if(x > 0, sqrt(x), 0)", -1.0, 1.0), 2.0 / 3.0, 1e-5);
}

#[test]
fn only_an_integral_that_is_too_large_overflows() {
    check(&integral("1e308", 0.0, 1.0), 1e308, 1e-15);
    for tasks in [1, 7] {
        assert_eq!(run(&Integral { tasks, ..integral("1e308", 0.0, 2.0) }), Err(Error::Overflow));
    }
}

#[test]
fn only_adjoining_sums_merge() {
    let [left, right] = [0.0, 1.0].map(|from| run(&integral("x", from, from + 1.0)).unwrap());
    assert_eq!(
        Sum::merge(&[left, right]).map(|sum| (sum.from, sum.to, sum.value)),
        Ok((0.0, 2.0, 2.0))
    );
    assert_eq!(Sum::merge(&[right, left]), Err(Error::NotAdjoining));
    assert_eq!(Sum::merge(&[]), Err(Error::NotAdjoining));
}

#[test]
fn an_endless_task_reports_progress_and_stops() {
    let mut fractions = Vec::new();
    let result = Integral { depth: 50, ..integral("x", 0.0, 1.0) }.compute(&mut |fraction| {
        fractions.push(fraction);
        fractions.len() < 3
    });
    assert_eq!(result, Err(Error::Stopped));
    assert!(matches!(fractions[..], [a, b, c] if 0.0 < a && a < b && b < c && c < 1.0));
}

#[test]
fn a_heavy_formula_stops_within_one_block() {
    let terms: Vec<_> = (1..200).map(|n| format!("atan2({n}, x)")).collect();
    let heavy = Integral { depth: 8, ..integral(&terms.join("+"), 0.0, 1.0) };
    assert_eq!(heavy.compute(&mut |_| false), Err(Error::Stopped));
}

#[test]
fn formulas_taking_turns_keep_their_own_values() {
    for n in (1..20).chain((1..20).rev()) {
        check(&integral(&format!("{n}*x"), 0.0, 2.0), f64::from(2 * n), 0.0);
    }
}

/// Nodes compare results by their bits, so a change here must come with a new protocol version.
#[test]
fn the_bits_are_the_same_on_every_machine() {
    let benchmark = Integral { depth: 16, ..integral(BENCHMARK_FORMULA, 1.0, 1e3) };
    assert_eq!(format!("{:x}", run(&benchmark).unwrap().value.to_bits()), "40401f9b70a81531");
}

/// Taking each value's last bits, rather than its first, lets no rounding hide in the sum.
#[test]
fn each_function_keeps_its_bits() {
    let check = |formula: &str, expected: f64| {
        let last_bits = format!("2^40*({formula}) - floor(2^40*({formula}))");
        let job = Integral { depth: 16, ..integral(&last_bits, 0.5, 3.0) };
        assert_eq!(run(&job).unwrap().value, expected, "{formula}");
    };
    check("tan(x)", 1.2480587023310363);
    check("atan(x)", 1.2519330950453877);
    check("asin(x/3)", 1.2501388799864799);
    check("acos(x/3)", 1.2474361938802758);
    check("sinh(x)", 1.254896824248135);
    check("cosh(x)", 1.24663719907403);
    check("tanh(x)", 1.248808978125453);
    check("log2(x)", 1.249746994424612);
    check("log10(x)", 1.251766074328735);
    check("cbrt(x)", 1.2506577791646123);
    check("erf(x)", 1.247930321842432);
    check("x^7", 1.178198838388198);
    check("x^1.7", 1.2509194272570312);
    check("x^x", 1.2508765840902925);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_width_gives_the_same_bits(
        rule in select(&RULES[..]),
        depth in 0..14u8,
        to in 0.1..1e4,
    ) {
        let job = Integral { rule, depth, ..integral(BENCHMARK_FORMULA, 1.0, to) };
        for width in VectorWidth::available() {
            prop_assert_eq!(job.compute_with(width, &mut |_| true), job.compute(&mut |_| true));
        }
    }

    /// This formula is noise: moving any point by one ULP changes the sum.
    #[test]
    fn the_points_do_not_depend_on_the_tasks(
        rule in select(&RULES[..]),
        depth in 0..12u8,
        tasks in 1..600u64,
    ) {
        let whole = Integral { rule, depth, tasks: 1, ..integral("2 + sin(1e17*x)", 0.3, 1.7) };
        check(&Integral { tasks, ..whole.clone() }, run(&whole).unwrap().value, 1e-15);
    }
}
