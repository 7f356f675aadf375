//! The flags that choose how an integral is computed.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use taskgrove_integral::{MAX_DEPTH, constant};
use taskgrove_jobs::integration::{EVALUATIONS, Method, MethodOptions};

#[derive(clap::Args)]
pub struct MethodArgs {
    /// The error to reach, as a part of the value [default: 1e-10; 1e-4 by sampling]
    #[arg(long, value_name = "T")]
    tol: Option<f64>,
    /// An error that is small enough whatever the value
    #[arg(long, value_name = "E")]
    abs_tol: Option<f64>,
    /// Give up after about this many evaluations [default: 1.7e7; 2.7e8 by sampling]
    #[arg(long, value_name = "N", value_parser = evaluations)]
    max_evaluations: Option<u64>,
    /// Take 2^D points, for D up to 50, in place of a tolerance
    #[arg(long, value_name = "D", value_parser = depth)]
    #[arg(conflicts_with_all = ["tol", "abs_tol", "max_evaluations"])]
    depth: Option<u8>,
    /// Cut the range into this many equal tasks [default: 128]
    #[arg(long, value_name = "N")]
    tasks: Option<u64>,
    /// [default: adaptive; midpoint with --depth; sobol for several variables]
    #[arg(long, ignore_case = true, value_parser = rule())]
    rule: Option<Method>,
    /// Choose other points to sample [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl MethodArgs {
    pub fn options(&self) -> MethodOptions {
        let Self { tol, abs_tol, max_evaluations, depth, tasks, rule, seed } = *self;
        MethodOptions { tol, abs_tol, max_evaluations, depth, tasks, rule, seed }
    }
}

fn rule() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(["adaptive", "midpoint", "simpson", "gauss", "sobol", "monte-carlo"])
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

fn depth(text: &str) -> Result<u8, String> {
    let depth = text.parse().ok().filter(|depth| *depth <= MAX_DEPTH);
    depth.ok_or_else(|| {
        format!("choose a depth from 0 to {MAX_DEPTH}; 20 gives about a million points")
    })
}

fn evaluations(text: &str) -> Result<u64, &'static str> {
    let count = constant(text).ok().filter(|count| EVALUATIONS.contains(count));
    count.map(|count| count as u64).ok_or("choose a number from 1e3 to 1e15")
}
