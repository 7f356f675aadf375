//! What it costs to hand out a task and get its result, on a master and two workers.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use taskgrove_harness::{LocalCluster, medians, time};

use super::INTEGRATE;
use super::comparison::{Comparison, Target, Unit};
use super::rivals::{Rival, baseline};
use crate::nodes::{self, number};
use crate::{install, run};

const ROUNDS: usize = 5;
const TRIPS: usize = 200;

const TINY_TASKS: u32 = 1 << 17;
/// The leaves of the empty prototype's tree, at a height of 2.
const EMPTY_TASKS: u32 = 256 * 256;
/// Ray and Dask take seconds over this many, and would take minutes over as many as ours.
const PYTHON_TASKS: u32 = 2000;

pub fn tiny_tasks(binary: &Path) -> Result<Vec<Comparison>> {
    let mpi = Rival::open_mpi()?;
    let job = format!("{INTEGRATE} --depth 20 --tasks {TINY_TASKS}");
    let ours = our_rate(&cluster(binary)?, &job, TINY_TASKS)?;
    Ok(vec![Comparison {
        what: "tiny integral tasks".into(),
        unit: Unit::PerSecond,
        ours,
        theirs: their_rate(&mpi, TINY_TASKS)?,
        rival: format!("a C loop on {}, over TCP", mpi.name),
        target: Target::AtLeast(3.0),
    }])
}

pub fn empty_tasks(binary: &Path) -> Result<Vec<Comparison>> {
    let rivals = [Rival::ray()?, Rival::dask()?];
    let nodes = cluster(binary)?;
    build_empty_prototype(&nodes.path("empty.wasm"))?;
    let ours = our_rate(&nodes, "run empty.wasm --input 2", EMPTY_TASKS)?;
    drop(nodes);
    let row = |rival: Rival| {
        Ok(Comparison {
            what: "empty WebAssembly tasks".into(),
            unit: Unit::PerSecond,
            ours,
            theirs: their_rate(&rival, PYTHON_TASKS)?,
            rival: rival.name,
            target: Target::AtLeast(15.0),
        })
    };
    rivals.into_iter().map(row).collect()
}

pub fn round_trip(binary: &Path) -> Result<Vec<Comparison>> {
    let ray = Rival::ray()?;
    let round = || Ok([our_round_trip(&cluster(binary)?)?, ray.time(1, TRIPS, TRIPS)?]);
    let [ours, theirs] = medians(ROUNDS, round)?;
    Ok(vec![Comparison {
        what: "a one-task job, at a connected client".into(),
        unit: Unit::Seconds,
        ours,
        theirs,
        rival: ray.name,
        target: Target::AtMost(0.5),
    }])
}

/// The master computes nothing, as the rivals' do not.
fn cluster(binary: &Path) -> Result<LocalCluster> {
    nodes::start_each(binary, &["--threads 0", "--threads 1", "--threads 1"])
}

/// Tasks a second, counting the client's whole process, and neither divides nor merges as tasks.
fn our_rate(nodes: &LocalCluster, job: &str, tasks: u32) -> Result<f64> {
    let done = number(&nodes.json(job)?, "tasks")?;
    ensure!(done >= f64::from(tasks), "the warm-up ran {done} tasks, not {tasks}");
    let [seconds] = medians(ROUNDS, || Ok([time(&mut nodes.command(job))?]))?;
    Ok(f64::from(tasks) / seconds)
}

fn their_rate(rival: &Rival, tasks: u32) -> Result<f64> {
    Ok(f64::from(tasks) / rival.time(tasks, 1, ROUNDS)?)
}

/// Only `bench` keeps its connection from one job to the next, as Ray's client does.
fn our_round_trip(nodes: &LocalCluster) -> Result<f64> {
    let bench = format!("bench --nodes 2 --depths 0 --tasks 1 --repeats {TRIPS} --out bench");
    let trips = || number(&nodes.json(&bench)?["rows"][0], "client_seconds");
    let _warm_up = trips()?;
    trips()
}

fn build_empty_prototype(module: &Path) -> Result<()> {
    install::programs(&[("clang-14", "clang-14"), ("wasm-ld-14", "lld-14")])?;
    let flags = "-O2 --target=wasm32 -nostdlib -Wl,--no-entry,--strip-all -o";
    let source = baseline("empty_prototype.c")?;
    run(Command::new("clang-14").arg(source).args(flags.split(' ')).arg(module))
}
