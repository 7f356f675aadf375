//! What goes into a [`Node`](crate::Node), and what comes out.

use std::net::SocketAddr;

use bytes::Bytes;
use taskgrove_protocol::api::{Absence, Absent, Listed, Role, Size};
use taskgrove_protocol::{
    AttemptId, BlobId, Exposure, Gateway, Key, Message, Note, PeerId, Printed, Profile, Record,
    Reference, Report, Task,
};

/// What a node starts from.
#[derive(Debug, Clone)]
pub struct Config {
    /// The node's identity.
    pub id: PeerId,
    /// What people call the node.
    pub name: String,
    /// How many tasks the peer computes at once.
    pub threads: u16,
    /// What the node's machine is.
    pub profile: Profile,
    /// The built-in reference task. A node that no peer can join needs none.
    pub reference: Option<Reference>,
    /// Where the node listens, if that is a single address.
    pub address: Option<SocketAddr>,
    /// The entries of the node's peers file.
    pub listed: Vec<Listed>,
    /// Whether to press `m` once the node has found the cluster.
    pub take_over: bool,
    /// The records that the node's store held.
    pub records: Vec<Record>,
    /// The blobs that the node's store held.
    pub blobs: Vec<BlobId>,
    /// The blobs that are never discarded: the built-in prototypes.
    pub pinned: Vec<BlobId>,
    /// Where the node takes volunteers, if it does.
    pub gateway: Option<Gateway>,
    /// The TCP port of the node's join page, if it serves one.
    pub page_port: Option<u16>,
    /// Where the world finds the node's HTTP port, if its operator has said.
    pub public_url: Option<String>,
    /// How the node's API takes tokens.
    pub exposure: Exposure,
    /// Whether the node runs ordinary programs.
    pub allows_programs: bool,
    /// Join tokens are derived from this, which is the same on every node.
    pub join_secret: [u8; 32],
    /// The source of all the node's randomness.
    pub seed: u64,
}

impl Config {
    /// A node with no store, no address and no peers, which takes no volunteers.
    pub fn alone(id: PeerId, profile: Profile) -> Self {
        Self {
            id,
            name: String::new(),
            threads: 0,
            profile,
            reference: None,
            address: None,
            listed: Vec::new(),
            take_over: false,
            records: Vec::new(),
            blobs: Vec::new(),
            pinned: Vec::new(),
            gateway: None,
            page_port: None,
            public_url: None,
            exposure: Exposure::default(),
            allows_programs: false,
            join_secret: [0; 32],
            seed: 0,
        }
    }
}

/// One connection. The driver numbers them from 1, and never uses a number twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

impl LinkId {
    /// A node's link to itself, by which a master's own worker is like any other.
    pub(crate) const HERE: Self = Self(0);
}

/// Who is at the other end of a link. Either kind has proved the cluster key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remote {
    /// A member of the cluster.
    Node {
        /// The node's identity.
        id: PeerId,
        /// The address that was dialled, or else where it can be.
        address: SocketAddr,
        /// Where the other node sees this one.
        sees_us_at: SocketAddr,
    },
    /// Someone with requests.
    Client,
}

/// One connection to the gateway. The driver never uses a number twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VolunteerLinkId(pub u64);

/// Something that happened on a connection to the gateway.
#[derive(Debug)]
pub enum VolunteerEvent {
    /// The connection is open, to someone at this address.
    Opened(SocketAddr),
    /// Bytes arrived.
    Data(Bytes),
    /// The connection is lost.
    Closed,
}

/// Something to do on a connection to the gateway.
#[derive(Debug)]
pub enum VolunteerAction {
    /// Send these bytes, with no others in between.
    Send(Bytes),
    /// Read the chunk at this offset of a blob, and send it as a frame, or else a denial.
    SendChunk(BlobId, u64),
    /// Count the connection no longer among those that have not shown a token.
    Trust,
    /// Deliver what was sent, and close the connection.
    Close,
}

