//! `job wait` and `job retry`: carry on for the command that started a job, with what that left in its memo.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use taskgrove_client::{Client, Submission};
use taskgrove_jobs::memo::{Memo, Outputs, RememberedSweep, RememberedWork};
use taskgrove_jobs::sweep::{ChangePolicy, InUse, PreparedSweep, ResultFolder, Sweep, SweepReader};
use taskgrove_jobs::workflow::{self, Workflow};
use taskgrove_jobs::{FileSearch, JobInput, JobOptions, JobRequest, Work, data};
use taskgrove_protocol::api::{JobDetails, Refusal};
use taskgrove_protocol::{JobId, JobKind};

use super::result::{Destination, LoneRun, usual_folder};
use super::sweep::{self, SweepRequest};
use super::{ClusterArgs, Exit, OrUsage, Printer, disk, notice, watch};

/// How often a result folder is tried while another command fills it.
const LOCK_POLL: Duration = Duration::from_millis(200);

/// A job, and what its command has left.
pub struct StartedJob {
    job: JobDetails,
    memo: Option<Memo>,
    to: Destination,
    /// The flags that were given now, as opposed to being remembered.
    given: Outputs,
}

/// What `job retry` is told.
pub struct RetryOptions {
    pub options: JobOptions,
    pub policy: ChangePolicy,
    pub detach: bool,
}

impl StartedJob {
    /// Its results go where they are `given` to, or else where its command put them.
    pub async fn find(
        id: JobId,
        given: Outputs,
        out: Printer,
        client: &mut Client,
    ) -> Result<Self, Exit> {
        let (job, is_folder_given) = (client.show(id).await?, given.into.is_some());
        let memo = Memo::of(&job, client).await.unwrap_or_else(|error| {
            notice(format_args!("warning: the flags of its command are not known: {error:#}"));
            None
        });
        if is_folder_given && memo.is_none() {
            return Err(Exit::usage("that job cannot be put in a folder; leave --into out"));
        }
        let mut to = Destination::new(
            out,
            memo.as_ref().map_or(given.clone(), |it| it.outputs(given.clone())),
        );
        disk::check_writable(to.output.as_deref())?;
        if let Some((memo, sweep)) = memo.as_ref().and_then(|it| Some((it, it.sweep()?)))
            && sweep.grid.header().is_empty()
        {
            let home = memo.way_back().unwrap_or_else(|| usual_folder("exec", id));
            to.lone_run = Some(LoneRun::new(&sweep.code, home, out));
        }
        if job.spec.kind == JobKind::ProgramWorkflow {
            given.into.as_deref().map(data::check_unused).transpose().or_usage()?;
        }
        Ok(Self { job, memo, to, given })
    }

    pub async fn wait(mut self, client: &mut Client) -> Result<(), Exit> {
        self.open_results(client).await?;
        let job = watch::wait(client, self.job.summary.id, &mut self.to).await?;
        self.to.deliver(client, &job).await
    }

    /// Opens the result folder of a sweep that has one, unless that has gone on to other code.
    async fn open_results(&mut self, client: &mut Client) -> Result<(), Exit> {
        let sweep = self.memo.as_ref().and_then(Memo::sweep).filter(|_| self.to.lone_run.is_none());
        let Some((sweep, path)) = sweep.zip(self.to.folder.clone()) else { return Ok(()) };
        let mut results = open_when_free(&path).await.or_usage()?;
        if results.is_unused() {
            results.adopt(&self.job, &sweep.code, client).await?;
        }
        results.admit(&self.job, &sweep.code, client).await?;
        let other =
            format!("{} has the results of another sweep, or of other code", path.display());
        match results.takes(self.job.summary.id) {
            true => self.to.fill(results, sweep.grid.clone())?,
            false if self.given.into.is_some() => {
                return Err(Exit::usage(format!("{other}; name a new folder")));
            }
            false => {
                notice(format_args!("{other}, so this job's are not put there"));
                self.to.output.clone_from(&self.given.output);
            }
        }
        Ok(())
    }

    /// A job that runs programs is made again from their files as they are now, where those can be found.
    pub async fn retry(
        mut self,
        retry: RetryOptions,
        cluster: &ClusterArgs,
        client: &mut Client,
    ) -> Result<(), Exit> {
        if self.job.is_running() {
            return Err(taskgrove_client::ClientError::from(Refusal::StillRunning(
                self.job.summary.id,
            ))
            .into());
        }
        let search = sweep::search(cluster, &self.to);
        let known = self.memo.clone().and_then(|memo| Some((memo.way_back()?, memo.work)));
        let gone = match known {
            Some((folder, RememberedWork::Sweep(old))) => {
                match read_again(&old, &folder, &search, client).await {
                    Err(error) if is_missing(&error) => Some(format!("{error:#}")),
                    prepared => {
                        return self
                            .retry_sweep((&old, prepared.or_usage()?), &folder, retry, client)
                            .await;
                    }
                }
            }
            Some((folder, RememberedWork::Workflow { name, input }))
                if folder.join(&name).exists() =>
            {
                let name = folder.join(name).display().to_string();
                return self
                    .retry_workflow((name, input), search.relative_to(&folder), retry, client)
                    .await;
            }
            _ if !self.job.spec.has_programs() => None,
            _ => Some("its files are not here".to_owned()),
        };
        if retry.policy != ChangePolicy::Ask {
            let why = gone.unwrap_or("it runs no programs".to_owned());
            return Err(Exit::usage(format!("that job takes no --keep-done or --afresh: {why}")));
        }
        gone.into_iter().for_each(|why| {
            notice(format_args!("Running the files that the job was sent, since {why}"))
        });
        self.to
            .folder
            .take_if(|_| self.job.spec.kind == JobKind::Sweep && self.to.lone_run.is_none());
        self.retry_as_sent(retry, client).await
    }

