//! The integral gives the same bits as native code and in the sandbox.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use taskgrove_machine::builtin::INTEGRAL;
use taskgrove_protocol::{AttemptId, Body, JobId, Limits, Path, Resources};

use super::*;
use crate::compute::{Runner, RunnerMode, default_caps};

const UNARY: [&str; 20] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "ln", "log10",
    "log2", "sqrt", "cbrt", "abs", "floor", "ceil", "sign", "erf",
];

fn formula() -> impl Strategy<Value = String> {
    let leaf =
        prop_oneof![3 => Just("x".to_owned()), 1 => (0.0..9.0f64).prop_map(|c| c.to_string())];
    leaf.prop_recursive(4, 16, 3, |inner| {
        let of = |names: &'static [&'static str]| prop::sample::select(names);
        let (a, b, c) = (inner.clone(), inner.clone(), inner);
        prop_oneof![
            4 => (of(&UNARY), a.clone()).prop_map(|(f, a)| format!("{f}({a})")),
            3 => (a.clone(), of(&["+", "-", "*", "/", "^"]), b.clone()).prop_map(|(a, op, b)| format!("({a}){op}({b})")),
            1 => (of(&["atan2", "min", "max"]), a.clone(), b.clone()).prop_map(|(f, a, b)| format!("{f}({a}, {b})")),
            1 => (a.clone(), -4..7).prop_map(|(a, n)| format!("({a})^({n})")),
            1 => (a, b, c).prop_map(|(a, b, c)| format!("if({a} < 0.5, {b}, {c})")),
        ]
    })
}

/// A task of a fixed rule, of one shape of an adaptive integral, or of sampling.
fn leaf(formula: &str, rule: &str, to: f64) -> Value {
    let part = |origin: Option<f64>, shape| {
        let piece = json!({ "origin": origin, "shape": { rule: shape } });
        json!({ "part": { "formula": formula, "piece": piece, "allowance": 0, "quota": 8000 } })
    };
    let over = json!([{ "name": "x", "from": "0", "to": format!("{to:e}") }]);
    let (from, integral) = (to / 64.0, json!({ "formula": formula, "over": over }));
    match rule {
        "Span" => part(None, json!({ "from": from, "to": to, "tasks": 1 })),
        "Inward" => part(Some(to.floor()), json!(0.25)),
        "Outward" => part(None, json!(to + 1.0)),
        "sobol" => json!({ "draw": { "integral": integral, "points": { "start": 5, "end": 40 } } }),
        _ => json!({
            "formula": formula, "from": from, "to": to, "rule": rule, "depth": 9, "tasks": 1,
        }),
    }
}

#[test]
fn the_integral_is_the_same_natively_and_in_the_sandbox() {
    let blobs = Blobs::in_memory();
    let module = blobs.put(INTEGRAL.wasm()).unwrap();
    let [native, sandboxed] =
        [0; 2].map(|_| Runner::new(RunnerMode::Node, blobs.clone(), None, default_caps()));
    assert!(
        native.prototypes.is_native(module, &blobs),
        "the integral has changed; run `cargo xtask assets`"
    );
    sandboxed.prototypes.native.write().insert(module, false);

    let slot = Arc::new(Slot::new(100, Arc::default()));
    let with_value = std::cell::Cell::new(0);
    let rules = prop::sample::select(
        &["midpoint", "simpson", "gauss", "Span", "Inward", "Outward", "sobol"][..],
    );
    let cases = (formula(), rules, prop::sample::select(&[1e-310, 1.0, 700.0, 1e12][..]));
    let config = Config {
        cases: 1400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let same = |(formula, rule, to): (String, &str, f64)| {
        let input = leaf(&formula, rule, to);
        let task = Task {
            attempt: AttemptId(0),
            job: JobId(0),
            body: Body::Prototype(module.into()),
            call: Call::Compute(input.to_string().into_bytes().into()),
            salt: 0,
            limits: Limits::default(),
            checkpoint: None,
            is_batched: false,
            path: Path::root(),
            resources: Resources::one_core(),
            is_alone: false,
            is_part: false,
        };
        let outcome = native.run(&task, &slot).unwrap().outcome;
        with_value.update(|count| count + u32::from(matches!(outcome, Outcome::Output(_))));
        prop_assert_eq!(outcome, sandboxed.run(&task, &slot).unwrap().outcome);
        Ok(())
    };
    TestRunner::new(config).run(&cases, same).unwrap();
    assert!(with_value.get() > 1000, "most formulas should have a value to compare");
}
