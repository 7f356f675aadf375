//! Turns what peers report of their attempts into results.

use std::sync::Arc;
use std::time::Duration;

use taskgrove_protocol::api::RulingChange;
use taskgrove_protocol::limits::LOG_CAP_BYTES;
use taskgrove_protocol::{
    AttemptId, Body, CallKind, CallRecord, JobId, Note, Outcome, Path, Payload, PeerId, Record,
    Report, Spec, Split, TaskProgress,
};
use tracing::warn;

use super::Master;
use super::parts::blobs::NewResult;
use super::parts::leases::Lease;
use super::parts::verifier::{Accepted, Context, Decision, LeafResult};
use crate::host::Host;

impl Master {
    pub(super) fn on_report(&mut self, host: &mut Host, peer: PeerId, report: Report) {
        let Some(lease) = self.leases.take(report.attempt, peer) else {
            let unknown = self.adoptions.on_report(peer, report);
            return unknown.into_iter().for_each(|it| self.on_exam_report(host, peer, it));
        };
        self.acknowledge_later(&lease, &report);
        self.blobs.on_named(lease.job, report.outcome.blobs());
        let spec = &self.jobs[lease.job].spec;
        let (is_row, is_streamed) = (!spec.is_pure(), spec.is_session());
        let call = self.jobs[lease.job].tree.kind(&lease.path);
        self.measure(host, &lease, call, &report);
        if let Some(width) = self.jobs[lease.job].tree.fused_width(&lease.path) {
            return self.on_fused(host, lease, report, width);
        }
        self.remember_volunteer(host, peer);
        let (Report { attempt, outcome, took, mut log, .. }, Lease { job, path, cost, .. }) =
            (report, lease);
        log.truncate(log.floor_char_boundary(2 * LOG_CAP_BYTES as usize));
        let record = CallRecord { job, path, call, peer, took, output: None, log };
        match (call, outcome) {
            (CallKind::Compute, Outcome::FailedRow(output, reason)) if !is_row => {
                self.on_pure_row_failed(host, record, output, reason)
            }
            (CallKind::Compute, Outcome::FailedRow(output, _)) if cost.is_none() => {
                self.on_computed(host, record, output, true)
            }
            (_, Outcome::FailedRow(output, _)) if is_streamed => {
                self.on_call_failed(host, (attempt, record), output)
            }
            (_, Outcome::Unfit(output, reason)) if is_streamed => {
                self.on_unfit(host, record, Some(output), reason)
            }
            (_, Outcome::Exhausted(reason)) if is_streamed && cost.is_some() => {
                self.on_unfit(host, record, None, reason)
            }
            (CallKind::Compute, outcome) if cost.is_none() && !is_row => {
                self.on_validated(&record, outcome)
            }
            (CallKind::Compute, Outcome::Output(output)) => {
                if is_row {
                    self.on_row_completed(host, &record);
                }
                self.on_computed(host, record, output, false)
            }
            (CallKind::Compute, Outcome::FailedRow(output, reason)) => {
                self.on_row_failed(host, (attempt, record), Some(output), reason)
            }
            (CallKind::Compute, Outcome::Exhausted(reason)) if is_row && cost.is_some() => {
                self.on_row_failed(host, (attempt, record), None, reason)
            }
            (CallKind::Compute, mishap)
                if !is_row && self.try_elsewhere(host, &record, &mishap) => {}
            (_, Outcome::Exhausted(message) | Outcome::Failed(message)) => {
                self.on_failure(host, record, message)
            }
            (_, outcome) => self.on_divided_or_merged(host, record, outcome),
        }
    }

    /// Learns from how long an attempt took, and charges its job for that.
    fn measure(&mut self, host: &mut Host, lease: &Lease, call: CallKind, report: &Report) {
        let job = &mut self.jobs[lease.job];
        let billed = job.stopwatch.on_report(host.now, job.elapsed(host.now), lease, call, report);
        if job.stopwatch.is_stretch_full() {
            job.keep_timeline(host);
        }
        let Some(cost) = lease.cost else { return };
        if job.estimates.on_master().is_none() {
            job.plan.reconsider();
        }
        let slowness = self.workers[lease.peer].qualification.slowness();
        let each = report.took / job.tree.fused_width(&lease.path).unwrap_or(1);
        let pace = job.estimates.on_computed(lease.peer, slowness, each);
        self.workers.on_reported(host.now, lease.peer, pace);
        self.ready.correct(lease.job, cost.time, job.core_time(report.took));
        self.has_ended_tasks = true;
        self.charge(host, lease.job, lease.peer, billed);
    }

