//! Checks that the master's parts agree with each other and with the ledger.

use taskgrove_protocol::Path;

use super::Master;
use super::parts::jobs::{ActiveJob, Queue, TaskState};
use crate::host::Host;

impl Master {
    /// Panics unless the parts agree. Returns how many tasks and peers it has looked at.
    pub fn check_consistency(&self, host: &Host) -> usize {
        if self.gathering.is_none() {
            let active = self.jobs.iter().map(|job| &job.id);
            assert!(active.eq(&host.ledger.totals().running), "the ledger has other running jobs");
        }
        self.rosters.check_consistency(host, &self.workers);
        self.jobs.iter().for_each(|job| self.check_job(host, job));
        for lease in self.leases.iter() {
            let (job, path) = (lease.job, &lease.path);
            let state = self.jobs.get(job).and_then(|job| job.tree.state(path));
            let is_open = state.is_some_and(|state| !matches!(state, TaskState::Waiting { .. }));
            assert!(is_open, "{path} of job {job} has a lease, and is {state:?}");
            assert!(self.workers.get(lease.peer).is_some(), "{path} is leased to a peer that left");
        }
        self.jobs.iter().flat_map(|job| job.tree.tasks()).count() + self.workers.iter().count()
    }

    fn check_job(&self, host: &Host, job: &ActiveJob) {
        job.tree.check_consistency(&host.ledger);
        for (path, state, _) in job.tree.tasks() {
            assert!(self.is_in(job, path, state), "{path} of job {} is not {state:?}", job.id);
        }
        let is_queued = Self::queues_for(job).eq(self.ready.queues_of(job.id).iter().copied());
        assert!(is_queued || self.jobs.is_dirty(job.id), "job {} is in the wrong queues", job.id);
    }

    /// Whether the other parts hold what a task in this state needs in order to go on.
    fn is_in(&self, job: &ActiveJob, path: &Path, state: TaskState) -> bool {
        match state {
            TaskState::Waiting { .. } | TaskState::Ready(Queue::Shared) | TaskState::Orphaned => {
                true
            }
            TaskState::Ready(Queue::Booked(booking)) => {
                self.workers.has_changes()
                    || self.rosters[job.roster].able().contains(&booking.peer)
            }
            TaskState::Ready(Queue::Master) => job.missing.is_some() || self.jobs.is_dirty(job.id),
            TaskState::Ready(Queue::Check | Queue::Confirm) | TaskState::Verifying => {
                self.verifier.is_verifying(job.id, path)
                    || job.failed_rows.held().any(|row| row.call.path == *path)
            }
            TaskState::Leased => self.leases.on(job.id, path).any(|lease| !lease.overdue),
            TaskState::Done => {
                self.blobs.held().any(|held| (held.job, &held.path) == (job.id, path))
            }
        }
    }
}
