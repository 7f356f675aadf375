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
    /// It comes first, so that no copy can undo it.
    pub is_revoked: bool,
    /// Of its secret.
    pub hash: TokenHash,
    /// Its user. Jobs belong to the name, and so pass to a later token of that name.
    pub name: String,
    /// What it may do.
    pub rights: Rights,
    /// How many of its jobs may run at once.
    pub most_jobs: u32,
    /// How long it lasts.
    pub life: TokenLifetime,
    /// Milliseconds since 1970 on its maker's clock. It only orders listings and
    /// tombstones, and a revocation raises it above those of the earlier ones.
    pub created_ms: u64,
}

impl Token {
    /// The name of every login and session.
    pub const DASHBOARD: &str = "dashboard";
}

/// Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rights {
    /// To submit jobs, and read, cancel and delete one's own.
    Submit,
    /// To register prototypes.
    Register,
    /// To manage every job, peer and token.
    Admin,
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Submit => "submit",
            Self::Register => "register",
            Self::Admin => "admin",
        })
    }
}

/// How long a token lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TokenLifetime {
    /// Until it is revoked.
    Lasting,
    /// For minutes, and it is good for nothing but one exchange for a session.
    Login,
    /// For hours.
    Session,
}

/// A blob that a user has brought, and may therefore read and name. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Upload {
    /// Milliseconds since 1970. It only decides which of a user's uploads are forgotten first.
    pub uploaded_ms: u64,
    /// The name of the user's token.
    pub owner: String,
    /// The blob.
    pub blob: BlobId,
    /// Its length.
    pub bytes: u64,
}

/// How a node takes tokens from other machines.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Exposure {
    /// It does not.
    #[default]
    Loopback,
    /// Over HTTPS.
    Tls,
    /// Over plain HTTP.
    Plain,
}
