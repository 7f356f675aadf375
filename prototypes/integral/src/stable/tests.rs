//! A rewritten formula equals the written one, and is bounded as truly.

use proptest::{prelude::*, sample::select};

use super::Stable;
use crate::{
    Formula,
    bounds::{Bounds, Interval, tests::seeded},
    expression::Expression,
    kernel::Graph,
};

/// Formulas that are made of what the rewriting looks for.
fn formulas() -> impl Strategy<Value = Formula> {
    const SHAPES: &[&str] = &[
        "A + B",
        "A - B",
        "A*B",
        "A/B",
        "-A",
        "A - 1",
        "1 - A",
        "1 + A",
        "2 - A",
        "A/3",
        "exp(A)",
        "cos(A)",
        "sin(A)",
        "cosh(A)",
        "sinh(A)",
        "tanh(A)",
        "erf(A)",
        "erfc(A)",
        "expm1(A)",
        "pi/2 - atan(A)",
        "ln(A)",
        "log1p(A)",
        "log10(A)",
        "sqrt(A)",
        "cbrt(A)",
        "abs(A)",
        "A^2",
        "A^-1.5",
        "A^9",
        "A^-12",
        "A^B",
        "2^A",
        "A^2 - 4*A + 4",
        "sqrt(A^2 + 1) - A",
        "gamma(A)",
        "beta(A, B)",
        "besseli(1, A)",
        "besseli(-0.5, A)",
        "besselk(2.5, A)",
        "ellipk(A)",
        "A*1e-230*B*1e230",
        "A*exp(-300)*exp(301 + B)",
    ];
    let text = select(&["x", "x", "x", "1", "0.3"][..]).prop_map(String::from).prop_recursive(
        4,
        10,
        2,
        |part| {
            (select(SHAPES), part.clone(), part).prop_map(|(shape, a, b)| {
                shape.replace('A', &format!("({a})")).replace('B', &format!("({b})"))
            })
        },
    );
    text.prop_map(|text| text.parse().unwrap())
}

fn bounds(expression: &Expression) -> Bounds {
    let mut graph = Graph::default();
    let x = graph.variable(0);
    let root = graph.add(expression, &[x]);
    Bounds::new(&graph, root)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_bounds_of_a_range_hold_the_written_values(
        formula in formulas(),
        (low, width) in (-1.5..1.5f64, 0.0..1.5f64),
    ) {
        let range = Interval::new(low.powi(5), low.powi(5) + width.powi(9));
        let mut stable = bounds(&Stable::of(formula.expression()).expression);
        let (mut plain, whole) = (Bounds::of_nodes(formula.expression().nodes()), stable.over(&[range]));
        for step in 0..=8 {
            let x = [Interval::point(range.low + range.width() * f64::from(step) / 8.0)];
            let written = plain.over(&x);
            if written.is_bounded() && !written.has_pole && written.width() < 1e-3 * written.magnitude() {
                let margin = 1e-11 * written.magnitude();
                for values in [whole, stable.over(&x)] {
                    let meets = values.low <= written.high + margin && written.low <= values.high + margin;
                    prop_assert!(meets, "{formula} at {x:?}: {written:?} {values:?}");
                }
            }
        }
    }
}
