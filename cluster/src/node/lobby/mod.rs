//! The volunteers that have come to this node: it lets them in, and relays between them and the master.

mod guest;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use ed25519_dalek::{Signature, VerifyingKey};
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::limits::{
    GREETING_BYTES, NAME_BYTES, VOLUNTEER_FRAME_BYTES, VOLUNTEER_FRAMES_PER_SECOND,
};
use taskgrove_protocol::volunteer::{
    Frames, FromVolunteer, Gateway, Invitation, Rejection, Relayed, ToVolunteer, challenge_text,
    framed,
};
use taskgrove_protocol::{BlobId, JobId, Message, PeerId, frame};

use self::guest::Guest;
use super::{Host, Shelf};
use crate::time::{BEAT, VOLUNTEER_SILENCE};
use crate::{Instant, LinkId, Output, VisitAction, VisitEvent, VisitId};

#[derive(Default)]
pub(super) struct Lobby {
    visits: BTreeMap<VisitId, Visit>,
    by_peer: BTreeMap<PeerId, VisitId>,
    master: Option<LinkId>,
    /// What the guests were last told.
    bulletin: (Invitation, Vec<Gateway>),
    next_beat: Instant,
}

struct Visit {
    address: SocketAddr,
    heard: Instant,
    frames: Frames,
    /// Since the last beat.
    frame_count: u32,
    stage: Stage,
}

enum Stage {
    AwaitingHello,
    Challenged([u8; 32]),
    Joined(Guest),
}

impl Lobby {
    pub fn on_event(&mut self, host: &mut Host, shelf: &Shelf, id: VisitId, event: VisitEvent) {
        match event {
            VisitEvent::Opened(address) => {
                let (frames, stage) = (Frames::default(), Stage::AwaitingHello);
                self.visits
                    .insert(id, Visit { address, heard: host.now, frames, frame_count: 0, stage });
                host.outputs
                    .push_back(Output::Visit(id, VisitAction::Send(framed(&Hello::ours()))));
            }
            VisitEvent::Data(bytes) => {
                if let Err(rejection) = self.on_data(host, shelf, id, &bytes) {
                    self.refuse(host, id, rejection);
                }
            }
            VisitEvent::Closed => self.remove(host, id),
        }
    }

    fn on_data(
        &mut self,
        host: &mut Host,
        shelf: &Shelf,
        id: VisitId,
        bytes: &[u8],
    ) -> Result<(), Rejection> {
        let Some(visit) = self.visits.get_mut(&id) else { return Ok(()) };
        visit.heard = host.now;
        visit.frames.extend(bytes);
        while let Some(body) = self.visits.get_mut(&id).map_or(Ok(None), Visit::next_frame)? {
            self.on_frame(host, shelf, id, &body)?;
        }
        Ok(())
    }

    fn on_frame(
        &mut self,
        host: &mut Host,
        shelf: &Shelf,
        id: VisitId,
        body: &[u8],
    ) -> Result<(), Rejection> {
        let Some(visit) = self.visits.get_mut(&id) else { return Ok(()) };
        if let Stage::AwaitingHello = visit.stage {
            check_version(&frame::decode(body).map_err(misbehaved)?)?;
            let challenge = host.challenge(id);
            visit.stage = Stage::Challenged(challenge);
            host.tell(id, &ToVolunteer::Challenge(challenge));
            return Ok(());
        }
        match (frame::decode(body).map_err(misbehaved)?, &mut visit.stage) {
            (
                FromVolunteer::Join { token, id: peer, signature, name },
                Stage::Challenged(challenge),
            ) => {
                // Comparing hashes takes a time that tells nothing of the token.
                if BlobId::of(token.trim().to_lowercase().as_bytes())
                    != BlobId::of(host.token().as_bytes())
                {
                    return Err(Rejection::WrongToken);
                }
                check_signature(host, challenge, peer, &signature)
                    .ok_or(misbehaved("a false signature"))?;
                self.admit(host, id, peer, name);
            }
            (FromVolunteer::Rename(name), Stage::Joined(guest)) => {
                guest.name = name_of(guest.id, name);
                self.announce(host, id);
            }
            (FromVolunteer::Worker(word), Stage::Joined(guest)) => {
                let (peer, word) = (
                    guest.id,
                    guest.vet(host.now, word).ok_or(misbehaved("that is for nodes to say"))?,
                );
                self.relay(host, peer, Relayed::Worker(word));
            }
            (FromVolunteer::Want(blob, offset), Stage::Joined(guest)) => {
                guest.on_want(host, shelf, id, blob, offset)
            }
            (FromVolunteer::Put(attempt, chunk), Stage::Joined(_)) => {
                let uploading = self.guests().map(|(_, guest)| guest.uploading_bytes()).sum();
                self.guest(id)
                    .into_iter()
                    .for_each(|guest| guest.on_put(host, id, attempt, &chunk, uploading));
            }
            (FromVolunteer::Beat, Stage::Joined(_)) => {}
            _ => return Err(misbehaved("a message out of turn")),
        }
        Ok(())
    }

