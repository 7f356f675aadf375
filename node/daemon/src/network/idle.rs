//! Keeps a connection open for a moment after its transfer. Making a new one takes as long as
//! sending a megabyte.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::Channel;

const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct IdleConnections(Arc<Mutex<Vec<Idle>>>);

struct Idle {
    address: SocketAddr,
    channel: Channel,
    until: Instant,
}

impl IdleConnections {
    pub fn keep(&self, address: SocketAddr, channel: Channel) {
        let (all, until) = (self.0.clone(), Instant::now() + LINGER);
        all.lock().push(Idle { address, channel, until });
        tokio::spawn(async move {
            sleep_until(until).await;
            all.lock().retain(|idle| idle.until > until);
        });
    }

    /// The connection to `address` that was used last.
    pub fn take(&self, address: SocketAddr) -> Option<Channel> {
        let mut all = self.0.lock();
        let place = all.iter().rposition(|idle| idle.address == address)?;
        Some(all.remove(place).channel)
    }
}
