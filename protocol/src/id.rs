//! The names of things.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A peer's ed25519 public key. Peers are told apart by this, never by address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PeerId(pub [u8; 32]);

/// The order of the bytes. Nearly every comparison ends at the first four, with no call of `memcmp`.
impl Ord for PeerId {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let head = |&Self([a, b, c, d, ..])| u32::from_be_bytes([a, b, c, d]);
        match head(self).cmp(&head(other)) {
            Ordering::Equal if self != other => self.0.cmp(&other.0),
            order => order,
        }
    }
}

impl PartialOrd for PeerId {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PeerId {
    /// Reads an id that is written in full.
    pub fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    /// Whether `text` is this id, as it is displayed or in full.
    pub fn is_spelt(&self, text: &str) -> bool {
        text == self.to_string() || text == hex::encode(self.0)
    }
}

impl fmt::Display for PeerId {
    /// Shows enough to tell a lab's peers apart.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(&self.0[..4]))
    }
}

impl fmt::Debug for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The length of a blob's name.
pub const NAME_DIGITS: usize = 64;

/// The BLAKE3 hash of a blob's bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobId(pub [u8; 32]);

impl BlobId {
    /// The name of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// What prototypes call the blob: its hash in hexadecimal digits.
    pub fn name(self) -> [u8; NAME_DIGITS] {
        let mut name = [0; NAME_DIGITS];
        name.copy_from_slice(blake3::Hash::from(self.0).to_hex().as_bytes());
        name
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.8}")
    }
}

/// A job's name. The client draws it at random, so submitting twice makes one job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl JobId {
    /// Stands in a reference task, which serves no job.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:016x}", self.0))
    }
}

/// One lease of one task to one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId(pub u64);

/// Pairs an answer with its request on one link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId(pub u64);
