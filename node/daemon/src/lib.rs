//! The running node: the core's driver, and its network, store and compute threads.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

mod compute;
mod driver;
pub mod dry_run;
mod memory;
pub mod network;
mod store;
pub mod volunteer;

pub use self::compute::{default_caps, reap_if_asked};
pub use self::driver::{Daemon, Handle, NodeSettings, PublicAddress, Shutdown};
pub use self::store::Store;
