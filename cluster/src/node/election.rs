//! Who is master.
//!
//! Two masters can waste work but cannot give a wrong answer, so there is no quorum and no vote.
//! A worker stays with its master for as long as it hears it, and masters that meet settle the
//! matter between themselves.

use std::time::Duration;

use taskgrove_protocol::{ElectionCounters, ElectionState, MasterClaim, Message, PeerId, Record};
use tracing::{info, warn};

use super::follower::Follower;
use super::{Node, Role};
use crate::master::Master;
use crate::time::{CLAIM, CLAIM_JITTER, SEARCH, STANDBY_CLAIMS};
use crate::{Instant, LinkId};

/// A node that hears no master.
pub(super) struct Seeker {
    /// When this node, or any neighbour, last heard a master.
    pub heard: Instant,
    /// How long after `heard` the node claims to be master.
    pub patience: Duration,
    /// From when the node dials every address that it knows.
    pub search: Instant,
    /// The master that the node had. Perhaps only the link broke, so that one is dialled at once.
    pub lost: Option<PeerId>,
}

impl Node {
    pub(super) fn election_state(&self) -> ElectionState {
        match &self.role {
            Role::Seeking(_) => ElectionState::Seeking,
            Role::Following(follower) => {
                ElectionState::Following { master: follower.master, address: follower.address }
            }
            Role::Leading(master) => ElectionState::Leading(master.claim(&self.host)),
        }
    }

    /// A seeker follows any master that it hears, and claims once no neighbour has heard one for a
    /// while. So one bad link unseats nobody.
    pub(super) fn elect(&mut self) {
        if let Role::Leading(master) = &mut self.role {
            // A worker may bring news of a later term from the other side of a partition.
            let known = self.host.ledger.election_counters().term;
            if known > master.term {
                self.rise_above(known);
            }
            return;
        }
        let Role::Seeking(seeker) = &mut self.role else { return };
        let masters = self.host.links.neighbours();
        let masters =
            masters.filter_map(|(link, other)| Some((other.claim()?.term, other.id, link)));
        if let Some((.., link)) = masters.max() {
            self.follow(link);
        } else if self.host.links.neighbours_masters().any(|(master, _)| master != self.host.me) {
            seeker.heard = self.host.now;
        } else if seeker.heard + seeker.patience <= self.host.now {
            self.claim(0);
        }
    }

    /// Someone pressed `m`.
    pub(super) fn take_over(&mut self) {
        let claims = self.host.links.neighbours().filter_map(|(_, other)| other.claim());
        let known = claims
            .map(|claim| claim.presses)
            .fold(self.host.ledger.election_counters().presses, u64::max);
        let press = known.saturating_add(1);
        self.host.record(Record::ElectionCounters(ElectionCounters { term: 0, presses: press }));
        match &mut self.role {
            Role::Leading(master) => master.press = press,
            Role::Seeking(_) | Role::Following(_) => self.claim(press),
        }
    }

    fn claim(&mut self, press: u64) {
        let term = self.host.ledger.election_counters().term.saturating_add(1);
        self.host.record(Record::ElectionCounters(ElectionCounters { term, presses: 0 }));
        info!("this node is master, in term {term}");
        let master = Master::new(&mut self.host, term, press);
        self.assume(Role::Leading(Box::new(master)));
    }

    fn follow(&mut self, link: LinkId) {
        let Some(follower) = Follower::new(&self.host, link) else { return };
        info!("the master is at {}", follower.address);
        self.assume(Role::Following(follower));
        self.on_master_heartbeat(link);
    }

    /// Standbys have the results, so they claim first.
    pub(super) fn seek(&mut self) {
        let (rank, lost) = match &self.role {
            Role::Following(old) => (old.standby_rank(self.host.me), Some(old.master)),
            Role::Seeking(_) | Role::Leading(_) => (None, None),
        };
        let patience = rank.and_then(|rank| STANDBY_CLAIMS.get(rank).copied());
        let patience = patience.unwrap_or_else(|| ordinary_patience(&mut self.host.rng));
        let now = self.host.now;
        self.assume(Role::Seeking(Seeker { heard: now, patience, search: now + SEARCH, lost }));
    }

