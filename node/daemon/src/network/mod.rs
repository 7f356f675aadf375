//! Connections between holders of the cluster key: libp2p's QUIC transport, with frames on top.

mod channel;
mod endpoint;
mod handshake;
mod mdns;
mod names;
mod transfer;

pub use self::channel::{Channel, ChannelError};
pub use self::endpoint::{Endpoint, Identity, Incoming};
pub use self::handshake::{Authenticated, Purpose};
pub use self::mdns::MdnsPeers;
pub use self::names::resolve;
