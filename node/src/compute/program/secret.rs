//! Keeps the cluster key out of what a program is given, and of what it sends back.
//!
//! A program runs as the node's user and can read the key's file, so this only prevents accidents.

use std::ffi::OsString;
use std::io::{self, Read};

use aho_corasick::AhoCorasick;

use crate::setup::ClusterKey;

/// A node that is embedded in a command has no key.
#[derive(Default)]
pub(super) struct Secret {
    finder: Option<AhoCorasick>,
    /// The variables of this process's environment that hold the key.
    pub variables: Vec<OsString>,
}

impl Secret {
    pub fn new(key: &ClusterKey) -> Self {
        let finder =
            AhoCorasick::builder().ascii_case_insensitive(true).build([hex::encode(key.0)]);
        let finder = finder.expect("one short pattern is within every limit");
        let holders = std::env::vars_os().filter(|(_, it)| finder.is_match(it.as_encoded_bytes()));
        Self { variables: holders.map(|(name, _)| name).collect(), finder: Some(finder) }
    }

    pub fn is_in(&self, bytes: impl Read) -> io::Result<bool> {
        let Some(finder) = &self.finder else { return Ok(false) };
        Ok(finder.stream_find_iter(bytes).next().transpose()?.is_some())
    }
}
