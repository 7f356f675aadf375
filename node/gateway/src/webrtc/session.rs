//! Sets up an `rtc` peer connection that does DTLS and SCTP, and leaves ICE to its owner.
//!
//! Even as ICE-lite, `rtc` sends checks of its own, which would need a password that the client
//! never tells. It also keeps to the first path that is nominated, although browsers move on. So it
//! is given an invented offer and shown one imaginary path that never fails.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use rtc::data_channel::{RTCDataChannelId, RTCDataChannelInit};
use rtc::ice::mdns::MulticastDnsMode;
use rtc::peer_connection::configuration::RTCConfigurationBuilder;
use rtc::peer_connection::configuration::setting_engine::{
    SctpMaxMessageSize, SettingEngine, SettingEngineBuilder,
};
use rtc::peer_connection::sdp::RTCSessionDescription;
use rtc::peer_connection::transport::{RTCDtlsRole, RTCIceCandidateInit};
use rtc::peer_connection::{RTCPeerConnection, RTCPeerConnectionBuilder};
use rtc::sansio::Protocol;
use rtc::shared::error::Result;
use rtc::shared::{TaggedBytesMut, TransportContext, TransportProtocol};
use taskgrove_protocol::limits::CHANNEL_WINDOW_BYTES;

use super::certificate::{Certificate, sha256};
use super::stun::{Password, Signed};

// Both ends of the imaginary path. None of this is ever sent.
const HERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 1);
const THERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 2);
const FRAGMENT: &str = "imaginary";
const PASSWORD: &str = "imaginaryimaginaryimaginary";

/// A peer connection that is ready for its handshakes, and its one data channel.
pub(crate) struct Session {
    pub connection: RTCPeerConnection,
    pub channel: RTCDataChannelId,
}

impl Session {
    /// Takes any certificate from the other end: see [`Self::remote_fingerprint`].
    pub fn new(now: Instant, role: RTCDtlsRole, certificate: &Certificate) -> Result<Self> {
        let certificates = vec![certificate.to_rtc()];
        let mut connection = RTCPeerConnectionBuilder::new()
            .with_configuration(
                RTCConfigurationBuilder::new().with_certificates(certificates).build(),
            )
            .with_setting_engine(settings(role))
            .build(now)?;
        let negotiated = RTCDataChannelInit { negotiated: Some(0), ..Default::default() };
        let channel = connection.create_data_channel("taskgrove", Some(negotiated))?.id();
        let mut session = Self { connection, channel };
        session.negotiate(now)?;
        session.nominate(now)?;
        Ok(session)
    }

    /// The fingerprint of the certificate whose key the other end has proved to hold.
    ///
    /// `rtc` could compare it, but reports no failed handshake: a mismatch would look like silence.
    pub fn remote_fingerprint(&self) -> Option<String> {
        Some(sha256(self.connection.sctp()?.transport().get_remote_certificates().first()?))
    }

    /// Has a datagram arrive by the imaginary path.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) -> Result<()> {
        let transport = TransportContext {
            local_addr: HERE,
            peer_addr: THERE,
            transport_protocol: TransportProtocol::UDP,
            ecn: None,
        };
        self.connection.handle_read(TaggedBytesMut { now, transport, message: datagram.into() })
    }

    fn negotiate(&mut self, now: Instant) -> Result<()> {
        let connection = &mut self.connection;
        connection.set_remote_description(now, RTCSessionDescription::offer(offer())?)?;
        let candidate = format!("candidate:1 1 udp 1 {} {} typ host", HERE.ip(), HERE.port());
        connection.add_local_candidate(RTCIceCandidateInit { candidate, ..Default::default() })?;
        let answer = connection.create_answer(None)?;
        connection.set_local_description(now, answer)
    }

    /// `rtc` accepts a nomination only after its own check of the path has been answered.
    fn nominate(&mut self, now: Instant) -> Result<()> {
        let mut password = Password::new(PASSWORD);
        let nomination = password.check(&format!("{FRAGMENT}:{FRAGMENT}"));
        self.handle_datagram(now, &nomination)?;
        while let Some(sent) = self.connection.poll_write() {
            if let Some(Signed::Check { transaction, .. }) = password.verify(&sent.message) {
                self.handle_datagram(now, &password.success(transaction, HERE))?;
            }
        }
        self.handle_datagram(now, &nomination)?;
        while self.connection.poll_write().is_some() {}
        Ok(())
    }
}

fn settings(role: RTCDtlsRole) -> SettingEngine {
    let never = Some(Duration::ZERO);
    SettingEngineBuilder::new()
        .with_lite(true)
        .with_ice_credentials(FRAGMENT.to_owned(), PASSWORD.to_owned())
        .with_ice_timeouts(never, never, never)
        .with_multicast_dns_mode(MulticastDnsMode::Disabled)
        .with_answering_dtls_role(role)
        .with_disable_certificate_fingerprint_verification(true)
        // `rtc` skips a message that is over its limit, which would leave a hole in the stream.
        // With the limit at the size of the window, no such message ever arrives whole.
        .with_sctp_max_message_size(SctpMaxMessageSize::Bounded(CHANNEL_WINDOW_BYTES as u32))
        .with_sctp_max_receive_buffer_size(CHANNEL_WINDOW_BYTES as u32)
        .build()
}

fn offer() -> String {
    let fingerprint = ["00"; 32].join(":");
    format!(
        "v=0\r\n\
         o=- 0 0 IN IP4 0.0.0.0\r\n\
         s=-\r\n\
         t=0 0\r\n\
         a=group:BUNDLE 0\r\n\
         m=application 9 UDP/DTLS/SCTP webrtc-datachannel\r\n\
         c=IN IP4 0.0.0.0\r\n\
         a=mid:0\r\n\
         a=ice-ufrag:{FRAGMENT}\r\n\
         a=ice-pwd:{PASSWORD}\r\n\
         a=fingerprint:sha-256 {fingerprint}\r\n\
         a=setup:actpass\r\n\
         a=sctp-port:5000\r\n\
         a=max-message-size:{CHANNEL_WINDOW_BYTES}\r\n"
    )
}