/// Something that happened.
#[derive(Debug)]
pub enum Input {
    /// A link is open.
    Connected(LinkId, Remote),
    /// A frame arrived.
    Received(LinkId, Message),
    /// A link is lost.
    Disconnected(LinkId),
    /// A volunteer's connection has news.
    Volunteer(VolunteerLinkId, VolunteerEvent),
    /// An [`Output::Dial`] ended: with whoever answered, who may be this very node, or with none.
    Dialled(SocketAddr, Result<PeerId, Absence>),
    /// A host name of the peers file was looked up.
    Resolved(Listed),
    /// A task of an [`Output::Run`] ended.
    Ran(Report),
    /// A task read a blob that is not here, and is to run again once all its blobs are.
    Starved(Box<Task>),
    /// These attempts of the last [`Output::Recall`] had not started, and never will. They are listed
    /// as they were to run.
    Recalled(Vec<AttemptId>),
    /// A running task has news.
    Noted(Note),
    /// A running call of a session has printed something.
    Printed(AttemptId, Printed),
    /// The last [`Output::Write`] is on disk.
    Written,
    /// The last [`Output::Write`] failed, and the driver keeps trying.
    WriteFailed(String),
    /// A blob is on this node's disk, whether it was fetched, uploaded or made here.
    BlobStored(BlobId),
    /// A blob has turned out to be damaged or gone.
    BlobLost(BlobId),
    /// An [`Output::Fetch`] or an [`Output::Store`] failed.
    FetchFailed(BlobId),
    /// The share of this machine that other programs use, in percent.
    Load(u8),
    /// Someone pressed `m`.
    TakeOver,
    /// The node's owner has paused, resumed or resized it.
    Resize(Size),
    /// Whether the disk has too little room for more blobs.
    DiskFull(bool),
    /// Whether the machine's owner is using it, on a node that is to yield then.
    InUse(bool),
    /// The node is to take no more tasks, and to end once those that it has are safely done.
    Drain,
    /// The node is to give its tasks back and end.
    Quit,
}

/// Something to do.
#[derive(Debug)]
pub enum Output {
    /// Send a frame.
    Send(LinkId, Message),
    /// Close a link. No [`Input::Disconnected`] is needed.
    Close(LinkId),
    /// Connect to an address, and tell the outcome by [`Input::Dialled`].
    Dial(SocketAddr),
    /// Run these tasks in order: `compute` on the configured threads or else on one, and the other calls
    /// beside them.
    Run(Vec<Task>),
    /// Stop these attempts, started or not. No [`Input::Ran`] is needed.
    Abort(Vec<AttemptId>),
    /// Hand back those of these attempts that have not started. [`Input::Recalled`] must follow before
    /// the core next advances.
    Recall(Vec<AttemptId>),
    /// Run `compute` on this many threads from now on, or else on one.
    Resize(u16),
    /// Change the store, all or nothing. One write is under way at a time.
    Write(Write),
    /// Get a blob from the first of these addresses that has it.
    Fetch(BlobId, Vec<SocketAddr>),
    /// Store a blob that a volunteer has made.
    Store(BlobId, Bytes),
    /// Act on a volunteer's connection.
    Volunteer(VolunteerLinkId, VolunteerAction),
    /// Delete blobs.
    Discard(Vec<BlobId>),
    /// Deliver what was sent, and end.
    Exit,
}

/// One transaction on the store, which maps each key to its record.
#[derive(Debug, Default)]
pub struct Write {
    /// Records to insert or replace.
    pub put: Vec<Record>,
    /// Keys to remove, which comes first.
    pub remove: Vec<Key>,
}

/// What a node knows of itself without asking its master.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalStatus {
    /// The node's role, unless it hears no master.
    pub role: Option<Role>,
    /// Whom the node takes to be master.
    pub master: Option<PeerId>,
    /// The latest term that the node knows of.
    pub term: u64,
    /// The listed addresses that the node has tried in vain.
    pub absent: Vec<Absent>,
    /// How many tasks the node has yet to finish, or to hand over safely.
    pub unfinished: usize,
    /// Where volunteers can join, this node first.
    pub gateways: Vec<Gateway>,
}
