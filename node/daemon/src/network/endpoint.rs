//! The UDP sockets on which QUIC connections are made and accepted.
//!
//! The transport is used without a swarm: a connection carries a single stream, so there is nothing
//! to negotiate, and which connections to keep is the core's decision.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use libp2p_core::Transport;
use libp2p_core::multiaddr::{Multiaddr, Protocol};
use libp2p_core::muxing::StreamMuxerExt;
use libp2p_core::transport::{DialOpts, ListenerId, PortUse, TransportError, TransportEvent};
use libp2p_identity::{Keypair, PublicKey};
use parking_lot::Mutex;
use taskgrove_machine::ClusterKey;
use taskgrove_protocol::PeerId;
use taskgrove_protocol::api::Absence;
use taskgrove_protocol::handshake::Side;
use tokio::time::timeout;

use super::Channel;
use super::handshake::{Attempt, Handshake, Purpose};

/// The time for QUIC's handshake and ours together. QUIC repeats a lost first packet after a second.
const HANDSHAKE: Duration = Duration::from_millis(2500);

/// The core notices a silent node long before. This clears away clients that were killed.
const IDLE: Duration = Duration::from_secs(10);

/// An ed25519 key pair.
pub struct Identity(Keypair);

#[derive(Clone)]
pub struct Endpoint(Arc<Shared>);

struct Shared {
    transport: Mutex<libp2p_quic::tokio::Transport>,
    me: PeerId,
    key: ClusterKey,
}

/// Someone who is connecting.
pub struct Incoming {
    pub address: SocketAddr,
    connecting: libp2p_quic::Connecting,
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
        let mut config = libp2p_quic::Config::new(&identity.0);
        config.max_idle_timeout = IDLE.as_millis() as u32;
        config.keep_alive_interval = IDLE / 4;
        config.max_concurrent_stream_limit = 1;
        let transport = Mutex::new(libp2p_quic::tokio::Transport::new(config));
        Self(Arc::new(Shared { transport, me: identity.id(), key }))
    }

    pub fn listen(&self, address: SocketAddr) -> io::Result<()> {
        let listened = self.0.transport.lock().listen_on(ListenerId::next(), multiaddr(address));
        listened.map_err(|error| match error {
            TransportError::Other(libp2p_quic::Error::Io(error)) => error,
            other => io::Error::other(other),
        })
    }

    pub async fn incoming(&self) -> Incoming {
        loop {
            let event = poll_fn(|cx| Pin::new(&mut *self.0.transport.lock()).poll(cx)).await;
            if let TransportEvent::Incoming { upgrade, send_back_addr, .. } = event
                && let Some(address) = socket_address(&send_back_addr)
            {
                return Incoming { address, connecting: upgrade };
            }
        }
    }

    pub async fn accept(&self, incoming: Incoming, purpose: Purpose) -> Attempt {
        let connecting = async { incoming.connecting.await.ok() };
        self.establish(connecting, incoming.address, Side::Listener, purpose).await
    }

    pub async fn dial(&self, address: SocketAddr, purpose: Purpose) -> Attempt {
        let options = DialOpts { role: libp2p_core::Endpoint::Dialer, port_use: PortUse::Reuse };
        let dial = self.0.transport.lock().dial(multiaddr(address), options);
        self.establish(async { dial.ok()?.await.ok() }, address, Side::Dialer, purpose).await
    }

    async fn establish(
        &self,
        connecting: impl Future<Output = Option<(libp2p_identity::PeerId, libp2p_quic::Connection)>>,
        address: SocketAddr,
        side: Side,
        purpose: Purpose,
    ) -> Attempt {
        let silence = || Absence::NoAnswer { port: address.port() };
        let established = async {
            let (peer, mut connection) = connecting.await.ok_or_else(silence)?;
            // An ed25519 key is short enough to stand in its peer id unhashed.
            let key = PublicKey::try_decode_protobuf(peer.as_ref().digest()).ok();
            let peer = key.and_then(peer_id).ok_or(Absence::NotANode)?;
            let stream = poll_fn(|cx| match side {
                Side::Dialer => connection.poll_outbound_unpin(cx),
                Side::Listener => connection.poll_inbound_unpin(cx),
            });
            let channel = Channel::new(stream.await.map_err(|_| silence())?);
            let Shared { me, key, .. } = &*self.0;
            Handshake { key, me: *me, peer, address, side }.run(channel, purpose).await
        };
        timeout(HANDSHAKE, established).await.map_err(|_| silence())?
    }
}

fn peer_id(key: PublicKey) -> Option<PeerId> {
    Some(PeerId(key.try_into_ed25519().ok()?.to_bytes()))
}

fn multiaddr(address: SocketAddr) -> Multiaddr {
    Multiaddr::from(address.ip()).with(Protocol::Udp(address.port())).with(Protocol::QuicV1)
}

fn socket_address(multiaddr: &Multiaddr) -> Option<SocketAddr> {
    let mut parts = multiaddr.iter();
    let ip = match parts.next()? {
        Protocol::Ip4(ip) => IpAddr::V4(ip),
        Protocol::Ip6(ip) => IpAddr::V6(ip),
        _ => return None,
    };
    let Protocol::Udp(port) = parts.next()? else { return None };
    Some(SocketAddr::new(ip, port))
}
