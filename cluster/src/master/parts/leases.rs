//! Who has been given what.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::{AttemptId, JobId, Path, PeerId, Resources};

use crate::Instant;

pub struct Leases {
    next: AttemptId,
    leases: BTreeMap<AttemptId, Box<Lease>>,
    by_task: BTreeSet<(JobId, Path, AttemptId)>,
    by_peer: BTreeMap<PeerId, Holding>,
}

pub struct Lease {
    pub job: JobId,
    pub path: Path,
    pub peer: PeerId,
    /// Since when the peer could have been running it.
    pub ready: Instant,
    pub granted: Instant,
    /// What the attempt takes from the peer's credit. Only `compute` takes any.
    pub cost: Option<Cost>,
    /// Whether the attempt was found overdue, and its task was put back for another peer.
    pub overdue: bool,
    /// Whether the attempt may wait for a thread however long.
    pub is_batched: bool,
}

/// What a task is expected to take.
#[derive(Default, Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    pub bytes: usize,
    pub resources: Resources,
}

/// The calls of `compute` that one peer holds.
#[derive(Default)]
pub struct Holding {
    /// The attempts, in the order in which the peer runs them.
    pub attempts: BTreeSet<AttemptId>,
    pub cost: Cost,
}

static NOTHING: Holding = Holding {
    attempts: BTreeSet::new(),
    cost: Cost { time: Duration::ZERO, bytes: 0, resources: Resources::NONE },
};

impl Leases {
    /// `first` is random, so that a late message about another master's lease fits none of ours.
    pub fn new(first: AttemptId) -> Self {
        Self {
            next: first,
            leases: BTreeMap::new(),
            by_task: BTreeSet::new(),
            by_peer: BTreeMap::new(),
        }
    }

    pub fn next_attempt(&mut self) -> AttemptId {
        self.next.0 += 1;
        self.next
    }

    pub fn grant(&mut self, lease: Lease) -> AttemptId {
        let attempt = self.next_attempt();
        self.insert(attempt, lease);
        attempt
    }

    /// Takes over another master's lease. Later ones are numbered after it, as they run after it. The
    /// random `gap` keeps them apart from those that the other master may still be giving.
    pub fn adopt(&mut self, attempt: AttemptId, lease: Lease, gap: u32) {
        if (self.next.0..1 << 62).contains(&attempt.0) {
            self.next.0 = attempt.0 + u64::from(gap);
        }
        self.insert(attempt, lease);
    }

    pub fn contains(&self, attempt: AttemptId) -> bool {
        self.leases.contains_key(&attempt)
    }

    fn insert(&mut self, attempt: AttemptId, lease: Lease) {
        if let Some(cost) = lease.cost {
            let holding = self.by_peer.entry(lease.peer).or_default();
            holding.attempts.insert(attempt);
            holding.cost.time += cost.time;
            holding.cost.bytes += cost.bytes;
            holding.cost.resources = holding.cost.resources + cost.resources;
        }
        self.by_task.insert((lease.job, lease.path.clone(), attempt));
        self.leases.insert(attempt, Box::new(lease));
    }

    /// A lease, if `peer` holds it.
    pub fn held(&self, attempt: AttemptId, peer: PeerId) -> Option<&Lease> {
        self.leases.get(&attempt).map(Box::as_ref).filter(|lease| lease.peer == peer)
    }

    /// Ends a lease, if `peer` holds it. So only the holder can answer, and only once.
    pub fn take(&mut self, attempt: AttemptId, peer: PeerId) -> Option<Lease> {
        self.held(attempt, peer)?;
        self.remove(attempt)
    }

    /// Ends all the leases of a peer.
    pub fn take_all(&mut self, peer: PeerId) -> Vec<(AttemptId, Lease)> {
        let attempts = self.by_peer.remove(&peer).unwrap_or_default().attempts;
        attempts.into_iter().filter_map(|id| Some((id, self.remove(id)?))).collect()
    }