    /// Of two tabs with one identity the later computes, which is also what a reload needs.
    fn admit(&mut self, host: &mut Host, id: VisitId, peer: PeerId, name: String) {
        if let Some(&earlier) = self.by_peer.get(&peer) {
            self.refuse(host, earlier, Rejection::Replaced);
        }
        self.post_bulletin(host);
        self.by_peer.insert(peer, id);
        self.visits
            .entry(id)
            .and_modify(|visit| visit.stage = Stage::Joined(Guest::new(peer, name_of(peer, name))));
        host.outputs.push_back(Output::Visit(id, VisitAction::Trust));
        host.tell(id, &ToVolunteer::Bulletin(self.bulletin.0.clone(), self.bulletin.1.clone()));
        self.introduce(host, id);
    }

    /// This node has another master, or none.
    pub fn on_master(&mut self, host: &mut Host, master: Option<LinkId>) {
        self.master = master;
        for id in self.by_peer.values().copied().collect::<Vec<_>>() {
            self.introduce(host, id);
        }
    }

    fn introduce(&mut self, host: &mut Host, id: VisitId) {
        self.guest(id).into_iter().for_each(Guest::void_leases);
        self.announce(host, id);
        host.tell(id, &ToVolunteer::Reset { has_master: self.master.is_some() });
    }

    fn announce(&self, host: &mut Host, id: VisitId) {
        if let Some(Visit { address, stage: Stage::Joined(guest), .. }) = self.visits.get(&id) {
            self.relay(
                host,
                guest.id,
                Relayed::Arrived { name: guest.name.clone(), address: *address },
            );
        }
    }

    /// The master has something to say to `peer`, or about it.
    pub fn on_relayed(&mut self, host: &mut Host, peer: PeerId, relayed: Relayed) {
        let Some(&id) = self.by_peer.get(&peer) else { return };
        match (relayed, self.guest(id)) {
            (Relayed::Replaced, _) => self.refuse(host, id, Rejection::Replaced),
            (Relayed::Master(order), Some(guest)) => {
                guest.overhear(host.now, &order);
                host.tell(id, &ToVolunteer::Master(order));
            }
            _ => {}
        }
    }

    /// A blob that was being fetched or stored is here now, or could not be had.
    pub fn on_blob(&mut self, host: &mut Host, blob: BlobId, is_stored: bool) {
        self.each_guest(|id, guest| guest.on_blob(host, id, blob, is_stored));
    }

    /// The blobs that guests are waiting for, each with a job that needs it.
    pub fn lacking(&self) -> impl Iterator<Item = (BlobId, JobId)> {
        self.guests().filter_map(|(_, guest)| guest.lacking())
    }

    pub fn is_lacking(&mut self, id: VisitId) -> bool {
        self.guest(id).is_some_and(|guest| guest.lacking().is_some())
    }

