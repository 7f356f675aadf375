//! The flags that make a table of parameters, and a prototype run for each of its rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::TABLE_BYTES;
use taskgrove_protocol::{Prototype, Spec};
use taskgrove_workflow::{Each, Json, Row, Workflow};

use super::data::Furnished;
use super::output::notice;
use super::{Exit, Printer, disk, result};
use crate::client::Client;
use crate::store::Blobs;
use crate::sweep::Vary;
use crate::table::{Table, is_number};
use crate::{input, text, workflow};

#[derive(clap::Args)]
pub struct RowArgs {
    /// Run once for each row of a CSV file
    #[arg(long, value_name = "FILE")]
    pub each: Option<PathBuf>,
    /// Run for each value, as in rate=0.1,0.2 or seed=1..100. Several give every combination
    #[arg(long, value_name = "NAME=VALUES")]
    vary: Vec<Vary>,
}

impl RowArgs {
    pub fn is_empty(&self) -> bool {
        self.each.is_none() && self.vary.is_empty()
    }

    /// The table, which must have the columns that are `needed`.
    pub fn table(&self, mut needed: Vec<&str>) -> Result<Table> {
        needed.retain(|&name| self.vary.iter().all(|vary| vary.name != name));
        let mut table = match (&self.each, needed.first()) {
            (Some(path), _) => {
                let text = disk::read_text(path, TABLE_BYTES as u64)?;
                let read = Table::read(&text, |header| check_header(header, &needed));
                read.with_context(|| path.display().to_string())?.0
            }
            (None, Some(name)) => bail!("no --vary gives {name}; {}", as_it_is(name)),
            (None, None) => Table::unit(),
        };
        self.vary.iter().try_for_each(|vary| table.vary(&vary.name, &vary.values))?;
        let rows = text::count(table.rows.len() as u64, "row");
        notice(format_args!("{rows} of {}", text::some(table.header.iter())));
        Ok(table)
    }
}

fn as_it_is(name: &str) -> String {
    format!("to pass {{{name}}} on as it is, write {{{{{name}}}}}")
}

fn check_header(header: &[String], needed: &[&str]) -> Result<()> {
    if let Some(name) = needed.iter().find(|name| !header.iter().any(|column| column == *name)) {
        bail!("it has no column {name}, only {}; {}", text::some(header.iter()), as_it_is(name));
    }
    let mut names: Vec<_> = header.iter().filter(|name| !name.is_empty()).collect();
    let has_numbers = needed.is_empty() && names.iter().any(|name| is_number(name));
    ensure!(!has_numbers, "its first row must name the columns");
    names.sort();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!("two of its columns are called {:?}", pair[0]),
        None => Ok(()),
    }
}

/// The job that runs `prototype` on the `common` input with each row's cells set in it.
pub fn job(
    name: &str,
    prototype: &Prototype,
    common: Furnished,
    table: &Table,
    blobs: &Blobs,
) -> Result<Spec> {
    let members = input::members(&common.json).ok();
    let mut members = members.context("with --each or --vary, the input must be an object")?;
    let files = members.remove("data");
    let hides_files = files.is_some() && table.header.iter().any(|column| column == "data");
    ensure!(!hides_files, "the input has \"data\" already; give that column another name");
    members.retain(|key, _| !table.header.contains(key));
    let mut shared = serde_json::to_string(&members)?;
    if let Some(files) = files {
        shared = input::with_member(&shared, "data", &files)?;
    }
    let row = |record| Ok(Row { input: to_raw_value(&typed(record)?)?, kept: None });
    let each = Each {
        code: Some(workflow::code(prototype)),
        common: RawValue::from_string(shared)?,
        rows: table.records().map(row).collect::<Result<_>>()?,
        table: Some(to_raw_value(table)?),
    };
    let rows = text::count(each.rows.len() as u64, "row");
    let title = input::title(name, &format!("{} for {rows}", common.summary)).replace(" {} ", " ");
    let spec = workflow::job(title, &Workflow::Each(each), common.blobs, blobs)?;
    Ok(Spec { command: workflow::EACH.to_owned(), ..spec })
}

/// A cell is the JSON that it holds, or else a string.
fn typed(record: Vec<(&str, String)>) -> Result<BTreeMap<&str, Json>> {
    let value = |cell: &str| match input::compact(cell, "") {
        Ok(json) => RawValue::from_string(json),
        // This is how spreadsheets save them.
        _ if matches!(cell, "TRUE" | "FALSE") => to_raw_value(&(cell == "TRUE")),
        _ => to_raw_value(cell),
    };
    record.into_iter().map(|(name, cell)| Ok((name, value(&cell)?))).collect()
}

/// What `--json` prints for a job that has rows.
#[derive(Serialize)]
struct Listing<'a> {
    job: String,
    unconfirmed: u64,
    rows: Vec<Answered<'a>>,
}

#[derive(Serialize)]
struct Answered<'a> {
    input: &'a RawValue,
    result: &'a RawValue,
}

/// Hands over the table of such a job, with each row's result.
pub async fn deliver(
    client: &mut Client,
    job: &JobDetails,
    file: Option<&Path>,
    out: Printer,
) -> Result<(), Exit> {
    let (each, table) = workflow::rows(&job.spec, client).await?;
    let output = client.read(result::output(job)?).await?;
    let results: Vec<&RawValue> = serde_json::from_slice(&output)?;
    let cell = |json: &RawValue| serde_json::from_str(json.get()).unwrap_or(json.to_string());
    let csv = table.extended(&["result"], results.iter().map(|result| vec![cell(result)]))?;
    let rows =
        each.rows.iter().zip(results).map(|(row, result)| Answered { input: &row.input, result });
    let listing = Listing {
        job: job.summary.id.to_string(),
        unconfirmed: job.summary.unconfirmed,
        rows: rows.collect(),
    };
    out.print_or_save(&csv, &to_raw_value(&listing)?, file)
}
