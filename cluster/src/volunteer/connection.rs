//! A volunteer's way into the cluster: it tries one node after another, and proves who it is.

use std::collections::VecDeque;

use bytes::Bytes;
use ed25519_dalek::{Signer, SigningKey};
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::limits::{FRAME_BYTES, KNOWN_GATEWAYS, NAME_BYTES};
use taskgrove_protocol::volunteer::{
    Frames, FromVolunteer, Proofs, Rejection, ToVolunteer, Transport, challenge_text, framed,
};
use taskgrove_protocol::{Gateway, PeerId, frame};

use super::{Config, Output, State};
use crate::Instant;
use crate::time::{GATEWAY_SILENCE, REJOIN};

pub(super) struct Connection {
    key: SigningKey,
    token: String,
    name: String,
    site: String,
    /// The gateways to try. The one in use comes first.
    gateways: VecDeque<Gateway>,
    stage: Stage,
    /// When to connect, or else when to give the connection up.
    deadline: Instant,
    frames: Frames,
    /// Tries since the volunteer last joined.
    failures: usize,
    is_lost: bool,
    /// What carries the connection, or carried the last.
    pub transport: Transport,
    /// Whether a node has said that the token is an invitation's.
    pub is_invited: bool,
    /// The fingerprint of the node that the volunteer last joined.
    node: Option<String>,
    /// How often the volunteer has joined another node than its last.
    pub moves: u32,
}

#[derive(PartialEq)]
enum Stage {
    Closed,
    /// The node has yet to send its `Hello`.
    Opening,
    /// The node has yet to send its challenge.
    Greeted,
    /// The node has yet to send this proof that it has the token.
    Joining(blake3::Hash),
    Joined,
    Refused(Rejection),
}

/// The node has sent something that makes no sense here.
struct Garbled;

impl Connection {
    pub fn new(now: Instant, Config { secret, token, gateways, name, site, .. }: Config) -> Self {
        Self {
            key: SigningKey::from_bytes(&secret),
            token: shortened(token),
            name: shortened(name),
            site: shortened(site),
            gateways: gateways.into(),
            stage: Stage::Closed,
            deadline: now,
            frames: Frames::default(),
            failures: 0,
            is_lost: false,
            transport: Transport::WebRtc,
            is_invited: false,
            node: None,
            moves: 0,
        }
    }

    pub fn id(&self) -> PeerId {
        PeerId(self.key.verifying_key().to_bytes())
    }

    /// How the volunteer stands, unless it has joined.
    pub fn trouble(&self) -> Option<State> {
        match &self.stage {
            Stage::Joined => None,
            Stage::Refused(rejection) => Some(State::Refused(rejection.clone())),
            _ if self.failures >= self.gateways.len() => Some(State::Unreachable),
            _ => Some(State::Connecting),
        }
    }

