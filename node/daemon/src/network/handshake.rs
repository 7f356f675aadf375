//! Checks the version and the cluster key of whoever is at the other end.
//!
//! Both ends say the same things without waiting for each other, so each finds out for itself why
//! a connection is refused.

use std::net::SocketAddr;

use taskgrove_machine::ClusterKey;
use taskgrove_protocol::PeerId;
use taskgrove_protocol::api::Absence;
use taskgrove_protocol::handshake::{Hello, Introduction, Proof, Side};

use super::{Channel, ChannelError};

/// What this end is there for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Node { port: u16, start: u64 },
    Client,
    Blobs,
    Output,
}

/// A holder of the key, who speaks our version.
pub struct Authenticated {
    pub channel: Channel,
    pub peer: PeerId,
    pub introduction: Introduction,
}

/// What comes of an attempt to connect.
pub(super) type Attempt = Result<Authenticated, Absence>;

pub(super) struct Handshake<'a> {
    pub key: &'a ClusterKey,
    pub me: PeerId,
    pub peer: PeerId,
    pub address: SocketAddr,
    pub side: Side,
}

impl Handshake<'_> {
    pub async fn run(self, mut channel: Channel, purpose: Purpose) -> Attempt {
        match self.exchange(&mut channel, purpose).await {
            Ok(introduction) => Ok(Authenticated { channel, peer: self.peer, introduction }),
            Err(reason) => {
                tokio::spawn(channel.close());
                Err(reason)
            }
        }
    }

    async fn exchange(
        &self,
        channel: &mut Channel,
        purpose: Purpose,
    ) -> Result<Introduction, Absence> {
        let broken = |error| match error {
            ChannelError::Lost => Absence::NoAnswer { port: self.address.port() },
            ChannelError::Oversized | ChannelError::Malformed(_) => Absence::NotANode,
        };
        let Self { key: ClusterKey(key), me, peer, side, .. } = *self;
        channel.send(&Hello::ours()).await.map_err(broken)?;
        channel.send(&Proof::new(key, me, peer, side)).await.map_err(broken)?;
        check_version(&channel.receive().await.map_err(broken)?)?;
        if Proof::new(key, peer, me, !side) != channel.receive().await.map_err(broken)? {
            return Err(Absence::OtherKey);
        }
        channel.trust();
        let introduction = match purpose {
            Purpose::Node { port, start } => {
                Introduction::Node { port, start, you: self.address.ip() }
            }
            Purpose::Client => Introduction::Client,
            Purpose::Blobs => Introduction::Blobs,
            Purpose::Output => Introduction::Output,
        };
        channel.send(&introduction).await.map_err(broken)?;
        channel.receive().await.map_err(broken)
    }
}

fn check_version(theirs: &Hello) -> Result<(), Absence> {
    let ours = Hello::ours();
    if theirs.magic != ours.magic {
        Err(Absence::NotANode)
    } else if theirs.protocol != ours.protocol {
        Err(Absence::OtherVersion { theirs: theirs.version(), ours: ours.version() })
    } else {
        Ok(())
    }
}
