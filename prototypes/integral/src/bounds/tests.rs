//! Bounds hold for random formulas: on their values, and on the error of Gauss's rule.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::{
    Formula, Integral, Rule,
    kernel::{Kernel, Pace},
};

const UNARY: [&str; 30] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "ln", "log10",
    "log2", "sqrt", "cbrt", "abs", "floor", "ceil", "sign", "erf", "expm1", "log1p", "asinh",
    "acosh", "atanh", "erfc", "gamma", "lgamma", "ellipk", "ellipe",
];

pub(crate) fn formulas() -> impl Strategy<Value = Formula> {
    let leaf =
        prop_oneof![3 => Just("x".to_owned()), 1 => (-4.0..4.0f64).prop_map(|c| format!("({c})"))];
    let text = leaf.prop_recursive(4, 12, 3, |inner| {
        let of = |names: &'static [&'static str]| prop::sample::select(names);
        let (a, b, c) = (inner.clone(), inner.clone(), inner);
        prop_oneof![
            4 => (of(&UNARY), a.clone()).prop_map(|(f, a)| format!("{f}({a})")),
            4 => (a.clone(), of(&["+", "-", "*", "/", "^", "<", "=="]), b.clone()).prop_map(|(a, op, b)| format!("({a}){op}({b})")),
            1 => (of(&["atan2", "min", "max", "beta"]), a.clone(), b.clone()).prop_map(|(f, a, b)| format!("{f}({a}, {b})")),
            1 => (of(&["j", "y", "i", "k"]), of(&["0", "1", "-3", "0.3", "2.5", "-1.7"]), a.clone()).prop_map(|(kind, order, a)| format!("bessel{kind}({order}, {a})")),
            1 => (a.clone(), -4..10).prop_map(|(a, n)| format!("({a})^({n})")),
            1 => (a, b, c).prop_map(|(a, b, c)| format!("if(({a}) < 0.5, {b}, {c})")),
        ]
    });
    text.prop_map(|text| text.parse().unwrap())
}

fn bounds_of(formula: &Formula) -> Bounds {
    let mut graph = Graph::default();
    let x = graph.variable(0);
    let root = graph.add(formula.expression(), &[x]);
    Bounds::new(&graph, root)
}

pub(crate) fn seeded() -> Config {
    Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_value_is_within_its_bounds(formula in formulas(), low in -4.0..4.0, width in 0.0..2f64) {
        let range = Interval::new(low, low + width.powi(3));
        let values = bounds_of(&formula).over(&[range]);
        // The kernel folds constant powers as the bounds do, and `Formula::at` does not.
        let mut kernel = Kernel::new(&formula);
        for step in 0..16 {
            kernel.points()[0] = low + range.width() * f64::from(step) / 16.0;
            let value = kernel.values(1, &mut Pace::new(&mut |_| true)).unwrap()[0];
            prop_assert!(!value.is_finite() || values.padded(8).contains(value), "{formula}: {value} {values:?}");
        }
    }

    /// Four points have a far weaker bound than 32, which rounding does not hide.
    #[test]
    fn a_disc_bounds_the_error_of_gausss_rule(formula in formulas(), from in -4.0..4.0, width in 0.01..1f64) {
        let (values, disc) = bounds_of(&formula).around(Interval::new(from, from + width));
        let sum = |depth| {
            let (formula, to) = (formula.to_string(), from + width);
            Integral { formula, from, to, rule: Rule::Gauss, depth, tasks: 1, part: None }.compute(&mut |_| true)
        };
        if let (Ok(rough), Ok(fine), true) = (sum(2), sum(12), values.is_bounded()) {
            let gain = 32.0 / 15.0 * 2.618f64.powi(-6) / (2.618 * 2.618 - 1.0);
            let bound = (gain * disc.radius + 2.0 * disc.slack + 1e-12 * values.magnitude()) * width;
            prop_assert!((rough.value - fine.value).abs() <= bound + 1e-14, "{formula}: {disc:?}");
        }
    }
}
