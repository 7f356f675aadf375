//! The other end of a connection, played by hand so that it can say what no release would.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;

use futures::{AsyncReadExt, AsyncWriteExt};
use libp2p_core::muxing::StreamMuxerExt;
use libp2p_core::transport::{DialOpts, ListenerId, PortUse, TransportEvent};
use libp2p_core::{Endpoint, Multiaddr, Transport};
use libp2p_identity::{Keypair, PublicKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskgrove_protocol::api::{Answer, Caller, Request};
use taskgrove_protocol::handshake::{Hello, Introduction, Proof, Side};
use taskgrove_protocol::{Message, PeerId, RequestId, frame};
use tokio::runtime::Runtime;

use super::Lab;
use super::waiting::{block_on_with_timeout, runtime};

pub struct RawConnection {
    stream: libp2p_quic::Stream,
    peer: PeerId,
    runtime: Runtime,
}

impl RawConnection {
    pub fn dial(address: SocketAddr) -> Self {
        Self::connect(async |mut transport| {
            let options = DialOpts { role: Endpoint::Dialer, port_use: PortUse::New };
            let (peer, mut connection) =
                transport.dial(multiaddr(address), options).unwrap().await.unwrap();
            (peer, poll_fn(|cx| connection.poll_outbound_unpin(cx)).await.unwrap())
        })
    }

    /// Waits at `address` for one connection.
    pub fn accept(address: SocketAddr) -> Self {
        Self::connect(async |mut transport| {
            transport.listen_on(ListenerId::next(), multiaddr(address)).unwrap();
            loop {
                let event = poll_fn(|cx| Pin::new(&mut transport).poll(cx)).await;
                if let TransportEvent::Incoming { upgrade, .. } = event {
                    let (peer, mut connection) = upgrade.await.unwrap();
                    return (peer, poll_fn(|cx| connection.poll_inbound_unpin(cx)).await.unwrap());
                }
            }
        })
    }

    /// A client of node `n` that has proved the lab's key.
    pub fn client(lab: &Lab, n: u8) -> Self {
        let key = hex::FromHex::from_hex(lab.read("cluster.key").trim()).unwrap();
        let mut client = Self::dial(lab.address(n));
        client.greet(&key);
        client.send(&Introduction::Client);
        assert!(matches!(client.receive(), Some(Introduction::Node { .. })));
        client
    }

    fn connect(
        open: impl AsyncFnOnce(
            libp2p_quic::tokio::Transport,
        ) -> (libp2p_identity::PeerId, libp2p_quic::Stream),
    ) -> Self {
        let runtime = runtime();
        let transport = libp2p_quic::tokio::Transport::new(libp2p_quic::Config::new(&keypair()));
        let (peer, stream) = block_on_with_timeout(&runtime, open(transport));
        let peer = id(PublicKey::try_decode_protobuf(peer.as_ref().digest()).unwrap());
        Self { stream, peer, runtime }
    }

    /// Exchanges hellos and proofs, as the end that dialled.
    pub fn greet(&mut self, key: &[u8; 32]) {
        self.send(&Hello::ours());
        self.send(&Proof::new(key, id(keypair().public()), self.peer, Side::Dialer));
        assert_eq!(self.receive(), Some(Hello::ours()));
        assert!(self.receive::<Proof>().is_some());
    }

    pub fn ask(&mut self, request: Request) -> Answer {
        self.send(&Message::Ask(RequestId(1), Caller::Key, request));
        loop {
            if let Message::Answer(_, answer) = self.receive().unwrap() {
                return answer;
            }
        }
    }

    pub fn send(&mut self, value: &impl Serialize) {
        let body = frame::encode(value);
        self.send_bytes(&[&(body.len() as u32).to_be_bytes(), &body[..]].concat());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        block_on_with_timeout(&self.runtime, self.stream.write_all(bytes)).unwrap();
    }

    /// The next frame, unless the other end has hung up.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut length = [0; 4];
        block_on_with_timeout(&self.runtime, self.stream.read_exact(&mut length)).ok()?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        block_on_with_timeout(&self.runtime, self.stream.read_exact(&mut body)).ok()?;
        Some(frame::decode(&body).unwrap())
    }

    pub fn await_hang_up(&mut self) {
        block_on_with_timeout(&self.runtime, self.stream.read_to_end(&mut Vec::new())).ok();
    }
}

fn keypair() -> Keypair {
    Keypair::ed25519_from_bytes([7; 32]).unwrap()
}

fn id(key: PublicKey) -> PeerId {
    PeerId(key.try_into_ed25519().unwrap().to_bytes())
}

fn multiaddr(address: SocketAddr) -> Multiaddr {
    format!("/ip4/{}/udp/{}/quic-v1", address.ip(), address.port()).parse().unwrap()
}
