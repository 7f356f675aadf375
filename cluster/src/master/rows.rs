//! Decides what becomes of an impure task that has failed, and keeps its job off broken nodes.

use std::collections::BTreeSet;

use taskgrove_protocol::limits::{EXHAUSTED_ATTEMPTS, REASON_BYTES};
use taskgrove_protocol::{
    AttemptId, Call, CallKind, CallRecord, Job, JobId, Path, Payload, PeerId, Record,
};
use tracing::warn;

use super::Master;
use super::parts::jobs::{ActiveJob, FailedRow, TaskState, Verdict};
use crate::host::Host;

impl Master {
    pub(super) fn on_row_completed(&mut self, host: &mut Host, call: &CallRecord) {
        let broken = self.jobs[call.job].failed_rows.on_completed(call.peer, &call.path);
        for (node, reason) in broken {
            self.avoid(host, call.job, node, reason);
        }
    }

    /// A row has failed with this `output`, or its node could not run it and gave none.
    pub(super) fn on_row_failed(
        &mut self,
        host: &mut Host,
        (attempt, call): (AttemptId, CallRecord),
        output: Option<Payload>,
        mut reason: String,
    ) {
        reason.truncate(reason.floor_char_boundary(REASON_BYTES));
        let (id, path, node) = (call.job, call.path.clone(), call.peer);
        // Across a partition a row may have two attempts, and the other may yet succeed.
        if let Some(other) = self.leases.on(id, &path).next().map(|lease| lease.peer) {
            let boot = self.workers[other].boot.unwrap_or_default();
            return self.record_attempts(host, id, &path, |it| it.running_on = Some((other, boot)));
        }
        let job = &mut self.jobs[id];
        let is_its_own_fault = job.failed_rows.on_failed(node, &path, reason.clone());
        let has_retry = job.attempts(&host.ledger, &path).retries < job.spec.retries;
        if let Some(output) = output.as_ref().filter(|_| job.first_failed_row.is_none()) {
            job.first_failed_row = Some((path.clone(), output.clone()));
        }
        match output {
            Some(_) if has_retry => self.run_again(host, id, &path, Some(attempt)),
            Some(output) if is_its_own_fault => {
                self.accept_failure(host, FailedRow { call, output, reason })
            }
            Some(output) => {
                job.tree.set_state(&path, TaskState::Verifying);
                job.failed_rows.hold(FailedRow { call, output, reason });
            }
            None if self.is_hopeless(&self.jobs[id], &path, is_its_own_fault) => {
                self.give_up(host, id, path, reason)
            }
            None => self.run_again(host, id, &path, None),
        }
    }

    /// A node has found that a pure row fails. It would do so anywhere, and so is not tried again.
    pub(super) fn on_pure_row_failed(
        &mut self,
        host: &mut Host,
        call: CallRecord,
        output: Payload,
        reason: String,
    ) {
        let job = &mut self.jobs[call.job];
        job.first_failed_row.get_or_insert_with(|| (call.path.clone(), output.clone()));
        match job.spec.needs_every_row {
            true => self.on_failure(host, call, reason),
            false => self.on_computed(host, call, output, true),
        }
    }

    /// Whether a row that nodes could not run is not worth giving to another.
    fn is_hopeless(&self, job: &ActiveJob, path: &Path, is_its_own_fault: bool) -> bool {
        let failed_on = job.failed_rows.failed_on(path);
        is_its_own_fault && failed_on.len() >= EXHAUSTED_ATTEMPTS
            || self.sound_nodes(job).all(|node| failed_on.contains(&node))
    }

    /// Takes a row from a node that has failed to fetch its files, if another node can have it.
    pub(super) fn move_starved_row(
        &mut self,
        host: &mut Host,
        id: JobId,
        path: &Path,
        node: PeerId,
    ) {
        let job = &self.jobs[id];
        let is_untried = |it: PeerId| it != node && !job.failed_rows.failed_on(path).contains(&it);
        if self.sound_nodes(job).any(is_untried) {
            let reason = "it cannot fetch or store the row's files".to_owned();
            self.jobs[id].failed_rows.on_failed(node, path, reason);
            self.revoke_below(id, path);
            self.run_again(host, id, path, None);
        }
    }

