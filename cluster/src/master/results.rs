//! Turns what peers report into records, and new records into progress.

use std::sync::Arc;

use taskgrove_protocol::limits::LOG_CAP_BYTES;
use taskgrove_protocol::{
    CallKind, CallRecord, JobId, Key, Note, Outcome, Path, PeerId, Provenance, Record, Report,
    Spec, Split, Tally, TaskProgress, TaskResult,
};

use super::Master;
use super::run::ActiveJob;
use crate::node::Host;
use crate::time::QUEUED;

/// A result that may become a record.
pub(super) struct Candidate {
    pub result: TaskResult,
    pub row: Option<CallRecord>,
}

impl Candidate {
    pub fn new(result: TaskResult, row: CallRecord) -> Self {
        Self { result, row: Some(row).filter(is_worth_keeping) }
    }
}

impl Master {
    /// The ledger has news about `key`, from this master or from another node.
    pub fn on_record(&mut self, host: &mut Host, key: &Key) {
        match key {
            Key::Job(job) if !host.ledger.totals().running.contains(job) => {
                self.jobs.remove(job);
                self.revoke_below(*job, &Path::root());
            }
            Key::Job(job) => self.on_invalidations(host, *job),
            Key::Result(job, path) => self.on_accepted(host, *job, path),
            Key::Ruling(peer) => self.on_ruling(host, *peer),
            Key::Invitation(_) => self.on_invitation(host),
            Key::PeerRequirements => self.on_requirements(),
            _ => {}
        }
    }

    /// A result makes whatever is under way at and below its vertex needless.
    fn on_accepted(&mut self, host: &mut Host, job: JobId, path: &Path) {
        let result = host.ledger.result(job, path);
        let Some(result) =
            result.filter(|result| !matches!(result.progress, TaskProgress::Saved { .. }))
        else {
            return;
        };
        if self.leases.below(job, path).next().is_some() {
            self.note_losers(host, job, path);
            self.charge_unfinished(host, job, path);
            self.revoke_below(job, path);
        }
        if let Some(run) = self.jobs.get_mut(&job) {
            run.tree.on_accepted(result);
            run.polls.on_accepted(result);
        }
        if path.edges().is_empty() {
            self.finish_if_done(host, job);
        }
    }

    /// A peer that always loses never reports, so how long it tried is all that is known of it.
    fn note_losers(&mut self, host: &Host, job: JobId, top: &Path) {
        for lease in self.leases.on(job, top).filter(|lease| lease.cost.is_some()) {
            let ran = Some(host.now - lease.granted).filter(|&age| age > QUEUED);
            self.workers.entry(lease.peer).and_modify(|worker| worker.pace = worker.pace.max(ran));
        }
    }

    pub(super) fn record(&mut self, host: &mut Host, record: Record) {
        let key = record.key();
        if host.record(record) {
            self.on_record(host, &key);
        }
    }

    pub(super) fn on_report(&mut self, host: &mut Host, peer: PeerId, report: Report) {
        let Some(lease) = self.leases.take(report.attempt, peer) else {
            return self.on_answer(host, peer, report);
        };
        let Some(run) = self.jobs.get_mut(&lease.job) else { return };
        if let (Some(cost), Some(worker)) = (lease.cost, self.workers.get_mut(&peer)) {
            let pace = run.measure(peer, worker.qualification.slowness, cost.time, report.took);
            (worker.pace, worker.reported, worker.fetching) = (Some(pace), host.now, None);
        }
        let (call, age) = (run.tree.kind(&lease.path), run.elapsed(host.now));
        let billed = run.stopwatch.on_report(host.now, age, &lease, call, &report);
        if run.stopwatch.is_stretch_full() {
            run.keep_timeline(host);
        }
        if lease.cost.is_some() {
            self.has_ended_tasks = true;
            self.charge(host, lease.job, peer, billed);
        }
        let Report { outcome, took, mut log, .. } = report;
        log.truncate(log.floor_char_boundary(2 * LOG_CAP_BYTES as usize));
        let row = CallRecord {
            job: lease.job,
            path: lease.path.clone(),
            call,
            peer,
            took,
            output: None,
            log,
        };
        self.remember(host, peer);
        match (call, outcome) {
            (CallKind::Compute, outcome) if lease.cost.is_none() => {
                self.on_validated(&row, outcome);
            }
            (CallKind::Compute, Outcome::Output(output)) => {
                self.on_result(host, row, output, false)
            }
            (CallKind::Compute, Outcome::FailedRow(output)) => {
                self.on_result(host, row, output, true)
            }
            (CallKind::Compute, mishap) if self.try_elsewhere(host, &row, &mishap) => {}
            (_, Outcome::Exhausted(message) | Outcome::Failed(message)) => {
                self.on_failure(host, row, message)
            }
            (_, outcome) => self.on_planned(host, row, outcome),
        }
    }

