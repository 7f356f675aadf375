//! A native volunteer's end of a pipe, whichever kind gets through.

use bytes::Bytes;
use futures::{FutureExt, TryFutureExt};
use taskgrove_protocol::Gateway;
use taskgrove_protocol::volunteer::Transport;

use crate::race::race;
use crate::{ConnectError, Dialer, WebRtcClient, WebSocket};

/// A connection to a [`Server`](crate::Server). Dropping it closes the connection at once.
pub enum Pipe {
    /// See [`Transport::WebRtc`].
    WebRtc(WebRtcClient),
    /// See [`Transport::WebSocket`].
    WebSocket(WebSocket),
}

impl Pipe {
    /// Tries WebRTC, then a WebSocket at the page that the volunteer `came_by`, and then at the gateway's own.
    pub async fn connect(
        gateway: &Gateway,
        came_by: &str,
        dialer: &Dialer,
    ) -> Result<Self, ConnectError> {
        let mut attempts = vec![WebRtcClient::connect(gateway, None).map_ok(Self::WebRtc).boxed()];
        let own = gateway.pages.iter().map(String::as_str).filter(|&page| page != came_by);
        for page in [came_by].into_iter().chain(own) {
            attempts.push(dialer.websocket(page, &gateway.key).map_ok(Self::WebSocket).boxed());
        }
        race(attempts).await
    }

    /// What carries it.
    pub fn transport(&self) -> Transport {
        match self {
            Self::WebRtc(_) => Transport::WebRtc,
            Self::WebSocket(_) => Transport::WebSocket,
        }
    }

    /// Sends bytes. If too many pile up, the connection is closed.
    pub fn send(&mut self, bytes: Bytes) {
        match self {
            Self::WebRtc(client) => client.send(bytes),
            Self::WebSocket(socket) => socket.send(bytes),
        }
    }

    /// The next bytes from the server, until the connection is closed. It is safe to cancel.
    pub async fn receive(&mut self) -> Option<Bytes> {
        match self {
            Self::WebRtc(client) => client.receive().await,
            Self::WebSocket(socket) => socket.receive().await,
        }
    }

    /// Waits briefly for what was sent to arrive, and then tells the server that this is the end.
    pub async fn close(self) {
        match self {
            Self::WebRtc(client) => client.close().await,
            Self::WebSocket(socket) => socket.close().await,
        }
    }
}
