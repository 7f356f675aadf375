//! A master with no heartbeats, elections or standbys around it, so that days can be simulated.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use taskgrove_protocol::api::{Answer, Caller, Request};
use taskgrove_protocol::volunteer::Relayed;
use taskgrove_protocol::{
    FromMaster, FromWorker, Invitation, Job, JobId, Kind, Member, Message, PeerId, Profile, Record,
    Reference, RequestId,
};

use crate::host::Host;
use crate::master::Master;
use crate::{Config, Instant, LinkId, Output};

/// The very master that a [`Node`](super::Node) becomes. Its own worker is a peer like any other,
/// and must be the first to register.
pub struct Scheduler {
    host: Host,
    master: Master,
    links: BTreeMap<PeerId, LinkId>,
    opened: u64,
}

/// Something that a master says.
#[derive(Debug)]
pub enum SchedulerOutput {
    /// To a peer.
    Order(PeerId, FromMaster),
    /// To a client.
    Answer(RequestId, Answer),
}

impl Scheduler {
    /// The master `id`, which has its peers compute `reference` before anything else.
    pub fn new(now: Instant, id: PeerId, reference: Reference, seed: u64) -> Self {
        let alone = Config::alone(id, Profile::new(Kind::Node, 0));
        let mut host = Host::new(now, Config { reference: Some(reference), seed, ..alone });
        host.record(Record::Invitation(invitation()));
        let master = Master::new(&mut host, 1, 0);
        Self { host, master, links: [(id, LinkId::HERE)].into(), opened: 0 }
    }

    /// A node has connected.
    pub fn add_node(&mut self, now: Instant, id: PeerId, address: SocketAddr) {
        (self.host.now, self.opened) = (now, self.opened + 1);
        self.links.insert(id, LinkId(self.opened));
        self.host.links.add_neighbour(now, LinkId(self.opened), id, address);
        self.host.record(Record::Member(Member { id, ..self.host.description.clone() }));
    }

    /// A volunteer has connected, by an invitation or else by the plain link.
    pub fn add_volunteer(
        &mut self,
        now: Instant,
        id: PeerId,
        name: String,
        address: SocketAddr,
        is_invited: bool,
    ) {
        let (site, invitation) = (String::new(), is_invited.then(invitation));
        self.relay(now, id, Relayed::Arrived { name, site, address, invitation });
    }

    /// A node or a volunteer is gone.
    pub fn remove(&mut self, now: Instant, peer: PeerId) {
        let Some(link) = self.links.remove(&peer) else {
            return self.relay(now, peer, Relayed::Left);
        };
        self.host.now = now;
        self.host.links.remove(link);
        self.master.on_left(&self.host, link, peer);
    }

    /// Takes a peer's message.
    pub fn handle(&mut self, now: Instant, peer: PeerId, message: FromWorker) {
        self.host.now = now;
        match self.links.get(&peer) {
            Some(&link) => _ = self.master.on_worker(&mut self.host, link, message),
            None => self.relay(now, peer, Relayed::Worker(message)),
        }
    }

    fn relay(&mut self, now: Instant, peer: PeerId, relayed: Relayed) {
        self.host.now = now;
        self.master.on_relayed(&mut self.host, LinkId::HERE, peer, relayed);
    }

    /// Takes a client's request.
    pub fn ask(&mut self, now: Instant, id: RequestId, request: Request) {
        self.host.now = now;
        self.master.on_request(&mut self.host, LinkId::HERE, id, Caller::Key, request);
    }

    /// Does what a master does once a heartbeat. It may be called less often.
    pub fn heartbeat(&mut self, now: Instant) {
        self.host.now = now;
        self.master.on_heartbeat(&mut self.host);
    }

    /// Acts on everything so far. The disk takes no time.
    pub fn advance(&mut self, now: Instant) {
        self.host.now = now;
        self.master.advance(&mut self.host);
        if self.host.journal.poll_write(now, &mut self.host.ledger).is_some() {
            self.host.journal.on_written();
        }
    }

    /// The next thing that it has to say.
    pub fn poll_output(&mut self) -> Option<SchedulerOutput> {
        loop {
            let (link, message) = match self.host.local.pop_front() {
                Some(message) => (LinkId::HERE, message),
                None => match self.host.outputs.pop_front()? {
                    Output::Send(link, message) => (link, message),
                    _ => continue,
                },
            };
            match (message, self.host.peer(link)) {
                (Message::Master(order), Some(peer))
                | (Message::Relay(peer, Relayed::Master(order)), _) => {
                    return Some(SchedulerOutput::Order(peer, order));
                }
                (Message::Answer(id, answer), _) => {
                    return Some(SchedulerOutput::Answer(id, answer));
                }
                _ => {}
            }
        }
    }

    /// A job's record.
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.host.ledger.job(id)
    }

    /// How many jobs are running.
    pub fn running(&self) -> usize {
        self.host.ledger.totals().running.len()
    }
}

/// The one invitation of a [`Scheduler`].
fn invitation() -> Invitation {
    Invitation { name: String::new(), generation: 0, is_revoked: false }
}
