//! Measures what a crowd of idle volunteers costs one node, and what is left when they have gone.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use taskgrove_harness::LocalCluster;

use crate::cargo;
use crate::nodes::{self, cpu_percent, megabytes};

const VOLUNTEERS: u32 = 500;
/// The most volunteers that a node takes.
const MOST_VOLUNTEERS: u32 = 1024;
/// A leak would add up from one round to the next.
const ROUNDS: usize = 3;
const STAY: Duration = Duration::from_secs(20);
const SETTLE: Duration = Duration::from_secs(10);

/// Prints a Markdown table.
pub fn run() -> Result<()> {
    let nodes = nodes::start(&nodes::build()?, 1, "--threads 0")?;
    let link = nodes.json("link --invite crowd")?;
    let link = link["link"].as_str().context("no link")?;
    let alone = megabytes(nodes.node(0), "VmRSS")?;
    println!("| what | measured |\n| --- | --- |\n| a node with no volunteers | {alone:.0} MB |");
    for round in 1..=ROUNDS {
        let mut crowd = gather(link, VOLUNTEERS)?;
        let percent = cpu_percent(nodes.node(0), STAY)?;
        let crowded = megabytes(nodes.node(0), "VmRSS")?;
        // Waiting closes the crowd's input, which sends it away.
        ensure!(crowd.wait()?.success(), "the node did not hold every volunteer");
        sleep(SETTLE);
        let after = megabytes(nodes.node(0), "VmRSS")?;
        let each = 1e3 * (crowded - alone) / f64::from(VOLUNTEERS);
        println!(
            "| with {VOLUNTEERS} idle volunteers, round {round} | {crowded:.0} MB, {each:.0} KB each, \
             {percent:.1}% of a core; {after:.0} MB {} s after they left |",
            SETTLE.as_secs()
        );
    }
    overfill(&nodes, link)
}

/// Fills the node, and times what one more volunteer is told.
fn overfill(nodes: &LocalCluster, link: &str) -> Result<()> {
    let mut crowd = gather(link, MOST_VOLUNTEERS)?;
    sleep(STAY);
    let (full, start) = (megabytes(nodes.node(0), "VmRSS")?, Instant::now());
    let mut latecomer = nodes.command(&format!("join {link}")).stderr(Stdio::piped()).spawn()?;
    let lines = BufReader::new(latecomer.stderr.take().context("no output")?).lines();
    let told = lines.map_while(Result::ok).find(|line| line != "Connecting").unwrap_or_default();
    let seconds = start.elapsed().as_secs_f64();
    latecomer.kill().and_then(|()| latecomer.wait())?;
    ensure!(crowd.wait()?.success(), "the node did not hold every volunteer");
    ensure!(told.starts_with("No room"), "one volunteer too many was told {told:?}");
    println!("| with {MOST_VOLUNTEERS} | {full:.0} MB; one more is refused in {seconds:.2} s |");
    Ok(())
}

/// Returns once every volunteer has joined.
fn gather(link: &str, count: u32) -> Result<Child> {
    let mut crowd = cargo(&format!("run --quiet --release --example crowd -- {link} {count}"));
    let mut crowd = crowd.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let output = BufReader::new(crowd.stdout.take().context("no output")?);
    output.lines().next().context("the volunteers could not join")??;
    Ok(crowd)
}
