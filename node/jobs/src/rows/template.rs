//! A command line in which `{column}` stands for a row's value.

use anyhow::{Result, bail};
use taskgrove_machine::text;

/// What GNU parallel replaces besides `{}`, after the number of a column if there is one.
const PARALLEL_MODIFIERS: [&str; 7] = ["", ".", "/", "//", "/.", "#", "%"];

/// A command line, as the segments of each argument.
pub struct CommandTemplate<'a>(Vec<Vec<Segment<'a>>>);

#[derive(Clone, Copy)]
enum Segment<'a> {
    Text(&'a str),
    /// What stands between braces. A plain word must be a column, and anything else may be one.
    Braced(&'a str),
    /// What stands between doubled braces.
    Doubled(&'a str),
}

impl<'a> CommandTemplate<'a> {
    pub fn new(arguments: &'a [String]) -> Self {
        Self(arguments.iter().map(|argument| segments(argument)).collect())
    }

    /// The columns that it cannot do without.
    pub fn columns(&self) -> impl Iterator<Item = &'a str> {
        self.braced().filter(|inner| is_word(inner))
    }

    pub fn uses(&self, column: &str) -> bool {
        self.braced().any(|inner| inner == column)
    }

    fn braced(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flatten().filter_map(|segment| match segment {
            Segment::Braced(inner) => Some(*inner),
            _ => None,
        })
    }

    /// Refuses what would reach the program as it is, but seems meant to be one of the `columns`.
    ///
    /// Programs have braces of their own, so most are doubted only while a column goes unused.
    pub fn check(&self, columns: &[String]) -> Result<()> {
        let columns: Vec<_> =
            columns.iter().map(String::as_str).filter(|c| !c.is_empty()).collect();
        let unused: Vec<_> = columns.iter().copied().filter(|column| !self.uses(column)).collect();
        for (place, segments) in self.0.iter().enumerate() {
            for segment in segments {
                let (column, typed, literal) = match *segment {
                    Segment::Braced(inner) if !columns.contains(&inner) => {
                        let Some(column) = meant(inner, &columns, &unused) else { continue };
                        (column, format!("{{{inner}}}"), format!("write {{{{{inner}}}}}"))
                    }
                    Segment::Text(text) if unused.len() == columns.len() => {
                        let found = unused.iter().find_map(|&c| Some((c, half_written(text, c)?)));
                        let Some((column, typed)) = found else { continue };
                        (column, typed, "give the column another name".to_owned())
                    }
                    _ => continue,
                };
                let place =
                    if place == 0 { "the program".into() } else { format!("argument {place}") };
                bail!(
                    "{place}: {} would be the same in every row. For a row's value as it is written, \
                     write {{{column}}}; to pass this on, {}",
                    text::line(&typed),
                    text::line(&literal)
                );
            }
        }
        Ok(())
    }

    /// A value is never read again, so it stays within its argument whatever it holds.
    pub fn fill(&self, record: &[(&str, String)]) -> Vec<String> {
        let columns: Vec<_> = record.iter().map(|(column, _)| *column).collect();
        let fill = |segment: &Segment| match *segment {
            Segment::Text(text) => text.to_owned(),
            Segment::Braced(inner) => match record.iter().find(|(column, _)| *column == inner) {
                Some((_, value)) => value.clone(),
                None => format!("{{{inner}}}"),
            },
            // Doubled braces protect what single ones would not pass on.
            Segment::Doubled(inner)
                if is_word(inner) || meant(inner, &columns, &columns).is_some() =>
            {
                format!("{{{inner}}}")
            }
            Segment::Doubled(inner) => format!("{{{{{inner}}}}}"),
        };
        self.0.iter().map(|segments| segments.iter().map(fill).collect()).collect()
    }
}

/// Programs of awk, JSON and the shell's `${NAME}` have braces too, and are left alone.
fn segments(mut rest: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while let Some(close) = rest.find('}') {
        let (head, tail) = rest.split_at(close + 1);
        rest = tail;
        let Some((before, inner)) = head[..close].rsplit_once('{') else {
            segments.push(Segment::Text(head));
            continue;
        };
        match before.strip_suffix('{').zip(tail.strip_prefix('}')) {
            Some((before, after)) => {
                segments.extend([Segment::Text(before), Segment::Doubled(inner)]);
                rest = after;
            }
            None if before.ends_with('$') => segments.push(Segment::Text(head)),
            None => segments.extend([Segment::Text(before), Segment::Braced(inner)]),
        }
    }
    segments.push(Segment::Text(rest));
    segments
}

fn is_word(inner: &str) -> bool {
    inner.starts_with(char::is_alphabetic) && inner.chars().all(|c| is_in_name(c) || c == '-')
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The column that `{inner}` seems to stand for.
fn meant<'c>(inner: &str, columns: &[&'c str], unused: &[&'c str]) -> Option<&'c str> {
    let (name, format) = inner.split_once([':', '!', '%']).unwrap_or((inner, ""));
    let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-', '(', ')', '[', ']'], "");
    let is_format = format.is_empty() || is_format(format);
    let is_named = |column: &&str| {
        *column == inner || is_format && !name.is_empty() && letters(name) == letters(column)
    };
    let is_mentioned = |column: &&str| {
        !inner.contains(['"', '\'', '$', ';'])
            && inner.split(|c| !is_in_name(c)).any(|w| w == *column)
    };
    let modifier = name.trim().trim_start_matches(|c: char| c.is_ascii_digit());
    let is_placeholder = is_format
        && (PARALLEL_MODIFIERS.contains(&modifier) || is_word(name.trim().trim_start_matches('_')));
    let is_awk = inner != inner.trim() && matches!(inner.trim(), "print" | "next" | "exit");
    let guess = unused.first().copied().filter(|_| is_placeholder && !is_awk);
    let is_reckoned = |column: &&str| {
        let rest = inner.strip_prefix(column).and_then(|rest| rest.strip_prefix(['+', '*', '/']));
        inner == "#" || rest.is_some_and(|number| number.parse::<f64>().is_ok())
    };
    let always = columns.iter().copied().find(|column| is_named(column) || is_reckoned(column));
    always.or(unused.iter().copied().find(is_mentioned)).or(guess)
}

/// Whether it is how Python or printf format a value, as `03d`, `.2f`, `>8` or `r` are.
fn is_format(text: &str) -> bool {
    let options = text.strip_suffix(|c| "bdeEfFgGorsxX%".contains(c)).unwrap_or(text);
    let is_number = text.parse::<f64>().is_ok() && !text.starts_with(['0', '.']);
    !is_number && options.chars().all(|c| c.is_ascii_digit() || ".,_<>^+-#".contains(c))
}

/// Where `text` has `column` as the shell or another tool would mark it, or after a brace that is never closed.
fn half_written(text: &str, column: &str) -> Option<String> {
    let forms = ["${_}", "$(_)", "%(_)", "%_%", "@_@", "<_>", "$_", "{_"];
    let forms = forms.map(|form| form.replace('_', column));
    let is_in_text = |form: &String| {
        let mut rests = text.split(form.as_str()).skip(1);
        rests.any(|rest| !form.ends_with(column) || !rest.starts_with(is_in_name))
    };
    forms.into_iter().find(is_in_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_columns_are_replaced() {
        let record = [("n", "{m} x".to_owned()), ("m", "2".to_owned()), ("a b", "3".to_owned())];
        for (argument, filled, columns) in [
            ("{n}", "{m} x", "n"),
            ("--m={m}.{m}", "--m=2.2", "m m"),
            ("{a b}", "3", ""),
            ("m={m}; echo ${m}", "m=2; echo ${m}", "m"),
            ("{a-b} {{a-b}} {a..z}", "{a-b} {a-b} {a..z}", "a-b"),
            ("{{n}} {{print}} {{a b}}", "{n} {print} {a b}", ""),
            ("{{}} {{1}} {{n:03d}} {{n+1}}", "{} {1} {n:03d} {n+1}", ""),
            (r#"{{.Name}} {{"k":1}} {"a":{}}"#, r#"{{.Name}} {{"k":1}} {"a":{}}"#, ""),
            (r#"{"k":{m}}"#, r#"{"k":2}"#, "m"),
            ("BEGIN{print $1} ${HOME} {} }{", "BEGIN{print $1} ${HOME} {} }{", ""),
        ] {
            let arguments = [argument.to_owned()];
            let template = CommandTemplate::new(&arguments);
            assert_eq!(template.fill(&record), [filled]);
            assert_eq!(template.columns().collect::<Vec<_>>().join(" "), columns);
        }
    }

    fn check(argument: &str) -> Result<()> {
        CommandTemplate::new(&["sim".into(), argument.into()]).check(&["rate".into()])
    }

    #[test]
    fn what_seems_meant_as_a_value_is_refused() {
        let mistakes = "{}|{1}|{0}|{.}|{1/.}|{#}|{:03d}|{0:.2f}|{rat:03d}|{_rate}|{rate*2}|{rate[0]}|\
                        { rate }|{rate:03d}|{rate!r}|{Rate:>8}|{rate%.2f}|${rate}|$rate|{rate|\
                        %rate%|<rate>|@rate@|$(rate)|%(rate)";
        for typed in mistakes.split('|') {
            let error =
                check(&format!("out-{typed}.csv")).err().unwrap_or_else(|| panic!("{typed}"));
            assert!(
                error.to_string().starts_with(&format!("argument 1: {typed} would")),
                "{error}"
            );
        }
        for beside in ["{rate:.2f}", "{rate+1}", "{#}"] {
            assert!(check(&format!("{{rate}} {beside}")).is_err(), "{beside}");
        }
    }

    #[test]
    fn the_braces_of_programs_are_let_through() {
        for argument in [
            "{print $1} { print } {s += $2; n++} ${HOME} $rates {a,b} {1..3}",
            r#"{"rate": 1} {'rate': 1} {a: 1} {a:1} {{}} {{rate:03d}}"#,
            r#"d = {}; print("{} {1}".format({rate}), f"{x:.2f}", {rate: 1}, "[0-9]{3}")"#,
            "rate={rate}; echo ${rate} $rate",
        ] {
            check(argument).unwrap();
        }
    }
}
