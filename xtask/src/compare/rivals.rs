//! Other schedulers, each with a master and two one-thread workers, running empty tasks.

use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use taskgrove_harness::Spread;

use crate::isolation::Isolation;
use crate::{install, python};

pub const RAY: &str = "2.60.0";
pub const DASK: &str = "2026.8.0";
pub const SCIPY: &str = "1.17.1";

/// Messages go by TCP, as they would between machines, and not by shared memory. The user is
/// root within the namespaces.
const MPIRUN_FLAGS: &str = "-n 3 --oversubscribe --allow-run-as-root --mca pml ob1 \
    --mca btl tcp,self --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo";

/// A program that runs a batch of tasks for each argument, and writes their times to a file.
pub struct Rival {
    pub name: String,
    command: Command,
    isolation: Isolation,
}

impl Rival {
    pub fn open_mpi() -> Result<Self> {
        install::programs(&[("gcc", "gcc"), ("mpirun", "openmpi-bin")])?;
        let isolation = Isolation::new()?;
        compile_with_mpi(&isolation)?;
        let about = isolation.run(Command::new("mpirun").arg("--version"))?;
        let version = about.lines().find_map(|line| line.strip_prefix("mpirun (Open MPI) "));
        let name = format!("Open MPI {}", version.context("this mpirun is not Open MPI's")?);
        let mut command = Command::new("mpirun");
        command.args(MPIRUN_FLAGS.split_whitespace()).arg("./tasks");
        Ok(Self { name, command, isolation })
    }

    pub fn ray() -> Result<Self> {
        Self::in_python(format!("Ray {RAY}"), &format!("ray=={RAY}"), "tasks_ray.py")
    }

    pub fn dask() -> Result<Self> {
        Self::in_python(format!("Dask {DASK}"), &format!("distributed=={DASK}"), "tasks_dask.py")
    }

    fn in_python(name: String, package: &str, script: &str) -> Result<Self> {
        let mut command = Command::new(python::environment(&[package])?);
        command.arg(baseline(script)?);
        Ok(Self { name, command, isolation: Isolation::new()? })
    }

    /// The median seconds of `rounds` batches of `tasks`, after `warm_ups` that do not count.
    pub fn time(&self, tasks: u32, warm_ups: usize, rounds: usize) -> Result<f64> {
        let mut command = Command::new(self.command.get_program());
        command.args(self.command.get_args()).args(vec![tasks.to_string(); warm_ups + rounds]);
        self.isolation.run(&command)?;
        let lines = self.isolation.read("seconds.txt")?;
        let seconds: Vec<_> =
            lines.lines().skip(warm_ups).map(str::parse).collect::<Result<_, _>>()?;
        ensure!(seconds.len() == rounds, "{} did not time every batch", self.name);
        Ok(Spread::of(seconds).median)
    }
}

/// Debian ships `mpicc` apart from its headers, so only trying it tells whether they are there.
fn compile_with_mpi(isolation: &Isolation) -> Result<()> {
    let mut compile = Command::new("mpicc");
    compile.args(["-O2", "-o", "tasks"]).arg(baseline("tasks_mpi.c")?);
    if isolation.run(&compile).is_err() {
        install::packages(&["libopenmpi-dev"])?;
        isolation.run(&compile)?;
    }
    Ok(())
}

pub fn baseline(name: &str) -> Result<PathBuf> {
    Ok(path::absolute("xtask/baselines")?.join(name))
}
