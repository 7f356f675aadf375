//! Sweeps of ordinary programs: what a command asks of a node, and what comes back.

mod bundle;
mod command;
mod range;
mod vary;

use serde::{Deserialize, Serialize};
use taskgrove_sdk::{Blob, File};

pub use self::bundle::{pack, unpack};
pub use self::command::Template;
pub use self::vary::Vary;

/// What is the same for every row.
#[derive(Serialize, Deserialize)]
pub struct Common {
    /// What the scratch folder holds.
    pub data: Vec<File>,
    /// Patterns of the files to bring back from it.
    pub collect: Vec<String>,
}

/// What each row adds to that.
#[derive(Serialize, Deserialize)]
pub struct Run {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What the folder holds for this row only.
    pub files: Vec<File>,
}

/// What came of a [`Run`].
#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    pub peer: String,
    /// Holds the files that were collected, and what was printed if that is not here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Blob>,
}
