//! The running jobs: their trees, the state of each task, and which jobs have changed.

mod estimates;
mod failed_rows;
mod job;
mod plan;
mod session;
mod state;
mod stopwatch;
mod tree;
mod vertex;

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::{JobId, Key};

pub use self::failed_rows::{FailedRow, Verdict};
pub use self::job::ActiveJob;
pub use self::session::{Session, call_number};
pub use self::state::{Backlog, Booking, Queue, TaskState};
pub use self::tree::Tree;
pub use self::vertex::Overgrown;
use crate::Instant;
use crate::ledger::Ledger;

/// A job is dirty from any change to it until the master has acted on that. So the master's work
/// on an event does not grow with the number of other jobs.
pub struct Jobs {
    active: BTreeMap<JobId, Box<ActiveJob>>,
    /// Running jobs that the ledger has, and that this master has yet to start.
    arrived: BTreeSet<JobId>,
    dirty: BTreeSet<JobId>,
    /// When each job is to become dirty by itself.
    alarms: BTreeSet<(Instant, JobId)>,
}

impl Jobs {
    pub fn new(ledger: &Ledger) -> Self {
        let (active, dirty, alarms) = Default::default();
        Self { active, arrived: ledger.totals().running.clone(), dirty, alarms }
    }

    pub fn on_arrived(&mut self, id: JobId) {
        self.arrived.insert(id);
    }

    /// The jobs that are to be started, the oldest first.
    pub fn take_arrived(&mut self, ledger: &Ledger) -> Vec<JobId> {
        let mut arrived = Vec::from_iter(std::mem::take(&mut self.arrived));
        arrived.sort_by_cached_key(|&id| {
            (ledger.learned(&Key::Job(id)), ledger.job(id).map(|job| job.submitted_ms))
        });
        arrived
    }

    pub fn insert(&mut self, job: ActiveJob) {
        self.dirty.insert(job.id);
        self.active.insert(job.id, Box::new(job));
    }

    pub fn remove(&mut self, id: JobId) -> Option<Box<ActiveJob>> {
        self.set_alarm(id, None);
        self.arrived.remove(&id);
        self.dirty.remove(&id);
        self.active.remove(&id)
    }

    pub fn get(&self, id: JobId) -> Option<&ActiveJob> {
        self.active.get(&id).map(Box::as_ref)
    }

    /// Marks the job as dirty.
    pub fn get_mut(&mut self, id: JobId) -> Option<&mut ActiveJob> {
        let job = self.active.get_mut(&id)?;
        self.dirty.insert(id);
        Some(job)
    }

    pub fn iter(&self) -> impl Iterator<Item = &ActiveJob> {
        self.active.values().map(Box::as_ref)
    }

    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    pub fn mark_dirty(&mut self, id: JobId) {
        self.get_mut(id);
    }

    pub fn mark_clean(&mut self, id: JobId) {
        self.dirty.remove(&id);
    }

    pub fn is_dirty(&self, id: JobId) -> bool {
        self.dirty.contains(&id)
    }

    /// A job that has changed, or whose alarm has passed.
    pub fn first_dirty(&mut self, now: Instant) -> Option<JobId> {
        while let Some(&(_, id)) = self.alarms.first().filter(|&&(alarm, _)| alarm <= now) {
            self.set_alarm(id, None);
            self.dirty.insert(id);
        }
        self.dirty.first().copied()
    }

    /// Replaces the job's alarm.
    pub fn set_alarm(&mut self, id: JobId, alarm: Option<Instant>) {
        let Some(job) = self.active.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut job.alarm, alarm) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(alarm.map(|alarm| (alarm, id)));
    }
}

impl std::ops::Index<JobId> for Jobs {
    type Output = ActiveJob;

    fn index(&self, id: JobId) -> &ActiveJob {
        self.get(id).expect("the job is running")
    }
}

impl std::ops::IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, id: JobId) -> &mut ActiveJob {
        self.get_mut(id).expect("the job is running")
    }
}

#[cfg(test)]
mod tests;
