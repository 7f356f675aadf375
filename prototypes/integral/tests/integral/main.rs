//! Tests the crate through its public interface.

mod adaptive;
mod cubature;
mod families;
mod formulas;
mod honesty;
mod multiple;
mod prototype;
mod science;
mod sums;
mod tree;

use proptest::test_runner::{Config, RngSeed};
use taskgrove_integral::{
    Adaptive, Answer, Error, Integral, IntegralPrototype, Problem, Rule, Sum,
};
use taskgrove_sdk::Local;

const RULES: [Rule; 3] = [Rule::Midpoint, Rule::Simpson, Rule::Gauss];

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn integral(formula: &str, from: f64, to: f64) -> Integral {
    Integral {
        formula: formula.into(),
        from,
        to,
        rule: Rule::Midpoint,
        depth: 12,
        tasks: 7,
        part: None,
    }
}

/// Divides, computes and merges, as a cluster would.
fn run(vertex: &Integral) -> Result<Sum, Error> {
    match vertex.divide()? {
        Some(children) => Sum::merge(&children.iter().map(run).collect::<Result<Vec<_>, _>>()?),
        None => vertex.compute(&mut |_| true),
    }
}

fn adaptive(formula: &str, from: impl ToString, to: impl ToString) -> Adaptive {
    Adaptive {
        formula: formula.into(),
        from: from.to_string(),
        to: to.to_string(),
        breaks: Vec::new(),
        principal_value: false,
        tolerance: Adaptive::default_tolerance(),
        tasks: 16,
    }
}

fn solve(problem: Problem) -> Answer {
    Local::default()
        .run::<IntegralPrototype>(problem)
        .expect("it is well posed")
        .answers()
        .remove(0)
}

/// Why an answer is not right to ten digits and within its error, if it is not.
fn fault(answer: &Answer, exact: f64) -> Option<String> {
    let miss = (answer.value.unwrap_or(f64::INFINITY) - exact).abs();
    // The exact value has been rounded a few times too.
    let is_honest = miss <= answer.error.unwrap_or(0.0) + 1e-14 * exact.abs();
    let is_right = answer.converged == Some(true) && miss <= 1e-10 * exact.abs() && is_honest;
    (!is_right).then(|| format!("{exact:e} is missed by {miss:.1e} in {answer:?}"))
}

/// The cells of each row below the header.
fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|line| line.split('\t').collect())
}
