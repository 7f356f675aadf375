//! The TOML file in which a user chains jobs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Deserializer, Serialize};
use taskgrove_protocol::limits::WORKFLOW_STEPS;
use taskgrove_workflow::{Source, Template};
use toml::Value;

/// What `$input` names.
const INPUT: &str = "input";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkflowFile {
    #[serde(rename = "step")]
    pub steps: Vec<StepDefinition>,
}

/// Each member is the flag of that name, of `run` or of `sweep`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepDefinition {
    pub name: String,
    pub run: Option<String>,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<PathBuf>,
    pub encoding: Option<String>,
    pub input: Option<Value>,

    #[serde(skip_serializing)]
    pub command: Option<OneOrMore<String>>,
    /// The steps whose files the command is given, if not all that come before it.
    #[serde(skip_serializing)]
    pub after: Option<OneOrMore<String>>,
    #[serde(skip_serializing)]
    pub each: Option<PathBuf>,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing)]
    pub vary: Vec<String>,
    #[serde(default, skip_serializing)]
    pub every_row: bool,
    #[serde(default, skip_serializing)]
    pub decimal_commas: bool,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing)]
    pub as_text: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing)]
    pub template: Vec<PathBuf>,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing)]
    pub env: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing)]
    pub collect: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
pub enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl<T> From<OneOrMore<T>> for Vec<T> {
    fn from(given: OneOrMore<T>) -> Self {
        match given {
            OneOrMore::One(item) => vec![item],
            OneOrMore::More(items) => items,
        }
    }
}

fn one_or_more<'a, D: Deserializer<'a>, T: Deserialize<'a>>(items: D) -> Result<Vec<T>, D::Error> {
    OneOrMore::deserialize(items).map(Vec::from)
}

impl StepDefinition {
    /// Refuses members that do not go together.
    fn check(&self) -> Result<()> {
        let lists = [&self.vary, &self.as_text, &self.env, &self.collect];
        let has_program_members = self.after.is_some()
            || self.each.is_some()
            || self.every_row
            || self.decimal_commas
            || !self.template.is_empty()
            || lists.iter().any(|list| !list.is_empty());
        match (&self.run, &self.command) {
            (Some(_), None) => ensure!(
                !has_program_members,
                "only a `command` takes rows, `after`, `env` and the like"
            ),
            (None, Some(_)) => ensure!(
                self.input.is_none() && self.encoding.is_none(),
                "a `command` takes no `input` or `encoding`; it finds the earlier steps' results as files"
            ),
            _ => bail!("give either `run`, for a prototype, or `command`, for a program"),
        }
        Ok(())
    }
}

impl WorkflowFile {
    pub fn read(text: &str) -> Result<Self> {
        let plan: Self =
            toml::from_str(text).map_err(|e| anyhow!("{}", e.to_string().trim_end()))?;
        let count = plan.steps.len();
        ensure!((1..=WORKFLOW_STEPS).contains(&count), "it needs 1 to {WORKFLOW_STEPS} steps");
        for (place, step @ StepDefinition { name, .. }) in plan.steps.iter().enumerate() {
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            ensure!(
                is_plain && !name.is_empty(),
                "{name:?} is not made of letters, digits, - and _"
            );
            ensure!(plan.source(name, place).is_none(), "the name {name:?} is taken; give another");
            step.check().with_context(|| format!("step {name}"))?;
        }
        Ok(plan)
    }

    /// What the step at `place` is given. Unless it says, that is what comes before it.
    pub fn input(&self, place: usize) -> Result<Template> {
        let step = &self.steps[place];
        Ok(match (&step.input, place.checked_sub(1)) {
            (Some(input), _) => self.template(input, place)?,
            (None, None) => Template::Gap(Source::Input, Vec::new()),
            (None, Some(last)) if step.data.is_empty() => Template::Gap(Source::Step(last), vec![]),
            (None, Some(_)) => Template::Object(Vec::new()),
        })
    }

    /// The places of the steps whose files the command at `place` is given.
    pub(super) fn after(&self, place: usize) -> Result<Vec<usize>> {
        let Some(names) = self.steps[place].after.clone() else { return Ok((0..place).collect()) };
        let find = |name: String| match self.source(&name, place) {
            Some(Source::Step(earlier)) => Ok(earlier),
            _ => bail!("{name:?} names no earlier step"),
        };
        let places = Vec::from(names).into_iter().map(find).collect::<Result<BTreeSet<_>>>()?;
        Ok(places.into_iter().collect())
    }

    pub fn has_programs(&self) -> bool {
        self.steps.iter().any(|step| step.command.is_some())
    }

    fn source(&self, name: &str, place: usize) -> Option<Source> {
        let step = self.steps[..place].iter().position(|step| step.name == name);
        step.map(Source::Step).or((name == INPUT).then_some(Source::Input))
    }

    fn template(&self, value: &Value, place: usize) -> Result<Template> {
        let inner = |value| self.template(value, place);
        Ok(match value {
            Value::String(text) => self.text(text, place)?,
            Value::Array(items) => Template::Array(items.iter().map(inner).collect::<Result<_>>()?),
            Value::Table(members) => {
                let members = members.iter().map(|(key, value)| Ok((key.clone(), inner(value)?)));
                Template::Object(members.collect::<Result<_>>()?)
            }
            Value::Datetime(moment) => Template::Value(moment.to_string().into()),
            Value::Float(number) if !number.is_finite() => bail!("JSON has no {number}"),
            plain => Template::Value(serde_json::to_value(plain)?),
        })
    }

    fn text(&self, text: &str, place: usize) -> Result<Template> {
        let rest = text.strip_prefix('$');
        let Some(reference) = rest.filter(|rest| !rest.starts_with('$')) else {
            return Ok(Template::Value(rest.unwrap_or(text).into()));
        };
        let mut path = reference.split('.').map(str::to_owned);
        let source = path.next().and_then(|name| self.source(&name, place)).with_context(|| {
            format!("{text:?} names no earlier step; for a text that begins with $, write $$")
        })?;
        Ok(Template::Gap(source, path.collect()))
    }

    /// How `template` is written after the steps that are here.
    pub fn written(&self, template: &Template) -> Result<Value> {
        Ok(match template {
            Template::Value(serde_json::Value::String(text)) if text.starts_with('$') => {
                format!("${text}").into()
            }
            Template::Value(value) => Value::try_from(value)?,
            Template::Gap(source, path) => {
                let name = match *source {
                    Source::Input => INPUT,
                    Source::Step(step) => &self.steps.get(step).context("a step is missing")?.name,
                };
                path.iter().fold(format!("${name}"), |text, key| text + "." + key).into()
            }
            Template::Array(items) => {
                Value::Array(items.iter().map(|item| self.written(item)).collect::<Result<_>>()?)
            }
            Template::Object(members) => {
                let members = members.iter().map(|(key, of)| Ok((key.clone(), self.written(of)?)));
                Value::Table(members.collect::<Result<_>>()?)
            }
        })
    }
}
