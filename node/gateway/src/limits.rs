//! What a server allows its visitors.

use std::time::Duration;

use taskgrove_protocol::limits;

/// What a [`Server`](crate::Server) allows. A visit is unproven until it has shown a token.
#[derive(Debug, Clone)]
pub struct Limits {
    /// Connections in all.
    pub visits: usize,
    /// Connections from one IP address.
    pub visits_per_address: usize,
    /// Unproven visits in all.
    pub unproven: usize,
    /// Unproven visits from one IP address.
    pub unproven_per_address: usize,
    /// How long one may remain unproven.
    pub unproven_time: Duration,
    /// What an unproven visit may send in a second, packet headers included.
    pub unproven_bytes_per_second: usize,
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
            unproven: limits::UNPROVEN_VISITS,
            unproven_per_address: limits::UNPROVEN_PER_ADDRESS,
            unproven_time: Duration::from_secs(limits::UNPROVEN_SECONDS),
            unproven_bytes_per_second: limits::UNPROVEN_BYTES_PER_SECOND,
            bytes_per_second: limits::VISIT_BYTES_PER_SECOND,
            message_bytes: limits::CHANNEL_MESSAGE_BYTES,
            silence: Duration::from_secs(limits::VISIT_SILENCE_SECONDS),
        }
    }
}
