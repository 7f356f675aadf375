//! Steps, of which each runs once the results that it names are there.

use serde::{Deserialize, Serialize};
use taskgrove_sdk::wire::{self, Code};
use taskgrove_sdk::{Child, Error, File, Result};

use crate::{FinishedStep, Json, ProgramStep, Source, State, StepKind, Template};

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
    /// The prototype that the step runs, unless it has a `program`.
    pub code: Option<Code>,
    /// The prototype's input, with gaps for earlier results.
    pub input: Template,
    /// The files that are added to the prototype's input as `data`.
    pub data: Option<Vec<File>>,
    /// What the step runs if it has no `code`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramStep>,
}

/// A step with what it takes to fill its input. It is the state of a child that waits for siblings.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PendingStep {
    step: Step,
    /// The places of the steps whose results it needs, in rising order.
    after: Vec<usize>,
    /// The name and the kind of each of those steps.
    earlier: Vec<(String, StepKind)>,
    /// The job's input, or `null` if the step does not name that.
    input: Json,
}

impl Chain {
    /// Makes every step a child at once. The master holds each back until its own inputs are there.
    pub(crate) fn begin(self) -> Result<Vec<u8>> {
        let steps: Vec<_> = self.steps.iter().map(|step| PendingStep::new(step, &self)).collect();
        let children = steps.iter().map(PendingStep::child).collect::<Result<Vec<_>>>()?;
        let children =
            children.iter().zip(&steps).map(|(child, PendingStep { step, after, .. })| {
                (child, step.code.as_ref().filter(|_| after.is_empty()), &after[..])
            });
        Ok(wire::split(&serde_json::to_vec(&State::Last)?, children))
    }
}

impl PendingStep {
    fn new(step: &Step, chain: &Chain) -> Self {
        let input = if step.names_input() { chain.input.clone() } else { Json::default() };
        let after = step.after();
        let earlier = after.iter().filter_map(|&place| chain.steps.get(place));
        let earlier = earlier.map(|step| (step.name.clone(), step.kind())).collect();
        Self { step: step.clone(), after, earlier, input }
    }

    /// A step that waits for none is its prototype's root. Any other is ours until it can start.
    fn child(&self) -> Result<Child<Vec<u8>>> {
        if self.after.is_empty() {
            return self.root(Vec::new());
        }
        Ok(Child { input: serde_json::to_vec(&State::Step(self.clone().into()))?, is_leaf: false })
    }

    /// Starts the step, given the `results` that it waited for.
    pub(crate) fn start(&self, results: Vec<Json>) -> Result<Vec<u8>> {
        let root = self.root(results)?;
        let children = [(&root, self.step.code.as_ref(), &[][..])];
        Ok(wire::split(&serde_json::to_vec(&State::Last)?, children.into_iter()))
    }

    fn root(&self, results: Vec<Json>) -> Result<Child<Vec<u8>>> {
        let earlier = self.earlier.iter().cloned().zip(results);
        let earlier = earlier.map(|((name, kind), result)| FinishedStep { name, kind, result });
        let input = match &self.step.program {
            Some(program) => program.input(&Vec::from_iter(earlier)),
            None => self.fill(&earlier.map(FinishedStep::into_value).collect::<Result<Vec<_>>>()?),
        };
        let input = input.map_err(|e| Error::new(format_args!("step {}: {e}", self.step.name)))?;
        Ok(Child { input: input.into(), is_leaf: false })
    }

    /// The input of the step's prototype, given the `values` of the steps that it waited for.
    fn fill(&self, values: &[Json]) -> Result<String> {
        let input = self.step.input.fill(&|source| match source {
            Source::Input => Some(&self.input),
            Source::Step(place) => values.get(self.after.binary_search(&place).ok()?),
        })?;
        let Some(files) = &self.step.data else { return Ok(input) };
        taskgrove_rows::join(&input, &format!(r#"{{"data":{}}}"#, serde_json::to_string(files)?))
    }
}

impl Step {
    /// Whether it is given any of the job's input.
    pub fn names_input(&self) -> bool {
        self.input.sources().contains(&Source::Input)
    }

    /// The places of the steps that it waits for, in rising order.
    pub fn after(&self) -> Vec<usize> {
        let named = self.input.sources().into_iter().filter_map(|source| match source {
            Source::Input => None,
            Source::Step(place) => Some(place),
        });
        self.program.as_ref().map_or_else(|| named.collect(), |program| program.after.clone())
    }

    /// How its result is to be read.
    pub fn kind(&self) -> StepKind {
        match &self.program {
            Some(program) => program.parameters.clone().map_or(StepKind::Program, StepKind::Sweep),
            None => StepKind::Prototype,
        }
    }
}
