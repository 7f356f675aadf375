//! The TOML file in which a user chains jobs.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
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

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepDefinition {
    pub name: String,
    pub run: String,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<PathBuf>,
    pub input: Option<Value>,
}

fn one_or_more<'a, D: serde::Deserializer<'a>>(paths: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path in quotes, or a list of them")]
    enum Paths {
        One(PathBuf),
        More(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(paths)? {
        Paths::One(path) => vec![path],
        Paths::More(paths) => paths,
    })
}

impl WorkflowFile {
    pub fn read(text: &str) -> Result<Self> {
        let plan: Self =
            toml::from_str(text).map_err(|e| anyhow!("{}", e.to_string().trim_end()))?;
        let count = plan.steps.len();
        ensure!((1..=WORKFLOW_STEPS).contains(&count), "it needs 1 to {WORKFLOW_STEPS} steps");
        for (place, StepDefinition { name, .. }) in plan.steps.iter().enumerate() {
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            ensure!(
                is_plain && !name.is_empty(),
                "{name:?} is not made of letters, digits, - and _"
            );
            ensure!(plan.source(name, place).is_none(), "the name {name:?} is taken; give another");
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
