//! The JSON that commands print and the HTTP API serves. Scripts rely on every key.

mod cluster;
mod jobs;

pub use self::cluster::{Absent, Peer, Prototype, Role, Token};
pub use self::jobs::{Answer, Failure, Job, Log, Share, inline, shares};