    fn on_planned(&mut self, host: &mut Host, row: CallRecord, outcome: Outcome) {
        let Some(run) = self.jobs.get_mut(&row.job) else { return };
        let progress = match (row.call, outcome) {
            (_, Outcome::Split(split)) if !stays_within(&run.spec, &split) => {
                let message = "a child may only be given one of its job's prototypes";
                return self.on_failure(host, row, message.to_owned());
            }
            (CallKind::Divide, Outcome::Leaf) => return on_divided(host, run, row, None),
            (CallKind::Divide, Outcome::Split(split)) => {
                return on_divided(host, run, row, Some(split));
            }
            (CallKind::Merge(_), Outcome::Output(output)) => TaskProgress::Done(output),
            (CallKind::Merge(round), Outcome::Split(split)) if round < u32::MAX => {
                TaskProgress::Again { round: round + 1, split: Arc::new(split) }
            }
            (call, _) => {
                return self.on_failure(host, row, format!("{call} may not give that reply"));
            }
        };
        let (tally, provenance) = run.tree.tally(&row.path, &host.ledger);
        let result = run.result(host, row.path.clone(), progress, tally, provenance);
        self.accept_when_safe(host, Candidate::new(result, row));
    }

    /// Of several attempts at a task only the latest is heard, so that checkpoints do not go back.
    pub(super) fn on_note(&mut self, host: &mut Host, peer: PeerId, note: Note) {
        let Some(lease) = self.leases.held(note.attempt, peer).filter(|l| l.cost.is_some()) else {
            return;
        };
        let is_latest =
            self.leases.on(lease.job, &lease.path).all(|other| other.granted <= lease.granted);
        let (job, path, is_volunteer) = (lease.job, lease.path.clone(), self.is_volunteer(peer));
        let Some(run) = self.jobs.get_mut(&job).filter(|_| is_latest) else { return };
        if let Some(percent) = note.percent {
            run.tree.on_progress(&path, percent);
        }
        let owner = (is_volunteer || run.replicas() > 1).then_some(peer);
        let earlier = host.ledger.result(job, &path).map(|result| &result.progress);
        // A checkpoint that anyone may use is not given up for one that only its owner may.
        let is_kept =
            owner.is_none() || !matches!(earlier, Some(TaskProgress::Saved { owner: None, .. }));
        if let Some(checkpoint) = note.checkpoint.filter(|saved| is_kept && saved.check().is_ok()) {
            let serial = earlier.map_or(0, |progress| progress.rank().1).saturating_add(1);
            let progress = TaskProgress::Saved { serial, checkpoint, owner };
            let result = run.result(host, path, progress, Tally::default(), Provenance::default());
            self.accept_when_safe(host, Candidate { result, row: None });
        }
    }

    pub(super) fn accept(&mut self, host: &mut Host, Candidate { result, row }: Candidate) {
        if let Some(row) = row {
            host.record(Record::Call(row));
        }
        self.record(host, Record::Result(result));
    }
}

/// A division is no record, since the next master can make it again.
fn on_divided(host: &mut Host, run: &mut ActiveJob, row: CallRecord, split: Option<Split>) {
    run.tree.on_divided(&row.path, split);
    if is_worth_keeping(&row) {
        host.record(Record::Call(row));
    }
}

/// Whoever submitted the job has checked its modules, and no others.
fn stays_within(spec: &Spec, split: &Split) -> bool {
    let mut named = split.children.iter().flat_map(|child| &child.prototype);
    named.all(|prototype| spec.prototypes().any(|allowed| allowed == prototype))
}

fn is_worth_keeping(row: &CallRecord) -> bool {
    row.output.is_some() || !row.log.is_empty()
}
