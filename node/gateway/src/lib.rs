//! The pipes between volunteers and nodes.
//!
//! A pipe is a bounded stream of bytes, over WebRTC or over a WebSocket. On both, the client
//! authenticates the node by what its [`Gateway`](taskgrove_protocol::Gateway) says, and all is
//! encrypted. The node learns nothing of the client, who must prove itself on the pipe.

mod allowance;
mod limits;
mod pipe;
mod places;
mod race;
mod server;
mod webrtc;
mod websocket;

use std::io;
use std::net::SocketAddr;

use bytes::Bytes;

pub use limits::Limits;
pub use pipe::Pipe;
pub use server::{Server, ServerHandle};
pub use webrtc::{Certificate, CertificateError, WebRtcClient};
pub use websocket::{Acceptor, Dialer, Origin, WebSocket};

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

/// What a [`Server`]'s owner wants done with a connection.
#[derive(Debug)]
enum ServerCommand {
    Send(Bytes),
    Trust,
    Close,
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// No socket could be made for any of the addresses.
    #[error("cannot open a socket to the node: {0}")]
    Socket(#[from] io::Error),
    /// Nothing answered, which is also how a wrong password is met.
    #[error("the node does not answer; check that it runs and that UDP can reach it")]
    Unreachable,
    /// The server has reached a limit on connections.
    #[error("the node has no room for another volunteer; try again later")]
    Full,
    /// The node has not proved the key that its gateway names.
    #[error("the node is not the one that the link names; ask for a new link")]
    WrongKey,
    /// The server answered, but no channel came of it.
    #[error("the node answered, but did not finish the handshake")]
    Handshake,
    /// The web server, or a proxy on the way, could not be reached or has refused.
    #[error("{0}")]
    Http(String),
}
