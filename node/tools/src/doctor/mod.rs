//! Looks for what keeps a cluster from forming. It dials only what the peers file lists.

mod machine;
mod others;

use serde::Serialize;

pub use self::machine::{key_file, lan_address, own_ports, peers_file};
pub use self::others::examine;

#[derive(Serialize)]
pub struct Finding {
    pub subject: String,
    pub ok: bool,
    /// What was found, and for a fault what to do.
    pub detail: String,
}

impl Finding {
    pub fn new(subject: impl ToString, found: Result<String, String>) -> Self {
        let ok = found.is_ok();
        Self { subject: subject.to_string(), ok, detail: found.unwrap_or_else(|fault| fault) }
    }
}
