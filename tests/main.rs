//! Tests of the `taskgrove` binary, with real processes, sockets and terminals.
//!
//! Those that need network namespaces or other tools are ignored unless `cargo xtask test` runs them.

#![allow(clippy::unwrap_used, reason = "a panic in the lab is a failed test")]

mod api;
mod bench;
mod clients;
mod cluster;
mod data;
mod deploy;
mod doctor;
mod experiments;
mod failover;
mod integrate;
mod jobs;
mod lab;
mod limits;
mod manual;
mod mapreduce;
mod network;
mod prototypes;
mod scenarios;
mod scheduling;
mod screen;
mod setup;
mod store;
mod strangers;
mod sweeps;
mod tables;
mod tokens;
mod tolerance;
mod trust;
mod unruly;
mod volunteers;
mod workflows;