    /// Acts on the failures that need be held no longer.
    pub(super) fn decide_failed_rows(&mut self, host: &mut Host, id: JobId) {
        let is_due = |job: &&ActiveJob| {
            job.failed_rows.held().next().is_some() && !job.awaits_silent_nodes()
        };
        let Some(job) = self.jobs.get(id).filter(is_due) else { return };
        let able: BTreeSet<_> = self.sound_nodes(job).collect();
        let busy: BTreeSet<_> = self.leases.on(id, &Path::root()).map(|it| it.peer).collect();
        let (was_dirty, job) = (self.jobs.is_dirty(id), &mut self.jobs[id]);
        let verdicts =
            job.failed_rows.decide(&able, |it| busy.contains(&it), job.tree.has_unstarted());
        if verdicts.is_empty() && !was_dirty {
            self.jobs.mark_clean(id);
        }
        for verdict in verdicts {
            match verdict {
                Verdict::Accept(row) if self.is_held(&row) => self.accept_failure(host, row),
                Verdict::TryElsewhere(row) if self.is_held(&row) => {
                    self.run_again(host, id, &row.call.path, None)
                }
                _ => {}
            }
        }
    }

    /// A sweep that ends early still shows the rows that have failed.
    pub(super) fn accept_held_failures(&mut self, host: &mut Host, id: JobId) {
        let sweep = self.jobs.get_mut(id).filter(|job| !job.spec.needs_every_row);
        for row in sweep.map(|job| job.failed_rows.take_held()).unwrap_or_default() {
            if self.is_held(&row) {
                self.accept_failure(host, row);
            }
        }
    }

    /// Whether nothing else has become of a row since its failure was held.
    fn is_held(&self, FailedRow { call, .. }: &FailedRow) -> bool {
        self.jobs.get(call.job).and_then(|job| job.tree.state(&call.path))
            == Some(TaskState::Verifying)
    }

    fn accept_failure(&mut self, host: &mut Host, FailedRow { call, output, reason }: FailedRow) {
        self.jobs[call.job].failed_rows.forget(&call.path);
        if self.jobs[call.job].spec.needs_every_row {
            self.record_attempts(host, call.job, &call.path, |it| it.running_on = None);
            return self.on_failure(host, call, reason);
        }
        self.on_computed(host, call, output, true);
    }

    /// Makes a row ready again. That uses one of its retries, if it follows the attempt that is `retried`.
    pub(super) fn run_again(
        &mut self,
        host: &mut Host,
        id: JobId,
        path: &Path,
        retried: Option<AttemptId>,
    ) {
        self.record_attempts(host, id, path, |it| {
            it.running_on = None;
            if retried.is_some() {
                (it.retries, it.retried) = (it.retries + 1, retried);
            }
        });
        self.requeue(id, path);
    }

    /// Has our own worker put the `reason` in the form of a failed row.
    pub(super) fn give_up(&mut self, host: &mut Host, id: JobId, path: Path, reason: String) {
        if self.jobs[id].spec.needs_every_row {
            let (call, peer, (took, output, log)) =
                (CallKind::Compute, host.me, Default::default());
            let call = CallRecord { job: id, path, call, peer, took, output, log };
            return self
                .accept_failure(host, FailedRow { call, output: Payload::default(), reason });
        }
        self.jobs[id].failed_rows.forget(&path);
        self.grant_call(host, id, path, Call::GiveUp(reason.into_bytes().into()));
    }

    fn avoid(&mut self, host: &mut Host, id: JobId, node: PeerId, reason: String) {
        let is_news = |job: &&Job| job.avoided.iter().all(|it| it.0 != node);
        let Some(mut record) = host.ledger.job(id).filter(is_news).cloned() else { return };
        warn!(
            "job {id} keeps off {:?}, which fails rows that others complete: {reason:?}",
            host.ledger.name(node)
        );
        record.avoided.push((node, reason));
        self.record(host, Record::Job(record));
    }

    /// The nodes that meet a job's needs, and that it does not keep off.
    pub(super) fn sound_nodes(&self, job: &ActiveJob) -> impl Iterator<Item = PeerId> {
        self.rosters[job.roster].able().iter().copied().filter(|node| !job.avoided.contains(node))
    }

    /// Whether a job keeps off `node`, for good or until a doubt is settled.
    pub(super) fn keeps_off(&self, job: &ActiveJob, node: PeerId) -> bool {
        let others_may_do_better = || {
            job.awaits_silent_nodes()
                || self.sound_nodes(job).any(|it| job.failed_rows.streak(it) == 0)
        };
        job.avoided.contains(&node)
            || job.failed_rows.has_failed_too_many(node) && others_may_do_better()
    }

    /// A task that has failed on a node goes back there only if no other will have it.
    pub(super) fn is_for_others(&self, job: &ActiveJob, path: &Path, node: PeerId) -> bool {
        let failed_on = job.failed_rows.failed_on(path);
        self.is_for_fitter(job, path, node)
            || failed_on.contains(&node)
                && self
                    .sound_nodes(job)
                    .any(|it| !failed_on.contains(&it) && !self.keeps_off(job, it))
    }
}
