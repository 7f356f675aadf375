//! Prints an integral's value and its error, so that the truth lies within the one of the other.

use taskgrove_integral::Answer;
use taskgrove_machine::text;

/// The digits after the first that tell any two floats apart.
const ALL_DECIMALS: usize = 16;

/// The value, to the digits that its error supports. It is empty for a miss that nothing bounds.
pub fn value(answer: &Answer) -> String {
    match parts(answer) {
        [real, imaginary] if imaginary.is_empty() => real,
        [real, imaginary] => match imaginary.strip_prefix('-') {
            Some(size) => format!("{real} - {size}i"),
            None => format!("{real} + {imaginary}i"),
        },
    }
}

/// The real part of the [`value`], and the imaginary part if it has one.
pub fn parts(answer: &Answer) -> [String; 2] {
    [answer.value, answer.imaginary].map(|part| match (part, answer.error) {
        (Some(value), Some(error)) => text::number(shortened(value, error)),
        (Some(value), None) if answer.converged != Some(false) => text::number(value),
        _ => String::new(),
    })
}

/// The error of the printed [`value`], rounded up to two digits. It is empty if there is none.
pub fn error(answer: &Answer) -> String {
    match (answer.value, answer.error) {
        (Some(_), Some(0.0)) => "0".to_owned(),
        (Some(value), Some(error)) => {
            // The printed decimals are themselves only the nearest to a float.
            let shift =
                |part: f64| (shortened(part, error) - part).abs() + f64::EPSILON / 2.0 * part.abs();
            rounded_up(error + shift(value) + answer.imaginary.map_or(0.0, shift))
        }
        _ => String::new(),
    }
}

/// `value`, rounded to this many digits after the first.
pub fn rounded(value: f64, decimals: usize) -> f64 {
    format!("{value:.decimals$e}").parse().unwrap_or(value)
}

/// `value`, with the fewest digits that move it by a sixteenth of its error, or by a few floats within that.
fn shortened(value: f64, error: f64) -> f64 {
    let most = (error / 16.0 + 4.0 * f64::EPSILON * value.abs()).min(error / 2.0);
    let mut candidates = (0..ALL_DECIMALS).map(|decimals| rounded(value, decimals));
    candidates.find(|short| (short - value).abs() <= most).unwrap_or(value)
}

fn rounded_up(error: f64) -> String {
    // A step of half a percent skips no number of two digits.
    let mut steps = std::iter::successors(Some(error), |error| Some((error * 1.005).next_up()));
    format!("{:.1e}", steps.find(|&step| rounded(step, 1) >= error).unwrap_or(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(number: f64, bound: Option<f64>, converged: Option<bool>) -> [String; 2] {
        let answer = Answer { value: Some(number), error: bound, converged, ..Answer::default() };
        [value(&answer), error(&answer)]
    }

    #[test]
    fn a_value_has_the_digits_that_its_error_supports() {
        for (number, error, expected) in [
            (1.23456789, 4e-5, ["1.23457", "4.3e-5"]),
            (-1234.56789, 0.02, ["-1234.568", "2.1e-2"]),
            (1.23456789e-20, 9e-24, ["1.2346e-20", "9.4e-24"]),
            (8.999999999999998, 4e-15, ["9", "6.8e-15"]),
            (1.23456789, 70.0, ["1", "7.1e1"]),
            (0.0, 9.94e-17, ["0", "1.0e-16"]),
            (0.0, 0.0, ["0", "0"]),
        ] {
            assert_eq!(printed(number, Some(error), Some(true)), expected);
        }
    }

    #[test]
    fn all_that_is_within_the_error_is_within_the_printed_one() {
        for step in 0..4000 {
            let number = f64::from(step).sin() * 1.19f64.powi(step - 2000);
            let error = number.abs() * 0.97f64.powi(step % 1100);
            let [shown, bound] =
                printed(number, Some(error), Some(true)).map(|text| text.parse::<f64>().unwrap());
            assert!((shown - number).abs() + error <= bound, "{number} ± {error}");
            assert!(bound <= 1.7 * error + f64::EPSILON * number.abs(), "{number} ± {error}");
        }
    }

    #[test]
    fn without_an_error_only_a_fixed_rule_has_a_value() {
        assert_eq!(printed(0.1 + 0.2, None, None), ["0.30000000000000004", ""]);
        assert_eq!(printed(500.0, None, Some(false)), ["", ""]);
    }
}
