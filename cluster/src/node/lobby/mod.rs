//! The volunteers that have come to this node, and the relay between them and the master.

mod guest;
mod visit;

use std::collections::BTreeMap;

use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::limits::NAME_BYTES;
use taskgrove_protocol::volunteer::{
    FromVolunteer, Gateway, LinkSettings, Rejection, Relayed, ToVolunteer, framed,
};
use taskgrove_protocol::{BlobId, JobId, Message, PeerId, frame};

use self::guest::Guest;
use self::visit::{Visit, misbehaved, out_of_turn};
use super::{Host, Shelf};
use crate::time::{BEAT, VOLUNTEER_SILENCE};
use crate::{Instant, LinkId, Output, VisitAction, VisitEvent, VisitId};

#[derive(Default)]
pub(super) struct Lobby {
    visits: BTreeMap<VisitId, Visit>,
    by_peer: BTreeMap<PeerId, VisitId>,
    master: Option<LinkId>,
    /// What the guests were last told.
    bulletin: (LinkSettings, Vec<Gateway>),
    next_beat: Instant,
}

impl Lobby {
    pub fn on_event(&mut self, host: &mut Host, shelf: &Shelf, id: VisitId, event: VisitEvent) {
        match event {
            VisitEvent::Opened(address) => {
                self.visits.insert(id, Visit::new(host.now, address));
                let hello = VisitAction::Send(framed(&Hello::for_volunteers()));
                host.outputs.push_back(Output::Visit(id, hello));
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
            match self.visits.get_mut(&id) {
                Some(newcomer @ Visit { guest: None, .. }) => {
                    if let Some(guest) = newcomer.greet(host, id, &body)? {
                        self.let_in(host, id, guest);
                    }
                }
                _ => self.on_message(host, shelf, id, frame::decode(&body).map_err(misbehaved)?)?,
            }
        }
        Ok(())
    }

    fn on_message(
        &mut self,
        host: &mut Host,
        shelf: &Shelf,
        id: VisitId,
        message: FromVolunteer,
    ) -> Result<(), Rejection> {
        let uploading = match message {
            FromVolunteer::Put(..) => self.guests().map(|(_, guest)| guest.uploading_bytes()).sum(),
            _ => 0,
        };
        let Some(guest) = self.guest(id) else { return Ok(()) };
        match message {
            FromVolunteer::Join { .. } => return Err(out_of_turn()),
            FromVolunteer::Beat => {}
            FromVolunteer::Want(blob, offset) => guest.on_want(host, shelf, id, blob, offset),
            FromVolunteer::Put(attempt, chunk) => {
                guest.on_put(host, id, attempt, &chunk, uploading)
            }
            FromVolunteer::Rename(name) => {
                guest.rename(&name);
                self.announce(host, id);
            }
            FromVolunteer::Site(site) => {
                guest.site = site[..site.floor_char_boundary(NAME_BYTES)].to_owned();
                self.announce(host, id);
            }
            FromVolunteer::Worker(word) => {
                let word = guest.vet(host.now, word).ok_or_else(out_of_turn)?;
                let peer = guest.id;
                self.relay(host, peer, Relayed::Worker(word));
            }
        }
        Ok(())
    }

    /// Of two tabs with one identity the later computes, which is also what a reload needs.
    fn let_in(&mut self, host: &mut Host, id: VisitId, guest: Guest) {
        if let Some(&earlier) = self.by_peer.get(&guest.id) {
            self.refuse(host, earlier, Rejection::Replaced);
        }
        self.post_bulletin(host);
        self.by_peer.insert(guest.id, id);
        self.visits.entry(id).and_modify(|visit| visit.guest = Some(guest));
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
        if let Some(guest) = self.guest(id) {
            guest.void_leases();
        }
        self.announce(host, id);
        host.tell(id, &ToVolunteer::Reset { has_master: self.master.is_some() });
    }

    fn announce(&self, host: &mut Host, id: VisitId) {
        if let Some(Visit { address, guest: Some(guest), .. }) = self.visits.get(&id) {
            let (name, site) = (guest.name.clone(), guest.site.clone());
            let (address, invitation) = (*address, guest.invitation.clone());
            self.relay(host, guest.id, Relayed::Arrived { name, site, address, invitation });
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
        self.guests_mut().for_each(|(id, guest)| guest.on_blob(host, id, blob, is_stored));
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
        self.turn_out(host, |host, guest| {
            guest.invitation.as_ref().is_some_and(|invitation| !host.ledger.stands(invitation))
        });
        self.guests_mut().for_each(|(id, guest)| guest.deny_needless(host, id));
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

    /// A new plain link turns out those who came by the old one.
    fn post_bulletin(&mut self, host: &mut Host) {
        let latest = (host.ledger.link_settings(), host.gateways());
        if latest == self.bulletin {
            return;
        }
        if latest.0.generation != self.bulletin.0.generation {
            self.turn_out(host, |_, guest| guest.invitation.is_none());
        }
        let news = ToVolunteer::Bulletin(latest.0.clone(), latest.1.clone());
        self.bulletin = latest;
        self.guests().for_each(|(id, _)| host.tell(id, &news));
    }

    /// Closes the connections of those whose link has ended.
    fn turn_out(&mut self, host: &mut Host, has_ended: impl Fn(&Host, &Guest) -> bool) {
        let ended = self.guests().filter(|(_, guest)| has_ended(host, guest));
        for id in ended.map(|(id, _)| id).collect::<Vec<_>>() {
            self.refuse(host, id, Rejection::WrongToken);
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
        if let Some(Visit { guest: Some(guest), .. }) = self.visits.remove(&id) {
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
        self.visits.get_mut(&id)?.guest.as_mut()
    }

    fn guests(&self) -> impl Iterator<Item = (VisitId, &Guest)> {
        self.visits.iter().filter_map(|(&id, visit)| Some((id, visit.guest.as_ref()?)))
    }

    fn guests_mut(&mut self) -> impl Iterator<Item = (VisitId, &mut Guest)> {
        self.visits.iter_mut().filter_map(|(&id, visit)| Some((id, visit.guest.as_mut()?)))
    }
}
