//! Jobs that do something for each row of a table: making the table and the job, and reading which rows
//! have results. The built-in `rows` module is the root of such a job, unless its rows are integrals.

mod format;
mod grid;
mod parts;
pub(crate) mod patterns;
mod range;
mod source;
mod template;
mod vary;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, builtin, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{BlobId, Payload, Spec};
pub use taskgrove_rows::Rows;
use taskgrove_rows::{Input, Json, RowInput};

pub use self::grid::Grid;
pub use self::parts::PartReader;
pub use self::source::RowSource;
pub(crate) use self::template::{Gap, Template, TypedTexts};
pub use self::vary::Vary;
use crate::table::{self, Table};
use crate::{catalogue, input};

/// The output of each finished subtree of a job, under the places of the children that lead there.
pub(crate) type Subtrees = BTreeMap<Vec<u32>, Json>;

/// A job's table, and each row's result if it has one yet.
pub struct RowResults<T> {
    pub table: Table,
    pub results: Vec<Option<T>>,
}

impl<T> RowResults<T> {
    /// None if no row has finished. If only some have, the user is told.
    pub(crate) fn new(table: Table, results: Vec<Option<T>>, client: &Client) -> Option<Self> {
        let (finished, all) = (results.iter().flatten().count(), results.len());
        if (1..all).contains(&finished) {
            let all = text::count(all as u64, "row");
            client.notify(format!(
                "Only {finished} of {all} finished; the table leaves the others out"
            ));
        }
        (finished > 0).then_some(Self { table, results })
    }

    /// The finished rows as CSV, with more `columns`, which the `cells` of each result fill.
    pub(crate) fn csv(
        &self,
        columns: &[&str],
        cells: impl Fn(&T) -> Vec<String>,
    ) -> Result<String> {
        self.table.extended(columns, self.results.iter().map(|result| result.as_ref().map(&cells)))
    }
}

/// Rows that each run on `common` with one of the `inputs` added. They have no code yet.
pub(crate) fn new(table: &Table, common: Json, inputs: Vec<Json>) -> Result<Rows> {
    let rows = inputs.into_iter().map(|input| RowInput { input, kept: None }).collect();
    Ok(Rows { code: None, common, rows, table: Some(to_raw_value(table)?) })
}

/// The job that runs `rows`, which may read the blobs that are `named`.
pub(crate) fn spec(title: &str, rows: Rows, named: Vec<BlobId>, blobs: &Blobs) -> Result<Spec> {
    let title = format!("{title} for {}", text::count(rows.rows.len() as u64, "row"));
    let stages = rows.code.iter().map(catalogue::from_code).collect();
    Ok(Spec { stages, ..Spec::new(title, builtin::ROWS.hash().into(), pack(rows, named, blobs)?) })
}

pub(crate) fn pack(rows: Rows, named: Vec<BlobId>, blobs: &Blobs) -> Result<Payload> {
    input::pack(serde_json::to_vec(&Input { rows })?.into(), named, blobs)
}

/// A job's rows and their results, whether or not it ran to its end. None if no row has finished.
pub async fn results<T: DeserializeOwned>(
    job: &JobDetails,
    client: &mut Client,
) -> Result<Option<(Rows, RowResults<T>)>> {
    let reader = PartReader::new(job, client).await?;
    if let Some(blob) = reader.lost.first() {
        bail!(
            "no online node has blob {blob:.12}; start the nodes that are offline, or retry the job"
        );
    }
    let (rows, results) = reader.read(0, client).await?;
    Ok(RowResults::new(table(&rows)?, results, client).map(|results| (rows, results)))
}

/// Rows and groups of rows are children of `divide`, so later rounds do not count.
pub(crate) async fn finished_subtrees(job: &JobDetails, client: &mut Client) -> Result<Subtrees> {
    let mut payloads = client.outputs(job.summary.id).await?;
    payloads.retain(|path, _| path.edges().iter().all(|edge| edge.round == 0));
    let mut outputs = Subtrees::new();
    for (path, payload) in payloads {
        // What lies within a row need not be JSON.
        if let Ok(output) = serde_json::from_slice(&client.read(&payload).await?) {
            outputs.insert(path.edges().iter().map(|edge| edge.index).collect(), output);
        }
    }
    Ok(outputs)
}

pub fn table(rows: &Rows) -> Result<Table> {
    Table::from_json(rows.table.as_ref().context("the job has no table")?.get())
}

/// A table whose cells read as the inputs of `rows`, however they were first written.
pub fn table_of_inputs(rows: &Rows) -> Result<Table> {
    let mut header = table(rows)?.header;
    header.retain(|name| !name.is_empty());
    let cells = |row: &RowInput| {
        let members = input::members(row.input.get())?;
        let cell = |name| members.get(name).map(|json| table::json::cell(json));
        header.iter().map(cell).collect::<Option<_>>().context("its table is damaged")
    };
    let cells = rows.rows.iter().map(cells).collect::<Result<Vec<_>>>()?;
    Ok(Table::new(header, cells))
}
