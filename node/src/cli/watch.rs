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
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase, Request};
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
    to: Destination,
    cluster: &ClusterArgs,
) -> Result<(), Exit> {
    to.check(&Vec::from_iter(files.iter().flatten().cloned().chain(request.sources())))?;
    let client = &mut cluster.connect_or_embed(detach).await?.bringing(blobs);
    let spec = request.spec(&cluster.file_search(), client).await.or_usage()?;
    let Some(job) = start(client, &Submission::new(spec), detach, &to).await? else {
        return Ok(());
    };
    to.deliver(client, &job).await
}

/// Starts a job, and either prints its id or returns it when it has ended. Ctrl-C cancels it. If it
/// ends without a result, the rows that it has finished are handed over.
pub async fn start(
    client: &mut Client,
    submission: &Submission,
    detach: bool,
    to: &Destination,
) -> Result<Option<JobDetails>, Exit> {
    let (id, is_remote) = (submission.id, client.is_remote());
    if detach {
        client.start(submission).await?;
        return to.out.print(&id.to_string(), &json!({ "job": id.to_string() })).map(|()| None);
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
    let Some(ended) = ended else {
        cancel(client, id, to).await;
        return Err(Exit::Interrupted);
    };
    on_end(client, id, ended, to).await.map(Some)
}

/// Waits for a job that another command started, and so leaves it running on Ctrl-C.
pub async fn wait(client: &mut Client, id: JobId, to: &Destination) -> Result<JobDetails, Exit> {
    let mut progress = ProgressDisplay::new(false);
    let ended = tokio::select! {
        biased;
        _ = ctrl_c() => return Err(Exit::Interrupted),
        ended = client.wait(id, |job| progress.show(job)) => ended,
    };
    drop(progress);
    exit_on_ctrl_c(client.is_remote());
    on_end(client, id, ended, to).await
}

/// Returns the job, once its timeline is saved, and its finished rows too if it has no result.
async fn on_end(
    client: &mut Client,
    id: JobId,
    ended: Result<JobDetails, ClientError>,
    to: &Destination,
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

async fn cancel(client: &mut Client, id: JobId, to: &Destination) {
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
