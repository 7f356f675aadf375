//! One job's open ballots, and the volunteers that nodes have checked in it.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::limits::{TREE_BYTES, UNDECIDED_RESULTS};
use taskgrove_protocol::{Path, Payload, PeerId, Prototype, TaskResult};

use super::ballot::{Ballot, Vote, Whom};
use crate::Instant;

#[derive(Default)]
pub(super) struct Ballots {
    open: BTreeMap<Path, Ballot>,
    by_volunteer: BTreeMap<PeerId, Undecided>,
    /// Ballots whose verdict may have changed.
    pub unsettled: BTreeSet<Path>,
    /// Whether volunteers have come or gone since all the ballots were last judged.
    pub is_behind: bool,
    /// The volunteers of whom a node has checked a result. No result rests on any other.
    pub audited: BTreeSet<PeerId>,
    /// Prototypes that turned out to have no `validate`.
    pub unvalidated: BTreeSet<Prototype>,
    /// Ballots in which a node contradicts a volunteer, with their inputs, while the tree is rebuilt.
    disputes: BTreeMap<Path, (Payload, Vec<Vote>)>,
}

/// One volunteer's votes in open ballots.
pub(super) struct Undecided {
    pub paths: BTreeSet<Path>,
    /// Since when it has had any such vote.
    pub since: Instant,
    /// Whether any of its votes in that time has counted.
    is_believed: bool,
}

impl Ballots {
    pub fn get(&self, path: &Path) -> Option<&Ballot> {
        self.open.get(path)
    }

    /// A ballot to change, which is then judged again.
    pub fn amend(&mut self, path: &Path) -> Option<&mut Ballot> {
        let ballot = self.open.get_mut(path)?;
        self.unsettled.insert(path.clone());
        Some(ballot)
    }

    /// A ballot to change, which is made if there is none and is then judged again.
    pub fn open(&mut self, path: &Path, new: impl FnOnce() -> Ballot) -> &mut Ballot {
        self.unsettled.insert(path.clone());
        self.open.entry(path.clone()).or_insert_with(new)
    }

    pub fn cast(&mut self, now: Instant, path: &Path, vote: Vote) {
        if let Some(voter) = vote.volunteer {
            let first = Undecided { paths: BTreeSet::new(), since: now, is_believed: false };
            let undecided = self.by_volunteer.entry(vote.result.peer).or_insert(first);
            undecided.paths.insert(path.clone());
            undecided.is_believed |= voter.is_believed;
        }
        self.amend(path).expect("a vote follows the opening").votes.push(vote);
    }

    pub fn want(&mut self, path: &Path, wants: (Whom, usize)) {
        if let Some(ballot) = self.open.get_mut(path) {
            ballot.wants = wants;
        }
    }

    pub fn close(&mut self, path: &Path) -> Option<Ballot> {
        let ballot = self.open.remove(path)?;
        self.unsettled.remove(path);
        for vote in &ballot.votes {
            if let Some(Undecided { paths, .. }) = self.by_volunteer.get_mut(&vote.result.peer)
                && paths.remove(path)
                && paths.is_empty()
            {
                self.by_volunteer.remove(&vote.result.peer);
            }
        }
        Some(ballot)
    }

    /// Closes the ballots that fit, and returns them with their tasks.
    pub fn close_where(&mut self, fits: impl Fn(&Ballot) -> bool) -> Vec<(Path, Ballot)> {
        let fitting = self.open.iter().filter(|(_, ballot)| fits(ballot));
        let paths: Vec<_> = fitting.map(|(path, _)| path.clone()).collect();
        paths.into_iter().filter_map(|path| Some((path.clone(), self.close(&path)?))).collect()
    }

    pub fn close_below(&mut self, top: &Path) {
        while let Some((path, _)) = self.open.range(top..).next()
            && top.contains(path)
        {
            self.close(&path.clone());
        }
    }

    /// Closes every ballot, but keeps what may yet convict someone. `input` gives each task's.
    pub fn set_aside<'a>(&mut self, input: impl Fn(&Path) -> Option<&'a Payload>) {
        for (path, ballot) in self.close_where(|_| true) {
            if let Some(input) = input(&path).filter(|_| ballot.is_disputed()) {
                self.disputes.insert(path, (input.clone(), ballot.votes));
            }
        }
    }

    /// The votes that were set aside, if the task has come up again with the same input.
    pub fn resume(&mut self, path: &Path, input: Option<&Payload>) -> Vec<Vote> {
        let same = self.disputes.remove(path).filter(|(old, _)| Some(old) == input);
        same.map(|(_, votes)| votes).unwrap_or_default()
    }

    /// Whichever master accepted a result had audited those that it rests on.
    pub fn on_accepted(&mut self, result: &TaskResult) {
        self.close_below(&result.path);
        result
            .provenance
            .attestations
            .iter()
            .for_each(|attestation| self.on_audited(attestation.peer));
    }

    pub fn on_audited(&mut self, peer: PeerId) {
        if self.audited.insert(peer) {
            self.reconsider(peer);
        }
    }

    /// Takes back all the votes of a volunteer, and returns their tasks.
    pub fn withdraw(&mut self, peer: PeerId) -> BTreeSet<Path> {
        let paths = self.by_volunteer.remove(&peer).map(|it| it.paths).unwrap_or_default();
        for path in &paths {
            if let Some(ballot) = self.amend(path) {
                ballot.votes.retain(|vote| vote.result.peer != peer);
                ballot.is_valid = false;
            }
        }
        paths
    }

    /// The volunteers that have votes in open ballots.
    pub fn voters(&self) -> impl Iterator<Item = PeerId> {
        self.by_volunteer.keys().copied()
    }

    /// Makes a volunteer's votes those of a stranger, whom the job may or may not believe.
    pub fn demote(&mut self, peer: PeerId, is_believed: bool) {
        let Some(undecided) = self.by_volunteer.get_mut(&peer) else { return };
        undecided.is_believed = is_believed;
        for path in &undecided.paths {
            let votes = self.open.get_mut(path).into_iter().flat_map(|ballot| &mut ballot.votes);
            for voter in
                votes.filter(|vote| vote.result.peer == peer).flat_map(|vote| &mut vote.volunteer)
            {
                (voter.is_stranger, voter.is_believed) = (true, is_believed);
            }
        }
        self.reconsider(peer);
    }

    pub fn reconsider(&mut self, peer: PeerId) {
        let paths = self.by_volunteer.get(&peer).into_iter().flat_map(|it| &it.paths);
        self.unsettled.extend(paths.cloned());
    }

    pub fn reconsider_all(&mut self) {
        self.unsettled.extend(self.open.keys().cloned());
    }

    pub fn catch_up(&mut self) {
        if std::mem::take(&mut self.is_behind) {
            self.reconsider_all();
        }
    }

    /// The votes of each believed volunteer that has yet to be audited.
    pub fn unaudited(&self) -> impl Iterator<Item = &Undecided> {
        let voters = self.by_volunteer.iter().filter(|(_, votes)| votes.is_believed);
        voters.filter(|(peer, _)| !self.audited.contains(peer)).map(|(_, votes)| votes)
    }

    /// Whether a volunteer is to start no more ballots until some are closed.
    pub fn is_full(&self, peer: PeerId, output_bytes: usize) -> bool {
        self.by_volunteer.get(&peer).is_some_and(|it| it.paths.len() >= UNDECIDED_RESULTS)
            || self.open.len().saturating_mul(output_bytes) >= TREE_BYTES
    }
}
