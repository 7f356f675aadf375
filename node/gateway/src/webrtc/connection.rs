//! One client's channel, and the paths that lead to it.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Instant;

use taskgrove_protocol::limits::CONNECTION_PATHS;

use super::channel::{Channel, ChannelEvent};
use crate::Event;
use crate::allowance::Allowance;
use crate::places::Place;

/// The two ends between which a datagram travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NetworkPath {
    /// Which of the server's sockets.
    pub socket: usize,
    pub remote: SocketAddr,
}

pub(crate) struct Connection {
    pub allowance: Allowance,
    pub channel: Channel,
    /// The path that the client last used, and so the one to answer on.
    pub path: NetworkPath,
    /// The paths that the connection has checked, the latest last.
    pub paths: VecDeque<NetworkPath>,
    /// Whether the server's owner knows of the connection, and so is owed its data and its end.
    announced: bool,
}

impl Connection {
    pub fn new(now: Instant, place: Place, channel: Channel, path: NetworkPath) -> Self {
        let allowance = Allowance::new(now, place);
        Self { allowance, channel, path, paths: VecDeque::new(), announced: false }
    }

    pub fn close(&mut self, now: Instant) {
        self.announced = false;
        self.channel.finish(now);
    }

    /// Returns the path that is forgotten to make room for this one, if any.
    pub fn handle_check(&mut self, now: Instant, path: NetworkPath) -> Option<NetworkPath> {
        self.allowance.on_heard(now);
        self.paths.retain(|&known| known != path);
        self.paths.push_back(path);
        if self.paths.len() > CONNECTION_PATHS { self.paths.pop_front() } else { None }
    }

    /// A datagram beyond the rate limit is dropped, which SCTP takes as a reason to slow down.
    pub fn handle_datagram(&mut self, now: Instant, path: NetworkPath, datagram: &[u8]) {
        self.allowance.on_heard(now);
        if self.allowance.try_spend(now, datagram.len()) {
            self.path = path;
            self.channel.handle_datagram(now, datagram);
        }
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if self.allowance.expiry() <= now {
            self.channel.abort();
        } else {
            self.channel.handle_timeout(now);
        }
    }

    pub fn poll_timeout(&mut self) -> Instant {
        let expiry = self.allowance.expiry();
        self.channel.poll_timeout().map_or(expiry, |next| next.min(expiry))
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        let Place { id, .. } = self.allowance.place;
        let limits = self.allowance.place.limits();
        loop {
            match self.channel.poll_event()? {
                ChannelEvent::Opened => {
                    self.announced = true;
                    return Some(Event::Opened(id, self.path.remote));
                }
                ChannelEvent::Message(bytes) if bytes.len() > limits.message_bytes => {
                    self.channel.abort();
                }
                ChannelEvent::Message(bytes) if self.announced => {
                    return Some(Event::Data(id, bytes));
                }
                ChannelEvent::Message(_) => {}
            }
        }
    }

    pub fn last_event(&self) -> Option<Event> {
        self.announced.then_some(Event::Closed(self.allowance.place.id))
    }
}
