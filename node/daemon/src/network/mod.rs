//! Connections between holders of the cluster key: QUIC with libp2p's identities, with frames on top.

mod channel;
mod endpoint;
mod handshake;
mod idle;
mod mdns;
mod names;
mod probe;
mod quic;
mod tls;
mod transfer;

pub use self::channel::{Channel, ChannelError};
pub use self::endpoint::{Endpoint, Identity, Incoming};
pub use self::handshake::{Authenticated, Purpose};
pub use self::mdns::MdnsPeers;
pub use self::names::resolve;
pub use self::probe::Probe;
pub(crate) use self::transfer::Order;
pub use self::transfer::Transfers;
