//! What acts on a cluster from outside: measuring it, deploying it, and finding its faults.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

pub mod bench;
pub mod chart;
pub mod deploy;
pub mod doctor;
