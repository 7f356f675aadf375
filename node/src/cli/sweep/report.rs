//! Hands an ended sweep over: its table, and the files that it collected.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::{Map, Value};
use taskgrove_protocol::api::JobDetails;

use crate::cli::output::notice;
use crate::cli::{Exit, Printer, result};
use crate::client::Client;
use crate::sweep::{self, Common, Ran};
use crate::{data, text, workflow};

/// Where things go, if not where they usually do.
pub struct Places<'a> {
    pub table: Option<&'a Path>,
    pub files: Option<PathBuf>,
}

#[derive(Serialize)]
struct Row {
    input: Map<String, Value>,
    #[serde(flatten)]
    ran: Ran,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
}

/// What all rows have printed may be more than fits in memory, so each goes out by itself.
pub async fn deliver(
    client: &mut Client,
    job: &JobDetails,
    places: Places<'_>,
    out: Printer,
) -> Result<(), Exit> {
    result::conclude(client, job)?;
    let (id, (each, table)) = (job.summary.id, workflow::rows(&job.spec, client).await?);
    let output = client.read(result::output(job)?).await?;
    let folder = places.files.unwrap_or_else(|| format!("sweep-{id}").into());
    let mut file = places.table.map(File::create).transpose()?;
    let mut emit = |csv: &str, json: &str| match &mut file {
        Some(file) => file.write_all(csv.as_bytes()).and_then(|()| out.print_part("", json)),
        None => out.print_part(csv, json),
    };

    let heading = table.heading(&["exit", "stdout", "stderr", "peer"])?;
    emit(&heading, &format!(r#"{{"job":"{id}","rows":["#))?;
    let (mut failed, mut files) = (Vec::new(), Vec::new());
    let runs = table.records().zip(serde_json::from_slice::<Vec<Ran>>(&output)?);
    for (place, (record, ran)) in runs.enumerate() {
        let number = (place + 1).to_string();
        let row = unpack(record, ran, &folder.join(&number), client).await?;
        let comma = if place == 0 { "" } else { "," };
        emit(
            &table.line(place, &cells(&row))?,
            &format!("{comma}{}", serde_json::to_string(&row)?),
        )?;
        failed.extend((row.ran.exit != 0).then_some(number));
        files.push(row.files.len() as u64);
    }
    emit("", "]}\n")?;

    if !serde_json::from_str::<Common>(each.common.get())?.collect.is_empty() {
        notice(collected(&files, &folder));
    }
    if failed.is_empty() {
        return Ok(());
    }
    let advice = format!("; `taskgrove job retry {id}` runs only those again");
    let advice = if client.is_remote() { advice.as_str() } else { "" };
    let (count, which) = (text::count(files.len() as u64, "row"), text::some(failed.iter()));
    Err(anyhow!("{} of {count} failed (row {which}){advice}", failed.len()).into())
}

async fn unpack(
    record: Vec<(&str, String)>,
    mut ran: Ran,
    folder: &Path,
    client: &mut Client,
) -> Result<Row> {
    let mut files = Vec::new();
    if let Some(bundle) = ran.bundle.take() {
        let paths = sweep::unpack(&client.fetch(data::id(bundle)).await?, &mut ran, folder)?;
        files.extend(paths.iter().map(|path| path.display().to_string()));
    }
    let input = record.into_iter().map(|(name, cell)| (name.into(), cell.into())).collect();
    Ok(Row { input, ran, files })
}

fn cells(Row { ran, .. }: &Row) -> Vec<String> {
    let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|text| text.trim_end().to_owned());
    vec![ran.exit.to_string(), stdout, stderr, ran.peer.clone()]
}

/// `counts` has each row's number of files.
fn collected(counts: &[u64], folder: &Path) -> String {
    let files = text::count(counts.iter().sum(), "file");
    match counts.iter().filter(|&&count| count == 0).count() {
        empty if empty == counts.len() => "No run left a file that --collect names".to_owned(),
        0 => format!("Collected {files} in {}", folder.display()),
        empty => {
            let empty = text::count(empty as u64, "row");
            format!("Collected {files} in {}; {empty} left none", folder.display())
        }
    }
}
