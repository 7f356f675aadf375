//! What a server allows its visitors.

use std::time::Duration;

use taskgrove_protocol::limits;

/// What a [`Server`](crate::Server) allows. A stranger is a visit that is not yet trusted.
#[derive(Debug, Clone)]
pub struct Limits {
    /// Connections in all.
    pub visits: usize,
    /// Connections from one IP address.
    pub visits_per_address: usize,
    /// Strangers in all.
    pub strangers: usize,
    /// Strangers from one IP address.
    pub strangers_per_address: usize,
    /// How long one may remain a stranger.
    pub stranger_time: Duration,
    /// What a stranger may send in a second, packet headers included.
    pub stranger_bytes_per_second: usize,
    /// The same for a trusted visit.
    pub bytes_per_second: usize,
    /// One incoming message.
    pub message_bytes: usize,
    /// How long a visit may send nothing at all.
    pub silence: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            visits: limits::VISITS,
            visits_per_address: limits::VISITS_PER_ADDRESS,
            strangers: limits::STRANGERS,
            strangers_per_address: limits::STRANGERS_PER_ADDRESS,
            stranger_time: Duration::from_secs(limits::STRANGER_SECONDS),
            stranger_bytes_per_second: limits::STRANGER_BYTES_PER_SECOND,
            bytes_per_second: limits::VISIT_BYTES_PER_SECOND,
            message_bytes: limits::CHANNEL_MESSAGE_BYTES,
            silence: Duration::from_secs(limits::VISIT_SILENCE_SECONDS),
        }
    }
}
