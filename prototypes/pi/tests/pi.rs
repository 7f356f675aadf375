//! The estimate is right, and does not depend on how the work was cut or interrupted.

use std::f64::consts::PI;

use taskgrove_pi::{Pi, Sampling};
use taskgrove_sdk::{Function, Local, Prototype, Result, serve};

fn sampling(samples: u64) -> Sampling {
    Sampling { samples, seed: 1, first: 0 }
}

fn reply(function: Function, input: &str) -> String {
    String::from_utf8_lossy(&serve::<Pi>(function, input.as_bytes(), 0, &mut Local::default())[1..])
        .into_owned()
}

/// The counts come from a sequential SplitMix64 in Python's unbounded integers.
#[test]
fn hits_match_another_implementation() {
    let expected = r#"{"estimate":3.14018,"hits":785045,"samples":1000000}"#;
    assert_eq!(reply(Function::Compute, r#"{"samples":1e6}"#), expected);
    let expected = r#"{"estimate":3.128,"hits":782,"samples":1000}"#;
    assert_eq!(reply(Function::Compute, r#"{"samples":1000,"seed":7}"#), expected);
}

#[test]
fn cutting_changes_nothing() -> Result<()> {
    let (job, mut local) = (sampling(140_000_001), Local::default());
    let cut = local.run::<Pi>(job)?;
    assert_eq!(local.tasks, 3);
    assert_eq!(cut, Pi::compute(job, &mut local.context())?);
    // One point's standard deviation is 1.64, so this allows about four of the mean's.
    assert!((cut.estimate - PI).abs() < 6e-4);
    Ok(())
}

#[test]
fn a_resumed_task_does_only_the_rest() -> Result<()> {
    let mut first = Local::default();
    let whole = first.run::<Pi>(sampling(10_000_000))?;
    let mut second = Local::default();
    second.resume_from = first.checkpoints.pop();
    assert_eq!(second.run::<Pi>(sampling(10_000_000))?, whole);
    assert!(second.progress[0] > 0.8);
    Ok(())
}

#[test]
fn the_children_of_a_huge_job_cover_it_exactly() -> Result<()> {
    let samples = (1 << 53) - 5;
    let split = Pi::divide(sampling(samples), &mut Local::default().context())?.unwrap();
    let mut next = 0;
    for child in &split.children {
        assert_eq!((child.input.first, child.is_leaf), (next, false));
        next += child.input.samples;
    }
    assert_eq!(next, samples);
    Ok(())
}

#[test]
fn bad_inputs_are_explained() {
    for (input, words) in [
        ("5", r#"such as {"samples""#),
        ("{}", "missing field `samples`"),
        (r#"{"samples":0}"#, "ask for 1 to"),
        (r#"{"samples":1e30}"#, "ask for 1 to"),
        (r#"{"samples":-1}"#, "whole number"),
        (r#"{"samples":1.5}"#, "whole number"),
        (r#"{"samples":1,"sead":2}"#, "unknown field `sead`"),
    ] {
        let error = reply(Function::Divide, input);
        assert!(error.contains(words), "{error}");
    }
}
