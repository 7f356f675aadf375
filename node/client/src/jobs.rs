//! Starts jobs, waits for them and lists them.

use taskgrove_protocol::api::{
    JobDetails, JobSummary, Phase, Refusal, Request, Response, RetryChanges, Ticket, Waiting,
};
use taskgrove_protocol::{JobId, Spec};

use super::{Client, ClientError, Result, ask, ms_since_1970};

/// A job to start. Starting it again makes no second job.
#[derive(Clone)]
pub struct Submission {
    pub id: JobId,
    request: Request,
    /// Whether someone else chose the id, and may start it again after we have given up.
    is_named: bool,
}

impl Submission {
    pub fn new(spec: Spec) -> Self {
        Self::with_drawn_id(Self::draw_id(), spec)
    }

    pub fn draw_id() -> JobId {
        JobId(taskgrove_machine::random::number())
    }

    /// For a job whose id was needed before the job was made.
    pub fn with_drawn_id(id: JobId, spec: Spec) -> Self {
        Self { is_named: false, ..Self::with_id(id, spec) }
    }

    pub fn with_id(id: JobId, spec: Spec) -> Self {
        let request = Request::Submit(Ticket { id, ..ticket() }, spec.into());
        Self { id, request, is_named: true }
    }

    pub fn retry(old: JobId, changes: RetryChanges) -> Self {
        let (ticket, changes) = (ticket(), Some(changes.into()));
        Self { id: ticket.id, request: Request::Retry(ticket, old, changes), is_named: false }
    }
}

fn ticket() -> Ticket {
    Ticket { id: Submission::draw_id(), submitted_ms: ms_since_1970() }
}

impl Client {
    /// Returns once the job is safely stored. If it cannot be, it is cancelled, unless it is named.
    pub async fn start(&mut self, submission: &Submission) -> Result<Response> {
        let started = self.ask(submission.request.clone()).await;
        if let Err(ClientError::Refused(Refusal::NotSaved { .. })) = started
            && !submission.is_named
        {
            self.ask(Request::Cancel(submission.id)).await.ok();
        }
        started
    }

    /// Starts a job and sees it to its end.
    pub async fn run(
        &mut self,
        submission: &Submission,
        mut on_progress: impl FnMut(&JobSummary),
    ) -> Result<JobDetails> {
        let mut job = self.begin(submission).await?;
        while job.is_running() {
            on_progress(&job.summary);
            job = self.progress_of(submission).await?;
        }
        Ok(job)
    }

    /// Starts a job, and returns its first progress or its end.
    pub async fn begin(&mut self, submission: &Submission) -> Result<JobDetails> {
        match self.start(submission).await? {
            Response::Job(ended) => Ok(*ended),
            _ => self.progress_of(submission).await,
        }
    }

    /// Like [`Self::progress`], for a job that we have started.
    pub async fn progress_of(&mut self, submission: &Submission) -> Result<JobDetails> {
        match self.progress(submission.id).await {
            // Every node that stored it is out of reach, but we still know what it was.
            Err(ClientError::Refused(Refusal::NoSuchJob(_))) => {
                self.start(submission).await?;
                self.progress(submission.id).await
            }
            job => job,
        }
    }

    pub async fn wait(
        &mut self,
        job: JobId,
        mut on_progress: impl FnMut(&JobSummary),
    ) -> Result<JobDetails> {
        loop {
            match self.progress(job).await? {
                details if details.is_running() => on_progress(&details.summary),
                ended => return Ok(ended),
            }
        }
    }

    /// Returns the job when it ends, or else in a moment.
    pub async fn progress(&mut self, job: JobId) -> Result<JobDetails> {
        let details = self.job(Request::Wait(job)).await?;
        match &details.summary.phase {
            // No other peer will ever join a node that is embedded in a command.
            Phase::Running { waiting: Some(few @ Waiting::TooFew(_)), .. } if !self.is_remote() => {
                return Err(ClientError::Alone(few.to_string()));
            }
            Phase::Running { waiting: Some(Waiting::Blob(blob)), .. } => {
                self.supply(*blob, details.spec.blobs().collect()).await.ok();
            }
            _ => {}
        }
        Ok(details)
    }

    pub async fn show(&mut self, job: JobId) -> Result<JobDetails> {
        self.job(Request::Show(job)).await
    }

    /// Makes a request that is answered by one job.
    pub async fn job(&mut self, request: Request) -> Result<JobDetails> {
        ask!(self, request => Job).map(|details| *details)
    }

    /// The jobs with ids from `first` to `last`, oldest first.
    pub async fn list(&mut self, first: JobId, last: JobId) -> Result<Vec<JobSummary>> {
        let (mut jobs, mut next) = (Vec::new(), Some(first));
        while let Some(first) = next {
            let page = ask!(self, Request::List(first, last) => Jobs)?;
            next = page.last().and_then(|job| job.id.0.checked_add(1)).map(JobId);
            jobs.extend(page);
        }
        jobs.sort_by_key(|job| job.submitted_ms);
        Ok(jobs)
    }
}
