//! A cell as a member of a prototype's input, and back.

use serde_json::value::{RawValue, to_raw_value};
use taskgrove_machine::text;
use taskgrove_rows::Json;

use crate::input;

/// The JSON that a cell holds, or else a string. Spreadsheets and Python have their own spellings
/// of true and false, and people write `.5`, `5.` and `+5`.
pub fn typed(cell: &str) -> serde_json::Result<Json> {
    let json = match (cell, cell.split_once('.')) {
        ("TRUE" | "True" | "FALSE" | "False", _) => cell.to_lowercase(),
        (_, Some((sign @ ("" | "-"), digits))) => format!("{sign}0.{digits}"),
        (_, Some((whole, ""))) if whole.parse::<i64>().is_ok() => format!("{whole}.0"),
        _ => cell.to_owned(),
    };
    let unsigned =
        json.strip_prefix('+').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let json = unsigned.unwrap_or(&json);
    match input::compact(json, "") {
        Ok(json) if cell == cell.trim() => RawValue::from_string(json),
        _ => to_raw_value(cell),
    }
}

/// A cell that [`typed`] reads as `json`, in which a spreadsheet finds no formula.
pub fn cell(json: &RawValue) -> String {
    let is_plain = |word: &String| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
            && typed(word).is_ok_and(|read| read.get() == json.get())
    };
    serde_json::from_str(json.get()).ok().filter(is_plain).unwrap_or_else(|| text::json(json.get()))
}
