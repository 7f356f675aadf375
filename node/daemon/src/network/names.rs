//! Looks host names up, so that one which never resolves holds up nothing else.

use std::net::{SocketAddr, ToSocketAddrs};

use taskgrove_machine::PeerEntry;
use taskgrove_protocol::limits::{ADDRESSES, LOOKUPS};
use tokio::sync::{Semaphore, oneshot};

static TURNS: Semaphore = Semaphore::const_new(LOOKUPS);

/// The addresses of `entry`, or none if it has none just now.
pub async fn resolve(entry: &PeerEntry) -> Vec<SocketAddr> {
    let (name, port) = match entry {
        PeerEntry::Address(address) => return vec![*address],
        PeerEntry::Name(name, port) => (name.clone(), *port),
    };
    let turn = TURNS.acquire().await;
    let (sender, receiver) = oneshot::channel();
    // A look-up cannot be cancelled, and tokio would wait for its own blocking threads at exit.
    std::thread::spawn(move || {
        let _turn = turn;
        let found = (name, port).to_socket_addrs().into_iter().flatten();
        let mut addresses: Vec<_> = found.filter(|found| !found.ip().is_unspecified()).collect();
        addresses.sort_unstable();
        addresses.dedup();
        addresses.truncate(ADDRESSES);
        sender.send(addresses).ok();
    });
    receiver.await.unwrap_or_default()
}
