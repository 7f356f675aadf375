//! Measures what a cluster costs at rest, per task, and when its master dies.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use taskgrove_harness::{LocalCluster, rounds};

use crate::cargo;
use crate::nodes::{self, cpu_percent, megabytes, number};

const IDLE: Duration = Duration::from_secs(10);
const ROUNDS: usize = 5;

/// Prints a Markdown table. Every cluster is three nodes of one thread.
pub fn run() -> Result<()> {
    let binary = nodes::build()?;
    println!("| what | measured |\n| --- | --- |");
    let nodes = nodes::start(&binary, 3, "--threads 1")?;
    idle(&nodes)?;
    large_jobs(&nodes)?;
    sandbox(&nodes)?;
    drop(nodes);
    let [pause, redone] = rounds(ROUNDS, || failover(&binary))?.map(|spread| spread.max);
    println!("| from `kill -9` of the master to a new result, worst of {ROUNDS} | {pause:.2} s |");
    println!(
        "| accepted results that were computed again, worst of {ROUNDS} | {redone:.2} s of work |"
    );
    Ok(())
}

fn idle(nodes: &LocalCluster) -> Result<()> {
    let percent = cpu_percent(nodes.node(0), IDLE)?;
    println!(
        "| an idle master | {percent:.2}% of a core, {:.0} MB |",
        megabytes(nodes.node(0), "VmRSS")?
    );
    Ok(())
}

fn large_jobs(nodes: &LocalCluster) -> Result<()> {
    const TASKS: [u32; 2] = [100_000, 1_000_000];
    let per_task = |tasks: u32| {
        let job = nodes.json(&format!("integrate x --from 0 --to 1 --depth 20 --tasks {tasks}"))?;
        anyhow::Ok(number(&job, "seconds")? * 1e6 / f64::from(tasks))
    };
    let spreads = rounds(ROUNDS, || Ok([per_task(TASKS[0])?, per_task(TASKS[1])?]))?;
    for (tasks, microseconds) in TASKS.into_iter().zip(spreads.map(|spread| spread.min)) {
        println!("| a job of {tasks} tiny tasks, best of {ROUNDS} | {microseconds:.1} µs a task |");
    }
    sleep(IDLE);
    let (peak, after) = (megabytes(nodes.node(0), "VmHWM")?, megabytes(nodes.node(0), "VmRSS")?);
    println!(
        "| the master's memory over those jobs | {peak:.0} MB at most, {after:.0} MB 10 s later |"
    );
    Ok(())
}

/// `prototype test` times each call as a node does, with nothing else running.
fn sandbox(nodes: &LocalCluster) -> Result<()> {
    let seconds_per_task = |words: &str| {
        let [seconds] = rounds(ROUNDS, || {
            let report = nodes.json(&format!("prototype test {words}"))?;
            let compute = &report["functions"][1];
            Ok([number(compute, "seconds")? / number(compute, "calls")?])
        })?;
        anyhow::Ok(seconds.min)
    };
    let matrix = (0..11).map(|row| (0..11).map(|column| (row * row + column * 5) % 13).collect());
    let matrix = serde_json::to_string(&matrix.collect::<Vec<Vec<u32>>>())?;
    for (name, input) in [("determinant", &matrix[..]), ("pi", r#"{"samples":67108864}"#)] {
        let mut native = cargo(&format!("run --quiet --release --example native_{name}"));
        let native: f64 = String::from_utf8(native.arg(input).output()?.stdout)?.trim().parse()?;
        let ratio = seconds_per_task(&format!("{name} --input {input}"))? / native;
        println!(
            "| one task of `{name}` in the sandbox, best of {ROUNDS} | {ratio:.2} times native |"
        );
    }
    nodes.write(
        "empty.js",
        "export const divide = n => Array(n).fill(taskgrove.leaf(0)), compute = n => n;",
    )?;
    let milliseconds = seconds_per_task("empty.js --input 500")? * 1e3;
    println!("| an empty task in JavaScript, best of {ROUNDS} | {milliseconds:.2} ms |");
    Ok(())
}

/// Returns the seconds without progress, and the seconds' worth of results that were lost.
fn failover(binary: &Path) -> Result<[f64; 2]> {
    let mut nodes = nodes::start(binary, 3, "--threads 1 --cpu 30")?;
    nodes.json("integrate sin(x) --from 0 --to 1 --depth 36 --tasks 65536 --detach")?;
    sleep(Duration::from_secs(2));
    let before = nodes.json("job show")?;
    nodes.kill(0);
    let killed = Instant::now();
    let kept = number(&nodes.json("job show")?, "tasks")?;
    while number(&nodes.json("job show")?, "tasks")? == kept {
        ensure!(killed.elapsed() < Duration::from_secs(30), "the job did not resume");
    }
    let lost_share = (1.0 - kept / number(&before, "tasks")?).max(0.0);
    Ok([killed.elapsed().as_secs_f64(), lost_share * number(&before, "seconds")?])
}
