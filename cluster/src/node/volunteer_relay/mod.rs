//! The volunteers that have come to this node, and the relay between them and the master.

mod connection;
mod volunteer;

use std::collections::BTreeMap;

use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::limits::NAME_BYTES;
use taskgrove_protocol::volunteer::{FromVolunteer, Rejection, Relayed, ToVolunteer, framed};
use taskgrove_protocol::{BlobId, Gateway, JobId, LinkSettings, Message, PeerId, frame};

use self::connection::{Connection, misbehaved, out_of_turn};
use self::volunteer::Volunteer;
use super::LocalBlobs;
use crate::host::Host;
use crate::time::{VOLUNTEER_HEARTBEAT, VOLUNTEER_SILENCE};
use crate::{Instant, LinkId, Output, VolunteerAction, VolunteerEvent, VolunteerLinkId};

#[derive(Default)]
pub(super) struct VolunteerRelay {
    connections: BTreeMap<VolunteerLinkId, Connection>,
    by_peer: BTreeMap<PeerId, VolunteerLinkId>,
    master: Option<LinkId>,
    /// What the volunteers were last told.
    cluster_info: (LinkSettings, Vec<Gateway>),
    next_heartbeat: Instant,
}

impl VolunteerRelay {
    pub fn on_event(
        &mut self,
        host: &mut Host,
        local_blobs: &LocalBlobs,
        id: VolunteerLinkId,
        event: VolunteerEvent,
    ) {
        match event {
            VolunteerEvent::Opened(address) => {
                self.connections.insert(id, Connection::new(host.now, address));
                let hello = VolunteerAction::Send(framed(&Hello::for_volunteers()));
                host.outputs.push_back(Output::Volunteer(id, hello));
            }
            VolunteerEvent::Data(bytes) => {
                if let Err(rejection) = self.on_data(host, local_blobs, id, &bytes) {
                    self.refuse(host, id, rejection);
                }
            }
            VolunteerEvent::Closed => self.remove(host, id),
        }
    }

    fn on_data(
        &mut self,
        host: &mut Host,
        local_blobs: &LocalBlobs,
        id: VolunteerLinkId,
        bytes: &[u8],
    ) -> Result<(), Rejection> {
        let Some(connection) = self.connections.get_mut(&id) else { return Ok(()) };
        connection.heard = host.now;
        connection.frames.extend(bytes);
        while let Some(body) =
            self.connections.get_mut(&id).map_or(Ok(None), Connection::next_frame)?
        {
            match self.connections.get_mut(&id) {
                Some(newcomer @ Connection { volunteer: None, .. }) => {
                    if let Some(volunteer) = newcomer.greet(host, id, &body)? {
                        self.on_joined(host, id, volunteer);
                    }
                }
                _ => self.on_message(
                    host,
                    local_blobs,
                    id,
                    frame::decode(&body).map_err(misbehaved)?,
                )?,
            }
        }
        Ok(())
    }

    fn on_message(
        &mut self,
        host: &mut Host,
        local_blobs: &LocalBlobs,
        id: VolunteerLinkId,
        message: FromVolunteer,
    ) -> Result<(), Rejection> {
        let uploading = match message {
            FromVolunteer::Put(..) => {
                self.volunteers().map(|(_, volunteer)| volunteer.uploading_bytes()).sum()
            }
            _ => 0,
        };
        let has_master = self.master.is_some();
        let Some(volunteer) = self.volunteer(id) else { return Ok(()) };
        match message {
            FromVolunteer::Join { .. } => return Err(out_of_turn()),
            FromVolunteer::Heartbeat => {}
            FromVolunteer::Want(blob, offset) => {
                volunteer.on_want(host, local_blobs, id, blob, offset)
            }
            FromVolunteer::Put(attempt, chunk) => {
                volunteer.on_put(host, id, attempt, &chunk, uploading)
            }
            FromVolunteer::Rename(name) => {
                volunteer.rename(&name);
                self.announce(host, id);
            }
            FromVolunteer::Site(site) => {
                volunteer.site = site[..site.floor_char_boundary(NAME_BYTES)].to_owned();
                self.announce(host, id);
            }
            FromVolunteer::Worker(message) if !has_master => {
                volunteer.keep(host.now, message).ok_or_else(out_of_turn)?
            }
            FromVolunteer::Worker(message) => {
                let message = volunteer.sanitize(host.now, message).ok_or_else(out_of_turn)?;
                let peer = volunteer.id;
                self.relay(host, peer, Relayed::Worker(message));
            }
        }
        Ok(())
    }

    /// Of two tabs with one identity the later computes, which is also what a reload needs.
    fn on_joined(&mut self, host: &mut Host, id: VolunteerLinkId, volunteer: Volunteer) {
        if let Some(&earlier) = self.by_peer.get(&volunteer.id) {
            self.refuse(host, earlier, Rejection::Replaced);
        }
        self.send_cluster_info(host);
        self.by_peer.insert(volunteer.id, id);
        self.connections.entry(id).and_modify(|connection| connection.volunteer = Some(volunteer));
        host.outputs.push_back(Output::Volunteer(id, VolunteerAction::Trust));
        host.tell(
            id,
            &ToVolunteer::ClusterInfo(self.cluster_info.0.clone(), self.cluster_info.1.clone()),
        );
        self.introduce(host, id);
    }

    /// This node has another master, or none.
    pub fn on_master(&mut self, host: &mut Host, master: Option<LinkId>) {
        self.master = master;
        for id in self.by_peer.values().copied().collect::<Vec<_>>() {
            self.introduce(host, id);
        }
    }

