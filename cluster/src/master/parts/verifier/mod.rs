//! Decides whether a leaf's result is accepted or computed again, and whether a volunteer has lied.
//!
//! A node's result stands alone. Any other task has a [`Ballot`], which stays open until its verdict
//! accepts a result. Nothing outside this module knows of ballots.

mod ballot;
mod ballots;
mod judge;

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::{BlobId, CallRecord, JobId, Outcome, Path, Payload, PeerId, TaskResult};

pub use self::ballot::LeafResult;
use self::ballot::{Ballot, Vote, Whom};
use self::ballots::{Ballots, Undecided};
pub use self::judge::{Accepted, Context, Decision};
use super::jobs::{ActiveJob, Jobs, Queue};
use super::leases::Lease;
use super::ratings::Ratings;
use super::rosters::RosterChange;
use crate::host::Host;
use crate::time::HOLD;

/// In a larger roster one volunteer seldom changes a verdict, so ballots wait for [`Verifier::catch_up`].
pub const SMALL_ROSTER: usize = 64;

#[derive(Default)]
pub struct Verifier {
    /// A job that only nodes have computed, each task once, has no entry.
    jobs: BTreeMap<JobId, Ballots>,
    /// The jobs that may have a new decision.
    changed: BTreeSet<JobId>,
}

/// What a task needs before it can be decided.
pub struct Wanted {
    pub attempts: usize,
    pub queue: Queue,
}

impl Verifier {
    fn get(&self, job: JobId, path: &Path) -> Option<&Ballot> {
        self.jobs.get(&job)?.get(path)
    }

    fn change(&mut self, job: JobId) -> Option<&mut Ballots> {
        let ballots = self.jobs.get_mut(&job)?;
        self.changed.insert(job);
        Some(ballots)
    }

    fn open(&mut self, host: &mut Host, job: &ActiveJob, path: &Path) -> &mut Ballot {
        self.changed.insert(job.id);
        let new = || Ballot::new(host.secret_number() as f64 / 2f64.powi(64), job.replicas());
        self.jobs.entry(job.id).or_default().open(path, new)
    }

    /// A leaf is about to be leased.
    pub fn on_granting(&mut self, host: &mut Host, job: &ActiveJob, path: &Path) {
        if job.replicas() > 1 {
            self.open(host, job, path);
        }
    }

    /// Accepts a result that stands alone. Any other waits for [`Self::poll_decision`].
    pub fn on_result(
        &mut self,
        (host, ratings): (&mut Host, &mut Ratings),
        cx: Context,
        path: &Path,
        result: LeafResult,
    ) -> Option<Accepted> {
        let (id, vote) = (cx.job.id, Vote { volunteer: cx.voter(host, result.peer), result });
        let resumed = self.jobs.get_mut(&id).map(|it| it.resume(path, cx.job.tree.input(path)));
        let mut votes = resumed.unwrap_or_default();
        votes.retain(|vote| {
            let attestation = vote.volunteer.map(|voter| voter.attestation);
            attestation.is_none_or(|it| it.bars >= host.ledger.ruling(it.peer).bars)
        });
        if vote.volunteer.is_none() && votes.is_empty() && self.get(id, path).is_none() {
            let ballot = Ballot { votes: vec![vote], ..Ballot::new(0.0, 0) };
            return Some(cx.accept(host, ratings, None, ballot, 0));
        }
        self.open(host, cx.job, path);
        let ballots = self.change(id)?;
        votes.into_iter().chain([vote]).for_each(|vote| ballots.cast(host.now, path, vote));
        None
    }

    /// What `validate` refuses is computed again, so a fault in `validate` itself blames nobody.
    pub fn on_validated(&mut self, job: &ActiveJob, path: &Path, outcome: Outcome) {
        let Some(ballots) = self.change(job.id) else { return };
        let Some(ballot) = ballots.amend(path) else { return };
        match outcome {
            Outcome::Output(_) => ballot.is_valid = true,
            Outcome::Leaf => _ = ballots.unvalidated.insert(job.tree.prototype(path).clone()),
            _ => ballot.is_for_nodes = true,
        }
    }

    /// Expects no result of `peer`, and leaves the task to the nodes.
    pub fn excuse(&mut self, host: &mut Host, job: &ActiveJob, path: &Path, peer: PeerId) {
        let ballot = self.open(host, job, path);
        ballot.is_for_nodes = true;
        ballot.excused.push(peer);
    }

