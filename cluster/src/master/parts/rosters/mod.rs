//! Which peers may compute each job. Jobs with equal needs share one roster.

mod select;

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::{Choice, JobId, Needs, PeerId, Spec};

use self::select::select;
use super::workers::{Changes, WorkerState, Workers};
use crate::host::Host;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RosterId(pub u64);

#[derive(Default)]
pub struct Rosters {
    rosters: BTreeMap<RosterId, Roster>,
    /// The rosters that jobs can share. A job that chooses some of its peers has its own.
    by_needs: BTreeMap<Needs, RosterId>,
    /// Rosters that are to be worked out anew, whether or not a peer has changed.
    stale: BTreeSet<RosterId>,
    count: u64,
}

pub struct Roster {
    needs: Needs,
    selection: Option<Selection>,
    jobs: BTreeSet<JobId>,
    members: Members,
}

/// How a job chooses among the peers that meet its needs.
struct Selection {
    choice: Choice,
    believes_strangers: bool,
    /// How many of those that it chose have been barred. They are not waited for.
    caught: usize,
}

#[derive(Debug, Default, PartialEq)]
struct Members {
    able: BTreeSet<PeerId>,
    able_nodes: usize,
    checkers: BTreeSet<PeerId>,
}

/// How a roster has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RosterChange {
    Volunteers,
    Any,
}

impl Rosters {
    /// Adds a job, which has lost this many `caught` peers already.
    pub fn join(&mut self, job: JobId, spec: &Spec, caught: u32) -> RosterId {
        let needs = spec.needs();
        let shared = self.by_needs.get(&needs).filter(|_| spec.choice.is_none()).copied();
        let id = shared.unwrap_or_else(|| {
            let (believes_strangers, caught) = (spec.believes_strangers(), caught as usize);
            let selection =
                spec.choice.map(|choice| Selection { choice, believes_strangers, caught });
            self.create(needs, selection)
        });
        self.rosters.entry(id).and_modify(|roster| _ = roster.jobs.insert(job));
        id
    }

    fn create(&mut self, needs: Needs, selection: Option<Selection>) -> RosterId {
        self.count += 1;
        let id = RosterId(self.count);
        if selection.is_none() {
            self.by_needs.insert(needs.clone(), id);
        }
        let (jobs, members) = Default::default();
        self.rosters.insert(id, Roster { needs, selection, jobs, members });
        self.stale.insert(id);
        id
    }

    pub fn leave(&mut self, job: JobId, id: RosterId) {
        let Some(roster) = self.rosters.get_mut(&id) else { return };
        roster.jobs.remove(&job);
        if roster.jobs.is_empty() {
            if roster.selection.is_none() {
                self.by_needs.remove(&roster.needs);
            }
            self.rosters.remove(&id);
            self.stale.remove(&id);
        }
    }

    /// This many of the peers that a job chose have been barred.
    pub fn set_caught(&mut self, id: RosterId, caught: u32) {
        if let Some(Roster { selection: Some(selection), .. }) = self.rosters.get_mut(&id) {
            selection.caught = caught as usize;
            self.stale.insert(id);
        }
    }

    /// Brings the rosters up to date, and returns those that have changed.
    pub fn update(
        &mut self,
        host: &Host,
        workers: &Workers,
        changes: Changes,
    ) -> Vec<(RosterId, RosterChange)> {
        let mut ids = std::mem::take(&mut self.stale);
        let stale = ids.clone();
        if changes.all || !changes.volunteers.is_empty() {
            ids.extend(self.rosters.keys());
        }
        let update = |id| {
            let roster = self.rosters.get_mut(&id)?;
            if changes.all || stale.contains(&id) || roster.selection.is_some() {
                let members = roster.work_out(host, workers);
                let has_changed = std::mem::replace(&mut roster.members, members) != roster.members;
                return has_changed.then_some((id, RosterChange::Any));
            }
            let peers = changes.volunteers.iter();
            let changed = peers.filter(|&&peer| roster.update_volunteer(host, workers, peer));
            (changed.count() > 0).then_some((id, RosterChange::Volunteers))
        };
        ids.into_iter().filter_map(update).collect()
    }

    /// The jobs that `peer` may compute.
    pub fn jobs_for(&self, peer: PeerId) -> impl Iterator<Item = JobId> {
        self.rosters.values().filter(move |it| it.able().contains(&peer)).flat_map(Roster::jobs)
    }

