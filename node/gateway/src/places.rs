//! Counts a server's connections of both kinds against its limits.

use std::collections::HashMap;
use std::net::IpAddr;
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
    all: Count,
    by_address: HashMap<IpAddr, Count>,
}

#[derive(Default, Clone, Copy)]
struct Count {
    connections: usize,
    unproven: usize,
}

impl Places {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, taken: Mutex::default() })
    }

    /// A place for an unproven connection. With no `address`, only the limits on all of them apply.
    pub fn take(self: &Arc<Self>, address: Option<IpAddr>) -> Option<Place> {
        let (mut taken, limits) = (self.taken.lock(), &self.limits);
        let near = address.and_then(|it| taken.by_address.get(&it).copied()).unwrap_or_default();
        if taken.all.connections >= limits.connections
            || taken.all.unproven >= limits.unproven
            || near.connections >= limits.connections_per_address
            || near.unproven >= limits.unproven_per_address
        {
            return None;
        }
        taken.change(address, |count| {
            count.connections += 1;
            count.unproven += 1;
        });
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
            self.places.taken.lock().change(self.address, |count| count.unproven -= 1);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.prove();
        self.places.taken.lock().change(self.address, |count| count.connections -= 1);
    }
}

impl Taken {
    fn change(&mut self, address: Option<IpAddr>, change: impl Fn(&mut Count)) {
        change(&mut self.all);
        let Some(address) = address else { return };
        let near = self.by_address.entry(address).or_default();
        change(near);
        if near.connections == 0 {
            self.by_address.remove(&address);
        }
    }
}
