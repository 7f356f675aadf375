//! The records of who may use the HTTP API, and of what they have brought.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::BlobId;

/// All that a cluster keeps of a token's secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    /// A secret is random and long, so a fast hash is enough.
    pub fn of(secret: &str) -> Self {
        Self(blake3::derive_key("taskgrove api token", secret.as_bytes()))
    }
}

/// What the holder of a secret may do. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token {
    /// Whether the token is revoked. This field comes first, so that no copy can undo a revocation.
    pub is_revoked: bool,
    /// The hash of the token's secret.
    pub hash: TokenHash,
    /// The token's user. Jobs belong to the name, and so pass to a later token of that name.
    pub name: String,
    /// What the token may do.
    pub rights: Rights,
    /// How many of the token's jobs may run at once.
    pub most_jobs: u32,
    /// How long the token lasts.
    pub life: TokenLifetime,
    /// When the token was made, in milliseconds since 1970 on its maker's clock. This only orders
    /// listings and tombstones, and a revocation raises it above those of the earlier ones.
    pub created_ms: u64,
}

impl Token {
    /// The name of every login and session.
    pub const DASHBOARD: &str = "dashboard";
}

/// What a token may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rights {
    /// To submit jobs, and read, cancel and delete one's own.
    Submit,
    /// To register prototypes.
    Register,
    /// To manage every job, peer and token.
    Admin,
    /// To run programs and Python functions outside the sandbox, and to keep datasets.
    Programs,
}

impl Rights {
    /// Whether a token with these rights has those that are `needed`. An admin runs no programs,
    /// since a program can read the cluster key.
    pub fn include(self, needed: Self) -> bool {
        match needed {
            Self::Submit | Self::Register => self >= needed,
            Self::Admin | Self::Programs => self == needed,
        }
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Submit => "submit",
            Self::Register => "register",
            Self::Admin => "admin",
            Self::Programs => "programs",
        })
    }
}

/// How long a token lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TokenLifetime {
    /// The token lasts until it is revoked.
    Lasting,
    /// The token lasts for minutes, and is good for nothing but one exchange for a session.
    Login,
    /// The token lasts for hours.
    Session,
}

/// A blob that a user has brought, and may therefore read and name. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Upload {
    /// When the blob came, in milliseconds since 1970. This only decides which of a user's uploads
    /// are forgotten first.
    pub uploaded_ms: u64,
    /// The name of the user's token.
    pub owner: String,
    /// The blob that was uploaded.
    pub blob: BlobId,
    /// The blob's length.
    pub bytes: u64,
}

/// How a node takes tokens from other machines.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Exposure {
    /// The node takes tokens only from its own machine.
    #[default]
    Loopback,
    /// The node takes tokens over HTTPS.
    Tls,
    /// The node takes tokens over plain HTTP.
    Plain,
}
