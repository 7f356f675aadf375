//! What it costs to run a program for a row, against `xargs`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use taskgrove_harness::{medians, time};

use super::comparison::{Comparison, Target, Unit};
use crate::nodes;

const ROWS: usize = 5000;
const SLOTS: usize = 2;
const ROUNDS: usize = 5;

pub fn empty_programs(binary: &Path) -> Result<Vec<Comparison>> {
    let nodes = nodes::start(binary, SLOTS, "--allow-programs --threads 1")?;
    nodes.write("rows", &(1..=ROWS).map(|n| format!("{n}\n")).collect::<String>())?;
    let mut sweep = nodes.command(&format!("sweep --vary n=1..{ROWS} -- /bin/true {{n}}"));
    let mut xargs = Command::new("xargs");
    xargs.arg("-a").arg(nodes.path("rows")).args(["-n1", &format!("-P{SLOTS}"), "/bin/true"]);

    let mut round = || Ok([time(&mut sweep)?, time(&mut xargs)?]);
    let _warm_up = round()?;
    let [ours, theirs] = medians(ROUNDS, round)?.map(|seconds| ROWS as f64 / seconds);
    Ok(vec![Comparison {
        what: "a sweep of `/bin/true`, on two nodes".into(),
        unit: Unit::PerSecond,
        ours,
        rival: format!("`xargs -P{SLOTS}`"),
        theirs,
        target: Target::AtLeast(0.9),
    }])
}
