//! A parameter and its values, as `--vary` gives them.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskgrove_protocol::limits::SWEEP_ROWS;

use super::patterns;
use super::range::{Range, Steps, is_numeral};

/// The functions that make ranges in Python, MATLAB and R.
const RANGE_FUNCTIONS: [&str; 6] = ["range", "arange", "linspace", "logspace", "geomspace", "seq"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Vary {
    pub name: String,
    /// Each item of the list, with how many values come before it.
    items: Vec<(usize, Item)>,
    count: usize,
    /// Whether some of its values are the paths that a pattern has matched.
    pub(crate) has_paths: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Item {
    Typed(String),
    Range(Steps),
}

impl Vary {
    pub fn count(&self) -> usize {
        self.count
    }

    /// A value as it was typed. One in quotes keeps them, and so reads as a JSON string.
    pub fn value(&self, place: usize) -> String {
        match &self.items[self.items.partition_point(|it| it.0 <= place) - 1] {
            (_, Item::Typed(value)) => value.clone(),
            (before, Item::Range(steps)) => steps.get(place - before),
        }
    }

    /// A value without its quotes.
    pub fn text(&self, place: usize) -> String {
        let value = self.value(place);
        serde_json::from_str(&value).unwrap_or(value)
    }

    /// The same parameter, with each pattern such as `data/*.csv` replaced by the paths that `find` gives for it.
    pub(super) fn with_paths(&self, find: impl Fn(&str) -> Result<Vec<String>>) -> Result<Self> {
        let mut all = Self { items: Vec::new(), count: 0, ..self.clone() };
        for (_, item) in &self.items {
            let paths = match item {
                Item::Typed(value) => patterns::matches(value, &find),
                Item::Range(_) => Ok(None),
            };
            match paths.with_context(|| format!("--vary {}", self.name))? {
                Some(paths) => {
                    all.has_paths = true;
                    paths
                        .into_iter()
                        .for_each(|it| all.push(Item::Typed(Value::from(it).to_string())));
                }
                None => all.push(item.clone()),
            }
        }
        Ok(all)
    }

    fn push(&mut self, item: Item) {
        let count = if let Item::Range(steps) = &item { steps.count } else { 1 };
        self.items.push((self.count, item));
        self.count = self.count.saturating_add(count);
    }
}

impl FromStr for Vary {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let halves = text.split_once('=').map(|(name, values)| (name.trim(), values.trim()));
        let halves = halves.filter(|(name, values)| !name.is_empty() && !values.is_empty());
        let (name, list) = halves.context("expected a name and values, as in rate=0.1,0.2")?;
        let items = items(list)?;
        let mut vary =
            Self { name: name.to_owned(), items: Vec::new(), count: 0, has_paths: false };
        for (place, &item) in items.iter().enumerate() {
            ensure!(!item.is_empty(), r#"value {} is empty; write "" if it should be"#, place + 1);
            if let Some(range) = Range::of(item) {
                let steps = range.values().with_context(|| item.to_owned()).map_err(in_one_line)?;
                vary.push(Item::Range(steps));
            } else if let Some(doubt) = doubt(&items, place) {
                let quoted = shlex::try_quote(&format!("{name}={item:?}"))?.into_owned();
                bail!("{item} {doubt}. For that very text, put it in quotes: --vary {quoted}");
            } else {
                vary.push(Item::Typed(item.to_owned()));
            }
            ensure!(vary.count <= SWEEP_ROWS, "that is more than {SWEEP_ROWS} values");
        }
        Ok(vary)
    }
}

/// clap shows no causes.
fn in_one_line(error: Error) -> Error {
    Error::msg(format!("{error:#}"))
}

/// Cuts at the commas that are outside brackets and quotes.
fn items(mut rest: &str) -> Result<Vec<&str>> {
    let mut items = Vec::new();
    loop {
        rest = rest.trim_start();
        let (item, after) = rest.split_at(item_length(rest)?);
        ensure!(
            !item.starts_with('"') || serde_json::from_str::<String>(item).is_ok(),
            r#"{item} is not one text in quotes; write \" and \\ for a quote or a backslash in one"#
        );
        items.push(item.trim_end());
        let Some(after) = after.strip_prefix(',') else { return Ok(items) };
        rest = after;
    }
}

fn item_length(text: &str) -> Result<usize> {
    let (mut depth, mut in_quotes, mut is_escaped) = (0u32, false, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' if in_quotes => is_escaped = true,
            // The quote of `5"` opens nothing.
            '"' if in_quotes || at == 0 || depth > 0 => in_quotes = !in_quotes,
            _ if in_quotes => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => return Ok(at),
            _ => {}
        }
    }
    ensure!(
        depth == 0 || !text.contains(','),
        r#"a bracket in {text} is never closed; close it, or put its value in quotes, as in "(a""#
    );
    Ok(text.len())
}

/// What else an item was likely meant to be, and how to write that.
fn doubt(items: &[&str], place: usize) -> Option<&'static str> {
    let (item, before) = (items[place], place.checked_sub(1).map(|place| items[place]));
    let are_numbers = |parts: Vec<&str>| parts.len() > 1 && parts.into_iter().all(is_numeral);
    if item.starts_with('"') {
        None
    } else if is_foreign_range(item) {
        Some("looks like a range; write one as FIRST..LAST or FIRST..LAST..STEP, as in 0..1..0.25")
    } else if are_numbers(item.split(';').map(str::trim).collect())
        || items.len() == 1 && are_numbers(item.split_whitespace().collect())
        || items.len() == 1 && is_foreign_list(item)
    {
        Some("looks like several values; part them with commas, and write decimals with points")
    } else if before.is_some_and(|before| is_tail_of_number(before, item)) {
        Some("looks like the rest of the number before it; write that as in 1000.05")
    } else if !items[0].contains('=') && item.split_once('=').is_some_and(|(a, _)| is_name(a)) {
        Some("looks like another parameter; give each its own --vary")
    } else if item.starts_with('\'') && !item[1..].contains('\'') || item.ends_with('\\') {
        Some("seems to be cut short; only double quotes and brackets keep a comma in a value")
    } else {
        None
    }
}

