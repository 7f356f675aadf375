//! Texts in which `{column}` stands for a row's value: arguments, patterns, variables and input files.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use taskgrove_machine::text;

use super::format::{Format, PathPart};

/// What GNU parallel replaces besides `{}`, after the number of a column if there is one.
const PARALLEL_MODIFIERS: [&str; 7] = ["", ".", "/", "//", "/.", "#", "%"];

/// All the texts of one sweep, before its columns are known.
#[derive(Default)]
pub struct TypedTexts(Vec<TypedText>);

struct TypedText {
    /// What an error calls the text.
    place: String,
    text: String,
    braces: Vec<Braces>,
    /// Whether it is a file, whose `{}` is always its own.
    is_file: bool,
}

/// A pair of braces in a text.
struct Braces {
    /// The stretch of the text, with the braces themselves.
    range: Range<usize>,
    /// What stands between them. A plain word must be a column, and anything else may be one.
    inner: String,
    is_doubled: bool,
}

/// A text whose placeholders have their columns.
pub struct Template {
    text: String,
    pub gaps: Vec<(Range<usize>, Gap)>,
}

#[derive(Clone, PartialEq)]
pub enum Gap {
    /// What doubled braces stand for.
    Text(String),
    Value(Placeholder),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Placeholder {
    pub column: usize,
    part: Option<PathPart>,
    format: Option<Format>,
}

impl TypedTexts {
    pub fn add(&mut self, place: String, text: &str) {
        self.0.push(TypedText {
            place,
            text: text.to_owned(),
            braces: braces(text),
            is_file: false,
        });
    }

    pub fn add_file(&mut self, place: String, text: &str) {
        self.0.push(TypedText {
            place,
            text: text.to_owned(),
            braces: braces(text),
            is_file: true,
        });
    }

    /// The names that have a format or a part, and so are likely to be columns.
    pub fn likely(&self) -> impl Iterator<Item = &str> {
        self.single().filter_map(|inner| {
            let name = inner.split([':', '.']).next().filter(|name| is_word(name))?;
            Placeholder::read(inner, &[name.to_owned()], false).map(|_| name)
        })
    }

    /// The columns that the texts cannot do without.
    pub fn needed(&self) -> impl Iterator<Item = &str> {
        self.single().filter(|inner| is_word(inner))
    }

    /// Whether `{}` is the only way in which the texts name a column.
    pub fn name_only_lone_column(&self) -> bool {
        self.likely().next().is_none()
            && self.in_command().any(|it| Placeholder::read(it, &[], true).is_some())
    }

    /// Whether each of the `columns` has a placeholder.
    pub fn used(&self, columns: &[String]) -> Vec<bool> {
        let (mut used, has_lone) = (vec![false; columns.len()], self.has_lone_column(columns));
        let named = self.single().filter_map(|it| Placeholder::read(it, columns, false));
        named
            .chain(self.in_command().filter_map(|it| Placeholder::read(it, columns, has_lone)))
            .for_each(|it| used[it.column] = true);
        used
    }

    /// `{}` is a program's own, as in `d = {}`, where the only column is named as well.
    fn has_lone_column(&self, columns: &[String]) -> bool {
        columns.len() == 1 && self.in_command().all(|inner| find_column(inner, columns).is_none())
    }

    fn in_command(&self) -> impl Iterator<Item = &str> {
        let all = self.0.iter().filter(|text| !text.is_file).flat_map(|text| &text.braces);
        all.filter(|braces| !braces.is_doubled).map(|braces| braces.inner.as_str())
    }

    fn single(&self) -> impl Iterator<Item = &str> {
        let all = self.0.iter().flat_map(|text| &text.braces);
        all.filter(|braces| !braces.is_doubled).map(|braces| braces.inner.as_str())
    }

