//! `sweep`: an ordinary program, run once for each row of a table.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use serde_json::json;
use taskgrove_client::{Client, ClientError, Submission};
use taskgrove_jobs::memo::{Memo, Outputs, RememberedSweep, RememberedWork};
use taskgrove_jobs::rows::RowSource;
use taskgrove_jobs::sweep::{
    ChangePolicy, PreparedSweep, Program, ResultFolder, Sweep, SweepJob, SweepReader,
};
use taskgrove_jobs::{FileSearch, JobOptions, JobRequest, Work};
use taskgrove_machine::text;
use taskgrove_protocol::JobId;
use taskgrove_protocol::api::{Refusal, Request};

use super::input::RowArgs;
use super::program::{ChangeArgs, CommandArgs};
use super::result::{self, Destination, FilledFolder};
use super::{ClusterArgs, Exit, OrUsage, Printer, notice, watch};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    /// Keep the table, and each row's files and output, in this folder. The same command then runs
    /// only what it lacks [default: only files are kept, in sweep- and the job's id]
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
    #[command(flatten)]
    change: ChangeArgs,
    /// Write the table to this file instead of printing it
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make columns of each run's last line: JSON, or pairs such as energy=-1.5 steps=20
    #[arg(long)]
    columns: bool,
    /// Give each run this file, with its placeholders filled in
    #[arg(long, value_name = "FILE")]
    template: Vec<PathBuf>,
    /// Print the commands that would run, and run none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    command: CommandArgs,
}

const EXAMPLES: &str = "\
Placeholders:
  {rate}  a row's value    {rate:.2f} {n:03d}  formatted    {f.stem}  of a path    {}  the only column

Examples:
  taskgrove sweep --each params.csv --into results -- python3 sim.py {rate} {seed}
  taskgrove sweep --vary rate=0.1..0.5..0.1 --vary seed=1..100 --columns -- ./sim {rate} {seed}
  taskgrove sweep --vary 'f=data/*.csv' -- ./fit {f} --plot {f.stem}.png";

/// A sweep that is about to become a job.
pub struct SweepRequest {
    pub id: JobId,
    pub prepared: PreparedSweep,
    pub options: JobOptions,
    /// The folder that its paths lead from.
    pub folder: PathBuf,
    pub policy: ChangePolicy,
    pub detach: bool,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let Args { into, output, columns, .. } = args;
    let (detach, policy) = (args.command.detach, args.change.policy());
    if policy == ChangePolicy::KeepDone && into.is_none() {
        return Err(Exit::usage("--keep-done needs --into, the folder that has the rows"));
    }
    let (program, options) = args.command.read(args.template);
    let rows = args.rows.source().map_or_else(|| piped_rows(&program), Ok)?;
    let sweep = Sweep::new(program, &rows, Path::new("")).or_usage()?;
    notice(sweep.grid.describe());
    sweep.warnings().iter().for_each(|warning| notice(format_args!("warning: {warning}")));
    if args.dry_run {
        return dry_run(&sweep, into.as_deref().filter(|_| policy != ChangePolicy::Afresh), out);
    }
    let mut to = Destination::new(out, Outputs { into, output, columns });
    to.check(&Vec::from_iter(rows.each.into_iter().chain(sweep.sources())))?;
    to.folder.as_deref().map(ResultFolder::check).transpose().or_usage()?;
    let client = &mut cluster.connect_or_embed(detach).await?;
    let prepared = sweep.prepare(&search(cluster, &to), client).await.or_usage()?;
    let (id, folder) = (Submission::draw_id(), PathBuf::new());
    let results = to.folder.as_deref().map(ResultFolder::open).transpose().or_usage()?;
    SweepRequest { id, prepared, options, folder, policy, detach }
        .submit(results, &mut to, client)
        .await
}

/// A search for a sweep's files, which leaves its own results out.
pub fn search(cluster: &ClusterArgs, to: &Destination) -> FileSearch {
    to.folder.iter().fold(cluster.file_search(), |search, results| search.excluding(results))
}

/// With no flag for them, the rows come down a pipe, if the command has any use for them.
fn piped_rows(program: &Program) -> Result<RowSource, Exit> {
    let mut texts = program.command.iter().chain(program.env.iter().map(|it| &it.value));
    if io::stdin().is_terminal()
        || program.templates.is_empty() && !texts.any(|text| text.contains('{'))
    {
        return Err(Exit::usage("give the rows, as --each FILE.csv or --vary NAME=VALUES"));
    }
    Ok(RowSource { each: Some("-".into()), is_piped: true, ..RowSource::default() })
}

