//! WebRTC data channels with no signalling server.
//!
//! A connection is one reliable, ordered data channel, negotiated in advance as stream 0. Whoever
//! knows a node's gateway can write the node's half of the session description, so nothing is
//! exchanged beforehand. The client authenticates the node by its certificate's fingerprint.

mod backlog;
mod certificate;
mod channel;
mod client;
mod connection;
mod driver;
mod endpoint;
mod session;
pub(crate) mod socket;
mod stun;

pub use certificate::{Certificate, CertificateError};
pub use client::WebRtcClient;
pub(crate) use driver::ServerDriver;
pub(crate) use endpoint::Endpoint;