    /// Excuses the peer of a `call` that gave no result. That counts against it only if another
    /// completes the task, since the fault may be the job's. Returns all the peers that are excused.
    pub fn on_mishap(&mut self, host: &mut Host, job: &ActiveJob, call: &CallRecord) -> &[PeerId] {
        self.excuse(host, job, &call.path, call.peer);
        let ballot = self.open(host, job, &call.path);
        ballot.mishaps.push((call.peer, call.took));
        &ballot.excused
    }

    /// The share of a volunteer's next `tasks` that nodes will compute again, if they have `checked` so many.
    pub fn expected_share(&self, cx: Context, peer: PeerId, checked: u64, tasks: f64) -> f64 {
        if !cx.workers[peer].is_believed(&cx.job.spec) {
            return 1.0;
        }
        let is_audited = self.jobs.get(&cx.job.id).is_some_and(|it| it.audited.contains(&peer));
        let audit = if is_audited { 0.0 } else { tasks.max(1.0).recip() };
        let asked = f64::from(cx.job.spec.check_percent.unwrap_or(0)) / 100.0;
        (judge::checked_share(checked).max(asked) + audit).min(1.0)
    }

    /// Has a task decided again. Returns false if it is not being verified.
    pub fn reconsider(&mut self, job: JobId, path: &Path) -> bool {
        self.change(job).is_some_and(|ballots| ballots.amend(path).is_some())
    }

    /// Takes a job that may have a new decision.
    pub fn poll_changed(&mut self) -> Option<JobId> {
        self.changed.pop_first()
    }

    /// Decides on the job's next task that has changed.
    pub fn poll_decision(
        &mut self,
        host: &Host,
        ratings: &mut Ratings,
        cx: Context,
    ) -> Option<(Path, Decision)> {
        let ballots = self.jobs.get_mut(&cx.job.id)?;
        let path = ballots.unsettled.pop_first()?;
        let decision = cx.judge(host, ratings, ballots, &path);
        Some((path, decision))
    }

    /// The ledger has a new result, so the tasks at and below it need no decision. Whichever master
    /// accepted it had checked the volunteers that it rests on.
    pub fn on_accepted(&mut self, result: &TaskResult) {
        if !result.provenance.attestations.is_empty() {
            self.jobs.entry(result.job).or_default();
        }
        if let Some(ballots) = self.change(result.job) {
            ballots.on_accepted(result);
        }
    }

    pub fn abandon(&mut self, job: JobId, top: &Path) {
        self.jobs.entry(job).and_modify(|ballots| ballots.close_below(top));
    }

    pub fn remove(&mut self, job: JobId) {
        self.jobs.remove(&job);
    }

    /// The job's tree is about to be opened afresh. What may yet convict a volunteer is kept.
    pub fn on_rebuilding(&mut self, job: &ActiveJob) {
        self.jobs.entry(job.id).and_modify(|it| it.set_aside(|path| job.tree.input(path)));
    }

    /// Forgets the undecided results that speak of a blob which no node has. Returns their tasks,
    /// and all their blobs.
    pub fn on_blob_lost(&mut self, job: JobId, blob: BlobId) -> (Vec<Path>, Vec<BlobId>) {
        let cites =
            |it: &Ballot| it.votes.iter().any(|vote| vote.result.output.blobs.contains(&blob));
        let closed = self.jobs.get_mut(&job).map(|ballots| ballots.close_where(cites));
        let (paths, ballots): (_, Vec<_>) = closed.into_iter().flatten().unzip();
        let votes = ballots.into_iter().flat_map(|ballot| ballot.votes);
        (paths, votes.flat_map(|vote| vote.result.output.blobs).collect())
    }

    /// Takes back a barred volunteer's undecided results. Returns their tasks, and whether accepted
    /// results may rest on it too.
    pub fn on_barred(&mut self, job: JobId, peer: PeerId) -> (BTreeSet<Path>, bool) {
        let withdrawn = self.change(job).map(|it| (it.withdraw(peer), it.audited.remove(&peer)));
        withdrawn.unwrap_or_default()
    }

    /// The undecided results of the volunteers that are not admitted count as strangers'.
    pub fn demote(&mut self, jobs: &Jobs, is_stranger: impl Fn(PeerId) -> bool) {
        for (&id, ballots) in &mut self.jobs {
            for peer in ballots.voters().filter(|&peer| is_stranger(peer)).collect::<Vec<_>>() {
                ballots.demote(peer, jobs[id].spec.believes_strangers());
                self.changed.insert(id);
            }
        }
    }

    /// The jobs whose decisions may depend on who is online.
    pub fn jobs(&self) -> Vec<JobId> {
        self.jobs.keys().copied().collect()
    }

