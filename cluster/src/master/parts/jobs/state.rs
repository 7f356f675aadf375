//! Where a task stands, and one job's ready tasks by the queue that they are in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use taskgrove_protocol::{Path, PeerId};

/// The one record of where a task is. A task that the ledger has a result for is no longer kept.
///
/// ```text
///               ┌──── Orphaned <───┐
///               v                  v
/// Waiting ──> Ready <──────────> Leased ──> Done
///               ^                  v         ^
///               └────────────── Verifying ───┘
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskState {
    /// It lacks this many outputs: its children's, or those of the siblings that it waits for.
    Waiting { unmet: u32 },
    /// It wants an attempt. Earlier ones may still be running, if they are overdue or too few.
    Ready(Queue),
    /// All the attempts that it wants are running.
    Leased,
    /// It is impure, and may still be running on a node that the master does not hear.
    Orphaned,
    /// It has a result that is yet to be accepted or refused: a volunteer's, or a failed row.
    Verifying,
    /// Its result is accepted, and goes into the ledger once its blobs are on enough nodes.
    Done,
}

/// Who may take a ready task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// The master's own worker, which divides and merges.
    Master,
    /// Any peer that the job's policy lets.
    Shared,
    /// The one peer that the policy has chosen.
    Booked(Booking),
    /// A node, since a result is to be checked.
    Check,
    /// A node or an admitted volunteer, since only strangers have answered.
    Confirm,
}

/// A policy's choice of peer for one task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Booking {
    pub peer: PeerId,
    /// How long the peer is expected to take to get the task's blobs.
    pub fetch: Duration,
    /// How long the peer is expected to take to compute the task.
    pub compute: Duration,
}

/// The sum of the bookings for one peer.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Backlog {
    pub tasks: usize,
    pub time: Duration,
}

/// An index of the tasks that are [`TaskState::Ready`]. The leftmost goes first, since most waits on it.
#[derive(Debug, Default, PartialEq)]
pub struct ReadyTasks {
    pub master: BTreeSet<Path>,
    pub shared: BTreeSet<Path>,
    pub booked: BTreeMap<PeerId, (BTreeSet<Path>, Duration)>,
    pub checks: BTreeSet<Path>,
    pub confirmations: BTreeSet<Path>,
    /// The tasks that are [`TaskState::Orphaned`], and so may soon be ready.
    pub orphans: BTreeSet<Path>,
    booked_count: usize,
}

impl ReadyTasks {
    pub(super) fn insert(&mut self, path: &Path, state: TaskState) {
        self.orphans.extend((state == TaskState::Orphaned).then(|| path.clone()));
        let TaskState::Ready(queue) = state else { return };
        self.tasks_in(queue).insert(path.clone());
        if let Queue::Booked(Booking { peer, fetch, compute }) = queue {
            self.booked.entry(peer).and_modify(|(_, time)| *time += fetch + compute);
            self.booked_count += 1;
        }
    }

    pub(super) fn remove(&mut self, path: &Path, state: TaskState) {
        self.orphans.remove(path);
        let TaskState::Ready(queue) = state else { return };
        self.tasks_in(queue).remove(path);
        if let Queue::Booked(Booking { peer, fetch, compute }) = queue {
            self.booked.entry(peer).and_modify(|(_, time)| *time -= fetch + compute);
            self.booked.extract_if(peer..=peer, |_, (tasks, _)| tasks.is_empty()).next();
            self.booked_count -= 1;
        }
    }

    fn tasks_in(&mut self, queue: Queue) -> &mut BTreeSet<Path> {
        match queue {
            Queue::Master => &mut self.master,
            Queue::Shared => &mut self.shared,
            Queue::Booked(booking) => &mut self.booked.entry(booking.peer).or_default().0,
            Queue::Check => &mut self.checks,
            Queue::Confirm => &mut self.confirmations,
        }
    }

    /// The first shared task to the right of `last`.
    pub fn shared_after(&self, last: Option<&Path>) -> Option<&Path> {
        self.shared.range((last.map_or(Unbounded, Excluded), Unbounded)).next()
    }

    pub fn booked_count(&self) -> usize {
        self.booked_count
    }

    /// The number of leaves that are shared or booked.
    pub fn unchecked_count(&self) -> usize {
        self.shared.len() + self.booked_count
    }

    /// Whether any leaf wants a peer.
    pub fn has_leaves(&self) -> bool {
        self.unchecked_count() + self.checks.len() + self.confirmations.len() > 0
    }

    /// Each booked task, with its peer.
    pub fn bookings(&self) -> impl Iterator<Item = (PeerId, &Path)> {
        self.booked
            .iter()
            .flat_map(|(&peer, (tasks, _))| tasks.iter().map(move |path| (peer, path)))
    }
}