    /// Makes a volunteer known to the master. One that has worked for an earlier master carries on.
    fn introduce(&mut self, host: &mut Host, id: VolunteerLinkId) {
        self.announce(host, id);
        let has_master = self.master.is_some();
        let Some(volunteer) = self.volunteer(id).filter(|_| has_master) else { return };
        let peer = volunteer.id;
        match volunteer.register_again() {
            Some(all) => all.into_iter().for_each(|it| self.relay(host, peer, Relayed::Worker(it))),
            None => host.tell(id, &ToVolunteer::Reset { has_master }),
        }
    }

    fn announce(&self, host: &mut Host, id: VolunteerLinkId) {
        if let Some(Connection { address, volunteer: Some(volunteer), .. }) =
            self.connections.get(&id)
        {
            let (name, site) = (volunteer.name.clone(), volunteer.site.clone());
            let (address, invitation) = (*address, volunteer.invitation.clone());
            self.relay(host, volunteer.id, Relayed::Arrived { name, site, address, invitation });
        }
    }

    /// The master has something to say to `peer`, or about it.
    pub fn on_relayed(&mut self, host: &mut Host, peer: PeerId, relayed: Relayed) {
        let Some(&id) = self.by_peer.get(&peer) else { return };
        match (relayed, self.volunteer(id)) {
            (Relayed::Replaced, _) => self.refuse(host, id, Rejection::Replaced),
            (Relayed::Master(order), Some(volunteer)) => {
                volunteer.track_leases(host.now, &order);
                host.tell(id, &ToVolunteer::Master(order));
            }
            _ => {}
        }
    }

    /// A blob that was being fetched or stored is here now, or could not be had.
    pub fn on_blob(&mut self, host: &mut Host, blob: BlobId, is_stored: bool) {
        self.volunteers_mut()
            .for_each(|(id, volunteer)| volunteer.on_blob(host, id, blob, is_stored));
    }

    /// The blobs that volunteers are waiting for, each with a job that needs it.
    pub fn lacking(&self) -> impl Iterator<Item = (BlobId, JobId)> {
        self.volunteers().filter_map(|(_, volunteer)| volunteer.lacking())
    }

    pub fn is_lacking(&mut self, id: VolunteerLinkId) -> bool {
        self.volunteer(id).is_some_and(|volunteer| volunteer.lacking().is_some())
    }

    pub fn on_heartbeat(&mut self, host: &mut Host) {
        if self.connections.is_empty() {
            return;
        }
        self.send_cluster_info(host);
        self.disconnect_where(host, |host, volunteer| {
            volunteer.invitation.as_ref().is_some_and(|invitation| !host.ledger.stands(invitation))
        });
        self.volunteers_mut().for_each(|(id, volunteer)| volunteer.deny_needless(host, id));
        if host.now < self.next_heartbeat {
            return;
        }
        self.next_heartbeat = host.now + VOLUNTEER_HEARTBEAT;
        self.connections.values_mut().for_each(|connection| connection.frame_count = 0);
        let silent = self
            .connections
            .iter()
            .filter(|(_, connection)| host.now - connection.heard >= VOLUNTEER_SILENCE);
        for id in silent.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.close(host, id);
        }
        self.volunteers().for_each(|(id, _)| host.tell(id, &ToVolunteer::Heartbeat));
    }

    /// A new plain link disconnects those who came by the old one.
    fn send_cluster_info(&mut self, host: &mut Host) {
        let latest = (host.ledger.link_settings(), host.gateways());
        if latest == self.cluster_info {
            return;
        }
        if latest.0.generation != self.cluster_info.0.generation {
            self.disconnect_where(host, |_, volunteer| volunteer.invitation.is_none());
        }
        let news = ToVolunteer::ClusterInfo(latest.0.clone(), latest.1.clone());
        self.cluster_info = latest;
        self.volunteers().for_each(|(id, _)| host.tell(id, &news));
    }

    /// Closes the connections of those whose link has ended.
    fn disconnect_where(&mut self, host: &mut Host, has_ended: impl Fn(&Host, &Volunteer) -> bool) {
        let ended = self.volunteers().filter(|(_, volunteer)| has_ended(host, volunteer));
        for id in ended.map(|(id, _)| id).collect::<Vec<_>>() {
            self.refuse(host, id, Rejection::WrongToken);
        }
    }

    fn refuse(&mut self, host: &mut Host, id: VolunteerLinkId, rejection: Rejection) {
        host.tell(id, &ToVolunteer::Refused(rejection));
        self.close(host, id);
    }

    fn close(&mut self, host: &mut Host, id: VolunteerLinkId) {
        host.outputs.push_back(Output::Volunteer(id, VolunteerAction::Close));
        self.remove(host, id);
    }

    fn remove(&mut self, host: &mut Host, id: VolunteerLinkId) {
        if let Some(Connection { volunteer: Some(volunteer), .. }) = self.connections.remove(&id) {
            self.by_peer.remove(&volunteer.id);
            self.relay(host, volunteer.id, Relayed::Left);
        }
    }

    fn relay(&self, host: &mut Host, peer: PeerId, relayed: Relayed) {
        if let Some(master) = self.master {
            host.send(master, Message::Relay(peer, relayed));
        }
    }

    fn volunteer(&mut self, id: VolunteerLinkId) -> Option<&mut Volunteer> {
        self.connections.get_mut(&id)?.volunteer.as_mut()
    }

    fn volunteers(&self) -> impl Iterator<Item = (VolunteerLinkId, &Volunteer)> {
        self.connections
            .iter()
            .filter_map(|(&id, connection)| Some((id, connection.volunteer.as_ref()?)))
    }

    fn volunteers_mut(&mut self) -> impl Iterator<Item = (VolunteerLinkId, &mut Volunteer)> {
        self.connections
            .iter_mut()
            .filter_map(|(&id, connection)| Some((id, connection.volunteer.as_mut()?)))
    }
}
