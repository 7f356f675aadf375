//! Describes jobs to clients.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::api::{
    Answer, Exclusion, JobDetails, JobSummary, Phase, Refusal, Response, Share, Shortfall, Waiting,
};
use taskgrove_protocol::limits::PAGE_JOBS;
use taskgrove_protocol::{CallKind, Job, JobId, JobState, Path, Provenance, Tally, frame};

use crate::host::Host;
use crate::master::Master;
use crate::master::commands::User;
use crate::master::parts::jobs::ActiveJob;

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
        let mut history =
            ledger.history(id, last).map(|call| (call.clone(), ledger.name(call.peer)));
        Ok(Response::History(frame::batch(&mut history)))
    }

    /// The stretch that is still open comes last.
    pub(in crate::master) fn timeline(
        &self,
        host: &Host,
        id: JobId,
        last: Option<Duration>,
    ) -> Response {
        let active = self.jobs.get(id).filter(|_| last != Some(Duration::MAX));
        let open = || active?.stopwatch.stretch(id, Duration::MAX);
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
            _ => {
                self.jobs.get(job.id).map(|active| active.stopwatch.accounts()).unwrap_or_default()
            }
        };
        let named = accounts.into_iter().map(|(peer, account)| (host.ledger.name(peer), account));
        let mut accounts: Vec<_> = named.collect();
        accounts.sort();
        let first_failed_row = self.jobs.get(job.id).and_then(|it| it.first_failed_row.clone());
        Some(JobDetails {
            summary,
            spec: job.spec.clone()?,
            output,
            failure,
            accounts,
            first_failed_row,
        })
    }

    fn summary(&self, host: &Host, job: &Job) -> Option<JobSummary> {
        let root = Path::root();
        let results = || host.ledger.results(job.id, &root);
        let mut tally: Tally = results().flat_map(|result| result.tally.iter()).collect();
        let mut counts =
            results().fold(Provenance::default(), |sum, result| sum.count(&result.provenance));
        let (cost, mut discredited) = (self.cost(host.now, job), Vec::new());
        let active = self.jobs.get(job.id);
        let (phase, elapsed) = match &job.state {
            JobState::Running => {
                let fraction = active.map_or(0.0, |active| active.tree.fraction());
                let waiting = active.and_then(|active| self.waiting(host, active));
                (
                    Phase::Running { fraction, waiting },
                    active.map(|active| active.elapsed(host.now)),
                )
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
        let lacks_strangers = active.is_some() && !spec.is_open && !spec.nodes_only;
        Some(JobSummary {
            id: job.id,
            title: spec.title.clone(),
            owner: spec.owner.clone(),
            user: spec.user().map(String::from),
            priority: spec.scheduling.priority,
            avoided: job
                .avoided
                .iter()
                .map(|(node, why)| (host.ledger.name(*node), why.clone()))
                .collect(),
            submitted_ms: job.submitted_ms,
            phase,
            elapsed,
            shares,
            seconded: counts.seconded,
            unconfirmed: counts.unconfirmed,
            rows: spec.rows,
            running: self.leases.on(job.id, &root).filter(|it| it.cost.is_some()).count() as u64,
            failed_rows: counts.failed_rows,
            held_failures: active.map_or(0, |it| it.failed_rows.held().count() as u64),
            strangers: if lacks_strangers { self.workers.stranger_count() as u64 } else { 0 },
            discredited,
            cost,
            is_over_budget: job.state == JobState::Cancelled
                && spec.scheduling.budget.is_some_and(|budget| cost > budget),
        })
    }

    pub(in crate::master) fn waiting(&self, host: &Host, job: &ActiveJob) -> Option<Waiting> {
        if let Some((blob, _)) = job.missing {
            let is_given = job.spec.blobs().any(|it| it == blob);
            return Some(if is_given { Waiting::Blob(blob) } else { Waiting::LostResult(blob) });
        }
        let tasks = job.tree.ready();
        if self.leases.on(job.id, &Path::root()).next().is_some() {
            None
        } else if job.awaits_nodes || !tasks.has_leaves() {
            job.awaits_silent_nodes().then_some(Waiting::SilentNode)
        } else {
            Some(self.shortfall(host, job).unwrap_or(Waiting::Turn))
        }
    }

    /// Why a job has too few peers, if it has.
    fn shortfall(&self, host: &Host, job: &ActiveJob) -> Option<Waiting> {
        let roster = &self.rosters[job.roster];
        let sound = self.sound_nodes(job).count();
        let quorum = Some(job.quorum(sound)).filter(|&quorum| sound < quorum)?;
        let (mut able, mut excluded) = (0, BTreeMap::new());
        for worker in self.workers.iter() {
            let failing = job.avoided.contains(&worker.id).then_some(Exclusion::Failing);
            match worker.exclusion(host, Some(roster.needs())).or(failing) {
                None => able += 1,
                Some(Exclusion::NoThreads) => {}
                Some(reason) => *excluded.entry(reason).or_default() += 1,
            }
        }
        let nodes = self.workers.nodes().filter_map(|node| host.ledger.member(node.id));
        let paused = nodes.filter(|node| node.is_paused).count();
        let needed = job.spec.choice.map_or(quorum, |choice| choice.count.into());
        Some(match excluded.keys().collect::<Vec<_>>()[..] {
            [] | [Exclusion::NodesOnly] if able == 0 && job.spec.nodes_only => {
                Waiting::NoNodeThreads
            }
            [] if able == 0 => Waiting::NoThreads,
            _ => {
                let paused = (paused > 0).then_some((Exclusion::Paused, paused));
                let excluded = excluded.into_iter().chain(paused).collect();
                Waiting::TooFew(Shortfall { needed, able, excluded })
            }
        })
    }
}
