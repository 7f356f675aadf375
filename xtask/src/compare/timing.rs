//! The one clock and the one statistic by which every side is judged.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The seconds from the start of a process to its end.
pub fn time(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(seconds)
}

/// The median of each figure of a round. Contenders that share a round take turns, so a slow
/// spell of the machine falls on them all.
pub fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|n| median(rounds.iter().map(|round| round[n]).collect())))
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}
