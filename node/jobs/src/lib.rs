//! Turns what users type or send into jobs, and jobs' results into tables and files.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

pub mod catalogue;
pub mod data;
pub mod describe;
pub mod experiment;
pub mod input;
pub mod integration;
pub mod sweep;
pub mod table;
pub mod trace;
pub mod view;
pub mod workflow;
