//! Takes what arrives on each link to the part of the node that it concerns.

use taskgrove_protocol::volunteer::Relayed;
use taskgrove_protocol::{FromMaster, Heartbeat, Message, Record};
use tracing::{info, warn};

use super::{Node, Role};
use crate::{LinkId, Remote, VolunteerEvent, VolunteerLinkId};

impl Node {
    pub(super) fn on_connected(&mut self, link: LinkId, remote: Remote) {
        match remote {
            Remote::Client => self.host.links.add_client(link),
            Remote::Node { id, .. } if id == self.host.me => self.close(link),
            Remote::Node { id, address, sees_us_at } => {
                self.host.links.add_neighbour(self.host.now, link, id, address);
                self.host.on_seen_at(sees_us_at);
                self.host.send(link, self.heartbeat());
            }
        }
    }

    pub(super) fn on_disconnected(&mut self, link: LinkId) {
        let Some(other) = self.host.links.remove(link) else {
            return self.requests.on_client_left(link);
        };
        match &mut self.role {
            Role::Leading(master) => {
                if master.on_left(&self.host, link, other.id) {
                    info!("{} left", self.host.ledger.name(other.id).escape_debug());
                }
            }
            Role::Following(follower) if follower.link == link => {
                warn!("lost the master, {}", self.host.ledger.name(other.id).escape_debug());
                self.seek();
            }
            Role::Following(_) | Role::Seeking(_) => {}
        }
    }

    pub(super) fn on_volunteer_event(&mut self, id: VolunteerLinkId, event: VolunteerEvent) {
        self.volunteer_relay.on_event(&mut self.host, &self.local_blobs, id, event);
        if self.volunteer_relay.is_lacking(id) {
            self.ask_for_blobs();
        }
    }

    pub(super) fn on_received(&mut self, link: LinkId, message: Message) {
        if let Some(other) = self.host.links.get_mut(link) {
            other.heard = self.host.now;
            self.on_message(link, message);
        } else if let Message::Ask(id, caller, request) = message
            && self.host.links.is_client(link)
        {
            self.requests.on_request(&mut self.host, link, id, caller, request);
        }
    }

    /// A message that was meant for a role that we have since left is dropped. The sender learns
    /// of the change from our heartbeat, and starts over.
    pub(super) fn on_message(&mut self, link: LinkId, message: Message) {
        let from_master = self.master_link() == Some(link);
        let host = &mut self.host;
        match (message, &mut self.role) {
            (Message::Heartbeat(heartbeat), _) => self.on_neighbour_heartbeat(link, heartbeat),
            (Message::Yield { presses }, _) => self.on_yield(link, presses),
            (Message::Concede { term }, _) => self.rise_above(term),
            (Message::TakeOver, _) => self.take_over(),
            (Message::Resize(size), _) => self.resize(size),
            (Message::Stop, _) => self.stop(),
            (Message::Copy(records), _) => self.on_copy(link, records),
            (Message::Answer(id, answer), _) if from_master => {
                self.requests.on_answer(host, id, answer)
            }
            (Message::Master(order), _) if from_master => self.on_order(order),
            (Message::Copied, Role::Following(follower)) if from_master => {
                follower.feed.on_copied()
            }
            (Message::Save(revision), Role::Following(follower)) if from_master => {
                follower.on_save(host, revision);
            }
            (Message::Relay(peer, message @ (Relayed::Master(_) | Relayed::Replaced)), _)
                if from_master =>
            {
                self.volunteer_relay.on_relayed(host, peer, message);
            }
            (Message::Relay(peer, message), Role::Leading(master)) => {
                master.on_relayed(host, link, peer, message)
            }
            (Message::Copied, Role::Leading(master)) => master.on_copied(host, link),
            (Message::Saved(revision), Role::Leading(master)) => {
                master.on_saved(host, link, revision)
            }
            (Message::Worker(message), Role::Leading(master)) => {
                if let Some(replaced) = master.on_worker(host, link, message) {
                    self.close(replaced);
                }
            }
            (Message::Ask(id, caller, request), Role::Leading(master)) => {
                master.on_request(host, link, id, caller, request);
            }
            _ => {}
        }
    }

    fn on_neighbour_heartbeat(&mut self, link: LinkId, heartbeat: Heartbeat) {
        let Some(other) = self.host.links.get_mut(link) else { return };
        let is_news = other.election_state() != Some(&heartbeat.election_state);
        other.heartbeat = Some(heartbeat);
        other.told_to_yield = other.claim().and(other.told_to_yield);
        self.on_election_state(link);
        if is_news {
            self.dial();
        }
    }

    fn on_copy(&mut self, link: LinkId, records: Vec<Record>) {
        for record in records {
            let key = record.key();
            if self.host.ledger.merge(self.host.now, record, link)
                && let Role::Leading(master) = &mut self.role
            {
                master.on_record(&mut self.host, &key);
            }
        }
        self.host.send(link, Message::Copied);
    }

    fn on_order(&mut self, order: FromMaster) {
        match order {
            FromMaster::Grant(tasks) => {
                self.worker.on_grant(self.host.now, tasks, |blob| self.local_blobs.has(blob));
                self.ask_for_blobs();
            }
            FromMaster::Revoke(attempts) => self.worker.on_revoke(attempts),
            FromMaster::Title(_) | FromMaster::Score(_) | FromMaster::Admitted(_) => {}
            FromMaster::Discard(blobs) => self.local_blobs.mark_unwanted(blobs),
            FromMaster::Fetch { blob, holders } => {
                self.local_blobs.fetch(&mut self.host, blob, &holders)
            }
        }
    }

    fn stop(&mut self) {
        if !self.stopping {
            self.quit();
            info!("stopping, as asked");
            self.host.broadcast(&Message::Stop);
        }
    }
}
