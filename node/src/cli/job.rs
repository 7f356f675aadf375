//! `job`: jobs as things to list, inspect, wait for, cancel, delete and retry.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use serde_json::{Value, json};
use taskgrove_client::{Client, ClientError};
use taskgrove_jobs::memo::Outputs;
use taskgrove_jobs::{describe, view, workflow};
use taskgrove_machine::text;
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase, Request};
use taskgrove_protocol::{JobId, JobKind, Money, Resources, abi};

use super::breakdown::Breakdown;
use super::options::{LimitArgs, ProgramArgs, SchedulingArgs};
use super::program::ChangeArgs;
use super::retry::{RetryOptions, StartedJob};
use super::rows::{self, RowsByState};
use super::{ClusterArgs, Exit, OrUsage, Printer, disk, listing, notice, result, table};

const ID_DIGITS: usize = 16;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the jobs, oldest first
    List,
    /// Show a job's progress or result, why it is waiting, and where its time went
    Show {
        #[command(flatten)]
        which: JobArg,
        /// Write a timeline of its calls, which ui.perfetto.dev opens
        #[arg(long, value_name = "FILE")]
        trace: Option<PathBuf>,
    },
    /// Wait for a job, and end as the command that started it would have
    Wait {
        #[command(flatten)]
        which: JobArg,
        #[command(flatten)]
        outputs: OutputArgs,
    },
    /// Print what a job's calls have logged, or what one row of a sweep has printed
    Log {
        #[command(flatten)]
        which: JobArg,
        /// The row's number, as in the table and in `job show`
        #[arg(long, value_name = "N")]
        row: Option<usize>,
        /// Go on printing until the row has ended
        #[arg(short, long, requires = "row")]
        follow: bool,
    },
    /// Stop a job, keeping its results so far for a retry
    Cancel {
        /// The job's id, or its first digits [default: the only job that is running]
        id: Option<String>,
    },
    /// Forget jobs that have ended
    Delete {
        /// The jobs' ids, or their first digits
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Every job that has ended
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Start an ended job again, computing only what is missing. Flags that are not given stay
    Retry {
        #[command(flatten)]
        which: JobArg,
        /// Print the new job's id and return
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        outputs: OutputArgs,
        #[command(flatten)]
        change: ChangeArgs,
        #[command(flatten)]
        limits: LimitArgs,
        #[command(flatten)]
        program: ProgramArgs,
        #[command(flatten)]
        scheduling: Box<SchedulingArgs>,
    },
    /// Write a blob that a result names to standard output
    Blob {
        /// Its 64 hexadecimal digits
        name: String,
    },
}

#[derive(clap::Args)]
pub struct JobArg {
    /// The job's id, or its first digits [default: the latest job]
    id: Option<String>,
}

/// A job that runs programs remembers these, for the user and the machine that submitted it.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// What --output meant to that command
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What --into meant to that command
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
    /// Make columns of the last line of each of a sweep's runs
    #[arg(long)]
    columns: bool,
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let client = &mut cluster.connect().await?;
    match command {
        Command::List => {
            let jobs = all(client).await?;
            out.print(&list(&jobs), &json!({ "jobs": jobs.iter().map(summary).collect::<Value>() }))
        }
        Command::Show { which, trace } => {
            disk::check_writable(trace.as_deref())?;
            let id = which.find(client).await?;
            let job = client.show(id).await?;
            if let Some(file) = trace {
                result::save_trace(client, &job, &file).await?;
            }
            show(&job, client, out).await
        }
        Command::Wait { which, outputs } => {
            which.started(outputs, out, client).await?.wait(client).await
        }
        Command::Log { which, row: None, .. } => log(which.find(client).await?, client, out).await,
        Command::Log { which, row: Some(number), follow } => {
            let id = which.find(client).await?;
            rows::log(client.show(id).await?, number, follow, client, out).await
        }
        Command::Cancel { id: None } => cancel(only_running(client).await?, client, out).await,
        Command::Cancel { id } => cancel(find(id.as_deref(), client).await?, client, out).await,
        Command::Delete { ids, all } => delete(ids, all, client, out).await,
        Command::Blob { name } => {
            let blob = abi::blob(name.as_bytes()).context("a blob's name is 64 hexadecimal digits");
            Ok(std::io::stdout().write_all(&client.fetch(blob.or_usage()?).await?)?)
        }
        Command::Retry { which, detach, outputs, change, limits, program, scheduling } => {
            let options = limits.with(program.with(scheduling.options()));
            let retry = RetryOptions { options, policy: change.policy(), detach };
            which.started(outputs, out, client).await?.retry(retry, cluster, client).await
        }
    }
}

