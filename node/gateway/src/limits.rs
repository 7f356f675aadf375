//! What a server allows its clients.

use std::time::Duration;

use taskgrove_protocol::limits;

/// What a [`Server`](crate::Server) allows. A connection is unproven until it has shown a token.
#[derive(Debug, Clone)]
pub struct Limits {
    /// Connections in all.
    pub connections: usize,
    /// Connections from one IP address.
    pub connections_per_address: usize,
    /// Unproven connections in all.
    pub unproven: usize,
    /// Unproven connections from one IP address.
    pub unproven_per_address: usize,
    /// How long a connection may remain unproven.
    pub unproven_time: Duration,
    /// What an unproven connection may send in a second, packet headers included.
    pub unproven_bytes_per_second: usize,
    /// What a trusted connection may send in a second, packet headers included.
    pub bytes_per_second: usize,
    /// The longest incoming message.
    pub message_bytes: usize,
    /// How long a connection may send nothing at all.
    pub silence: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: limits::GATEWAY_CONNECTIONS,
            connections_per_address: limits::CONNECTIONS_PER_ADDRESS,
            unproven: limits::UNPROVEN_CONNECTIONS,
            unproven_per_address: limits::UNPROVEN_PER_ADDRESS,
            unproven_time: Duration::from_secs(limits::UNPROVEN_SECONDS),
            unproven_bytes_per_second: limits::UNPROVEN_BYTES_PER_SECOND,
            bytes_per_second: limits::CONNECTION_BYTES_PER_SECOND,
            message_bytes: limits::CHANNEL_MESSAGE_BYTES,
            silence: Duration::from_secs(limits::CONNECTION_SILENCE_SECONDS),
        }
    }
}
