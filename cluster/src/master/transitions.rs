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
    /// Has `peer` compute a leaf.
    pub(super) fn grant_task(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        id: JobId,
        path: Path,
        cost: Cost,
    ) {
        let job = &mut self.jobs[id];
        job.has_started = true;
        job.stopwatch.on_attempt(peer);
        self.verifier.on_granting(host, job, &path);
        self.ready.charge(id, cost.time);
        self.grant(host, peer, id, path, Some(cost));
        self.enqueue(host.now, id);
    }

    /// Has our own worker divide, merge or validate, which takes none of its credit.
    pub(super) fn grant_own_call(&mut self, host: &Host, job: JobId, path: Path) {
        self.grant(host, host.me, job, path, None);
    }

    fn grant(&mut self, host: &Host, peer: PeerId, id: JobId, path: Path, cost: Option<Cost>) {
        let (job, (body, call)) = (&self.jobs[id], self.call(host, id, &path, cost.is_some()));
        let salt = job.spec.seed.map_or(0, |seed| abi::salt(seed, &path, job.tree.kind(&path)));
        let checkpoint = self.checkpoint(host, id, &path, peer).filter(|_| call.is_compute());
        let (limits, is_batched) = (job.spec.limits, job.spec.scheduling.batch != Batch::Auto);
        let ready = cost.and(job.ready_since).unwrap_or(host.now).max(self.workers[peer].since);
        let lease = Lease {
            job: id,
            path: path.clone(),
            peer,
            ready,
            granted: host.now,
            cost,
            overdue: false,
            is_batched,
        };
        let attempt = self.leases.grant(lease);
        let task = Task { attempt, job: id, body, call, salt, limits, checkpoint, is_batched };
        self.workers.send_task(peer, task);
        if self.verifier.is_verifying(id, &path) {
            self.jobs[id].tree.unbook(&path);
            self.update_state(id, &path);
        } else {
            self.jobs[id].tree.set_state(&path, TaskState::Leased);
        }
    }

    /// A leaf that is not given out as a task is given to have a result validated.
    fn call(&self, host: &Host, id: JobId, path: &Path, is_task: bool) -> (Body, Call) {
        let job = &self.jobs[id];
        let (prototype, call) = job.tree.call(path, &host.ledger);
        let call = match (call, self.verifier.output_to_validate(id, path)) {
            (Call::Compute(input), Some(output)) if !is_task => {
                Call::Validate { input, output: output.clone() }
            }
            (call, _) => call,
        };
        let body = job.spec.leaf_body.clone().filter(|_| is_task);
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
            (TaskState::Done, _) => old,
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
