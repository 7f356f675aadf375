//! The address book: what the peers files list, and what came of dialling each address.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use taskgrove_protocol::PeerId;
use taskgrove_protocol::api::{Absence, Absent, Listed};
use taskgrove_protocol::limits::{ADDRESSES, NODES};
use tracing::warn;

use super::links::Reach;
use crate::Instant;
use crate::time::{REDIAL, REDIAL_EACH};

#[derive(Default)]
pub(crate) struct AddressBook {
    listed: BTreeMap<String, Vec<SocketAddr>>,
    dials: BTreeMap<SocketAddr, Dial>,
}

struct Dial {
    /// What came of the last try.
    outcome: Result<PeerId, Absence>,
    /// When the address may be tried again. There is no such time while a try is under way.
    again: Option<Instant>,
}

impl AddressBook {
    /// A name that has resolved once keeps its addresses through a failing name server.
    pub fn list(&mut self, Listed { entry, mut addresses }: Listed) {
        addresses.truncate(ADDRESSES);
        if self.listed.len() < NODES || self.listed.contains_key(&entry) {
            let known = self.listed.entry(entry).or_default();
            if !addresses.is_empty() {
                *known = addresses;
            }
        }
    }

    pub fn listed(&self) -> impl Iterator<Item = Listed> {
        let listed = self.listed.iter();
        listed
            .map(|(entry, addresses)| Listed { entry: entry.clone(), addresses: addresses.clone() })
    }

    /// The addresses of the entries that we have no link to. A name may stand for several machines,
    /// so its other addresses are tried too, each until it fails.
    pub fn unreached(&self, reach: &Reach) -> impl Iterator<Item = SocketAddr> {
        let is_settled = |address: &SocketAddr| {
            self.reaches(&[*address], reach)
                || self.dials.get(address).is_some_and(|dial| dial.outcome.is_err())
        };
        self.listed.values().flat_map(move |addresses| {
            let is_reached = self.reaches(addresses, reach);
            addresses.iter().copied().filter(move |address| !(is_reached && is_settled(address)))
        })
    }

    /// The entries that we have no link to. One that names an `own` address is this node, unless
    /// dialling it has shown otherwise.
    pub fn absent(&self, reach: &Reach, own: &[SocketAddr]) -> Vec<Absent> {
        let unreached = self.listed.iter().filter(|(_, addresses)| !self.reaches(addresses, reach));
        let absent = unreached.filter_map(|(entry, addresses)| {
            let reason = self.reason(addresses);
            let is_us =
                reason == Absence::Connecting && addresses.iter().any(|at| own.contains(at));
            (!is_us).then(|| Absent { entry: entry.clone(), reason })
        });
        absent.collect()
    }

    /// A node counts once, under however many names and addresses it is listed.
    pub fn reaches(&self, addresses: &[SocketAddr], reach: &Reach) -> bool {
        addresses.iter().any(|address| {
            reach.addresses.contains(address)
                || self.answered(*address).is_some_and(|peer| reach.peers.contains(&peer))
        })
    }

    /// Who answered at `address` the last time.
    fn answered(&self, address: SocketAddr) -> Option<PeerId> {
        self.dials.get(&address)?.outcome.as_ref().ok().copied()
    }

    /// Of a host's several addresses, the one that answered tells the most.
    fn reason(&self, addresses: &[SocketAddr]) -> Absence {
        let reasons = addresses.iter().map(|address| match self.dials.get(address) {
            Some(Dial { outcome: Err(reason), .. }) => reason.clone(),
            _ => Absence::Connecting,
        });
        let silence =
            |reason: &Absence| matches!(reason, Absence::NoAnswer { .. } | Absence::Connecting);
        reasons.min_by_key(silence).unwrap_or(Absence::Unresolved)
    }

    /// Begins a try at `address`, unless one is under way or was made just now.
    pub fn begin_dial(&mut self, now: Instant, address: SocketAddr) -> bool {
        let first = Dial { outcome: Err(Absence::Connecting), again: Some(now) };
        self.dials.entry(address).or_insert(first).again.take_if(|again| *again <= now).is_some()
    }

    pub fn on_dialled(
        &mut self,
        now: Instant,
        address: SocketAddr,
        outcome: Result<PeerId, Absence>,
    ) {
        let pause = match outcome {
            Ok(_) => REDIAL,
            Err(_) => {
                let failing = self.dials.values().filter(|dial| dial.outcome.is_err()).count();
                REDIAL.max(REDIAL_EACH * failing as u32)
            }
        };
        let Some(dial) = self.dials.get_mut(&address) else { return };
        if let Err(reason) = &outcome
            && dial.outcome != outcome
        {
            warn!("{address}: {}", reason.to_string().escape_debug());
        }
        *dial = Dial { outcome, again: Some(now + pause) };
    }
}
