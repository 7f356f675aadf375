//! The node's end: its sockets, and the thread that serves them.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;
use std::{io, iter, thread};

use bytes::Bytes;
use taskgrove_protocol::Gateway;
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use crate::connection::NetworkPath;
use crate::endpoint::{Endpoint, ServerCommand};
use crate::socket::{self, DATAGRAM_BYTES, Sockets};
use crate::{Certificate, ConnectionId, Event, Limits};

/// Datagrams or commands that are taken in at once, so that they share their answers' packets.
const BATCH: usize = 32;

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

    /// All that a client needs in order to connect.
    pub fn gateway(&self) -> Gateway {
        Gateway {
            addresses: self.addresses.clone(),
            fingerprint: self.certificate.fingerprint(),
            password: self.certificate.password(),
        }
    }

    /// Serves on a thread of its own, so that handshakes never delay the caller. While `events` is
    /// full, the sockets are not read. Once it or every [`ServerHandle`] is dropped, all connections end.
    pub fn spawn(self, events: mpsc::Sender<Event>) -> ServerHandle {
        let (handle, commands) = mpsc::unbounded_channel();
        let Self { sockets, certificate, limits, runtime, .. } = self;
        let run = move || {
            let endpoint = Endpoint::new(certificate, limits);
            runtime.get().block_on(ServerDriver { sockets, endpoint }.run(commands, events));
        };
        thread::Builder::new().name("gateway".into()).spawn(run).expect("a thread can be started");
        ServerHandle(handle)
    }
}

/// Controls a running [`Server`] and never blocks. Commands for a connection that has ended are ignored.
// The queue needs no limit of its own, since the server empties it even while it is pushed back.
#[derive(Debug, Clone)]
pub struct ServerHandle(mpsc::UnboundedSender<(ConnectionId, ServerCommand)>);

impl ServerHandle {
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
        let _ = self.0.send((id, command));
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

struct ServerDriver {
    sockets: Sockets,
    endpoint: Endpoint,
}

impl ServerDriver {
    async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<(ConnectionId, ServerCommand)>,
        events: mpsc::Sender<Event>,
    ) {
        let mut buffer = [0; DATAGRAM_BYTES];
        loop {
            let has_events = self.endpoint.has_events();
            let due = self.endpoint.poll_timeout();
            tokio::select! {
                first = self.sockets.receive(&mut buffer), if !has_events => {
                    self.handle_datagrams(first, &mut buffer);
                }
                first = commands.recv() => {
                    let Some(first) = first else { break };
                    let rest = iter::from_fn(|| commands.try_recv().ok());
                    for (id, command) in iter::once(first).chain(rest).take(BATCH) {
                        self.endpoint.handle_command(Instant::now(), id, command);
                    }
                }
                Ok(permit) = events.reserve(), if has_events => {
                    permit.send(self.endpoint.poll_event().expect("there are events"));
                }
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {
                    self.endpoint.handle_timeout(Instant::now());
                }
                () = events.closed() => break,
            }
            self.flush();
        }
        self.endpoint.abort_all();
        self.flush();
    }

    fn handle_datagrams(&mut self, (path, length): (NetworkPath, usize), buffer: &mut [u8]) {
        self.endpoint.handle_datagram(Instant::now(), path, &buffer[..length]);
        for _ in 1..BATCH {
            let Some((path, length)) = self.sockets.try_receive(path.socket, buffer) else { break };
            self.endpoint.handle_datagram(Instant::now(), path, &buffer[..length]);
        }
    }

    fn flush(&mut self) {
        self.endpoint.flush(Instant::now());
        while let Some((path, datagram)) = self.endpoint.poll_datagram() {
            self.sockets.send(path, &datagram);
        }
    }
}
