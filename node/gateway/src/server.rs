//! The node's end: its sockets, and the thread that serves them.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::{io, thread};

use bytes::Bytes;
use taskgrove_protocol::Gateway;
use taskgrove_protocol::noise::NodeKey;
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc;

use crate::places::Places;
use crate::webrtc::socket::{self, Sockets};
use crate::webrtc::{Endpoint, ServerDriver};
use crate::websocket::WebSockets;
use crate::{Acceptor, Certificate, ConnectionId, Event, Limits, ServerCommand};

/// Sockets that are bound, and not yet served.
pub struct Server {
    sockets: Sockets,
    addresses: Vec<SocketAddr>,
    certificate: Certificate,
    limits: Limits,
    runtime: DroppableRuntime,
}

impl Server {
    /// Binds each address that can be bound, and fails only if none can. All share one port, which
    /// the system chooses if `port` is 0.
    ///
    /// A wildcard socket would not do: it may answer from another address than was dialled.
    pub fn bind(ips: &[IpAddr], mut port: u16, certificate: Certificate) -> io::Result<Self> {
        let (mut sockets, mut addresses, mut failure) = (Vec::new(), Vec::new(), None);
        for &ip in ips {
            match socket::bind(SocketAddr::new(ip, port)) {
                Ok(socket) => {
                    port = socket.local_addr()?.port();
                    addresses.push(SocketAddr::new(ip, port));
                    sockets.push(socket);
                }
                Err(error) => {
                    tracing::debug!("cannot take WebRTC connections at {ip}: {error}");
                    failure.get_or_insert(error);
                }
            }
        }
        if sockets.is_empty() {
            return Err(failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()));
        }
        let runtime = DroppableRuntime::new()?;
        let sockets = Sockets::new(runtime.get(), sockets)?;
        Ok(Self { sockets, addresses, certificate, limits: Limits::default(), runtime })
    }

    /// Replaces the default limits.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// All that a client needs in order to connect over WebRTC.
    pub fn gateway(&self) -> Gateway {
        Gateway {
            addresses: self.addresses.clone(),
            fingerprint: self.certificate.fingerprint(),
            password: self.certificate.password(),
            ..Gateway::default()
        }
    }

    /// Serves on a thread of its own, so that handshakes never delay the caller. While `events` is
    /// full, the sockets are not read. Once it or every [`ServerHandle`] is dropped, WebRTC ends.
    pub fn spawn(self, events: mpsc::Sender<Event>) -> ServerHandle {
        let (handle, commands) = mpsc::unbounded_channel();
        let Self { sockets, certificate, limits, runtime, .. } = self;
        let places = Places::new(limits);
        let websockets = Arc::new(WebSockets::new(places.clone(), events.clone()));
        let run = move || {
            let endpoint = Endpoint::new(certificate, places);
            runtime.get().block_on(ServerDriver { sockets, endpoint }.run(commands, events));
        };
        thread::Builder::new().name("gateway".into()).spawn(run).expect("a thread can be started");
        ServerHandle { webrtc: handle, websockets }
    }
}

/// Controls a running [`Server`] and never blocks. Commands for a connection that has ended are ignored.
// The queue needs no limit of its own, since the server empties it even while it is pushed back.
#[derive(Clone)]
pub struct ServerHandle {
    webrtc: mpsc::UnboundedSender<(ConnectionId, ServerCommand)>,
    websockets: Arc<WebSockets>,
}

impl ServerHandle {
    /// What an HTTP server needs in order to add WebSockets to this server's connections.
    pub fn acceptor(&self, key: NodeKey) -> Acceptor {
        Acceptor::new(self.websockets.clone(), key)
    }

    /// Sends bytes. A connection that lets too many pile up is closed.
    pub fn send(&self, id: ConnectionId, bytes: Bytes) {
        self.command(id, ServerCommand::Send(bytes));
    }

    /// Frees a connection that has authenticated from the limits on unproven ones.
    pub fn trust(&self, id: ConnectionId) {
        self.command(id, ServerCommand::Trust);
    }

    /// Ends a connection, after a brief wait for what was sent to arrive. No [`Event::Closed`] follows,
    /// unless it was already under way.
    pub fn close(&self, id: ConnectionId) {
        self.command(id, ServerCommand::Close);
    }

    fn command(&self, id: ConnectionId, command: ServerCommand) {
        // A server that has stopped has no connections left.
        match self.websockets.find(id) {
            Some(websocket) => _ = websocket.send(command),
            None => _ = self.webrtc.send((id, command)),
        }
    }
}

/// The server's runtime, which unlike a bare one may be dropped inside another.
struct DroppableRuntime(Option<Runtime>);

impl DroppableRuntime {
    fn new() -> io::Result<Self> {
        Ok(Self(Some(runtime::Builder::new_current_thread().enable_all().build()?)))
    }

    fn get(&self) -> &Runtime {
        self.0.as_ref().expect("only dropping takes it")
    }
}

impl Drop for DroppableRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
