//! The first frames on a connection: [`Hello`], [`Proof`] and [`Introduction`], from both ends.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::PeerId;

/// The first frame. Its layout never changes, so that any two versions can name each other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// Always [`Hello::MAGIC`].
    pub magic: [u8; 9],
    /// The sender's [`crate::VERSION`].
    pub protocol: u32,
    /// The sender's release, for people to read.
    pub release: String,
}

impl Hello {
    /// Tells Taskgrove from anything else that speaks libp2p.
    pub const MAGIC: [u8; 9] = *b"taskgrove";

    /// This build's greeting.
    pub fn ours() -> Self {
        let release = env!("CARGO_PKG_VERSION").to_owned();
        Self { magic: Self::MAGIC, protocol: crate::VERSION, release }
    }

    /// This build's greeting to a volunteer, or as one.
    pub fn for_volunteers() -> Self {
        Self { protocol: crate::VOLUNTEER_VERSION, ..Self::ours() }
    }

    /// The release and the protocol, as messages name them.
    pub fn version(&self) -> String {
        format!("{} (protocol {})", self.release, self.protocol)
    }
}

/// Shows that the sender holds the cluster key, without giving it away.
///
/// QUIC has already authenticated both peer ids, so a proof is of no use on another connection.
#[derive(Debug, Serialize, Deserialize)]
pub struct Proof([u8; 32]);

/// Which end of a connection speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The end that dialled.
    Dialer,
    /// The end that answered.
    Listener,
}

impl std::ops::Not for Side {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Dialer => Self::Listener,
            Self::Listener => Self::Dialer,
        }
    }
}

impl Proof {
    /// The proof that `from`, on `side`, gives to `to`.
    pub fn new(key: &[u8; 32], from: PeerId, to: PeerId, side: Side) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(key);
        hasher.update(b"taskgrove cluster key proof");
        hasher.update(&from.0).update(&to.0).update(&[side as u8]);
        Self(hasher.finalize().into())
    }
}

impl PartialEq for Proof {
    /// Takes constant time.
    fn eq(&self, other: &Self) -> bool {
        blake3::Hash::from(self.0) == other.0
    }
}

/// What a holder of the key wants from this connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Introduction {
    /// To be a member. [`crate::Message`]s follow.
    Node {
        /// The port that the sender listens on.
        port: u16,
        /// Where the sender sees the receiver. A node cannot tell by itself which of its
        /// interfaces the others reach, so it goes by this.
        you: IpAddr,
        /// Drawn when the sender started. It tells a node from a copy of its data folder.
        start: u64,
    },
    /// To make requests. [`crate::Message`]s follow.
    Client,
    /// To fetch and upload blobs, one after another. A connection of its own keeps a large blob
    /// from delaying heartbeats.
    Blobs,
    /// To follow running programs. Each [`crate::OutputRequest`] is answered by an optional
    /// [`crate::PrintedOutput`].
    Output,
}
