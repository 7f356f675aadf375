//! Double and triple integrals on one thread, against SciPy's `dblquad` and `tplquad`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use taskgrove_harness::medians;

use super::comparison::{Comparison, Target, Unit};
use super::rivals::{SCIPY, baseline};
use crate::nodes::number;
use crate::{output, python};

const ROUNDS: usize = 5;

/// Each is a formula, and then the range of each variable.
const INTEGRALS: [&str; 7] = [
    "exp(x*y) x=0..1 y=0..1",
    "cos(20*x*y)*exp(-x) x=0..3 y=0..2",
    "exp(-x^2-x*y-y^2) x=-inf..inf y=-inf..inf",
    "1/(1+x^2+y^2)^2 x=-inf..inf y=-inf..inf",
    "1/sqrt(x^2+y^2) x=0..1 y=0..1",
    "1+(x*z*sin(y))^2 x=0..0.2 y=0..2*pi z=-0.2..0.2",
    "(x^2+y^2+z^2)*exp(-(x^2+y^2+z^2)) x=-100..100 y=-100..100 z=-100..100",
];

/// Neither side's time has its start in it: Python's import, or our process.
pub fn beside_scipy(binary: &Path) -> Result<Vec<Comparison>> {
    let python = python::environment(&[&format!("scipy=={SCIPY}")])?;
    INTEGRALS.into_iter().map(|integral| compare(binary, &python, integral)).collect()
}

fn compare(binary: &Path, python: &Path, integral: &str) -> Result<Comparison> {
    let words: Vec<_> = integral.split(' ').collect();
    let printed = output(Command::new(python).arg(baseline("cubature.py")?).args(&words))?;
    let (value, seconds) = printed.trim().split_once(' ').context("SciPy gave no figures")?;
    let (their_value, theirs): (f64, f64) = (value.parse()?, seconds.parse()?);

    let mut command = Command::new(binary);
    command.args(["integrate", words[0], "--local", "--threads", "1", "--json"]);
    command.args(words[1..].iter().flat_map(|axis| ["--over", axis]));
    let [value, ours] = medians(ROUNDS, || {
        let result = serde_json::from_str(&output(&mut command)?)?;
        Ok([number(&result, "value")?, number(&result, "seconds")?])
    })?;
    ensure!((value / their_value - 1.0).abs() < 1e-6, "{integral}: {value}, not {their_value}");
    Ok(Comparison {
        what: format!("`{}` over {}", words[0], words[1..].join(", ")),
        unit: Unit::Seconds,
        ours,
        rival: format!("SciPy {SCIPY}"),
        theirs,
        target: Target::AtMost(1.0),
    })
}