    /// A job's roster has changed, and has this many `members` now.
    pub fn on_roster_changed(&mut self, job: JobId, change: RosterChange, members: usize) {
        let Some(ballots) = self.jobs.get_mut(&job) else { return };
        ballots.is_behind = true;
        if change == RosterChange::Any || members <= SMALL_ROSTER {
            ballots.catch_up();
            self.changed.insert(job);
        }
    }

    /// Has the tasks decided again whose rosters have changed.
    pub fn catch_up(&mut self) {
        for (&job, ballots) in self.jobs.iter_mut().filter(|(_, ballots)| ballots.is_behind) {
            ballots.catch_up();
            self.changed.insert(job);
        }
    }

    /// Where chance has had no result of a volunteer checked, one is picked at random.
    pub fn audit(&mut self, host: &mut Host, jobs: &Jobs) {
        for (&job, ballots) in &mut self.jobs {
            let (tree, now) = (&jobs[job].tree, host.now);
            let is_held = |path| ballots.get(path).is_some_and(|ballot| ballot.wants.1 == 0);
            let is_checked = |path| ballots.get(path).is_some_and(|it| it.wants == (Whom::Node, 1));
            let due = ballots.unaudited().filter(|Undecided { paths, since, .. }| {
                (tree.ready().unchecked_count() == 0 || now - *since >= HOLD)
                    && paths.iter().any(is_held)
                    && !paths.iter().any(is_checked)
            });
            let picks = due.filter_map(|it| {
                it.paths.iter().nth(host.secret_number() as usize % it.paths.len())
            });
            let picks = picks.filter(|path| ballots.unvalidated.contains(tree.prototype(path)));
            for path in picks.cloned().collect::<Vec<_>>() {
                ballots.amend(&path).into_iter().for_each(|ballot| ballot.is_for_nodes = true);
                self.changed.insert(job);
            }
        }
    }

    pub fn is_verifying(&self, job: JobId, path: &Path) -> bool {
        self.get(job, path).is_some()
    }

    /// The attempts that a task wants, those under way included.
    pub fn wanted(&self, job: JobId, path: &Path) -> Wanted {
        let (whom, attempts) = self.get(job, path).map_or((Whom::Anyone, 1), |ballot| ballot.wants);
        let queue = match whom {
            Whom::Anyone | Whom::Elsewhere => Queue::Shared,
            Whom::Believed => Queue::Confirm,
            Whom::Node => Queue::Check,
        };
        Wanted { attempts, queue }
    }

    /// Whether a lease is one of the attempts that its task wants.
    pub fn counts(&self, cx: Context, lease: &Lease) -> bool {
        self.get(lease.job, &lease.path).is_none_or(|ballot| {
            lease.cost.is_some() && cx.is_of(lease.peer, ballot.wants.0, ballot)
        })
    }

    /// Whether a result of `peer` would be of use for this task.
    pub fn allows(&self, cx: Context, peer: PeerId, path: &Path) -> bool {
        let (able, checkers) = (cx.roster.able(), cx.roster.checkers());
        let Some(ballot) = self.get(cx.job.id, path) else {
            return able.contains(&peer)
                && !(self.is_full(cx.job, peer) && cx.workers.is_volunteer(peer));
        };
        match ballot.wants {
            (_, 0) => false,
            // A node has a second go only where there is no other.
            (Whom::Node, _) => {
                checkers.contains(&peer)
                    && (!ballot.has_tried(peer) || checkers.iter().all(|&it| ballot.has_tried(it)))
            }
            (Whom::Believed, _) => !ballot.has_tried(peer) && cx.may_confirm(peer),
            (whom, _) => {
                !ballot.has_tried(peer) && able.contains(&peer) && cx.is_of(peer, whom, ballot)
            }
        }
    }

    /// Whether a volunteer is to start no new task until some of the job's results are decided.
    pub fn is_full(&self, job: &ActiveJob, peer: PeerId) -> bool {
        self.jobs.get(&job.id).is_some_and(|it| it.is_full(peer, job.estimates.output_bytes()))
    }

    /// The output that [`Decision::Validate`] is about.
    pub fn output_to_validate(&self, job: JobId, path: &Path) -> Option<&Payload> {
        Some(&self.get(job, path)?.votes.first()?.result.output)
    }

    /// Whether `peer` has answered an undecided task, or is excused from it.
    pub fn has_tried(&self, job: JobId, path: &Path, peer: PeerId) -> bool {
        self.get(job, path).is_some_and(|ballot| ballot.has_tried(peer))
    }

    /// Whether a node has given an undecided result for this task.
    pub fn has_node_result(&self, job: JobId, path: &Path) -> bool {
        self.get(job, path).is_some_and(Ballot::has_node_vote)
    }
}

#[cfg(test)]
mod tests;