    /// Panics if a roster that is not about to be updated is out of date.
    pub fn check_consistency(&self, host: &Host, workers: &Workers) {
        for (id, roster) in &self.rosters {
            if !workers.has_changes() && !self.stale.contains(id) && roster.selection.is_none() {
                assert_eq!(roster.members, roster.work_out(host, workers), "{id:?} is stale");
            }
        }
    }
}

impl std::ops::Index<RosterId> for Rosters {
    type Output = Roster;

    fn index(&self, id: RosterId) -> &Roster {
        &self.rosters[&id]
    }
}

impl Roster {
    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    pub fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.jobs.iter().copied()
    }

    /// The peers that may be given tasks.
    pub fn able(&self) -> &BTreeSet<PeerId> {
        &self.members.able
    }

    /// The nodes that compute what volunteers are not to be believed on. Only programs may have none.
    pub fn checkers(&self) -> &BTreeSet<PeerId> {
        &self.members.checkers
    }

    pub fn has_volunteers(&self) -> bool {
        self.members.able.len() > self.members.able_nodes
    }

    /// Returns whether the roster has changed.
    fn update_volunteer(&mut self, host: &Host, workers: &Workers, peer: PeerId) -> bool {
        match workers.get(peer).is_some_and(|it| it.exclusion(host, Some(&self.needs)).is_none()) {
            true => self.members.able.insert(peer),
            false => self.members.able.remove(&peer),
        }
    }

    fn work_out(&self, host: &Host, workers: &Workers) -> Members {
        let fits = |needs| move |worker: &&WorkerState| worker.exclusion(host, needs).is_none();
        let able = self.choose(workers.iter().filter(fits(Some(&self.needs))).collect());
        let mut checkers: BTreeSet<_> = workers.nodes().map(|node| node.id).collect();
        checkers.retain(|node| able.contains(node));
        let able_nodes = checkers.len();
        if checkers.is_empty() && !self.needs.runs_programs {
            checkers.extend(workers.nodes().filter(fits(None)).map(|node| node.id));
            checkers.extend(checkers.is_empty().then_some(host.me));
        }
        Members { able, able_nodes, checkers }
    }

    /// A job starts once it can have as many peers as it asks for, and keeps them until one leaves.
    fn choose(&self, mut fit: Vec<&WorkerState>) -> BTreeSet<PeerId> {
        let all = fit.iter().map(|worker| worker.id).collect();
        let Some(Selection { choice, believes_strangers, caught }) = self.selection else {
            return all;
        };
        let (chosen, count) = (self.able(), usize::from(choice.count));
        let is_short = fit.len() + caught < count;
        if chosen.len() == count && chosen.is_subset(&all) || chosen.is_empty() && is_short {
            return chosen.clone();
        }
        fit.sort_by_key(|worker| worker.delay().reference);
        fit.sort_by(|a, b| b.trust.total_cmp(&a.trust));
        fit.sort_by_key(|worker| worker.is_stranger() && !believes_strangers);
        let rated: Vec<_> = fit.iter().map(|worker| (worker.id, worker.trust)).collect();
        select(choice, &rated).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::master::parts::testing::{host, peer, spec, workers};

    #[test]
    fn jobs_with_equal_needs_share_a_roster_that_follows_the_peers() {
        let (host, mut rosters) = (host(), Rosters::default());
        let mut workers = workers(&host, "Nas");
        let specs =
            [spec(), spec(), Spec { is_open: true, ..spec() }, Spec { nodes_only: true, ..spec() }];
        let ids = [0, 1, 2, 3].map(|n| rosters.join(JobId(n as u64), &specs[n], 0));
        let changes = workers.take_changes();
        assert_eq!(rosters.update(&host, &workers, changes).len(), 3);
        let sizes = |rosters: &Rosters| ids.map(|id| rosters[id].able().len());
        assert_eq!((ids[0], sizes(&rosters)), (ids[1], [2, 2, 3, 1]));

        workers.remove(host.now, peer(2));
        let changes = workers.take_changes();
        assert_eq!(rosters.update(&host, &workers, changes), [(ids[2], RosterChange::Volunteers)]);
        assert_eq!(sizes(&rosters), [2, 2, 2, 1]);

        rosters.leave(JobId(0), ids[0]);
        assert_eq!(Vec::from_iter(rosters.jobs_for(peer(1))), [JobId(1), JobId(2)]);
    }
}
