//! A chart's axis: where a value lies along it, and where its marks go.

/// An axis has about this many steps.
const STEPS: f64 = 5.0;

pub struct Scale {
    /// The marks, ascending, with their labels. The first and the last are the axis's ends.
    pub ticks: Vec<(f64, String)>,
    is_logarithmic: bool,
}

impl Scale {
    /// An axis from zero to a round number at or past `most`.
    pub fn from_zero(most: f64, label: impl Fn(f64) -> String) -> Self {
        let step = round_numbers(most / STEPS).find(|&step| step >= most / STEPS).unwrap_or(1.0);
        let ticks = (0..=(most / step).ceil() as u32).map(|n| f64::from(n) * step);
        Self { ticks: ticks.map(|tick| (tick, label(tick))).collect(), is_logarithmic: false }
    }

    /// An axis between round numbers that enclose `least` and `most`, which are positive.
    pub fn logarithmic(least: f64, most: f64, label: impl Fn(f64) -> String) -> Self {
        let stride = if most / least > 100.0 { 3 } else { 1 };
        let mut ticks: Vec<f64> = Vec::new();
        for tick in round_numbers(least).step_by(stride) {
            if tick <= least {
                ticks.clear();
            }
            ticks.push(tick);
            if tick >= most && ticks.len() > 1 {
                break;
            }
        }
        let ticks = ticks.into_iter().map(|tick| (tick, label(tick))).collect();
        Self { ticks, is_logarithmic: true }
    }

    /// An axis with a mark at each of these ascending whole numbers.
    pub fn at(numbers: impl IntoIterator<Item = u64>, is_logarithmic: bool) -> Self {
        let ticks = numbers.into_iter().map(|number| (number as f64, number.to_string()));
        Self { ticks: ticks.collect(), is_logarithmic }
    }

    /// Where `value` lies, from 0 at the first mark to 1 at the last. A lone mark is in the middle.
    pub fn place(&self, value: f64) -> f64 {
        let [(first, _), .., (last, _)] = self.ticks[..] else { return 0.5 };
        match self.is_logarithmic {
            true => (value / first).ln() / (last / first).ln(),
            false => (value - first) / (last - first),
        }
    }
}

/// 1, 2, 5, 10, 20 and so on, from the power of ten at or below `start`.
fn round_numbers(start: f64) -> impl Iterator<Item = f64> {
    // Nothing that is charted is under a nanosecond or over 30,000 years.
    let powers = (start.log10().floor() as i32).clamp(-9, 12)..=12;
    powers.flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> String {
        scale.ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn marks_are_round_and_enclose_the_values() {
        let plain = |value: f64| value.to_string();
        assert_eq!(labels(Scale::from_zero(7.3, plain)), "0 2 4 6 8");
        assert_eq!(labels(Scale::logarithmic(3.0, 40.0, plain)), "2 5 10 20 50");
        assert_eq!(labels(Scale::logarithmic(3.0, 4000.0, plain)), "1 10 100 1000 10000");
        assert_eq!(labels(Scale::logarithmic(5.0, 5.0, plain)), "5 10");
    }

    #[test]
    fn values_lie_between_the_ends() {
        assert_eq!(Scale::at([2, 4, 10], false).place(4.0), 0.25);
        assert!((Scale::at([8, 128], true).place(32.0) - 0.5).abs() < 1e-12);
        assert_eq!(Scale::at([3], false).place(3.0), 0.5);
    }
}
