//! A sweep as a job: an ordinary program, run once for each row of a table.

mod fetch;
mod files;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use glob::Pattern;
use serde_json::value::to_raw_value;
use taskgrove_client::Client;
use taskgrove_machine::files::stays_inside;
use taskgrove_machine::program::{ProgramResult, ProgramRow, ProgramSettings};
use taskgrove_machine::text;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{Body, JobKind, Limits, Payload, Spec};
use taskgrove_rows::Json;

pub use self::fetch::{FinishedRun, UnpackOptions};
use crate::rows::{self, CommandTemplate, RowSource};
use crate::{FileSearch, Table, data, usual_limits};

pub struct Sweep {
    title: String,
    pub table: Table,
    /// What each row of the table runs.
    runs: Vec<ProgramRow>,
    settings: ProgramSettings,
    /// The files, folders and datasets that are put in each run's folder.
    data: Vec<PathBuf>,
}

impl Sweep {
    /// In `command`, and in the patterns of `settings`, `{column}` stands for a row's value.
    pub fn new(
        command: &[String],
        rows: &RowSource,
        settings: ProgramSettings,
        data: Vec<PathBuf>,
    ) -> Result<Self> {
        let table =
            rows.table(Some(&CommandTemplate::new(&[command, &settings.collect].concat())))?;
        let [arguments, collect] = [command, &settings.collect].map(CommandTemplate::new);
        let run = |record: Vec<_>| {
            let filled = fill_patterns(&collect, &record)?;
            let patterns = if filled == settings.collect { Vec::new() } else { filled };
            Ok(ProgramRow { command: arguments.fill(&record), files: Vec::new(), patterns })
        };
        let runs = table.records().map(run).collect::<Result<_>>()?;
        Ok(Self { title: text::excerpt(&command.join(" "), 60), table, runs, settings, data })
    }

    pub(crate) fn sources(&self) -> Vec<PathBuf> {
        let named = files::named(&self.runs).into_iter().filter(|path| path.is_file());
        self.data.iter().cloned().chain(named.map(PathBuf::from)).collect()
    }

    pub(crate) async fn spec(self, search: &FileSearch, client: &mut Client) -> Result<Spec> {
        let Self { title, table, mut runs, mut settings, data } = self;
        if !data.is_empty() {
            settings.data = data::gather(&data, search.clone(), client).await?;
        }
        let folders = files::unsent_folders(&runs, settings.data.iter().map(|file| &*file.name));
        if !folders.is_empty() {
            let folders = text::some(folders.iter());
            client.notify(format!("Not sending {folders}: a folder goes only if --data names it"));
        }
        let sent = files::attach(&mut settings, &mut runs, search.clone(), client.blobs())?;
        if !sent.is_empty() {
            client.notify(format!("Sending {}", text::some(sent.iter())));
        }
        let named = data::blobs(runs.iter().flat_map(|run| &run.files).chain(&settings.data));
        if !client.is_remote() {
            // Each run would otherwise read the user's own files, which may be edited meanwhile.
            named.iter().try_for_each(|&blob| client.blobs().copy_in(blob))?;
        }
        let inputs = runs.iter().map(to_raw_value).collect::<Result<_, _>>()?;
        let rows = rows::new(&table, to_raw_value(&settings)?, inputs)?;
        let spec = rows::spec(&title, rows, named, client.blobs())?;
        let limits = Limits { time: Duration::MAX, ..usual_limits(true) };
        let (kind, leaf_body) = (JobKind::Sweep, Some(Body::Program));
        Ok(Spec { kind, leaf_body, limits, nodes_only: true, ..spec })
    }
}

/// The input that runs only the failed rows of `job`, if it is a finished sweep and has any.
pub(crate) async fn failed_rows(job: &JobDetails, client: &mut Client) -> Result<Option<Payload>> {
    if job.spec.kind != JobKind::Sweep || job.output.is_none() {
        return Ok(None);
    }
    let (mut rows, done) = rows::results::<Json>(job, client).await?.context("it has no rows")?;
    let mut named = job.spec.input.named_blobs().to_vec();
    for (row, result) in rows.rows.iter_mut().zip(done.results.into_iter().flatten()) {
        let run: ProgramResult = serde_json::from_str(result.get())?;
        named.extend(run.pages().filter(|_| run.exit == 0));
        row.kept = (run.exit == 0).then_some(result);
    }
    let failed = rows.rows.iter().filter(|row| row.kept.is_none()).count();
    client.notify(match failed {
        0 => "No row has failed, so all run again".to_owned(),
        _ => format!("Running {} again", text::count(failed as u64, "failed row")),
    });
    (failed > 0).then(|| rows::pack(rows, named, client.blobs())).transpose()
}

/// A pattern of `--collect` as nodes take it, unless it could never match.
pub fn check_pattern(text: &str) -> Result<String> {
    let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let pattern = parts.join("/");
    ensure!(
        !text.starts_with('/') && stays_inside(&pattern),
        "only what is inside a run's folder can be collected; '*' is all of it"
    );
    Ok(Pattern::new(&pattern)?.to_string())
}

/// One row's patterns. A value stands for itself, even if it holds a `*`.
fn fill_patterns(template: &CommandTemplate, record: &[(&str, String)]) -> Result<Vec<String>> {
    let record: Vec<_> = record.iter().map(|(name, cell)| (*name, Pattern::escape(cell))).collect();
    let check =
        |text: String| check_pattern(&text).with_context(|| format!("--collect gives {text:?}"));
    template.fill(&record).into_iter().map(check).collect()
}
