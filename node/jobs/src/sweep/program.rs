//! A sweep's program as it was typed, and what that comes to for one row.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use glob::Pattern;
use serde::{Deserialize, Serialize};
use taskgrove_machine::files::{self, stays_inside};
use taskgrove_machine::program::{ProgramRow, TemplateFile};
use taskgrove_protocol::limits::TEMPLATE_BYTES;
use taskgrove_sdk::File;

use crate::rows::{Gap, Template, TypedTexts};

/// What the flags of these names give. In all but `data`, `{column}` stands for a row's value.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub command: Vec<String>,
    pub collect: Vec<String>,
    pub no_collect: bool,
    pub env: Vec<Variable>,
    pub data: Vec<PathBuf>,
    pub templates: Vec<PathBuf>,
}

/// A variable of a run's environment.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
    /// Whether the value is from this process's environment. It then has no placeholders, and may be a secret.
    pub is_inherited: bool,
}

/// A [`Program`] whose placeholders have their columns.
pub(super) struct BoundProgram {
    command: Vec<Template>,
    collect: Vec<Template>,
    env: Vec<(String, Template)>,
    templates: Vec<Template>,
    /// The different gaps of the `templates`, for each of which a row has one text.
    gaps: Vec<Gap>,
}

impl FromStr for Variable {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, typed) =
            text.split_once('=').map_or((text, None), |(name, it)| (name, Some(it)));
        let is_name = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == ',');
        ensure!(is_name, "expected NAME or NAME=VALUE, once for each variable");
        let value = typed.map(String::from).or_else(|| std::env::var(name).ok());
        let value = value
            .with_context(|| format!("{name} is not set here; give its value, as in {name}=1"))?;
        Ok(Self { name: name.to_owned(), value, is_inherited: typed.is_none() })
    }
}

/// Whether a command's first word names a WASI module.
pub(super) fn is_module(program: &str) -> bool {
    Path::new(program).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
}

impl Program {
    /// The path of its WASI module, if it is one.
    pub fn module(&self) -> Option<&Path> {
        self.command.first().filter(|program| is_module(program)).map(Path::new)
    }

    /// All its texts that may have placeholders. Paths lead from `folder`.
    pub(super) fn texts(&self, folder: &Path) -> Result<TypedTexts> {
        let mut texts = TypedTexts::default();
        for (place, argument) in self.command.iter().enumerate() {
            texts.add(
                if place == 0 { "the program".into() } else { format!("argument {place}") },
                argument,
            );
        }
        self.collect.iter().for_each(|pattern| texts.add("--collect".into(), pattern));
        for Variable { name, value, .. } in self.env.iter().filter(|it| !it.is_inherited) {
            texts.add(format!("--env {name}"), value);
        }
        for path in &self.templates {
            // Gaps are found by their offsets, so a byte that is not UTF-8 must stay one byte long.
            let bytes = files::read(&folder.join(path), TEMPLATE_BYTES)?;
            let chunks = bytes
                .utf8_chunks()
                .map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len()));
            texts.add_file(path.display().to_string(), &chunks.collect::<String>());
        }
        Ok(texts)
    }

    /// Takes the templates of its [`texts`](Self::texts).
    pub(super) fn bind(&self, texts: Vec<Template>) -> Result<BoundProgram> {
        let mut texts = texts.into_iter();
        let [command, collect] =
            [&self.command, &self.collect].map(|typed| texts.by_ref().take(typed.len()).collect());
        let env = self.env.iter().map(|Variable { name, value, is_inherited }| {
            let typed = if *is_inherited { None } else { texts.next() };
            (name.clone(), typed.unwrap_or_else(|| Template::literal(value)))
        });
        let (env, templates, mut gaps): (_, Vec<_>, Vec<_>) =
            (env.collect(), texts.collect(), Vec::new());
        for (path, template) in self.templates.iter().zip(&templates) {
            ensure!(
                template.gaps.iter().any(|(_, gap)| matches!(gap, Gap::Value(_))),
                "{} has no placeholder, such as {{rate}}; send a file that needs none with --data",
                path.display()
            );
            for (_, gap) in &template.gaps {
                gaps.extend((!gaps.contains(gap)).then(|| gap.clone()));
            }
        }
        Ok(BoundProgram { command, collect, env, templates, gaps })
    }

    /// A program that has no rows, and so no placeholders.
    pub(super) fn literal(&self) -> Result<BoundProgram> {
        ensure!(self.templates.is_empty(), "a template needs rows to fill it");
        self.bind(
            self.command.iter().chain(&self.collect).map(|it| Template::literal(it)).collect(),
        )
    }
}

impl BoundProgram {
    /// What a row runs, without its files.
    pub fn row(&self, record: &[(&str, String)]) -> Result<ProgramRow> {
        let is_common = self.collect.iter().all(|pattern| pattern.gaps.is_empty());
        let patterns = self.collect.iter().filter(|_| !is_common).map(|template| {
            // A value stands for itself, even if it holds a `*`.
            let text = template.fill_with(record, |value| Pattern::escape(&value))?;
            check_pattern(&text).with_context(|| format!("--collect gives {text:?}"))
        });
        let env = self.env.iter().map(|(name, value)| Ok((name.clone(), value.fill(record)?)));
        Ok(ProgramRow {
            command: self.command.iter().map(|it| it.fill(record)).collect::<Result<_>>()?,
            files: Vec::new(),
            patterns: patterns.collect::<Result<_>>()?,
            env: env.collect::<Result<_>>()?,
            fills: self.gaps.iter().map(|gap| gap.fill(record)).collect::<Result<_>>()?,
            number: None,
        })
    }

    /// What every row runs, with a text that names no file for each value.
    pub fn outline(&self) -> ProgramRow {
        let env = self.env.iter().map(|(name, value)| (name.clone(), value.outline()));
        ProgramRow {
            command: self.command.iter().map(Template::outline).collect(),
            env: env.collect(),
            ..ProgramRow::default()
        }
    }

    /// Whether the command's first word has no placeholder.
    pub fn has_fixed_program(&self) -> bool {
        self.command.iter().take(1).all(|program| program.gaps.is_empty())
    }

    /// Whether the program is given this column's values, as opposed to only naming its files by them.
    pub fn is_given(&self, column: usize) -> bool {
        let texts =
            self.command.iter().chain(self.env.iter().map(|it| &it.1)).chain(&self.templates);
        texts
            .flat_map(|it| &it.gaps)
            .any(|(_, gap)| matches!(gap, Gap::Value(it) if it.column == column))
    }

    /// The template at `place`, which was read as `file`.
    pub fn template(&self, place: usize, file: File) -> TemplateFile {
        let fill = |gap| self.gaps.iter().position(|it| it == gap).expect("`bind` lists every gap");
        let gaps = self.templates[place].gaps.iter().map(|(range, gap)| (range.clone(), fill(gap)));
        TemplateFile { file, gaps: gaps.collect() }
    }
}

/// A pattern of `--collect` as nodes take it, unless it could never match.
pub fn check_pattern(text: &str) -> Result<String> {
    let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let pattern = parts.join("/");
    ensure!(
        !text.starts_with('/') && stays_inside(&pattern),
        "only what is inside a run's folder can be collected; '*' is all of it"
    );
    Ok(Pattern::new(&pattern)?.to_string())
}
