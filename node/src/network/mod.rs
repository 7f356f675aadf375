//! Connections between holders of the cluster key: libp2p's QUIC transport, with frames on top.

mod channel;
mod endpoint;
mod handshake;
mod names;
mod neighbours;
mod transfer;

pub use channel::{Channel, ChannelError};
pub use endpoint::{Endpoint, Identity, Incoming};
pub use handshake::{Greeted, Purpose};
pub use names::resolve;
pub use neighbours::Neighbours;
