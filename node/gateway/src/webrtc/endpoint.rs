//! Admits clients and routes their datagrams, as an ICE-lite agent with no socket and no clock.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use rtc::peer_connection::transport::RTCDtlsRole;

use super::channel::{Channel, is_dtls};
use super::connection::{Connection, NetworkPath};
use super::session::Session;
use super::stun::{Password, Signed};
use crate::places::Places;
use crate::{Certificate, ConnectionId, Event, ServerCommand};

pub(crate) struct Endpoint {
    certificate: Certificate,
    password: Password,
    places: Arc<Places>,
    connections: HashMap<ConnectionId, ConnectionEntry>,
    usernames: HashMap<String, ConnectionId>,
    routes: HashMap<NetworkPath, ConnectionId>,
    timers: BTreeSet<(Instant, ConnectionId)>,
    /// Connections that may have something to say at the next [`flush`](Self::flush).
    dirty: BTreeSet<ConnectionId>,
    datagrams: VecDeque<(NetworkPath, Bytes)>,
    events: VecDeque<Event>,
}

/// A connection, with the keys under which it is filed.
struct ConnectionEntry {
    connection: Box<Connection>,
    username: String,
    timer: Instant,
}

impl Endpoint {
    pub fn new(certificate: Certificate, places: Arc<Places>) -> Self {
        Self {
            password: Password::new(&certificate.password()),
            certificate,
            places,
            connections: HashMap::new(),
            usernames: HashMap::new(),
            routes: HashMap::new(),
            timers: BTreeSet::new(),
            dirty: BTreeSet::new(),
            datagrams: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    /// All is ignored but signed checks, and DTLS on a path that has been checked.
    pub fn handle_datagram(&mut self, now: Instant, path: NetworkPath, datagram: &[u8]) {
        if is_dtls(datagram) {
            if let Some(&id) = self.routes.get(&path) {
                self.update(id, |connection| connection.handle_datagram(now, path, datagram));
            }
        } else if let Some(Signed::Check { transaction, username }) = self.password.verify(datagram)
        {
            let answer = match self.handle_check(now, path, username) {
                Some(_) => self.password.success(transaction, path.remote),
                None => self.password.refusal(transaction),
            };
            self.datagrams.push_back((path, answer.into()));
        }
    }

    pub fn handle_command(&mut self, now: Instant, id: ConnectionId, command: ServerCommand) {
        self.update(id, |connection| match command {
            ServerCommand::Send(bytes) => connection.channel.send(bytes),
            ServerCommand::Trust => connection.allowance.trust(now),
            ServerCommand::Close => connection.close(now),
        });
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(&(due, id)) = self.timers.first()
            && due <= now
        {
            self.timers.pop_first();
            self.update(id, |connection| connection.handle_timeout(now));
        }
    }

    pub fn abort_all(&mut self) {
        for id in self.connections.keys().copied().collect::<Vec<_>>() {
            self.update(id, |connection| connection.channel.abort());
        }
    }

    /// Works out the datagrams, events and timers that follow from all that was handed in.
    pub fn flush(&mut self, now: Instant) {
        while let Some(id) = self.dirty.pop_first() {
            self.catch_panic(id, |this| this.flush_connection(now, id));
        }
    }

    pub fn poll_datagram(&mut self) -> Option<(NetworkPath, Bytes)> {
        self.datagrams.pop_front()
    }

    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// Returns the connection that the path now leads to, unless there is no room for it.
    fn handle_check(
        &mut self,
        now: Instant,
        path: NetworkPath,
        username: &str,
    ) -> Option<ConnectionId> {
        let id = match self.usernames.get(username) {
            Some(&id) => id,
            None => self.admit(now, path, username)?,
        };
        if let Some(forgotten) = self.connections.get_mut(&id)?.connection.handle_check(now, path) {
            self.unroute(forgotten, id);
        }
        self.routes.insert(path, id);
        Some(id)
    }

    fn admit(&mut self, now: Instant, path: NetworkPath, username: &str) -> Option<ConnectionId> {
        let place = self.places.take(Some(path.remote.ip()))?;
        let session = Session::new(now, RTCDtlsRole::Server, &self.certificate)
            .inspect_err(|error| tracing::warn!("cannot take a WebRTC connection: {error}"))
            .ok()?;
        let id = place.id;
        let connection = Box::new(Connection::new(now, place, Channel::new(session), path));
        self.connections
            .insert(id, ConnectionEntry { connection, username: username.to_owned(), timer: now });
        self.usernames.insert(username.to_owned(), id);
        self.dirty.insert(id);
        Some(id)
    }

    /// Acts on a connection, if it is still there, and has the next flush look at it.
    fn update(&mut self, id: ConnectionId, act: impl FnOnce(&mut Connection)) {
        self.catch_panic(id, |this| {
            if let Some(entry) = this.connections.get_mut(&id) {
                this.dirty.insert(id);
                act(&mut entry.connection);
            }
        });
    }

    /// The password is no secret, so anyone can reach `rtc`'s parsers. A panic in one of them is
    /// to cost that connection and no other.
    fn catch_panic(&mut self, id: ConnectionId, act: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| act(self))).is_err() {
            self.remove(id);
        }
    }

    fn flush_connection(&mut self, now: Instant, id: ConnectionId) {
        let Some(ConnectionEntry { connection, timer, .. }) = self.connections.get_mut(&id) else {
            return;
        };
        while let Some(event) = connection.poll_event() {
            self.events.push_back(event);
        }
        while let Some(datagram) = connection.channel.poll_datagram(now) {
            self.datagrams.push_back((connection.path, datagram.freeze()));
        }
        if connection.channel.is_closed() {
            return self.remove(id);
        }
        self.timers.remove(&(*timer, id));
        *timer = connection.poll_timeout();
        self.timers.insert((*timer, id));
    }

    fn remove(&mut self, id: ConnectionId) {
        let Some(ConnectionEntry { connection, username, timer }) = self.connections.remove(&id)
        else {
            return;
        };
        self.usernames.remove(&username);
        self.timers.remove(&(timer, id));
        for &path in &connection.paths {
            self.unroute(path, id);
        }
        self.events.extend(connection.last_event());
    }

    /// A later connection from the same port may have taken the path over.
    fn unroute(&mut self, path: NetworkPath, id: ConnectionId) {
        if self.routes.get(&path) == Some(&id) {
            self.routes.remove(&path);
        }
    }
}
