//! A parameter and its values, as `--vary` gives them.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use taskgrove_protocol::limits::TABLE_ROWS;

/// The widest that a range's numbers may be made by leading zeros.
const DIGITS: usize = 64;

#[derive(Clone)]
pub struct Vary {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Vary {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let halves = text.split_once('=').map(|(name, values)| (name.trim(), values.trim()));
        let halves = halves.filter(|(name, values)| !name.is_empty() && !values.is_empty());
        let (name, items) = halves.context("expected a name and values, as in rate=0.1,0.2")?;
        let mut values = Vec::new();
        for item in items.split(',') {
            values.extend(expand(item.trim())?);
            ensure!(values.len() <= TABLE_ROWS, "that is more than {TABLE_ROWS} values");
        }
        Ok(Self { name: name.to_owned(), values })
    }
}

/// `08..10` is 08, 09 and 10. Anything that is not a range stands for itself.
fn expand(item: &str) -> Result<Vec<String>> {
    let is_number = |end: &str| end.parse::<f64>().is_ok();
    let ends = item.split_once("..").filter(|(first, last)| is_number(first) && is_number(last));
    let Some((first, last)) = ends else { return Ok(vec![item.to_owned()]) };
    let width = if first.starts_with('0') { first.len() } else { 0 };
    ensure!(width <= DIGITS, "a range's numbers may be padded to {DIGITS} digits");
    match (first.parse::<i64>(), last.parse::<i64>()) {
        (Ok(first), Ok(last)) if first <= last => {
            Ok((first..=last).take(TABLE_ROWS + 1).map(|n| format!("{n:0width$}")).collect())
        }
        _ => bail!("a range goes up in whole numbers, as in 1..100; list other values with commas"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_give_their_values() {
        let values = |text: &str| text.parse::<Vary>().ok().map(|vary| vary.values.join(" "));
        assert_eq!(values("a=0.1, -1..1,08..10,../x").unwrap(), "0.1 -1 0 1 08 09 10 ../x");
        for refused in ["a", "a=", "=1", "a=2..1", "a=0.1..0.5", "a=1..9000000000000000000"] {
            assert_eq!(values(refused), None, "{refused}");
        }
    }

    /// `format!` panics on a width that does not fit in 16 bits.
    #[test]
    fn a_range_with_too_many_leading_zeros_is_refused() {
        assert!(format!("a={}..1", "0".repeat(1 << 16)).parse::<Vary>().is_err());
    }
}
