//! A node that works for another.

use std::collections::VecDeque;
use std::net::SocketAddr;

use taskgrove_protocol::{Message, PeerId, Revision};

use crate::LinkId;
use crate::host::Host;
use crate::ledger::Feed;

pub(super) struct Follower {
    pub link: LinkId,
    pub master: PeerId,
    pub address: SocketAddr,
    pub standbys: Vec<PeerId>,
    /// The master is sent whatever we know and it may not.
    pub feed: Feed,
    /// Each of the master's revisions that awaits an answer, with the revision of ours that must be saved.
    owed: VecDeque<(Revision, Revision)>,
}

impl Follower {
    /// Follows the node at `link`, if it is a master.
    pub fn new(host: &Host, link: LinkId) -> Option<Self> {
        let master = host.links.get(link).filter(|other| other.claim().is_some())?;
        let mut feed = Feed::new(link, &host.ledger, master.heartbeat.as_ref()?.digest);
        feed.include_results(host.now);
        let (standbys, owed) = (Vec::new(), VecDeque::new());
        Some(Self { link, master: master.id, address: master.address, standbys, feed, owed })
    }

    pub fn standby_rank(&self, peer: PeerId) -> Option<usize> {
        self.standbys.iter().position(|&standby| standby == peer)
    }

    /// Revisions only grow, so all that wait behind the first can be answered as one.
    pub fn on_save(&mut self, host: &Host, theirs: Revision) {
        self.owed.truncate(1);
        self.owed.push_back((theirs, host.ledger.urgent_head()));
    }

    pub fn advance(&mut self, host: &mut Host) {
        if let Some(records) = self.feed.poll_batch(host.now, &host.ledger) {
            host.send(self.link, Message::Copy(records));
        }
        while let Some((theirs, _)) = self.owed.pop_front_if(|owed| host.journal.has_saved(owed.1))
        {
            host.send(self.link, Message::Saved(theirs));
        }
    }
}
