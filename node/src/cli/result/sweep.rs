//! Hands a sweep's finished rows over: their table, and their files.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::{Map, Value};
use taskgrove_client::Client;
use taskgrove_jobs::Table;
use taskgrove_jobs::rows::{self, PartReader};
use taskgrove_jobs::sweep::{FinishedRun, UnpackOptions};
use taskgrove_machine::program::{ProgramResult, ProgramSettings};
use taskgrove_machine::{platform, text};
use taskgrove_protocol::JobId;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::SPARE_BYTES;

use super::Destination;
use crate::cli::{Exit, Printer, notice};

/// What the rows have printed may be more than fits in memory, so each goes out by itself.
pub(super) async fn write(
    client: &mut Client,
    job: &JobDetails,
    to: &Destination,
) -> Result<(), Exit> {
    let (id, reader) = (job.summary.id, PartReader::new(job, client).await?);
    let Survey { heading, unmatched, finished, unfinished } =
        Survey::of(job, &reader, client).await?;
    let lost = reader.lost.first().map(|blob| {
        format!("no online node has blob {blob:.12}, which holds the results of some rows; start the nodes that are offline, or run those rows again with `taskgrove job retry {id}`")
    });
    if finished == 0 {
        return lost.map_or(Ok(()), |lost| Err(anyhow!(lost).into()));
    }
    if unfinished > 0 {
        let all = text::count((finished + unfinished) as u64, "row");
        notice(format_args!("Only {finished} of {all} finished; the table leaves the others out"));
    }
    let has_table = !to.out.json || to.output.is_some();
    let options = UnpackOptions { spare: !unmatched.is_empty(), table: has_table };
    let folder = to.folder.clone().unwrap_or_else(|| usual_folder(id));

    let mut listing = TableWriter::begin(id, &heading, unfinished, to)?;
    let (mut summary, mut number) = (Summary::default(), 0);
    for part in 0..reader.count() {
        let (rows, results) = reader.read::<ProgramResult>(part, client).await?;
        let table = rows::table(&rows)?;
        client.locate(results.iter().flatten().flat_map(ProgramResult::pages).collect()).await?;
        for (place, (record, result)) in table.records().zip(results).enumerate() {
            number += 1;
            let Some(result) = result else { continue };
            let row = FinishedRun::fetch(result, folder.join(number.to_string()), options, client)
                .await?;
            listing.add(number, (&table, place, record), &row)?;
            summary.add(number.to_string(), row);
        }
    }
    let listed = listing.end();

    summary.announce(&folder);
    let can_retry = client.is_remote() && unfinished == 0;
    let faults = [
        listed.err().map(|error| format!("cannot write the table: {error}")),
        summary.failures(can_retry.then_some(id)),
        summary.gaps(client.is_remote().then_some(id)),
        summary.mismatch(&unmatched),
        lost,
    ];
    match Vec::from_iter(faults.into_iter().flatten()).join("\n") {
        faults if faults.is_empty() => Ok(()),
        faults => Err(anyhow!(faults).into()),
    }
}

/// What must be known of all the rows before the first is written.
#[derive(Default)]
struct Survey {
    /// A table that has the sweep's header.
    heading: Table,
    /// The patterns of `--collect` that match in no row.
    unmatched: Vec<String>,
    /// Of a job that has all its results, only the first parts are counted.
    finished: usize,
    unfinished: usize,
}

impl Survey {
    async fn of(job: &JobDetails, reader: &PartReader, client: &mut Client) -> Result<Self> {
        let (mut survey, mut patterns) = (Self::default(), Vec::new());
        for part in 0..reader.count() {
            let (rows, results) = reader.read::<ProgramResult>(part, client).await?;
            if part == 0 {
                let common: ProgramSettings = serde_json::from_str(rows.common.get())?;
                (survey.heading, patterns) =
                    (rows::table(&rows)?, (0..).zip(common.collect).collect());
            }
            patterns.retain(|(at, _)| results.iter().flatten().all(|it| it.unmatched.contains(at)));
            let finished = results.iter().flatten().count();
            survey.finished += finished;
            survey.unfinished += results.len() - finished;
            if patterns.is_empty() && job.output.is_some() && reader.lost.is_empty() {
                break;
            }
        }
        Ok(Self { unmatched: patterns.into_iter().map(|it| it.1).collect(), ..survey })
    }
}

/// A sweep may be started in a folder that cannot be written, and its files must go somewhere.
fn usual_folder(job: JobId) -> PathBuf {
    let parent = (!platform::is_writable(Path::new("."))).then(std::env::temp_dir);
    parent.unwrap_or_default().join(format!("sweep-{job}"))
}

/// The table or the JSON, as it goes out. Files are still to be saved if this cannot be written, so
/// that is only told at its end.
struct TableWriter {
    /// Whether rows are missing, and the others so have their numbers, which name their folders.
    is_numbered: bool,
    is_empty: bool,
    file: Option<File>,
    out: Printer,
    written: io::Result<()>,
}

#[derive(Serialize)]
struct RunJson<'a> {
    input: Map<String, Value>,
    #[serde(flatten)]
    run: &'a FinishedRun,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<usize>,
}

