//! Runs prototypes on wasmer, within limits.
//!
//! [`validate`] checks a module against the ABI in `docs/abi.md`. A [`Sandbox`] compiles and caches
//! it, [`Module::call`] runs one function in a fresh instance, and a [`Stop`] ends that early.
//! [`validate_command`] and [`Module::run`] do the same for a WASI program.

mod abi;
mod allowance;
mod cache;
mod command;
mod compile;
mod disk;
mod imports;
mod instrument;
mod load_error;
mod module;
mod stop;
mod trap;
mod validate;

pub use cache::Sandbox;
pub use command::{CommandEnd, validate_command};
pub use load_error::LoadError;
pub use module::{Call, Module};
pub use stop::Stop;
pub use trap::Trap;
pub use validate::{Invalid, custom_section, validate};
