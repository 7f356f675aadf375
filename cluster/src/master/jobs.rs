//! Starts jobs, acts on what has changed in them, and ends them.

use std::collections::BTreeSet;

use taskgrove_protocol::limits::PART_BLOBS;
use taskgrove_protocol::{
    CallKind, Finished, Job, JobId, JobState, Part, Path, Payload, Record, TaskProgress, TaskResult,
};
use tracing::info;

use super::Master;
use super::parts::jobs::{ActiveJob, Backlog, Overgrown, Session};
use super::parts::ready::QueueId;
use super::parts::requests::Awaited;
use super::parts::rosters::RosterChange;
use super::parts::verifier::SMALL_ROSTER;
use crate::Instant;
use crate::host::Host;

impl Master {
    /// Takes up the running jobs that are new to this master, whoever accepted them.
    pub(super) fn start_jobs(&mut self, host: &mut Host) {
        for id in self.jobs.take_arrived(&host.ledger) {
            let Some(record @ Job { spec: Some(spec), .. }) = host.ledger.job(id) else { continue };
            let roster = self.rosters.join(id, spec, record.invalidations.caught);
            let mut job = ActiveJob::new(host.now, record, roster, &host.ledger);
            job.session = spec
                .is_session()
                .then(|| Session::new(host.rng.u64(1..), host.ledger.members().count()));
            self.jobs.insert(job);
            self.ready.insert(id, spec);
            host.ledger.results(id, &Path::root()).for_each(|it| self.verifier.on_accepted(it));
            self.on_freed(host, id);
            self.finish_if_done(host, id);
        }
    }

    /// Takes up the jobs that earlier masters were running.
    pub(super) fn inherit_jobs(&mut self, host: &mut Host) {
        self.start_jobs(host);
        let has_heard_all = self.has_heard_all_nodes(host);
        for id in self.jobs.iter().map(|job| job.id).collect::<Vec<_>>() {
            let job = &mut self.jobs[id];
            (job.is_inherited, job.awaits_nodes) = (true, !has_heard_all && !job.spec.is_pure());
        }
    }

    /// Brings every job that has changed up to date: its verdicts, its tree, its plan and its queues.
    pub(super) fn update_jobs(&mut self, host: &mut Host) {
        let mut changed = BTreeSet::new();
        while let Some(id) = self.next_changed_job(host) {
            self.carry_out_decisions(host, id);
            self.grow_tree(host, id);
            self.jobs.mark_clean(id);
            // These two leave the job dirty if they change it.
            self.adopt_attempts(host, id);
            self.decide_failed_rows(host, id);
            changed.insert((self.ready.seniority(id), id));
        }
        // The oldest job has the first pick of the peers.
        for (_, id) in changed {
            let Some(job) = self.jobs.get_mut(id) else { continue };
            job.ready_since =
                job.tree.ready().has_leaves().then(|| job.ready_since.unwrap_or(host.now));
            self.plan(host, id);
            self.enqueue(host.now, id);
            self.jobs.set_alarm(id, self.jobs[id].next_change(host.now));
            self.jobs.mark_clean(id);
        }
    }

    fn next_changed_job(&mut self, host: &Host) -> Option<JobId> {
        self.update_rosters(host);
        while let Some(id) = self.verifier.poll_changed() {
            self.jobs.mark_dirty(id);
        }
        self.jobs.first_dirty(host.now)
    }

    /// One volunteer more or less in a large roster changes only the plans that booked it.
    pub(super) fn update_rosters(&mut self, host: &Host) {
        let changes = self.workers.take_changes();
        let booked = changes.volunteers.iter().flat_map(|&peer| self.ready.booked_for(peer));
        booked.for_each(|job| self.jobs.mark_dirty(job));
        for (id, change) in self.rosters.update(host, &self.workers, changes) {
            let roster = &self.rosters[id];
            for job in self.verifier.jobs().into_iter().filter(|&job| self.jobs[job].roster == id) {
                self.verifier.on_roster_changed(job, change, roster.able().len());
            }
            if change == RosterChange::Any {
                roster.jobs().for_each(|job| self.jobs[job].plan.reconsider());
                self.workers.mark_all_dirty();
            } else if roster.able().len() <= SMALL_ROSTER {
                roster.jobs().for_each(|job| self.jobs.mark_dirty(job));
            }
        }
    }

    /// Expands a job's tree, and has our own worker divide and merge.
    fn grow_tree(&mut self, host: &mut Host, id: JobId) {
        while let Some(job) = self.jobs.get_mut(id).filter(|job| job.missing.is_none()) {
            match job.tree.expand(&host.ledger).and_then(|()| job.tree.next_call()) {
                Ok(Some(path))
                    if job.spec.is_in_parts
                        && path == Path::root()
                        && job.tree.kind(&path) != CallKind::Divide =>
                {
                    self.finish_in_parts(host, id)
                }
                Ok(Some(path)) => self.grant_own_call(host, id, path),
                // Only failed calls leave a job with nothing to do.
                Ok(None) if job.tree.is_idle() => return self.fail(host, id),
                Ok(None) => return,
                Err(overgrown) => self.on_overgrown(host, id, overgrown),
            }
        }
    }

