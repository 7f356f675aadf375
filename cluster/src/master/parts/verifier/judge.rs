//! Turns the verdict on a ballot into a decision, and gives each voter its due.

use taskgrove_protocol::{Attestation, Path, PeerId, Provenance, Tally};

use super::ballot::{Ballot, Circumstances, LeafResult, Verdict, Voter, Whom};
use super::ballots::Ballots;
use crate::host::Host;
use crate::master::parts::jobs::ActiveJob;
use crate::master::parts::ratings::{Ratings, TrustEvent};
use crate::master::parts::rosters::{Roster, Rosters};
use crate::master::parts::workers::Workers;

/// A volunteer needs second opinions until this many of its results have been borne out.
const PROBATION: u64 = 8;

/// What the checked share of a volunteer's results falls to, unless the job asks for more.
const LEAST_CHECKED: f64 = 0.04;

/// Half of a newcomer's results are checked, then a third, a quarter, and so on.
pub(super) fn checked_share(checked: u64) -> f64 {
    (checked as f64 + 2.0).recip().max(LEAST_CHECKED)
}

/// One job, and the peers that may compute it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub job: &'a ActiveJob,
    pub roster: &'a Roster,
    pub workers: &'a Workers,
}

pub enum Decision {
    /// The task needs what [`Verifier::wanted`](super::Verifier::wanted) says, which may be only time.
    Undecided,
    /// The prototype's `validate` is to be asked.
    Validate,
    Accept(Box<Accepted>),
    /// These nodes disagree, so the prototype has no one answer.
    Nondeterministic(Vec<PeerId>),
}

pub struct Accepted {
    pub result: LeafResult,
    /// The peers that gave this result.
    pub tally: Tally,
    pub provenance: Provenance,
    /// The volunteers whose results differ from what nodes have computed twice.
    pub liars: Vec<PeerId>,
}

impl<'a> Context<'a> {
    pub fn new(job: &'a ActiveJob, rosters: &'a Rosters, workers: &'a Workers) -> Self {
        Self { job, roster: &rosters[job.roster], workers }
    }

    /// Whether `peer` may compute again what only strangers have.
    pub fn may_confirm(self, peer: PeerId) -> bool {
        self.roster.checkers().contains(&peer)
            || self.roster.able().contains(&peer) && !self.workers.is_stranger(peer)
    }

    pub(super) fn is_of(self, peer: PeerId, whom: Whom, ballot: &Ballot) -> bool {
        self.workers.volunteer(peer).is_none_or(|volunteer| match whom {
            Whom::Anyone => true,
            Whom::Elsewhere => {
                self.workers[peer].is_believed(&self.job.spec)
                    && !ballot.has_address(volunteer.address.ip().to_canonical())
            }
            Whom::Believed => volunteer.is_admitted,
            Whom::Node => false,
        })
    }

    /// How a peer's vote is to be taken, unless the peer is a node.
    pub(super) fn voter(self, host: &Host, peer: PeerId) -> Option<Voter> {
        let volunteer = self.workers.volunteer(peer)?;
        Some(Voter {
            attestation: Attestation { peer, bars: host.ledger.ruling(peer).bars },
            address: volunteer.address.ip().to_canonical(),
            is_stranger: !volunteer.is_admitted,
            is_believed: self.workers[peer].is_believed(&self.job.spec),
        })
    }

    pub(super) fn judge(
        self,
        host: &Host,
        ratings: &mut Ratings,
        ballots: &mut Ballots,
        path: &Path,
    ) -> Decision {
        let ballot = ballots.get(path).expect("only an open ballot is unsettled");
        let verdict = ballot.verdict(self.circumstances(host, ratings, ballots, path, ballot));
        let mut close = || ballots.close(path).expect("it was open just now");
        let (wants, decision) = match verdict {
            Verdict::Ask(whom, count) => ((whom, count), Decision::Undecided),
            Verdict::Hold => ((Whom::Node, 0), Decision::Undecided),
            Verdict::Validate => ((Whom::Node, 0), Decision::Validate),
            Verdict::Accept(place) => {
                let ballot = close();
                return Decision::Accept(
                    self.accept(host, ratings, Some(ballots), ballot, place).into(),
                );
            }
            Verdict::Nondeterministic => {
                let ballot = close();
                let nodes = ballot.first_votes().filter(|vote| vote.volunteer.is_none());
                return Decision::Nondeterministic(nodes.map(|vote| vote.result.peer).collect());
            }
        };
        ballots.want(path, wants);
        decision
    }

