//! The files that say which cluster a machine belongs to, and where it keeps its data.

pub mod folder;
pub mod identity;
mod key;
pub mod peers;
pub mod profile;

pub use self::key::{ClusterKey, KeyError};