    /// Puts a job in the ready queues that it has tasks for.
    pub(super) fn enqueue(&mut self, now: Instant, id: JobId) {
        let job = &self.jobs[id];
        self.ready.update(id, job.yields_to_older(now), Self::queues_for(job));
    }

    pub(super) fn queues_for(job: &ActiveJob) -> impl Iterator<Item = (QueueId, Backlog)> + Clone {
        let tasks = job.tree.ready();
        let common = [
            (!tasks.shared.is_empty() && job.plan.is_shared())
                .then_some(QueueId::Shared(job.roster)),
            (!tasks.checks.is_empty()).then_some(QueueId::Check(job.roster)),
            (!tasks.confirmations.is_empty()).then_some(QueueId::Confirm(job.roster)),
        ];
        let common = common.into_iter().flatten().map(|queue| (queue, Backlog::default()));
        let booked = job.backlogs().map(|(peer, backlog)| (QueueId::Booked(peer), backlog));
        common.chain(booked).filter(|_| job.missing.is_none() && !job.awaits_nodes)
    }

    pub(super) fn finish_if_done(&mut self, host: &mut Host, id: JobId) {
        if let Some(job) = self.jobs.get(id)
            && let Some(result) = host.ledger.result(id, &Path::root())
            && let TaskProgress::Done(output) = &result.progress
        {
            let (took, tally) = (job.elapsed(host.now), result.tally.clone());
            let (provenance, accounts) = (result.provenance.clone(), job.stopwatch.accounts());
            let finished = Finished {
                took,
                output: output.clone(),
                tally,
                provenance,
                accounts,
                parts: Vec::new(),
            };
            self.end(host, id, JobState::Done(Box::new(finished)));
        }
    }

    /// Ends a job whose root has all its children's outputs, and is not to merge them.
    fn finish_in_parts(&mut self, host: &mut Host, id: JobId) {
        let (job, root) = (&self.jobs[id], Path::root());
        let part = |result: &TaskResult| match &result.progress {
            TaskProgress::Done(output) if result.path.edges().len() == 1 => {
                Some(Part { output: output.clone(), failed_rows: result.provenance.failed_rows })
            }
            _ => None,
        };
        let parts: Vec<_> = host.ledger.results(id, &root).filter_map(part).collect();
        let blobs = || parts.iter().flat_map(|part| &part.output.blobs).copied();
        if let Some(lost) = blobs().find(|&blob| self.blobs.copies(blob) == 0) {
            return self.wait_for_blob(host, id, lost);
        }
        if parts.iter().map(|part| part.output.named_blobs().len()).sum::<usize>() > PART_BLOBS {
            let message = format!(
                "every row has run, but over {PART_BLOBS} have left large files or output, which is more than a finished job can keep"
            );
            return self.on_overgrown(host, id, Overgrown(root, CallKind::Merge(0), message));
        }
        let ((tally, provenance), accounts) =
            (job.tree.tally(&root, &host.ledger), job.stopwatch.accounts());
        let (took, output) = (job.elapsed(host.now), Payload::default());
        let finished = Finished { took, output, tally, provenance, accounts, parts };
        self.end(host, id, JobState::Done(Box::new(finished)));
    }

    pub(super) fn end(&mut self, host: &mut Host, id: JobId, state: JobState) {
        if state == JobState::Cancelled {
            self.accept_held_failures(host, id);
        }
        self.charge_unfinished(host, id, &Path::root());
        self.free_all_calls(host, id);
        if let Some(job) = self.jobs.get_mut(id) {
            job.keep_timeline(host);
        }
        let Some(record) = host.ledger.job(id) else { return };
        let verb = match state {
            JobState::Running => unreachable!("running is no end"),
            JobState::Failed(_) => "failed",
            JobState::Cancelled => "was cancelled",
            JobState::Done(_) => "is done",
            JobState::Deleted => "was deleted",
        };
        info!("job {id} {verb}");
        let spec = record.spec.clone().filter(|_| state != JobState::Deleted);
        let spent = self.jobs.get(id).map_or(record.spent, |job| job.spent);
        let record = Job { spec, state, spent, ..record.clone() };
        self.record(host, Record::Job(record));
    }

    /// The ledger says that a job is not running.
    pub(super) fn on_job_ended(&mut self, id: JobId) {
        self.requests.wake(Awaited::Job(id));
        let Some(job) = self.jobs.remove(id) else { return };
        self.ready.remove(id);
        self.verifier.remove(id);
        self.rosters.leave(id, job.roster);
        job.missing.into_iter().for_each(|(blob, _)| self.blobs.unblock(id, blob));
        self.revoke_below(id, &Path::root());
    }
}
