//! The values of a range such as `1..100` or `0.5..2..0.5`, counted without rounding.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// The widest that a range's numbers may be made by leading zeros.
const PADDED_DIGITS: usize = 64;

/// A number that is `digits` times 10 to the power of `exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

pub(super) struct Range<'a> {
    first: &'a str,
    last: &'a str,
    step: Option<&'a str>,
}

/// The numbers of a range, each written only when it is asked for.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Steps {
    pub count: usize,
    /// These two are in units of the last decimal place.
    start: i128,
    step: i128,
    decimals: u32,
    width: usize,
}

impl Steps {
    pub fn get(&self, place: usize) -> String {
        written(self.start + place as i128 * self.step, self.decimals, self.width)
    }
}

impl<'a> Range<'a> {
    /// Reads two or three numbers with two dots between them. `0...5` is ambiguous, and so no range.
    pub fn of(text: &'a str) -> Option<Self> {
        let parts: Vec<_> = text.split("..").map(str::trim).collect();
        let is_range = parts.iter().all(|part| is_numeral(part)) && !text.contains("...");
        match parts[..] {
            [first, last] if is_range => Some(Self { first, last, step: None }),
            [first, last, step] if is_range => Some(Self { first, last, step: Some(step) }),
            _ => None,
        }
    }

    /// `08..10` is 08, 09 and 10.
    pub fn values(&self) -> Result<Steps> {
        let Self { first, last, step } = *self;
        ensure!(
            step.is_some() || !format!("{first}{last}").contains(['.', 'e', 'E']),
            "a range without a step goes up in whole numbers; give one, as in 0..1..0.25"
        );
        let is_padded = first.starts_with('0') && !first.contains(['.', 'e', 'E']);
        let width = if is_padded { first.len() } else { 0 };
        ensure!(
            width <= PADDED_DIGITS,
            "a range's numbers may be padded to {PADDED_DIGITS} digits"
        );
        let ([start, end, step], decimals) = in_common_units([first, last, step.unwrap_or("1")])
            .context("a range's numbers may have 36 digits, counting those after the point")?;
        let span = end - start;
        ensure!(step != 0, "its step is 0");
        ensure!(
            span.signum() != -step.signum(),
            "its step leads away from {last}; a range goes up as in 1..10, or down as in 10..1..-1"
        );
        ensure!(
            span == 0 || span / step > 0,
            "its step goes past {last} at once; the step comes last, as in 0..1..0.25"
        );
        let count = (span / step + 1).try_into().unwrap_or(usize::MAX);
        Ok(Steps { count, start, step, decimals, width })
    }
}

/// Whether it is a number in digits, which `inf` and `nan` are not.
pub(super) fn is_numeral(text: &str) -> bool {
    text.parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit())
}

/// The numbers as whole multiples of their last decimal place, and which place that is.
fn in_common_units(numerals: [&str; 3]) -> Option<([i128; 3], u32)> {
    let [Some(a), Some(b), Some(c)] = numerals.map(Decimal::read) else { return None };
    let least = a.exponent.min(b.exponent).min(c.exponent).min(0);
    let [a, b, c] = [a, b, c].map(|number| number.in_units_of(least));
    (least >= -Decimal::DIGITS).then_some(([a?, b?, c?], least.unsigned_abs()))
}

fn written(units: i128, decimals: u32, width: usize) -> String {
    let (sign, one) = (if units < 0 { "-" } else { "" }, 10i128.pow(decimals));
    let (whole, fraction, places) = (units.abs() / one, units.abs() % one, decimals as usize);
    let text = format!("{sign}{whole:0width$}.{fraction:0places$}");
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl Decimal {
    /// The difference of two such numbers still fits an `i128`.
    const DIGITS: i32 = 36;

    fn read(numeral: &str) -> Option<Self> {
        let (mantissa, exponent) = numeral.split_once(['e', 'E']).unwrap_or((numeral, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent =
            exponent.parse::<i16>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        Some(Self { digits: format!("{whole}{fraction}").parse().ok()?, exponent: exponent.into() })
    }

    fn in_units_of(self, exponent: i32) -> Option<i128> {
        let units =
            self.digits.checked_mul(10i128.checked_pow(self.exponent.abs_diff(exponent))?)?;
        (units.unsigned_abs() < 10u128.pow(Self::DIGITS.unsigned_abs())).then_some(units)
    }
}
