//! A volunteer, in a browser or in `taskgrove join`: a [`Worker`] that reaches its master through
//! whichever node will have it.
//!
//! It is driven like a [`Node`](crate::Node): inputs, then [`Volunteer::advance`], then outputs.

mod connection;
mod downloads;
mod history;
mod pace;
mod uploads;

use std::collections::VecDeque;

use bytes::Bytes;
use taskgrove_protocol::api::Score;
use taskgrove_protocol::limits::VOLUNTEER_THREADS;
use taskgrove_protocol::volunteer::{FromVolunteer, Rejection, ToVolunteer, Transport};
use taskgrove_protocol::{
    AttemptId, BlobId, FromMaster, Gateway, JobId, LinkSettings, Note, Outcome, PeerId, Profile,
    Report, Task,
};

use self::connection::Connection;
use self::downloads::Downloads;
use self::history::History;
use self::pace::Pace;
use self::uploads::Uploads;
use crate::Instant;
use crate::worker::Worker;

/// What a volunteer starts from.
pub struct Config {
    /// The volunteer's ed25519 secret.
    pub secret: [u8; 32],
    /// The token from the link.
    pub token: String,
    /// The nodes to try first.
    pub gateways: Vec<Gateway>,
    /// What the volunteer calls itself. If this is empty, the cluster makes a name up.
    pub name: String,
    /// The site whose widget the volunteer runs, or nothing.
    pub site: String,
    /// How many tasks the peer computes at once.
    pub threads: u16,
    /// What the volunteer's machine is.
    pub profile: Profile,
}

/// Something that happened.
#[derive(Debug)]
pub enum Input {
    /// The connection of the last [`Output::Connect`] is open.
    Opened(Transport),
    /// Bytes arrived on the connection.
    Data(Bytes),
    /// The connection failed, or is lost.
    Closed,
    /// A task of an [`Output::Run`] ended.
    Ran(Report),
    /// A running task has news.
    Noted(Note),
    /// A running task has made a blob.
    Made(AttemptId, Bytes),
    /// The answer to [`Output::Recall`]. It is checked against its hash.
    Recalled(BlobId, Option<Bytes>),
    /// The volunteer has a new name.
    Rename(String),
    /// The volunteer has this many threads now, and its tasks go back. With none it is paused.
    Threads(u16),
    /// The volunteer is to try again after a refusal.
    Rejoin,
}

/// Something to do.
#[derive(Debug)]
pub enum Output {
    /// Open a pipe. There is one at a time.
    Connect(Gateway),
    /// Send bytes on the pipe.
    Send(Bytes),
    /// Close the pipe, open or not, and tell of it no more.
    Close,
    /// Run these tasks in order, on the configured threads. Their blobs have been given by `Keep`.
    Run(Vec<Task>),
    /// Stop these attempts, started or not.
    Abort(Vec<AttemptId>),
    /// Look for a blob from an earlier visit, and answer by [`Input::Recalled`].
    Recall(BlobId),
    /// Have a blob at hand for tasks.
    Keep(BlobId, Bytes),
    /// No task needs this blob any more.
    Discard(BlobId),
}

/// How a volunteer stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// The volunteer is looking for a node.
    Connecting,
    /// The volunteer has tried every node that it knows, and keeps trying.
    Unreachable,
    /// The volunteer has joined, and has no task.
    Idle,
    /// The volunteer has tasks.
    Working,
    /// The volunteer has given up, until [`Input::Rejoin`].
    Refused(Rejection),
}

/// What there is to show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct View {
    /// How the volunteer stands.
    pub state: State,
    /// The title of the latest task's job.
    pub title: String,
    /// The operator's settings, once the volunteer has joined.
    pub settings: Option<LinkSettings>,
    /// How many tasks the volunteer has computed.
    pub tasks_done: u64,
    /// What the master last said of the volunteer's work.
    pub score: Score,
    /// Whether the master has said that the volunteer is not admitted.
    pub is_stranger: bool,
    /// The volunteer's identity, by which an operator can admit it.
    pub id: PeerId,
    /// Whether a node has said that the volunteer's link is an invitation.
    pub is_invited: bool,
    /// How often the volunteer has lost its node and joined another.
    pub moves: u32,
    /// What carries the volunteer's connection, or carried its last.
    pub transport: Transport,
}

/// A peer that computes and holds no key.
pub struct Volunteer {
    connection: Connection,
    worker: Worker,
    pace: Pace,
    has_master: bool,
    downloads: Downloads,
    uploads: Uploads,
    outputs: VecDeque<Output>,
    title: String,
    settings: Option<LinkSettings>,
    tasks_done: u64,
    profile: Profile,
    history: History,
    is_stranger: bool,
    /// The reference task that the volunteer was last given.
    exam: Option<AttemptId>,
}

impl Volunteer {
    /// A volunteer that is about to connect.
    pub fn new(now: Instant, config: Config) -> Self {
        Self {
            worker: Worker::for_volunteer(config.threads.min(VOLUNTEER_THREADS)),
            pace: Pace::default(),
            profile: config.profile.clone(),
            connection: Connection::new(now, config),
            has_master: false,
            downloads: Downloads::default(),
            uploads: Uploads::default(),
            outputs: VecDeque::new(),
            title: String::new(),
            settings: None,
            tasks_done: 0,
            history: History::default(),
            is_stranger: false,
            exam: None,
        }
    }

