//! The results that have come in for one task, and what is to be made of them.

use std::net::IpAddr;
use std::time::Duration;

use taskgrove_protocol::{Attestation, Payload, PeerId, Provenance};

pub(super) struct Ballot {
    pub votes: Vec<Vote>,
    /// The peers that tried, and gave no result.
    pub excused: Vec<PeerId>,
    /// The excused peers that tried and gave no result, each with the time that it took.
    pub mishaps: Vec<(PeerId, Duration)>,
    /// Whether a node must compute it, whatever the votes say.
    pub is_for_nodes: bool,
    /// Whether the prototype's `validate` has passed the first vote.
    pub is_valid: bool,
    /// Drawn from 0 to 1. A node computes the task again if this is below the checked share.
    pub lot: f64,
    /// The further results that its last verdict asked for.
    pub wants: (Whom, usize),
}

pub(super) struct Vote {
    pub result: LeafResult,
    /// What is known of a volunteer. A node has none.
    pub volunteer: Option<Voter>,
}

/// What one peer has made of a leaf.
pub struct LeafResult {
    pub peer: PeerId,
    pub output: Payload,
    /// Whether the output tells of a program's failure.
    pub is_failed_row: bool,
    pub took: Duration,
    pub log: String,
}

/// A volunteer, as it stood when it voted.
#[derive(Clone, Copy)]
pub(super) struct Voter {
    pub attestation: Attestation,
    pub address: IpAddr,
    pub is_stranger: bool,
    /// Whether its vote counts. One that does not can only be confirmed or refuted.
    pub is_believed: bool,
}

/// Who may give a further result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Whom {
    /// Any peer that has not tried.
    Anyone,
    /// A node, or a volunteer at an address that has not voted.
    Elsewhere,
    /// A node, or an admitted volunteer.
    Believed,
    Node,
}

/// What a verdict depends on besides the ballot.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// How many different peers must try.
    pub quorum: usize,
    /// How many further ones may be asked for want of a majority.
    pub spare: usize,
    /// Whether the prototype has a `validate`, or may have.
    pub validates: bool,
    /// The share of the believed voters' results that nodes compute again.
    pub checked_share: f64,
    /// Whether a believed voter has a record good enough to need no second opinion.
    pub is_seasoned: bool,
    /// Whether a node has checked a result of each believed voter in this job.
    pub is_audited: bool,
    /// Whether a peer is there to give a second opinion.
    pub has_elsewhere: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// This many further results are needed.
    Ask(Whom, usize),
    Validate,
    /// It would be accepted if its volunteers had been audited.
    Hold,
    /// The vote at this place is right. Volunteers who differ from it have lied, if nodes agree.
    Accept(usize),
    /// Nodes disagree, so the prototype has no one answer.
    Nondeterministic,
}

impl Ballot {
    pub fn new(lot: f64, wanted: usize) -> Self {
        let (votes, excused, mishaps) = Default::default();
        let wants = (Whom::Anyone, wanted);
        Self { votes, excused, mishaps, is_for_nodes: false, is_valid: false, lot, wants }
    }

    pub fn has_tried(&self, peer: PeerId) -> bool {
        self.excused.contains(&peer) || self.votes.iter().any(|vote| vote.result.peer == peer)
    }

    /// The volunteers whose votes count.
    pub fn believed(&self) -> impl Iterator<Item = Voter> {
        self.votes.iter().filter_map(|vote| vote.volunteer).filter(|voter| voter.is_believed)
    }

    pub fn has_address(&self, address: IpAddr) -> bool {
        self.believed().any(|voter| voter.address == address)
    }

    /// Whether believed volunteers at two addresses have voted.
    pub fn is_seconded(&self) -> bool {
        let mut addresses = self.believed().map(|voter| voter.address);
        addresses.next().is_some_and(|first| addresses.any(|address| address != first))
    }

    /// Each peer's first vote. A lone node gives a second before anyone is blamed.
    pub fn first_votes(&self) -> impl Iterator<Item = &Vote> + Clone {
        let is_first = |&(at, vote): &(usize, &Vote)| {
            self.votes[..at].iter().all(|earlier| earlier.result.peer != vote.result.peer)
        };
        self.votes.iter().enumerate().filter(is_first).map(|(_, vote)| vote)
    }

    fn node_votes(&self) -> impl Iterator<Item = (usize, &Vote)> + Clone {
        self.votes.iter().enumerate().filter(|(_, vote)| vote.volunteer.is_none())
    }

    pub fn has_node_vote(&self) -> bool {
        self.node_votes().next().is_some()
    }

