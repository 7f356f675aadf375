//! Turns what peers report into records, and new records into progress.

use std::sync::Arc;
use std::time::Duration;

use taskgrove_protocol::{
    AttemptId, Failure, Finished, Job, JobId, JobState, Key, Outcome, Path, PeerId, Progress,
    Record, Report, Row, Step, Tally,
};
use tracing::info;

use super::Master;
use super::leases::Lease;
use super::run::Run;
use super::tree::Overgrown;
use crate::node::Host;
use crate::time::QUEUED;

/// A result that may become a record.
pub(super) struct Candidate {
    pub step: Step,
    pub row: Option<Row>,
}

impl Master {
    /// Takes up the running jobs that are new to this master, whoever accepted them.
    pub(super) fn start_runs(&mut self, host: &mut Host) {
        let running = &host.ledger.totals().running;
        if running.len() == self.runs.len() {
            return;
        }
        let new: Vec<_> =
            running.iter().filter(|id| !self.runs.contains_key(id)).copied().collect();
        for id in new {
            let spec = host.ledger.job(id).and_then(|job| job.spec.clone());
            let spec = spec.expect("the ledger takes no running job without a specification");
            self.runs.insert(id, Run::new(host.now, id, spec, &host.ledger));
            self.finish_if_done(host, id);
        }
    }

    /// The ledger has news about `key`, from this master or from another node.
    pub fn on_record(&mut self, host: &mut Host, key: &Key) {
        match key {
            Key::Job(job) if !host.ledger.totals().running.contains(job) => {
                self.runs.remove(job);
                self.revoke_below(*job, &Path::root());
            }
            Key::Step(job, path) => {
                self.note_losers(host, *job, path);
                self.revoke_below(*job, path);
                if let Some(run) = self.runs.get_mut(job) {
                    run.tree.on_step(path, &host.ledger);
                }
                if path.turns().is_empty() {
                    self.finish_if_done(host, *job);
                }
            }
            _ => {}
        }
    }

    /// A peer that always loses never reports, so how long it tried is all that is known of it.
    fn note_losers(&mut self, host: &Host, job: JobId, top: &Path) {
        for lease in self.leases.on(job, top).filter(|lease| lease.cost.is_some()) {
            let ran = Some(host.now - lease.granted).filter(|&age| age > QUEUED);
            self.crew.entry(lease.peer).and_modify(|hand| hand.pace = hand.pace.max(ran));
        }
    }

    pub(super) fn record(&mut self, host: &mut Host, record: Record) {
        let key = record.key();
        if host.record(record) {
            self.on_record(host, &key);
        }
    }

    pub(super) fn on_report(&mut self, host: &mut Host, peer: PeerId, report: Report) {
        let Some(lease) = self.leases.take(report.attempt, peer) else { return };
        let Some(run) = self.runs.get_mut(&lease.job) else { return };
        if let (Some(cost), Some(hand)) = (lease.cost, self.crew.get_mut(&peer)) {
            hand.pace = Some(run.measure(peer, cost.time, report.took));
        }
        let merging = run.tree.merging(&lease.path, &host.ledger);
        let (progress, tally) = match (report.outcome, merging, lease.cost.is_some()) {
            (Outcome::Leaf, None, false) => return run.tree.on_divided(&lease.path, None),
            (Outcome::Split(split), None, false) => {
                return run.tree.on_divided(&lease.path, Some(split));
            }
            (Outcome::Output(output), None, true) => {
                run.output_bytes = run.output_bytes.max(output.size());
                (Progress::Done(output), Tally::one(peer))
            }
            (Outcome::Output(output), Some((_, tally)), _) => (Progress::Done(output), tally),
            (Outcome::Split(split), Some((round, tally)), _) if round < u32::MAX - 1 => {
                (Progress::Again { round: round + 1, split: Arc::new(split) }, tally)
            }
            (Outcome::Failed(message), ..) => {
                return self.fail(host, lease.job, lease.path, peer, message);
            }
            _ => {
                let message = "the function returned what it may not".to_owned();
                return self.fail(host, lease.job, lease.path, peer, message);
            }
        };
        let row = row(run, &lease, &progress, report.took);
        let age = run.elapsed(host.now);
        let step = Step { job: lease.job, path: lease.path, progress, tally, age };
        self.accept_when_safe(host, Candidate { step, row });
    }

    pub(super) fn accept(&mut self, host: &mut Host, Candidate { step, row }: Candidate) {
        if let Some(row) = row {
            host.record(Record::Row(row));
        }
        self.record(host, Record::Step(step));
    }

    /// A worker gives tasks back when our estimate was far off, so it gets one at a time again.
    pub(super) fn on_returned(&mut self, peer: PeerId, attempts: Vec<AttemptId>) {
        for attempt in attempts {
            let Some(lease) = self.leases.take(attempt, peer) else { continue };
            if let (Some(run), Some(cost)) = (self.runs.get_mut(&lease.job), lease.cost) {
                run.paces.remove(&peer);
                run.served = run.served.saturating_sub(cost.time);
            }
            self.requeue(lease.job, lease.path);
        }
    }

    /// An attempt came to nothing. Its task needs another, unless a timely one is under way.
    pub(super) fn requeue(&mut self, job: JobId, path: Path) {
        if self.leases.on(job, &path).all(|other| other.overdue)
            && let Some(run) = self.runs.get_mut(&job)
        {
            run.tree.put_back(path);
        }
    }

    /// Cancels the attempts at and below `top`, and returns their vertices.
    pub(super) fn revoke_below(&mut self, job: JobId, top: &Path) -> Vec<Path> {
        let revoke = |(attempt, lease): (AttemptId, Lease)| {
            if let Some(hand) = self.crew.get_mut(&lease.peer) {
                hand.revokes.push(attempt);
            }
            lease.path
        };
        self.leases.take_below(job, top).into_iter().map(revoke).collect()
    }

    fn finish_if_done(&mut self, host: &mut Host, job: JobId) {
        if let Some(run) = self.runs.get(&job)
            && let Some(step) = host.ledger.step(job, &Path::root())
            && let Progress::Done(output) = &step.progress
        {
            let (took, tally) = (run.elapsed(host.now), step.tally.clone());
            let finished = Finished { took, output: output.clone(), tally };
            self.end(host, job, JobState::Done(Box::new(finished)));
        }
    }

    pub(super) fn on_overgrown(&mut self, host: &mut Host, job: JobId, overgrown: Overgrown) {
        self.fail(host, job, overgrown.0, host.me, overgrown.1);
    }

    fn fail(&mut self, host: &mut Host, job: JobId, path: Path, peer: PeerId, message: String) {
        let input = self.runs.get(&job).and_then(|run| run.tree.input(&path)).cloned();
        self.end(host, job, JobState::Failed(Box::new(Failure { message, path, input, peer })));
    }

    pub(super) fn end(&mut self, host: &mut Host, id: JobId, state: JobState) {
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
        let job = Job { id, submitted_ms: job.submitted_ms, spec, state };
        self.record(host, Record::Job(job));
    }
}

fn row(run: &Run, lease: &Lease, progress: &Progress, took: Duration) -> Option<Row> {
    let Progress::Done(output) = progress else { return None };
    (run.spec.history && lease.cost.is_some()).then(|| Row {
        job: lease.job,
        path: lease.path.clone(),
        peer: lease.peer,
        took,
        output: output.clone(),
    })
}