    pub fn advance(&mut self, now: Instant, outputs: &mut VecDeque<Output>) {
        let is_due = |this: &Self| this.poll_timeout().is_some_and(|deadline| deadline <= now);
        if is_due(self) {
            self.close(now, outputs);
        }
        if is_due(self) {
            (self.stage, self.deadline) = (Stage::Opening, now + GATEWAY_SILENCE);
            outputs.extend(self.gateways.front().cloned().map(Output::Connect));
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        (!matches!(self.stage, Stage::Refused(_))).then_some(self.deadline)
    }

    pub fn on_opened(
        &mut self,
        now: Instant,
        transport: Transport,
        outputs: &mut VecDeque<Output>,
    ) {
        self.transport = transport;
        self.on_data(now, &[]);
        outputs.push_back(Output::Send(framed(&Hello::for_volunteers())));
    }

    pub fn on_data(&mut self, now: Instant, bytes: &[u8]) {
        if self.is_open() {
            self.deadline = now + GATEWAY_SILENCE;
            self.frames.extend(bytes);
        }
    }

    /// The next message that is not about joining.
    pub fn poll_message(
        &mut self,
        now: Instant,
        outputs: &mut VecDeque<Output>,
    ) -> Option<ToVolunteer> {
        loop {
            let body = self.frames.take(FRAME_BYTES).transpose()?;
            let read =
                body.map_err(|_| Garbled).and_then(|body| self.on_frame(now, &body, outputs));
            match read {
                Ok(Some(message)) => return Some(message),
                Ok(None) => {}
                Err(Garbled) => self.close(now, outputs),
            }
        }
    }

    fn on_frame(
        &mut self,
        now: Instant,
        body: &Bytes,
        outputs: &mut VecDeque<Output>,
    ) -> Result<Option<ToVolunteer>, Garbled> {
        if self.stage == Stage::Opening {
            self.on_hello(now, &frame::decode(body).or(Err(Garbled))?, outputs);
            return Ok(None);
        }
        match (frame::decode(body).or(Err(Garbled))?, &self.stage) {
            (ToVolunteer::Refused(rejection), _) => self.give_up(now, rejection, outputs),
            (ToVolunteer::Challenge(challenge), Stage::Greeted) => {
                self.join(&challenge, outputs)?
            }
            (ToVolunteer::Welcome { proof, is_invited }, Stage::Joining(due)) if *due == proof => {
                (self.stage, self.failures, self.is_invited) = (Stage::Joined, 0, is_invited);
            }
            (message, Stage::Joined) => return Ok(Some(message)),
            _ => return Err(Garbled),
        }
        Ok(None)
    }

    fn on_hello(&mut self, now: Instant, theirs: &Hello, outputs: &mut VecDeque<Output>) {
        let ours = Hello::for_volunteers();
        self.stage = Stage::Greeted;
        if theirs.protocol != ours.protocol {
            let (theirs, ours) = (theirs.version(), ours.version());
            self.give_up(now, Rejection::OtherVersion { theirs, ours }, outputs);
        }
    }

    fn join(
        &mut self,
        challenge: &[u8; 32],
        outputs: &mut VecDeque<Output>,
    ) -> Result<(), Garbled> {
        let gateway = self.gateways.front().ok_or(Garbled)?;
        let text = challenge_text(challenge, gateway.key_for(self.transport));
        let proofs = Proofs::new(&self.token, &text);
        let join = FromVolunteer::Join {
            proof: proofs.volunteer.into(),
            id: self.id(),
            signature: Bytes::copy_from_slice(&self.key.sign(&text).to_bytes()),
            name: self.name.clone(),
        };
        let site = (!self.site.is_empty()).then(|| FromVolunteer::Site(self.site.clone()));
        outputs.extend([join].iter().chain(&site).map(|message| Output::Send(framed(message))));
        self.stage = Stage::Joining(proofs.node);
        Ok(())
    }

    /// Moves on to the next node: at once, unless every one has just been tried.
    pub fn close(&mut self, now: Instant, outputs: &mut VecDeque<Output>) {
        if !self.is_open() {
            return;
        }
        outputs.push_back(Output::Close);
        self.failures += usize::from(self.stage != Stage::Joined);
        self.gateways.rotate_left(self.gateways.len().min(1));
        self.deadline = if self.failures < self.gateways.len() { now } else { now + REJOIN };
        (self.stage, self.frames, self.is_lost) = (Stage::Closed, Frames::default(), true);
    }

    fn give_up(&mut self, now: Instant, rejection: Rejection, outputs: &mut VecDeque<Output>) {
        self.close(now, outputs);
        self.gateways.rotate_right(self.gateways.len().min(1));
        self.stage = Stage::Refused(rejection);
    }

    pub fn rejoin(&mut self, now: Instant) {
        if let Stage::Refused(_) = self.stage {
            (self.stage, self.deadline, self.failures) = (Stage::Closed, now, 0);
        }
    }

    /// Whether a connection has ended since the last call.
    pub fn take_loss(&mut self) -> bool {
        std::mem::take(&mut self.is_lost)
    }

    /// Takes a node's list of gateways, of which the first is its own. That may not be the node that
    /// was dialled, since one URL can lead to several.
    pub fn learn(&mut self, mut gateways: Vec<Gateway>) {
        let Some(own) = gateways.first().map(|gateway| &gateway.fingerprint) else { return };
        self.moves += u32::from(self.node.replace(own.clone()).is_some_and(|last| last != *own));
        gateways.truncate(KNOWN_GATEWAYS);
        self.gateways = gateways.into();
    }

    pub fn rename(&mut self, name: String, outputs: &mut VecDeque<Output>) {
        self.name = shortened(name);
        if matches!(self.stage, Stage::Joining(_) | Stage::Joined) {
            outputs.push_back(Output::Send(framed(&FromVolunteer::Rename(self.name.clone()))));
        }
    }

    pub fn send(&self, message: &FromVolunteer, outputs: &mut VecDeque<Output>) {
        if self.stage == Stage::Joined {
            outputs.push_back(Output::Send(framed(message)));
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Opening | Stage::Greeted | Stage::Joining(_) | Stage::Joined)
    }
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(NAME_BYTES));
    text
}
