//! Large sweeps on eight nodes: their time, their memory, and how soon their files come back.

use std::path::Path;

use anyhow::{Result, ensure};
use taskgrove_harness::{LocalCluster, time};

use super::comparison::{Comparison, Target, Unit};
use crate::nodes::{self, megabytes, number};

const NODES: usize = 8;
const ROWS: u32 = 100_000;

fn cluster(binary: &Path) -> Result<LocalCluster> {
    nodes::start(binary, NODES, "--threads 1 --allow-programs")
}

/// Each row prints 2 KB.
pub fn printing(binary: &Path) -> Result<Vec<Comparison>> {
    let nodes = cluster(binary)?;
    let sweep = format!("sweep --vary n=1..{ROWS} --output rows.csv -- printf %2000s {{n}}");
    time(&mut nodes.command(&sweep))?;
    let job = nodes.json("job show")?;
    let peers = job["time"]["peers"].as_array().into_iter().flatten();
    let starts: f64 = peers.map(|peer| number(peer, "attempts")).sum::<Result<_>>()?;
    ensure!(number(&job, "tasks")? == f64::from(ROWS), "not every row has run: {job}");
    eprintln!("{ROWS} rows were handed out {starts} times, in {} s.", job["seconds"]);
    let peaks = (0..NODES).map(|node| megabytes(nodes.node(node), "VmHWM"));
    Ok(vec![Comparison {
        what: format!("the largest node's peak memory, over {ROWS} rows that print 2 KB"),
        unit: Unit::Megabytes,
        ours: peaks.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max),
        rival: "its limit".into(),
        theirs: 300.0,
        target: Target::AtMost(1.0),
    }])
}

pub fn million(binary: &Path) -> Result<Vec<Comparison>> {
    let nodes = nodes::start(binary, 1, "--threads 2 --allow-programs")?;
    let seconds = |rows| {
        time(
            &mut nodes
                .command(&format!("sweep --vary n=1..{rows} --output rows.csv -- /bin/true {{n}}")),
        )
    };
    Ok(vec![Comparison {
        what: format!("{} rows of `/bin/true`", 10 * ROWS),
        unit: Unit::Seconds,
        theirs: seconds(ROWS)?,
        ours: seconds(10 * ROWS)?,
        rival: "a tenth".into(),
        target: Target::AtMost(11.0),
    }])
}

/// Each row leaves a file that is too large to travel in the row itself.
pub fn collected(binary: &Path) -> Result<Vec<Comparison>> {
    let nodes = cluster(binary)?;
    nodes.write("make.sh", "head -c 100000 /dev/urandom > made")?;
    time(&mut nodes.command("sweep --vary n=1..300 --detach -- sh make.sh {n}"))?;
    time(&mut nodes.command("job wait --into first"))?;
    Ok(vec![Comparison {
        what: format!("fetching 300 rows' files from {NODES} nodes"),
        unit: Unit::Seconds,
        ours: time(&mut nodes.command("job wait --into second"))?,
        rival: "its limit".into(),
        theirs: 3.0,
        target: Target::AtMost(1.0),
    }])
}
