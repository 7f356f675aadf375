//! Keeps the cluster key out of what a program is given, and of what it sends back.
//!
//! A program runs as the node's user and can read the key's file, so this only prevents accidents.

use std::ffi::OsString;
use std::io::{self, Read};

use taskgrove_machine::KeySearch;

/// A node that is embedded in a command has no key.
#[derive(Default)]
pub struct KeyFilter {
    search: Option<KeySearch>,
    /// The variables of this process's environment that hold the key.
    pub variables: Vec<OsString>,
}

impl KeyFilter {
    pub fn new(search: KeySearch) -> Self {
        let holders =
            std::env::vars_os().filter(|(_, it)| search.find(it.as_encoded_bytes()).is_some());
        Self { variables: holders.map(|(name, _)| name).collect(), search: Some(search) }
    }

    pub fn is_in(&self, bytes: impl Read) -> io::Result<bool> {
        self.search.as_ref().map_or(Ok(false), |search| search.is_in(bytes))
    }
}
