//! What a set of speed-ups says about a job.

/// Times differ by about this much from run to run, so a smaller gain is not one.
pub const WORTHWHILE_SPEEDUP: f64 = 1.1;

/// A law that misses a measured speed-up by more than this part of it does not describe the job.
const MISFIT: f64 = 0.1;

/// Amdahl's law: the speed-up on `ideal` times the power, when a fraction `serial` cannot use it.
pub fn amdahl(serial: f64, ideal: f64) -> f64 {
    1.0 / (serial + (1.0 - serial) / ideal)
}

/// The fraction from 0 to 1 with which [`amdahl`] fits these (ideal, measured) speed-ups best.
///
/// The law is linear in time, `1/measured - 1/ideal = serial * (1 - 1/ideal)`, so it is the times
/// whose squared errors are least.
pub fn serial_fraction(speedups: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let (mut xy, mut xx) = (0.0, 0.0);
    for (ideal, measured) in speedups {
        let (x, y) = (1.0 - 1.0 / ideal, 1.0 / measured - 1.0 / ideal);
        xy += x * y;
        xx += x * x;
    }
    (xx > 0.0).then(|| (xy / xx).clamp(0.0, 1.0))
}

/// Whether [`amdahl`] with this fraction comes close to each (ideal, measured) speed-up.
pub fn fits(serial: f64, speedups: impl IntoIterator<Item = (f64, f64)>) -> bool {
    let is_close =
        |(ideal, measured): (f64, f64)| (amdahl(serial, ideal) / measured - 1.0).abs() <= MISFIT;
    speedups.into_iter().all(is_close)
}

/// Where the speed-ups of ever larger jobs become worthwhile, and stay so.
pub fn break_even(speedups: &[f64]) -> Option<usize> {
    let paying = speedups.iter().rev().take_while(|&&speedup| speedup >= WORTHWHILE_SPEEDUP);
    Some(speedups.len() - paying.count()).filter(|&first| first < speedups.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check_fit(speedups: &[(f64, f64)], expected: f64) {
        let fitted = serial_fraction(speedups.iter().copied()).unwrap();
        assert!((fitted - expected).abs() < 1e-12, "{fitted} is not {expected}");
    }

    #[test]
    fn a_job_that_obeys_the_law_gives_its_fraction_back() {
        // Of 100 s, 20 s are serial: 60 s on two machines, 40 s on four and 30 s on eight.
        check_fit(&[(1.0, 1.0), (2.0, 100.0 / 60.0), (4.0, 2.5), (8.0, 100.0 / 30.0)], 0.2);
        assert!((amdahl(0.2, 4.0) - 2.5).abs() < 1e-12);
    }

    #[test]
    fn points_that_disagree_are_weighed_by_least_squares() {
        // (1/2 - s/2 + s - 1/2)² + (1/4 - s/4 + s - 1/2)² has the slope 13s/8 - 3/8.
        check_fit(&[(2.0, 2.0), (4.0, 2.0)], 3.0 / 13.0);
    }

    #[test]
    fn a_fraction_stays_a_fraction() {
        check_fit(&[(2.0, 3.0)], 0.0);
        check_fit(&[(2.0, 0.5)], 1.0);
        assert_eq!(serial_fraction([(1.0, 1.0)]), None);
    }

    #[test]
    fn a_lucky_small_job_is_not_where_machines_start_to_pay() {
        assert_eq!(break_even(&[0.8, 1.3, 1.05, 1.2, 1.9]), Some(3));
        assert_eq!(break_even(&[1.5, 1.9]), Some(0));
        assert_eq!(break_even(&[1.5, 0.9]), None);
        assert_eq!(break_even(&[]), None);
    }
}