    /// The template of each text. What would reach the program as it is, but seems meant to be one of
    /// the `columns`, is refused.
    ///
    /// Programs have braces of their own, so most are doubted only while a column goes unused.
    pub fn bind(self, columns: &[String]) -> Result<Vec<Template>> {
        let (has_lone, names) =
            (self.has_lone_column(columns), Vec::from_iter(columns.iter().map(String::as_str)));
        let unused = names.iter().zip(self.used(columns)).filter(|(_, is_used)| !is_used);
        let unused: Vec<_> = unused.map(|(name, _)| *name).collect();
        let is_named = self.in_command().any(|it| Placeholder::read(it, columns, false).is_some());
        ensure!(
            !(has_lone && is_named && self.in_command().any(str::is_empty)),
            "{{}} may be the row's value or the program's own; write {{{}}} for the one, or {{{{}}}} for the other",
            names[0]
        );
        let bind = |typed: TypedText| {
            let mut gaps = Vec::new();
            for Braces { range, inner, is_doubled } in &typed.braces {
                let placeholder = Placeholder::read(inner, columns, has_lone && !typed.is_file);
                if *is_doubled {
                    // Doubled braces protect what single ones would not pass on.
                    let is_escape = is_word(inner)
                        || placeholder.is_some()
                        || meant(inner, &names, &names).is_some();
                    gaps.extend(
                        is_escape.then(|| (range.clone(), Gap::Text(format!("{{{inner}}}")))),
                    );
                } else if let Some(placeholder) = placeholder {
                    gaps.push((range.clone(), Gap::Value(placeholder)));
                } else if let Some(column) = meant(inner, &names, &unused) {
                    typed.refuse(
                        &format!("{{{inner}}}"),
                        column,
                        &format!("write {{{{{inner}}}}}"),
                    )?;
                }
            }
            for column in unused.iter().filter(|_| unused.len() == names.len()) {
                if let Some(form) = typed.between_braces().find_map(|it| half_written(it, column)) {
                    typed.refuse(&form, column, "give the column another name")?;
                }
            }
            Ok(Template { text: typed.text, gaps })
        };
        self.0.into_iter().map(bind).collect()
    }

    /// What an error calls the first text that has `{name}`.
    pub fn place_of(&self, name: &str) -> &str {
        let has_it =
            |text: &&TypedText| text.braces.iter().any(|it| !it.is_doubled && it.inner == name);
        self.0.iter().find(has_it).map_or("", |text| &text.place)
    }
}

impl TypedText {
    fn between_braces(&self) -> impl Iterator<Item = &str> {
        let starts = [0].into_iter().chain(self.braces.iter().map(|it| it.range.end));
        let ends = self.braces.iter().map(|it| it.range.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    fn refuse(&self, typed: &str, column: &str, to_pass_on: &str) -> Result<()> {
        let has_suffix =
            [':', '.'].iter().any(|mark| typed.starts_with(&format!("{{{column}{mark}")));
        let unknown = if has_suffix {
            ", since it is no format such as :.2f, :03d or :.3e, nor .stem, .name, .suffix or .parent"
        } else {
            ""
        };
        bail!(
            "{}: {} would be the same in every row{unknown}. For a row's value as it is written, \
             write {{{column}}}; to pass this on, {}",
            self.place,
            text::line(typed),
            text::line(to_pass_on)
        )
    }
}

impl Template {
    /// A text that is passed on as it is, whatever braces it has.
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), gaps: Vec::new() }
    }

    /// The text with a NUL, which no file's name has, for each value.
    pub fn outline(&self) -> String {
        let text =
            |gap: &Gap| if let Gap::Text(text) = gap { text.clone() } else { "\0".to_owned() };
        self.splice(|gap| Ok(text(gap))).expect("nothing here fails")
    }

    /// A value is never read again, so it stays within its text whatever it holds.
    pub fn fill(&self, record: &[(&str, String)]) -> Result<String> {
        self.fill_with(record, |value| value)
    }

    /// Like [`Self::fill`], with each value passed through `escape`.
    pub fn fill_with(
        &self,
        record: &[(&str, String)],
        escape: impl Fn(String) -> String,
    ) -> Result<String> {
        self.splice(|gap| gap.fill(record).map(&escape))
    }

    fn splice(&self, fill: impl Fn(&Gap) -> Result<String>) -> Result<String> {
        let (mut filled, mut done) = (String::new(), 0);
        for (range, gap) in &self.gaps {
            filled += &self.text[done..range.start];
            filled += &fill(gap)?;
            done = range.end;
        }
        Ok(filled + &self.text[done..])
    }
}

impl Gap {
    pub fn fill(&self, record: &[(&str, String)]) -> Result<String> {
        let Placeholder { column, part, format } = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::Value(placeholder) => *placeholder,
        };
        let (name, value) = &record[column];
        let value = part.map_or_else(|| value.clone(), |part| part.of(value));
        let Some(format) = format else { return Ok(value) };
        format.apply(&value).with_context(|| format!("column {name}"))
    }
}

impl Placeholder {
    /// Reads `name.part:format`. With no name it stands for the first column, if that `is_lone`.
    fn read(inner: &str, columns: &[String], is_lone: bool) -> Option<Self> {
        let column = |name: &str| {
            if name.is_empty() { is_lone.then_some(0) } else { find_column(name, columns) }
        };
        let path = |text: &str| match column(text) {
            Some(column) => Some(Self { column, part: None, format: None }),
            None => {
                let (name, part) = text.rsplit_once('.')?;
                Some(Self {
                    column: column(name)?,
                    part: Some(PathPart::named(part)?),
                    format: None,
                })
            }
        };
        path(inner).or_else(|| {
            let (text, format) = inner.rsplit_once(':')?;
            Some(Self { format: Some(Format::read(format)?), ..path(text)? })
        })
    }
}

