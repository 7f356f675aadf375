//! A job as a user asks for it, by whichever face, and the job that tries an ended one again.

use std::path::PathBuf;

use anyhow::Result;
use taskgrove_client::{Client, Submission};
use taskgrove_integral::Problem;
use taskgrove_machine::profile;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{JobKind, Spec};

use crate::memo::Memo;
use crate::sweep::{self, SweepJob, UploadedSweep};
use crate::workflow::Workflow;
use crate::{FileSearch, JobOptions, PythonJob, Run, integration, native_script};

pub struct JobRequest {
    pub work: Work,
    pub options: JobOptions,
    /// It is kept only with a job that runs programs.
    pub memo: Option<Memo>,
}

/// What a job computes. An integral that `is_listed` keeps each task's subrange and peer.
pub enum Work {
    Run(Run),
    Workflow(Workflow),
    Integrate { problem: Problem, is_listed: bool },
    Sweep(Box<SweepJob>),
    UploadedSweep(Box<UploadedSweep>),
    Python(PythonJob),
}

impl JobRequest {
    pub fn new(work: Work, options: JobOptions) -> Self {
        Self { work, options, memo: None }
    }

    /// The files and folders of this machine that the job is made from, besides a table or an input.
    pub fn sources(&self) -> Vec<PathBuf> {
        match &self.work {
            Work::Run(run) => [&[PathBuf::from(&run.name)], &run.input.data[..]].concat(),
            Work::Workflow(workflow) => workflow.sources(),
            Work::Integrate { .. } | Work::UploadedSweep(_) | Work::Python(_) => Vec::new(),
            Work::Sweep(job) => job.prepared.sweep.sources(),
        }
    }

    /// Makes the job. `search` finds its files, whose blobs go in the client's.
    pub async fn spec(self, search: &FileSearch, client: &mut Client) -> Result<Spec> {
        let spec = match self.work {
            Work::Run(run) => run.spec(search, client).await?,
            Work::Workflow(workflow) => workflow.spec(search, client).await?,
            Work::Integrate { problem, is_listed } => {
                integration::spec(&problem, is_listed, client.blobs())?
            }
            Work::Sweep(job) => job.spec(client)?,
            Work::UploadedSweep(sweep) => sweep.spec(client.blobs())?,
            Work::Python(job) => job.spec(client.blobs())?,
        };
        let memo = self.memo.filter(|_| spec.has_programs() && client.is_remote());
        let memo = memo.map(|memo| memo.pack(client.blobs())).transpose()?;
        let spec = match self.options.has_native_engine {
            true => native_script::allow(spec, client).await?,
            false => spec,
        };
        self.options.apply(Spec { login: profile::login(), memo, ..spec })
    }
}

/// The job that computes what `old` lacks, with whatever `options` change.
/// The master hands results on, but a failed row is a result too, and so needs a job with another input.
pub async fn retry(
    old: &JobDetails,
    options: JobOptions,
    client: &mut Client,
) -> Result<Submission> {
    let changes = options.changes(&old.spec)?;
    match old.spec.kind == JobKind::Sweep && old.output.is_some() {
        true => sweep::retry(old, changes, client).await,
        false => Ok(Submission::retry(old.summary.id, changes)),
    }
}
