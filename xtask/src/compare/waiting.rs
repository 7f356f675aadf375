//! What jobs that only wait cost their master, in its CPU time.

use std::path::Path;

use anyhow::Result;
use taskgrove_harness::{LocalCluster, medians};

use super::comparison::{Comparison, Target, Unit};
use crate::nodes::{self, cpu_time};

const ROUNDS: usize = 3;
const JOBS: usize = 1000;
const TINY_TASKS: &str = "integrate x --from 0 --to 1 --depth 20 --tasks 131072";

/// No machine has that many cores, so the job waits for good.
const WAITING: &str = "integrate x --from 0 --to 1 --depth 4 --require cores>=60000 --detach";

pub fn beside_waiting_jobs(binary: &Path) -> Result<Vec<Comparison>> {
    let [alone, first_tenth, all, beside] = medians(ROUNDS, || {
        let nodes = nodes::start_each(binary, &["--threads 0", "--threads 1"])?;
        let _warm_up = cost(&nodes, TINY_TASKS, 1)?;
        let alone = cost(&nodes, TINY_TASKS, 1)?;
        let first_tenth = cost(&nodes, WAITING, JOBS / 10)?;
        let all = first_tenth + cost(&nodes, WAITING, JOBS - JOBS / 10)?;
        Ok([alone, first_tenth, all, cost(&nodes, TINY_TASKS, 1)?])
    })?;
    let row = |what, ours, rival: &str, theirs, most| {
        let (rival, target) = (rival.to_owned(), Target::AtMost(most));
        Comparison { what, unit: Unit::Seconds, ours, rival, theirs, target }
    };
    Ok(vec![
        row(format!("tiny tasks beside {JOBS} waiting jobs"), beside, "alone", alone, 1.5),
        row(format!("submitting {JOBS} jobs"), all, "a tenth", first_tenth, 12.0),
    ])
}

/// The seconds of the master's CPU that it takes to run a command this many `times`.
fn cost(nodes: &LocalCluster, words: &str, times: usize) -> Result<f64> {
    let before = cpu_time(nodes.node(0))?;
    (0..times).try_for_each(|_| nodes.json(words).map(drop))?;
    Ok((cpu_time(nodes.node(0))? - before).as_secs_f64())
}
