//! Sessions: jobs whose tasks a client sends one by one, and whose results it takes as they come.
//!
//! Each task is a *call*, which the client numbers. No record holds a call's input, so the client
//! sends the unfinished ones again to each new master. It frees a call when it has no more use for it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Waiting;
use crate::{BlobId, Payload, Printed};

/// A call's number. It is also the call's place among the children of its job's root.
pub type CallNumber = u32;

/// What the client of a session wants. Any of these shows that the client is still there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum SessionRequest {
    /// Adds calls, and frees others. A master of another [epoch](Cursor::epoch) answers that it is
    /// busy, so no call goes to a master that the client does not listen to.
    Change(u64, SessionChanges),
    /// Keeps blobs under a number of their own, as if a call had made them. It is acknowledged
    /// once they are on two nodes, if there are two.
    Keep(CallNumber, Vec<BlobId>),
    /// Answered by [`Response::Events`](super::Response::Events) with what has happened after this
    /// point, or in a moment if nothing has.
    Listen(Cursor),
    /// Frees those of these calls that have not begun. The master of this epoch answers by
    /// [`Response::Withdrawals`](super::Response::Withdrawals).
    Withdraw(u64, Vec<CallNumber>),
    /// Frees every call, and ends the job as done.
    Close,
}

/// See [`SessionRequest::Change`].
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionChanges {
    /// The calls to run. One that the master knows already does not run again.
    pub calls: Vec<NewCall>,
    /// The blobs that the client still has a use for, which a new master may have no record of.
    pub kept: Vec<(CallNumber, Vec<BlobId>)>,
    /// The calls to forget, with their blobs. Those that are running are stopped.
    pub freed: Vec<Range<CallNumber>>,
}

/// One task of a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewCall {
    /// The call's number.
    pub number: CallNumber,
    /// Stands for the function that is called. A node that is unfit for one call is taken to be
    /// unfit for all of that function.
    pub function: u32,
    /// What the call's body is given.
    pub input: Payload,
}

/// A point in the events of a session.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Drawn by each master that takes the session up, and never 0.
    pub epoch: u64,
    /// How many events that master has had before this point.
    pub position: u64,
}

/// The answer to [`SessionRequest::Listen`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Events {
    /// The point after these events. If its epoch is new, so is the master.
    pub cursor: Cursor,
    /// What has happened, in order.
    pub events: Vec<Event>,
}

/// Something that the client of a session is to know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// These calls are running now. Quick calls end before they are ever named here.
    Running(Vec<CallNumber>),
    /// A running call has printed something.
    Printed(CallNumber, Printed),
    /// A call has this output.
    Ended(CallNumber, Payload),
    /// A call is tried elsewhere, since this node cannot run it.
    Unfit {
        /// The node's name.
        node: String,
        /// What the node lacks.
        reason: String,
    },
    /// None of the session's calls is running, though some could.
    Waiting(Waiting),
}

/// What has come of trying to withdraw a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Withdrawal {
    /// The call will never run.
    Withdrawn,
    /// The call has begun.
    Begun,
    /// A node has the call, and will soon either begin it or give it back. Ask again.
    Undecided,
}
