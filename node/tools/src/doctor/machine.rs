//! Whether this machine can be a node.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::path::Path;

use futures::future::join_all;
use taskgrove_machine::{ClusterKey, PeerEntry, peers, text};

use super::Finding;
use super::others::identify_holder;

pub fn peers_file(path: &Path) -> (Finding, Vec<PeerEntry>) {
    let entries = peers::read(path);
    let found = entries.as_ref().map_err(ToString::to_string).and_then(|all| match all.len() {
        0 => Err("it lists no machines; add some".to_owned()),
        count => Ok(format!("lists {}", text::count(count as u64, "machine"))),
    });
    (Finding::new(path.display(), found), entries.unwrap_or_default())
}

pub fn key_file(path: &Path) -> (Finding, Option<ClusterKey>) {
    let key = ClusterKey::read(path);
    let found = key.as_ref().map(|_| "is a key".to_owned()).map_err(ToString::to_string);
    (Finding::new(path.display(), found), key.ok())
}

/// Checks for a LAN address, which is not needed if `entries` name only this machine.
pub fn lan_address(entries: &[PeerEntry]) -> Finding {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let usable = interfaces.iter().filter(|interface| {
        let is_scoped = interface.ip().is_ipv6() && interface.is_link_local();
        interface.is_oper_up() && !interface.is_loopback() && !is_scoped
    });
    let addresses: Vec<_> = usable.map(|it| format!("{} on {}", it.ip(), it.name)).collect();
    let found = match addresses.join(", ") {
        some if !some.is_empty() => Ok(some),
        _ if entries.iter().all(PeerEntry::is_loopback) => {
            Ok("none, and none is needed".to_owned())
        }
        _ => Err("this machine has no LAN address; connect it to the network".to_owned()),
    };
    Finding::new("LAN address", found)
}

/// For a node that listens at `listen`, and is reached from this machine at `here`. One that listens
/// everywhere shares its port with those that are `listed` under a single address of this machine.
pub async fn own_ports(
    listen: SocketAddr,
    here: SocketAddr,
    listed: &[PeerEntry],
    key: Option<&ClusterKey>,
) -> Vec<Finding> {
    let (udp, tcp) = (format!("UDP {listen}"), format!("TCP {listen}"));
    let authenticated = match (UdpSocket::bind(listen), key) {
        (Err(error), Some(key)) if error.kind() == ErrorKind::AddrInUse => {
            let holders = [Some(here), conflicting_address(listen, listed)].into_iter().flatten();
            join_all(holders.map(|holder| identify_holder(holder, key)))
                .await
                .into_iter()
                .flatten()
                .next()
        }
        _ => None,
    };
    match authenticated {
        Some(found) => vec![Finding::new(udp, found)],
        None => vec![
            Finding::new(udp, availability(UdpSocket::bind(listen), "u", listen)),
            Finding::new(tcp, availability(TcpListener::bind(listen), "t", listen)),
        ],
    }
}

/// The first of the `listed` addresses at which a socket is in the way of `listen`.
fn conflicting_address(listen: SocketAddr, listed: &[PeerEntry]) -> Option<SocketAddr> {
    let is_taken = |at| UdpSocket::bind(at).is_err_and(|e| e.kind() == ErrorKind::AddrInUse);
    let is_covered = |at: SocketAddr| listen.ip().is_unspecified() && at.port() == listen.port();
    listed.iter().find_map(|entry| match *entry {
        PeerEntry::Address(at) if is_covered(at) && is_taken(at) => Some(at),
        _ => None,
    })
}

fn availability<T>(
    bound: io::Result<T>,
    ss_flag: &str,
    listen: SocketAddr,
) -> Result<String, String> {
    bound.map(|_| "free".to_owned()).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => format!(
            "port in use; `ss -{ss_flag}lpn sport {}` names the program. End it, or list another port",
            listen.port()
        ),
        _ => format!("{error}; give --listen an address of this machine"),
    })
}
