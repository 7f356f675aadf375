//! The files that say which cluster a machine belongs to, and where it keeps its data.

pub mod folder;
mod key;
pub mod peers;
pub mod profile;

pub use self::key::{ClusterKey, KeyError};
