//! The requests that the command line, the screen and the HTTP API make of a cluster.
//!
//! Any request may be repeated without harm, so a client that loses its node simply asks another.

mod jobs;
mod sessions;
mod status;
mod trust;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::jobs::{
    AttemptState, JobDetails, JobSummary, Patch, Phase, RowAttempt, Share, Sketch, Waiting,
};
pub use self::sessions::{
    CallNumber, Cursor, Event, Events, NewCall, SessionChanges, SessionRequest, Withdrawal,
};
pub use self::status::{Absence, Absent, Link, Listed, PeerStatus, Role, Status};
pub use self::trust::{Exclusion, Rated, RequirementsChange, RulingChange, Score, Shortfall, Site};
use crate::limits::{COLLECTIONS, INVITATIONS, JOB_RECORD_BYTES, RUNNING_JOBS, TOKENS, VERSIONS};
use crate::{
    BlobId, CallKind, CallRecord, Category, Collection, JobId, Limits, Member, Path, Payload,
    PeerId, PeerRequirements, Prototype, Resources, Rights, SchedulingOptions, Spec, Timeline,
    Token, TokenHash, Upload, Version,
};

/// On whose authority a request is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    /// A holder of the cluster key, which every link has proved.
    Key,
    /// The holder of a token, whose hash a node passes on.
    Token(TokenHash),
}

/// What a client wants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Answered by [`Response::Status`].
    Status,
    /// Starts a job. It is acknowledged once it is on two disks, if there are two: by
    /// [`Response::Job`] if it has ended by then.
    Submit(Ticket, Arc<Spec>),
    /// Starts a job that inherits an ended job's specification and accepted results, with these
    /// changes if any are given.
    Retry(Ticket, JobId, Option<Box<RetryChanges>>),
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
    /// Answered by [`Response::Timeline`]: the stretch of a job's timeline after this one.
    Timeline(JobId, Option<Duration>),
    /// Keeps a prototype as the latest version of a name that is free or the caller's.
    Register {
        /// What to call the prototype.
        name: String,
        /// The code to keep.
        prototype: Prototype,
        /// The token that the name is to belong to, whoever has it now. This takes the key.
        owner: Option<String>,
    },
    /// Answered by [`Response::Versions`].
    Versions,
    /// Presses `m` on the node of this name. Answered by [`Response::Chosen`].
    MakeMaster(String),
    /// Changes what [`Status::link`] offers to volunteers.
    ChangeLink(LinkChange),
    /// Answered by [`Response::Ratings`]: a page of the peers whose ids come after this one.
    Ratings(Option<PeerId>),
    /// Rules on the peers that have these names or ids: on all of them, or on none.
    Rule(Vec<String>, RulingChange),
    /// Answered by [`Response::PeerRequirements`].
    PeerRequirements,
    /// Changes what is asked of every peer.
    ChangeRequirements(RequirementsChange),
    /// Answered by [`Response::Jobs`]: a page of the jobs, the newest first, after skipping some.
    Newest {
        /// How many jobs to skip.
        skip: u64,
        /// The most jobs that are wanted.
        limit: u64,
    },
    /// Answered by [`Response::Sketch`].
    Sketch(JobId),
    /// Answered by [`Response::Sites`].
    Sites,
    /// Answered by [`Response::Tokens`] with the caller's own token.
    Identify,
    /// Answered by [`Response::Tokens`] with all tokens that are not revoked.
    Tokens,
    /// Makes a token.
    Issue(Token),
    /// Revokes the tokens of this name.
    Revoke(String),
    /// Exchanges the caller's login for a session of this hash.
    Redeem(TokenHash),
    /// Keeps a blob for its user. It is acknowledged once it is on two nodes, if there are two.
    Keep(Upload),
    /// Answered by [`Response::Blobs`]: which of these blobs the caller may read.
    Readable(Vec<BlobId>),
    /// Answered once the node that was asked holds this blob.
    Fetch(BlobId),
    /// Answered by [`Response::Blobs`]: which of these blobs no online node has. The node that was
    /// asked discards no new blob until this client leaves, however long its uploads take.
    Missing(Vec<BlobId>),
    /// Makes this collection the next version of its name, unless it holds what the last does. With
    /// no contents, it deletes.
    Collect(Box<Collection>),
    /// Answered by [`Response::Collections`] with the collection of this name.
    Collection(Category, String),
    /// Answered by [`Response::Collections`] with all of this category that are not deleted.
    Collections(Category),
    /// Sends these chunks of data wherever the policy of this name will want them.
    Place(String, Vec<BlobId>),
    /// Changes the node of this name, or else the one that was asked. Answered by [`Response::Chosen`].
    Resize(Option<String>, Size),
    /// Ends every node.
    Stop,
    /// Makes an invitation of this name, unless one stands.
    Invite(String),
    /// Revokes the invitation of this name.
    RevokeInvitation(String),
    /// Answered by [`Response::Invitations`].
    Invitations,
    /// Answered by [`Response::Outputs`]: a page of a job's parts, or of an unfinished job's outputs,
    /// after this vertex.
    Outputs(JobId, Option<Path>),
    /// Answered by [`Response::Holders`].
    Holders(Vec<BlobId>),
    /// Answered by [`Response::Attempts`].
    Attempts(JobId),
    /// Acts on a job that [is a session](Spec::is_session).
    Session(JobId, SessionRequest),
    /// Answered by [`Response::Slots`]: how many programs of this size the online nodes run at once.
    Slots(Resources),
    /// Answered by [`Response::Gateways`].
    Gateways,
}

