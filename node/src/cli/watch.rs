//! Starts a job and sees it to its end, showing its progress and minding Ctrl-C.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use indicatif::ProgressBar;
use serde_json::json;
use taskgrove_client::{Client, ClientError, Submission};
use taskgrove_jobs::{JobRequest, describe};
use taskgrove_machine::{Blobs, platform};
use taskgrove_protocol::JobId;
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase, Request, Waiting};
use tokio::signal::ctrl_c;

use super::output::progress_bar;
use super::result::{self, Destination};
use super::{ClusterArgs, Exit, OrUsage, notice};

/// How long Ctrl-C waits for the cluster to confirm, which covers a change of master.
const CANCELLING: Duration = Duration::from_secs(5);

/// Makes the job that `request` describes, and hands its result over unless it is to `detach`. `blobs`
/// holds what has been read for it so far, from these `files`.
pub async fn submit(
    request: JobRequest,
    (blobs, files): (Blobs, &[Option<PathBuf>]),
    detach: bool,
    mut to: Destination,
    cluster: &ClusterArgs,
) -> Result<(), Exit> {
    to.check(&Vec::from_iter(files.iter().flatten().cloned().chain(request.sources())))?;
    let client = &mut cluster.connect_or_embed(detach).await?.bringing(blobs);
    let spec = request.spec(&cluster.file_search(), client).await.or_usage()?;
    run(client, &Submission::new(spec), detach, &mut to).await
}

/// Starts a job, and either prints its id or hands its result over.
pub async fn run(
    client: &mut Client,
    submission: &Submission,
    detach: bool,
    to: &mut Destination,
) -> Result<(), Exit> {
    if detach {
        client.start(submission).await?;
        let id = submission.id.to_string();
        return to.out.print(&id, &json!({ "job": id }));
    }
    let job = start(client, submission, to).await?;
    to.deliver(client, &job).await
}

/// Starts a job, and returns it when it has ended. Ctrl-C cancels it. If it ends without a result,
/// the rows that it has finished are handed over.
pub async fn start(
    client: &mut Client,
    submission: &Submission,
    to: &mut Destination,
) -> Result<JobDetails, Exit> {
    own(client, Followed::New(submission), to).await
}

/// Like [`start`], for a job that the same command started before it was killed.
pub async fn resume(
    client: &mut Client,
    id: JobId,
    to: &mut Destination,
) -> Result<JobDetails, Exit> {
    own(client, Followed::Running(id), to).await
}

/// Waits for a job that another command started, and so leaves it running on Ctrl-C.
pub async fn wait(
    client: &mut Client,
    id: JobId,
    to: &mut Destination,
) -> Result<JobDetails, Exit> {
    let ended = tokio::select! {
        biased;
        _ = ctrl_c() => return Err(Exit::Interrupted),
        ended = follow(client, Followed::Running(id), to) => ended,
    };
    exit_on_ctrl_c(client.is_remote());
    on_end(client, id, ended, to).await
}

#[derive(Clone, Copy)]
enum Followed<'a> {
    New(&'a Submission),
    Running(JobId),
}

async fn own(
    client: &mut Client,
    job: Followed<'_>,
    to: &mut Destination,
) -> Result<JobDetails, Exit> {
    let (Followed::New(&Submission { id, .. }) | Followed::Running(id)) = job;
    // A cluster's job outlives a command that is killed, unless that command stands for its program.
    let ends_with_us = !client.is_remote() || to.lone_run.is_some();
    let ended = tokio::select! {
        biased;
        _ = ctrl_c() => None,
        Some(()) = terminated(), if ends_with_us => None,
        Some(()) = hung_up(), if ends_with_us => None,
        ended = follow(client, job, to) => Some(ended),
    };
    // After a job that is only resumed, another may start, and Ctrl-C must then cancel that.
    if ended.is_none() || matches!(job, Followed::New(_)) {
        exit_on_ctrl_c(client.is_remote());
    }
    let Some(ended) = ended else {
        cancel(client, id, to).await;
        return Err(Exit::Interrupted);
    };
    match job {
        Followed::New(_) => on_end(client, id, ended, to).await,
        Followed::Running(_) => Ok(ended?),
    }
}

/// Shows a job's progress, and hands over what it has so far, until it ends.
async fn follow(
    client: &mut Client,
    followed: Followed<'_>,
    to: &mut Destination,
) -> Result<JobDetails, ClientError> {
    let (mut job, owes_id) = match followed {
        Followed::New(submission) => (client.begin(submission).await?, client.is_remote()),
        Followed::Running(id) => (client.progress(id).await?, false),
    };
    let mut display = ProgressDisplay::new(owes_id, to.lone_run.is_some());
    while job.is_running() {
        display.show(&job.summary);
        if let Some(news) = to.on_progress(client, &job).await {
            display.bar.suspend(|| notice(news));
        }
        job = match followed {
            Followed::New(submission) => client.progress_of(submission).await?,
            Followed::Running(id) => client.progress(id).await?,
        };
    }
    Ok(job)
}

/// Returns the job, once its timeline is saved, and its finished rows too if it has no result.
async fn on_end(
    client: &mut Client,
    id: JobId,
    ended: Result<JobDetails, ClientError>,
    to: &mut Destination,
) -> Result<JobDetails, Exit> {
    if let Err(lost @ (ClientError::Unreachable(_) | ClientError::Stopped)) = ended {
        return Err(anyhow!("{lost}\nOnce the cluster is back: `taskgrove job wait {id}`").into());
    }
    let job = ended?;
    if job.output.is_none() {
        to.deliver_finished_rows(client, &job).await;
    }
    if let Some(file) = &to.trace {
        result::save_trace(client, &job, file).await?;
    }
    Ok(job)
}

async fn cancel(client: &mut Client, id: JobId, to: &mut Destination) {
    let cancelled = async {
        client.ask(Request::Cancel(id)).await?;
        client.show(id).await
    };
    match tokio::time::timeout(CANCELLING, cancelled).await {
        Ok(Ok(job)) => {
            notice(format_args!("Cancelled job {id}"));
            to.deliver_finished_rows(client, &job).await;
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

/// A bar on a terminal, and a line wherever the job is held up.
struct ProgressDisplay {
    bar: ProgressBar,
    /// The reason that was last given.
    waiting: Option<String>,
    /// A job that outlives a killed command can only be found again by its id.
    owes_id: bool,
    /// The most waiting strangers that have been told of.
    strangers: u64,
    /// Whether standard error is a program's, and so has only what keeps that from running at all.
    is_quiet: bool,
}

impl ProgressDisplay {
    const STEPS: u64 = 1000;

    fn new(owes_id: bool, is_quiet: bool) -> Self {
        let bar =
            if is_quiet { ProgressBar::hidden() } else { progress_bar(Self::STEPS, "{wide_msg}") };
        Self { bar, waiting: None, owes_id: owes_id && !is_quiet, strangers: 0, is_quiet }
    }

    fn show(&mut self, job: &JobSummary) {
        let Phase::Running { fraction, ref waiting } = job.phase else { return };
        if self.is_quiet && *waiting == Some(Waiting::Turn) {
            return;
        }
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
