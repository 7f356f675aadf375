//! Hands over the finished rows of a job that was stopped, or failed, before its other rows were done.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use taskgrove_client::Client;
use taskgrove_integral::{Answer, IntegralPrototype, Problem, Solution};
use taskgrove_jobs::integration::{self, IntegralTable};
use taskgrove_jobs::table::Table;
use taskgrove_jobs::workflow;
use taskgrove_machine::{platform, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{JobKind, Payload, Spec};
use taskgrove_sdk::{Local, Prototype};
use taskgrove_workflow::{Json, Workflow};

use super::integrate::report::{self, Extras};
use super::output::notice;
use super::{Exit, Printer, disk, rows, sweep};

/// The output of each finished subtree, under the places of the children that lead there.
type Outputs = BTreeMap<Vec<u32>, Json>;

/// What the command that waits for a job knows of its rows.
#[derive(Default)]
pub struct RowDestination<'a> {
    /// Where the table goes, if not to standard output.
    pub table: Option<&'a Path>,
    /// Where a sweep's files go, if not where they usually do.
    pub files: Option<PathBuf>,
    /// What the rows of an integral were made from.
    pub batch: Option<IntegralTable>,
}

impl<'a> RowDestination<'a> {
    pub fn to(table: Option<&'a Path>) -> Self {
        Self { table, ..Self::default() }
    }

    /// The command is about to fail for a reason of its own, so what goes wrong here is only told.
    pub async fn deliver(&mut self, client: &mut Client, job: &JobDetails, out: Printer) {
        let needs_copy = self.table.is_none() && !client.is_remote() && !does_stdout_last();
        let copy = needs_copy.then(|| PathBuf::from(format!("rows-{}.csv", job.summary.id)));
        let copy = copy.filter(|copy| disk::check_writable(Some(copy)).is_ok());
        let (files, batch) = (self.files.take(), self.batch.take());
        let mut to = RowDestination { table: copy.as_deref().or(self.table), files, batch };
        let delivered = if integration::is_integral(&job.spec) {
            to.integrals(client, job, out).await
        } else if job.spec.kind == JobKind::Sweep || job.spec.kind == JobKind::RunEach {
            to.runs(client, job, out).await
        } else {
            Ok(())
        };
        if let Some((path, Ok(mut table))) = copy.as_ref().map(|path| (path, File::open(path))) {
            if !out.json {
                io::copy(&mut table, &mut io::stdout()).ok();
            }
            notice(format_args!("The table is also in {}", path.display()));
        }
        if let Err(exit) = delivered {
            exit.report();
        }
    }

    async fn runs(&self, client: &mut Client, job: &JobDetails, out: Printer) -> Result<(), Exit> {
        let (mut each, mut table) = workflow::rows(&job.spec, client).await?;
        let results = each.clone().results(&outputs(client, job).await?);
        let results = results.map_err(|error| anyhow!("{error}"))?;
        if !announce(&results) {
            return Ok(());
        }
        if job.spec.kind == JobKind::Sweep {
            let places = sweep::Places { table: self.table, files: self.files.clone() };
            return sweep::deliver_rows(client, job, results, places, out).await;
        }
        keep_finished(&mut each.rows, &results);
        keep_finished(&mut table.rows, &results);
        each.table = Some(serde_json::value::to_raw_value(&table)?);
        let input = serde_json::to_vec(&Workflow::Each(each))?.into();
        let output = serde_json::to_vec(&Vec::from_iter(results.iter().flatten()))?.into();
        let spec = Spec { input, ..Spec::clone(&job.spec) }.into();
        let job = JobDetails { spec, output: Some(output), ..job.clone() };
        rows::deliver(client, &job, self.table, out).await
    }

    async fn integrals(
        &mut self,
        client: &mut Client,
        job: &JobDetails,
        out: Printer,
    ) -> Result<(), Exit> {
        let problem = serde_json::from_slice(&client.read(&job.spec.input).await?)?;
        let Problem::Each(_) = problem else { return Ok(()) };
        let answers = answers(problem, &[], &outputs(client, job).await?)?;
        if !announce(&answers) {
            return Ok(());
        }
        let mut batch = self.batch.take().unwrap_or_else(|| IntegralTable {
            table: Table::numbered(answers.len()),
            has_decimal_commas: false,
            formula: String::new(),
        });
        keep_finished(&mut batch.table.rows, &answers);
        let solution = Solution::Answers(answers.into_iter().flatten().collect());
        let job = JobDetails { output: Some(serde_json::to_vec(&solution)?.into()), ..job.clone() };
        let extras = Extras { output: self.table, batch: Some(batch), ..Extras::default() };
        report::deliver(client, &job, extras, out).await
    }
}

/// Whether what is printed will be seen. Ctrl-C ends the other commands of a pipeline too, and a
/// terminal may have been closed.
fn does_stdout_last() -> bool {
    io::stdout().is_terminal() || platform::is_stdout_a_file()
}

/// Rows and groups of rows are children of `divide`, so later rounds do not count. The job may have
/// finished just as it was cancelled.
async fn outputs(client: &mut Client, job: &JobDetails) -> Result<Outputs> {
    let mut payloads: BTreeMap<_, Payload> = client.outputs(job.summary.id).await?;
    payloads.extend(job.output.clone().map(|output| (Default::default(), output)));
    payloads.retain(|path, _| path.edges().iter().all(|edge| edge.round == 0));
    let mut outputs = Outputs::new();
    for (path, payload) in payloads {
        // What lies within a row need not be JSON.
        if let Ok(output) = serde_json::from_slice(&client.read(&payload).await?) {
            outputs.insert(path.edges().iter().map(|edge| edge.index).collect(), output);
        }
    }
    Ok(outputs)
}

/// The answer of each integral at or below `path`, if it has one yet.
fn answers(problem: Problem, path: &[u32], outputs: &Outputs) -> Result<Vec<Option<Answer>>> {
    if let Some(output) = outputs.get(path) {
        let solution: Solution = serde_json::from_str(output.get())?;
        return Ok(solution.answers().into_iter().map(Some).collect());
    }
    let Problem::Each(_) = problem else { return Ok(vec![None]) };
    let split = IntegralPrototype::divide(problem, &mut Local::default().context());
    let split = split.map_err(|error| anyhow!("{error}"))?;
    let children = (0..).zip(split.into_iter().flat_map(|split| split.children));
    let below = children.map(|(place, it)| answers(it.input, &[path, &[place]].concat(), outputs));
    Ok(below.collect::<Result<Vec<_>>>()?.concat())
}

/// Says how many rows have a result. Returns whether any has.
fn announce<T>(results: &[Option<T>]) -> bool {
    let (finished, all) = (results.iter().flatten().count(), results.len());
    if (1..all).contains(&finished) {
        let all = text::count(all as u64, "row");
        notice(format_args!("Only {finished} of {all} finished; the table leaves the others out"));
    }
    finished > 0
}

fn keep_finished<Row, T>(rows: &mut Vec<Row>, results: &[Option<T>]) {
    let mut results = results.iter();
    rows.retain(|_| results.next().is_some_and(Option::is_some));
}
