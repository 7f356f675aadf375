//! Puts a node on each machine of a list, by sending this very binary there and having it do the rest.

mod bundle;
mod host;
mod shell;

use serde::{Deserialize, Serialize};

pub use self::bundle::Bundle;
pub use self::host::Host;
pub use self::shell::Shell;

/// What a machine is asked to do.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Step {
    /// Start a node, unless one runs
    Start,
    /// Put a node of this bundle in the place of any other
    Replace,
    /// Tell which machines its cluster lacks
    Survey,
    /// End the node
    Stop,
}

/// What came of a step.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Started,
    /// A node of this bundle was running.
    Unchanged,
    /// A node of another bundle is running.
    Outdated,
    Upgraded,
    Stopped,
    /// There was no node to stop.
    Absent,
    /// Entries of the peers file, each with why it is not in the cluster.
    Lacking(Vec<(String, String)>),
}
