//! The integral behind the SDK's interface.

use taskgrove_integral::{Adaptive, Integral, IntegralPrototype, Problem};
use taskgrove_sdk::{BlobName, Function, Halt, Host, Local, serve};

use crate::{adaptive, integral, solve};

/// A node that has cancelled the call.
struct Halting;

impl Host for Halting {
    fn log(&mut self, _: &str) -> Result<(), Halt> {
        Err(Halt)
    }

    fn progress(&mut self, _: f64) -> Result<(), Halt> {
        Err(Halt)
    }

    fn save_checkpoint(&mut self, _: &[u8]) -> Result<(), Halt> {
        Err(Halt)
    }

    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        Err(Halt)
    }

    fn write_blob(&mut self, _: &[u8]) -> Result<BlobName, Halt> {
        Err(Halt)
    }

    fn read_blob(&mut self, _: &BlobName, _: u64, _: &mut [u8]) -> Result<u64, Halt> {
        Err(Halt)
    }
}

#[test]
fn a_formula_and_its_bounds_are_enough() {
    let job: Integral = serde_json::from_str(r#"{"formula":"3x^2","from":0,"to":2}"#).unwrap();
    assert_eq!(job, Integral { depth: 20, tasks: 128, ..integral("3x^2", 0.0, 2.0) });
    assert!((solve(Problem::Fixed(job)).value.unwrap() - 8.0).abs() < 1e-11);
    let job = serde_json::from_str(r#"{"adaptive":{"formula":"3x^2","from":"0","to":"2"}}"#);
    assert!((solve(job.unwrap()).value.unwrap() - 8.0).abs() < 1e-14);
}

#[test]
fn a_bad_formula_fails_before_any_task() {
    let mut local = Local::default();
    assert!(local.run::<IntegralPrototype>(Problem::Fixed(integral("1/2x", 0.0, 1.0))).is_err());
    assert_eq!(local.tasks, 0);
}

#[test]
fn a_halt_stops_a_task_that_would_take_days() {
    for task in [
        r#"{"formula":"sin(x)","from":0,"to":1,"depth":50,"tasks":1}"#,
        r#"{"part":{"formula":"sin(x)","allowance":0,"quota":1000000000000,
            "piece":{"origin":null,"shape":{"Span":{"from":0,"to":1e12,"tasks":1}}}}}"#,
        r#"{"draw":{"integral":{"formula":"x","over":[{"name":"x","from":"0","to":"1"}]},
            "points":{"start":0,"end":1000000000000}}}"#,
    ] {
        let reply = serve::<IntegralPrototype>(Function::Compute, task.as_bytes(), 0, &mut Halting);
        assert_eq!(reply, b"\x03the task was stopped");
    }
}

/// Ten million waves need some two million panels, and a task keeps at most half a million.
#[test]
fn no_quota_lets_a_task_fill_the_memory() {
    let task = r#"{"part":{"formula":"sin(x)","allowance":0,"quota":1000000000000,
        "piece":{"origin":null,"shape":{"Span":{"from":0,"to":6e7,"tasks":1}}}}}"#;
    let solution = Local::default().run::<IntegralPrototype>(serde_json::from_str(task).unwrap());
    let estimate = &serde_json::to_value(solution.unwrap()).unwrap()["findings"][0][1];
    assert_eq!(estimate["stop"], "Spent");
    assert!(estimate["evaluations"].as_u64().unwrap() < 34_000_000, "{estimate}");
}

#[test]
fn many_integrals_answer_in_their_order() {
    let one = |to| Problem::Adaptive(Adaptive { tasks: 1, ..adaptive("2x", 0, to) });
    let solution =
        Local::default().run::<IntegralPrototype>(Problem::Each((0..300).map(one).collect()));
    let values =
        solution.unwrap().answers().into_iter().map(|answer| answer.value.unwrap().round());
    assert!(values.eq((0..300).map(|to| f64::from(to * to))));
}
