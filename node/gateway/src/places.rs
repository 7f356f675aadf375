//! Counts a server's connections of both kinds against its limits.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{ConnectionId, Limits};

pub(crate) struct Places {
    pub limits: Limits,
    taken: Mutex<Taken>,
}

/// One connection's place, which is free again when this is dropped.
pub(crate) struct Place {
    pub id: ConnectionId,
    places: Arc<Places>,
    address: Option<IpAddr>,
    is_unproven: bool,
}

#[derive(Default)]
struct Taken {
    next_id: u64,
    connections: Tally,
    /// These are counted by [`network`].
    unproven: Tally,
}

#[derive(Default)]
struct Tally {
    all: usize,
    by_address: HashMap<IpAddr, usize>,
}

impl Places {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, taken: Mutex::default() })
    }

    /// A place for an unproven connection. With no `address`, only the limits on all of them apply.
    pub fn take(self: &Arc<Self>, address: Option<IpAddr>) -> Option<Place> {
        let (mut taken, limits) = (self.taken.lock(), &self.limits);
        let network = address.map(network);
        if !taken.connections.is_below(limits.connections, address, limits.connections_per_address)
            || !taken.unproven.is_below(limits.unproven, network, limits.unproven_per_address)
        {
            return None;
        }
        taken.connections.add(address);
        taken.unproven.add(network);
        taken.next_id += 1;
        let id = ConnectionId(taken.next_id);
        Some(Place { id, places: self.clone(), address, is_unproven: true })
    }
}

impl Place {
    pub fn limits(&self) -> &Limits {
        &self.places.limits
    }

    pub fn prove(&mut self) {
        if std::mem::take(&mut self.is_unproven) {
            self.places.taken.lock().unproven.remove(self.address.map(network));
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.prove();
        self.places.taken.lock().connections.remove(self.address);
    }
}

impl Tally {
    fn is_below(&self, most: usize, address: Option<IpAddr>, most_there: usize) -> bool {
        let there = address.and_then(|address| self.by_address.get(&address));
        self.all < most && there.is_none_or(|&there| there < most_there)
    }

    fn add(&mut self, address: Option<IpAddr>) {
        self.all += 1;
        if let Some(address) = address {
            *self.by_address.entry(address).or_default() += 1;
        }
    }

    fn remove(&mut self, address: Option<IpAddr>) {
        self.all -= 1;
        if let Some(Entry::Occupied(mut there)) = address.map(|it| self.by_address.entry(it)) {
            *there.get_mut() -= 1;
            if *there.get() == 0 {
                there.remove();
            }
        }
    }
}

/// One machine may use any of the IPv6 addresses that share its first 64 bits.
fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
    }
}
