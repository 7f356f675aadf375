//! Lists of whole numbers on the command line, such as `1,2,4..8`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Each value multiplies the grid, so a longer list is a slip of the finger.
const MOST_VALUES: usize = 256;

/// Ascending, each value once, and never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct List<T>(pub Vec<T>);

/// A parser of lists whose values are all `allowed`. A range includes both its ends.
pub fn of<T: TryFrom<u64>>(
    allowed: RangeInclusive<u64>,
) -> impl Fn(&str) -> Result<List<T>, String> + Clone {
    move |text| {
        let mut values = BTreeSet::new();
        for item in text.split(',') {
            values.extend(range(item, &allowed)?.take(MOST_VALUES + 1));
            if values.len() > MOST_VALUES {
                return Err(format!(
                    "that is over {MOST_VALUES} values; list a few, as in 8,64,512"
                ));
            }
        }
        Ok(List(values.into_iter().filter_map(|value| value.try_into().ok()).collect()))
    }
}

fn range(item: &str, allowed: &RangeInclusive<u64>) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = item.split_once("..=").or(item.split_once("..")).unwrap_or((item, item));
    let (first, last) = (number(first, allowed)?, number(last, allowed)?);
    match first <= last {
        true => Ok(first..=last),
        false => Err(format!("{first}..{last} runs backwards; write {last}..{first}")),
    }
}

fn number(text: &str, allowed: &RangeInclusive<u64>) -> Result<u64, String> {
    let (least, most) = (allowed.start(), allowed.end());
    match text.trim().parse() {
        Ok(number) if allowed.contains(&number) => Ok(number),
        Ok(number) => Err(format!("{number} is not between {least} and {most}")),
        Err(_) => Err("expected whole numbers and ranges, such as 1,2,4..8".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<u64>, String> {
        of(1..=1 << 40)(text).map(|List(values)| values)
    }

    #[test]
    fn ranges_include_their_ends_and_values_come_once_in_order() {
        assert_eq!(parse("10..13").unwrap(), [10, 11, 12, 13]);
        assert_eq!(parse("8, 1,2..=3,3..3").unwrap(), [1, 2, 3, 8]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("", "whole numbers"),
            ("1,,2", "whole numbers"),
            ("1-4", "whole numbers"),
            ("2..", "whole numbers"),
            ("1.5", "whole numbers"),
            ("0..2", "0 is not between 1 and"),
            ("20..10", "write 10..20"),
            ("1..1000000000000", "over 256 values"),
        ] {
            assert!(parse(text).unwrap_err().contains(expected), "{text}");
        }
    }
}
