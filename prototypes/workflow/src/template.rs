//! JSON with gaps, which results fill.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_sdk::{Error, Result};

use crate::Json;

/// How much an error quotes of the value that lacks a member.
const SHOWN_CHARS: usize = 200;

/// A step's input.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Template {
    /// JSON with no gap in it.
    Value(serde_json::Value),
    /// What is reached from a source by these keys and indices.
    Gap(Source, Vec<String>),
    /// An array whose items may have gaps.
    Array(Vec<Self>),
    /// An object whose members may have gaps.
    Object(Vec<(String, Self)>),
}

/// What fills a gap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The whole job's input.
    Input,
    /// The result of the step at this place.
    Step(usize),
}

impl Template {
    /// The sources that the template's gaps name.
    pub(crate) fn sources(&self) -> BTreeSet<Source> {
        match self {
            Self::Value(_) => BTreeSet::new(),
            Self::Gap(source, _) => [*source].into(),
            Self::Array(items) => items.iter().flat_map(Self::sources).collect(),
            Self::Object(members) => members.iter().flat_map(|(_, it)| it.sources()).collect(),
        }
    }

    /// As JSON, with each gap filled from what `find` gives for its source.
    pub fn fill<'a>(&self, find: &impl Fn(Source) -> Option<&'a Json>) -> Result<String> {
        Ok(match self {
            Self::Value(value) => value.to_string(),
            Self::Gap(source, path) => {
                let whole: &RawValue = find(*source).ok_or(Error::new("a result is missing"))?;
                path.iter().try_fold(whole, |json, key| member(json, key))?.get().to_owned()
            }
            Self::Array(items) => {
                let items = items.iter().map(|item| item.fill(find));
                format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(","))
            }
            Self::Object(members) => {
                let members = members.iter().map(|(key, member)| {
                    Ok(format!("{}:{}", serde_json::to_string(key)?, member.fill(find)?))
                });
                format!("{{{}}}", members.collect::<Result<Vec<_>>>()?.join(","))
            }
        })
    }
}

fn member<'a>(json: &'a RawValue, key: &str) -> Result<&'a RawValue> {
    let by_key = || serde_json::from_str::<BTreeMap<String, _>>(json.get()).ok()?.remove(key);
    let by_index = || {
        let items: Vec<&RawValue> = serde_json::from_str(json.get()).ok()?;
        items.get(key.parse::<usize>().ok()?).copied()
    };
    by_key().or_else(by_index).ok_or_else(|| {
        let start: String = json.get().chars().take(SHOWN_CHARS).collect();
        Error::new(format_args!("there is no {key:?} in {start}"))
    })
}