/// Whether it is a range as another tool writes it, or a mistyped one.
fn is_foreign_range(item: &str) -> bool {
    let called = item.split_once('(').and_then(|(name, _)| name.rsplit('.').next());
    let bare = item.trim_matches(['[', ']', '{', '}', '(', ')']);
    called.is_some_and(|name| RANGE_FUNCTIONS.contains(&name))
        || matches!(bare, "..." | ".." | "…") && item != ".."
        || has_dots(bare)
        || has_colons(bare)
        || has_dash(bare)
}

/// Whether it is a list as the shell or R writes it: `{a,b}` or `c(1,2)`.
fn is_foreign_list(item: &str) -> bool {
    let is_set = item.starts_with('{') && item.ends_with('}') && !item.contains(':');
    item.contains(',') && (is_set || item.starts_with("c("))
}

/// True for `1..n`, `1...5`, `a..e` and `run1..run5`, and false for `../x` and `main..dev`.
fn has_dots(item: &str) -> bool {
    let halves = ["..", "…", " to "].iter().find_map(|mark| item.split_once(mark));
    let Some((first, last)) = halves.map(|(a, b)| (a.trim(), b.trim())) else { return false };
    let letters = |end: &str| end.replace(|c: char| c.is_ascii_digit(), "");
    let is_letter = |end: &str| end.len() == 1 && is_name(end);
    is_numeral(first.trim_end_matches(','))
        || is_numeral(last.trim_start_matches('.'))
        || is_letter(first) && is_letter(last)
        || first != last && letters(first) == letters(last)
}

/// True for `0:0.25:1`. A time such as `08:30` shows itself by its zeros.
fn has_colons(item: &str) -> bool {
    let parts: Vec<_> = item.split(':').map(str::trim).collect();
    (2..=3).contains(&parts.len()) && parts.iter().all(|part| is_numeral(part) && !is_padded(part))
}