/// The column of this `name`, or else the only one that differs from it in the case of its letters.
pub(super) fn find_column(name: &str, columns: &[String]) -> Option<usize> {
    columns.iter().position(|column| column == name).or_else(|| {
        let name = name.to_lowercase();
        let mut alike = (0..columns.len()).filter(|&at| columns[at].to_lowercase() == name);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// The shell's `${NAME}` is left alone.
fn braces(text: &str) -> Vec<Braces> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(close) = text[from..].find('}').map(|at| from + at) {
        let Some((before, inner)) = text[from..close].rsplit_once('{') else {
            from = close + 1;
            continue;
        };
        let is_doubled = before.ends_with('{') && text[close + 1..].starts_with('}');
        let range =
            from + before.len() - usize::from(is_doubled)..close + 1 + usize::from(is_doubled);
        from = range.end;
        if is_doubled || !before.ends_with('$') {
            found.push(Braces { range, inner: inner.to_owned(), is_doubled });
        }
    }
    found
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
    let has_part = name
        .split_once('.')
        .is_some_and(|(name, part)| is_word(name) && PathPart::named(part).is_some());
    let is_placeholder = has_part
        || is_format
            && (PARALLEL_MODIFIERS.contains(&modifier)
                || is_word(name.trim().trim_start_matches('_')));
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

    fn bind(argument: &str, columns: &[&str]) -> Result<Template> {
        let mut texts = TypedTexts::default();
        texts.add("argument 1".to_owned(), argument);
        Ok(texts.bind(&Vec::from_iter(columns.iter().map(|it| (*it).to_owned())))?.remove(0))
    }

    fn fill(argument: &str, record: &[(&str, &str)]) -> String {
        let template = bind(argument, &Vec::from_iter(record.iter().map(|it| it.0))).unwrap();
        template
            .fill(&Vec::from_iter(record.iter().map(|&(name, value)| (name, value.to_owned()))))
            .unwrap()
    }

    #[test]
    fn only_columns_are_replaced() {
        let record = [("n", "{m} x"), ("m", "2"), ("a b", "d/e.tar.gz"), ("T", "4"), ("t", "5")];
        for (argument, filled) in [
            ("{n}", "{m} x"),
            ("--m={m}.{M:02d}", "--m=2.02"),
            ("{T}{t}", "45"),
            ("{a b.parent} {a b.name} {a b.stem:>6} {a b.suffix}", "d e.tar.gz  e.tar .gz"),
            ("m={m}; echo ${m}", "m=2; echo ${m}"),
            ("{{a-b}} {a..z}", "{a-b} {a..z}"),
            ("{{n}} {{print}} {{a b}}", "{n} {print} {a b}"),
            ("{{}} {{1}} {{n:03d}} {{n+1}} {{n.stem}}", "{} {1} {n:03d} {n+1} {n.stem}"),
            (r#"{{.Name}} {{"k":1}}"#, r#"{{.Name}} {{"k":1}}"#),
            (r#"{"k":{m}}"#, r#"{"k":2}"#),
            ("BEGIN{print $1} ${HOME} }{", "BEGIN{print $1} ${HOME} }{"),
        ] {
            assert_eq!(fill(argument, &record), filled);
        }
    }

    #[test]
    fn empty_braces_are_the_only_column_unless_that_is_named() {
        assert_eq!(fill("{} {.stem} {.suffix}", &[("f", "a.csv")]), "a.csv a .csv");
        assert_eq!(fill("{:.1f}", &[("f", "2")]), "2.0");
        assert_eq!(fill("d = {}; d[{f}] = 1", &[("f", "2")]), "d = {}; d[2] = 1");
        assert!(bind("{}", &["a", "b"]).is_err() && bind("d = {}; {f:.1f}", &["f"]).is_err());
    }

    fn check(argument: &str) -> Result<()> {
        bind(argument, &["rate"]).map(drop)
    }

    #[test]
    fn what_seems_meant_as_a_value_is_refused() {
        let mistakes = "{1}|{0}|{.}|{1/.}|{#}|{0:.2f}|{rat:03d}|{rat.stem}|{_rate}|{rate*2}|{rate[0]}|\
                        { rate }|{rate:.2d}|{rate!r}|{rate:3}|{rate%.2f}|${rate}|$rate|{rate|\
                        %rate%|<rate>|@rate@|$(rate)|%(rate)";
        for typed in mistakes.split('|') {
            let error =
                check(&format!("out-{typed}.csv")).err().unwrap_or_else(|| panic!("{typed}"));
            assert!(
                error.to_string().starts_with(&format!("argument 1: {typed} would")),
                "{error}"
            );
        }
        for beside in ["{rate:,}", "{rate+1}", "{#}"] {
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
