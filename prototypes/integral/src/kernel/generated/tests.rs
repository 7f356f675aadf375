//! Checks that generated code gives the interpreter's bits, and its errors.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::Generated;
use crate::{Integral, Rule, VectorWidth};

const SHAPES: &[&str] = &[
    "A + B", "A - B", "A*B", "A/B", "-A", "2*A", "A/4", "A/7", "3/A", "1 - A", "abs(A)", "sqrt(A)",
    "A^2", "A^3", "A^5", "A^7", "A^8",
];

/// Ranges whose powers are ordinary, overflow or underflow. The last has a pole of `1/x` inside.
const RANGES: &[(f64, f64)] =
    &[(0.3, 1.7), (1e3, 1.0), (-9.0, -0.1), (1e70, 1e90), (1e-90, 1e-70), (-1.0, 1.0)];

fn formulas() -> impl Strategy<Value = String> {
    select(&["x", "x", "x", "0.3"][..]).prop_map(String::from).prop_recursive(4, 12, 2, |part| {
        (select(SHAPES), part.clone(), part).prop_map(|(shape, a, b)| {
            shape.replace('A', &format!("({a})")).replace('B', &format!("({b})"))
        })
    })
}

#[test]
fn only_short_arithmetic_is_generated() {
    let long = Vec::from_iter((1..200).map(|n| format!("{n}/x"))).join("+");
    for width in VectorWidth::available().skip(1) {
        let is_generated = |formula| Generated::cached(formula, width).is_some();
        assert!(is_generated("3*x^5 - 2*x^4 + x^3/7 - 5*x^2 + 4*x - 1"));
        assert!(is_generated("sqrt(1 + x^7)/abs(x - 2)"));
        assert!(!is_generated("x*sin(x)"));
        assert!(!is_generated(&long));
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(500)
    })]

    /// A sum keeps about 104 bits, so the last bit of any one value shows.
    #[test]
    fn generated_code_changes_no_sum(
        formula in formulas(),
        (from, to) in select(RANGES),
        rule in select(&[Rule::Midpoint, Rule::Simpson, Rule::Gauss][..]),
        task in 0..3u64,
    ) {
        let part = Some(task..task + 1);
        let job = Integral { formula, from, to, rule, depth: 18, tasks: 3, part };
        // As text, since an error may hold a NaN. The narrowest width is always interpreted.
        let outcome = |width| format!("{:?}", job.compute_with(width, &mut |_| true));
        let outcomes = Vec::from_iter(VectorWidth::available().map(outcome));
        prop_assert!(outcomes.iter().all(|it| *it == outcomes[0]), "{outcomes:#?}");
    }
}
