//! Admits visitors and routes their datagrams, as an ICE-lite agent with no socket and no clock.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::net::IpAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use bytes::Bytes;
use rtc::peer_connection::transport::RTCDtlsRole;

use crate::channel::{Channel, is_dtls};
use crate::session::Session;
use crate::stun::{Password, Signed};
use crate::visit::{Path, Visit};
use crate::{Certificate, Event, Limits, VisitId};

/// What the server's owner wants done with a visit.
#[derive(Debug)]
pub(crate) enum Order {
    Send(Bytes),
    Trust,
    Close,
}

pub(crate) struct Switchboard {
    certificate: Certificate,
    password: Password,
    limits: Limits,
    next_id: u64,
    lines: HashMap<VisitId, Line>,
    usernames: HashMap<String, VisitId>,
    routes: HashMap<Path, VisitId>,
    timers: BTreeSet<(Instant, VisitId)>,
    /// Visits that may have something to say at the next [`flush`](Self::flush).
    stirred: BTreeSet<VisitId>,
    datagrams: VecDeque<(Path, Bytes)>,
    events: VecDeque<Event>,
}

/// A visit, with the keys under which it is filed.
struct Line {
    visit: Box<Visit>,
    username: String,
    timer: Instant,
}

impl Switchboard {
    pub fn new(certificate: Certificate, limits: Limits) -> Self {
        Self {
            password: Password::new(&certificate.password()),
            certificate,
            limits,
            next_id: 0,
            lines: HashMap::new(),
            usernames: HashMap::new(),
            routes: HashMap::new(),
            timers: BTreeSet::new(),
            stirred: BTreeSet::new(),
            datagrams: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    /// All is ignored but signed checks, and DTLS on a path that has been checked.
    pub fn handle_datagram(&mut self, now: Instant, path: Path, datagram: &[u8]) {
        if is_dtls(datagram) {
            if let Some(&id) = self.routes.get(&path) {
                self.stir(id, |visit, _| visit.handle_datagram(now, path, datagram));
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

    pub fn handle_order(&mut self, now: Instant, id: VisitId, order: Order) {
        self.stir(id, |visit, limits| match order {
            Order::Send(bytes) => visit.channel.send(bytes),
            Order::Trust => visit.trust(now, limits),
            Order::Close => visit.close(now),
        });
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(&(due, id)) = self.timers.first()
            && due <= now
        {
            self.timers.pop_first();
            self.stir(id, |visit, limits| visit.handle_timeout(now, limits));
        }
    }

    pub fn abort_all(&mut self) {
        for id in self.lines.keys().copied().collect::<Vec<_>>() {
            self.stir(id, |visit, _| visit.channel.abort());
        }
    }

    /// Works out the datagrams, events and timers that follow from all that was handed in.
    pub fn flush(&mut self, now: Instant) {
        while let Some(id) = self.stirred.pop_first() {
            self.contain(id, |this| this.flush_visit(now, id));
        }
    }

    pub fn poll_datagram(&mut self) -> Option<(Path, Bytes)> {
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

    /// Returns the visit that the path now leads to, unless there is no room for it.
    fn handle_check(&mut self, now: Instant, path: Path, username: &str) -> Option<VisitId> {
        let id = match self.usernames.get(username) {
            Some(&id) => id,
            None => self.admit(now, path, username)?,
        };
        if let Some(forgotten) = self.lines.get_mut(&id)?.visit.handle_check(now, path) {
            self.unroute(forgotten, id);
        }
        self.routes.insert(path, id);
        Some(id)
    }

    fn admit(&mut self, now: Instant, path: Path, username: &str) -> Option<VisitId> {
        if !self.has_room_for(path.remote.ip()) {
            return None;
        }
        let session = Session::new(now, RTCDtlsRole::Server, &self.certificate)
            .inspect_err(|error| tracing::warn!("cannot take a WebRTC connection: {error}"))
            .ok()?;
        let id = VisitId(self.next_id);
        self.next_id += 1;
        let visit = Box::new(Visit::new(now, id, Channel::new(session), path, &self.limits));
        self.lines.insert(id, Line { visit, username: username.to_owned(), timer: now });
        self.usernames.insert(username.to_owned(), id);
        self.stirred.insert(id);
        Some(id)
    }

    fn has_room_for(&self, origin: IpAddr) -> bool {
        let all = self.lines.values().map(|line| &line.visit);
        let neighbours = all.clone().filter(|visit| visit.origin == origin);
        all.len() < self.limits.visits
            && neighbours.clone().count() < self.limits.visits_per_address
            && all.filter(|visit| visit.is_unproven()).count() < self.limits.unproven
            && neighbours.filter(|visit| visit.is_unproven()).count()
                < self.limits.unproven_per_address
    }

    /// Acts on a visit, if it is still there, and has the next flush look at it.
    fn stir(&mut self, id: VisitId, act: impl FnOnce(&mut Visit, &Limits)) {
        self.contain(id, |this| {
            if let Some(line) = this.lines.get_mut(&id) {
                this.stirred.insert(id);
                act(&mut line.visit, &this.limits);
            }
        });
    }

    /// The password is no secret, so anyone can reach `rtc`'s parsers. A panic in one of them is
    /// to cost that visit and no other.
    fn contain(&mut self, id: VisitId, act: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| act(self))).is_err() {
            self.remove(id);
        }
    }

    fn flush_visit(&mut self, now: Instant, id: VisitId) {
        let Some(Line { visit, timer, .. }) = self.lines.get_mut(&id) else { return };
        while let Some(event) = visit.poll_event(&self.limits) {
            self.events.push_back(event);
        }
        while let Some(datagram) = visit.channel.poll_datagram(now) {
            self.datagrams.push_back((visit.path, datagram.freeze()));
        }
        if visit.channel.is_closed() {
            return self.remove(id);
        }
        self.timers.remove(&(*timer, id));
        *timer = visit.poll_timeout(&self.limits);
        self.timers.insert((*timer, id));
    }

    fn remove(&mut self, id: VisitId) {
        let Some(Line { visit, username, timer }) = self.lines.remove(&id) else { return };
        self.usernames.remove(&username);
        self.timers.remove(&(timer, id));
        for &path in &visit.paths {
            self.unroute(path, id);
        }
        self.events.extend(visit.last_event());
    }

    /// A later visit from the same port may have taken the path over.
    fn unroute(&mut self, path: Path, id: VisitId) {
        if self.routes.get(&path) == Some(&id) {
            self.routes.remove(&path);
        }
    }
}
