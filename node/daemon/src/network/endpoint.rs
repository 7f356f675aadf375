//! The UDP sockets on which QUIC connections are made and accepted.
//!
//! A connection carries a single stream, so there is nothing to negotiate. Which connections to keep
//! is the core's decision.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use libp2p_identity::{Keypair, PublicKey};
use parking_lot::Mutex;
use taskgrove_machine::ClusterKey;
use taskgrove_protocol::PeerId;
use taskgrove_protocol::api::Absence;
use taskgrove_protocol::handshake::Side;
use tokio::time::timeout;

use super::handshake::{Attempt, Handshake, Purpose};
use super::idle::IdleConnections;
use super::{Channel, Transfers, quic};

/// The time for QUIC's handshake and ours together.
const HANDSHAKE: Duration = Duration::from_millis(2500);

/// TLS needs a name to dial, though only the key in the certificate counts.
const SERVER_NAME: &str = "l";

/// An ed25519 key pair.
pub struct Identity(Keypair);

#[derive(Clone)]
pub struct Endpoint(Arc<Shared>);

struct Shared {
    /// The sockets that listen come first, each with the address that it is bound to.
    sockets: Mutex<Vec<(IpAddr, quinn::Endpoint)>>,
    keypair: Keypair,
    client: quinn::ClientConfig,
    me: PeerId,
    key: ClusterKey,
    idle: IdleConnections,
}

/// Someone who is connecting.
pub struct Incoming {
    pub address: SocketAddr,
    attempt: quinn::Incoming,
}

impl Identity {
    pub fn from_secret(secret: [u8; 32]) -> Self {
        Self(Keypair::ed25519_from_bytes(secret).expect("any 32 bytes are an ed25519 secret"))
    }

    /// An identity for a client, whom nobody needs to know again.
    pub fn random() -> Self {
        Self::from_secret(taskgrove_machine::random::bytes())
    }

    pub fn id(&self) -> PeerId {
        peer_id(self.0.public()).expect("the pair is ed25519")
    }
}

impl Endpoint {
    pub fn new(identity: &Identity, key: ClusterKey) -> Self {
        let (keypair, me) = (identity.0.clone(), identity.id());
        let client = quic::client_config(&keypair);
        let (sockets, idle) = Default::default();
        Self(Arc::new(Shared { sockets, keypair, client, me, key, idle }))
    }

    /// It must come before the first call of [`Self::incoming`].
    pub fn listen(&self, address: SocketAddr) -> io::Result<()> {
        let socket = quic::bind(address, Some(quic::server_config(&self.0.keypair)))?;
        self.0.sockets.lock().insert(0, (address.ip(), socket));
        Ok(())
    }

    pub async fn incoming(&self) -> Incoming {
        let sockets = self.0.sockets.lock().clone();
        let mut attempts = FuturesUnordered::from_iter(sockets.iter().map(|it| it.1.accept()));
        match attempts.next().await.flatten() {
            Some(attempt) => Incoming { address: attempt.remote_address(), attempt },
            None => std::future::pending().await,
        }
    }

    pub async fn accept(&self, incoming: Incoming, purpose: Purpose) -> Attempt {
        let connecting = incoming.attempt.accept().ok();
        self.establish(connecting, incoming.address, Side::Listener, purpose).await
    }

    pub async fn dial(&self, address: SocketAddr, purpose: Purpose) -> Attempt {
        let connect = |socket: quinn::Endpoint| {
            socket.connect_with(self.0.client.clone(), address, SERVER_NAME).ok()
        };
        let connecting = self.socket_for(address.ip()).ok().and_then(connect);
        self.establish(connecting, address, Side::Dialer, purpose).await
    }

    /// A connection for blobs to the node at `address`, which has just answered on it.
    pub async fn dial_for_blobs(&self, address: SocketAddr) -> Result<Transfers, Absence> {
        let idle = self.0.idle.clone();
        if let Some(channel) = idle.take(address)
            && let Some(transfers) = Transfers::new(channel, address, idle.clone()).revive().await
        {
            return Ok(transfers);
        }
        Ok(Transfers::new(self.dial(address, Purpose::Blobs).await?.channel, address, idle))
    }

    /// A node dials from the socket that it listens on, so that others see its own address.
    fn socket_for(&self, other: IpAddr) -> io::Result<quinn::Endpoint> {
        let mut sockets = self.0.sockets.lock();
        let reaches = |own: &IpAddr| {
            own.is_ipv4() == other.is_ipv4()
                && (!other.is_loopback() || own.is_loopback() || own.is_unspecified())
        };
        if let Some((_, socket)) = sockets.iter().find(|(own, _)| reaches(own)) {
            return Ok(socket.clone());
        }
        let any = any_address_like(other);
        let socket = quic::bind((any, 0).into(), None)?;
        sockets.push((any, socket.clone()));
        Ok(socket)
    }

    async fn establish(
        &self,
        connecting: Option<quinn::Connecting>,
        address: SocketAddr,
        side: Side,
        purpose: Purpose,
    ) -> Attempt {
        let silence = || Absence::NoAnswer { port: address.port() };
        let established = async {
            let connection = connecting.ok_or_else(silence)?.await.map_err(|_| silence())?;
            let peer = quic::peer_key(&connection).and_then(peer_id).ok_or(Absence::NotANode)?;
            let stream = match side {
                Side::Dialer => connection.open_bi().await,
                Side::Listener => connection.accept_bi().await,
            };
            let channel = Channel::new(connection, stream.map_err(|_| silence())?);
            let Shared { me, key, .. } = &*self.0;
            Handshake { key, me: *me, peer, address, side }.run(channel, purpose).await
        };
        timeout(HANDSHAKE, established).await.map_err(|_| silence())?
    }
}

/// The unspecified address of the same family.
pub(super) fn any_address_like(address: IpAddr) -> IpAddr {
    if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

fn peer_id(key: PublicKey) -> Option<PeerId> {
    Some(PeerId(key.try_into_ed25519().ok()?.to_bytes()))
}