    pub(super) fn on_computed(
        &mut self,
        host: &mut Host,
        record: CallRecord,
        output: Payload,
        is_failed_row: bool,
    ) {
        let CallRecord { job: id, path, peer, took, log, .. } = record;
        let node_time = (!self.workers.is_volunteer(peer)).then_some(took);
        let job = &mut self.jobs[id];
        job.estimates.on_result(output.size() + log.len(), node_time);
        let cx = Context::new(job, &self.rosters, &self.workers);
        let result = LeafResult { peer, output, is_failed_row, took, log };
        match self.verifier.on_result((host, &mut self.ratings), cx, &path, result) {
            Some(accepted) => self.on_verified(host, id, path, accepted),
            None => self.await_decision(id, &path),
        }
    }

    fn on_validated(&mut self, record: &CallRecord, outcome: Outcome) {
        let job = &mut self.jobs[record.job];
        job.estimates.on_validated(record.took);
        self.verifier.on_validated(job, &record.path, outcome);
    }

    /// Does what the verifier decides about each of a job's tasks that has changed.
    pub(super) fn carry_out_decisions(&mut self, host: &mut Host, id: JobId) {
        while let Some(job) = self.jobs.get(id).filter(|job| job.missing.is_none())
            && let cx = Context::new(job, &self.rosters, &self.workers)
            && let Some((path, decision)) = self.verifier.poll_decision(host, &mut self.ratings, cx)
        {
            match decision {
                Decision::Validate if self.leases.on(id, &path).all(|it| it.cost.is_some()) => {
                    self.grant_own_call(host, id, path);
                }
                Decision::Validate | Decision::Undecided => self.update_state(id, &path),
                Decision::Accept(accepted) => self.on_verified(host, id, path, *accepted),
                Decision::Nondeterministic(nodes) => {
                    self.on_nondeterministic(host, id, path, nodes)
                }
            }
            self.update_rosters(host);
        }
    }

    fn on_verified(&mut self, host: &mut Host, id: JobId, path: Path, accepted: Accepted) {
        let Accepted {
            result: LeafResult { peer, output, took, log, is_failed_row },
            tally,
            provenance,
            liars,
        } = accepted;
        let job = &self.jobs[id];
        for (volunteer, _) in tally.iter().filter(|&(peer, _)| self.workers.is_volunteer(peer)) {
            self.scores.add(volunteer, id, &job.spec.title, job.estimates.worth());
        }
        let is_exact = job.spec.leaf_body.as_ref().is_none_or(Body::is_exact);
        let kept = job.spec.history.then(|| output.clone());
        let result =
            job.result(host, path.clone(), TaskProgress::Done(output), (tally, provenance));
        let call =
            CallRecord { job: id, path, call: CallKind::Compute, peer, took, output: kept, log };
        self.accept_when_safe(host, NewResult { result, call: worth_keeping(call) });
        if !is_exact && !liars.is_empty() {
            warn!(
                "a browser's engine disagrees with the nodes in job {id}, so nodes compute all of it"
            );
            return self.invalidate(host, id, |it| it.doubted = vec![Path::root()]);
        }
        // A row that is out of time or stack on the nodes may not have been so on a volunteer.
        for liar in liars.into_iter().filter(|_| !is_failed_row) {
            warn!(
                "{:?} gave a wrong result in job {id}, and is barred",
                self.workers.name(host, liar)
            );
            self.change_ruling(host, liar, RulingChange::Bar);
        }
    }

    fn on_nondeterministic(&mut self, host: &mut Host, job: JobId, path: Path, nodes: Vec<PeerId>) {
        let names: Vec<_> = nodes.into_iter().map(|node| host.ledger.name(node)).collect();
        let message = format!(
            "the prototype is nondeterministic: this input gave different outputs on {}; do the bits of a NaN reach its output?",
            names.join(", ")
        );
        let (call, took, log) = (CallKind::Compute, Duration::ZERO, String::new());
        self.on_failure(
            host,
            CallRecord { job, path, call, peer: host.me, took, output: None, log },
            message,
        );
    }

