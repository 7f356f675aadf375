//! Why a call has no answer.

use std::fmt;

use crate::Halt;

/// What a prototype's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message for whoever ran the job. `?` makes one from any standard error.
// It does not implement `std::error::Error`, which would clash with that conversion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    /// An error that fails the task with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl From<Halt> for Error {
    fn from(_: Halt) -> Self {
        Self::new("the call was stopped")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
