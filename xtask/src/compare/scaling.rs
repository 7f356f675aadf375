//! How much sooner more nodes finish the benchmark integral, in its default 128 tasks.

use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::Result;
use taskgrove_harness::{LocalCluster, medians, time};

use super::INTEGRATE;
use super::comparison::{Comparison, Target, Unit};
use crate::nodes;

const ROUNDS: usize = 3;

/// Percent of a core. Eight such shares fit two cores, with room left for scheduling.
const SHARE: u32 = 20;

/// A job this long tells a cluster's speed, since its fixed costs no longer matter.
const CALIBRATION_SECONDS: f64 = 0.5;

/// A long job runs a little faster than a short one foretells.
const MARGIN: f64 = 1.1;

/// Two cores seldom give twice the speed of one, so plain processes show what there is to get.
pub fn pair(binary: &Path) -> Result<Vec<Comparison>> {
    let (one, two) = (cluster(binary, &[100])?, cluster(binary, &[100; 2])?);
    let depth = depth_lasting(&one, 10.0)?;
    let [on_one, on_two, alone, side_by_side] = medians(ROUNDS, || {
        let (on_one, on_two) = (integrate(&one, depth)?, integrate(&two, depth)?);
        Ok([on_one, on_two, time(&mut local(binary, depth))?, local_halves(binary, depth)?])
    })?;
    Ok(vec![Comparison {
        what: format!("2 one-thread nodes against 1, which takes {on_one:.1} s"),
        unit: Unit::Times,
        ours: on_one / on_two,
        rival: "two `--local` runs side by side".into(),
        theirs: alone / side_by_side,
        target: Target::AtLeast(0.95),
    }])
}

/// A machine that is mostly idle may compute more slowly, which flatters the eight. So one node is
/// also timed while seven others keep the machine as busy.
pub fn capped(binary: &Path) -> Result<Vec<Comparison>> {
    let (apart, eight) = (clusters_of_one(binary, &[SHARE; 8])?, cluster(binary, &[SHARE; 8])?);
    let depth = depth_lasting(&eight, 5.0)?;
    let [ours, alone, all_apart] = medians(ROUNDS, || {
        let (ours, alone) = (speed(&eight, depth)?, speed(&apart[0], depth)?);
        Ok([ours, alone, speed_side_by_side(&apart, [depth - 3; 8])?])
    })?;
    let seconds = points(depth) / ours;
    let row = |(rival, theirs): (&str, f64)| Comparison {
        what: format!("points on 8 nodes of {SHARE}% of a core, in a job of {seconds:.1} s"),
        unit: Unit::PerSecond,
        ours,
        rival: rival.into(),
        theirs,
        target: Target::AtLeast(7.5),
    };
    Ok([("1 such node", alone), ("1 beside 7 that work apart", all_apart / 8.0)].map(row).into())
}

pub fn uneven(binary: &Path) -> Result<Vec<Comparison>> {
    let shares = [SHARE, 2 * SHARE, 4 * SHARE];
    let (apart, together) = (clusters_of_one(binary, &shares)?, cluster(binary, &shares)?);
    let depth = depth_lasting(&together, 5.0)?;
    let [ours, ideal_speed] = medians(ROUNDS, || {
        let depths = [depth - 3, depth - 2, depth - 1];
        Ok([integrate(&together, depth)?, speed_side_by_side(&apart, depths)?])
    })?;
    Ok(vec![Comparison {
        what: "3 nodes of speeds 1 : 2 : 4".into(),
        unit: Unit::Seconds,
        ours,
        rival: "the ideal, from their speeds when they work apart".into(),
        theirs: points(depth) / ideal_speed,
        target: Target::AtMost(1.1),
    }])
}

/// The sum of the clusters' speeds, when each works at a job of its own at the same time.
fn speed_side_by_side<const N: usize>(clusters: &[LocalCluster], depths: [u32; N]) -> Result<f64> {
    thread::scope(|scope| {
        let start = |(nodes, depth)| scope.spawn(move || speed(nodes, depth));
        let runs: Vec<_> = clusters.iter().zip(depths).map(start).collect();
        runs.into_iter().map(|run| run.join().expect("timing does not panic")).sum()
    })
}

/// Points a second.
fn speed(nodes: &LocalCluster, depth: u32) -> Result<f64> {
    Ok(points(depth) / integrate(nodes, depth)?)
}

fn clusters_of_one(binary: &Path, shares: &[u32]) -> Result<Vec<LocalCluster>> {
    shares.iter().map(|&share| cluster(binary, &[share])).collect()
}

/// A warm cluster, with a one-thread node for each share of a core.
fn cluster(binary: &Path, shares: &[u32]) -> Result<LocalCluster> {
    let flags: Vec<_> = shares.iter().map(|share| format!("--threads 1 --cpu {share}")).collect();
    let nodes = nodes::start_each(binary, &flags)?;
    integrate(&nodes, 24)?;
    Ok(nodes)
}

/// A depth at which a job takes these nodes at least so many seconds.
fn depth_lasting(nodes: &LocalCluster, seconds: f64) -> Result<u32> {
    let mut depth = 24;
    loop {
        let taken = integrate(nodes, depth)?;
        if taken >= CALIBRATION_SECONDS {
            return Ok(depth + (MARGIN * seconds / taken).log2().ceil() as u32);
        }
        depth += 1;
    }
}

fn points(depth: u32) -> f64 {
    f64::from(depth).exp2()
}

fn integrate(nodes: &LocalCluster, depth: u32) -> Result<f64> {
    time(&mut nodes.command(&format!("{INTEGRATE} --depth {depth}")))
}

fn local(binary: &Path, depth: u32) -> Command {
    let mut command = Command::new(binary);
    command.args(format!("{INTEGRATE} --depth {depth} --local --threads 1").split(' '));
    command
}

/// The seconds in which two processes get through a job's points, when each starts on half.
/// It is their speeds that add up, so that the faster does not count as waiting for the slower.
fn local_halves(binary: &Path, depth: u32) -> Result<f64> {
    let half = || time(&mut local(binary, depth - 1));
    thread::scope(|scope| {
        let other = scope.spawn(half);
        let (first, second) = (half()?, other.join().expect("timing does not panic")?);
        Ok(2.0 / (first.recip() + second.recip()))
    })
}
