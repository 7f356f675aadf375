//! The volunteer, as a browser runs it.
//!
//! The page has one instance of this module, which is a [`page::Peer`], and each Web Worker has
//! another, which is a [`worker::Runner`]. The scripts in `web/` tell an instance of an event, and
//! carry out the commands that it answers with. Both are JSON, with some bytes alongside.

mod messages;
pub mod page;
pub mod program;
#[cfg(target_arch = "wasm32")]
mod wasm;
pub mod worker;

use bytes::Bytes;

/// What the scripts are to do, in order, each with its bytes.
pub type Commands<C> = Vec<(C, Bytes)>;
