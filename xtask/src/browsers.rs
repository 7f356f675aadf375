//! Runs the measurements that need browsers, which are written in JavaScript.

use anyhow::Result;

use crate::{install, nodes, run, suite};

/// Prints how soon a browser helps, and how much.
pub fn measure_volunteers() -> Result<()> {
    measure("measure")
}

/// Prints how fast WASI programs and the browser's own engine run.
pub fn measure_engines() -> Result<()> {
    measure("measure:engines")
}

fn measure(script: &str) -> Result<()> {
    install::programs(&suite::PROGRAMS)?;
    install::absent_packages(&install::WASI_LIBRARIES)?;
    suite::install_javascript_packages()?;
    let binary = nodes::build()?;
    run(suite::npm("run --silent").arg(script).env("TASKGROVE_BINARY", binary))
}
