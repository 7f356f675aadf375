//! The quadrature rules: where each samples a panel, and with what weights.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// How samples are placed and weighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// The middles of 2^depth equal panels.
    #[default]
    Midpoint,
    /// The ends of 2^depth equal intervals, two to a panel. Depth 0 counts as depth 1.
    Simpson,
    /// 2^depth Gauss–Legendre points, eight to a panel, or all in one panel below depth 3.
    Gauss,
}

impl Rule {
    /// The (position, weight) of each sample in a panel from 0 to 1.
    ///
    /// Simpson's first sample also stands for the end of the panel before, so has both weights.
    pub(crate) fn samples(self, depth: u8) -> &'static [(f64, f64)] {
        match (self, depth) {
            (Self::Midpoint, _) | (Self::Gauss, 0) => &[(0.5, 1.0)],
            (Self::Simpson, _) => &[(0.0, 1.0 - 2.0 / 3.0), (0.5, 2.0 / 3.0)],
            (Self::Gauss, 1) => &GAUSS_2,
            (Self::Gauss, 2) => &GAUSS_4,
            (Self::Gauss, _) => &GAUSS_8,
        }
    }

    /// Whether the ends of a panel are sampled.
    pub(crate) fn is_closed(self) -> bool {
        self == Self::Simpson
    }

    /// How many panels the whole range has, for a depth within the limit.
    pub(crate) fn panels(self, depth: u8) -> u64 {
        (1u64 << depth).div_ceil(self.samples(depth).len() as u64)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Midpoint => "midpoint",
            Self::Simpson => "simpson",
            Self::Gauss => "gauss",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(text: &str) -> Result<Self, UnknownRule> {
        [Self::Midpoint, Self::Simpson, Self::Gauss]
            .into_iter()
            .find(|rule| text.eq_ignore_ascii_case(rule.name()))
            .ok_or_else(|| UnknownRule(text.to_owned()))
    }
}

/// A name that no [`Rule`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a rule; choose midpoint, simpson or gauss")]
pub struct UnknownRule(String);

// The roots t of the Legendre polynomial P, moved to (1 + t)/2, with weights 1/((1 - t²) P'(t)²).
const GAUSS_2: [(f64, f64); 2] = [(0.2113248654051871, 0.5), (0.7886751345948129, 0.5)];
const GAUSS_4: [(f64, f64); 4] = [
    (0.06943184420297371, 0.17392742256872692),
    (0.33000947820757187, 0.32607257743127305),
    (0.6699905217924281, 0.32607257743127305),
    (0.9305681557970263, 0.17392742256872692),
];
const GAUSS_8: [(f64, f64); 8] = [
    (0.019855071751231884, 0.05061426814518813),
    (0.10166676129318664, 0.11119051722668724),
    (0.2372337950418355, 0.15685332293894363),
    (0.4082826787521751, 0.181341891689181),
    (0.591717321247825, 0.181341891689181),
    (0.7627662049581645, 0.15685332293894363),
    (0.8983332387068134, 0.11119051722668724),
    (0.9801449282487681, 0.05061426814518813),
];
