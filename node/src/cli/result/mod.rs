//! Hands an ended job over: its log, and then its result, or its finished rows and why it has no more.

mod failure;
mod listing;
mod lone_run;
mod sweep;
mod workflow;

use std::fs::File;
use std::io::ErrorKind::BrokenPipe;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::value::{RawValue, to_raw_value};
use taskgrove_client::Client;
use taskgrove_jobs::integration::{
    self, IntegralReport, IntegralTable, SubrangeListing, Verdict, plot,
};
use taskgrove_jobs::memo::Outputs;
use taskgrove_jobs::rows::Grid;
use taskgrove_jobs::sweep::ResultFolder;
use taskgrove_jobs::{describe, row_report, trace, view};
use taskgrove_machine::{platform, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{BlobId, JobId, JobKind, Money, Payload};

pub use self::failure::failure;
pub use self::lone_run::LoneRun;
pub use self::sweep::{FilledFolder, write_folder};
use super::{Exit, Printer, disk, notice};

/// How much is shown of a job's log, and of a failed call's.
const SHOWN_LOG_LINES: usize = 40;

/// Where a command puts what comes of its job. What it names no place for is printed, or left out.
#[derive(Default)]
pub struct Destination {
    pub out: Printer,
    /// The file for the result, or for one integral's subranges.
    pub output: Option<PathBuf>,
    pub plot: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    /// The folder for the files that programs leave.
    pub folder: Option<PathBuf>,
    /// Whether a sweep's table has columns for the values in its runs' last lines.
    pub columns: bool,
    /// The folder of a sweep that keeps its results, once that is open.
    pub filled: Option<FilledFolder>,
    /// Set if the job is that of `exec`.
    pub lone_run: Option<LoneRun>,
    pub has_shown_failure: bool,
    /// The table that the job's integrals were made from.
    pub integrals: Option<IntegralTable>,
}

impl Destination {
    pub fn new(out: Printer, Outputs { into, output, columns }: Outputs) -> Self {
        Self { out, output, folder: into, columns, ..Self::default() }
    }

    pub fn outputs(&self) -> Outputs {
        Outputs { into: self.folder.clone(), output: self.output.clone(), columns: self.columns }
    }

    /// Has a sweep over `grid` keep its `results` in a folder.
    pub fn fill(&mut self, mut results: ResultFolder, grid: Grid) -> Result<()> {
        self.columns.then(|| results.show_values()).transpose()?;
        self.columns = results.has_values();
        self.filled = Some(FilledFolder { results, grid });
        Ok(())
    }

    pub fn filled_folder(&mut self) -> &mut FilledFolder {
        self.filled.as_mut().expect("`fill` has been called")
    }

    /// Hands over what a running job has for us so far. Returns what the user is to be told.
    ///
    /// What goes wrong here is tried again at the job's end, and is told then.
    pub async fn on_progress(&mut self, client: &mut Client, job: &JobDetails) -> Option<String> {
        if let Some(run) = &mut self.lone_run {
            run.on_progress(job.summary.id, client).await.ok();
        } else if let Some(filled) = &mut self.filled {
            filled.results.on_progress(job, client).await.ok();
        }
        self.first_failure(client, job).await
    }

    async fn first_failure(&mut self, client: &mut Client, job: &JobDetails) -> Option<String> {
        if self.has_shown_failure || self.lone_run.is_some() || job.spec.kind != JobKind::Sweep {
            return None;
        }
        let shown = failure::first_failed_row(job, client).await.transpose()?;
        self.has_shown_failure = true;
        shown.ok()
    }

    /// Refuses files that cannot be written, or that would replace one of the job's `sources`.
    pub fn check(&self, sources: &[PathBuf]) -> Result<(), Exit> {
        let files = [("--output", &self.output), ("--plot", &self.plot), ("--trace", &self.trace)];
        disk::check_outputs(&files.map(|(flag, path)| (flag, path.as_deref())), sources)
    }

    /// Ends as the command that started `job` does. A job without a result is the command's failure.
    pub async fn deliver(&mut self, client: &mut Client, job: &JobDetails) -> Result<(), Exit> {
        if matches!(job.spec.kind, JobKind::Run | JobKind::RunEach) {
            show_log(client, job).await?;
        }
        if self.lone_run.is_none() || job.output.is_none() {
            self.first_failure(client, job).await.into_iter().for_each(notice);
            conclude(client, job).await?;
        }
        self.write(client, job).await
    }

    /// Hands over the finished rows of a job that was stopped or has failed. The command is about to
    /// fail for that reason, so what goes wrong here is only told.
    pub async fn deliver_finished_rows(&mut self, client: &mut Client, job: &JobDetails) {
        if job.spec.kind == JobKind::Run || integration::result(job).is_some() {
            return;
        }
        // Ctrl-C ends the other commands of a pipeline too, and a terminal may have been closed.
        let is_seen = io::stdout().is_terminal() || platform::is_stdout_a_file();
        let is_kept = client.is_remote() || self.output.is_some() || self.filled.is_some();
        let has_table = self.lone_run.is_none() && job.spec.kind != JobKind::ProgramWorkflow;
        let needs_copy = has_table && !is_kept && !is_seen;
        let copy = needs_copy.then(|| PathBuf::from(format!("rows-{}.csv", job.summary.id)));
        let copy = copy.filter(|copy| disk::check_writable(Some(copy)).is_ok());
        self.output = copy.clone().or(self.output.take());
        let written = self.write(client, job).await;
        if let Some((path, Ok(mut table))) = copy.as_ref().map(|path| (path, File::open(path))) {
            if !self.out.json {
                io::copy(&mut table, &mut io::stdout()).ok();
            }
            notice(format_args!("The table is also in {}", path.display()));
        }
        written.map_err(Exit::report).ok();
    }

    async fn write(&mut self, client: &mut Client, job: &JobDetails) -> Result<(), Exit> {
        match job.spec.kind {
            JobKind::Run => self.write_value(client, job).await,
            JobKind::RunEach => match row_report(job, client).await? {
                Some((csv, json)) => self.out.print_or_save(&csv, &json, self.output.as_deref()),
                None => Ok(()),
            },
            JobKind::Integrate => self.write_integral(client, job).await,
            JobKind::Sweep => match &mut self.lone_run {
                Some(run) => run.write(job, self.folder.as_deref(), client).await,
                None => sweep::write(client, job, self).await,
            },
            JobKind::ProgramWorkflow => workflow::write(client, job, self).await,
            JobKind::Python => Ok(()),
        }
    }

    async fn write_integral(&self, client: &mut Client, job: &JobDetails) -> Result<(), Exit> {
        let file = self.output.as_deref();
        let Some(report) = IntegralReport::of(job, self.integrals.as_ref(), client).await? else {
            return Ok(());
        };
        let (table_file, list_file) = if report.is_table { (file, None) } else { (None, file) };
        self.out.print_or_save(&report.text, &report.json, table_file)?;
        let ending = match report.verdict {
            Verdict::Sound(remark) => Ok(remark),
            Verdict::Inexact(reason) => Err(Exit::Inexact(reason)),
            Verdict::Undefined(reason) => return Err(anyhow!(reason).into()),
        };
        if list_file.is_some() || self.plot.is_some() {
            let listing = SubrangeListing::of(client, job).await?;
            if let Some(file) = list_file {
                listing.write(file).await?;
            }
            if let Some(file) = &self.plot {
                disk::write(file, &plot::draw(&listing, &Default::default())?)?;
            }
        }
        ending.map(|remark| remark.into_iter().for_each(notice))
    }

    async fn write_value(&self, client: &mut Client, job: &JobDetails) -> Result<(), Exit> {
        let (output, file, out) = (output(job)?, self.output.as_deref(), self.out);
        if is_long(output) {
            // Whoever reads, `head` for one, may have seen enough.
            let is_closed = |e: &io::Error| e.kind() == BrokenPipe;
            return match self.stream(client, job).await {
                Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
                streamed => Ok(streamed?),
            };
        }
        if let Some(file) = file
            && let bytes = client.read(output).await?
            && str::from_utf8(&bytes).is_err()
        {
            std::fs::write(file, &bytes)
                .with_context(|| format!("cannot write {}", file.display()))?;
            return out
                .print("", &to_raw_value(&RunResult::new(job, None, Some(BlobId::of(&bytes))))?);
        }
        let (text, json) = result(client, job).await?.context("the job has no result")?;
        let text = if file.is_some() { text } else { text::json(&text) };
        out.print_or_save(&text, &json, file)
    }

    /// Hands a long result over a page at a time. In a file, it is left out of what `--json` prints.
    async fn stream(&self, client: &mut Client, job: &JobDetails) -> Result<()> {
        let (output, file, out) = (output(job)?, self.output.as_deref(), self.out);
        let is_wrapped = out.json && file.is_none();
        let is_shown = file.is_none() && io::stdout().is_terminal();
        let mut to: Box<dyn Write> = match file {
            Some(file) => Box::new(File::create(file)?),
            None => Box::new(io::stdout()),
        };
        to.write_all(if is_wrapped { br#"{"result":"# } else { b"" })?;
        let write = |page: &[u8]| match is_shown {
            true => to.write_all(text::json(&String::from_utf8_lossy(page)).as_bytes()),
            false => to.write_all(page),
        };
        let (hash, _) = client.stream(output, write).await?;
        let rest = text::json(&serde_json::to_string(&RunResult::new(job, None, Some(hash)))?);
        match is_wrapped {
            // The other members go on in the object that was begun above.
            true => writeln!(to, "{}", rest.replacen('{', ",", 1))?,
            false => writeln!(to)?,
        }
        if out.json && !is_wrapped {
            writeln!(io::stdout(), "{rest}")?;
        }
        Ok(())
    }
}

/// A command may be given in a folder that cannot be written, and its files must go somewhere.
pub fn usual_folder(kind: &str, job: JobId) -> PathBuf {
    let parent = (!platform::is_writable(Path::new("."))).then(std::env::temp_dir);
    parent.unwrap_or_default().join(format!("{kind}-{job}"))
}

pub fn output(job: &JobDetails) -> Result<&Payload> {
    job.output.as_ref().context("the job has no result")
}

/// Whether a result may be more than fits in memory.
fn is_long(output: &Payload) -> bool {
    output.pages().len() > 1
}

/// Says who did an ended job's work, or else why it has no result.
pub async fn conclude(client: &mut Client, job: &JobDetails) -> Result<()> {
    let (id, summary) = (job.summary.id, &job.summary);
    if job.output.is_none() {
        let cancelled = || match job.spec.scheduling.budget.filter(|_| job.summary.is_over_budget) {
            Some(budget) => format!(
                "job {id} has spent its budget of {budget}; `taskgrove job retry {id} --budget AMOUNT` goes on from its results"
            ),
            None => format!("job {id} was cancelled; `taskgrove job retry {id}` resumes it"),
        };
        bail!(failure(job, client).await.unwrap_or_else(cancelled));
    }
    if summary.tasks() > 0 {
        notice(format_args!("{}: {}", describe::progress(summary), describe::shares(summary)));
    }
    describe::avoided(summary).for_each(|warning| notice(format_args!("warning: {warning}")));
    if summary.cost > Money::ZERO {
        notice(format_args!("It cost {}", summary.cost));
    }
    for warning in [describe::doubt(summary), describe::unconfirmed(summary)].iter().flatten() {
        notice(format_args!("warning: {warning}"));
    }
    Ok(())
}

pub async fn save_trace(client: &mut Client, job: &JobDetails, file: &Path) -> Result<()> {
    let (shown, tasks) = (trace::save(client, job, file).await?, job.summary.tasks());
    if shown < tasks {
        let cause = match job.spec.trace {
            true => "the others' times are lost",
            false => "start a job with --trace to keep them all",
        };
        notice(format_args!("{} shows {shown} of {tasks} tasks; {cause}", file.display()));
    }
    Ok(())
}

async fn show_log(client: &mut Client, job: &JobDetails) -> Result<()> {
    let id = job.summary.id;
    let rows = client.history_page(id, None).await?;
    let mut lines = rows.iter().flat_map(|(it, _)| text::log_lines(it.call, &it.path, &it.log));
    lines.by_ref().take(SHOWN_LOG_LINES).for_each(notice);
    if lines.next().is_some() {
        let command =
            if client.is_remote() { format!("job log {id}") } else { "prototype test".into() };
        notice(format_args!("… `taskgrove {command}` shows the whole log"));
    }
    Ok(())
}

/// A finished job's result, as text and as JSON.
pub async fn result(
    client: &mut Client,
    job: &JobDetails,
) -> Result<Option<(String, Box<RawValue>)>> {
    let Some(output) = job.output.as_ref().filter(|_| !job.spec.is_in_parts) else {
        return Ok(None);
    };
    if job.spec.kind == JobKind::Integrate
        && let Some(IntegralReport { text, json, .. }) =
            IntegralReport::of(job, None, client).await?
    {
        return Ok(Some((text, to_raw_value(&json)?)));
    }
    if is_long(output) {
        let json = RunResult::new(job, None, None);
        return Ok(Some((text::payload(output, 0), to_raw_value(&json)?)));
    }
    let bytes = client.read(output).await?;
    let result = as_json(&bytes)?;
    let json = RunResult::new(job, Some(&result), Some(BlobId::of(&bytes)));
    Ok(Some((result.to_string(), to_raw_value(&json)?)))
}

/// The result goes out as it came, so that no number in it is rounded.
#[derive(serde::Serialize)]
struct RunResult<'a> {
    job: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<String>,
    tasks: u64,
    unconfirmed: u64,
    seconds: Option<f64>,
    peers: Vec<view::Share>,
}

impl<'a> RunResult<'a> {
    fn new(job: &JobDetails, result: Option<&'a RawValue>, hash: Option<BlobId>) -> Self {
        Self {
            job: job.summary.id.to_string(),
            result,
            hash: hash.map(|hash| hash.to_string()),
            tasks: job.summary.tasks(),
            unconfirmed: job.summary.unconfirmed,
            seconds: job.summary.elapsed.map(|took| took.as_secs_f64()),
            peers: view::shares(&job.summary),
        }
    }
}

/// Bytes as the JSON that they hold, or else as a string: of their text, or of hexadecimal digits.
pub fn as_json(bytes: &[u8]) -> serde_json::Result<Box<RawValue>> {
    let Ok(text) = str::from_utf8(bytes) else {
        notice(
            "The result is not text, and is shown in hexadecimal; --output FILE saves its bytes",
        );
        return to_raw_value(&hex::encode(bytes));
    };
    serde_json::from_str(text).or_else(|_| {
        notice("The result is not JSON, and is shown as a string");
        to_raw_value(text)
    })
}
