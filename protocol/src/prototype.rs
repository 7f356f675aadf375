//! The code of a kind of job, and what one call of it may use.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::BlobId;
use crate::limits::{DEFAULT_LOG_BYTES, DEFAULT_MEMORY_BYTES, DEFAULT_OUTPUT_BYTES, NAME_BYTES};

/// A WebAssembly module with `divide`, `compute` and `merge`. It is named by hash, so a job gives
/// the same bits whichever releases its peers run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Prototype {
    /// The hash of the WebAssembly module.
    pub module: BlobId,
    /// What the module is to run, if it is an interpreter.
    pub script: Option<Arc<Script>>,
}

/// A file for an interpreter.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Script {
    /// What error messages call the script.
    pub file: String,
    /// The script's text, in UTF-8.
    pub source: BlobId,
}

impl Prototype {
    /// The hash of what the prototype's author made.
    pub fn hash(&self) -> BlobId {
        self.script.as_ref().map_or(self.module, |script| script.source)
    }

    /// The blobs that the prototype cannot run without.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> + use<> {
        std::iter::once(self.module).chain(self.script.as_ref().map(|script| script.source))
    }

    /// Whether the prototype is small enough to go with every task.
    pub fn is_within_limits(&self) -> bool {
        self.script.as_ref().is_none_or(|script| script.file.len() <= NAME_BYTES)
    }
}

impl From<BlobId> for Prototype {
    fn from(module: BlobId) -> Self {
        Self { module, script: None }
    }
}

/// A prototype that the cluster keeps under a name. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    /// What people call the prototype.
    pub name: String,
    /// Counts the versions of the name. The name alone means the version with the greatest number.
    pub number: u64,
    /// This version's code.
    pub prototype: Prototype,
    /// The token that the prototype's name belongs to. Without one it belongs to the key's holders.
    #[serde(default)]
    pub owner: Option<String>,
}

/// What one call may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The call's memory.
    pub memory_bytes: u64,
    /// The call's time, not counting a throttled peer's rests.
    pub time: Duration,
    /// The call's reply and the blobs that it writes, together.
    pub output_bytes: u64,
    /// The call's log. The rest is dropped.
    pub log_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: DEFAULT_MEMORY_BYTES,
            time: Duration::MAX,
            output_bytes: DEFAULT_OUTPUT_BYTES,
            log_bytes: DEFAULT_LOG_BYTES,
        }
    }
}

impl Limits {
    /// These limits, held to a peer's own.
    pub fn within(self, caps: Self) -> Self {
        Self {
            memory_bytes: self.memory_bytes.min(caps.memory_bytes),
            time: self.time.min(caps.time),
            output_bytes: self.output_bytes.min(caps.output_bytes),
            log_bytes: self.log_bytes.min(caps.log_bytes),
        }
    }
}
