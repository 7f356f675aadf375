//! One node: takes each input to the part that it concerns, and collects the outputs.

mod book;
mod desk;
mod election;
mod follower;
mod host;
mod links;
mod shelf;
mod star;

use taskgrove_protocol::{
    BlobId, FromMaster, FromWorker, Message, Pulse, Record, Standing, api, frame,
};
use tracing::{info, warn};

use self::desk::Desk;
use self::election::Seeker;
use self::follower::Follower;
pub(crate) use self::host::Host;
use self::shelf::Shelf;
use crate::master::Master;
use crate::time::{PULSE, SILENCE};
use crate::worker::Worker;
use crate::{Config, Input, Instant, LinkId, Outlook, Output, Remote};

/// A member of a cluster.
///
/// Give it any number of inputs, then call [`Node::advance`] and drain [`Node::poll_output`]. Do
/// the latter two also when [`Node::poll_timeout`] passes. Inputs that come together are answered
/// together, which is where batches come from.
pub struct Node {
    host: Host,
    role: Role,
    worker: Worker,
    desk: Desk,
    shelf: Shelf,
    /// Whether `m` is to be pressed once there is a master.
    take_over: bool,
    next_pulse: Instant,
    /// What the neighbours were last told of who is master.
    announced: Standing,
    stopping: bool,
}

enum Role {
    Seeking(Seeker),
    Following(Follower),
    Leading(Box<Master>),
}

impl Node {
    /// A node that has just started.
    pub fn new(now: Instant, config: Config) -> Self {
        let (worker, shelf) = (Worker::new(config.threads), Shelf::new(now, &config.blobs));
        let take_over = config.take_over;
        let mut host = Host::new(now, config);
        let patience = match host.is_alone() {
            true => Default::default(),
            false => election::ordinary_patience(&mut host.rng),
        };
        Self {
            host,
            role: Role::Seeking(Seeker { heard: now, patience, search: now, lost: None }),
            worker,
            desk: Desk::default(),
            shelf,
            take_over,
            next_pulse: now,
            announced: Standing::Seeking,
            stopping: false,
        }
    }

    /// Notes something that happened.
    pub fn handle(&mut self, now: Instant, input: Input) {
        self.set_time(now);
        match input {
            Input::Connected(link, remote) => self.on_connected(link, remote),
            Input::Received(link, message) => self.on_received(link, message),
            Input::Disconnected(link) => self.on_disconnected(link),
            Input::Dialled(address, outcome) => self.host.book.on_dialled(now, address, outcome),
            Input::Resolved(listed) => {
                self.tell_master(FromWorker::Listed(vec![listed.clone()]));
                self.host.book.list(listed);
            }
            Input::Ran(report) => self.worker.on_ran(now, report),
            Input::Written => self.host.journal.on_written(),
            Input::WriteFailed(fault) => self.host.journal.on_failed(fault),
            Input::BlobStored(blob) => self.on_blob_stored(blob),
            Input::FetchFailed(blob) => self.on_fetch_failed(blob),
            Input::Load(percent) => self.host.load_percent = percent,
            Input::TakeOver => self.take_over(),
        }
    }

    /// Acts on the inputs so far, and on the time.
    pub fn advance(&mut self, now: Instant) {
        self.set_time(now);
        self.close_silent_links();
        self.worker.handle_timeout(now);
        self.host.describe_self();
        self.elect();
        if !matches!(self.role, Role::Seeking(_)) && std::mem::take(&mut self.take_over) {
            self.take_over();
        }
        if self.next_pulse <= now {
            self.on_pulse();
        }
        self.converse();
        if self.standing() != self.announced {
            self.announce();
        }
        if let Some(write) = self.host.journal.poll_write(now, &mut self.host.ledger) {
            self.host.outputs.push_back(Output::Write(write));
        }
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        let exit = || std::mem::take(&mut self.stopping).then_some(Output::Exit);
        self.host.outputs.pop_front().or_else(|| self.worker.poll_output()).or_else(exit)
    }

