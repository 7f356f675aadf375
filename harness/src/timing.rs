//! The one clock and the one set of statistics by which every side of a comparison is judged.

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

/// Repeats `round`, and gives the spread of each of its figures. Contenders that share a round take
/// turns, so a slow spell of the machine falls on them all.
pub fn rounds<const N: usize>(
    count: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[Spread; N]> {
    let rounds = (0..count).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|n| Spread::of(rounds.iter().map(|round| round[n]))))
}

/// The median of each figure over `count` [`rounds`].
pub fn medians<const N: usize>(
    count: usize,
    round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    Ok(rounds(count, round)?.map(|spread| spread.median))
}

/// The five-number summary of a sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    /// The least figure.
    pub min: f64,
    /// The first quartile.
    pub q1: f64,
    /// The middle figure, or the mean of the middle two.
    pub median: f64,
    /// The third quartile.
    pub q3: f64,
    /// The greatest figure.
    pub max: f64,
}

impl Spread {
    /// Interpolates between neighbours, as R and NumPy do. An empty sample gives NaN.
    pub fn of(sample: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = sample.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let [min, q1, median, q3, max] = [0.0, 0.25, 0.5, 0.75, 1.0].map(|q| quantile(&sorted, q));
        Self { min, q1, median, q3, max }
    }
}

fn quantile(sorted: &[f64], q: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let place = q * last as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_lie_between_neighbours() {
        let numbers = |s: Spread| [s.min, s.q1, s.median, s.q3, s.max];
        assert_eq!(numbers(Spread::of([7.0])), [7.0; 5]);
        assert_eq!(numbers(Spread::of([4.0, 1.0, 3.0, 2.0])), [1.0, 1.75, 2.5, 3.25, 4.0]);
        assert_eq!(numbers(Spread::of([900.0, 2.0, 5.0, 1.0, 3.0])), [1.0, 2.0, 3.0, 5.0, 900.0]);
        assert!(Spread::of([]).median.is_nan());
    }

    #[test]
    fn each_figure_of_a_round_has_its_own_median() {
        let mut figures = [[3.0, 10.0], [1.0, 30.0], [2.0, 90.0]].into_iter();
        assert_eq!(medians(3, || figures.next().context("a round too many")).unwrap(), [2.0, 30.0]);
    }
}
