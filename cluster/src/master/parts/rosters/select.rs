//! Chooses some peers by their ratings.

use taskgrove_protocol::{Choice, Select};

/// The band widens by a tenth of a standard deviation at a time, up to this many tenths.
const WIDEST_TENTHS: u8 = 30;

/// A rating on the band's very edge is inside, however the sums round.
const ROUNDING: f64 = 1e-12;

/// The peers that `choice` takes from `rated`, which is sorted with the best first.
pub(super) fn select<P: Copy>(Choice { count, select }: Choice, rated: &[(P, f64)]) -> Vec<P> {
    let band = match select {
        Select::Best => None,
        Select::Band => band(rated, count.into()),
    };
    band.as_deref().unwrap_or(rated).iter().take(count.into()).map(|&(peer, _)| peer).collect()
}

/// The narrowest band around the mean that holds more than `count`.
fn band<P: Copy>(rated: &[(P, f64)], count: usize) -> Option<Vec<(P, f64)>> {
    let mean_of = |f: &dyn Fn(f64) -> f64| {
        rated.iter().map(|&(_, rating)| f(rating)).sum::<f64>() / rated.len() as f64
    };
    let mean = mean_of(&|rating| rating);
    let deviation = mean_of(&|rating| (rating - mean) * (rating - mean)).sqrt();
    let mut bands = (1..=WIDEST_TENTHS).map(|tenths| {
        let reach = deviation * f64::from(tenths) / 10.0 + ROUNDING;
        rated.iter().copied().filter(|(_, rating)| (rating - mean).abs() <= reach).collect()
    });
    bands.find(|band: &Vec<_>| band.len() > count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(select: Select, count: u16, ratings: &[f64], expected: &[f64]) {
        let rated: Vec<_> = ratings.iter().map(|&rating| (rating, rating)).collect();
        assert_eq!(super::select(Choice { count, select }, &rated), expected);
    }

    /// Their mean is 0.5 and their deviation 0.2, so they lie 2, 1, 0, 0, ½, ½, ½ and 1½ from it.
    const EIGHT: [f64; 8] = [0.9, 0.7, 0.5, 0.5, 0.4, 0.4, 0.4, 0.2];

    #[test]
    fn the_band_widens_until_it_holds_more_than_are_needed() {
        check(Select::Band, 1, &EIGHT, &[0.5]);
        check(Select::Band, 2, &EIGHT, &[0.5, 0.5]);
        check(Select::Band, 4, &EIGHT, &[0.5, 0.5, 0.4, 0.4]);
        check(Select::Band, 5, &EIGHT, &[0.7, 0.5, 0.5, 0.4, 0.4]);
        check(Select::Band, 6, &EIGHT, &[0.7, 0.5, 0.5, 0.4, 0.4, 0.4]);
        check(Select::Band, 2, &[0.3; 3], &[0.3, 0.3]);
    }

    #[test]
    fn past_three_deviations_the_best_are_taken() {
        check(Select::Best, 2, &EIGHT, &[0.9, 0.7]);
        // The one that stands out lies √10 deviations from the mean.
        let ratings = [[1.0].as_slice(), &[0.5; 10]].concat();
        check(Select::Band, 9, &ratings, &ratings[1..10]);
        check(Select::Band, 10, &ratings, &ratings[..10]);
    }
}
