//! Sums of money, in no particular currency. Nothing is ever paid.

use std::fmt;
use std::ops::{Add, AddAssign};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An amount in billionths, so that a task of some microseconds still costs something.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(u64);

/// What is no amount, or is past the limit.
#[derive(Debug, thiserror::Error)]
#[error("expected an amount from 0 to a billion, with no currency, such as 0.25")]
pub struct BadAmount;

const UNIT: f64 = 1e9;

impl Money {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// The amount in whole units.
    pub fn amount(self) -> f64 {
        self.0 as f64 / UNIT
    }

    /// What one of a machine's `threads` costs for `time`, if the whole costs this much a minute.
    pub fn for_thread(self, threads: usize, time: Duration) -> Self {
        Self((self.0 as f64 * time.as_secs_f64() / 60.0 / threads.max(1) as f64).round() as u64)
    }
}

impl TryFrom<f64> for Money {
    type Error = BadAmount;

    fn try_from(amount: f64) -> Result<Self, BadAmount> {
        (0.0..=UNIT)
            .contains(&amount)
            .then(|| Self((amount * UNIT).round() as u64))
            .ok_or(BadAmount)
    }
}

impl FromStr for Money {
    type Err = BadAmount;

    fn from_str(text: &str) -> Result<Self, BadAmount> {
        text.parse::<f64>().map_err(|_| BadAmount)?.try_into()
    }
}

impl fmt::Display for Money {
    /// With two decimals, or with as many as show two digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = self.0.checked_ilog10().map_or(2, |digits| 10u32.saturating_sub(digits));
        write!(f, "{:.*}", decimals.clamp(2, 9) as usize, self.amount())
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_costs_its_share_and_small_sums_show() {
        let price: Money = "6".parse().unwrap();
        let cost = |threads, ms| price.for_thread(threads, Duration::from_millis(ms)).to_string();
        assert_eq!([cost(1, 90_000), cost(4, 1000), cost(1, 1)], ["9.00", "0.025", "0.00010"]);
        assert!(["-1", "nan", "2e9", "$1"].iter().all(|text| text.parse::<Money>().is_err()));
    }
}