    /// Notes something that happened.
    pub fn handle(&mut self, now: Instant, input: Input) {
        match input {
            Input::Opened(transport) => {
                self.connection.on_opened(now, transport, &mut self.outputs)
            }
            Input::Data(bytes) => {
                self.connection.on_data(now, &bytes);
                while let Some(message) = self.connection.poll_message(now, &mut self.outputs) {
                    self.on_message(now, message);
                }
            }
            Input::Closed => self.connection.close(now, &mut self.outputs),
            Input::Ran(report) => {
                let is_result = matches!(report.outcome, Outcome::Output(_))
                    && self.exam != Some(report.attempt);
                self.tasks_done += u64::from(self.worker.on_ran(now, report) && is_result);
            }
            Input::Noted(note) => self.worker.on_noted(now, note),
            Input::Made(attempt, bytes) if self.worker.is_computing(attempt) => {
                self.uploads.push_blob(attempt, bytes)
            }
            Input::Made(..) => {}
            Input::Recalled(blob, bytes) => self.on_recalled(now, blob, bytes),
            Input::Rename(name) => self.connection.rename(name, &mut self.outputs),
            Input::Threads(threads) => {
                self.worker.resize(threads.min(VOLUNTEER_THREADS), |_| true);
                self.reset(self.has_master);
            }
            Input::Rejoin => self.connection.rejoin(now),
        }
        self.notice_loss();
    }

    /// Acts on the inputs so far, and on the time.
    pub fn advance(&mut self, now: Instant) {
        self.connection.advance(now, &mut self.outputs);
        self.notice_loss();
        self.worker.handle_timeout(now);
        for message in self.pace.poll(now, || self.worker.poll_messages(now)) {
            self.uploads.push_message(message);
        }
        self.download();
        while let Some(message) = self.uploads.poll() {
            self.send(&message);
        }
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        let of_worker = || self.worker.poll_aborts().map(Output::Abort);
        self.outputs
            .pop_front()
            .or_else(of_worker)
            .or_else(|| self.worker.poll_tasks().map(Output::Run))
    }

    /// When [`Volunteer::advance`] is next needed, if nothing happens before.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let of_worker = self.pace.silent_until().or_else(|| self.worker.poll_timeout());
        self.connection.poll_timeout().into_iter().chain(of_worker).min()
    }

    /// What there is to show.
    pub fn view(&self) -> View {
        let joined = if self.worker.is_idle() { State::Idle } else { State::Working };
        View {
            state: self.connection.trouble().unwrap_or(joined),
            title: self.title.clone(),
            settings: self.settings.clone(),
            tasks_done: self.tasks_done,
            score: self.history.score.clone(),
            is_stranger: self.is_stranger,
            id: self.connection.id(),
            is_invited: self.connection.is_invited,
            moves: self.connection.moves,
            transport: self.connection.transport,
        }
    }

    fn on_message(&mut self, now: Instant, message: ToVolunteer) {
        match message {
            ToVolunteer::ClusterInfo(settings, gateways) => {
                self.settings = Some(settings);
                self.connection.learn(gateways);
            }
            ToVolunteer::Reset { has_master } => self.reset(has_master),
            ToVolunteer::Heartbeat => self.send(&FromVolunteer::Heartbeat),
            ToVolunteer::Master(FromMaster::Grant(tasks)) => {
                tasks.iter().flat_map(Task::blobs).for_each(|blob| self.downloads.touch(now, blob));
                let exam = tasks.iter().find(|task| task.job == JobId::NONE);
                self.exam = exam.map(|task| task.attempt).or(self.exam);
                self.worker.on_grant(now, tasks, |blob| self.downloads.has(blob));
            }
            ToVolunteer::Master(FromMaster::Revoke(attempts)) => {
                self.uploads.abandon(|attempt| attempts.contains(&attempt));
                self.worker.on_revoke(attempts);
            }
            ToVolunteer::Master(FromMaster::Title(title)) => self.title = title,
            ToVolunteer::Master(FromMaster::Score(score)) => self.history.on_score(*score),
            ToVolunteer::Master(FromMaster::Admitted(is_admitted)) => {
                self.is_stranger = !is_admitted
            }
            ToVolunteer::Chunk(chunk) => self.on_chunk(now, &chunk),
            ToVolunteer::Denied(blob) => self.give_up_on(now, blob),
            ToVolunteer::Took { is_wanted } => self.uploads.on_took(is_wanted),
            ToVolunteer::Master(FromMaster::Fetch { .. } | FromMaster::Discard(_))
            | ToVolunteer::Challenge(_)
            | ToVolunteer::Welcome { .. }
            | ToVolunteer::Refused(_) => {}
        }
    }

    fn notice_loss(&mut self) {
        if self.connection.take_loss() {
            self.reset(false);
            self.uploads = Uploads::default();
            self.downloads.abandon();
        }
    }

    /// Leases end with the connection that they came by.
    fn reset(&mut self, has_master: bool) {
        self.has_master = has_master;
        self.worker.clear();
        self.uploads.abandon(|_| true);
        if has_master {
            self.uploads.push_message(self.worker.register(self.profile.clone()));
        }
    }

    fn send(&mut self, message: &FromVolunteer) {
        self.connection.send(message, &mut self.outputs);
    }
}
