//! How a run ends.

/// Why a program does not go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    /// It has exited with this code.
    Exited(i32),
    /// Its engine has ended it, with this code and for this reason.
    Crashed(i32, String),
    /// It has filled its folder.
    Full,
    /// It has read a standard input that had not come.
    MissedInput,
    /// The peer has ended the call, and knows why.
    Halted,
}