    /// Ends all the leases at and below `top`.
    pub fn take_below(&mut self, job: JobId, top: &Path) -> Vec<(AttemptId, Lease)> {
        let attempts: Vec<_> = self.below(job, top).collect();
        attempts.into_iter().filter_map(|id| Some((id, self.remove(id)?))).collect()
    }

    fn remove(&mut self, attempt: AttemptId) -> Option<Lease> {
        let lease = *self.leases.remove(&attempt)?;
        self.by_task.remove(&(lease.job, lease.path.clone(), attempt));
        if let (Some(cost), Some(holding)) = (lease.cost, self.by_peer.get_mut(&lease.peer)) {
            holding.attempts.remove(&attempt);
            holding.cost.time -= cost.time;
            holding.cost.bytes -= cost.bytes;
            holding.cost.resources = holding.cost.resources - cost.resources;
        }
        Some(lease)
    }

    pub fn holding(&self, peer: PeerId) -> &Holding {
        self.by_peer.get(&peer).unwrap_or(&NOTHING)
    }

    /// The leases at and below `top`.
    pub fn on(&self, job: JobId, top: &Path) -> impl Iterator<Item = &Lease> {
        self.below(job, top).map(|attempt| &self[attempt])
    }

    /// The attempts at and below `top`.
    pub fn below(&self, job: JobId, top: &Path) -> impl Iterator<Item = AttemptId> {
        let from_top = self.by_task.range((job, top.clone(), AttemptId(0))..);
        from_top.take_while(move |task| task.0 == job && top.contains(&task.1)).map(|task| task.2)
    }

    /// The jobs that have leases.
    pub fn jobs(&self) -> impl Iterator<Item = JobId> {
        let after = |job: &JobId| {
            let next = (JobId(job.0.checked_add(1)?), Path::root(), AttemptId(0));
            Some(self.by_task.range(next..).next()?.0)
        };
        std::iter::successors(self.by_task.first().map(|task| task.0), after)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lease> {
        self.leases.values().map(Box::as_ref)
    }

    /// The attempts that `peer` is taken to be running on its `threads`.
    pub fn running(&self, peer: PeerId, threads: usize) -> impl Iterator<Item = AttemptId> {
        self.holding(peer).attempts.iter().copied().take(threads)
    }

    pub fn mark_overdue(&mut self, attempt: AttemptId) {
        self.leases.entry(attempt).and_modify(|lease| lease.overdue = true);
    }
}

impl std::ops::Index<AttemptId> for Leases {
    type Output = Lease;

    fn index(&self, attempt: AttemptId) -> &Lease {
        &self.leases[&attempt]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::master::parts::testing::{JOB, peer};

    fn grant(leases: &mut Leases, holder: u8, path: &str) -> AttemptId {
        let (ready, granted, overdue, is_batched) = Default::default();
        let (path, cost) = (path.parse().unwrap(), Some(Cost { bytes: 5, ..Cost::default() }));
        leases.grant(Lease {
            job: JOB,
            path,
            peer: peer(holder),
            ready,
            granted,
            cost,
            overdue,
            is_batched,
        })
    }

    #[test]
    fn a_lease_ends_once_by_its_holder_or_with_its_subtree() {
        let leases = &mut Leases::new(AttemptId(0));
        let [first, _, _, other] =
            [(1, "/0/0"), (1, "/0/1"), (2, "/0/1"), (1, "/1")].map(|(n, at)| grant(leases, n, at));
        let answers = [2, 1, 1].map(|holder| leases.take(first, peer(holder)).is_some());
        assert_eq!(answers, [false, true, false]);
        assert_eq!(leases.take_below(JOB, &"/0".parse().unwrap()).len(), 2);
        assert_eq!(Vec::from_iter(leases.running(peer(1), 9)), [other]);
        assert_eq!([1, 2].map(|holder| leases.holding(peer(holder)).cost.bytes), [5, 0]);
    }
}
