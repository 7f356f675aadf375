//! A prototype as a job: on one input, or on one for each row of a table.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use taskgrove_client::Client;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{JobKind, Prototype, Spec};
use taskgrove_rows::Json;

use crate::rows::{self, RowSource};
use crate::table::{self, Table};
use crate::{FileSearch, JobInput, catalogue, input, usual_limits};

pub struct Run {
    /// The prototype's name or path.
    pub name: String,
    /// The prototype, unless it is yet to be looked up by that name.
    pub prototype: Option<Prototype>,
    pub input: JobInput,
    /// The table whose cells are set in the input, and what it was made from.
    pub rows: Option<(Table, RowSource)>,
}

impl Run {
    pub async fn spec(mut self, search: &FileSearch, client: &mut Client) -> Result<Spec> {
        let title = input::title(&self.name, &self.input.add_data(search, client).await?);
        let prototype = match self.prototype {
            Some(prototype) => prototype,
            None => catalogue::resolve(&self.name, client).await?,
        };
        let limits = usual_limits(self.input.has_data());
        let (JobInput { json, blobs: named, .. }, blobs) = (self.input, client.blobs());
        input::check_input(&json, &prototype)?;
        let Some((table, source)) = self.rows else {
            let input = input::pack(json.into(), named, blobs)?;
            return Ok(Spec { limits, ..Spec::new(title, prototype, input) });
        };
        let (common, rows) =
            (shared(&json, &table.header)?, table.rows.iter().zip(table.records()));
        let inputs = rows.map(|(row, record)| row_input(record, row.line, &source, &prototype));
        let mut rows = rows::new(&table, common, inputs.collect::<Result<_>>()?)?;
        rows.code = Some(catalogue::to_code(&prototype));
        let spec = rows::spec(title.trim_end_matches(" {}"), rows, named, blobs)?;
        Ok(Spec { kind: JobKind::RunEach, limits, ..spec })
    }
}

/// What the row on this `line` adds to the input of `prototype`.
fn row_input(
    record: Vec<(&str, String)>,
    line: usize,
    source: &RowSource,
    prototype: &Prototype,
) -> Result<Json> {
    let mut members = BTreeMap::new();
    for (name, cell) in record {
        let is_text = source.as_text.iter().any(|column| column == name);
        let json = if is_text { to_raw_value(&cell) } else { table::json::typed(&cell) }?;
        if let Err(rounded) = input::check_numbers(json.get(), prototype) {
            let place = match source.each.as_ref().filter(|_| !source.varies(name)) {
                Some(file) => format!("{}: line {line}, column {name}", file.display()),
                None => format!("--vary {name}"),
            };
            let column = shlex::try_quote(name)?;
            bail!("{place}: {rounded}; give --as-text {column}, and read it with BigInt()");
        }
        members.insert(name, json);
    }
    Ok(to_raw_value(&members)?)
}

/// The members of the `common` input that no column replaces.
fn shared(common: &str, columns: &[String]) -> Result<Json> {
    let members = input::members(common).ok();
    let mut members = members.context("with --each or --vary, the input must be an object")?;
    let files = members.remove("data");
    let hides_files = files.is_some() && columns.iter().any(|column| column == "data");
    ensure!(!hides_files, "the input has \"data\" already; give that column another name");
    members.retain(|key, _| !columns.contains(key));
    let mut shared = serde_json::to_string(&members)?;
    if let Some(files) = files {
        shared = input::with_member(&shared, "data", &files)?;
    }
    Ok(RawValue::from_string(shared)?)
}

/// The finished rows of a job that ran a prototype for each, as CSV and as JSON. None if no row has finished.
pub async fn row_report(job: &JobDetails, client: &mut Client) -> Result<Option<(String, Json)>> {
    #[derive(Serialize)]
    struct Report {
        job: String,
        unconfirmed: u64,
        rows: Vec<BTreeMap<&'static str, Json>>,
    }
    let Some((inputs, done)) = rows::results::<Json>(job, client).await? else { return Ok(None) };
    let cell = |json: &Json| vec![serde_json::from_str(json.get()).unwrap_or(json.to_string())];
    let (csv, rows) = (done.csv(&["result"], cell)?, inputs.rows.into_iter().zip(done.results));
    let rows =
        rows.filter_map(|(row, result)| Some([("input", row.input), ("result", result?)].into()));
    let (unconfirmed, job) = (job.summary.unconfirmed, job.summary.id.to_string());
    Ok(Some((csv, to_raw_value(&Report { job, unconfirmed, rows: rows.collect() })?)))
}
