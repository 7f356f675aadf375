//! Reads a number, with a decimal point or a decimal comma.

use super::{
    characters::prefix_length,
    error::{Cause, Mistake},
};

/// Reads the number at `start`, and returns it with the place where it ends.
///
/// With `decimal_comma` false, a comma is left to separate arguments.
pub(super) fn read(
    text: &[char],
    start: usize,
    decimal_comma: bool,
) -> Result<(f64, usize), Mistake> {
    let mut end = digits(text, start);
    match text[end..] {
        // The dot of MATLAB's .^ belongs to the operator.
        ['.', '^', ..] => {}
        ['.', ..] => end = digits(text, end + 1),
        [',', '0'..='9', ..] if decimal_comma => {
            let comma = end;
            end = digits(text, comma + 1);
            refuse_thousands(text, start, comma, end)?;
        }
        _ => {}
    }
    let is_zero = !text[start..end].iter().any(|digit| ('1'..='9').contains(digit));
    end = exponent(text, end);
    let typed = String::from_iter(&text[start..end]);
    match typed.replace(',', ".").replace("*^", "e").replace('_', "").parse::<f64>() {
        Ok(0.0) if !is_zero => {
            Err(Cause::BadNumber.at(start..end, "the smallest number is about 5e-324"))
        }
        Ok(value) if value.is_finite() => Ok((value, end)),
        _ => Err(Cause::BadNumber.at(start..end, "the largest number is about 1.8e308")),
    }
}

/// The end of a run of digits, which Python lets underscores group.
fn digits(text: &[char], start: usize) -> usize {
    let mut end = start;
    loop {
        match text[end..] {
            ['0'..='9', ..] => end += 1,
            ['_', '0'..='9', ..] if end > start => end += 1,
            _ => return end,
        }
    }
}

/// The end of an exponent such as `e-3` or Wolfram's `*^-3`, or `start` if there is none.
fn exponent(text: &[char], start: usize) -> usize {
    let marks = ["e", "E", "*^"];
    let Some(mark) = marks.iter().find_map(|mark| prefix_length(&text[start..], mark)) else {
        return start;
    };
    match text[start + mark..] {
        ['0'..='9', ..] => digits(text, start + mark),
        ['+' | '-', '0'..='9', ..] => digits(text, start + mark + 1),
        _ => start,
    }
}

fn refuse_thousands(text: &[char], start: usize, comma: usize, end: usize) -> Result<(), Mistake> {
    if end - comma != 4 || comma - start > 3 || text[start] == '0' {
        return Ok(());
    }
    let [whole, rest] = [start..comma, comma + 1..end].map(|span| String::from_iter(&text[span]));
    Err(Cause::Ambiguous.at(start..end, format!("write {whole}.{rest} or {whole}{rest}")))
}
