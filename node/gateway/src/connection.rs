//! One client's channel, and how long and how fast it may go on.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use taskgrove_protocol::limits::CONNECTION_PATHS;

use crate::channel::{Channel, ChannelEvent};
use crate::{ConnectionId, Event, Limits};

/// The two ends between which a datagram travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NetworkPath {
    /// Which of the server's sockets.
    pub socket: usize,
    pub remote: SocketAddr,
}

pub(crate) struct Connection {
    id: ConnectionId,
    pub channel: Channel,
    /// The address against whose limits the connection counts.
    pub origin: IpAddr,
    /// The path that the client last used, and so the one to answer on.
    pub path: NetworkPath,
    /// The paths that the connection has checked, the latest last.
    pub paths: VecDeque<NetworkPath>,
    /// Whether the server's owner knows of the connection, and so is owed its data and its end.
    announced: bool,
    /// By when the connection must be trusted, unless it is already.
    unproven_until: Option<Instant>,
    heard: Instant,
    rate_limit: RateLimit,
}

impl Connection {
    pub fn new(
        now: Instant,
        id: ConnectionId,
        channel: Channel,
        path: NetworkPath,
        limits: &Limits,
    ) -> Self {
        Self {
            id,
            channel,
            origin: path.remote.ip(),
            path,
            paths: VecDeque::new(),
            announced: false,
            unproven_until: Some(now + limits.unproven_time),
            heard: now,
            rate_limit: RateLimit::new(now, limits.unproven_bytes_per_second),
        }
    }

    pub fn is_unproven(&self) -> bool {
        self.unproven_until.is_some()
    }

    pub fn trust(&mut self, now: Instant, limits: &Limits) {
        if self.unproven_until.take().is_some() {
            self.rate_limit = RateLimit::new(now, limits.bytes_per_second);
        }
    }

    pub fn close(&mut self, now: Instant) {
        self.announced = false;
        self.channel.finish(now);
    }

    /// Returns the path that is forgotten to make room for this one, if any.
    pub fn handle_check(&mut self, now: Instant, path: NetworkPath) -> Option<NetworkPath> {
        self.heard = now;
        self.paths.retain(|&known| known != path);
        self.paths.push_back(path);
        if self.paths.len() > CONNECTION_PATHS { self.paths.pop_front() } else { None }
    }

    /// A datagram beyond the rate limit is dropped, which SCTP takes as a reason to slow down.
    pub fn handle_datagram(&mut self, now: Instant, path: NetworkPath, datagram: &[u8]) {
        self.heard = now;
        if self.rate_limit.spend(now, datagram.len()) {
            self.path = path;
            self.channel.handle_datagram(now, datagram);
        }
    }

    pub fn handle_timeout(&mut self, now: Instant, limits: &Limits) {
        if self.expiry(limits) <= now {
            self.channel.abort();
        } else {
            self.channel.handle_timeout(now);
        }
    }

    pub fn poll_timeout(&mut self, limits: &Limits) -> Instant {
        let expiry = self.expiry(limits);
        self.channel.poll_timeout().map_or(expiry, |next| next.min(expiry))
    }

    pub fn poll_event(&mut self, limits: &Limits) -> Option<Event> {
        loop {
            match self.channel.poll_event()? {
                ChannelEvent::Opened => {
                    self.announced = true;
                    return Some(Event::Opened(self.id, self.path.remote));
                }
                ChannelEvent::Message(bytes) if bytes.len() > limits.message_bytes => {
                    self.channel.abort();
                }
                ChannelEvent::Message(bytes) if self.announced => {
                    return Some(Event::Data(self.id, bytes));
                }
                ChannelEvent::Message(_) => {}
            }
        }
    }

    pub fn last_event(&self) -> Option<Event> {
        self.announced.then_some(Event::Closed(self.id))
    }

    fn expiry(&self, limits: &Limits) -> Instant {
        let silent = self.heard + limits.silence;
        self.unproven_until.map_or(silent, |until| until.min(silent))
    }
}

/// A rate, of which a second's worth may be spent at once.
struct RateLimit {
    bytes_per_second: usize,
    /// When all that was spent will have been earned.
    settled: Instant,
}

impl RateLimit {
    fn new(now: Instant, bytes_per_second: usize) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1), settled: now }
    }

    fn spend(&mut self, now: Instant, bytes: usize) -> bool {
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        let settled = self.settled.max(now) + cost;
        let affordable = settled <= now + Duration::from_secs(1);
        if affordable {
            self.settled = settled;
        }
        affordable
    }
}
