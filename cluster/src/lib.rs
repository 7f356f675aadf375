//! Every decision of a Taskgrove cluster, and no I/O.
//!
//! A [`Node`] is handed the time and one [`Input`] after another, and is polled for [`Output`]s.
//! It has no socket, clock, thread or disk, and it knows no prototype, so a real process and the
//! simulator run the same code.

mod call_tracker;
mod fused;
mod host;
mod invocation;
mod io;
mod ledger;
mod master;
mod node;
mod policy;
mod time;
pub mod volunteer;
mod worker;

pub use call_tracker::CallTracker;
pub use fused::run_calls;
pub use host::{invitation_token, join_token};
pub use invocation::{CallHost, Invocation};
pub use io::{
    Config, Input, LinkId, LocalStatus, Output, Remote, VolunteerAction, VolunteerEvent,
    VolunteerLinkId, Write,
};
pub use node::{Node, Scheduler, SchedulerOutput};
pub use policy::policy_names;
pub use time::{HEARTBEAT, Instant, SILENCE};
pub use worker::Worker;
