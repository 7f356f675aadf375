//! The integral behind the SDK's interface.

use taskgrove_integral::{Integral, IntegralPrototype};
use taskgrove_sdk::{BlobName, Function, Halt, Host, Local, serve};

use crate::integral;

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
    let sum = Local::default().run::<IntegralPrototype>(job).unwrap();
    assert!((sum.value - 8.0).abs() < 1e-11);
}

#[test]
fn a_bad_formula_fails_before_any_task() {
    let mut local = Local::default();
    assert!(local.run::<IntegralPrototype>(integral("1/2x", 0.0, 1.0)).is_err());
    assert_eq!(local.tasks, 0);
}

#[test]
fn a_halt_stops_a_task_that_would_take_days() {
    let task = br#"{"formula":"sin(x)","from":0,"to":1,"depth":50,"tasks":1}"#;
    let reply = serve::<IntegralPrototype>(Function::Compute, task, 0, &mut Halting);
    assert_eq!(reply, b"\x03the task was stopped");
}
