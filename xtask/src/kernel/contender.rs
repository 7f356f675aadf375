//! Races programs that each print an integral and the CPU time that it took, and checks the values.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use taskgrove_harness::Spread;

use crate::output;

/// The contenders take turns and keep their best time, since other load only ever slows them.
const ROUNDS: usize = 9;

/// A contender retires once it has run for this long, which evens out other load just as well.
const ENOUGH_SECONDS: f64 = 8.0;

/// How far apart the values may be, relatively. C's plain sum of 2^26 terms drifts by about 1e-13.
const TOLERANCE: f64 = 1e-10;

pub struct Contender {
    pub name: String,
    pub value: f64,
    command: Command,
    /// The CPU time of each turn so far.
    seconds: Vec<f64>,
}

impl Contender {
    pub fn new(name: &str, command: Command) -> Self {
        let name = name.to_owned();
        Self { name, value: f64::NAN, command, seconds: Vec::new() }
    }

    pub fn best_seconds(&self) -> f64 {
        Spread::of(self.seconds.iter().copied()).min
    }

    fn take_turn(&mut self) -> Result<()> {
        let printed = output(&mut self.command)?;
        let (value, seconds) = parse(&printed).with_context(|| {
            format!("{} printed {printed:?}, not a value and a time", self.name)
        })?;
        self.value = value;
        self.seconds.push(seconds);
        Ok(())
    }
}

/// Fails unless the rivals come close to our value, and all of `ours` have exactly its bits.
pub fn race(rivals: &mut [Contender], ours: &mut [Contender]) -> Result<()> {
    for _ in 0..ROUNDS {
        let all = rivals.iter_mut().chain(ours.iter_mut());
        all.filter(|contender| contender.seconds.iter().sum::<f64>() < ENOUGH_SECONDS)
            .try_for_each(Contender::take_turn)?;
    }
    let expected = ours.first().context("Taskgrove is not in the race")?.value;
    for Contender { name, value, .. } in &*rivals {
        ensure!((value / expected - 1.0).abs() < TOLERANCE, "{name} gave {value}, not {expected}");
    }
    for Contender { name, value, .. } in &*ours {
        ensure!(
            value.to_bits() == expected.to_bits(),
            "{name} gave {value}, not exactly {expected}"
        );
    }
    Ok(())
}

fn parse(printed: &str) -> Option<(f64, f64)> {
    let (value, seconds) = printed.trim().split_once(' ')?;
    Some((value.parse().ok()?, seconds.parse().ok()?))
}
