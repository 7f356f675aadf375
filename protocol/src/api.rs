//! The requests that the command line and the screen make of a cluster.
//!
//! Any request may be repeated without harm, so a client that loses its node simply asks another.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::limits::{JOB_RECORD_BYTES, RUNNING_JOBS, VERSIONS};
use crate::volunteer::{Gateway, Invitation};
use crate::{BlobId, CallKind, JobId, Path, Payload, PeerId, Prototype, Row, Spec, Version};

/// What a client wants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Answered by [`Response::Status`].
    Status,
    /// Starts a job. It is acknowledged once it is on two disks, if there are two.
    Submit(Ticket, Arc<Spec>),
    /// Starts a job that inherits an ended job's specification and accepted results.
    Retry(Ticket, JobId),
    /// Answered by [`Response::Job`] at once.
    Show(JobId),
    /// Answered by [`Response::Job`] when the job ends, or soon with its progress.
    Wait(JobId),
    /// Stops a job if it is running.
    Cancel(JobId),
    /// Forgets a job that has ended.
    Delete(JobId),
    /// Answered by [`Response::Jobs`]: a page of the jobs whose ids lie in this range.
    List(JobId, JobId),
    /// Answered by [`Response::History`]: a page of a job's rows, after this one.
    History(JobId, Option<(Path, CallKind)>),
    /// Keeps a prototype as the latest version of this name.
    Register(String, Prototype),
    /// Answered by [`Response::Versions`].
    Versions,
    /// Presses `m` on the node of this name. Answered by [`Response::Chosen`].
    MakeMaster(String),
    /// Changes what [`Status::link`] offers to volunteers.
    Invite(Invite),
    /// Ends every node.
    Stop,
}

/// What a client chooses for a new job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// Drawn at random.
    pub id: JobId,
    /// Milliseconds since 1970.
    pub submitted_ms: u64,
}

/// Changes to the [`Invitation`]. What is not given stays.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invite {
    /// Whether to make a new token, and turn out those who came by the old one.
    pub rotate: bool,
    /// See [`Invitation::host`].
    pub host: Option<String>,
    /// See [`Invitation::cores`], where 0 stands for none.
    pub cores: Option<u16>,
    /// See [`Invitation::cpu_percent`].
    pub cpu_percent: Option<u8>,
}

/// How volunteers join. It is shown as the URL that they open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Where a node serves the join page.
    pub page: SocketAddr,
    /// What lets a volunteer in.
    pub token: String,
    /// What it is then told.
    pub invitation: Invitation,
    /// Where it can connect.
    pub gateways: Vec<Gateway>,
}

impl std::fmt::Display for Link {
    /// A browser sends nothing after the `#` over HTTP.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "http://{}/#{}", self.page, self.token)
    }
}

/// What a client gets.
pub type Answer = Result<Response, Refusal>;

/// A request that was carried out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Response {
    /// There is nothing to add.
    Done,
    /// The cluster as its master sees it.
    Status(Box<Status>),
    /// The node that was told to take over.
    Chosen(PeerId),
    /// One job in full.
    Job(Box<JobDetails>),
    /// Jobs in the order of their ids. An empty page is the last.
    Jobs(Vec<JobSummary>),
    /// Rows in the tree's order, each with its peer's name. An empty page is the last.
    History(Vec<(Row, String)>),
    /// The prototypes that are kept by name.
    Versions(Vec<Version>),
}

/// A request that was not carried out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// The node that was asked hears no master.
    #[error("the node cannot reach a master")]
    NoMaster,
    /// The node that was asked has too many requests open.
    #[error("the node has too many open requests; try again")]
    Busy,
    /// The job does not exist, or was deleted.
    #[error("there is no job {0}; `taskgrove job list` shows the jobs")]
    NoSuchJob(JobId),
    /// Only an ended job can be deleted or retried.
    #[error("job {0} is still running; wait for it or cancel it first")]
    StillRunning(JobId),
    /// No online node has the name.
    #[error("no online node is called \"{0}\"; `taskgrove status` shows the names")]
    NoSuchNode(String),
    /// Several online nodes have the name.
    #[error("several nodes are called \"{0}\"; tell them apart with --name, or give the address")]
    AmbiguousNode(String),
    /// The specification is past a limit.
    #[error("{0}")]
    Oversized(String),
    /// Too many jobs are running.
    #[error("{RUNNING_JOBS} jobs are running already; wait for some to end")]
    TooManyJobs,
    /// The records of earlier jobs fill their space.
    #[error(
        "stored jobs fill their {} MiB; make room with `taskgrove job delete`",
        JOB_RECORD_BYTES >> 20
    )]
    RecordsFull,
    /// Too many prototypes are kept.
    #[error("the cluster keeps {VERSIONS} prototypes already; run this one from its file")]
    TooManyVersions,
    /// No online node has a blob that the request needs. A client that has it uploads it.
    #[error("no online node has blob {0:.12}; start the nodes that are offline")]
    MissingBlob(BlobId),
    /// The change may not survive a restart.
    #[error("{node} {fault}")]
    NotSaved {
        /// The node's name.
        node: String,
        /// What it cannot write, and why.
        fault: String,
    },
}

