//! The gateway's promises, over real sockets on loopback.

#![allow(clippy::unwrap_used)]

mod connecting;
mod limits;
mod pipe;
mod websocket;

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use bytes::Bytes;
use taskgrove_gateway::{
    Certificate, ConnectError, ConnectionId, Event, Limits, Server, ServerHandle, WebRtcClient,
};
use taskgrove_protocol::Gateway;
use tokio::sync::mpsc;

/// A running server, as its owner sees it.
struct Host {
    gateway: Gateway,
    handle: ServerHandle,
    events: mpsc::Receiver<Event>,
}

impl Host {
    fn new() -> Self {
        Self::with(Limits::default())
    }

    fn with(limits: Limits) -> Self {
        Self::serve(bind(&[ip(1)]).with_limits(limits))
    }

    fn serve(server: Server) -> Self {
        let (sender, events) = mpsc::channel(4);
        Self { gateway: server.gateway(), handle: server.spawn(sender), events }
    }

    async fn event(&mut self) -> Event {
        soon(self.events.recv()).await.expect("the server runs")
    }

    async fn opened(&mut self) -> ConnectionId {
        match self.event().await {
            Event::Opened(id, _) => id,
            other => panic!("expected a new connection, not {other:?}"),
        }
    }

    async fn unproven(&mut self, from: u8) -> (WebRtcClient, ConnectionId) {
        let client =
            WebRtcClient::connect(&self.gateway, Some(ip(from))).await.expect("it connects");
        (client, self.opened().await)
    }

    /// Returns once the server has acted on the trust.
    async fn trusted(&mut self, from: u8) -> (WebRtcClient, ConnectionId) {
        let (mut client, id) = self.unproven(from).await;
        self.handle.trust(id);
        self.handle.send(id, "welcome".into());
        assert_eq!(read(&mut client, 7).await, b"welcome");
        (client, id)
    }

    async fn is_full_for(&self, from: u8) -> bool {
        matches!(
            WebRtcClient::connect(&self.gateway, Some(ip(from))).await,
            Err(ConnectError::Full)
        )
    }

    async fn read(&mut self, from: ConnectionId, length: usize) -> Vec<u8> {
        let mut read = Vec::new();
        while read.len() < length {
            match self.event().await {
                Event::Data(id, bytes) if id == from => read.extend(bytes),
                other => panic!("expected data, not {other:?}"),
            }
        }
        read
    }

    async fn assert_talks_with(&mut self, client: &mut WebRtcClient, id: ConnectionId) {
        client.send("ping".into());
        assert_eq!(self.read(id, 4).await, b"ping");
        self.handle.send(id, "pong".into());
        assert_eq!(read(client, 4).await, b"pong");
    }
}

fn ip(last: u8) -> IpAddr {
    Ipv4Addr::new(127, 0, 0, last).into()
}

fn bind(ips: &[IpAddr]) -> Server {
    Server::bind(ips, 0, Certificate::generate()).expect("loopback can be bound")
}

async fn read(client: &mut WebRtcClient, length: usize) -> Vec<u8> {
    let mut read = Vec::new();
    while read.len() < length {
        read.extend(soon(client.receive()).await.expect("the connection is open"));
    }
    read
}

/// Bytes in which any loss or reordering shows.
fn pattern(length: usize) -> Bytes {
    (0_u32..).flat_map(u32::to_le_bytes).take(length).collect()
}

/// Fails a test that would hang, and sooner than silence would end a connection.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(9), future).await.expect("it happens in time")
}
