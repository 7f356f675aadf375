//! How a call fails.

use crate::End;

/// The error numbers of WASI that are used here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Errno {
    BadDescriptor = 8,
    Exists = 20,
    Fault = 21,
    NotUtf8 = 25,
    Invalid = 28,
    IsFolder = 31,
    TooManyOpen = 33,
    NameTooLong = 37,
    NotFound = 44,
    NotFolder = 54,
    NotEmpty = 55,
    NotSupported = 58,
    NotSeekable = 70,
    Outside = 76,
}

pub enum Failure {
    /// The program is told, and goes on.
    Errno(Errno),
    End(End),
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<End> for Failure {
    fn from(end: End) -> Self {
        Self::End(end)
    }
}
