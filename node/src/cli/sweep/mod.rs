//! `sweep`: an ordinary program, run once for each row of a table.

mod files;
mod patterns;
mod report;
mod row;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::value::to_raw_value;
use taskgrove_client::{Client, Submission};
use taskgrove_jobs::data::{self, FileSearch};
use taskgrove_jobs::sweep::CommandTemplate;
use taskgrove_jobs::table::Table;
use taskgrove_jobs::workflow;
use taskgrove_machine::program::{ProgramResult, ProgramRow, ProgramSettings};
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::DATA_OUTPUT_BYTES;
use taskgrove_protocol::{Body, JobKind, Limits, SchedulingOptions, Spec};
use taskgrove_workflow::{Each, Json, Row, Workflow};

pub use self::report::{Places, deliver, deliver_rows};
use super::output::notice;
use super::rows::RowArgs;
use super::scheduling::SchedulingArgs;
use super::unfinished::RowDestination;
use super::units::seconds;
use super::{ClusterArgs, Exit, OrUsage, Printer, disk, watch};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    /// Put these in each run's folder too: files, folders, or @NAME for a dataset
    #[arg(long, value_name = "PATH", num_args = 1..)]
    data: Vec<PathBuf>,
    /// Bring back only these, such as plots, '*.png' or 'out_{n}.csv' [default: every file that a
    /// run makes or changes]
    #[arg(long, value_name = "PATTERN", num_args = 1.., value_parser = patterns::checked)]
    collect: Vec<String>,
    /// Bring back no files
    #[arg(long, conflicts_with = "collect")]
    no_collect: bool,
    /// Put the files here, in a folder for each row [default: sweep- and the job's id]
    #[arg(long, value_name = "FOLDER", conflicts_with = "detach")]
    into: Option<PathBuf>,
    /// Write the table to this file instead
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    output: Option<PathBuf>,
    /// End a run that takes longer, and all that it has started
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print the job's id and return; `taskgrove job wait ID` gives the table
    #[arg(long)]
    detach: bool,
    /// The program and its arguments, in which {column} stands for the row's value
    #[arg(value_name = "PROGRAM", last = true, required = true)]
    command: Vec<String>,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

const EXAMPLES: &str = "\
Examples:
  taskgrove sweep --each params.csv -- python3 sim.py {rate} {seed}
  taskgrove sweep --vary rate=0.1,0.2 --vary seed=1..100 --collect out.csv -- ./sim {rate} {seed}";

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    if args.rows.is_empty() {
        return Err(Exit::usage("give the rows, as --each FILE.csv or --vary NAME=VALUES"));
    }
    let (table, runs) = args.runs().or_usage()?;
    let sources = args.rows.each.iter().chain(&args.data).map(AsRef::as_ref);
    let named: Vec<_> = files::named(&runs).into_iter().filter(|path| path.is_file()).collect();
    disk::check_outputs(&[("--output", args.output.as_deref())], sources.chain(named))?;
    args.into.as_deref().map(check_folder).transpose().or_usage()?;

    let client = &mut cluster.connect_or_embed(args.detach).await?.bringing(Blobs::temporary());
    let submission = Submission::new(args.job(runs, &table, cluster, client).await.or_usage()?);
    let mut to = RowDestination { files: args.into, ..RowDestination::to(args.output.as_deref()) };
    match watch::start(client, &submission, args.detach, &mut to, out).await? {
        Some(job) => deliver(client, &job, Places { table: to.table, files: to.files }, out).await,
        None => Ok(()),
    }
}

/// Finds out now, and not after hours of computing, whether files can be put in `folder`.
fn check_folder(folder: &Path) -> Result<()> {
    data::check_unused(folder)?;
    let nearest = folder.ancestors().find(|above| above.exists()).unwrap_or(Path::new("."));
    let tried = tempfile::tempfile_in(nearest);
    tried.map(drop).with_context(|| format!("cannot write in {}", folder.display()))
}

