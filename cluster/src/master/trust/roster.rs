//! Works out which peers may compute each job, and why the others may not.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::api::{Exclusion, Shortfall, Waiting};
use taskgrove_protocol::{Criterion, JobId, PeerId, Profile, Spec};

use super::select::select;
use crate::master::Master;
use crate::master::run::ActiveJob;
use crate::node::Host;

/// In a roster of more, one peer seldom changes a verdict, and ballots wait for the next census.
const FEW: usize = 64;

#[derive(Default, PartialEq)]
pub(in crate::master) struct Roster {
    /// The peers that may be given its tasks.
    pub able: BTreeSet<PeerId>,
    /// The nodes that compute what volunteers are not to be believed on. Only a job of programs may have none.
    pub checkers: BTreeSet<PeerId>,
}

impl Master {
    /// Brings the rosters up to date, if any peer or job has changed.
    pub(in crate::master) fn call_rosters(&mut self, host: &Host) {
        let is_stale = std::mem::take(&mut self.are_rosters_stale);
        let changed = std::mem::take(&mut self.attention.changed);
        if !is_stale && changed.is_empty() {
            return;
        }
        let mut has_changed = false;
        for job in self.jobs.keys().copied().collect::<Vec<_>>() {
            match is_stale || self.jobs[&job].spec.choice.is_some() {
                true => has_changed |= self.call_roster(host, job),
                false => changed.iter().for_each(|&peer| self.call_volunteer(host, job, peer)),
            }
        }
        if has_changed {
            self.mark_all_dirty();
        }
    }

    /// Returns whether it has changed.
    fn call_roster(&mut self, host: &Host, job: JobId) -> bool {
        let roster = self.roster(host, &self.jobs[&job]);
        let run = self.run_mut(job);
        let has_changed = run.roster != roster;
        if has_changed {
            run.roster = roster;
            run.plan.reconsider();
            run.polls.reconsider_all();
        }
        has_changed
    }

    fn call_volunteer(&mut self, host: &Host, job: JobId, peer: PeerId) {
        let spec = Some(&*self.jobs[&job].spec);
        let is_able =
            self.workers.contains_key(&peer) && self.exclusion(host, peer, spec).is_none();
        let ActiveJob { roster: Roster { able, .. }, polls, .. } = self.run_mut(job);
        let has_changed = if is_able { able.insert(peer) } else { able.remove(&peer) };
        if has_changed {
            polls.is_behind = true;
            if able.len() <= FEW {
                polls.catch_up();
            }
        }
    }

    fn roster(&self, host: &Host, run: &ActiveJob) -> Roster {
        let fit = |spec| {
            let workers = self.workers.keys().copied();
            workers.filter(move |&peer| self.exclusion(host, peer, spec).is_none())
        };
        let able = self.choose(run, fit(Some(&run.spec)).collect());
        let is_node = |peer: &PeerId| !self.is_volunteer(*peer);
        let mut checkers: BTreeSet<_> = able.iter().copied().filter(is_node).collect();
        if run.spec.needs().runs_programs {
            return Roster { able, checkers };
        }
        if checkers.is_empty() {
            checkers.extend(fit(None).filter(is_node));
        }
        if checkers.is_empty() {
            checkers.insert(host.me);
        }
        Roster { able, checkers }
    }

    /// A job starts once it can have as many peers as it asks for, and keeps them until one leaves.
    fn choose(&self, run: &ActiveJob, fit: BTreeSet<PeerId>) -> BTreeSet<PeerId> {
        let Some(choice) = run.spec.choice else { return fit };
        let (chosen, count) = (&run.roster.able, usize::from(choice.count));
        let is_short = fit.len() + (run.invalidations.caught as usize) < count;
        if chosen.len() == count && chosen.is_subset(&fit) || chosen.is_empty() && is_short {
            return chosen.clone();
        }
        let mut rated: Vec<_> =
            fit.into_iter().map(|peer| (peer, self.workers[&peer].trust)).collect();
        rated.sort_by_key(|(peer, _)| self.workers[peer].delay().reference);
        rated.sort_by(|a, b| b.1.total_cmp(&a.1));
        rated.sort_by_key(|&(peer, _)| !self.is_believed(peer, &run.spec));
        select(choice, &rated).into_iter().collect()
    }

    /// Why an online peer may compute nothing, or nothing of this job.
    pub(in crate::master) fn exclusion(
        &self,
        host: &Host,
        peer: PeerId,
        job: Option<&Spec>,
    ) -> Option<Exclusion> {
        let worker = &self.workers[&peer];
        if host.ledger.is_barred(peer) {
            return Some(Exclusion::Barred);
        }
        let Some(profile) =
            worker.profile.as_ref().filter(|_| worker.threads.min(worker.credit) > 0)
        else {
            return Some(Exclusion::NoThreads);
        };
        let of_cluster =
            host.ledger.requirements().into_iter().flat_map(|requirements| &requirements.require);
        let mut criteria = of_cluster.chain(job.into_iter().flat_map(|job| &job.require));
        if let Some(unmet) = criteria.find(|criterion| !meets(profile, criterion)) {
            return Some(Exclusion::Unmet(unmet.clone()));
        }
        worker.qualification.exclusion().or_else(|| match (job?, &worker.visit) {
            (job, visit)
                if job.needs().runs_programs
                    && (visit.is_some() || !host.ledger.allows_programs(peer)) =>
            {
                Some(Exclusion::NoPrograms)
            }
            (job, Some(_)) if job.nodes_only => Some(Exclusion::NodesOnly),
            (job, Some(visit)) => {
                (!visit.is_admitted && !job.is_open).then_some(Exclusion::Stranger)
            }
            (Spec { peers, .. }, None) => {
                (!peers.is_empty() && !peers.contains(&peer)).then_some(Exclusion::NotNamed)
            }
        })
    }

    /// Why a job has too few peers, if it has.
    pub(in crate::master) fn shortfall(&self, host: &Host, run: &ActiveJob) -> Option<Waiting> {
        if run.roster.able.len() >= run.quorum() {
            return None;
        }
        let (mut able, mut excluded) = (0, BTreeMap::new());
        for &peer in self.workers.keys() {
            match self.exclusion(host, peer, Some(&run.spec)) {
                None => able += 1,
                Some(Exclusion::NoThreads) => {}
                Some(reason) => *excluded.entry(reason).or_default() += 1,
            }
        }
        let is_paused = |&(node, _): &_| host.ledger.member(node).is_some_and(|it| it.is_paused);
        let paused = self.nodes().filter(is_paused).count();
        let needed = run.spec.choice.map_or(run.quorum(), |choice| choice.count.into());
        Some(match excluded.keys().collect::<Vec<_>>()[..] {
            [] | [Exclusion::NodesOnly] if able == 0 && run.spec.nodes_only => {
                Waiting::NoNodeThreads
            }
            [] if able == 0 => Waiting::NoThreads,
            _ => {
                let paused = (paused > 0).then_some((Exclusion::Paused, paused));
                let excluded = excluded.into_iter().chain(paused).collect();
                Waiting::TooFew(Shortfall { needed, able, excluded })
            }
        })
    }
}

fn meets(profile: &Profile, criterion: &Criterion) -> bool {
    match criterion {
        Criterion::Cores(cores) => profile.cores >= *cores,
        Criterion::Memory(mib) => profile.memory_bytes >> 20 >= *mib,
        Criterion::Kind(kinds) => kinds.contains(&profile.kind),
        Criterion::System(systems) => systems.contains(&profile.system),
        Criterion::Feature(feature) => profile.features.contains(feature),
    }
}
