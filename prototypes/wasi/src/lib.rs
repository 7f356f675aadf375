//! WASI preview 1 for one row of a sweep, with a folder in memory, and a clock and random bytes that
//! follow from the row.
//!
//! A [`Process`] answers a program's calls, and owns no engine. Nodes link it natively. Browsers run it
//! as a WebAssembly module of its own, beside the program's.

#[cfg(target_arch = "wasm32")]
mod browser;
mod calls;
mod clock;
mod descriptors;
mod end;
mod errno;
mod folder;
mod functions;
mod memory;
mod process;
mod result;
mod sent;

pub use end::End;
pub use functions::{FUNCTIONS, IMPORT_MODULE, PARAMETERS};
pub use memory::Memory;
pub use process::Process;
