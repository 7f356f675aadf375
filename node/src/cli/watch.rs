//! Sees a job to its end: its progress, Ctrl-C, and its result.

use std::time::Duration;

use anyhow::anyhow;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase, Request, Waiting};
use taskgrove_protocol::{BlobId, JobId, Payload};
use tokio::signal::ctrl_c;

use super::output::notice;
use super::{Exit, Printer};
use crate::client::{Client, ClientError, Order};
use crate::{integration, text};

/// How long Ctrl-C waits for the cluster to confirm, which covers a change of master.
const CANCELLING: Duration = Duration::from_secs(5);

/// The default of `--reassign-after`.
pub const REASSIGN_AFTER: Duration = Duration::from_secs(600);

/// What every command that makes a job takes.
#[derive(clap::Args)]
pub struct JobArgs {
    /// Print the job's id and return; `taskgrove job wait ID` gives the result
    #[arg(long)]
    pub detach: bool,
    /// Give a task to a second peer as well once the first has had it this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[arg(default_value = REASSIGN_AFTER.as_secs().to_string())]
    pub reassign_after: Duration,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a positive number of seconds")
}

/// Starts a job, and either prints its id or returns it when it has ended. Ctrl-C cancels it.
pub async fn start(
    client: &mut Client,
    order: &Order,
    detach: bool,
    out: Printer,
) -> Result<Option<JobDetails>, Exit> {
    let id = order.id;
    if detach {
        client.start(order).await?;
        return out.print(&id.to_string(), &json!({ "job": id.to_string() })).map(|()| None);
    }
    let mut progress = Progress::new();
    tokio::select! {
        biased;
        _ = ctrl_c() => {}
        ended = client.run(order, |job| progress.show(job)) => return ended_or_lost(ended, id).map(Some),
    }
    drop(progress);
    tokio::select! {
        Ok(Ok(_)) = tokio::time::timeout(CANCELLING, client.ask(Request::Cancel(id))) => {
            notice(format_args!("Cancelled job {id}"));
        }
        else => notice(format_args!("The job may still be running: `taskgrove job cancel {id}`")),
    }
    Err(Exit::Interrupted)
}

/// Waits for a job that another command started, and so leaves it running on Ctrl-C.
pub async fn wait(client: &mut Client, id: JobId) -> Result<JobDetails, Exit> {
    let mut progress = Progress::new();
    tokio::select! {
        biased;
        _ = ctrl_c() => Err(Exit::Interrupted),
        ended = client.wait(id, |job| progress.show(job)) => ended_or_lost(ended, id),
    }
}

fn ended_or_lost(ended: Result<JobDetails, ClientError>, id: JobId) -> Result<JobDetails, Exit> {
    match ended {
        Err(lost @ (ClientError::Unreachable(_) | ClientError::Stopped)) => {
            Err(anyhow!("{lost}\nOnce the cluster is back: `taskgrove job wait {id}`").into())
        }
        ended => Ok(ended?),
    }
}

/// A bar on a terminal. Elsewhere it only says when the job is held up.
struct Progress {
    bar: ProgressBar,
    waiting: Option<Waiting>,
}

impl Progress {
    const STEPS: u64 = 1000;

    fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30.green/dim} {wide_msg}");
        let style = style.expect("the template is well formed").progress_chars("━╸─");
        let bar = ProgressBar::new(Self::STEPS).with_style(style);
        Self { bar: bar.with_finish(ProgressFinish::AndClear), waiting: None }
    }

    fn show(&mut self, job: &JobSummary) {
        let Phase::Running { fraction, waiting } = &job.phase else { return };
        self.bar.set_position((fraction * Self::STEPS as f64) as u64);
        self.bar.set_message(text::progress(job));
        if let Some(reason) = waiting
            && self.bar.is_hidden()
            && self.waiting.replace(reason.clone()).as_ref() != Some(reason)
        {
            notice(format_args!("Waiting: {reason}"));
        }
    }
}

/// Prints an ended job's result. If it has none, that is the command's failure.
pub fn print_result(job: &JobDetails, out: Printer) -> Result<(), Exit> {
    let Some((text, json)) = result(job) else {
        let id = job.summary.id;
        return Err(match failure(job) {
            Some(failure) => anyhow!("{failure}").into(),
            None => anyhow!("job {id} was cancelled; `taskgrove job retry {id}` resumes it").into(),
        });
    };
    notice(format_args!("{}: {}", text::progress(&job.summary), text::shares(&job.summary)));
    out.print(&text, &json)
}

/// A finished job's result, as text and as JSON.
pub fn result(job: &JobDetails) -> Option<(String, Value)> {
    let output = job.output.as_ref()?;
    let summary = &job.summary;
    let (id, tasks, peers) = (summary.id.to_string(), summary.tasks(), peers(summary));
    let seconds = summary.elapsed.map(|took| took.as_secs_f64());
    Some(match integration::result(job) {
        Some((integral, value)) => {
            let bits = format!("{:016x}", value.to_bits());
            let json = json!({
                "job": id, "formula": integral.formula, "value": value, "bits": bits,
                "error": null, "converged": null, "tasks": tasks, "seconds": seconds, "peers": peers,
            });
            (text::number(value), json)
        }
        None => {
            let (result, hash) = (value(output), BlobId::of(&output.bytes).to_string());
            let json = json!({
                "job": id, "result": result, "hash": hash,
                "tasks": tasks, "seconds": seconds, "peers": peers,
            });
            (result.to_string(), json)
        }
    })
}

/// A payload as the JSON that it holds, or else as a string.
pub fn value(payload: &Payload) -> Value {
    serde_json::from_slice(&payload.bytes)
        .unwrap_or_else(|_| String::from_utf8_lossy(&payload.bytes).into())
}

pub fn peers(job: &JobSummary) -> Value {
    let shares = job.shares.iter();
    shares
        .map(|share| json!({ "name": share.name, "kind": "node", "tasks": share.tasks }))
        .collect()
}

/// What went wrong, and where.
pub fn failure(job: &JobDetails) -> Option<String> {
    let (failure, peer) = job.failure.as_ref()?;
    let (id, path) = (job.summary.id, &failure.path);
    Some(format!("{}\n    in task {path} of job {id}, on {}", failure.message, text::line(peer)))
}
