//! Sees a job to its end, showing its progress and minding Ctrl-C.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use indicatif::ProgressBar;
use serde_json::json;
use taskgrove_client::{Client, ClientError, Submission};
use taskgrove_jobs::describe;
use taskgrove_machine::platform;
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase, Request};
use taskgrove_protocol::{JobId, Spec};
use tokio::signal::ctrl_c;

use super::checking::CheckingArgs;
use super::output::{notice, progress_bar};
use super::scheduling::SchedulingArgs;
use super::unfinished::RowDestination;
use super::units::seconds;
use super::{Exit, Printer, disk, result};

/// How long Ctrl-C waits for the cluster to confirm, which covers a change of master.
const CANCELLING: Duration = Duration::from_secs(5);

/// What every command that makes a job takes.
#[derive(clap::Args)]
pub struct JobArgs {
    /// Print the job's id and return; `taskgrove job wait ID` gives the result
    #[arg(long)]
    pub detach: bool,
    /// Give a task to a second peer as well once the first has had it this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[arg(default_value = Spec::REASSIGN_AFTER.as_secs().to_string())]
    reassign_after: Duration,
    /// Write a timeline of every call, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    checking: CheckingArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

impl JobArgs {
    /// The file that these options write, with its flag.
    pub fn trace(&self) -> (&'static str, Option<&Path>) {
        ("--trace", self.trace.as_deref())
    }