/// True for `1-10` and Slurm's `1-10:2`, and false for `2024-01` and `1e-3`.
fn has_dash(item: &str) -> bool {
    let range = item.split_once(':').filter(|(_, step)| is_numeral(step)).map_or(item, |(a, _)| a);
    let number = |end: &str| end.trim().parse::<f64>().ok().filter(|_| is_numeral(end.trim()));
    range.split_once(['-', '–']).is_some_and(|(first, last)| {
        number(first).zip(number(last)).is_some_and(|(first, last)| first < last)
    })
}

/// True for the `000` of `1,000` and the `05` of `0,05`, and false for the `01` of `12,01`.
fn is_tail_of_number(before: &str, item: &str) -> bool {
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    are_digits(before)
        && are_digits(item)
        && !is_padded(before)
        && is_padded(item)
        && (item.len() > before.len() || item == "000")
}

fn is_padded(number: &str) -> bool {
    matches!(number.as_bytes(), [b'0', b'0'..=b'9', ..])
}

fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_give_their_values() {
        for (list, values) in [
            ("0.1, -1..1,08..10,../x", "0.1|-1|0|1|08|09|10|../x"),
            ("0..30..10,1..10..4,5..5..2", "0|10|20|30|1|5|9|5"),
            ("0.5..2..0.5", "0.5|1|1.5|2"),
            ("-0.2..0.3..0.1", "-0.2|-0.1|0|0.1|0.2|0.3"),
            ("3..1..-1, 001..100..99", "3|2|1|001|100"),
            ("1e-3..3e-3..1e-3,1e2..2e2..1e2", "0.001|0.002|0.003|100|200"),
            (
                "18446744073709551615..18446744073709551616",
                "18446744073709551615|18446744073709551616",
            ),
            ("[1,2],[3,[4,5]], (0,1],f(a,b)", "[1,2]|[3,[4,5]]|(0,1]|f(a,b)"),
            (r#"{"a":"],","b":2},"x, y","","1:3",5",:)"#, r#"{"a":"],","b":2}|x, y||1:3|5"|:)"#),
            (
                "08:30,2024-01,2024-01-02,1e-3,-5,main..dev,..",
                "08:30|2024-01|2024-01-02|1e-3|-5|main..dev|..",
            ),
            ("11,12,01,1 2,a b,-Dx=1,host:80", "11|12|01|1 2|a b|-Dx=1|host:80"),
        ] {
            let vary: Vary = format!("a={list}").parse().unwrap();
            assert_eq!(Vec::from_iter((0..vary.count()).map(|at| vary.text(at))).join("|"), values);
        }
    }

    #[test]
    fn what_may_be_meant_otherwise_is_refused() {
        let ranges = "0:0.25:1 1:10 [0:2:8] 1-10 1-9:2 1...5 1.. ..5 1..n 1..=5 1..9:2 a..e \
                      r1..r5 {1..5} 1,2,...,9 1,…,9 range(1,5) np.linspace(0,1,5) 1..2..3..4";
        let ranges = ranges.split(' ').map(|list| (list, "looks like a range"));
        for (list, complaint) in ranges.chain([
            ("", "expected a name and values"),
            ("1 to 5", "looks like a range"),
            ("2..1", "10..1..-1"),
            ("0.1..0.5", "give one"),
            ("0..1..0", "its step is 0"),
            ("0..0.25..1", "the step comes last"),
            ("0..1..1e-99", "36 digits"),
            ("1..9000000000000000000", "more than 1000000"),
            // `format!` panics on a width that does not fit in 16 bits.
            (&format!("{}..1", "0".repeat(1 << 16)), "padded to 64"),
            ("1,,2", "value 2 is empty"),
            ("1,2,", "value 3 is empty"),
            ("1 2 3", "several values"),
            ("{a,b}", "several values"),
            ("c(1,2)", "several values"),
            ("0,5;1,5", "several values"),
            ("1,000", "the rest of the number"),
            ("1,b=2", "another parameter"),
            ("[1,2", "never closed"),
            (r#""a,b"#, "not one text"),
            ("'a,b'", "cut short"),
        ]) {
            let error =
                format!("a={list}").parse::<Vary>().err().unwrap_or_else(|| panic!("{list}"));
            assert!(error.to_string().contains(complaint), "{list}: {error}");
        }
    }
}
