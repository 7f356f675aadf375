//! Reads the last line that a run printed as named values: JSON, or pairs such as `energy=-1.5 steps=20`.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Seek};

use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use taskgrove_protocol::limits::VALUE_LINE_BYTES;

/// The name of a value that stands alone in its line.
const LONE_NAME: &str = "result";

/// Python writes these into JSON, which has no such numbers.
const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Names and values, in the order in which they were printed. No number is rounded.
pub struct Values(pub Vec<(String, Box<RawValue>)>);

impl Values {
    /// Nothing is read from a line unless all of it is.
    pub fn of(output: &str) -> Option<Self> {
        let line = output.trim_end().rsplit(['\n', '\r']).next()?.trim_start();
        let values = members(&quote_non_finite(line)).or_else(|| pairs(line))?;
        let names: HashSet<_> = values.iter().map(|(name, _)| name).collect();
        (names.len() == values.len() && !values.is_empty()).then_some(Self(values))
    }

    /// Reads only the end of `output`.
    pub fn at_end_of(mut output: impl Read + Seek) -> io::Result<Option<Self>> {
        let start = output.seek(io::SeekFrom::End(0))?.saturating_sub(VALUE_LINE_BYTES);
        let mut end = Vec::new();
        output.seek(io::SeekFrom::Start(start)).and_then(|_| output.read_to_end(&mut end))?;
        let end = String::from_utf8_lossy(&end);
        let is_whole = start == 0 || end.trim_end().contains('\n');
        Ok(Self::of(&end).filter(|_| is_whole))
    }

    /// Each name with its value as a table shows it.
    pub fn cells(&self) -> impl Iterator<Item = (&str, String)> {
        let cell = |json: &RawValue| match serde_json::from_str::<Option<String>>(json.get()) {
            Ok(text) => text.unwrap_or_default(),
            Err(_) => json.get().to_owned(),
        };
        self.0.iter().map(move |(name, json)| (name.as_str(), cell(json)))
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

fn members(json: &str) -> Option<Vec<(String, Box<RawValue>)>> {
    let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) else {
        return Some(vec![(LONE_NAME.to_owned(), serde_json::from_str(json).ok()?)]);
    };
    let mut members = Vec::from_iter(members);
    // Each value is a slice of the line, so their addresses give their order.
    members.sort_by_key(|(_, value)| value.get().as_ptr());
    Some(members.into_iter().map(|(name, value)| (name, value.to_owned())).collect())
}

fn quote_non_finite(mut rest: &str) -> String {
    let mut json = String::new();
    while let Some(first) = rest.chars().next() {
        let word = NON_FINITE.iter().find(|word| rest.starts_with(**word));
        let length = word.map(|it| it.len()).or_else(|| string_length(rest));
        let (token, after) = rest.split_at(length.unwrap_or(first.len_utf8()));
        let quote = if word.is_some() { "\"" } else { "" };
        json.extend([quote, token, quote]);
        rest = after;
    }
    json
}

/// The length of the JSON string that `text` begins with, if it begins with one.
fn string_length(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.starts_with('"').then(|| values.next()?.ok())??;
    Some(values.byte_offset())
}

/// Pairs may follow a label, as in `final: a=1, b="x y"`.
fn pairs(line: &str) -> Option<Vec<(String, Box<RawValue>)>> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';');
    let labelled = line.split_once(": ").filter(|(label, _)| !label.contains('='));
    let (mut rest, mut pairs) = (labelled.map_or(line, |(_, rest)| rest), Vec::new());
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=')?;
        // Fortran and `printf` pad a value with spaces, but `a= b=2` has none for `a`.
        let is_padded = after.split_whitespace().next().is_some_and(|word| !word.contains('='));
        let (name, after) = (name.trim(), if is_padded { after.trim_start() } else { after });
        // Further on, a second word may be the unit of the value before it.
        let is_phrase = pairs.is_empty() && name.chars().all(|c| c.is_alphabetic() || c == ' ');
        let length = string_length(after).or_else(|| after.find(is_separator));
        let (value, after) = after.split_at(length.unwrap_or(after.len()));
        if name.is_empty() || name.contains(is_separator) && !is_phrase || value.starts_with('=') {
            return None;
        }
        let json = serde_json::from_str(value).or_else(|_| to_raw_value(value)).ok()?;
        pairs.push((name.to_owned(), json));
        rest = after.trim_start_matches(is_separator);
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str) -> Option<String> {
        let cells = |values: Values| {
            Vec::from_iter(values.cells().map(|(name, cell)| format!("{name}:{cell}")))
        };
        Values::of(output).map(|values| cells(values).join("|"))
    }

    #[test]
    fn a_last_line_gives_its_values_in_their_order() {
        for (output, cells) in [
            ("step 1\n{\"z\": 1.10, \"a\": \"x,y\", \"m\": null}\r\n\n", "z:1.10|a:x,y|m:"),
            (r#"{"n": 123456789012345678901, "v": [1, 2]}"#, "n:123456789012345678901|v:[1, 2]"),
            (
                r#"{"a": NaN, "b": -Infinity, "c": "NaN \" NaN"}"#,
                r#"a:NaN|b:-Infinity|c:NaN " NaN"#,
            ),
            ("e=-1.5e-3 steps=20", "e:-1.5e-3|steps:20"),
            ("50%\rfinal: a = 1, b = nan; s=\"x y\"", "a:1|b:nan|s:x y"),
            ("a= b=2", "a:|b:2"),
            ("Final energy=  1.5 steps=  4", "Final energy:1.5|steps:4"),
            ("0.25", "result:0.25"),
        ] {
            assert_eq!(read(output).as_deref(), Some(cells), "{output}");
        }
    }

    #[test]
    fn a_line_that_is_only_partly_pairs_gives_nothing() {
        for output in [
            "",
            "a=1\ndone",
            "t=3 ms",
            "t=3 ms x=1",
            "x=1,5",
            "v=[1, 2]",
            "a=1 a=2",
            "{'a': 1}",
            "====",
        ] {
            assert_eq!(read(output), None, "{output}");
        }
    }
}
