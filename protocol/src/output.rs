//! How a client reads what a task has printed while it still runs.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{AttemptId, JobId, Path};

/// A stretch of what a running task has printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printed {
    /// Whether it is of the error output, and not of the standard output.
    pub is_error: bool,
    /// How many bytes that stream had before it.
    pub offset: u64,
    /// The bytes.
    pub bytes: Bytes,
}

/// Asks a node for more of a running row's two streams.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputRequest {
    /// The row's job.
    pub job: JobId,
    /// The row's place in the job's tree.
    pub path: Path,
    /// How many bytes the client has of the standard output, and of the error output.
    pub offsets: [u64; 2],
}

/// The answer to an [`OutputRequest`] for a row that the node is running.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrintedOutput {
    /// The attempt that has printed this. Another begins both streams afresh.
    pub attempt: AttemptId,
    /// The next bytes of each stream.
    pub streams: [Bytes; 2],
}
