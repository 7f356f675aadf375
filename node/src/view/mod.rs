//! The JSON that commands print and the HTTP API serves. Scripts rely on every key.

mod cluster;
mod jobs;

pub use self::cluster::{Absent, Peer, Prototype, Role, Token};
pub use self::jobs::{Answer, Failure, Job, Log, Share, inline, shares};

pub fn timestamp(ms_since_1970: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(ms_since_1970.cast_signed()).unwrap_or_default()
}
