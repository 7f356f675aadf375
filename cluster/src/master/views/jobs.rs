//! Describes jobs to clients.

use std::cmp::Reverse;
use std::time::Duration;

use taskgrove_protocol::api::{
    Answer, JobDetails, JobSummary, Phase, Refusal, Response, Share, Waiting,
};
use taskgrove_protocol::limits::PAGE_JOBS;
use taskgrove_protocol::{CallKind, Job, JobId, JobState, Path, Provenance, Tally, frame};

use crate::master::Master;
use crate::master::access::User;
use crate::master::run::ActiveJob;
use crate::node::Host;

impl Master {
    pub(in crate::master) fn list(
        &self,
        host: &Host,
        user: &User,
        first: JobId,
        last: JobId,
    ) -> Response {
        let jobs = host.ledger.jobs(first).take_while(|job| job.id <= last);
        Response::Jobs(self.page(host, jobs.filter(|job| user.sees(job))))
    }

    pub(in crate::master) fn newest(
        &self,
        host: &Host,
        user: &User,
        skip: u64,
        limit: u64,
    ) -> Response {
        let jobs = host.ledger.jobs(JobId::NONE).filter(|job| job.spec.is_some() && user.sees(job));
        let mut jobs: Vec<_> = jobs.collect();
        jobs.sort_unstable_by_key(|job| Reverse((job.submitted_ms, job.id)));
        Response::Jobs(self.page(host, jobs.into_iter().skip(skip as usize).take(limit as usize)))
    }

    pub(super) fn page<'a>(
        &self,
        host: &Host,
        jobs: impl Iterator<Item = &'a Job>,
    ) -> Vec<JobSummary> {
        frame::batch(&mut jobs.filter_map(|job| self.summary(host, job)).take(PAGE_JOBS))
    }

    pub(in crate::master) fn show(&self, host: &Host, id: JobId) -> Answer {
        let details = host.ledger.job(id).and_then(|job| self.details(host, job));
        Ok(Response::Job(Box::new(details.ok_or(Refusal::NoSuchJob(id))?)))
    }

    pub(in crate::master) fn history(
        host: &Host,
        id: JobId,
        last: Option<(Path, CallKind)>,
    ) -> Answer {
        let ledger = &host.ledger;
        ledger.job(id).filter(|job| job.spec.is_some()).ok_or(Refusal::NoSuchJob(id))?;
        let mut history = ledger.history(id, last).map(|row| (row.clone(), ledger.name(row.peer)));
        Ok(Response::History(frame::batch(&mut history)))
    }

    /// The stretch that is still open comes last.
    pub(in crate::master) fn timeline(
        &self,
        host: &Host,
        id: JobId,
        last: Option<Duration>,
    ) -> Response {
        let run = self.jobs.get(&id).filter(|_| last != Some(Duration::MAX));
        let open = || run?.stopwatch.stretch(id, Duration::MAX);
        let stretch = host.ledger.timeline(id, last).next().cloned().or_else(open);
        Response::Timeline(stretch.map(|stretch| {
            let names = stretch.spans.iter().map(|&(peer, _)| host.ledger.name(peer)).collect();
            (stretch, names)
        }))
    }

    pub(super) fn details(&self, host: &Host, job: &Job) -> Option<JobDetails> {
        let (output, failure) = match &job.state {
            JobState::Done(finished) => (Some(finished.output.clone()), None),
            JobState::Failed(failure) => {
                (None, Some((*failure.clone(), host.ledger.name(failure.peer))))
            }
            _ => (None, None),
        };
        let summary = self.summary(host, job)?;
        let accounts = match &job.state {
            JobState::Done(finished) => finished.accounts.clone(),
            _ => self.jobs.get(&job.id).map(|run| run.stopwatch.accounts()).unwrap_or_default(),
        };
        let named = accounts.into_iter().map(|(peer, account)| (host.ledger.name(peer), account));
        let mut accounts: Vec<_> = named.collect();
        accounts.sort();
        Some(JobDetails { summary, spec: job.spec.clone()?, output, failure, accounts })
    }

    fn summary(&self, host: &Host, job: &Job) -> Option<JobSummary> {
        let root = Path::root();
        let results = || host.ledger.results(job.id, &root);
        let mut tally: Tally = results().flat_map(|result| result.tally.iter()).collect();
        let mut counts =
            results().fold(Provenance::default(), |sum, result| sum.count(&result.provenance));
        let (cost, mut discredited) = (self.cost(host.now, job), Vec::new());
        let run = self.jobs.get(&job.id);
        let (phase, elapsed) = match &job.state {
            JobState::Running => {
                let fraction = run.map_or(0.0, |run| run.tree.fraction());
                let waiting = run.and_then(|run| self.waiting(host, job.id, run));
                (Phase::Running { fraction, waiting }, run.map(|run| run.elapsed(host.now)))
            }
            JobState::Done(finished) => {
                (tally, counts) = (finished.tally.clone(), counts.count(&finished.provenance));
                let liars = host.ledger.discredited(&finished.provenance);
                discredited.extend(liars.map(|peer| host.ledger.name(peer)));
                (Phase::Done, Some(finished.took))
            }
            JobState::Failed(_) => (Phase::Failed, None),
            JobState::Cancelled => (Phase::Cancelled, None),
            JobState::Deleted => return None,
        };
        let share = |(peer, tasks)| Share {
            peer,
            name: host.ledger.name(peer),
            is_volunteer: host.ledger.member(peer).is_none(),
            tasks,
        };
        let mut shares: Vec<_> = tally.iter().map(share).collect();
        shares.sort_by(|a, b| a.name.cmp(&b.name));
        let spec = job.spec.as_ref()?;
        let lacks_strangers = run.is_some() && !spec.is_open && !spec.nodes_only;
        Some(JobSummary {
            id: job.id,
            title: spec.title.clone(),
            owner: spec.owner.clone(),
            submitted_ms: job.submitted_ms,
            phase,
            elapsed,
            shares,
            seconded: counts.seconded,
            unconfirmed: counts.unconfirmed,
            failed_rows: counts.failed_rows,
            strangers: if lacks_strangers { self.strangers.len() as u64 } else { 0 },
            discredited,
            cost,
            is_over_budget: job.state == JobState::Cancelled
                && spec.scheduling.budget.is_some_and(|budget| cost > budget),
        })
    }

    fn waiting(&self, host: &Host, job: JobId, run: &ActiveJob) -> Option<Waiting> {
        let is_queued = !run.tree.ready().is_empty() || run.polls.has_queued();
        if let Some(blob) = run.missing {
            Some(Waiting::Blob(blob))
        } else if is_queued && self.leases.on(job, &Path::root()).next().is_none() {
            self.shortfall(host, run).or(Some(Waiting::Turn))
        } else {
            None
        }
    }
}
