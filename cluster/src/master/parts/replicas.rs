//! The other nodes' copies of the ledger, and which of those nodes are standbys.

use std::collections::BTreeMap;

use taskgrove_protocol::limits::STANDBYS;
use taskgrove_protocol::{Message, PeerId, Revision};

use crate::host::Host;
use crate::ledger::Feed;
use crate::time::BURST;
use crate::{Instant, LinkId};

#[derive(Default)]
pub struct Replicas {
    replicas: BTreeMap<PeerId, Replica>,
    /// The nodes that are sent results too, in the order in which they would take over.
    standbys: Vec<PeerId>,
}

struct Replica {
    link: LinkId,
    feed: Feed,
    /// How far the node has been asked to save.
    asked: Revision,
    saved: Revision,
    /// Until when the node is sent nothing.
    pause: Option<Instant>,
}

impl Replicas {
    /// Adds the node at `link`, unless that is the master itself.
    pub fn insert(&mut self, host: &Host, node: PeerId, link: LinkId) {
        let Some(heartbeat) = host.links.heartbeat(link) else { return };
        let feed = Feed::new(link, &host.ledger, heartbeat.digest);
        let (asked, saved, pause) = Default::default();
        self.replicas.insert(node, Replica { link, feed, asked, saved, pause });
    }

    pub fn remove(&mut self, node: PeerId) {
        self.replicas.remove(&node);
        self.standbys.retain(|&standby| standby != node);
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = PeerId> {
        self.replicas.keys().copied()
    }

    pub fn standbys(&self) -> &[PeerId] {
        &self.standbys
    }

    /// A standby keeps its place for as long as it is online, since a new one needs a whole copy.
    pub fn appoint_standbys(&mut self, now: Instant) {
        for (&node, replica) in &mut self.replicas {
            if self.standbys.len() == STANDBYS {
                break;
            }
            if !self.standbys.contains(&node) {
                replica.feed.include_results(now);
                self.standbys.push(node);
            }
        }
    }

    pub fn on_copied(&mut self, host: &Host, link: LinkId) {
        if let Some(replica) = self.at(host, link) {
            replica.feed.on_copied();
        }
    }

    pub fn on_saved(&mut self, host: &Host, link: LinkId, revision: Revision) {
        if let Some(replica) = self.at(host, link) {
            replica.saved = replica.saved.max(revision);
        }
    }

    fn at(&mut self, host: &Host, link: LinkId) -> Option<&mut Replica> {
        self.replicas.get_mut(&host.peer(link)?).filter(|replica| replica.link == link)
    }

    /// The last revision that is on our disk and on one other, if there is another.
    pub fn saved(&self, host: &Host) -> Revision {
        let elsewhere = self.replicas.values().map(|replica| replica.saved).max();
        elsewhere.into_iter().fold(host.journal.saved(), Revision::min)
    }

    /// The last revision whose results would outlive this master: on a standby, or with none on disk.
    pub fn safe(&self, host: &Host) -> Revision {
        let copied = self.standbys.iter().map(|node| self.replicas[node].feed.copied());
        copied.min().unwrap_or(host.journal.saved())
    }

    /// Has the latest results made [safe](Self::safe) now, and not with the next batch.
    pub fn hurry(&mut self, host: &mut Host) {
        for replica in self.replicas.values_mut() {
            replica.feed.hurry(host.now);
            replica.pause = None;
        }
        if self.standbys.is_empty() {
            host.journal.hurry(host.now);
        }
    }

    /// Sends the next records, and then asks to hear when the `awaited` ones are saved. One other
    /// disk is all that a request waits for, so only the first standby gets each change of a burst by itself.
    pub fn flush(&mut self, host: &mut Host, awaited: Option<Revision>) {
        for (node, replica) in &mut self.replicas {
            replica.pause.take_if(|until| *until <= host.now);
            if replica.pause.is_none()
                && replica.flush(host, awaited)
                && self.standbys.first() != Some(node)
            {
                replica.pause = Some(host.now + BURST);
            }
        }
    }

    pub fn poll_timeout(&self, host: &Host) -> Option<Instant> {
        let due =
            |replica: &Replica| replica.pause.or_else(|| replica.feed.poll_timeout(&host.ledger));
        self.replicas.values().filter_map(due).min()
    }
}

impl Replica {
    /// Returns whether the node has been asked to save.
    fn flush(&mut self, host: &mut Host, awaited: Option<Revision>) -> bool {
        if let Some(records) = self.feed.poll_batch(host.now, &host.ledger) {
            host.send(self.link, Message::Copy(records));
        }
        let is_new =
            |revision: &Revision| *revision > self.asked && self.feed.is_current(&host.ledger);
        let Some(revision) = awaited.filter(is_new) else { return false };
        self.asked = revision;
        host.send(self.link, Message::Save(revision));
        true
    }
}
