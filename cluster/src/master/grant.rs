//! Leases a vertex of a tree to a peer, and sends it the call.

use taskgrove_protocol::{
    Batch, Call, JobId, Path, Payload, PeerId, Prototype, Task, TaskProgress, abi,
};

use super::Master;
use super::leases::{Cost, Lease};
use super::run::ActiveJob;
use super::trust::Ballot;
use crate::ledger::Ledger;
use crate::node::Host;

impl Master {
    /// Has `peer` compute a leaf.
    pub(super) fn grant_task(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        job: JobId,
        path: Path,
        cost: Cost,
    ) {
        if self.jobs[&job].replicas() > 1 {
            self.ballot(host, job, &path);
        }
        let floor = self.service_floor.max(self.jobs[&job].served);
        self.service_floor = floor;
        let run = self.run_mut(job);
        run.served = floor.saturating_add(cost.time);
        run.has_started = true;
        run.plan.booked.remove(&path);
        run.tree.on_leased(&path);
        run.stopwatch.on_attempt(peer);
        self.grant(host, peer, job, path, Some(cost));
    }

    /// Has our own worker divide, merge or validate, which takes none of its credit.
    pub(super) fn grant_own_call(&mut self, host: &Host, job: JobId, path: Path) {
        self.grant(host, host.me, job, path, None);
    }

    fn grant(&mut self, host: &Host, peer: PeerId, job: JobId, path: Path, cost: Option<Cost>) {
        let run = &self.jobs[&job];
        let (prototype, call) = run.call(&path, cost.is_some(), &host.ledger);
        let salt = run.spec.seed.map_or(0, |seed| abi::salt(seed, &path, run.tree.kind(&path)));
        let checkpoint = run.checkpoint(&path, peer, &host.ledger).filter(|_| call.is_compute());
        let (limits, is_batched) = (run.spec.limits, run.spec.scheduling.batch != Batch::Auto);
        let voted_on = run.polls.get(&path).map(|_| path.clone());
        let ready = cost.and(run.ready_since).unwrap_or(host.now).max(self.workers[&peer].since);
        let granted = host.now;
        let lease = Lease { job, path, peer, ready, granted, cost, overdue: false, is_batched };
        let attempt = self.leases.grant(lease);
        let task = Task {
            attempt,
            job,
            body: run
                .spec
                .leaf_body
                .clone()
                .filter(|_| call.is_compute())
                .unwrap_or(prototype.into()),
            call,
            salt,
            limits,
            checkpoint,
            is_batched,
        };
        self.send_task(peer, task);
        if let Some(path) = voted_on {
            self.enqueue(job, &path);
        }
    }
}

impl ActiveJob {
    /// A leaf that is not given as a task is given to have its first vote validated.
    fn call(&self, path: &Path, is_task: bool, ledger: &Ledger) -> (Prototype, Call) {
        let (prototype, call) = self.tree.call(path, ledger);
        let call = match (call, self.polls.get(path)) {
            (Call::Compute(input), Some(ballot)) if !is_task => {
                Call::Validate { input, output: ballot.votes[0].output.clone() }
            }
            (call, _) => call,
        };
        (prototype, call)
    }

    /// What `peer` may resume from.
    fn checkpoint(&self, path: &Path, peer: PeerId, ledger: &Ledger) -> Option<Payload> {
        let TaskProgress::Saved { checkpoint, owner, .. } =
            &ledger.result(self.tree.job, path)?.progress
        else {
            return None;
        };
        // A second node's word would be no second opinion, if it went on from the first's.
        let is_second = self.polls.get(path).is_some_and(Ballot::has_node_vote);
        (!is_second && owner.is_none_or(|owner| owner == peer)).then(|| checkpoint.clone())
    }
}
