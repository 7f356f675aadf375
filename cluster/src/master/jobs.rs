//! Takes up jobs, grows their trees, and ends them.

use taskgrove_protocol::{Finished, Job, JobId, JobState, Key, Path, Record, TaskProgress};
use tracing::info;

use super::Master;
use super::run::ActiveJob;
use super::tree::Overgrown;
use crate::node::Host;

impl Master {
    /// Takes up the running jobs that are new to this master, whoever accepted them.
    pub(super) fn start_runs(&mut self, host: &mut Host) {
        let running = &host.ledger.totals().running;
        if running.len() == self.jobs.len() {
            return;
        }
        let new = running.iter().filter(|id| !self.jobs.contains_key(id));
        let mut new: Vec<_> = new.map(|&id| (host.ledger.learned(&Key::Job(id)), id)).collect();
        new.sort_by_key(|&(learned, id)| {
            (learned, host.ledger.job(id).map(|job| job.submitted_ms))
        });
        for (_, id) in new {
            let spec = host.ledger.job(id).and_then(|job| job.spec.clone());
            let spec = spec.expect("the ledger takes no running job without a specification");
            self.taken_up += 1;
            self.jobs.insert(id, ActiveJob::new(host.now, id, spec, self.taken_up, &host.ledger));
            self.are_rosters_stale = true;
            self.finish_if_done(host, id);
        }
    }

    /// Expands each tree, and has our own worker divide and merge.
    pub(super) fn grow_trees(&mut self, host: &mut Host) {
        let able = self.jobs.iter().filter(|(_, run)| run.missing.is_none());
        for job in able.map(|(&job, _)| job).collect::<Vec<_>>() {
            match self.grow_tree(host, job) {
                Err(overgrown) => self.on_overgrown(host, job, overgrown),
                // Only failed calls leave a job with nothing to do.
                Ok(()) if self.jobs[&job].tree.is_idle() => self.fail(host, job),
                Ok(()) => {}
            }
        }
    }

    fn grow_tree(&mut self, host: &Host, job: JobId) -> Result<(), Overgrown> {
        while let Some(run) = self.jobs.get_mut(&job) {
            run.tree.expand(&host.ledger)?;
            let Some(path) = run.tree.poll_call()? else { break };
            self.grant_own_call(host, job, path);
        }
        Ok(())
    }

    pub(super) fn finish_if_done(&mut self, host: &mut Host, job: JobId) {
        if let Some(run) = self.jobs.get(&job)
            && let Some(result) = host.ledger.result(job, &Path::root())
            && let TaskProgress::Done(output) = &result.progress
        {
            let (took, tally) = (run.elapsed(host.now), result.tally.clone());
            let (provenance, accounts) = (result.provenance.clone(), run.stopwatch.accounts());
            let finished = Finished { took, output: output.clone(), tally, provenance, accounts };
            self.end(host, job, JobState::Done(Box::new(finished)));
        }
    }

    pub(super) fn end(&mut self, host: &mut Host, id: JobId, state: JobState) {
        self.charge_unfinished(host, id, &Path::root());
        if let Some(run) = self.jobs.get_mut(&id) {
            run.keep_timeline(host);
        }
        let Some(job) = host.ledger.job(id) else { return };
        let verb = match state {
            JobState::Running => unreachable!("running is no end"),
            JobState::Failed(_) => "failed",
            JobState::Cancelled => "was cancelled",
            JobState::Done(_) => "is done",
            JobState::Deleted => "was deleted",
        };
        info!("job {id} {verb}");
        let spec = job.spec.clone().filter(|_| state != JobState::Deleted);
        let spent = self.jobs.get(&id).map_or(job.spent, |run| run.spent);
        let job = Job { spec, state, spent, ..job.clone() };
        self.record(host, Record::Job(job));
    }
}