/// What an owner can ask of a running node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Size {
    /// The node gives its tasks back, and takes no more.
    Paused,
    /// The node has the threads that it had before.
    Resumed,
    /// The node has this many threads.
    Threads(u16),
    /// The node lets its running tasks end, and takes no more.
    Draining,
}

/// What a retry may change of its job. Each replaces the field of the same name in the [`Spec`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "`Spec` describes the fields")]
pub struct RetryChanges {
    pub limits: Limits,
    pub scheduling: SchedulingOptions,
    pub resources: Resources,
    pub retries: u8,
    pub input: Option<Payload>,
    /// The places of the root's children that a new `input` changes. The others are inherited.
    pub mended: Vec<u32>,
}

impl RetryChanges {
    /// The specification of the job that retries one of `old`.
    pub fn apply(self, old: &Spec) -> Spec {
        let Self { limits, scheduling, resources, retries, input, .. } = self;
        let input = input.unwrap_or_else(|| old.input.clone());
        Spec { limits, scheduling, resources, retries, input, ..old.clone() }
    }
}

/// What a client chooses for a new job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The job's id, drawn at random.
    pub id: JobId,
    /// When the job is submitted, in milliseconds since 1970.
    pub submitted_ms: u64,
}

/// Changes to the [`LinkSettings`](crate::LinkSettings). What is not given stays.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkChange {
    /// Whether to make a new plain link, and disconnect those who came by the old one.
    pub rotate: bool,
    /// Whom the page says that it computes for.
    pub host: Option<String>,
    /// How many cores a browser uses by default, where 0 stands for all but one.
    pub cores: Option<u16>,
    /// The share of the time that a browser's cores work by default.
    pub cpu_percent: Option<u8>,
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
    /// The node that was told to take over, or to change its size.
    Chosen(PeerId),
    /// One job in full.
    Job(Box<JobDetails>),
    /// Jobs in the order of their ids. An empty page is the last.
    Jobs(Vec<JobSummary>),
    /// Rows in the tree's order, each with its peer's name. An empty page is the last.
    History(Vec<(CallRecord, String)>),
    /// A stretch of a timeline, with the name of each peer in it. There is none after the last.
    Timeline(Option<(Timeline, Vec<String>)>),
    /// The prototypes that are kept by name.
    Versions(Vec<Version>),
    /// Peers in the order of their ids. An empty page is the last.
    Ratings(Vec<Rated>),
    /// What is asked of every peer, with the built-in reference task first.
    PeerRequirements(PeerRequirements),
    /// What is under way in a job's tree. It is blank unless the job is running.
    Sketch(Sketch),
    /// The sites that have given the most work.
    Sites(Vec<Site>),
    /// Tokens, in no order.
    Tokens(Vec<Token>),
    /// Blobs, in no order.
    Blobs(Vec<BlobId>),
    /// Datasets or experiments, by name.
    Collections(Vec<Collection>),
    /// The name and the token of each invitation that is not revoked, by name.
    Invitations(Vec<(String, String)>),
    /// The outputs of finished subtrees, in the tree's order. An empty page is the last.
    Outputs(Vec<(Path, Payload)>),
    /// For each blob that was asked about, the addresses of some nodes that have it, unless none does.
    Holders(Vec<Option<Vec<SocketAddr>>>),
    /// The attempts at a job's unfinished rows, as many as fit a batch.
    Attempts(Vec<RowAttempt>),
    /// What has happened in a session.
    Events(Events),
    /// What has come of each call that was to be withdrawn.
    Withdrawals(Vec<Withdrawal>),
    /// A number of tasks that can run at once.
    Slots(u64),
    /// The online nodes that take volunteers.
    Gateways(Vec<Member>),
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
    /// No known peer has the name.
    #[error("no peer is called \"{0}\"; `taskgrove trust list` shows the names")]
    NoSuchPeer(String),
    /// Several known peers have the name.
    #[error("several peers are called \"{0}\"; give an id from `taskgrove trust list`")]
    AmbiguousPeer(String),
    /// The request contradicts itself.
    #[error("{0}")]
    Invalid(String),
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
    /// The caller's token was never made, or is over.
    #[error("the token is unknown, revoked or expired; `taskgrove token create` makes one")]
    UnknownToken,
    /// The caller's token has too few rights.
    #[error("this needs a token with the role {0}")]
    NeedsRights(Rights),
    /// No token may make the request.
    #[error("this needs the cluster key")]
    NeedsKey,
    /// The job is not the caller's.
    #[error("job {0} belongs to another user")]
    NotYours(JobId),
    /// The caller has as many running jobs as its token allows.
    #[error("this token may run {0} at once; wait for a job to end")]
    AtCap(u32),
    /// The ticket is that of a different job.
    #[error("this Idempotency-Key was used for another job, or for one that is deleted")]
    TicketUsed,
    /// The blob does not exist, or the caller may not know that it does.
    #[error("none of your uploads or jobs has blob {0:.12}")]
    NoSuchBlob(BlobId),
    /// No token has the name.
    #[error("no token is called \"{0}\"; `taskgrove token list` shows the names")]
    NoSuchToken(String),
    /// A token has the name already.
    #[error("a token is called \"{0}\" already; revoke it, or choose another name")]
    NameTaken(String),
    /// Too many tokens are in use.
    #[error("the cluster has {TOKENS} tokens already; revoke some")]
    TooManyTokens,
    /// Nothing is kept under the name.
    #[error("there is no {0} {1:?}; `taskgrove {0} list` shows them")]
    NoSuchCollection(Category, String),
    /// Too many names have been used for datasets and experiments.
    #[error("datasets and experiments have had {COLLECTIONS} names already; use one again")]
    TooManyCollections,
    /// The job runs programs, and no online node does.
    #[error("no online node runs programs; start one with `taskgrove node --allow-programs`")]
    NoProgramNode,
    /// The change may not survive a restart.
    #[error("{node} {fault}")]
    NotSaved {
        /// The node's name.
        node: String,
        /// What the node cannot write, and why.
        fault: String,
    },
    /// No invitation has had the name.
    #[error("no invitation is called {0:?}; `taskgrove link --invitations` shows the names")]
    NoSuchInvitation(String),
    /// Too many names have been used for invitations.
    #[error("invitations have had {INVITATIONS} names already; use one again")]
    TooManyInvitations,
    /// Someone else has registered a prototype under the name.
    #[error("the name {name:?} belongs to {owner}; register yours under another name")]
    NotYourName {
        /// The prototype's name.
        name: String,
        /// Whom the name belongs to, in words.
        owner: String,
    },
    /// The job is no running session.
    #[error("job {0} was cancelled, by someone or because its client was silent for too long")]
    SessionEnded(JobId),
}
