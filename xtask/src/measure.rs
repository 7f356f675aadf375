//! Measures what a cluster costs at rest, per task, and when its master dies.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cargo;
use crate::nodes::{self, Nodes, number};

const IDLE: Duration = Duration::from_secs(10);
const ROUNDS: usize = 5;

/// Prints a Markdown table. Every cluster is three nodes of one thread.
pub fn run() -> Result<()> {
    let binary = nodes::build()?;
    println!("| what | measured |\n| --- | --- |");
    let nodes = Nodes::start(&binary, 3, "--threads 1")?;
    idle(&nodes)?;
    large_jobs(&nodes)?;
    sandbox(&nodes)?;
    drop(nodes);
    let losses = (0..ROUNDS).map(|_| failover(&binary)).collect::<Result<Vec<_>>>()?;
    let (pause, redone) = losses.iter().fold((0.0f64, 0.0f64), |a, b| (a.0.max(b.0), a.1.max(b.1)));
    println!("| from `kill -9` of the master to a new result, worst of {ROUNDS} | {pause:.2} s |");
    println!(
        "| accepted results that were computed again, worst of {ROUNDS} | {redone:.2} s of work |"
    );
    Ok(())
}

fn idle(nodes: &Nodes) -> Result<()> {
    let before = nodes.cpu_time(0)?;
    sleep(IDLE);
    let percent = 100.0 * (nodes.cpu_time(0)? - before).div_duration_f64(IDLE);
    println!(
        "| an idle master | {percent:.2}% of a core, {:.0} MB |",
        nodes.megabytes(0, "VmRSS")?
    );
    Ok(())
}

fn large_jobs(nodes: &Nodes) -> Result<()> {
    let mut best = [(100_000, f64::MAX), (1_000_000, f64::MAX)];
    for _ in 0..ROUNDS {
        for (tasks, best) in &mut best {
            let job =
                nodes.json(&format!("integrate x --from 0 --to 1 --depth 20 --tasks {tasks}"))?;
            *best = best.min(number(&job, "seconds")? * 1e6 / f64::from(*tasks));
        }
    }
    for (tasks, microseconds) in best {
        println!("| a job of {tasks} tiny tasks, best of {ROUNDS} | {microseconds:.1} µs a task |");
    }
    sleep(IDLE);
    let (peak, after) = (nodes.megabytes(0, "VmHWM")?, nodes.megabytes(0, "VmRSS")?);
    println!(
        "| the master's memory over those jobs | {peak:.0} MB at most, {after:.0} MB 10 s later |"
    );
    Ok(())
}

/// `prototype test` times each call as a node does, with nothing else running.
fn sandbox(nodes: &Nodes) -> Result<()> {
    let seconds_per_task = |words: &str| {
        let time = |_| {
            let report = nodes.json(&format!("prototype test {words}"))?;
            let compute = &report["functions"][1];
            Ok(number(compute, "seconds")? / number(compute, "calls")?)
        };
        let times = (0..ROUNDS).map(time).collect::<Result<Vec<f64>>>()?;
        anyhow::Ok(times.into_iter().fold(f64::MAX, f64::min))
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
fn failover(binary: &Path) -> Result<(f64, f64)> {
    let mut nodes = Nodes::start(binary, 3, "--threads 1 --cpu 30")?;
    nodes.json("integrate sin(x) --from 0 --to 1 --depth 36 --tasks 65536 --detach")?;
    sleep(Duration::from_secs(2));
    let before = nodes.json("job show")?;
    nodes.kill(0)?;
    let killed = Instant::now();
    let kept = number(&nodes.json("job show")?, "tasks")?;
    while number(&nodes.json("job show")?, "tasks")? == kept {
        ensure!(killed.elapsed() < Duration::from_secs(30), "the job did not resume");
    }
    let lost_share = (1.0 - kept / number(&before, "tasks")?).max(0.0);
    Ok((killed.elapsed().as_secs_f64(), lost_share * number(&before, "seconds")?))
}
