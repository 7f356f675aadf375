//! One connection to the gateway, and what it must show before it is a volunteer's.

use std::net::SocketAddr;

use bytes::Bytes;
use ed25519_dalek::{Signature, VerifyingKey};
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::limits::{
    GREETING_BYTES, VOLUNTEER_FRAME_BYTES, VOLUNTEER_FRAMES_PER_SECOND,
};
use taskgrove_protocol::volunteer::{
    Frames, FromVolunteer, Rejection, ToVolunteer, challenge_text,
};
use taskgrove_protocol::{Invitation, PeerId, frame};

use super::volunteer::Volunteer;
use crate::host::Host;
use crate::{Instant, VolunteerLinkId};

pub(super) struct Connection {
    pub address: SocketAddr,
    pub heard: Instant,
    pub frames: Frames,
    /// The number of frames since the last heartbeat.
    pub frame_count: u32,
    /// What the newcomer was asked to sign, once it has said hello.
    challenge: Option<[u8; 32]>,
    /// Who is at the other end, once it has joined.
    pub volunteer: Option<Volunteer>,
}

impl Connection {
    pub fn new(now: Instant, address: SocketAddr) -> Self {
        let frames = Frames::default();
        Self { address, heard: now, frames, frame_count: 0, challenge: None, volunteer: None }
    }

    pub fn next_frame(&mut self) -> Result<Option<Bytes>, Rejection> {
        let most_bytes =
            if self.volunteer.is_some() { VOLUNTEER_FRAME_BYTES } else { GREETING_BYTES };
        let body = self.frames.take(most_bytes).map_err(misbehaved)?;
        self.frame_count += u32::from(body.is_some());
        match self.frame_count {
            ..=VOLUNTEER_FRAMES_PER_SECOND => Ok(body),
            _ => Err(misbehaved("too many messages")),
        }
    }

    /// Takes a newcomer's next frame. Returns who it is, once it has proved that and the token.
    pub fn greet(
        &mut self,
        host: &mut Host,
        id: VolunteerLinkId,
        body: &[u8],
    ) -> Result<Option<Volunteer>, Rejection> {
        let Some(challenge) = &self.challenge else {
            check_version(&frame::decode(body).map_err(misbehaved)?)?;
            let challenge = *self.challenge.insert(host.challenge(id));
            host.tell(id, &ToVolunteer::Challenge(challenge));
            return Ok(None);
        };
        let Ok(FromVolunteer::Join { token, id: peer, signature, name }) = frame::decode(body)
        else {
            return Err(out_of_turn());
        };
        let invitation = check_token(host, &token)?;
        check_signature(host, challenge, peer, &signature)
            .ok_or(misbehaved("a false signature"))?;
        Ok(Some(Volunteer::new(peer, &name, invitation)))
    }
}

fn check_version(theirs: &Hello) -> Result<(), Rejection> {
    let ours = Hello::for_volunteers();
    match theirs.protocol == ours.protocol {
        true => Ok(()),
        false => Err(Rejection::OtherVersion { theirs: ours.version(), ours: theirs.version() }),
    }
}

/// Returns the token's invitation, or none for the plain link's. Hashes are compared in constant time.
fn check_token(host: &Host, typed: &str) -> Result<Option<Invitation>, Rejection> {
    let typed = blake3::hash(typed.trim().to_lowercase().as_bytes());
    let invited = host.invitations().map(|(invitation, token)| (Some(invitation), token));
    let mut links = std::iter::once((None, host.token())).chain(invited);
    let link = links.find(|(_, token)| blake3::hash(token.as_bytes()) == typed);
    link.map(|(invitation, _)| invitation.cloned()).ok_or(Rejection::WrongToken)
}

fn check_signature(
    host: &Host,
    challenge: &[u8; 32],
    peer: PeerId,
    signature: &[u8],
) -> Option<()> {
    let gateway = host.ledger.member(host.me)?.gateway.as_ref()?;
    let (key, signature) =
        (VerifyingKey::from_bytes(&peer.0).ok()?, Signature::from_slice(signature).ok()?);
    key.verify_strict(&challenge_text(challenge, &gateway.fingerprint), &signature).ok()
}

pub(super) fn misbehaved(how: impl ToString) -> Rejection {
    Rejection::Misbehaved(how.to_string())
}

pub(super) fn out_of_turn() -> Rejection {
    misbehaved("a message out of turn")
}
