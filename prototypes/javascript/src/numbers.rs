//! Finds the numbers in JSON that JavaScript would silently change.

use std::fmt;

/// A number with no exponent and no more digits than this is below 2^53.
const SAFE_DIGITS: usize = 15;

/// How much of a number an error quotes.
const SHOWN_DIGITS: usize = 40;

/// A number as it is written, which JavaScript would read as another.
#[derive(Debug)]
pub struct Rounded {
    written: String,
    read: f64,
}

/// Refuses a whole number that JavaScript would not write back with the same digits, and any number
/// that is too large for it. One with a point or an exponent is a float, whose last digits may go.
pub fn check(json: &[u8]) -> Result<(), Rounded> {
    let (mut rest, mut in_string) = (json, false);
    while let Some(&first) = rest.first() {
        let mut length = 1;
        match first {
            b'"' => in_string = !in_string,
            b'\\' => length = rest.len().min(2),
            b'-' | b'0'..=b'9' if !in_string => {
                length = rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                check_number(&rest[..length])?;
            }
            _ => {}
        }
        rest = &rest[length..];
    }
    Ok(())
}

fn check_number(number: &[u8]) -> Result<(), Rounded> {
    let has_any = |marks: &[u8]| number.iter().any(|byte| marks.contains(byte));
    if number.len() <= SAFE_DIGITS && !has_any(b"eE") {
        return Ok(());
    }
    let written = String::from_utf8_lossy(number);
    match written.parse::<f64>() {
        // Rust, like JavaScript, prints the fewest digits that read back the same, and then zeros.
        Ok(read) if read.is_infinite() || !has_any(b".eE") && read.to_string() != written => {
            Err(Rounded { written: written.into_owned(), read })
        }
        _ => Ok(()),
    }
}

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { written, read } = self;
        match written.len() > SHOWN_DIGITS {
            true => write!(f, "JavaScript would round {written:.SHOWN_DIGITS$}… to {read:e}"),
            false => write!(f, "JavaScript would round {written} to {read}"),
        }
    }
}

impl std::error::Error for Rounded {}
