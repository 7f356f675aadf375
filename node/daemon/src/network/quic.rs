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
use quinn::{AckFrequencyConfig, ClientConfig, EndpointConfig, ServerConfig, TransportConfig};
use socket2::{Domain, Socket, Type};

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

const VALID: &str = "an ed25519 key makes a certificate for TLS 1.3";

pub(super) fn client_config(keypair: &Keypair) -> ClientConfig {
    let tls = libp2p_tls::make_client_config(keypair, None).expect(VALID);
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).expect(VALID)));
    config.transport_config(transport_config());
    config
}

pub(super) fn server_config(keypair: &Keypair) -> ServerConfig {
    let tls = libp2p_tls::make_server_config(keypair).expect(VALID);
    let mut config =
        ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).expect(VALID)));
    config.transport_config(transport_config()).migration(false);
    config
}

fn transport_config() -> Arc<TransportConfig> {
    let (mut config, mut acks) = (TransportConfig::default(), AckFrequencyConfig::default());
    acks.max_ack_delay(Some(ACK_DELAY));
    config
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(WINDOW_BYTES.into())
        .max_idle_timeout(IDLE.try_into().ok())
        .keep_alive_interval(Some(IDLE / 4))
        .initial_rtt(GUESSED_ROUND_TRIP)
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
    quinn::Endpoint::new(EndpointConfig::default(), server, socket.into(), runtime)
}

/// The key that the other end has proved in the handshake.
pub(super) fn peer_key(connection: &quinn::Connection) -> Option<PublicKey> {
    let certificates = connection.peer_identity()?.downcast::<Vec<CertificateDer>>().ok()?;
    let peer = libp2p_tls::certificate::parse(certificates.first()?).ok()?.peer_id();
    // An ed25519 key is short enough to stand in its peer id unhashed.
    PublicKey::try_decode_protobuf(peer.as_ref().digest()).ok()
}
