//! Decides when a call that went wrong is tried again, and when it fails its job.

use taskgrove_protocol::limits::{EXHAUSTED_ATTEMPTS, FAILED_TASKS};
use taskgrove_protocol::{Failure, JobId, JobState, Path, PeerId, Record, Row};

use super::Master;
use super::leases::Lease;
use super::tree::Overgrown;
use crate::node::Host;

impl Master {
    /// Another peer may be faster, allow more memory, or be more honest. Returns whether one is
    /// to try. A volunteer's word fails a job only when no node computes.
    pub(super) fn try_elsewhere(&mut self, lease: &Lease) -> bool {
        let has_elsewhere = lease.cost.is_some() && self.can_another_compute(lease.peer, lease.job);
        let is_for_nodes = self.is_volunteer(lease.peer) && self.can_a_node_compute();
        let Some(run) = self.runs.get_mut(&lease.job).filter(|_| has_elsewhere) else {
            return false;
        };
        let exhausted = run.exhausted.entry(lease.path.clone()).or_default();
        exhausted.push(lease.peer);
        let is_retried = is_for_nodes || exhausted.len() < EXHAUSTED_ATTEMPTS;
        if is_retried {
            self.requeue(lease.job, lease.path.clone());
        }
        is_retried
    }

    /// Whether this task has gone wrong before, and another peer is better placed to try it.
    pub(super) fn is_spared(&self, peer: PeerId, job: JobId, path: &Path) -> bool {
        self.runs[&job].exhausted.get(path).is_some_and(|tried| {
            (tried.contains(&peer) && self.can_another_compute(peer, job))
                || (self.is_volunteer(peer) && self.can_a_node_compute())
        })
    }

    /// A volunteer does not count as another for a node, whose tasks it is spared.
    fn can_another_compute(&self, than: PeerId, job: JobId) -> bool {
        let is_able = |peer| {
            self.may_see(peer, &self.runs[&job])
                && (self.is_volunteer(than) || !self.is_volunteer(peer))
        };
        self.crew.iter().any(|(&peer, hand)| peer != than && hand.threads > 0 && is_able(peer))
    }

    fn can_a_node_compute(&self) -> bool {
        self.nodes().any(|(_, hand)| hand.threads > 0)
    }

    /// A call has failed for good. Its `row` keeps the message when the job names another first.
    pub(super) fn on_failure(&mut self, host: &mut Host, mut row: Row, message: String) {
        let Some(run) = self.runs.get_mut(&row.job) else { return };
        let (job, path) = (row.job, row.path.clone());
        let input = run.tree.input(&path).cloned();
        let failure = run.failure.get_or_insert_with(|| Failure {
            message: message.clone(),
            path: path.clone(),
            call: row.call,
            input,
            peer: row.peer,
            log: row.log.clone(),
            count: 0,
        });
        failure.count += 1;
        if !run.spec.keep_going || failure.count >= FAILED_TASKS {
            return self.fail(host, job);
        }
        run.tree.abandon(&path);
        self.revoke_below(job, &path);
        row.log += &format!("failed: {message}\n");
        host.record(Record::Row(row));
    }

    pub(super) fn on_overgrown(&mut self, host: &mut Host, job: JobId, overgrown: Overgrown) {
        let Overgrown(path, call, message) = overgrown;
        if let Some(run) = self.runs.get_mut(&job) {
            let (peer, log) = (host.me, String::new());
            run.failure = Some(Failure { message, path, call, input: None, peer, log, count: 1 });
        }
        self.fail(host, job);
    }

    /// Ends a job, if anything in it has failed.
    pub(super) fn fail(&mut self, host: &mut Host, job: JobId) {
        if let Some(failure) = self.runs.get_mut(&job).and_then(|run| run.failure.take()) {
            self.end(host, job, JobState::Failed(Box::new(failure)));
        }
    }
}
