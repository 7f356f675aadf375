//! WebRTC data channels with no signalling server.
//!
//! A connection is a bounded pipe of bytes: one reliable, ordered data channel, negotiated in
//! advance as stream 0. Whoever knows a node's [`Gateway`](taskgrove_protocol::Gateway)
//! can write the node's half of the session description, so nothing is exchanged beforehand. The
//! client authenticates the node by its fingerprint. The node learns nothing of the client, who
//! must prove itself on the channel.

mod backlog;
mod certificate;
mod channel;
mod client;
mod connection;
mod endpoint;
mod limits;
mod server;
mod session;
mod socket;
mod stun;

use std::net::SocketAddr;

use bytes::Bytes;

pub use certificate::{Certificate, CertificateError};
pub use client::{Client, ConnectError};
pub use limits::Limits;
pub use server::{Server, ServerHandle};

/// One connection to a [`Server`], which never uses the number again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// What happens at a [`Server`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// Someone at this address has connected.
    Opened(ConnectionId, SocketAddr),
    /// The next bytes that the client has sent.
    Data(ConnectionId, Bytes),
    /// The client has left, fallen silent or broken a limit.
    Closed(ConnectionId),
}
