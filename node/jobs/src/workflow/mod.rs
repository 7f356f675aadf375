//! Jobs that are made of other jobs. The built-in `workflow` module is the root of each.

mod file;

use anyhow::{Context, Result, bail};
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, blobs, builtin};
use taskgrove_protocol::{BlobId, Prototype, Script, Spec};
use taskgrove_sdk::wire::Code;
use taskgrove_workflow::{Each, Row, Workflow};

pub use self::file::{StepDefinition, WorkflowFile};
use crate::input;
use crate::table::{self, Table};

/// The job that runs `workflow`, which may read the blobs that are `named`.
pub fn job(title: String, workflow: &Workflow, named: Vec<BlobId>, blobs: &Blobs) -> Result<Spec> {
    let codes: Vec<_> = match workflow {
        Workflow::Chain(chain) => chain.steps.iter().map(|step| &step.code).collect(),
        Workflow::Each(each) => each.code.iter().collect(),
    };
    let mut stages: Vec<_> = codes.into_iter().map(prototype).collect();
    stages.sort_by_key(Prototype::hash);
    stages.dedup();
    let input = input::pack(serde_json::to_vec(workflow)?.into(), named, blobs)?;
    Ok(Spec { title, stages, ..input::job("", builtin::WORKFLOW.hash().into(), input) })
}

/// The rows of a job that has them, and the table that they were made from.
pub async fn rows(spec: &Spec, client: &mut Client) -> Result<(Each, Table)> {
    let Workflow::Each(each) = serde_json::from_slice(&client.read(&spec.input).await?)? else {
        bail!("the job has no rows");
    };
    table(&each).map(|table| (each, table))
}

pub fn table(each: &Each) -> Result<Table> {
    Table::from_json(each.table.as_ref().context("the job has no table")?.get())
}

/// A table whose rows read as the inputs of those of `each`, however they were first written.
pub fn table_of_inputs(each: &Each) -> Result<Table> {
    let mut header = table(each)?.header;
    header.retain(|name| !name.is_empty());
    let cells = |row: &Row| {
        let members = input::members(row.input.get())?;
        let cell = |name| members.get(name).map(|json| table::json::cell(json));
        header.iter().map(cell).collect::<Option<_>>().context("its table is damaged")
    };
    let rows = each.rows.iter().map(cells).collect::<Result<Vec<_>>>()?;
    Ok(Table::new(header, rows))
}

/// A prototype as other prototypes name it.
pub fn code(prototype: &Prototype) -> Code {
    let script = prototype.script.as_ref().map(|s| (s.file.clone(), blobs::to_name(s.source)));
    Code { module: blobs::to_name(prototype.module), script }
}

/// The reverse of [`code`].
pub fn prototype(code: &Code) -> Prototype {
    let script =
        code.script.clone().map(|(file, text)| Script { file, source: blobs::to_id(text) });
    Prototype { module: blobs::to_id(code.module), script: script.map(Into::into) }
}
