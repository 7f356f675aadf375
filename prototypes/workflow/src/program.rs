//! Steps that run ordinary programs, and what passes between them and the other steps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use taskgrove_rows::{Input, Rows};
use taskgrove_sdk::Result;

use crate::Json;

/// What a step runs in place of a prototype: one program, or a sweep.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProgramStep {
    /// The runs, which have no code.
    pub rows: Rows,
    /// The table of a sweep.
    pub parameters: Option<Parameters>,
    /// The places of the steps whose files each run is given.
    pub after: Vec<usize>,
}

/// The values that a sweep's rows were made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parameters {
    /// The columns' names.
    pub columns: Vec<String>,
    /// Each row's cells.
    pub rows: Vec<Vec<String>>,
}

/// How a step's result is to be read.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    /// The result is the prototype's own JSON.
    Prototype,
    /// The result is an array with what came of the one run.
    Program,
    /// The result is an array with what came of each row.
    Sweep(Parameters),
}

/// A step with its result, as a later step is given it.
#[derive(Serialize, Deserialize)]
pub struct FinishedStep {
    /// The step's name.
    pub name: String,
    /// How the result is to be read.
    pub kind: StepKind,
    /// The step's result.
    pub result: Json,
}

impl ProgramStep {
    /// The input of the step's root, in which each run is given the `earlier` steps.
    pub(crate) fn input(&self, earlier: &[FinishedStep]) -> Result<String> {
        let earlier = serde_json::to_string(&BTreeMap::from([("earlier", earlier)]))?;
        let common =
            RawValue::from_string(taskgrove_rows::join(self.rows.common.get(), &earlier)?)?;
        Ok(serde_json::to_string(&Input { rows: Rows { common, ..self.rows.clone() } })?)
    }
}

impl FinishedStep {
    /// What the step's name stands for in a prototype's input. Of a run, that is its last line.
    pub(crate) fn into_value(self) -> Result<Json> {
        #[derive(Deserialize)]
        struct Run {
            values: Option<Json>,
        }
        #[derive(Serialize)]
        struct Row<'a> {
            input: BTreeMap<&'a String, &'a String>,
            result: Option<Json>,
        }
        let runs = || serde_json::from_str::<Vec<Run>>(self.result.get());
        Ok(match &self.kind {
            StepKind::Prototype => self.result,
            StepKind::Program => to_raw_value(&runs()?.pop().and_then(|run| run.values))?,
            StepKind::Sweep(Parameters { columns, rows }) => {
                let rows = rows.iter().zip(runs()?).map(|(cells, run)| Row {
                    input: columns.iter().zip(cells).collect(),
                    result: run.values,
                });
                to_raw_value(&rows.collect::<Vec<_>>())?
            }
        })
    }
}