impl TableWriter {
    fn begin(job: JobId, table: &Table, unfinished: usize, to: &Destination) -> Result<Self> {
        let (file, written) = match to.output.as_ref().map(File::create).transpose() {
            Ok(file) => (file, Ok(())),
            Err(error) => (None, Err(error)),
        };
        let is_numbered = unfinished > 0;
        let mut listing = Self { is_numbered, is_empty: true, file, out: to.out, written };
        let mut columns = vec!["exit", "stdout", "stderr", "peer", "seconds", "peak_memory_mb"];
        columns.extend(is_numbered.then_some("row"));
        let gaps =
            if is_numbered { format!(r#""unfinished":{unfinished},"#) } else { String::new() };
        listing.emit(&table.heading(&columns)?, &format!(r#"{{"job":"{job}",{gaps}"rows":["#));
        Ok(listing)
    }

    /// Writes the row of this `number`, which is at `place` in the `table` of its part.
    fn add(
        &mut self,
        number: usize,
        (table, place, record): (&Table, usize, Vec<(&str, String)>),
        run: &FinishedRun,
    ) -> Result<()> {
        let row = self.is_numbered.then_some(number);
        let mut cells = run.cells();
        cells.extend(row.map(|number| number.to_string()));
        let input = record.into_iter().map(|(name, cell)| (name.into(), cell.into())).collect();
        let json = serde_json::to_string(&RunJson { input, run, row })?;
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        self.emit(&table.line(place, &cells)?, &format!("{comma}{json}"));
        Ok(())
    }

    fn end(mut self) -> io::Result<()> {
        self.emit("", "]}\n");
        self.written
    }

    fn emit(&mut self, csv: &str, json: &str) {
        let written = match &mut self.file {
            Some(file) => file.write_all(csv.as_bytes()).and(self.out.print_part("", json)),
            None => self.out.print_part(csv, json),
        };
        if self.written.is_ok() {
            self.written = written;
        }
    }
}

/// What is said of the rows once they are all out.
#[derive(Default)]
struct Summary {
    rows: u64,
    files: u64,
    /// The rows that left no file.
    bare: u64,
    /// The numbers of the rows that failed.
    failed: Vec<String>,
    /// The numbers of the rows that could not be fetched or written.
    undelivered: Vec<String>,
    /// The files that hold what the table or the JSON does not show as it was printed.
    streams: Vec<String>,
    set_aside: Vec<String>,
}

impl Summary {
    fn add(&mut self, number: String, row: FinishedRun) {
        self.rows += 1;
        self.files += row.files.len() as u64;
        self.bare += u64::from(row.files.is_empty());
        if !row.is_delivered {
            self.undelivered.push(number);
        } else if row.exit != 0 {
            self.failed.push(number);
        }
        self.streams.extend([row.stdout_file, row.stderr_file].into_iter().flatten());
        self.set_aside.extend(row.set_aside);
    }

    fn announce(&self, folder: &Path) {
        let (files, folder) = (text::count(self.files, "file"), folder.display());
        match (self.files, self.bare) {
            (0, _) => {}
            (_, 0) => notice(format_args!("Collected {files} in {folder}")),
            (_, bare) => {
                let bare = text::count(bare, "row");
                notice(format_args!("Collected {files} in {folder}; {bare} left none"));
            }
        }
        if !self.streams.is_empty() {
            let files = text::some(self.streams.iter());
            notice(format_args!(
                "Output that cannot be shown as it was printed is whole in {files}"
            ));
        }
        if !self.set_aside.is_empty() {
            let files = text::some(self.set_aside.iter());
            notice(format_args!("Other files had those names, and are kept as {files}"));
        }
    }

    fn failures(&self, to_retry: Option<JobId>) -> Option<String> {
        let advice =
            to_retry.map(|id| format!("; `taskgrove job retry {id}` runs only those again"));
        let (failed, which) = (self.failed.len(), text::some(self.failed.iter()));
        let (rows, advice) = (text::count(self.rows, "row"), advice.unwrap_or_default());
        (failed > 0).then(|| format!("{failed} of {rows} failed (row {which}){advice}"))
    }

    fn gaps(&self, kept: Option<JobId>) -> Option<String> {
        let advice = kept.map(|id| format!("; `taskgrove job wait {id}` tries again, and `taskgrove job retry {id}` runs what is lost again"));
        let (which, advice) = (text::some(self.undelivered.iter()), advice.unwrap_or_default());
        let fault = format!("row {which} did not come back whole, as its stderr says{advice}");
        (!self.undelivered.is_empty()).then_some(fault)
    }

    fn mismatch(&self, unmatched: &[String]) -> Option<String> {
        let (patterns, most) = (text::some(unmatched.iter()), text::bytes(SPARE_BYTES));
        let outcome = match self.files {
            0 => "they left no file at all".to_owned(),
            _ => format!("so their other files were collected too, up to {most} for each"),
        };
        let fault = format!("--collect {patterns} matches nothing that the runs made; {outcome}");
        (!unmatched.is_empty()).then_some(fault)
    }
}