impl Args {
    /// The table, and what each of its rows is to run.
    fn runs(&self) -> Result<(Table, Vec<ProgramRow>)> {
        let (command, collect) =
            (CommandTemplate::new(&self.command), CommandTemplate::new(&self.collect));
        let words = [&self.command[..], &self.collect].concat();
        let table = self.rows.table(Some(&CommandTemplate::new(&words)))?;
        let run = |record: Vec<_>| {
            let filled = patterns::fill(&collect, &record)?;
            let patterns = if filled == self.collect { Vec::new() } else { filled };
            Ok(ProgramRow { command: command.fill(&record), files: Vec::new(), patterns })
        };
        let runs = table.records().map(run).collect::<Result<_>>()?;
        Ok((table, runs))
    }

    async fn job(
        &self,
        mut runs: Vec<ProgramRow>,
        table: &Table,
        cluster: &ClusterArgs,
        client: &mut Client,
    ) -> Result<Spec> {
        let (collect, no_collect) = (self.collect.clone(), self.no_collect);
        let mut common = ProgramSettings { data: Vec::new(), collect, no_collect };
        if !self.data.is_empty() {
            common.data =
                super::data::gather(&self.data, FileSearch::new(cluster.key()), client).await?;
        }
        let folders = files::unsent_folders(&runs, common.data.iter().map(|file| &*file.name));
        if !folders.is_empty() {
            let folders = text::some(folders.iter());
            notice(format_args!("Not sending {folders}: a folder goes only if --data names it"));
        }
        let sent =
            files::attach(&mut common, &mut runs, FileSearch::new(cluster.key()), client.blobs())?;
        if !sent.is_empty() {
            notice(format_args!("Sending {}", text::some(sent.iter())));
        }

        let named = data::blobs(runs.iter().flat_map(|run| &run.files).chain(&common.data));
        if !client.is_remote() {
            // Each run would otherwise read the user's own files, which may be edited meanwhile.
            named.iter().try_for_each(|&blob| client.blobs().copy_in(blob))?;
        }
        let row = |run| Ok(Row { input: to_raw_value(run)?, kept: None });
        let each = Each {
            code: None,
            common: to_raw_value(&common)?,
            rows: runs.iter().map(row).collect::<Result<_>>()?,
            table: Some(to_raw_value(table)?),
        };
        let rows = text::count(runs.len() as u64, "row");
        let title = format!("{} for {rows}", text::excerpt(&self.command.join(" "), 60));
        let time = self.timeout.unwrap_or(Duration::MAX);
        Ok(Spec {
            kind: JobKind::Sweep,
            limits: Limits { time, output_bytes: DATA_OUTPUT_BYTES, ..Limits::default() },
            leaf_body: Some(Body::Program),
            nodes_only: true,
            scheduling: self.scheduling.or(SchedulingOptions::default()),
            ..workflow::job(title, &Workflow::Each(each), named, client.blobs())?
        })
    }
}

/// The job that runs a finished sweep's failed rows again, if it is one and has any.
pub async fn again(old: &JobDetails, client: &mut Client) -> Result<Option<Spec>> {
    let Some(output) = old.output.as_ref().filter(|_| old.spec.kind == JobKind::Sweep) else {
        return Ok(None);
    };
    let (mut each, _) = workflow::rows(&old.spec, client).await?;
    let results: Vec<Json> = serde_json::from_slice(&client.read(output).await?)?;
    let mut named = old.spec.input.named_blobs().to_vec();
    for (row, result) in each.rows.iter_mut().zip(results) {
        let run: ProgramResult = serde_json::from_str(result.get())?;
        named.extend(run.pages().filter(|_| run.exit == 0));
        row.kept = (run.exit == 0).then_some(result);
    }
    let failed = each.rows.iter().filter(|row| row.kept.is_none()).count();
    match failed {
        0 => notice("No row has failed, so all run again"),
        _ => notice(format_args!("Running {} again", text::count(failed as u64, "failed row"))),
    }
    let input = workflow::job(String::new(), &Workflow::Each(each), named, client.blobs())?.input;
    Ok((failed > 0).then(|| Spec { input, ..Spec::clone(&old.spec) }))
}