    pub fn on_pulse(&mut self, host: &mut Host) {
        if self.visits.is_empty() {
            return;
        }
        self.post_bulletin(host);
        self.each_guest(|id, guest| guest.deny_needless(host, id));
        if host.now < self.next_beat {
            return;
        }
        self.next_beat = host.now + BEAT;
        self.visits.values_mut().for_each(|visit| visit.frame_count = 0);
        let silent =
            self.visits.iter().filter(|(_, visit)| host.now - visit.heard >= VOLUNTEER_SILENCE);
        for id in silent.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.close(host, id);
        }
        self.guests().for_each(|(id, _)| host.tell(id, &ToVolunteer::Beat));
    }

    /// A rotated token turns out those who came by the old one.
    fn post_bulletin(&mut self, host: &mut Host) {
        let latest = (host.ledger.invitation(), host.gateways());
        if latest == self.bulletin {
            return;
        }
        let is_rotated = latest.0.generation != self.bulletin.0.generation;
        let news = ToVolunteer::Bulletin(latest.0.clone(), latest.1.clone());
        self.bulletin = latest;
        for id in self.by_peer.values().copied().collect::<Vec<_>>() {
            if is_rotated {
                self.refuse(host, id, Rejection::WrongToken)
            } else {
                host.tell(id, &news)
            }
        }
    }

    fn refuse(&mut self, host: &mut Host, id: VisitId, rejection: Rejection) {
        host.tell(id, &ToVolunteer::Refused(rejection));
        self.close(host, id);
    }

    fn close(&mut self, host: &mut Host, id: VisitId) {
        host.outputs.push_back(Output::Visit(id, VisitAction::Close));
        self.remove(host, id);
    }

    fn remove(&mut self, host: &mut Host, id: VisitId) {
        if let Some(Visit { stage: Stage::Joined(guest), .. }) = self.visits.remove(&id) {
            self.by_peer.remove(&guest.id);
            self.relay(host, guest.id, Relayed::Left);
        }
    }

    fn relay(&self, host: &mut Host, peer: PeerId, relayed: Relayed) {
        if let Some(master) = self.master {
            host.send(master, Message::Relay(peer, relayed));
        }
    }

    fn guest(&mut self, id: VisitId) -> Option<&mut Guest> {
        match &mut self.visits.get_mut(&id)?.stage {
            Stage::Joined(guest) => Some(guest),
            Stage::AwaitingHello | Stage::Challenged(_) => None,
        }
    }

    fn each_guest(&mut self, mut act: impl FnMut(VisitId, &mut Guest)) {
        for (&id, visit) in &mut self.visits {
            if let Stage::Joined(guest) = &mut visit.stage {
                act(id, guest);
            }
        }
    }

    fn guests(&self) -> impl Iterator<Item = (VisitId, &Guest)> {
        self.visits.iter().filter_map(|(&id, visit)| match &visit.stage {
            Stage::Joined(guest) => Some((id, guest)),
            Stage::AwaitingHello | Stage::Challenged(_) => None,
        })
    }
}

impl Visit {
    fn next_frame(&mut self) -> Result<Option<Bytes>, Rejection> {
        let most_bytes = match self.stage {
            Stage::Joined(_) => VOLUNTEER_FRAME_BYTES,
            Stage::AwaitingHello | Stage::Challenged(_) => GREETING_BYTES,
        };
        let body = self.frames.take(most_bytes).map_err(misbehaved)?;
        self.frame_count += u32::from(body.is_some());
        if self.frame_count > VOLUNTEER_FRAMES_PER_SECOND {
            Err(misbehaved("too many messages"))
        } else {
            Ok(body)
        }
    }
}

fn check_version(theirs: &Hello) -> Result<(), Rejection> {
    let ours = Hello::ours();
    match theirs.protocol == ours.protocol {
        true => Ok(()),
        false => Err(Rejection::OtherVersion { theirs: ours.version(), ours: theirs.version() }),
    }
}

fn check_signature(
    host: &Host,
    challenge: &[u8; 32],
    peer: PeerId,
    signature: &[u8],
) -> Option<()> {
    let text =
        challenge_text(challenge, &host.ledger.member(host.me)?.gateway.as_ref()?.fingerprint);
    let key = VerifyingKey::from_bytes(&peer.0).ok()?;
    key.verify_strict(&text, &Signature::from_slice(signature).ok()?).ok()
}

fn name_of(peer: PeerId, name: String) -> String {
    match name.trim() {
        "" => format!("volunteer-{peer:.4}"),
        name => name[..name.floor_char_boundary(NAME_BYTES)].to_owned(),
    }
}

fn misbehaved(how: impl ToString) -> Rejection {
    Rejection::Misbehaved(how.to_string())
}
