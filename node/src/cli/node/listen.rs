//! `--listen`, and the defaults that follow from it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use taskgrove_machine::{PeerEntry, folder, peers};
use taskgrove_protocol::{DEFAULT_PORT, GATEWAY_PORT};

/// Several nodes on one machine get different names.
pub fn default_name(listen: SocketAddr) -> String {
    let host = folder::host_name();
    match (listen.ip().is_unspecified(), listen.port()) {
        (true, DEFAULT_PORT) => host,
        (true, port) => format!("{host}:{port}"),
        (false, DEFAULT_PORT) => format!("{host}@{}", listen.ip()),
        (false, _) => format!("{host}@{listen}"),
    }
}

/// Where a command on this machine reaches a node that listens at `listen`.
pub fn from_here(listen: SocketAddr) -> SocketAddr {
    match listen.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, listen.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, listen.port()).into(),
        _ => listen,
    }
}

pub fn parse(text: &str) -> Result<SocketAddr, &'static str> {
    let address =
        text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, DEFAULT_PORT)));
    match address {
        Ok(address) if address.port() >= peers::FIRST_PORT => Ok(address),
        Ok(_) => Err("the port must be 1024 or more"),
        Err(_) => Err("expected an address such as 127.0.0.2 or 0.0.0.0:7000"),
    }
}

/// Nodes on one machine may have neighbouring ports, and none may take another's.
pub fn gateway_port(listen: SocketAddr, peers: &[PeerEntry]) -> u16 {
    let is_listed = peers.iter().any(|entry| entry.port() == GATEWAY_PORT);
    if listen.port() == DEFAULT_PORT && !is_listed { GATEWAY_PORT } else { 0 }
}