    /// When [`Node::advance`] is next needed, if nothing happens before.
    pub fn poll_timeout(&self) -> Instant {
        let ledger = &self.host.ledger;
        let role = match &self.role {
            Role::Seeking(seeker) => Some(seeker.heard + seeker.patience),
            Role::Following(follower) => follower.feed.poll_timeout(ledger),
            Role::Leading(master) => master.poll_timeout(&self.host),
        };
        let silence = self.host.links.neighbours().map(|(_, other)| other.heard + SILENCE).min();
        let timeouts =
            [role, silence, self.worker.poll_timeout(), self.host.journal.poll_timeout(ledger)];
        timeouts.into_iter().flatten().fold(self.next_pulse, Instant::min)
    }

    /// What this node knows of itself.
    pub fn outlook(&self) -> Outlook {
        let me = self.host.me;
        let (role, master) = match &self.role {
            Role::Seeking(_) => (None, None),
            Role::Leading(_) => (Some(api::Role::Master), Some(me)),
            Role::Following(follower) => match follower.standby_rank(me) {
                Some(_) => (Some(api::Role::Standby), Some(follower.master)),
                None => (Some(api::Role::Worker), Some(follower.master)),
            },
        };
        Outlook { role, master, term: self.host.ledger.era().term, absent: self.host.absent() }
    }

    fn set_time(&mut self, now: Instant) {
        let was_frozen = now - self.host.now >= SILENCE;
        self.host.now = now;
        if was_frozen {
            self.on_thawed();
        }
    }

    fn assume(&mut self, role: Role) {
        self.role = role;
        self.host.local.retain(|message| *message == Message::Stop);
        self.worker.on_master_lost();
        self.desk.on_master_lost(self.host.now);
        self.announce();
        self.tell_master(self.worker.enlist());
        let listed = frame::batches(self.host.book.listed()).map(FromWorker::Listed);
        let holding = frame::batches(self.shelf.blobs()).map(FromWorker::Holding);
        for message in listed.chain(holding).collect::<Vec<_>>() {
            self.tell_master(message);
        }
        self.converse_locally();
        self.dial();
    }

    fn master_link(&self) -> Option<LinkId> {
        match &self.role {
            Role::Seeking(_) => None,
            Role::Following(follower) => Some(follower.link),
            Role::Leading(_) => Some(LinkId::HERE),
        }
    }

    fn tell_master(&mut self, message: FromWorker) {
        if let Some(link) = self.master_link() {
            self.host.send(link, Message::Worker(message));
        }
    }

    /// Lets the master, the worker and the desk answer one another until all is said.
    fn converse(&mut self) {
        loop {
            for message in self.worker.poll_messages(self.host.now) {
                self.tell_master(message);
            }
            if let Some(link) = self.master_link() {
                self.desk.forward(&mut self.host, link);
            }
            self.converse_locally();
            match &mut self.role {
                Role::Seeking(_) => {}
                Role::Following(follower) => follower.advance(&mut self.host),
                Role::Leading(master) => master.advance(&mut self.host),
            }
            if self.host.local.is_empty() {
                break;
            }
        }
    }

    fn converse_locally(&mut self) {
        while let Some(message) = self.host.local.pop_front() {
            self.on_message(LinkId::HERE, message);
        }
    }

    fn on_pulse(&mut self) {
        self.next_pulse = self.host.now + PULSE;
        self.announce();
        self.close_needless_links();
        self.dial();
        self.desk.refuse_stale(&mut self.host);
        self.ask_for_blobs();
        self.discard_blobs();
        if let Role::Leading(master) = &mut self.role {
            master.on_pulse(&mut self.host);
        }
    }

    fn announce(&mut self) {
        self.announced = self.standing();
        self.host.broadcast(&self.pulse());
    }

    fn pulse(&self) -> Message {
        Message::Pulse(Pulse {
            standing: self.standing(),
            load_percent: self.host.load_percent,
            disk_fault: self.host.journal.fault().cloned(),
            digest: self.host.ledger.totals().digest,
        })
    }

    fn on_connected(&mut self, link: LinkId, remote: Remote) {
        match remote {
            Remote::Client => self.host.links.add_client(link),
            Remote::Node { id, .. } if id == self.host.me => self.close(link),
            Remote::Node { id, address, sees_us_at } => {
                self.host.links.add_neighbour(self.host.now, link, id, address);
                self.host.on_seen_at(sees_us_at);
                self.host.send(link, self.pulse());
            }
        }
    }

