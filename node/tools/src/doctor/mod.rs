//! Looks for what keeps a cluster from forming, or volunteers from joining it.
//!
//! It dials only what the peers file lists, and the addresses that those nodes give to volunteers.

mod machine;
mod others;
mod volunteers;

use serde::Serialize;

pub use self::machine::{key_file, lan_address, own_ports, peers_file};
pub use self::others::examine;
pub use self::volunteers::volunteers;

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
