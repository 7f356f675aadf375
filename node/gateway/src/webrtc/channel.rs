//! Either end of a data channel as a pipe of bytes, with no socket and no clock.

use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use rtc::peer_connection::event::{RTCDataChannelEvent, RTCPeerConnectionEvent};
use rtc::peer_connection::message::RTCMessage;
use rtc::peer_connection::state::RTCPeerConnectionState;
use rtc::sansio::Protocol;
use taskgrove_protocol::limits::{
    CHANNEL_BACKLOG_BYTES, CHANNEL_FLIGHT_BYTES, CHANNEL_MESSAGE_BYTES,
};

use super::backlog::Backlog;
use super::session::Session;

/// How long the last bytes have to be acknowledged. SCTP retransmits after a second.
const LINGER: Duration = Duration::from_secs(2);

/// Whether a datagram is DTLS, by the ranges of RFC 7983.
pub(crate) fn is_dtls(datagram: &[u8]) -> bool {
    matches!(datagram.first(), Some(20..=63))
}

pub(crate) enum ChannelEvent {
    Opened,
    Message(Bytes),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Connecting,
    Open,
    /// The channel closes once all is acknowledged, or at this time.
    Lingering(Instant),
    Closed,
}

/// After anything is handed in, [`poll_event`](Self::poll_event) is to be drained, and then
/// [`poll_datagram`](Self::poll_datagram).
pub(crate) struct Channel {
    session: Session,
    state: State,
    backlog: Backlog,
}

impl Channel {
    pub fn new(session: Session) -> Self {
        Self { session, state: State::Connecting, backlog: Backlog::default() }
    }

    pub fn remote_fingerprint(&self) -> Option<String> {
        self.session.remote_fingerprint()
    }

    pub fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    pub fn send(&mut self, bytes: Bytes) {
        if self.backlog.len() + bytes.len() > CHANNEL_BACKLOG_BYTES {
            self.abort();
        } else if self.state == State::Open {
            self.backlog.push(bytes);
        }
    }

    /// Sends an empty message, which only an end that still knows the channel can acknowledge.
    pub fn probe(&mut self, now: Instant) {
        self.send_message(now, BytesMut::new());
    }

    /// Closes once what was sent has arrived, without waiting long for that.
    pub fn finish(&mut self, now: Instant) {
        match self.state {
            State::Connecting => self.abort(),
            State::Open => self.state = State::Lingering(now + LINGER),
            State::Lingering(_) | State::Closed => {}
        }
    }

    /// Closes at once, and tells the other end.
    pub fn abort(&mut self) {
        self.state = State::Closed;
        // Nothing more can be done for a connection that fails to close.
        let _ = self.session.connection.close();
    }

    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) {
        if self.session.handle_datagram(now, datagram).is_err() {
            self.abort();
        }
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        let lingered = matches!(self.state, State::Lingering(until) if until <= now);
        if lingered || self.session.connection.handle_timeout(now).is_err() {
            self.abort();
        }
    }

    pub fn poll_timeout(&mut self) -> Option<Instant> {
        let next = self.session.connection.poll_timeout();
        match self.state {
            State::Lingering(until) => Some(next.map_or(until, |next| next.min(until))),
            _ => next,
        }
    }

    pub fn poll_event(&mut self) -> Option<ChannelEvent> {
        while !self.is_closed() {
            // Messages come after the opening and before any other news, such as the end.
            if self.state != State::Connecting
                && let Some(message) = self.poll_message()
            {
                return Some(ChannelEvent::Message(message));
            }
            let event = self.session.connection.poll_event()?;
            if self.opens(&event) {
                self.state = State::Open;
                return Some(ChannelEvent::Opened);
            } else if ends(&event) {
                self.abort();
            }
        }
        None
    }

    pub fn poll_datagram(&mut self, now: Instant) -> Option<BytesMut> {
        while self.has_room() && !self.backlog.is_empty() {
            let message = self.backlog.pop_message();
            self.send_message(now, message);
        }
        if matches!(self.state, State::Lingering(_)) && self.unacknowledged_bytes() == Some(0) {
            self.abort();
        }
        self.session.connection.poll_write().map(|sent| sent.message)
    }

    fn opens(&self, event: &RTCPeerConnectionEvent) -> bool {
        matches!(event, RTCPeerConnectionEvent::OnDataChannel(RTCDataChannelEvent::OnOpen(id))
            if *id == self.session.channel)
    }

    fn poll_message(&mut self) -> Option<Bytes> {
        loop {
            match self.session.connection.poll_read()?.message {
                RTCMessage::DataChannelMessage(id, message)
                    if id == self.session.channel && !message.data.is_empty() =>
                {
                    return Some(message.data.freeze());
                }
                _ => {}
            }
        }
    }

    fn send_message(&mut self, now: Instant, message: BytesMut) {
        let channel = self.session.connection.data_channel(self.session.channel);
        if channel.is_none_or(|mut channel| channel.send(now, message).is_err()) {
            self.abort();
        }
    }

    fn has_room(&mut self) -> bool {
        let fits = |bytes| bytes + CHANNEL_MESSAGE_BYTES <= CHANNEL_FLIGHT_BYTES;
        !self.is_closed() && self.unacknowledged_bytes().is_some_and(fits)
    }

    fn unacknowledged_bytes(&mut self) -> Option<usize> {
        Some(self.session.connection.data_channel(self.session.channel)?.outstanding_bytes())
    }
}

/// The opening of a further channel is an end too, since each would cost memory.
fn ends(event: &RTCPeerConnectionEvent) -> bool {
    use RTCDataChannelEvent::{OnClose, OnError, OnOpen};
    use RTCPeerConnectionEvent::{OnConnectionStateChangeEvent, OnDataChannel};
    use RTCPeerConnectionState::{Closed, Failed};
    matches!(
        event,
        OnDataChannel(OnOpen(_) | OnClose(_) | OnError(_))
            | OnConnectionStateChangeEvent(Closed | Failed)
    )
}