    pub fn is_disputed(&self) -> bool {
        self.has_node_vote() && !are_equal(self.votes.iter())
    }

    pub fn do_nodes_agree(&self) -> bool {
        are_equal(self.node_votes().map(|(_, vote)| vote))
    }

    /// What the vote at `place` rests on, if it is accepted.
    pub fn provenance(&self, place: usize) -> Provenance {
        let winner = &self.votes[place];
        let mut provenance =
            Provenance { failed_rows: winner.result.is_failed_row.into(), ..Provenance::default() };
        if winner.volunteer.is_some() && !self.is_valid {
            self.believed().for_each(|voter| provenance.cite(&[voter.attestation]));
            provenance.unconfirmed = self.believed().all(|voter| voter.is_stranger).into();
        }
        provenance
    }

    pub fn verdict(&self, given: Circumstances) -> Verdict {
        match (self.missing_votes(given), self.node_votes().next()) {
            (missing @ 1.., _) => Verdict::Ask(Whom::Anyone, missing),
            (0, Some((place, _))) => self.verdict_of_nodes(place, given),
            (0, None) => self.verdict_of_volunteers(given),
        }
    }

    /// The votes that the quorum lacks, or else the fewest that could make a majority.
    fn missing_votes(&self, given: Circumstances) -> usize {
        let cast = self.first_votes().count();
        // A peer that was excused is replaced, if there is one to spare.
        let short = given.quorum.saturating_sub(cast);
        if let missing @ 1.. = short.saturating_sub(self.excused.len()).max(short.min(given.spare))
        {
            return missing;
        }
        let lead = self.first_votes().map(|vote| self.support(vote)).max();
        let fewest = lead.map_or(0, |lead| (cast + 1).saturating_sub(2 * lead));
        if fewest <= given.spare { fewest } else { 0 }
    }

    fn support(&self, vote: &Vote) -> usize {
        self.first_votes().filter(|other| other.result.output == vote.result.output).count()
    }

    /// It takes two computations by nodes to blame a volunteer, since the fault may be the code's.
    fn verdict_of_nodes(&self, first: usize, given: Circumstances) -> Verdict {
        if !self.do_nodes_agree() {
            let nodes = self.node_votes().map(|(_, vote)| vote);
            let of_all =
                || self.node_with_majority(self.first_votes()).filter(|_| given.quorum > 1);
            let winner = self.node_with_majority(nodes).or_else(of_all);
            return winner.map_or(Verdict::Nondeterministic, Verdict::Accept);
        }
        match are_equal(self.votes.iter()) || self.node_votes().count() > 1 {
            true => Verdict::Accept(first),
            false => Verdict::Ask(Whom::Node, 1),
        }
    }

    /// The place of a node's vote with which most of `voters` agree.
    fn node_with_majority<'a>(
        &self,
        voters: impl Iterator<Item = &'a Vote> + Clone,
    ) -> Option<usize> {
        let has_majority = |(_, vote): &(usize, &Vote)| {
            let like = voters.clone().filter(|other| other.result.output == vote.result.output);
            2 * like.count() > voters.clone().count()
        };
        Some(self.node_votes().find(has_majority)?.0)
    }

    fn verdict_of_volunteers(&self, given: Circumstances) -> Verdict {
        if self.is_for_nodes || self.lot < given.checked_share || !are_equal(self.votes.iter()) {
            return Verdict::Ask(Whom::Node, 1);
        }
        if given.validates {
            return if self.is_valid { Verdict::Accept(0) } else { Verdict::Validate };
        }
        let is_believed = |vote: &Vote| vote.volunteer.is_some_and(|voter| voter.is_believed);
        match self.votes.iter().position(is_believed) {
            None => Verdict::Ask(Whom::Believed, 1),
            Some(_) if !given.is_seasoned && !self.is_seconded() => {
                Verdict::Ask(if given.has_elsewhere { Whom::Elsewhere } else { Whom::Node }, 1)
            }
            Some(place) if given.is_audited => Verdict::Accept(place),
            Some(_) => Verdict::Hold,
        }
    }
}

