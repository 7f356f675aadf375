//! Steps, of which each runs once the results that it names are there.

use serde::{Deserialize, Serialize};
use taskgrove_sdk::wire::{self, Code, Reply};
use taskgrove_sdk::{Child, Error, File, Result};

use crate::{Json, Source, State, Template, join};

/// The result is that of the last step.
#[derive(Serialize, Deserialize)]
pub struct Chain {
    /// Each names only earlier ones.
    pub steps: Vec<Step>,
    /// What [`Source::Input`] stands for.
    pub input: Json,
}

/// One job of a [`Chain`].
#[derive(Serialize, Deserialize)]
pub struct Step {
    /// What people call it.
    pub name: String,
    /// What it runs.
    pub code: Code,
    /// What it is given.
    pub input: Template,
    /// What is added to that as `data`.
    pub data: Option<Vec<File>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    chain: Chain,
    /// By step. A result may be `null`, and so stands in an array.
    results: Vec<Option<[Json; 1]>>,
}

impl Chain {
    pub(crate) fn begin(self) -> Result<Vec<u8>> {
        Progress { results: vec![None; self.steps.len()], chain: self }.resume(Vec::new())
    }
}

impl Progress {
    /// Takes the outputs of the steps that were ready, and starts those that now are.
    pub(crate) fn resume(mut self, outputs: Vec<Json>) -> Result<Vec<u8>> {
        for (step, output) in self.ready().into_iter().zip(outputs) {
            self.results[step] = Some([output]);
        }
        let ready = self.ready();
        if ready.is_empty() {
            let [result] = self.results.pop().flatten().ok_or(Error::new("no step can run"))?;
            return Ok(Reply::Output(result.get().into()).encode());
        }
        let (mut children, mut codes) = (Vec::new(), Vec::new());
        for step in ready.into_iter().map(|step| &self.chain.steps[step]) {
            let input =
                self.input(step).map_err(|e| Error::new(format_args!("step {}: {e}", step.name)));
            children.push(Child { input: input?.into(), is_leaf: false });
            codes.push(step.code.clone());
        }
        let state = serde_json::to_vec(&State::Chain(self))?;
        Ok(wire::split(&state, children.iter().zip(codes.iter().map(Some))))
    }

    fn ready(&self) -> Vec<usize> {
        let is_ready = |&step: &usize| {
            self.results[step].is_none()
                && self.chain.steps[step].input.all_sources(&|source| self.find(source).is_some())
        };
        (0..self.results.len()).filter(is_ready).collect()
    }

    fn find(&self, source: Source) -> Option<&Json> {
        match source {
            Source::Input => Some(&self.chain.input),
            Source::Step(step) => self.results.get(step)?.as_ref()?.first(),
        }
    }

    fn input(&self, step: &Step) -> Result<String> {
        let input = step.input.fill(&|source| self.find(source))?;
        match &step.data {
            Some(files) => {
                join(&input, &format!(r#"{{"data":{}}}"#, serde_json::to_string(files)?))
            }
            None => Ok(input),
        }
    }
}