    /// What a frozen node knew is out of date, so it begins as if it had just started. Above all,
    /// a master has been replaced by now, and must not unseat its successor.
    pub(super) fn on_unfrozen(&mut self) {
        if matches!(self.election_state(), ElectionState::Leading(claim) if claim.workers == 0) {
            return;
        }
        warn!("this node was frozen, and looks for the master anew");
        self.close_silent_links();
        let (now, patience) = (self.host.now, ordinary_patience(&mut self.host.rng));
        self.assume(Role::Seeking(Seeker { heard: now, patience, search: now, lost: None }));
    }

    /// Acts on a neighbour's new heartbeat.
    pub(super) fn on_election_state(&mut self, link: LinkId) {
        let Some(other) = self.host.links.get(link) else { return };
        match (&mut self.role, other.claim()) {
            (Role::Following(follower), Some(_)) if follower.link == link => {
                self.on_master_heartbeat(link)
            }
            (Role::Following(follower), None) if follower.link == link => {
                info!("the master stepped down");
                self.seek();
            }
            (Role::Leading(master), rival) => {
                if !other.follows(self.host.me) {
                    master.on_left(&self.host, link, other.id);
                }
                if let Some(rival) = rival {
                    self.meet(link, other.id, rival.clone());
                }
            }
            (Role::Following(_) | Role::Seeking(_), _) => {}
        }
    }

    fn on_master_heartbeat(&mut self, link: LinkId) {
        if let Role::Following(follower) = &mut self.role
            && let Some(claim) = self.host.links.get(link).and_then(|master| master.claim())
        {
            follower.standbys.clone_from(&claim.standbys);
            self.host.record(Record::ElectionCounters(ElectionCounters {
                term: claim.term,
                presses: claim.presses,
            }));
        }
    }

    /// When two masters meet, the one with the lower id decides for both.
    fn meet(&mut self, link: LinkId, rival: PeerId, theirs: MasterClaim) {
        let ElectionState::Leading(ours) = self.election_state() else { return };
        if rival < self.host.me {
            return;
        }
        // A verdict stands while it is on its way, or both might step down.
        let is_decided = self
            .host
            .links
            .neighbours()
            .any(|(_, other)| other.id == rival && other.told_to_yield >= Some(theirs.press));
        if is_decided || wins(&ours, &theirs) {
            if let Some(other) = self.host.links.get_mut(link) {
                other.told_to_yield = Some(theirs.presses);
            }
            self.rise_above(theirs.term);
            self.announce();
            self.host.send(link, Message::Yield { presses: theirs.presses });
        } else {
            self.host.send(link, Message::Concede { term: ours.term });
            self.follow(link);
        }
    }

    pub(super) fn on_yield(&mut self, link: LinkId, presses: u64) {
        if matches!(&self.role, Role::Leading(master) if master.press <= presses) {
            self.follow(link);
        }
    }

    /// The winner moves to a term above the loser's.
    pub(super) fn rise_above(&mut self, term: u64) {
        if let Role::Leading(master) = &mut self.role {
            master.term = master.term.max(term.saturating_add(1));
            self.host.record(Record::ElectionCounters(ElectionCounters {
                term: master.term,
                presses: 0,
            }));
        }
    }
}

pub(super) fn ordinary_patience(rng: &mut fastrand::Rng) -> Duration {
    CLAIM + CLAIM_JITTER.mul_f64(rng.f64())
}

/// A master chosen by a press that the other has not heard of wins, else the one with more workers,
/// else the one who decides. So a laptop that comes back unseats nobody.
fn wins(ours: &MasterClaim, theirs: &MasterClaim) -> bool {
    (ours.press > theirs.presses, ours.workers) >= (theirs.press > ours.presses, theirs.workers)
}
