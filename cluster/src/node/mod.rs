//! One node: its parts, and the order in which they get their turns.

mod election;
mod follower;
mod inbox;
mod local_blobs;
mod requests;
mod scheduler;
mod star;
mod supply;
mod volunteer_relay;

use taskgrove_protocol::api::Size;
use taskgrove_protocol::limits::THREADS;
use taskgrove_protocol::{
    ElectionState, FromWorker, Heartbeat, JobId, JobState, Key, Message, Task, api, frame,
};

use self::election::Seeker;
use self::follower::Follower;
use self::local_blobs::LocalBlobs;
use self::requests::RequestRelay;
pub use self::scheduler::{Scheduler, SchedulerOutput};
use self::volunteer_relay::VolunteerRelay;
use crate::host::Host;
use crate::master::Master;
use crate::time::{HEARTBEAT, SILENCE};
use crate::worker::Worker;
use crate::{Config, Input, Instant, LinkId, LocalStatus, Output};

/// A member of a cluster.
///
/// Give it any number of inputs, then call [`Node::advance`] and drain [`Node::poll_output`]. Do
/// the latter two also when [`Node::poll_timeout`] passes. Inputs that come together are answered
/// together, which is where batches come from.
pub struct Node {
    host: Host,
    role: Role,
    worker: Worker,
    /// The node's threads whenever it is not paused.
    threads: u16,
    is_paused: bool,
    /// Whether the node computes nothing because its machine's owner is using that.
    is_yielding: bool,
    requests: RequestRelay,
    volunteer_relay: VolunteerRelay,
    local_blobs: LocalBlobs,
    /// Whether `m` is to be pressed once there is a master.
    take_over: bool,
    next_heartbeat: Instant,
    /// What the neighbours were last told of who is master.
    announced: ElectionState,
    /// Whether the node is to end once its worker has nothing unfinished.
    is_draining: bool,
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
        let local_blobs = LocalBlobs::new(now, &config);
        let Config { take_over, threads, .. } = config;
        let mut host = Host::new(now, config);
        let boot = host.rng.u64(..);
        let worker = Worker::for_node(threads, &host.profile, Some(boot));
        let patience = match host.is_alone() {
            true => Default::default(),
            false => election::ordinary_patience(&mut host.rng),
        };
        Self {
            host,
            role: Role::Seeking(Seeker { heard: now, patience, search: now, lost: None }),
            worker,
            threads,
            is_paused: false,
            is_yielding: false,
            requests: RequestRelay::default(),
            volunteer_relay: VolunteerRelay::default(),
            local_blobs,
            take_over,
            next_heartbeat: now,
            announced: ElectionState::Seeking,
            is_draining: false,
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
            Input::Dialled(address, outcome) => {
                self.host.address_book.on_dialled(now, address, outcome)
            }
            Input::Resolved(listed) => {
                self.tell_master(FromWorker::Listed(vec![listed.clone()]));
                self.host.address_book.list(listed);
            }
            Input::Ran(report) => _ = self.worker.on_ran(now, report),
            Input::Recalled(unstarted) => self.worker.on_recalled(unstarted),
            Input::Starved(task) => self.on_starved(*task),
            Input::Volunteer(id, event) => self.on_volunteer_event(id, event),
            Input::Noted(note) => self.worker.on_noted(now, note),
            Input::Printed(attempt, printed) => {
                self.tell_master(FromWorker::Printed(attempt, printed))
            }
            Input::Written => self.host.journal.on_written(),
            Input::WriteFailed(fault) => self.host.journal.on_failed(fault),
            Input::BlobStored(blob) => self.on_blob_stored(blob),
            Input::BlobLost(blob) => self.on_blob_lost(blob),
            Input::FetchFailed(blob) => self.on_fetch_failed(blob),
            Input::Load(percent) => self.host.load_percent = percent,
            Input::TakeOver => self.take_over(),
            Input::Resize(size) => self.resize(size),
            Input::DiskFull(is_full) => self.host.description.is_full = is_full,
            Input::InUse(is_in_use) => {
                self.is_yielding = is_in_use;
                self.offer_threads(|task| task.body.is_pure());
            }
            Input::Drain => {
                self.resize(Size::Draining);
                self.is_draining = true;
            }
            Input::Quit => self.quit(),
        }
    }

    /// Acts on the inputs so far, and on the time.
    pub fn advance(&mut self, now: Instant) {
        self.set_time(now);
        self.close_silent_links();
        self.worker.handle_timeout(now);
        if self.host.describe_self()
            && let Role::Leading(master) = &mut self.role
        {
            let key = Key::Member(self.host.me);
            master.on_record(&mut self.host, &key);
        }
        self.elect();
        if !matches!(self.role, Role::Seeking(_)) && std::mem::take(&mut self.take_over) {
            self.take_over();
        }
        if self.next_heartbeat <= now {
            self.on_heartbeat();
        }
        self.exchange_messages();
        if self.election_state() != self.announced {
            self.announce();
        }
        self.stopping |= self.is_draining && self.worker.unfinished() == 0;
        if self.stopping {
            self.host.journal.hurry(now);
        }
        if let Some(write) = self.host.journal.poll_write(now, &mut self.host.ledger) {
            self.host.outputs.push_back(Output::Write(write));
        }
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        (self.worker.poll_recalls().map(Output::Recall))
            .or_else(|| self.host.outputs.pop_front())
            .or_else(|| self.worker.poll_aborts().map(Output::Abort))
            .or_else(|| self.worker.poll_tasks().map(Output::Run))
            .or_else(|| std::mem::take(&mut self.stopping).then_some(Output::Exit))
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
        let worker = self.master_link().and(self.worker.poll_timeout());
        let timeouts = [role, silence, worker, self.host.journal.poll_timeout(ledger)];
        timeouts.into_iter().flatten().fold(self.next_heartbeat, Instant::min)
    }

    /// Panics if this node is master, and its state is inconsistent. This is for the simulator, and
    /// takes time in step with the number that it returns.
    pub fn check_consistency(&self) -> usize {
        let Role::Leading(master) = &self.role else { return 0 };
        master.check_consistency(&self.host)
    }

    /// Whether this node knows that a job has ended.
    pub fn has_ended(&self, job: JobId) -> bool {
        self.host.ledger.job(job).is_some_and(|job| job.state != JobState::Running)
    }

    /// What this node knows of itself.
    pub fn local_status(&self) -> LocalStatus {
        let me = self.host.me;
        let (role, master) = match &self.role {
            Role::Seeking(_) => (None, None),
            Role::Leading(_) => (Some(api::Role::Master), Some(me)),
            Role::Following(follower) => match follower.standby_rank(me) {
                Some(_) => (Some(api::Role::Standby), Some(follower.master)),
                None => (Some(api::Role::Worker), Some(follower.master)),
            },
        };
        LocalStatus {
            role,
            master,
            term: self.host.ledger.election_counters().term,
            absent: self.host.absent(),
            unfinished: self.worker.unfinished(),
            gateways: self.host.gateways(),
        }
    }

    fn resize(&mut self, size: Size) {
        if self.is_draining && size != Size::Paused {
            return;
        }
        if let Size::Threads(threads) = size {
            self.threads = threads.min(THREADS);
        }
        self.is_paused = matches!(size, Size::Paused | Size::Draining);
        self.offer_threads(|task| match size {
            Size::Paused => true,
            Size::Draining => false,
            Size::Resumed | Size::Threads(_) => task.body.is_pure(),
        });
    }

    /// Tells everyone how many threads the node has now. Running tasks that it has no thread for are
    /// given back if they `may_end`.
    fn offer_threads(&mut self, may_end: impl Fn(&Task) -> bool) {
        let is_paused = self.is_paused || self.is_yielding;
        let threads = if is_paused { 0 } else { self.threads };
        self.host.describe_size(threads, is_paused);
        self.host.outputs.push_back(Output::Resize(threads));
        self.tell_master(FromWorker::Resized(threads));
        self.worker.resize(threads, may_end);
    }

    /// Tasks that are given back are not taken to have killed the node.
    fn quit(&mut self) {
        self.resize(Size::Paused);
        self.stopping = true;
    }

    fn set_time(&mut self, now: Instant) {
        let was_frozen = now - self.host.now >= SILENCE;
        self.host.now = now;
        if was_frozen {
            self.on_unfrozen();
        }
    }

    fn assume(&mut self, role: Role) {
        self.role = role;
        self.host.local.retain(|message| *message == Message::Stop);
        self.worker.on_master_lost(self.host.now);
        self.requests.on_master_lost(self.host.now);
        self.announce();
        self.tell_master(self.worker.register(self.host.profile.clone()));
        let listed = frame::batches(self.host.address_book.listed()).map(FromWorker::Listed);
        let holding = frame::batches(self.local_blobs.blobs()).map(FromWorker::Holding);
        for message in listed.chain(holding).collect::<Vec<_>>() {
            self.tell_master(message);
        }
        let master = self.master_link();
        self.volunteer_relay.on_master(&mut self.host, master);
        self.deliver_local_messages();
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

    /// Lets the master, the worker and the request relay answer one another until all is said.
    fn exchange_messages(&mut self) {
        loop {
            if let Some(link) = self.master_link() {
                for message in self.worker.poll_messages(self.host.now) {
                    self.host.send(link, Message::Worker(message));
                }
                self.requests.forward(&mut self.host, link);
            }
            self.deliver_local_messages();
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

    fn deliver_local_messages(&mut self) {
        while let Some(message) = self.host.local.pop_front() {
            self.on_message(LinkId::HERE, message);
        }
    }

    fn on_heartbeat(&mut self) {
        self.next_heartbeat = self.host.now + HEARTBEAT;
        self.announce();
        self.close_needless_links();
        self.dial();
        self.requests.refuse_stale(&mut self.host);
        self.volunteer_relay.on_heartbeat(&mut self.host);
        self.ask_for_blobs();
        self.discard_blobs();
        if let Role::Leading(master) = &mut self.role {
            master.on_heartbeat(&mut self.host);
        }
    }

    fn announce(&mut self) {
        self.announced = self.election_state();
        self.host.broadcast(&self.heartbeat());
    }

    fn heartbeat(&self) -> Message {
        Message::Heartbeat(Heartbeat {
            election_state: self.election_state(),
            load_percent: self.host.load_percent,
            disk_fault: self.host.journal.fault().cloned(),
            digest: self.host.ledger.totals().digest,
        })
    }
}