    fn on_disconnected(&mut self, link: LinkId) {
        let Some(other) = self.host.links.remove(link) else {
            return self.desk.on_client_left(link);
        };
        match &mut self.role {
            Role::Leading(master) => master.on_left(&self.host, link, other.id),
            Role::Following(follower) if follower.link == link => {
                warn!("lost the master, {}", self.host.ledger.name(other.id).escape_debug());
                self.seek();
            }
            Role::Following(_) | Role::Seeking(_) => {}
        }
    }

    fn on_received(&mut self, link: LinkId, message: Message) {
        if let Some(other) = self.host.links.get_mut(link) {
            other.heard = self.host.now;
            self.on_message(link, message);
        } else if let Message::Ask(id, request) = message
            && self.host.links.is_client(link)
        {
            self.desk.on_request(&mut self.host, link, id, request);
        }
    }

    /// A message that was meant for a role that we have since left is dropped. The sender learns
    /// of the change from our pulse, and starts over.
    fn on_message(&mut self, link: LinkId, message: Message) {
        let from_master = self.master_link() == Some(link);
        let host = &mut self.host;
        match (message, &mut self.role) {
            (Message::Pulse(pulse), _) => self.on_neighbour_pulse(link, pulse),
            (Message::Yield { presses }, _) => self.on_yield(link, presses),
            (Message::Concede { term }, _) => self.rise_above(term),
            (Message::TakeOver, _) => self.take_over(),
            (Message::Stop, _) => self.stop(),
            (Message::Copy(records), _) => self.on_copy(link, records),
            (Message::Answer(id, answer), _) if from_master => {
                self.desk.on_answer(host, id, answer)
            }
            (Message::Master(order), _) if from_master => self.on_order(order),
            (Message::Copied, Role::Following(follower)) if from_master => {
                follower.feed.on_copied()
            }
            (Message::Save(mark), Role::Following(follower)) if from_master => {
                follower.on_save(host, mark);
            }
            (Message::Copied, Role::Leading(master)) => master.on_copied(host, link),
            (Message::Saved(mark), Role::Leading(master)) => master.on_saved(host, link, mark),
            (Message::Worker(word), Role::Leading(master)) => {
                if let Some(replaced) = master.on_worker(host, link, word) {
                    self.close(replaced);
                }
            }
            (Message::Ask(id, request), Role::Leading(master)) => {
                master.on_request(host, link, id, request);
            }
            _ => {}
        }
    }

    fn on_neighbour_pulse(&mut self, link: LinkId, pulse: Pulse) {
        let Some(other) = self.host.links.get_mut(link) else { return };
        let is_news = other.standing() != Some(&pulse.standing);
        other.pulse = Some(pulse);
        self.on_standing(link);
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
                self.worker.on_grant(self.host.now, tasks, |blob| self.shelf.has(blob));
                self.ask_for_blobs();
            }
            FromMaster::Revoke(attempts) => self.worker.on_revoke(attempts),
            FromMaster::Fetch { blob, holders } => self.shelf.fetch(&mut self.host, blob, &holders),
        }
    }

    fn on_blob_stored(&mut self, blob: BlobId) {
        self.shelf.on_stored(self.host.now, blob);
        self.tell_master(FromWorker::Holding(vec![blob]));
        self.worker.on_blob_stored(self.host.now, |blob| self.shelf.has(blob));
        self.ask_for_blobs();
    }

    /// The master is told, so that it can have another node keep the blob.
    fn on_fetch_failed(&mut self, blob: BlobId) {
        self.shelf.on_fetch_failed(blob);
        if !self.shelf.has(blob) {
            self.tell_master(FromWorker::Dropped(vec![blob]));
        }
    }

    fn ask_for_blobs(&mut self) {
        let lacking = self.worker.lacking(|blob| self.shelf.has(blob));
        let needs = self.shelf.next_needs(lacking);
        if !needs.is_empty() {
            self.tell_master(FromWorker::Lacking(needs));
        }
    }

    /// Without a master our records may be behind, and so cannot say what is garbage.
    fn discard_blobs(&mut self) {
        if self.master_link().is_some() {
            for blobs in frame::batches(self.shelf.sweep(&self.host)) {
                self.tell_master(FromWorker::Dropped(blobs.clone()));
                self.host.outputs.push_back(Output::Discard(blobs));
            }
        }
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopping, true) {
            info!("stopping, as asked");
            self.host.broadcast(&Message::Stop);
        }
    }
}
