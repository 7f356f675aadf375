//! This machine, as every layer above sees it: its operating system, the files that name its cluster,
//! its blobs, the files that a program's run leaves, and text that is safe to show on it.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

pub mod blobs;
pub mod builtin;
pub mod csv;
pub mod files;
pub mod folder;
pub mod identity;
mod key;
pub mod key_search;
pub mod overwrite;
pub mod peers;
pub mod platform;
pub mod profile;
pub mod program;
pub mod python;
pub mod random;
pub mod text;

pub use self::blobs::{Blobs, Durability, Extent, NewBlob};
pub use self::folder::RunningNode;
pub use self::key::{ClusterKey, KeyError};
pub use self::key_search::KeySearch;
pub use self::peers::PeerEntry;
