//! Tests the crate through its public interface.

mod formulas;
mod prototype;
mod sums;
mod tree;

use proptest::test_runner::{Config, RngSeed};
use taskgrove_integral::{Error, Integral, Rule, Sum};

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