    /// Starts a job with these options, and returns it when it has ended, unless it is detached.
    pub async fn start(
        &self,
        client: &mut Client,
        spec: Spec,
        rows: &mut RowDestination<'_>,
        out: Printer,
    ) -> Result<Option<JobDetails>, Exit> {
        disk::check_writable(self.trace.as_deref())?;
        let (reassign_after, trace) = (self.reassign_after, self.trace.is_some());
        let scheduling = self.scheduling.or(spec.scheduling.clone());
        let spec = self.checking.apply(Spec { reassign_after, trace, scheduling, ..spec });
        let ended = start(client, &Submission::new(spec), self.detach, rows, out).await?;
        if let (Some(job), Some(file)) = (&ended, &self.trace) {
            result::save_trace(client, job, file).await?;
        }
        Ok(ended)
    }
}

/// Starts a job, and either prints its id or returns it when it has ended. Ctrl-C cancels it. If it
/// ends without a result, the `rows` that it has finished are handed over.
pub async fn start(
    client: &mut Client,
    submission: &Submission,
    detach: bool,
    rows: &mut RowDestination<'_>,
    out: Printer,
) -> Result<Option<JobDetails>, Exit> {
    let (id, is_remote) = (submission.id, client.is_remote());
    if detach {
        client.start(submission).await?;
        return out.print(&id.to_string(), &json!({ "job": id.to_string() })).map(|()| None);
    }
    let mut progress = ProgressDisplay::new(is_remote);
    let ended = tokio::select! {
        biased;
        _ = ctrl_c() => None,
        // A cluster's job outlives a command that is killed, and any other ends with it.
        Some(()) = terminated(), if !is_remote => None,
        Some(()) = hung_up(), if !is_remote => None,
        ended = client.run(submission, |job| progress.show(job)) => Some(ended),
    };
    drop(progress);
    exit_on_ctrl_c(is_remote);
    match ended {
        Some(ended) => {
            Ok(Some(with_finished_rows(client, ended_or_lost(ended, id)?, rows, out).await))
        }
        None => {
            cancel(client, id, rows, out).await;
            Err(Exit::Interrupted)
        }
    }
}

/// Waits for a job that another command started, and so leaves it running on Ctrl-C.
pub async fn wait(
    client: &mut Client,
    id: JobId,
    rows: &mut RowDestination<'_>,
    out: Printer,
) -> Result<JobDetails, Exit> {
    let mut progress = ProgressDisplay::new(false);
    let ended = tokio::select! {
        biased;
        _ = ctrl_c() => return Err(Exit::Interrupted),
        ended = client.wait(id, |job| progress.show(job)) => ended,
    };
    drop(progress);
    exit_on_ctrl_c(client.is_remote());
    Ok(with_finished_rows(client, ended_or_lost(ended, id)?, rows, out).await)
}

/// Returns `job`, once its finished rows are handed over if it has no result.
async fn with_finished_rows(
    client: &mut Client,
    job: JobDetails,
    rows: &mut RowDestination<'_>,
    out: Printer,
) -> JobDetails {
    if job.output.is_none() {
        rows.deliver(client, &job, out).await;
    }
    job
}

async fn cancel(client: &mut Client, id: JobId, rows: &mut RowDestination<'_>, out: Printer) {
    let cancelled = async {
        client.ask(Request::Cancel(id)).await?;
        client.show(id).await
    };
    match tokio::time::timeout(CANCELLING, cancelled).await {
        Ok(Ok(job)) => {
            notice(format_args!("Cancelled job {id}"));
            rows.deliver(client, &job, out).await;
        }
        _ => notice(format_args!("The job may still be running: `taskgrove job cancel {id}`")),
    }
}

/// Waits for the signal with which `timeout` and batch systems end a command. They may send it
/// twice, and a second one does nothing.
async fn terminated() -> Option<()> {
    platform::terminations().ok()?.recv().await
}

/// Waits for the terminal to be closed. Under `nohup` there is none, and its signal stays ignored.
async fn hung_up() -> Option<()> {
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    has_terminal.then(platform::hangups)?.ok()?.recv().await
}

/// Once a process has listened for Ctrl-C, that no longer ends it by itself. Results that no
/// cluster keeps are given up only on being asked twice.
fn exit_on_ctrl_c(are_kept: bool) {
    tokio::spawn(async move {
        if !are_kept {
            ctrl_c().await.ok();
            notice("Still handing the results over; Ctrl-C again throws the rest away");
        }
        ctrl_c().await.ok();
        std::process::exit(Exit::INTERRUPTED.into());
    });
}

fn ended_or_lost(ended: Result<JobDetails, ClientError>, id: JobId) -> Result<JobDetails, Exit> {
    match ended {
        Err(lost @ (ClientError::Unreachable(_) | ClientError::Stopped)) => {
            Err(anyhow!("{lost}\nOnce the cluster is back: `taskgrove job wait {id}`").into())
        }
        ended => Ok(ended?),
    }
}

/// A bar on a terminal, and a line wherever the job is held up.
struct ProgressDisplay {
    bar: ProgressBar,
    /// The reason that was last given.
    waiting: Option<String>,
    /// A job that outlives a killed command can only be found again by its id.
    owes_id: bool,
    /// The most waiting strangers that have been told of.
    strangers: u64,
}

impl ProgressDisplay {
    const STEPS: u64 = 1000;

    fn new(owes_id: bool) -> Self {
        Self { bar: progress_bar(Self::STEPS, "{wide_msg}"), waiting: None, owes_id, strangers: 0 }
    }

    fn show(&mut self, job: &JobSummary) {
        let Phase::Running { fraction, .. } = job.phase else { return };
        if std::mem::take(&mut self.owes_id) {
            self.bar.suspend(|| notice(format_args!("Started job {}", job.id)));
        }
        if let Some(reason) = describe::waiting(job)
            && self.waiting.as_ref() != Some(&reason)
        {
            self.bar.suspend(|| notice(format_args!("Waiting: {reason}")));
            self.waiting = Some(reason);
        }
        // A crowd that trickles in is told of only as it doubles.
        if let Some(advice) = describe::how_to_admit(job.strangers)
            && job.strangers >= 2 * self.strangers
        {
            self.bar.suspend(|| notice(advice));
            self.strangers = job.strangers;
        }
        self.bar.set_position((fraction * Self::STEPS as f64) as u64);
        self.bar.set_message(describe::progress(job));
    }
}
