//! Moves tasks between their states, as attempts begin and end.

use taskgrove_protocol::{
    Batch, Body, Call, JobId, Path, Payload, PeerId, Task, TaskProgress, abi,
};

use super::Master;
use super::parts::jobs::{Queue, TaskState};
use super::parts::leases::{Cost, Lease};
use super::parts::verifier::Wanted;
use crate::host::Host;

impl Master {
    /// Has `peer` compute a leaf or a fused task. For a volunteer the latter is only taken apart.
    pub(super) fn grant_task(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        id: JobId,
        path: Path,
        cost: Cost,
    ) {
        if self.workers.is_volunteer(peer) && self.jobs[id].tree.fused_width(&path).is_some() {
            self.unfuse(id, &path);
        } else {
            self.on_starting(host, peer, id, &path, cost);
            let call = self.call(host, id, &path, true);
            self.grant(host, self.lease(host, peer, id, path, Some(cost)), call);
        }
        self.enqueue(host.now, id);
    }

    /// `peer` is about to hold an attempt at a leaf, whether that is granted or adopted.
    pub(super) fn on_starting(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        id: JobId,
        path: &Path,
        cost: Cost,
    ) {
        let job = &mut self.jobs[id];
        job.has_started = true;
        job.stopwatch.on_attempts(peer, job.tree.fused_width(path).unwrap_or(1));
        self.verifier.on_granting(host, job, path);
        self.ready.charge(id, cost.time);
        // Waiting for the disk would slow every quick row, so a lone node does so only after a restart.
        let is_worth_waiting = job.is_inherited || !self.replicas.standbys().is_empty();
        let is_own_row = peer == host.me && !job.spec.is_pure();
        let boot = self.workers[peer].boot.unwrap_or_default();
        self.record_attempts(host, id, path, |it| it.running_on = Some((peer, boot)));
        if is_own_row && is_worth_waiting {
            self.own_start = host.ledger.head();
        }
    }

    /// Has our own worker divide, merge or validate, which takes none of its credit.
    pub(super) fn grant_own_call(&mut self, host: &Host, id: JobId, path: Path) {
        let call = self.call(host, id, &path, false);
        self.grant(host, self.lease(host, host.me, id, path, None), call);
    }

    /// Has our own worker make another `call` for a leaf than the one that computes it.
    pub(super) fn grant_call(&mut self, host: &Host, id: JobId, path: Path, call: Call) {
        let (body, _) = self.call(host, id, &path, true);
        self.grant(host, self.lease(host, host.me, id, path, None), (body, call));
    }

    pub(super) fn lease(
        &self,
        host: &Host,
        peer: PeerId,
        id: JobId,
        path: Path,
        cost: Option<Cost>,
    ) -> Lease {
        let job = &self.jobs[id];
        let ready = cost.and(job.ready_since).unwrap_or(host.now).max(self.workers[peer].since);
        let is_batched = job.spec.scheduling.batch != Batch::Auto;
        Lease { job: id, path, peer, ready, granted: host.now, cost, overdue: false, is_batched }
    }

    fn grant(&mut self, host: &Host, lease: Lease, (body, call): (Body, Call)) {
        let Lease { job: id, peer, is_batched, .. } = lease;
        let (job, path) = (&self.jobs[id], lease.path.clone());
        let task = Task {
            attempt: self.leases.grant(lease),
            job: id,
            salt: job.spec.seed.map_or(0, |seed| abi::salt(seed, &path, job.tree.kind(&path))),
            limits: job.spec.limits,
            resources: job.spec.resources,
            is_alone: job.attempts(&host.ledger, &path).is_suspect,
            checkpoint: self.checkpoint(host, id, &path, peer).filter(|_| call.is_compute()),
            is_part: job.spec.is_in_parts && path.edges().len() == 1,
            is_batched,
            path,
            body,
            call,
        };
        self.mark_leased(id, &task.path);
        self.workers.send_task(peer, task);
    }

