//! Why a module could not be loaded.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use taskgrove_protocol::BlobId;

use crate::Invalid;
use crate::validate::printable;

/// Why a module could not be loaded.
#[derive(Debug, Clone, thiserror::Error)]
pub enum LoadError {
    /// The module's bytes could not be had.
    #[error("cannot read the module: {0}")]
    Unreadable(Arc<io::Error>),
    /// The bytes are not those of this blob.
    #[error("the copy of module {0:.8} is damaged: it does not match its hash")]
    WrongHash(BlobId),
    /// The module is no prototype.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The module is valid, but wasmer could not compile it on this machine.
    #[error("cannot compile the module: {0}")]
    Compiler(String),
}

impl LoadError {
    pub(crate) fn compiler(cause: impl Display) -> Self {
        Self::Compiler(printable(&cause.to_string()))
    }
}