/// Rows that are done in the folder `into` are left out.
fn dry_run(sweep: &Sweep, into: Option<&Path>, out: Printer) -> Result<(), Exit> {
    let folder = into.map(ResultFolder::look_at).transpose().or_usage()?.flatten();
    let mut outcomes = folder.iter().flat_map(|folder| folder.outcomes(&sweep.grid));
    let places: Vec<_> =
        (0..sweep.grid.count()).filter(|_| outcomes.next() != Some(Some(true))).collect();
    if let (Some(folder), done @ 1..) = (&folder, sweep.grid.count() - places.len()) {
        notice(format_args!(
            "Leaving out the {done} that {} has, as if no code had changed",
            folder.path().display()
        ));
    }
    let paths = sweep.sent_paths();
    let sent: Vec<_> = paths.iter().map(|it| it.to_string_lossy()).collect();
    if !sent.is_empty() {
        notice(format_args!("It would send {}", text::some(sent.iter())));
    }
    out.print_part("", r#"{"commands":["#)?;
    for (count, place) in places.into_iter().enumerate() {
        let line = sweep.command_line(place)?;
        out.print_part(&line, &format!("{}{}", if count == 0 { "" } else { "," }, json!(line)))?;
    }
    Ok(out.print_part("", "]}\n")?)
}

impl SweepRequest {
    /// Runs every row, or else those that the folder of its `results` lacks.
    pub async fn submit(
        self,
        results: Option<ResultFolder>,
        to: &mut Destination,
        client: &mut Client,
    ) -> Result<(), Exit> {
        let (sweep, code) = (&self.prepared.sweep, &self.prepared.code);
        let (mut rows, mut earlier_jobs) = (sweep.all_rows(), Vec::new());
        if let Some(results) = results {
            to.fill(results, sweep.grid.clone())?;
            let awaited = self.settle_open_jobs(to, client).await?;
            let FilledFolder { results, .. } = to.filled_folder();
            rows = results.plan(&self.prepared, self.policy, awaited, notice).or_usage()?;
            let (done, shown) = (sweep.grid.count() - rows.len(), results.path().display());
            if rows.is_empty() {
                notice(format_args!("{shown} has every row already; --afresh runs them again"));
                return result::write_folder(to, awaited);
            } else if done > 0 {
                notice(format_args!(
                    "{shown} has {} already; running the other {}",
                    text::count(done as u64, "row"),
                    rows.len()
                ));
            }
            earlier_jobs = results.contributing_jobs();
        }
        let (program, grid, code) = (sweep.program.clone(), sweep.grid.clone(), code.clone());
        let work =
            RememberedWork::Sweep(RememberedSweep { program, grid, code, earlier_jobs }.into());
        let memo = Some(Memo::new(&self.folder, to.outputs(), work)?);
        let work = Work::Sweep(SweepJob { prepared: self.prepared, rows }.into());
        let spec = JobRequest { work, options: self.options, memo }
            .spec(&FileSearch::default(), client)
            .await
            .or_usage()?;
        if let Some(filled) = &mut to.filled {
            filled.results.on_submitting(self.id)?;
        }
        watch::run(client, &Submission::with_drawn_id(self.id, spec), self.detach, to).await
    }

    /// Takes in what the jobs of earlier commands have computed since those ended. One that still runs
    /// the same code is waited for and returned, and any other is cancelled.
    async fn settle_open_jobs(
        &self,
        to: &mut Destination,
        client: &mut Client,
    ) -> Result<Option<JobId>, Exit> {
        let (results, mut awaited) = (&to.filled_folder().results, None);
        let (changes, shown) =
            (results.changes(&self.prepared.code), results.path().display().to_string());
        for id in results.open_jobs() {
            let mut job = match client.show(id).await {
                Err(ClientError::Refused(Refusal::NoSuchJob(_))) => continue,
                job => job?,
            };
            if job.is_running() {
                if self.policy == ChangePolicy::Ask && !changes.is_empty() {
                    let rows = format!("job {id}, which is still filling {shown}, first");
                    return Err(Exit::usage(ChangePolicy::question(&changes, &rows)));
                } else if self.policy == ChangePolicy::Afresh || !changes.is_empty() {
                    client.ask(Request::Cancel(id)).await?;
                    notice(format_args!("Cancelled job {id}, which was still filling {shown}"));
                    job = client.show(id).await?;
                } else if self.detach {
                    return Err(Exit::usage(format!(
                        "job {id} is still filling {shown}; `taskgrove job wait {id}` waits for it"
                    )));
                } else {
                    notice(format_args!("Job {id} is still filling {shown}; waiting for it"));
                    (job, awaited) = (watch::resume(client, id, to).await?, Some(id));
                }
            }
            let reader = SweepReader::new(&job, client).await?;
            to.filled_folder().results.on_end(&job, &reader, client).await?;
        }
        Ok(awaited)
    }
}
