//! Steps, of which each runs once the results that it names are there.

use serde::{Deserialize, Serialize};
use taskgrove_sdk::wire::{self, Code};
use taskgrove_sdk::{Child, Error, File, Result};

use crate::{Json, Source, State, Template};

/// The result is that of the last step.
#[derive(Serialize, Deserialize)]
pub struct Chain {
    /// The steps, of which each names only earlier ones.
    pub steps: Vec<Step>,
    /// What [`Source::Input`] stands for.
    pub input: Json,
}

/// One job of a [`Chain`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    /// The name by which later steps refer to its result.
    pub name: String,
    /// The prototype that the step runs.
    pub code: Code,
    /// The step's input, with gaps for earlier results.
    pub input: Template,
    /// The files that are added to the step's input as `data`.
    pub data: Option<Vec<File>>,
}

/// A step with what it takes to fill its input. It is the state of a child that waits for siblings.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PendingStep {
    step: Step,
    /// The places of the steps whose results it needs, in rising order.
    after: Vec<usize>,
    /// The job's input, or `null` if the step does not name that.
    input: Json,
}

impl Chain {
    /// Makes every step a child at once. The master holds each back until its own inputs are there.
    pub(crate) fn begin(self) -> Result<Vec<u8>> {
        let steps = self.steps.into_iter().map(|step| PendingStep::new(step, &self.input));
        let steps: Vec<_> = steps.collect();
        let children = steps.iter().map(PendingStep::child).collect::<Result<Vec<_>>>()?;
        let children =
            children.iter().zip(&steps).map(|(child, PendingStep { step, after, .. })| {
                (child, Some(&step.code).filter(|_| after.is_empty()), &after[..])
            });
        Ok(wire::split(&serde_json::to_vec(&State::Last)?, children))
    }
}

impl PendingStep {
    fn new(step: Step, input: &Json) -> Self {
        let sources = step.input.sources();
        let input = if sources.contains(&Source::Input) { input.clone() } else { Json::default() };
        let after = sources.into_iter().filter_map(|source| match source {
            Source::Input => None,
            Source::Step(place) => Some(place),
        });
        Self { step, after: after.collect(), input }
    }

    /// A step that waits for none is its prototype's root. Any other is ours until it can start.
    fn child(&self) -> Result<Child<Vec<u8>>> {
        if self.after.is_empty() {
            return self.root(&[]);
        }
        Ok(Child { input: serde_json::to_vec(&State::Step(self.clone().into()))?, is_leaf: false })
    }

    /// Starts the step, given the `results` that it waited for.
    pub(crate) fn start(&self, results: &[Json]) -> Result<Vec<u8>> {
        let root = self.root(results)?;
        let children = [(&root, Some(&self.step.code), &[][..])];
        Ok(wire::split(&serde_json::to_vec(&State::Last)?, children.into_iter()))
    }

    fn root(&self, results: &[Json]) -> Result<Child<Vec<u8>>> {
        let input = self.step.fill(&|source| match source {
            Source::Input => Some(&self.input),
            Source::Step(place) => results.get(self.after.binary_search(&place).ok()?),
        });
        let input = input.map_err(|e| Error::new(format_args!("step {}: {e}", self.step.name)))?;
        Ok(Child { input: input.into(), is_leaf: false })
    }
}

impl Step {
    fn fill<'a>(&self, find: &impl Fn(Source) -> Option<&'a Json>) -> Result<String> {
        let input = self.input.fill(find)?;
        let Some(files) = &self.data else { return Ok(input) };
        let members = input.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let members = members.ok_or_else(|| Error::new("the input must be a JSON object"))?;
        let comma = if members.trim().is_empty() { "" } else { "," };
        Ok(format!(r#"{{{members}{comma}"data":{}}}"#, serde_json::to_string(files)?))
    }
}