    pub(super) fn mark_leased(&mut self, id: JobId, path: &Path) {
        if self.verifier.is_verifying(id, path) {
            self.jobs[id].tree.unbook(path);
            self.update_state(id, path);
        } else {
            self.jobs[id].tree.set_state(path, TaskState::Leased);
        }
    }

    /// A leaf that is not given out as a task is given to have a result validated.
    pub(super) fn call(&self, host: &Host, id: JobId, path: &Path, is_task: bool) -> (Body, Call) {
        let job = &self.jobs[id];
        let (prototype, call) = job.tree.call(path, job.spec.seed, &host.ledger);
        let call = match (call, self.verifier.output_to_validate(id, path)) {
            (Call::Compute(input), Some(output)) if !is_task => {
                Call::Validate { input, output: output.clone() }
            }
            (call, _) => call,
        };
        let stands_in = |body: &Body| prototype == body.prototype().unwrap_or(&job.spec.prototype);
        let body = job.spec.leaf_body.clone().filter(|body| is_task && stands_in(body));
        (body.unwrap_or_else(|| prototype.clone().into()), call)
    }

    /// What `peer` may resume from.
    fn checkpoint(&self, host: &Host, job: JobId, path: &Path, peer: PeerId) -> Option<Payload> {
        let TaskProgress::Saved { checkpoint, owner, .. } =
            &host.ledger.result(job, path)?.progress
        else {
            return None;
        };
        // A second node's result would be no second opinion, if it went on from the first's work.
        let is_second = self.verifier.has_node_result(job, path);
        (!is_second && owner.is_none_or(|owner| owner == peer)).then(|| checkpoint.clone())
    }

    /// An attempt has come to nothing, or is overdue.
    pub(super) fn requeue(&mut self, job: JobId, path: &Path) {
        if self.verifier.reconsider(job, path) {
            self.await_decision(job, path);
        } else {
            self.update_state(job, path);
        }
    }

    /// The verifier has news of a task, and will say what that needs next.
    pub(super) fn await_decision(&mut self, id: JobId, path: &Path) {
        let tree = &mut self.jobs[id].tree;
        if tree.state(path) == Some(TaskState::Leased) {
            tree.set_state(path, TaskState::Verifying);
        }
    }

    /// A task is ready for as long as it wants more attempts than are under way and timely.
    pub(super) fn update_state(&mut self, id: JobId, path: &Path) {
        let Some(old) = self.jobs.get(id).and_then(|job| job.tree.state(path)) else { return };
        let Wanted { attempts, queue } = self.verifier.wanted(id, path);
        let is_timely = |it: &&Lease| !it.overdue && self.verifier.counts(self.context(id), it);
        let is_short = self.leases.on(id, path).filter(is_timely).count() < attempts;
        let state = match (old, queue) {
            (TaskState::Done | TaskState::Orphaned, _) => old,
            (TaskState::Ready(Queue::Booked(_)), Queue::Shared) if is_short => old,
            _ if is_short => TaskState::Ready(queue),
            _ if attempts == 0 => TaskState::Verifying,
            _ => TaskState::Leased,
        };
        self.jobs[id].tree.set_state(path, state);
    }

    /// Cancels a peer's attempts, through no fault of theirs.
    pub(super) fn revoke_from(&mut self, peer: PeerId) {
        for (attempt, lease) in self.leases.take_all(peer) {
            self.workers.revoke(peer, attempt);
            self.requeue(lease.job, &lease.path);
        }
    }

    /// Cancels the attempts at and below `top`, and returns their tasks.
    pub(super) fn revoke_below(&mut self, job: JobId, top: &Path) -> Vec<Path> {
        let leases = self.leases.take_below(job, top);
        leases.iter().for_each(|(attempt, lease)| self.workers.revoke(lease.peer, *attempt));
        leases.into_iter().map(|(_, lease)| lease.path).collect()
    }
}
