//! Times one job, checks its result, and leaves nothing of it on the cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use taskgrove_client::{Client, ClientError, Submission};
use taskgrove_jobs::describe;
use taskgrove_machine::text;
use taskgrove_protocol::api::{
    Exclusion, JobDetails, JobSummary, Phase, Refusal, Request, Waiting,
};
use taskgrove_protocol::{JobId, Spec, TimeAccount};
use tokio::sync::Notify;

use super::reference;

/// How long clearing up waits for the cluster, which covers a change of master.
const CLEARING: Duration = Duration::from_secs(5);

pub struct Stopwatch {
    pub client: Client,
    /// The job that we have submitted and not yet deleted.
    open: Option<JobId>,
}

/// One run of a job.
pub struct Sample {
    /// The time from the master's accepting the job to its last merge.
    pub seconds: f64,
    /// The time from submitting the job to having its result.
    pub client_seconds: f64,
    /// The time that threads spent on tasks, added up.
    pub busy_seconds: f64,
    /// The time that the master spent dividing and merging.
    pub planning_seconds: f64,
    pub tasks: u64,
    pub attempts: u64,
    /// The volunteers' share of the results that were used, checks included.
    pub volunteer_share: f64,
}

impl Stopwatch {
    pub fn new(client: Client) -> Self {
        Self { client, open: None }
    }

    pub async fn time(&mut self, spec: Spec, expected: Option<&str>) -> Result<Sample> {
        let submission = Submission::new(spec);
        self.open = Some(submission.id);
        let start = Instant::now();
        let job = self.run(&submission).await?;
        let client_seconds = start.elapsed().as_secs_f64();
        check(&job, expected)?;
        self.client.ask(Request::Delete(submission.id)).await?;
        self.open = None;
        let summary = &job.summary;
        let volunteers = summary.shares.iter().filter(|share| share.is_volunteer);
        let theirs: u64 = volunteers.map(|share| share.tasks).sum();
        let time: TimeAccount = job.accounts.iter().map(|&(_, account)| account).sum();
        Ok(Sample {
            seconds: summary.elapsed.unwrap_or_default().as_secs_f64(),
            client_seconds,
            busy_seconds: (time.computing * job.spec.resources.cores).as_secs_f64(),
            planning_seconds: (time.dividing + time.merging).as_secs_f64(),
            tasks: summary.tasks(),
            attempts: job.attempts(),
            volunteer_share: theirs as f64 / (summary.tasks() + summary.seconded).max(1) as f64,
        })
    }

    /// Runs a job, and fails if its nodes go offline. Any other job would wait for them to come
    /// back, but then its time would mean nothing.
    async fn run(&mut self, submission: &Submission) -> Result<JobDetails> {
        let stranded = Notify::new();
        let on_progress = |job: &JobSummary| {
            if is_stranded(job) {
                stranded.notify_one();
            }
        };
        let job = tokio::select! {
            job = self.client.run(submission, on_progress) => job?,
            () = stranded.notified() => bail!("the job's nodes have gone offline"),
        };
        if let Some(output) = &job.output {
            self.client.read(output).await?;
        }
        Ok(job)
    }

    /// Cancels and deletes the job that an error or Ctrl-C has left open.
    pub async fn clear(&mut self) -> Result<()> {
        let Some(id) = self.open.take() else { return Ok(()) };
        let cleared = tokio::time::timeout(CLEARING, async {
            self.client.ask(Request::Cancel(id)).await?;
            self.client.ask(Request::Delete(id)).await
        });
        match cleared.await {
            Ok(Ok(_) | Err(ClientError::Refused(Refusal::NoSuchJob(_)))) => Ok(()),
            _ => bail!("A job may still be running: `taskgrove job cancel {id}`"),
        }
    }
}

fn is_stranded(job: &JobSummary) -> bool {
    let Phase::Running { waiting: Some(reason), .. } = &job.phase else { return false };
    match reason {
        Waiting::Turn | Waiting::Blob(_) => false,
        Waiting::TooFew(few) => few.excluded.iter().all(|(why, _)| *why != Exclusion::Qualifying),
        _ => true,
    }
}

fn check(job: &JobDetails, expected: Option<&str>) -> Result<()> {
    let failed = text::count(job.summary.failed_rows, "row");
    ensure!(job.summary.failed_rows == 0, "{failed} failed; `taskgrove sweep` shows why");
    if let Some((failure, peer)) = &job.failure {
        bail!("the job failed on {}: {}", text::line(peer), failure.message.trim_end());
    }
    let result = reference::result_of(job).context("someone cancelled the job")?;
    ensure!(
        expected.is_none_or(|expected| result == expected),
        "the result differs from the sequential reference\n    \
         cluster:   {result}\n    reference: {}\n    computed by: {}",
        expected.unwrap_or_default(),
        describe::shares(&job.summary),
    );
    Ok(())
}