    fn on_divided_or_merged(&mut self, host: &mut Host, record: CallRecord, outcome: Outcome) {
        let job = &self.jobs[record.job];
        let progress = match (record.call, outcome) {
            (_, Outcome::Split(split)) if !stays_within(&job.spec, &split) => {
                let message = "a child may only be given one of its job's prototypes";
                return self.on_failure(host, record, message.to_owned());
            }
            (CallKind::Divide, Outcome::Leaf) => return self.on_divided(host, record, None),
            (CallKind::Divide, Outcome::Split(split)) => {
                return self.on_divided(host, record, Some(split));
            }
            (CallKind::Merge(_), Outcome::Output(output)) => TaskProgress::Done(output),
            (CallKind::Merge(round), Outcome::Split(split)) if round < u32::MAX => {
                TaskProgress::Again { round: round + 1, split: Arc::new(split) }
            }
            (call, _) => {
                return self.on_failure(host, record, format!("{call} may not give that reply"));
            }
        };
        let sources = job.tree.tally(&record.path, &host.ledger);
        let result = job.result(host, record.path.clone(), progress, sources);
        self.accept_when_safe(host, NewResult { result, call: worth_keeping(record) });
    }

    /// A division is no record, since the next master can make it again.
    fn on_divided(&mut self, host: &mut Host, record: CallRecord, split: Option<Split>) {
        let (id, path) = (record.job, &record.path);
        match split {
            Some(split) if self.should_fuse(host, id, path, &split) => {
                self.jobs[id].tree.fuse(path, split)
            }
            split => self.jobs[id].tree.on_divided(path, split, &host.ledger),
        }
        if let Some(record) = worth_keeping(record) {
            host.record(Record::Call(record));
        }
    }

    /// Of several attempts at a task only the latest is heard, so that checkpoints do not go back.
    pub(super) fn on_note(&mut self, host: &mut Host, peer: PeerId, note: Note) {
        let Some(lease) = self.leases.held(note.attempt, peer).filter(|it| it.cost.is_some())
        else {
            return;
        };
        // A fused task's notes are of one of its leaves.
        if self.leases.on(lease.job, &lease.path).any(|other| other.granted > lease.granted)
            || !self.jobs[lease.job].tree.is_leaf(&lease.path)
        {
            return;
        }
        let (job, path) = (&mut self.jobs[lease.job], lease.path.clone());
        if let Some(percent) = note.percent {
            job.tree.on_progress(&path, percent);
        }
        let owner = (self.workers.is_volunteer(peer) || job.replicas() > 1).then_some(peer);
        let earlier = host.ledger.result(job.id, &path).map(|result| &result.progress);
        // A checkpoint that anyone may use is not given up for one that only its owner may.
        let is_kept =
            owner.is_none() || !matches!(earlier, Some(TaskProgress::Saved { owner: None, .. }));
        if let Some(checkpoint) = note.checkpoint.filter(|saved| is_kept && saved.check().is_ok()) {
            let serial = earlier.map_or(0, |progress| progress.rank().1).saturating_add(1);
            let progress = TaskProgress::Saved { serial, checkpoint, owner };
            let result = job.result(host, path, progress, Default::default());
            self.accept_when_safe(host, NewResult { result, call: None });
        }
    }

    /// A worker gives tasks back when our estimate was far off, so it gets one at a time again.
    pub(super) fn on_returned(&mut self, host: &mut Host, peer: PeerId, attempt: AttemptId) {
        self.adoptions.on_returned(peer, attempt);
        if self.exams.has(attempt) {
            self.exams.cancel(&mut self.workers, peer);
        }
        let Some(lease) = self.leases.take(attempt, peer) else { return };
        if let Some(cost) = lease.cost {
            self.jobs[lease.job].estimates.forget_pace(peer);
            self.ready.correct(lease.job, cost.time, Duration::ZERO);
        }
        self.record_attempts(host, lease.job, &lease.path, |it| it.running_on = None);
        self.requeue(lease.job, &lease.path);
    }
}

/// Whoever submitted the job has checked its modules, and no others. Where the root's code stands
/// for programs, a stage that could name it would have left the sandbox.
fn stays_within(spec: &Spec, split: &Split) -> bool {
    let mut named = split.children.iter().flat_map(|child| &child.prototype);
    named.all(|prototype| match *prototype == spec.prototype {
        true => spec.leaf_body.is_none(),
        false => spec.stages.contains(prototype),
    })
}

fn worth_keeping(record: CallRecord) -> Option<CallRecord> {
    (record.output.is_some() || !record.log.is_empty()).then_some(record)
}
