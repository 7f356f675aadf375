//! The node's end: its sockets, and the thread that serves them.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;
use std::{io, iter, thread};

use bytes::Bytes;
use taskgrove_protocol::volunteer::Gateway;
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use crate::socket::{self, DATAGRAM_BYTES, Sockets};
use crate::switchboard::{Order, Switchboard};
use crate::visit::Path;
use crate::{Certificate, Event, Limits, VisitId};

/// Datagrams or orders that are taken in at once, so that they share their answers' packets.
const BATCH: usize = 32;

/// Sockets that are bound, and not yet served.
pub struct Server {
    sockets: Sockets,
    addresses: Vec<SocketAddr>,
    certificate: Certificate,
    limits: Limits,
    runtime: Unstarted,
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
        let runtime = Unstarted::new()?;
        let sockets = Sockets::new(runtime.get(), sockets)?;
        Ok(Self { sockets, addresses, certificate, limits: Limits::default(), runtime })
    }

    /// Replaces the default limits.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// All that a visitor needs in order to connect.
    pub fn gateway(&self) -> Gateway {
        Gateway {
            addresses: self.addresses.clone(),
            fingerprint: self.certificate.fingerprint(),
            password: self.certificate.password(),
        }
    }

    /// Serves on a thread of its own, so that handshakes never delay the caller. While `events` is
    /// full, the sockets are not read. Once it or every [`Remote`] is dropped, all visits end.
    pub fn spawn(self, events: mpsc::Sender<Event>) -> Remote {
        let (remote, orders) = mpsc::unbounded_channel();
        let Self { sockets, certificate, limits, runtime, .. } = self;
        let run = move || {
            let switchboard = Switchboard::new(certificate, limits);
            runtime.get().block_on(Driver { sockets, switchboard }.run(orders, events));
        };
        thread::Builder::new().name("gateway".into()).spawn(run).expect("a thread can be started");
        Remote(remote)
    }
}

/// Controls a running [`Server`] and never blocks. Orders for a visit that has ended are ignored.
// The queue needs no limit of its own, since the server empties it even while it is pushed back.
#[derive(Debug, Clone)]
pub struct Remote(mpsc::UnboundedSender<(VisitId, Order)>);

impl Remote {
    /// Sends bytes. A visit that lets too many pile up is closed.
    pub fn send(&self, id: VisitId, bytes: Bytes) {
        self.order(id, Order::Send(bytes));
    }

    /// Frees a visit that has authenticated from the limits on unproven ones.
    pub fn trust(&self, id: VisitId) {
        self.order(id, Order::Trust);
    }

    /// Ends a visit, after a brief wait for what was sent to arrive. No [`Event::Closed`] follows,
    /// unless it was already under way.
    pub fn close(&self, id: VisitId) {
        self.order(id, Order::Close);
    }

    fn order(&self, id: VisitId, order: Order) {
        // A server that has stopped has no visits left.
        let _ = self.0.send((id, order));
    }
}

/// The server's runtime, which unlike a bare one may be dropped inside another.
struct Unstarted(Option<Runtime>);

impl Unstarted {
    fn new() -> io::Result<Self> {
        Ok(Self(Some(runtime::Builder::new_current_thread().enable_all().build()?)))
    }

    fn get(&self) -> &Runtime {
        self.0.as_ref().expect("only dropping takes it")
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

struct Driver {
    sockets: Sockets,
    switchboard: Switchboard,
}

impl Driver {
    async fn run(
        mut self,
        mut orders: mpsc::UnboundedReceiver<(VisitId, Order)>,
        events: mpsc::Sender<Event>,
    ) {
        let mut buffer = [0; DATAGRAM_BYTES];
        loop {
            let has_events = self.switchboard.has_events();
            let due = self.switchboard.poll_timeout();
            tokio::select! {
                first = self.sockets.receive(&mut buffer), if !has_events => {
                    self.handle_datagrams(first, &mut buffer);
                }
                first = orders.recv() => {
                    let Some(first) = first else { break };
                    let rest = iter::from_fn(|| orders.try_recv().ok());
                    for (id, order) in iter::once(first).chain(rest).take(BATCH) {
                        self.switchboard.handle_order(Instant::now(), id, order);
                    }
                }
                Ok(permit) = events.reserve(), if has_events => {
                    permit.send(self.switchboard.poll_event().expect("there are events"));
                }
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {
                    self.switchboard.handle_timeout(Instant::now());
                }
                () = events.closed() => break,
            }
            self.flush();
        }
        self.switchboard.abort_all();
        self.flush();
    }

    fn handle_datagrams(&mut self, (path, length): (Path, usize), buffer: &mut [u8]) {
        self.switchboard.handle_datagram(Instant::now(), path, &buffer[..length]);
        for _ in 1..BATCH {
            let Some((path, length)) = self.sockets.try_receive(path.socket, buffer) else { break };
            self.switchboard.handle_datagram(Instant::now(), path, &buffer[..length]);
        }
    }

    fn flush(&mut self) {
        self.switchboard.flush(Instant::now());
        while let Some((path, datagram)) = self.switchboard.poll_datagram() {
            self.sockets.send(path, &datagram);
        }
    }
}
