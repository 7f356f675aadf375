//! Connections between holders of the cluster key: libp2p's QUIC transport, with frames on top.

mod channel;
mod endpoint;
mod handshake;
mod names;
mod neighbours;
mod transfer;

pub use self::channel::{Channel, ChannelError};
pub use self::endpoint::{Endpoint, Identity, Incoming};
pub use self::handshake::{Greeted, Purpose};
pub use self::names::resolve;
pub use self::neighbours::Neighbours;