    fn circumstances(
        self,
        host: &Host,
        ratings: &Ratings,
        ballots: &Ballots,
        path: &Path,
        ballot: &Ballot,
    ) -> Circumstances {
        let ActiveJob { spec, tree, invalidations, .. } = self.job;
        let volunteers = || ballot.believed().map(|voter| voter.attestation.peer);
        let ratings = || volunteers().map(|peer| ratings.get(&host.ledger, peer));
        let untried = || self.roster.able().iter().copied().filter(|&peer| !ballot.has_tried(peer));
        let validates = !ballots.unvalidated.contains(tree.prototype(path));
        let usual = ratings().filter(|_| !validates).map(|rating| checked_share(rating.checked));
        let percent =
            if invalidations.doubts(path) { 100 } else { spec.check_percent.unwrap_or(0) };
        let most = spec.replicas.map_or(0, |replicas| replicas.most.into());
        let room = most - (ballot.votes.len() + ballot.excused.len()).min(most);
        Circumstances {
            quorum: self.job.quorum(self.roster.able().len()),
            spare: untried().take(room).count(),
            validates,
            checked_share: usual.fold(f64::from(percent) / 100.0, f64::max),
            is_seasoned: ratings().any(|rating| rating.confirmed >= PROBATION),
            is_audited: volunteers().all(|peer| ballots.audited.contains(&peer)),
            has_elsewhere: volunteers().next().is_some()
                && untried().any(|peer| self.is_of(peer, Whom::Elsewhere, ballot)),
        }
    }

    /// Accepts the vote at `place`, and rates every voter. A volunteer's ballots among the `others`
    /// may have been waiting for just this.
    pub(super) fn accept(
        self,
        host: &Host,
        ratings: &mut Ratings,
        mut others: Option<&mut Ballots>,
        mut ballot: Ballot,
        place: usize,
    ) -> Accepted {
        let winner = &ballot.votes[place];
        let (is_checked, is_blameworthy) = (winner.volunteer.is_none(), ballot.do_nodes_agree());
        let is_confirmed = is_checked || ballot.is_valid || ballot.is_seconded();
        let (mut tally, mut liars) = (Vec::new(), Vec::new());
        for vote in ballot.first_votes() {
            let LeafResult { peer, took, .. } = vote.result;
            if vote.result.output != winner.result.output {
                ratings.add(&host.ledger, peer, TrustEvent::Failed(took));
                liars.extend(vote.volunteer.filter(|_| is_blameworthy).map(|_| peer));
                continue;
            }
            tally.push((peer, 1));
            let worth = self.job.estimates.worth();
            let event = TrustEvent::Done { took, worth, is_confirmed, is_checked };
            let confirmed = ratings.add(&host.ledger, peer, event).confirmed;
            let Some((voter, others)) = vote.volunteer.zip(others.as_mut()) else { continue };
            if is_checked && voter.is_believed {
                others.on_audited(peer);
            }
            if is_confirmed && confirmed == PROBATION {
                others.reconsider(peer);
            }
        }
        for &(peer, took) in ballot.mishaps.iter().filter(|_| !winner.result.is_failed_row) {
            ratings.add(&host.ledger, peer, TrustEvent::Failed(took));
        }
        let provenance =
            Provenance { seconded: tally.len() as u64 - 1, ..ballot.provenance(place) };
        let result = ballot.votes.swap_remove(place).result;
        Accepted { result, tally: Tally::from_iter(tally), provenance, liars }
    }
}
