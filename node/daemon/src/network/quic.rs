//! QUIC as libp2p specifies it, set up for a lab's network.
//!
//! It is quinn with libp2p's certificates. libp2p's own transport hides the socket and the timers,
//! and with their defaults a transfer loses one datagram in ten and waits for half of its time.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use libp2p_identity::{Keypair, PublicKey};
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::rustls::pki_types::CertificateDer;
use quinn::{
    AckFrequencyConfig, ClientConfig, EndpointConfig, MtuDiscoveryConfig, ServerConfig,
    TransportConfig,
};
use socket2::{Domain, Socket, Type};

use super::tls;

/// The core notices a silent node long before. This clears away clients that were killed.
const IDLE: Duration = Duration::from_secs(10);

/// A lost first packet is repeated after three times this, where QUIC's default takes a second.
const GUESSED_ROUND_TRIP: Duration = Duration::from_millis(30);

/// The loss of the last packet of a burst is noticed only after this, which is 25 ms by default.
const ACK_DELAY: Duration = Duration::from_millis(4);

/// The bytes that a stream may have in flight.
const WINDOW_BYTES: u32 = 10_000_000;

/// What a socket is asked to hold while its process is busy. Linux caps it at `net.core.rmem_max`.
const SOCKET_BYTES: usize = 4 << 20;

/// The largest datagram that is tried, as on loopback or with jumbo frames. quinn sends ten in one
/// system call, which takes up to 64 KiB.
const DATAGRAM_BYTES: u16 = 6500;

/// Packets that may go unacknowledged for [`ACK_DELAY`], where QUIC's default is one. Each
/// acknowledgement wakes both ends.
const UNACKNOWLEDGED: u8 = 9;

const VALID: &str = "the default provider has QUIC's initial cipher";

pub(super) fn client_config(keypair: &Keypair) -> ClientConfig {
    let tls = tls::client_config(keypair);
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).expect(VALID)));
    config.transport_config(transport_config());
    config
}

pub(super) fn server_config(keypair: &Keypair) -> ServerConfig {
    let tls = tls::server_config(keypair);
    let mut config =
        ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).expect(VALID)));
    config.transport_config(transport_config()).migration(false);
    config
}

fn transport_config() -> Arc<TransportConfig> {
    let (mut config, mut acks) = (TransportConfig::default(), AckFrequencyConfig::default());
    acks.max_ack_delay(Some(ACK_DELAY)).ack_eliciting_threshold(UNACKNOWLEDGED.into());
    let mut discovery = MtuDiscoveryConfig::default();
    discovery.upper_bound(DATAGRAM_BYTES);
    config
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(WINDOW_BYTES.into())
        .max_idle_timeout(IDLE.try_into().ok())
        .keep_alive_interval(Some(IDLE / 4))
        .initial_rtt(GUESSED_ROUND_TRIP)
        .mtu_discovery_config(Some(discovery))
        .ack_frequency_config(Some(acks));
    config.into()
}

/// It accepts connections if it has a `server` configuration.
pub(super) fn bind(
    address: SocketAddr,
    server: Option<ServerConfig>,
) -> io::Result<quinn::Endpoint> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    // Some systems refuse a size that is over their limit, and the default one still works.
    socket.set_recv_buffer_size(SOCKET_BYTES).ok();
    socket.bind(&address.into())?;
    let runtime = Arc::new(quinn::TokioRuntime);
    let mut config = EndpointConfig::default();
    config.max_udp_payload_size(DATAGRAM_BYTES).expect("QUIC allows that size");
    quinn::Endpoint::new(config, server, socket.into(), runtime)
}

/// The key that the other end has proved in the handshake.
pub(super) fn peer_key(connection: &quinn::Connection) -> Option<PublicKey> {
    let certificates = connection.peer_identity()?.downcast::<Vec<CertificateDer>>().ok()?;
    let peer = libp2p_tls::certificate::parse(certificates.first()?).ok()?.peer_id();
    // An ed25519 key is short enough to stand in its peer id unhashed.
    PublicKey::try_decode_protobuf(peer.as_ref().digest()).ok()
}