impl JobArg {
    async fn started(
        &self,
        outputs: OutputArgs,
        out: Printer,
        client: &mut Client,
    ) -> Result<StartedJob, Exit> {
        let OutputArgs { into, output, columns } = outputs;
        StartedJob::find(self.find(client).await?, Outputs { into, output, columns }, out, client)
            .await
    }

    async fn find(&self, client: &mut Client) -> Result<JobId, Exit> {
        find(self.id.as_deref(), client).await
    }
}

/// All the cluster's jobs, the oldest first.
pub async fn all(client: &mut Client) -> Result<Vec<JobSummary>, ClientError> {
    client.list(JobId(0), JobId(u64::MAX)).await
}

/// The job whose id begins with `digits`, or else the latest.
pub async fn find(digits: Option<&str>, client: &mut Client) -> Result<JobId, Exit> {
    let jobs = match digits.map(|digits| ids_beginning(digits.trim())) {
        None => all(client).await?,
        Some(Some((first, last))) => client.list(first, last).await?,
        Some(None) => Vec::new(),
    };
    let advice = "`taskgrove job list` shows the jobs";
    match (digits, jobs.as_slice()) {
        (Some(_), [job]) => Ok(job.id),
        (None, [.., job]) => {
            notice(format_args!("The latest job is {}: {}", job.id, text::line(&job.title)));
            Ok(job.id)
        }
        (None, []) => Err(Exit::usage("the cluster has no jobs")),
        (Some(id), []) => Err(Exit::usage(format!("there is no job {id:?}; {advice}"))),
        (Some(id), _) => Err(Exit::usage(format!("several ids begin with {id:?}; {advice}"))),
    }
}

/// The first and the last id that begin with `digits`, if any can.
fn ids_beginning(digits: &str) -> Option<(JobId, JobId)> {
    if !(1..=ID_DIGITS).contains(&digits.len()) {
        return None;
    }
    let id = |padded: String| u64::from_str_radix(&padded, 16).ok().map(JobId);
    id(format!("{digits:0<ID_DIGITS$}")).zip(id(format!("{digits:f<ID_DIGITS$}")))
}

/// The latest job may be someone else's, and so is never cancelled unnamed.
async fn only_running(client: &mut Client) -> Result<JobId, Exit> {
    match client.status().await?.running.as_slice() {
        [job] => Ok(job.id),
        [] => Err(Exit::usage("no job is running")),
        _ => Err(Exit::usage("several jobs are running; give an id from `taskgrove job list`")),
    }
}

async fn log(id: JobId, client: &mut Client, out: Printer) -> Result<(), Exit> {
    let rows = client.log(id, usize::MAX).await?;
    if client.show(id).await?.spec.kind == JobKind::Sweep {
        notice("A sweep's rows log nothing; --row N shows what one has printed");
    }
    let lines: Vec<_> =
        rows.iter().flat_map(|(it, _)| text::log_lines(it.call, &it.path, &it.log)).collect();
    out.print(&lines.join("\n"), &json!(view::Log::of(rows)))
}

async fn cancel(id: JobId, client: &mut Client, out: Printer) -> Result<(), Exit> {
    client.ask(Request::Cancel(id)).await?;
    let job = client.show(id).await?.summary;
    let text = match job.phase {
        Phase::Cancelled => format!("Cancelled job {id}"),
        _ => format!("Job {id} had already ended: {}", describe::state(&job)),
    };
    out.print(&text, &summary(&job))
}

async fn delete(
    ids: Vec<String>,
    all: bool,
    client: &mut Client,
    out: Printer,
) -> Result<(), Exit> {
    let listed = if all { self::all(client).await? } else { Vec::new() };
    let ended = listed.iter().filter(|job| !matches!(job.phase, Phase::Running { .. }));
    let mut jobs: Vec<_> = ended.map(|job| job.id).collect();
    for id in ids {
        jobs.push(find(Some(&id), client).await?);
    }
    for &job in &jobs {
        client.ask(Request::Delete(job)).await?;
    }
    let ids: Vec<_> = jobs.iter().map(JobId::to_string).collect();
    let text = format!("Deleted {}", text::count(ids.len() as u64, "job"));
    out.print(&text, &json!({ "deleted": ids }))
}

