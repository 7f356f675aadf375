//! Writes a sweep's finished rows as a table or as JSON, and says what is to be said of them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::{Map, Value, json};
use taskgrove_jobs::Table;
use taskgrove_jobs::sweep::FetchedRow;
use taskgrove_machine::program::values::Values;
use taskgrove_machine::program::{FinishedRun, TableRow, TableWriter};
use taskgrove_machine::text;
use taskgrove_protocol::JobId;
use taskgrove_protocol::limits::SPARE_BYTES;

use super::Destination;
use crate::cli::output::forgiving;
use crate::cli::{Exit, Printer, notice};

/// What the rows have printed may be more than fits in memory, so each goes out by itself. Files are
/// still to be saved if it cannot, so that is only told at the end.
pub(super) struct Listing {
    table: Option<TableWriter<Box<dyn Write>>>,
    out: Printer,
    has_values: bool,
    fault: Option<anyhow::Error>,
    rows: u64,
    files: u64,
    /// The rows that left no file.
    bare: u64,
    /// The numbers of the rows that failed.
    failed: Vec<usize>,
    /// The numbers of the rows that could not be fetched or written.
    undelivered: Vec<usize>,
    /// The numbers of the rows that succeeded, and whose last lines have no values.
    valueless: Vec<usize>,
    /// The files that hold what the table or the JSON does not show as it was printed.
    streams: Vec<String>,
    set_aside: Vec<String>,
}

/// What can be done about a sweep's faults.
pub(super) struct Remedies {
    /// The words that run its failed rows again.
    pub retry: Option<String>,
    /// Its job, if a cluster keeps that.
    pub job: Option<JobId>,
}

#[derive(Serialize)]
struct RowJson<'a> {
    input: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<&'a Values>,
    #[serde(flatten)]
    run: &'a FinishedRun,
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
}

/// Whoever reads standard output, `head` for one, may have seen enough.
struct ForgivingStdout;

impl Write for ForgivingStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        forgiving(io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        forgiving(io::stdout().flush())
    }
}

impl Listing {
    /// Begins a table with the header and the dialect of `heading`.
    pub fn begin(
        job: Option<JobId>,
        heading: &Table,
        (finished, unfinished): (usize, usize),
        to: &Destination,
    ) -> Self {
        if unfinished > 0 {
            let all = text::count((finished + unfinished) as u64, "row");
            notice(format_args!(
                "Only {finished} of {all} finished; the table leaves the others out"
            ));
        }
        let sink: Option<io::Result<Box<dyn Write>>> = match &to.output {
            Some(path) => Some(File::create(path).map(|file| Box::new(BufWriter::new(file)) as _)),
            None => (!to.out.json).then(|| Ok(Box::new(BufWriter::new(ForgivingStdout)) as _)),
        };
        let table = sink
            .map(|sink| TableWriter::new(sink?, &heading.header, heading.delimiter, to.columns));
        let (table, fault) =
            table.transpose().map_or_else(|fault| (None, Some(fault)), |table| (table, None));
        let (rows, files, bare, failed, undelivered, valueless, streams, set_aside) =
            Default::default();
        let (out, has_values) = (to.out, to.columns);
        let mut listing = Self {
            table,
            out,
            has_values,
            fault,
            rows,
            files,
            bare,
            failed,
            undelivered,
            valueless,
            streams,
            set_aside,
        };
        let gaps =
            if unfinished > 0 { format!(r#""unfinished":{unfinished},"#) } else { String::new() };
        listing
            .print(&format!(r#"{{"job":{},{gaps}"rows":["#, json!(job.map(|id| id.to_string()))));
        listing
    }

    /// Adds a row whose own folder is in `folder`.
    pub fn add(
        &mut self,
        FetchedRow { number, cells, input, run }: FetchedRow,
        folder: &Path,
    ) -> Result<()> {
        let folder = &folder.join(number.to_string());
        let values = self.has_values.then(|| run.values(folder)).flatten();
        let (run, columns) = (run.within(folder), values.as_ref());
        let row = TableRow { number, cells: &cells, run: &run, values: columns, folder };
        let written = self.table.as_mut().map_or(Ok(()), |table| table.add(&row));
        self.keep_fault(written);
        if self.out.json {
            let folder = run.has_folder().then(|| folder.display().to_string());
            let json = serde_json::to_string(&RowJson {
                input: &input,
                columns,
                run: &run,
                row: number,
                folder,
            })?;
            self.print(&format!("{}{json}", if self.rows == 0 { "" } else { "," }));
        }
        self.rows += 1;
        self.files += run.files.len() as u64;
        self.bare += u64::from(run.files.is_empty());
        if run.is_undelivered {
            self.undelivered.push(number);
        } else if run.exit != 0 {
            self.failed.push(number);
        } else if self.has_values && values.is_none() {
            self.valueless.push(number);
        }
        self.streams.extend(run.files_to_see(self.table.is_some()).cloned());
        self.set_aside.extend(run.set_aside);
        Ok(())
    }

    /// Ends the listing. The patterns that are `unmatched` and the `lost` blob are faults of the sweep as a whole.
    pub fn end(
        mut self,
        folder: &Path,
        remedies: Remedies,
        unmatched: &[String],
        lost: Option<String>,
    ) -> Result<(), Exit> {
        self.print("]}\n");
        let finished = self.table.take().map_or(Ok(()), TableWriter::finish);
        self.keep_fault(finished);
        self.announce(folder);
        let unwritten = self.fault.as_ref().map(|error| format!("cannot write the table: {error}"));
        let faults = [
            unwritten,
            self.failures(remedies.retry),
            self.gaps(remedies.job),
            self.mismatch(unmatched),
            lost,
        ];
        match Vec::from_iter(faults.into_iter().flatten()).join("\n") {
            faults if faults.is_empty() => Ok(()),
            faults => Err(anyhow!(faults).into()),
        }
    }

    fn print(&mut self, json: &str) {
        let printed = self.out.print_part("", json);
        self.keep_fault(printed.map_err(Into::into));
    }

    fn keep_fault(&mut self, done: Result<()>) {
        self.fault = self.fault.take().or(done.err());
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
        if !self.valueless.is_empty() {
            notice(format_args!(
                "warning: row {} printed no last line of JSON or of name=value pairs, so its columns are empty; in Python, print json.dumps(…)",
                numbers(&self.valueless)
            ));
        }
    }

    fn failures(&self, retry: Option<String>) -> Option<String> {
        let advice =
            retry.map(|words| format!("; {words} runs only those again")).unwrap_or_default();
        let (failed, rows) = (self.failed.len(), text::count(self.rows, "row"));
        (failed > 0)
            .then(|| format!("{failed} of {rows} failed (row {}){advice}", numbers(&self.failed)))
    }

    fn gaps(&self, kept: Option<JobId>) -> Option<String> {
        let advice = kept.map(|id| format!("; `taskgrove job wait {id}` tries again, and `taskgrove job retry {id}` runs what is lost again"));
        let (which, advice) = (numbers(&self.undelivered), advice.unwrap_or_default());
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

fn numbers(rows: &[usize]) -> String {
    text::some(rows.iter().map(usize::to_string))
}
