//! Builds or installs the programs that sum a formula, and makes the commands that run them.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

use crate::{cargo, output, python};

const DEPTH: &str = "26";

pub const PLAIN_FLAGS: &str = "-O2 -lm";
pub const LIBMVEC_FLAGS: &str =
    "-O3 -march=native -mprefer-vector-width=512 -ffast-math -fopenmp-simd -lmvec -lm";

const PYTHON_PACKAGES: [&str; 2] = ["numba==0.68.1", "numpy==2.4.6"];

pub struct Programs {
    /// The integral's `speed` example.
    example: PathBuf,
    /// The CPU's vector widths, one a line, narrowest first.
    widths: String,
    python: PathBuf,
    folder: TempDir,
}

impl Programs {
    pub fn new() -> Result<Self> {
        let example = build_example()?;
        let widths = output(&mut Command::new(&example))?;
        let python = python::environment(&PYTHON_PACKAGES)?;
        Ok(Self { example, widths, python, folder: tempfile::tempdir()? })
    }

    pub fn widths(&self) -> impl Iterator<Item = &str> {
        self.widths.lines()
    }

    pub fn widest(&self) -> &str {
        self.widths().last().expect("every CPU has the baseline width")
    }

    /// With no formula, it sums the benchmark's.
    pub fn ours(&self, width: &str, formula: Option<&str>) -> Command {
        let mut command = Command::new(&self.example);
        command.args([width, DEPTH]).args(formula);
        command
    }

    /// Compiles the sum of one function in `integral.c`.
    pub fn c(&self, function: &str, flags: &str) -> Result<Command> {
        let program = NamedTempFile::new_in(&self.folder)?.into_temp_path().keep()?;
        let mut gcc = Command::new("gcc");
        gcc.arg("xtask/baselines/integral.c").arg(format!("-DFORMULA={function}"));
        output(gcc.arg("-o").arg(&program).args(flags.split(' ')))
            .context("the baselines need gcc and glibc's libmvec, on x86-64")?;
        let mut command = Command::new(program);
        command.arg(DEPTH);
        Ok(command)
    }

    pub fn python(&self, library: &str) -> Command {
        let mut command = Command::new(&self.python);
        command.args(["xtask/baselines/integral.py", library, DEPTH]);
        // OpenBLAS starts threads on import, whose spinning would count as CPU time.
        command.env("OPENBLAS_NUM_THREADS", "1");
        command
    }
}

/// Returns where cargo put it.
fn build_example() -> Result<PathBuf> {
    let mut build = cargo("build --release --package taskgrove-integral --example speed");
    let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
    let executable = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    messages.lines().find_map(executable).context("cargo named no executable")
}
