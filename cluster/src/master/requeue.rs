//! Cancels attempts, and queues their vertices again.

use taskgrove_protocol::{AttemptId, JobId, Path, PeerId};

use super::Master;
use super::run::ActiveJob;
use super::trust::Whom;

impl Master {
    /// A worker gives tasks back when our estimate was far off, so it gets one at a time again.
    pub(super) fn on_returned(&mut self, peer: PeerId, attempts: Vec<AttemptId>) {
        for attempt in attempts {
            if self.exams.has(attempt) {
                self.cancel_exam(peer);
            }
            let Some(lease) = self.leases.take(attempt, peer) else { continue };
            if let (Some(run), Some(cost)) = (self.jobs.get_mut(&lease.job), lease.cost) {
                run.paces.remove(&peer);
                run.served = run.served.saturating_sub(cost.time);
            }
            self.requeue(lease.job, lease.path);
        }
    }

    /// An attempt came to nothing.
    pub(super) fn requeue(&mut self, job: JobId, path: Path) {
        if self.jobs.get_mut(&job).is_some_and(|run| run.polls.amend(&path).is_none()) {
            self.enqueue(job, &path);
        }
    }

    /// A vertex is in a queue for as long as it wants more attempts than are under way and timely.
    pub(super) fn enqueue(&mut self, job: JobId, path: &Path) {
        let Some(run) = self.jobs.get(&job) else { return };
        let ballot = run.polls.get(path);
        let (whom, wanted) = ballot.map_or((Whom::Anyone, 1), |ballot| ballot.wants);
        let timely = self.leases.on(job, path).filter(|lease| {
            !lease.overdue
                && ballot.is_none_or(|b| {
                    lease.cost.is_some() && self.is_of(lease.peer, whom, b, &run.spec)
                })
        });
        let is_short = timely.count() < wanted;
        let Some(ActiveJob { tree, polls, .. }) = self.jobs.get_mut(&job) else { return };
        tree.on_leased(path);
        polls.dequeue(path);
        match whom {
            Whom::Node if is_short => _ = polls.checks.insert(path.clone()),
            Whom::Believed if is_short => _ = polls.confirmations.insert(path.clone()),
            _ if is_short => tree.put_back(path.clone()),
            _ => {}
        }
    }

    /// Cancels a peer's attempts, through no fault of theirs.
    pub(super) fn revoke_from(&mut self, peer: PeerId) {
        for (attempt, lease) in self.leases.take_all(peer) {
            self.revoke(peer, attempt);
            self.requeue(lease.job, lease.path);
        }
    }

    /// Cancels the attempts at and below `top`, and returns their vertices.
    pub(super) fn revoke_below(&mut self, job: JobId, top: &Path) -> Vec<Path> {
        let leases = self.leases.take_below(job, top);
        leases.iter().for_each(|(attempt, lease)| self.revoke(lease.peer, *attempt));
        leases.into_iter().map(|(_, lease)| lease.path).collect()
    }
}
