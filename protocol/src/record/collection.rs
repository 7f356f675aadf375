//! The record of blobs that a cluster keeps under a name.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Payload;

/// A dataset or a published experiment. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Collection {
    /// Whether this is a dataset or an experiment.
    pub category: Category,
    /// A dataset's name, or an experiment's id.
    pub name: String,
    /// Grows whenever the contents change or are deleted.
    pub version: u64,
    /// When the collection was stored, in milliseconds since 1970 on its client's clock. This is
    /// only shown.
    pub stored_ms: u64,
    /// One line that describes the collection to people.
    pub title: String,
    /// The size of a dataset's files, or of an experiment's result.
    pub bytes: u64,
    /// What the collection holds. A deleted one has none, and so has each in a listing.
    pub contents: Option<Payload>,
}

/// What a [`Collection`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Category {
    /// Files for jobs to read.
    Dataset,
    /// A job and its result, which anyone may download.
    Experiment,
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dataset => "dataset",
            Self::Experiment => "experiment",
        })
    }
}
