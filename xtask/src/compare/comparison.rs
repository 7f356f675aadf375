//! One comparison, as a row of a Markdown table.

use std::fmt::{self, Display, Formatter};

pub struct Comparison {
    pub what: String,
    pub unit: Unit,
    pub ours: f64,
    pub rival: String,
    pub theirs: f64,
    pub target: Target,
}

impl Comparison {
    pub const HEADING: &str = "\
        | what | Taskgrove | against | its figure | ratio | target | met |\n\
        | --- | ---: | --- | ---: | ---: | --- | --- |";
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { what, unit, rival, target, .. } = self;
        let [ours, theirs] = [self.ours, self.theirs].map(|figure| unit.show(figure));
        let ratio = self.ours / self.theirs;
        let met = target.is_met_by(ratio).map_or("", |met| if met { "yes" } else { "**no**" });
        let ratio = three_digits(ratio);
        write!(f, "| {what} | {ours} | {rival} | {theirs} | {ratio} | {target} | {met} |")
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    Megabytes,
    PerSecond,
    Seconds,
    Times,
}

impl Unit {
    fn show(self, figure: f64) -> String {
        match self {
            Self::Megabytes => format!("{} MB", three_digits(figure)),
            Self::PerSecond if figure >= 1e6 => format!("{} million/s", three_digits(figure / 1e6)),
            Self::PerSecond => format!("{}/s", three_digits(figure)),
            Self::Seconds if figure < 1.0 => format!("{} ms", three_digits(figure * 1e3)),
            Self::Seconds => format!("{} s", three_digits(figure)),
            Self::Times => format!("{}×", three_digits(figure)),
        }
    }
}

/// A bound on our figure divided by the rival's.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Target {
    fn is_met_by(self, ratio: f64) -> Option<bool> {
        match self {
            Self::AtLeast(bound) => Some(ratio >= bound),
            Self::AtMost(bound) => Some(ratio <= bound),
            Self::None => None,
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "at least {bound}"),
            Self::AtMost(bound) => write!(f, "at most {}", (bound * 1e3).round() / 1e3),
            Self::None => f.write_str("none"),
        }
    }
}

/// Runs differ by more than a fourth digit would tell.
fn three_digits(figure: f64) -> String {
    let decimals = 2.0 - figure.log10().floor();
    let step = 10f64.powf(-decimals);
    format!("{:.*}", decimals.clamp(0.0, 9.0) as usize, (figure / step).round() * step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(unit: Unit, ours: f64, theirs: f64, target: Target) -> String {
        Comparison { what: "a".into(), unit, ours, rival: "b".into(), theirs, target }.to_string()
    }

    #[test]
    fn a_row_judges_the_ratio_before_rounding_it() {
        assert_eq!(
            row(Unit::PerSecond, 48_990.0, 49_000.0, Target::AtLeast(1.0)),
            "| a | 49000/s | b | 49000/s | 1.000 | at least 1 | **no** |"
        );
        assert_eq!(
            row(Unit::Seconds, 0.01234, 1.5, Target::AtMost(0.1)),
            "| a | 12.3 ms | b | 1.50 s | 0.00823 | at most 0.1 | yes |"
        );
    }
}
