//! The records of how volunteers join, and of who they are.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::{Invitation, PeerId};

/// Where a node takes volunteers.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gateway {
    /// The gateway's UDP sockets, the likeliest to be reached first.
    pub addresses: Vec<SocketAddr>,
    /// The SHA-256 hash of the gateway's certificate, in hexadecimal digits.
    pub fingerprint: String,
    /// The gateway's ICE password. It only keeps stray packets out, and is no secret.
    pub password: String,
    /// The URLs of the node's join page, each ending in `/`. A WebSocket is taken below any of them.
    #[serde(default)]
    pub pages: Vec<String>,
    /// The [public key](crate::noise) that the node proves on a WebSocket, in hexadecimal digits.
    #[serde(default)]
    pub key: String,
}

impl Gateway {
    /// Where below a join page the list of gateways is.
    pub const LIST_PATH: &str = "gateways.json";
    /// Where below a join page the WebSocket is.
    pub const WEBSOCKET_PATH: &str = "websocket";

    /// What the node has proved to hold, once a pipe of this kind is open.
    pub fn key_for(&self, transport: Transport) -> &str {
        match transport {
            Transport::WebRtc => &self.fingerprint,
            Transport::WebSocket => &self.key,
        }
    }
}

/// What carries a volunteer's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// A data channel, over UDP.
    WebRtc,
    /// A WebSocket to the HTTP port, with [Noise](crate::noise) inside.
    WebSocket,
}

/// What the operator has decided about the join page. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LinkSettings {
    /// The plain link's token is derived from this, and so changes when it does.
    pub generation: u64,
    /// Grows whenever the rest changes.
    pub version: u64,
    /// Whom the page says that it computes for. It may be empty.
    pub host: String,
    /// How many cores a volunteer uses until it chooses otherwise; without it, all but one.
    pub cores: Option<u16>,
    /// The share of the time that a volunteer's cores work, until it chooses otherwise.
    pub cpu_percent: u8,
}

impl Default for LinkSettings {
    fn default() -> Self {
        Self { generation: 0, version: 0, host: String::new(), cores: None, cpu_percent: 100 }
    }
}

/// A volunteer's name, kept for the jobs that it has a share in. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KnownVolunteer {
    /// The volunteer's identity.
    pub id: PeerId,
    /// Grows whenever the rest changes.
    pub version: u64,
    /// What the volunteer calls itself.
    pub name: String,
    /// The site whose widget the volunteer runs, by its own account, or nothing.
    #[serde(default)]
    pub site: String,
    /// The invitation that the volunteer last came by. It is admitted for as long as that stands.
    #[serde(default)]
    pub invitation: Option<Invitation>,
}
