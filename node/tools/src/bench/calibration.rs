//! Chooses how deep an integral must be to last for some time.

use std::time::{Duration, Instant};

use anyhow::Result;
use taskgrove_integral::{Integral, MAX_DEPTH};

/// A run that takes this long tells the speed well enough.
const MEASURABLE: Duration = Duration::from_millis(20);

/// The least depth at which `whole` takes one thread of this machine as long as `wanted`.
pub async fn depth_lasting(whole: &Integral, wanted: Duration) -> Result<u8> {
    let mut trial = Integral { depth: 10, tasks: 1, ..whole.clone() };
    tokio::task::spawn_blocking(move || {
        loop {
            let start = Instant::now();
            trial.compute(&mut |_| true)?;
            match start.elapsed() {
                took if took < MEASURABLE && trial.depth < MAX_DEPTH => trial.depth += 1,
                took => return Ok(scaled(trial.depth, took, wanted)),
            }
        }
    })
    .await?
}

/// Each depth takes twice as long as the one before.
fn scaled(depth: u8, took: Duration, wanted: Duration) -> u8 {
    let doublings = wanted.div_duration_f64(took).log2().ceil();
    (f64::from(depth) + doublings).clamp(0.0, MAX_DEPTH.into()) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_depth_is_the_first_that_lasts_long_enough() {
        let depth = |ms| scaled(20, Duration::from_millis(25), Duration::from_millis(ms));
        assert_eq!([10, 25, 100, 101, 0].map(depth), [19, 20, 22, 23, 0]);
    }
}
