//! One connection to the gateway, and what it must show before it is a volunteer's.

use std::net::SocketAddr;

use bytes::Bytes;
use ed25519_dalek::{Signature, VerifyingKey};
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::limits::{
    GREETING_BYTES, VOLUNTEER_FRAME_BYTES, VOLUNTEER_FRAMES_PER_SECOND,
};
use taskgrove_protocol::volunteer::{
    Frames, FromVolunteer, Proofs, Rejection, ToVolunteer, Transport, challenge_text,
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
        let Ok(FromVolunteer::Join { proof, id: peer, signature, name }) = frame::decode(body)
        else {
            return Err(out_of_turn());
        };
        let link = find_link(host, challenge, proof).ok_or(Rejection::WrongToken)?;
        let ProvenLink { invitation, text, proofs } = link;
        check_signature(&text, peer, &signature).ok_or(misbehaved("a false signature"))?;
        let (proof, is_invited) = (proofs.node.into(), invitation.is_some());
        host.tell(id, &ToVolunteer::Welcome { proof, is_invited });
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

/// The link whose token a newcomer has shown.
struct ProvenLink {
    /// There is none for the plain link.
    invitation: Option<Invitation>,
    /// The [`challenge_text`] that the proof was made for.
    text: Vec<u8>,
    proofs: Proofs,
}

/// Either of the node's keys may be the one that the newcomer's pipe has proved.
fn find_link(host: &Host, challenge: &[u8; 32], proof: [u8; 32]) -> Option<ProvenLink> {
    let gateway = host.description.gateway.as_ref()?;
    let keys = [Transport::WebRtc, Transport::WebSocket].map(|it| gateway.key_for(it));
    let texts = keys.map(|key| challenge_text(challenge, key));
    let invited = host.invitations().map(|(invitation, token)| (Some(invitation), token));
    std::iter::once((None, host.token())).chain(invited).find_map(|(invitation, token)| {
        let mut all = texts.iter().map(|text| (text, Proofs::new(&token, text)));
        let (text, proofs) = all.find(|(_, proofs)| proofs.volunteer == proof)?;
        Some(ProvenLink { invitation: invitation.cloned(), text: text.clone(), proofs })
    })
}

fn check_signature(text: &[u8], peer: PeerId, signature: &[u8]) -> Option<()> {
    let signature = Signature::from_slice(signature).ok()?;
    VerifyingKey::from_bytes(&peer.0).ok()?.verify_strict(text, &signature).ok()
}

pub(super) fn misbehaved(how: impl ToString) -> Rejection {
    Rejection::Misbehaved(how.to_string())
}

pub(super) fn out_of_turn() -> Rejection {
    misbehaved("a message out of turn")
}
