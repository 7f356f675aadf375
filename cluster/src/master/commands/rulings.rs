//! Admits, bars and readmits peers, and changes what is asked of them.

use std::collections::BTreeSet;

use taskgrove_protocol::api::{Refusal, RequirementsChange, Response, RulingChange};
use taskgrove_protocol::limits::{CRITERIA_BYTES, NAME_BYTES, REFERENCE_BYTES, REFERENCES};
use taskgrove_protocol::{Criterion, PeerId, PeerRequirements, Record, Reference, Ruling, frame};

use crate::host::Host;
use crate::master::Master;
use crate::master::parts::ratings::TrustEvent;

impl Master {
    pub(super) fn rule(
        &mut self,
        host: &mut Host,
        names: Vec<String>,
        change: RulingChange,
    ) -> Result<(), Refusal> {
        let known = self.known_peers(host);
        let peers = names.into_iter().map(|name| self.peer_called(host, &known, name));
        let peers = peers.collect::<Result<Vec<_>, _>>()?;
        let objection = peers.iter().find_map(|&peer| self.objection(host, peer, change));
        if let Some(objection) = objection {
            return Err(Refusal::Invalid(objection));
        }
        peers.into_iter().for_each(|peer| self.change_ruling(host, peer, change));
        Ok(())
    }

    /// Ids go before names, since a volunteer may call itself by another's id. A full id need not be
    /// known: its peer may have left a moment ago, before anything was recorded of it.
    fn peer_called(
        &self,
        host: &Host,
        known: &BTreeSet<PeerId>,
        name: String,
    ) -> Result<PeerId, Refusal> {
        if let Some(id) = PeerId::from_hex(&name) {
            return Ok(id);
        }
        let (mut meant, others): (Vec<PeerId>, _) =
            known.iter().partition(|peer| peer.is_spelt(&name));
        if meant.is_empty() {
            meant.extend(others.into_iter().filter(|&peer| self.workers.name(host, peer) == name));
        }
        match meant[..] {
            [peer] => Ok(peer),
            [] => Err(Refusal::NoSuchPeer(name)),
            _ => Err(Refusal::AmbiguousPeer(name)),
        }
    }

    /// Why a change would not do what the operator takes it to, if it would not.
    fn objection(&self, host: &Host, peer: PeerId, change: RulingChange) -> Option<String> {
        let objection = match change {
            RulingChange::Reliability(Some(1001..)) => "can have a reliability between 0 and 1",
            RulingChange::Admit | RulingChange::Unadmit if host.ledger.member(peer).is_some() => {
                "is a node, and needs no admission"
            }
            RulingChange::Admit if host.ledger.is_barred(peer) => {
                "is barred; `taskgrove trust readmit` lifts that"
            }
            RulingChange::Unadmit if self.workers.is_invited(host, peer) => {
                "came by an invitation; end that with `taskgrove link --revoke`, or bar the peer"
            }
            _ => return None,
        };
        Some(format!("{:?} {objection}", self.workers.name(host, peer)))
    }

    pub(in crate::master) fn change_ruling(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        change: RulingChange,
    ) {
        let old = host.ledger.ruling(peer);
        let new = match change {
            RulingChange::Bar if old.is_barred => old,
            RulingChange::Bar => {
                Ruling { bars: old.bars.saturating_add(1), is_barred: true, ..old }
            }
            RulingChange::Readmit => Ruling { is_barred: false, ..old },
            RulingChange::Reliability(reliability) => Ruling { reliability, ..old },
            // Revoking its invitation is still to end its admission.
            RulingChange::Admit if self.workers.is_invited(host, peer) => old,
            RulingChange::Admit => Ruling { is_admitted: true, ..old },
            RulingChange::Unadmit => Ruling { is_admitted: false, ..old },
        };
        if new.bars > old.bars {
            self.ratings.add(&host.ledger, peer, TrustEvent::Barred);
        }
        if new != old {
            self.remember_volunteer(host, peer);
            let version = old.version.saturating_add(1);
            self.record(host, Record::Ruling(peer, Ruling { version, ..new }));
        }
    }

    pub(super) fn requirements(host: &Host) -> Response {
        let mut requirements = host.ledger.requirements().cloned().unwrap_or_default();
        requirements.references.splice(..0, host.reference.clone());
        Response::PeerRequirements(requirements)
    }

    pub(super) fn change_requirements(
        &mut self,
        host: &mut Host,
        change: RequirementsChange,
    ) -> Result<(), Refusal> {
        let old = host.ledger.requirements().cloned().unwrap_or_default();
        let mut new = old.clone();
        match change {
            RequirementsChange::Require(criteria) => new.require = criteria,
            RequirementsChange::Remove(name) => {
                new.references.retain(|reference| reference.name != name)
            }
            RequirementsChange::Add { name, prototype, input } => {
                add(&mut new.references, Reference { name, version: 1, prototype, input })?;
            }
        }
        check_criteria(&new.require).map_err(Refusal::Oversized)?;
        if new != old {
            let version = old.version.saturating_add(1);
            self.record(host, Record::PeerRequirements(PeerRequirements { version, ..new }));
        }
        Ok(())
    }
}

fn add(references: &mut Vec<Reference>, mut new: Reference) -> Result<(), Refusal> {
    if !new.input.contains(Reference::SEED) {
        return Err(Refusal::Invalid(format!(
            "a reference task's input needs {} where a number may stand, or an old answer would pass",
            Reference::SEED
        )));
    }
    match references.binary_search_by(|old| old.name.cmp(&new.name)) {
        Ok(at) => {
            let old = &references[at];
            let is_changed = (&old.prototype, &old.input) != (&new.prototype, &new.input);
            new.version = old.version.saturating_add(is_changed.into());
            references[at] = new.clone();
        }
        Err(at) => references.insert(at, new.clone()),
    }
    let is_small = new.name.len() <= NAME_BYTES
        && new.prototype.is_within_limits()
        && new.input.len() <= REFERENCE_BYTES;
    (is_small && references.len() <= REFERENCES).then_some(()).ok_or_else(|| {
        Refusal::Oversized(format!(
            "there may be {REFERENCES} reference tasks, with names of {NAME_BYTES} bytes and inputs of {REFERENCE_BYTES}"
        ))
    })
}

pub(super) fn check_criteria(criteria: &[Criterion]) -> Result<(), String> {
    match frame::size(&criteria) {
        ..=CRITERIA_BYTES => Ok(()),
        _ => Err(format!("the criteria may have {CRITERIA_BYTES} bytes in all")),
    }
}
