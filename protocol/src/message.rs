//! What travels on a link once both ends have introduced themselves.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::api::{Answer, Caller, Request, Size};
use crate::volunteer::Relayed;
use crate::{FromMaster, FromWorker, PeerId, Record, RequestId};

/// One frame on a link. Frames arrive in order, or the link is lost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// The heartbeat, sent also whenever the sender's election state changes.
    Heartbeat(Heartbeat),
    /// From one master to another: step down.
    Yield {
        /// The presses of `m` that the sender took into account. A later one still counts.
        presses: u64,
    },
    /// From one master to another: I step down.
    Concede {
        /// The term that the winner must pass.
        term: u64,
    },
    /// Do what pressing `m` does.
    TakeOver,
    /// Compute with more threads, or with fewer.
    Resize(Size),
    /// End this node, and tell the others.
    Stop,
    /// Records to merge.
    Copy(Vec<Record>),
    /// The last `Copy` arrived, so the next may follow.
    Copied,
    /// Answer with `Saved` once all the records so far are on your disk.
    Save(Revision),
    /// The answer to `Save`.
    Saved(Revision),
    /// A client's request, or one passed on to the master.
    Ask(RequestId, Caller, Request),
    /// The answer to `Ask`.
    Answer(RequestId, Answer),
    /// The worker's side of the conversation about tasks.
    Worker(FromWorker),
    /// The master's side of the conversation about tasks.
    Master(FromMaster),
    /// Either side of the conversation about tasks, for a volunteer that has joined through the
    /// sender or the receiver.
    Relay(PeerId, Relayed),
}

/// A point in the sequence of changes to one node's records. Only that node can read it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision(pub u64);

/// What a node tells each neighbour about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Who the sender takes to be master.
    pub election_state: ElectionState,
    /// The share of the sender's machine that other programs use.
    pub load_percent: u8,
    /// Why the sender cannot write to its disk, if it cannot.
    pub disk_fault: Option<String>,
    /// A hash of all the sender's job records. Nodes with the same hash need not exchange them.
    pub digest: u128,
}

/// Who a node takes to be master.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ElectionState {
    /// The node hears no master.
    Seeking,
    /// The node hears a master, on a link of its own.
    Following {
        /// The master's id.
        master: PeerId,
        /// Where the node reaches the master.
        address: SocketAddr,
    },
    /// The node is master.
    Leading(MasterClaim),
}

/// A master's claim.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MasterClaim {
    /// The master's term.
    pub term: u64,
    /// The number of the press of `m` that chose the master, or 0 if it was elected.
    pub press: u64,
    /// How many presses of `m` the master knows of.
    pub presses: u64,
    /// How many other nodes work for the master.
    pub workers: u32,
    /// The master's standbys, in the order in which they would take over.
    pub standbys: Vec<PeerId>,
}
