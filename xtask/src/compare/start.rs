//! How long a small integral takes from the shell, against Python's merely getting ready.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use taskgrove_harness::{medians, time};

use super::INTEGRATE;
use super::comparison::{Comparison, Target, Unit};
use super::rivals::SCIPY;
use crate::python;

const IMPORT: &str = "import scipy.integrate";
const ROUNDS: usize = 15;

pub fn whole_process(binary: &Path) -> Result<Vec<Comparison>> {
    let mut python = Command::new(python::environment(&[&format!("scipy=={SCIPY}")])?);
    python.args(["-c", IMPORT]);
    let mut taskgrove = Command::new(binary);
    taskgrove.args(INTEGRATE.split(' ')).args(["--local", "--depth", "10"]);

    let mut round = || Ok([time(&mut taskgrove)?, time(&mut python)?]);
    let _warm_up = round()?;
    let [ours, theirs] = medians(ROUNDS, round)?;
    Ok(vec![Comparison {
        what: "`integrate --local --depth 10`, whole process".into(),
        unit: Unit::Seconds,
        ours,
        rival: format!("`python -c \"{IMPORT}\"`, SciPy {SCIPY}"),
        theirs,
        target: Target::AtMost(0.1),
    }])
}