fn are_equal<'a>(mut votes: impl Iterator<Item = &'a Vote>) -> bool {
    votes.next().is_none_or(|first| votes.all(|vote| vote.result.output == first.result.output))
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    const NEW: Circumstances = Circumstances {
        quorum: 1,
        spare: 0,
        validates: false,
        checked_share: 0.1,
        is_seasoned: false,
        is_audited: true,
        has_elsewhere: true,
    };
    const SEASONED: Circumstances = Circumstances { is_seasoned: true, ..NEW };

    /// `A1` is node A's output 1, and `a1` that of a volunteer at address a. `?1` is the output of a
    /// stranger who is not believed.
    #[track_caller]
    fn check(given: Circumstances, votes: &str, expected: Verdict) {
        let vote = |(place, vote): (u8, &str)| {
            let &[name, output] = vote.as_bytes() else { panic!("{vote}") };
            let peer = PeerId([if name.is_ascii_uppercase() { name } else { place }; 32]);
            let volunteer = (!name.is_ascii_uppercase()).then(|| Voter {
                attestation: Attestation { peer, bars: 0 },
                address: [name; 4].into(),
                is_stranger: name == b'?',
                is_believed: name != b'?',
            });
            let (is_failed_row, took, log) = Default::default();
            Vote {
                result: LeafResult { peer, output: vec![output].into(), is_failed_row, took, log },
                volunteer,
            }
        };
        let votes = (0..).zip(votes.split_whitespace()).map(vote).collect();
        assert_eq!(Ballot { votes, ..Ballot::new(0.5, 1) }.verdict(given), expected);
    }

    #[test]
    fn a_new_volunteer_needs_a_second_opinion_from_elsewhere() {
        check(NEW, "A1", Accept(0));
        check(NEW, "a1", Ask(Whom::Elsewhere, 1));
        check(NEW, "a1 a1", Ask(Whom::Elsewhere, 1));
        check(NEW, "a1 b1", Accept(0));
        check(NEW, "a1 A1", Accept(1));
        check(Circumstances { has_elsewhere: false, ..NEW }, "a1", Ask(Whom::Node, 1));
        check(SEASONED, "a1", Accept(0));
    }

    #[test]
    fn a_strangers_result_stands_only_once_a_believed_peer_has_given_it_too() {
        check(SEASONED, "?1", Ask(Whom::Believed, 1));
        check(SEASONED, "?1 ?1 ?1", Ask(Whom::Believed, 1));
        check(SEASONED, "?1 a1", Accept(1));
        check(NEW, "?1 A1", Accept(1));
        check(NEW, "?1 a1", Ask(Whom::Elsewhere, 1));
        check(SEASONED, "?1 a2", Ask(Whom::Node, 1));
        check(Circumstances { validates: true, ..NEW }, "?1", Validate);
    }

    #[test]
    fn nodes_check_a_share_of_everything_and_one_result_of_everyone() {
        check(Circumstances { checked_share: 0.6, ..SEASONED }, "a1", Ask(Whom::Node, 1));
        check(Circumstances { checked_share: 0.6, ..NEW }, "a1 b1", Ask(Whom::Node, 1));
        check(Circumstances { is_audited: false, ..SEASONED }, "a1", Hold);
    }

    #[test]
    fn nodes_settle_a_disagreement_by_computing_twice() {
        check(NEW, "a1 b2", Ask(Whom::Node, 1));
        check(NEW, "a1 b1 A2", Ask(Whom::Node, 1));
        check(NEW, "a1 b1 A2 B2", Accept(2));
        check(NEW, "a1 A2 A2", Accept(1));
        check(NEW, "a1 A2 B1", Nondeterministic);
        check(NEW, "a1 A2 A3", Nondeterministic);
    }

    #[test]
    fn a_vote_adds_the_fewest_replicas_that_could_make_a_majority() {
        let of = |quorum, spare| Circumstances { quorum, spare, ..NEW };
        check(of(3, 4), "A1", Ask(Whom::Anyone, 2));
        check(of(3, 4), "A1 B2 C2", Accept(1));
        check(of(3, 4), "A1 B2 c2", Accept(1));
        check(of(5, 0), "A1 B1 C2 d2 e2", Accept(0));
        check(of(2, 4), "A1 B2", Ask(Whom::Anyone, 1));
        check(of(3, 4), "A1 B2 C3", Ask(Whom::Anyone, 2));
        check(of(4, 4), "A1 B1 C2 D3", Ask(Whom::Anyone, 1));
        check(of(3, 1), "A1 B2 C3", Nondeterministic);
        check(of(3, 1), "a1 b2 c3", Ask(Whom::Node, 1));
        check(of(3, 4), "a1 b1 c2", Ask(Whom::Node, 1));
    }

    #[test]
    fn validate_takes_the_place_of_a_second_opinion() {
        check(Circumstances { validates: true, ..NEW }, "a1", Validate);
        check(Circumstances { validates: true, ..NEW }, "A1", Accept(0));
    }
}
