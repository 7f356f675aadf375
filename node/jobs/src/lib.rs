//! Turns what users type or send into jobs, and jobs' results into tables and files.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

pub mod catalogue;
pub mod data;
pub mod describe;
pub mod experiment;
pub mod input;
pub mod integration;
pub mod memo;
mod native_script;
mod options;
mod python;
mod request;
pub mod rows;
mod run;
pub mod sweep;
mod table;
pub mod trace;
pub mod view;
pub mod workflow;

pub use self::data::FileSearch;
pub use self::input::JobInput;
pub use self::options::{JobOptions, MOST_MEMORY_MIB, usual_limits};
pub use self::python::PythonJob;
pub use self::request::{JobRequest, Work, retry};
pub use self::run::{Run, row_report};
pub use self::table::Table;