    async fn retry_as_sent(mut self, retry: RetryOptions, client: &mut Client) -> Result<(), Exit> {
        let submission = taskgrove_jobs::retry(&self.job, retry.options, client).await?;
        watch::run(client, &submission, retry.detach, &mut self.to).await
    }

    async fn retry_sweep(
        mut self,
        (old, mut prepared): (&RememberedSweep, PreparedSweep),
        folder: &Path,
        retry: RetryOptions,
        client: &mut Client,
    ) -> Result<(), Exit> {
        let (id, changes, job) =
            (Submission::draw_id(), old.code.all_changes(&prepared.code), &self.job);
        let has_done_rows = job.summary.tasks() > job.summary.failed_rows
            || job.spec.rows < Some(old.grid.count() as u64);
        let is_lone = self.to.lone_run.is_some();
        let results = match (self.to.folder.clone().filter(|_| !is_lone), retry.policy) {
            (Some(path), _) => Some(path),
            (None, ChangePolicy::Afresh) => None,
            _ if changes.is_empty() => return self.retry_as_sent(retry, client).await,
            _ if is_lone || !has_done_rows => None,
            (None, ChangePolicy::KeepDone) => Some(usual_folder("sweep", id)),
            (None, ChangePolicy::Ask) => {
                return Err(Exit::usage(ChangePolicy::question(
                    &changes,
                    &format!("job {}", job.summary.id),
                )));
            }
        };
        let mut results = results.as_deref().map(ResultFolder::open).transpose().or_usage()?;
        if let Some(results) = results.as_mut().filter(|it| it.is_unused()) {
            results.adopt(job, &old.code, client).await?;
            results.on_end(job, &SweepReader::new(job, client).await?, client).await?;
            self.to.folder = Some(results.path().into());
        }
        if is_lone {
            prepared.settings.stdin =
                SweepReader::new(job, client).await?.read(0, client).await?.settings()?.stdin;
            self.to.lone_run = Some(LoneRun::new(&prepared.code, folder.into(), self.to.out));
        }
        let RetryOptions { options, policy, detach } = retry;
        let options = options.over(&job.spec).or_usage()?;
        let request = SweepRequest { id, prepared, options, folder: folder.into(), policy, detach };
        request.submit(results, &mut self.to, client).await
    }

    async fn retry_workflow(
        mut self,
        (name, input): (String, JobInput),
        search: FileSearch,
        RetryOptions { options, policy, detach }: RetryOptions,
        client: &mut Client,
    ) -> Result<(), Exit> {
        if policy == ChangePolicy::KeepDone {
            return Err(Exit::usage(
                "a workflow keeps the steps that have not changed; leave --keep-done out",
            ));
        }
        let file = workflow::read(&name).or_usage()?.context("it is no workflow")?;
        let (changes, options) =
            (options.changes(&self.job.spec).or_usage()?, options.over(&self.job.spec)?);
        let request = JobRequest {
            work: Work::Workflow(Workflow { name, file, input }),
            options,
            memo: self.memo,
        };
        let spec = request.spec(&search, client).await.or_usage()?;
        let submission = match policy {
            ChangePolicy::Afresh => Submission::new(spec),
            _ => workflow::retry(&self.job, spec, changes, client).await?,
        };
        watch::run(client, &submission, detach, &mut self.to).await
    }
}

async fn open_when_free(path: &Path) -> Result<ResultFolder> {
    let is_in_use = |opened: &Result<_>| opened.as_ref().is_err_and(anyhow::Error::is::<InUse>);
    let mut opened = ResultFolder::open(path);
    if is_in_use(&opened) {
        notice(format_args!("Waiting for the command that is filling {}", path.display()));
    }
    while is_in_use(&opened) {
        tokio::time::sleep(LOCK_POLL).await;
        opened = ResultFolder::open(path);
    }
    opened
}

/// An `old` sweep, with its inherited variables as they are here, and its files as they are now in `folder`.
async fn read_again(
    old: &RememberedSweep,
    folder: &Path,
    search: &FileSearch,
    client: &mut Client,
) -> Result<PreparedSweep> {
    let mut program = old.program.clone();
    for variable in program.env.iter_mut().filter(|it| it.is_inherited) {
        *variable = variable.name.parse().unwrap_or(variable.clone());
    }
    let prepared = Sweep::again(program, old.grid.clone(), folder)?.prepare(search, client).await?;
    match old.code.only_lacking(&prepared.code) {
        Some(name) => {
            Err(io::Error::new(io::ErrorKind::NotFound, format!("{name} is no longer here")).into())
        }
        None => Ok(prepared),
    }
}

fn is_missing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::NotFound)
}