async fn show(job: &JobDetails, client: &mut Client, out: Printer) -> Result<(), Exit> {
    let mut rows = vec![
        ("job", job.summary.id.to_string()),
        ("title", job.summary.title.clone()),
        ("submitted", text::local_time(job.summary.submitted_ms)),
        ("user", job.summary.user.clone().unwrap_or_default()),
        ("state", describe::state(&job.summary).to_owned()),
        ("warning", describe::doubt(&job.summary).unwrap_or_default()),
        ("warning", describe::unconfirmed(&job.summary).unwrap_or_default()),
        ("progress", describe::progress(&job.summary)),
        ("waiting", describe::waiting(&job.summary).unwrap_or_default()),
        ("volunteers", describe::how_to_admit(job.summary.strangers).unwrap_or_default()),
        (
            "priority",
            Some(job.summary.priority)
                .filter(|&it| it != 0)
                .map(|it| it.to_string())
                .unwrap_or_default(),
        ),
        (
            "each task",
            Some(job.spec.resources)
                .filter(|&it| it != Resources::one_core())
                .map(|it| it.to_string())
                .unwrap_or_default(),
        ),
        ("policy", job.spec.scheduling.policy.clone().unwrap_or_default()),
        ("cost", cost(job)),
        ("deadline", deadline(job).unwrap_or_default()),
        ("peers", describe::shares(&job.summary)),
    ];
    rows.extend(describe::avoided(&job.summary).map(|line| ("warning", line)));
    let mut json = summary(&job.summary);
    json["input"] = json!(view::inline(&job.spec.input));
    if job.spec.kind == JobKind::Sweep {
        let by_state = RowsByState::of(job, client).await?;
        rows.extend(by_state.lines(job.is_running()));
        json["rows"] = by_state.json();
    }
    if job.spec.kind == JobKind::ProgramWorkflow {
        let (done, left): (Vec<_>, Vec<_>) =
            workflow::step_states(job, client).await?.into_iter().partition(|it| it.1);
        let [done, left] =
            [done, left].map(|steps| Vec::from_iter(steps.into_iter().map(|it| it.0)));
        rows.extend([("steps done", done.join(", ")), ("steps left", left.join(", "))]);
        json["steps"] = json!({ "done": done, "left": left });
    }
    if let Some((text, fields)) = result::result(client, job).await? {
        rows.extend(
            (job.spec.kind != JobKind::Sweep).then(|| ("result", text::excerpt(&text, 500))),
        );
        let fields: serde_json::Map<_, _> = serde_json::from_str(fields.get())?;
        let reason = fields.get("reason").and_then(Value::as_str);
        rows.push(("not converged", reason.unwrap_or_default().to_owned()));
        for (key, value) in fields {
            json[key] = value;
        }
    }
    let rows = rows.into_iter().filter(|(_, value)| !value.is_empty());
    let mut text = table(rows.map(|(label, value)| [label.to_owned(), value]));
    let breakdown = Breakdown(&job.accounts);
    json["time"] = breakdown.json();
    text = format!("{text}\n\n{}", breakdown.text()).trim_end().to_owned();
    if let Some(words) = result::failure(job, client).await {
        text = format!("{text}\n\n{words}");
        json["failure"] = json!(view::Failure::of(job));
    }
    out.print(&text, &json)
}

fn cost(JobDetails { summary, spec, .. }: &JobDetails) -> String {
    match (summary.cost, spec.scheduling.budget) {
        (cost, Some(budget)) if summary.is_over_budget => {
            format!("{cost}; it was stopped by its budget of {budget}")
        }
        (cost, Some(budget)) => format!("{cost} of a budget of {budget}"),
        (Money::ZERO, None) => String::new(),
        (cost, None) => cost.to_string(),
    }
}

fn deadline(JobDetails { summary, spec, .. }: &JobDetails) -> Option<String> {
    let deadline = spec.scheduling.deadline?;
    let missed = if summary.elapsed > Some(deadline) { ", which it has missed" } else { "" };
    Some(format!("{} after it was submitted{missed}", text::duration(deadline)))
}

pub fn list(jobs: &[JobSummary]) -> String {
    let head = ["JOB", "SUBMITTED", "USER", "STATE", "PROGRESS", "TITLE"];
    let row = |job: &JobSummary| {
        let doubt = if job.discredited.is_empty() { "" } else { ", in doubt" };
        let unconfirmed = if job.unconfirmed == 0 { "" } else { ", unconfirmed" };
        let state = format!("{}{doubt}{unconfirmed}", describe::state(job));
        let submitted = text::local_time(job.submitted_ms);
        [
            job.id.to_string(),
            submitted,
            job.user.clone().unwrap_or("-".to_owned()),
            state,
            describe::progress(job),
            job.title.clone(),
        ]
    };
    listing("jobs", head, jobs.iter().map(row).collect())
}

/// Commands call a job's id `job`.
pub fn summary(job: &JobSummary) -> Value {
    let mut summary = json!(view::Job::from(job));
    if let Value::Object(fields) = &mut summary
        && let Some(id) = fields.shift_remove("id")
    {
        fields.shift_insert(0, "job".to_owned(), id);
    }
    summary
}
