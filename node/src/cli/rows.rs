//! The flags that make a table of parameters, and a prototype run for each of its rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{CommandTemplate, Vary};
use taskgrove_jobs::table::{self, Header, Table};
use taskgrove_jobs::{input, workflow};
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::TABLE_BYTES;
use taskgrove_protocol::{JobKind, Prototype, Spec};
use taskgrove_workflow::{Each, Json, Row, Workflow};

use super::data::InputWithData;
use super::output::notice;
use super::{Exit, Printer, disk, result};

#[derive(clap::Args)]
pub struct RowArgs {
    /// Run once for each row of a CSV file
    #[arg(long, value_name = "FILE")]
    pub each: Option<PathBuf>,
    /// Run for each value, as in rate=0.1,0.2 or seed=1..100 or t=0..1..0.25. Several give every
    /// combination
    #[arg(long, value_name = "NAME=VALUES")]
    vary: Vec<Vary>,
    /// Run a row of the file even if it looks like units or a total
    #[arg(long, requires = "each")]
    every_row: bool,
    /// Read a cell such as 1,5 as the number 1.5
    #[arg(long, requires = "each")]
    decimal_commas: bool,
    /// Pass this column on as the text that it is, and never as a number
    #[arg(long, value_name = "COLUMN")]
    as_text: Vec<String>,
}

impl RowArgs {
    pub fn is_empty(&self) -> bool {
        self.each.is_none() && self.vary.is_empty()
    }

    /// The table whose rows fill in a `command`, or else are the inputs of a prototype.
    pub fn table(&self, command: Option<&CommandTemplate>) -> Result<Table> {
        let mut needed: Vec<_> = command.iter().flat_map(|command| command.columns()).collect();
        needed.retain(|name| !self.varies(name));
        let mut table = match (&self.each, needed.first()) {
            (Some(path), _) => {
                let text = disk::read_text(path, TABLE_BYTES as u64)?;
                self.read(&text, &needed, command).with_context(|| path.display().to_string())?
            }
            (None, Some(name)) => bail!("no --vary gives {name}; {}", as_it_is(name)),
            (None, None) => Table::unit(),
        };
        for vary in &self.vary {
            let is_text = command.is_some() || self.as_text.contains(&vary.name);
            table.vary(&vary.name, &if is_text { vary.texts() } else { vary.values.clone() })?;
        }
        let columns = text::some(table.header.iter());
        if let Some(name) = self.as_text.iter().find(|name| !table.header.contains(name)) {
            bail!("--as-text: there is no column {name}, only {columns}");
        }
        command.map(|command| command.check(&table.header)).transpose()?;
        let rows = text::count(table.rows.len() as u64, "row");
        match table.header_line {
            ..=1 => notice(format_args!("{rows} of {columns}")),
            line => notice(format_args!("{rows} of {columns}, from below line {line}")),
        }
        Ok(table)
    }

    fn varies(&self, name: &str) -> bool {
        self.vary.iter().any(|vary| vary.name == name)
    }

    fn read(
        &self,
        text: &str,
        needed: &[&str],
        command: Option<&CommandTemplate>,
    ) -> Result<Table> {
        let header = if needed.is_empty() { Header::ByPlace } else { Header::ByNames };
        let (mut table, ()) = Table::read(text, header, |header| check_header(header, needed))?;
        if !self.every_row {
            table.check_rows()?;
        }
        for column in 0..table.header.len() {
            let name = &table.header[column];
            let is_used = !name.is_empty() && command.is_none_or(|command| command.uses(name));
            if !self.as_text.contains(name) {
                let read = table.read_numbers(column, self.decimal_commas);
                read.or_else(|doubt| if is_used { Err(doubt) } else { Ok(()) })?;
            }
        }
        Ok(table)
    }

    /// The job that runs `prototype` on the `common` input with each row's cells set in it.
    pub fn job(
        &self,
        name: &str,
        prototype: &Prototype,
        common: InputWithData,
        table: &Table,
        blobs: &Blobs,
    ) -> Result<Spec> {
        let row = |(row, record): (&table::Row, _)| {
            Ok(Row { input: self.input(record, row.line, prototype)?, kept: None })
        };
        let each = Each {
            code: Some(workflow::code(prototype)),
            common: shared(&common.json, &table.header)?,
            rows: table.rows.iter().zip(table.records()).map(row).collect::<Result<_>>()?,
            table: Some(to_raw_value(table)?),
        };
        let rows = text::count(each.rows.len() as u64, "row");
        let title = input::title(name, &format!("{} for {rows}", common.summary));
        let title = title.replace(" {} ", " ");
        let spec = workflow::job(title, &Workflow::Each(each), common.blobs, blobs)?;
        Ok(Spec { kind: JobKind::RunEach, ..spec })
    }

    /// What the row on this `line` adds to the input.
    fn input(&self, record: Vec<(&str, String)>, line: usize, of: &Prototype) -> Result<Json> {
        let mut members = BTreeMap::new();
        for (name, cell) in record {
            let is_text = self.as_text.iter().any(|column| column == name);
            let json = if is_text { to_raw_value(&cell) } else { table::json::typed(&cell) }?;
            if let Err(rounded) = input::check_numbers(json.get(), of) {
                let place = match self.each.as_ref().filter(|_| !self.varies(name)) {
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
}

fn as_it_is(name: &str) -> String {
    format!("to pass {{{name}}} on as it is, write {{{{{name}}}}}")
}

fn check_header(header: &[String], needed: &[&str]) -> Result<()> {
    if let Some(name) = needed.iter().find(|name| !header.iter().any(|column| column == *name)) {
        bail!("it has no column {name}, only {}; {}", text::some(header.iter()), as_it_is(name));
    }
    let mut names: Vec<_> = header.iter().filter(|name| !name.is_empty()).collect();
    names.sort();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!("two of its columns are called {:?}", pair[0]),
        None => Ok(()),
    }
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
