//! Says why a call gave no reply.

use taskgrove_sdk::Halt;
use wasmer::sys::vm::TrapCode;
use wasmer::{FrameInfo, RuntimeError};

use crate::validate::printable;

/// Enough to get past the frames of a Rust panic, to the code that caused it.
const SHOWN_FRAMES: usize = 12;

/// Why a call gave no reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Trap {
    /// The call's [`Stop`](crate::Stop) ended it.
    #[error("the call was stopped")]
    Stopped,
    /// A method of the call's host returned [`Halt`].
    #[error("the host ended the call")]
    Halted,
    /// The module or the request did not fit, or the call crashed after it was refused more memory.
    #[error("the prototype ran out of memory")]
    OutOfMemory,
    /// The system would not reserve addresses for the module's memory, however little of it is allowed.
    #[error(
        "the sandbox cannot reserve 8 GiB of address space, as it must for each thread, though it uses none of that; \
         start Taskgrove without `ulimit -v`, and limit memory with a cgroup instead"
    )]
    NoAddressSpace,
    /// The prototype's functions nested too deeply.
    #[error("the prototype overflowed its stack; look for a recursion that never ends")]
    StackOverflow,
    /// The call's reply had this many bytes.
    #[error("the prototype's reply of {0} bytes is too large; pass large data as a blob")]
    ReplyTooLarge(u64),
    /// The call needs this export.
    #[error("the prototype does not export `{0}`, which this job needs")]
    MissingExport(&'static str),
    /// The call did what WebAssembly or the ABI forbids.
    #[error("the prototype crashed: {0}")]
    Crashed(String),
}

impl From<Halt> for Trap {
    fn from(_: Halt) -> Self {
        Self::Halted
    }
}

impl Trap {
    /// Explains wasmer's error. If the module `aborted`, the fault only stands for `unreachable`.
    pub(crate) fn explain(error: &RuntimeError, aborted: bool) -> Self {
        if let Some(trap) = error.downcast_ref::<Self>() {
            return trap.clone();
        }
        let cause = match error.clone().to_trap() {
            Some(TrapCode::StackOverflow) => return Self::StackOverflow,
            _ if aborted => "it reached `unreachable`, as a panic or an abort does".to_owned(),
            _ => error.message(),
        };
        let names = error.trace().iter().filter_map(FrameInfo::function_name).take(SHOWN_FRAMES);
        Self::Crashed(names.fold(cause, |text, name| text + "\n    in " + &printable(name)))
    }

    pub(crate) fn outside_memory(what: &str, address: u32, length: u32) -> Self {
        Self::Crashed(format!("{what} lies outside its memory: {length} bytes at {address:#x}"))
    }
}