/// The cluster as its master sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The master's name.
    pub master: String,
    /// Its term.
    pub term: u64,
    /// Every known peer, by name.
    pub peers: Vec<PeerStatus>,
    /// Entries of the peers files that are not part of the cluster.
    pub absent: Vec<Absent>,
    /// The first page of the running jobs, oldest first.
    pub running: Vec<JobSummary>,
    /// The job that ended last.
    pub last: Option<JobDetails>,
    /// How volunteers join, if any online node takes them.
    pub link: Option<Link>,
}

/// One peer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PeerStatus {
    /// Its identity.
    pub id: PeerId,
    /// What people call it.
    pub name: String,
    /// What it does now.
    pub role: Role,
    /// Where it is, or was last seen.
    pub address: Option<SocketAddr>,
    /// How many tasks it computes at once.
    pub threads: u16,
    /// Its speed on the tasks that it computed last.
    pub tasks_per_second: Option<f64>,
    /// The share of its machine that other programs use.
    pub load_percent: Option<u8>,
    /// Its used results in all finished jobs that are still stored.
    pub tasks: u64,
    /// Why it cannot write to its disk, if it cannot.
    pub disk_fault: Option<String>,
}

/// What a peer does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It schedules, and computes too.
    Master,
    /// It computes, and keeps a copy of accepted results.
    Standby,
    /// It computes.
    Worker,
    /// It computes, and holds no key.
    Volunteer,
    /// The master does not hear it.
    Offline,
}

/// An entry of a peers file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// The host and port, as understood.
    pub entry: String,
    /// What it resolves to: nothing, while it does not.
    pub addresses: Vec<SocketAddr>,
}

/// An entry of a peers file that is not part of the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absent {
    /// The host and port, as understood.
    pub entry: String,
    /// Why not.
    pub reason: Absence,
}

/// Why an address gives no link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Absence {
    /// Nothing is known yet.
    #[error("connecting")]
    Connecting,
    /// The host name has no address.
    #[error("the name does not resolve")]
    Unresolved,
    /// A firewall looks the same as a machine that is off.
    #[error("no answer: start a node there, or open UDP port {port}")]
    NoAnswer {
        /// The port that was tried.
        port: u16,
    },
    /// It belongs to another cluster.
    #[error("other key: copy one cluster.key to every machine, and restart the node")]
    OtherKey,
    /// It speaks another version of the protocol.
    #[error("other version: it runs {theirs}, and this is {ours}")]
    OtherVersion {
        /// Its version.
        theirs: String,
        /// The version of whoever tried it.
        ours: String,
    },
    /// Something answers, but makes no sense.
    #[error("not a Taskgrove node")]
    Stranger,
}

/// A job's line in a listing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobSummary {
    /// Its name.
    pub id: JobId,
    /// One line for people.
    pub title: String,
    /// Milliseconds since 1970 on its client's clock.
    pub submitted_ms: u64,
    /// How it stands.
    pub phase: Phase,
    /// How long it has run, if it is running or done.
    pub elapsed: Option<Duration>,
    /// Its used results so far, by peer.
    pub shares: Vec<Share>,
}

impl JobSummary {
    /// Its used results so far.
    pub fn tasks(&self) -> u64 {
        self.shares.iter().fold(0, |sum, share| sum.saturating_add(share.tasks))
    }

    /// How much longer it will run at its pace so far.
    pub fn time_left(&self) -> Option<Duration> {
        let Phase::Running { fraction, waiting: None } = self.phase else { return None };
        let seconds = self.elapsed?.as_secs_f64() * (1.0 - fraction) / fraction;
        Duration::try_from_secs_f64(seconds).ok()
    }
}

/// How a job stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// It has not ended.
    Running {
        /// The finished part of its tree, from 0 to 1.
        fraction: f64,
        /// Why none of its tasks is being computed, if none is.
        waiting: Option<Waiting>,
    },
    /// Its prototype reported an error.
    Failed,
    /// Someone stopped it.
    Cancelled,
    /// It has a result.
    Done,
}

/// Why none of a running job's tasks is being computed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Waiting {
    /// No online peer takes tasks.
    #[error("no online peer has a thread that it may use; start a node with --threads 1 or more")]
    NoThreads,
    /// Other jobs have every thread.
    #[error("every thread is busy with other jobs; its turn comes when a task ends")]
    Turn,
    /// The nodes that hold a blob are offline.
    #[error("no online node has blob {0:.12}; start the nodes that are offline")]
    Blob(BlobId),
}

/// One peer's part in a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// The peer.
    pub peer: PeerId,
    /// What people call it.
    pub name: String,
    /// Whether it holds no key.
    pub is_volunteer: bool,
    /// Its results that were used.
    pub tasks: u64,
}

/// One job in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobDetails {
    /// How it stands.
    pub summary: JobSummary,
    /// What it was to do.
    pub spec: Arc<Spec>,
    /// Its result, if it is done.
    pub output: Option<Payload>,
    /// What went wrong, if it failed, with the name of the peer where it did.
    pub failure: Option<(crate::Failure, String)>,
}
