//! Tests of the `taskgrove` binary, with real processes, sockets and terminals.
//!
//! Those that need network namespaces or other tools are ignored unless `cargo xtask test` runs them.

#![allow(clippy::unwrap_used, reason = "a panic in the lab is a failed test")]

mod admission;
mod api;
mod bench;
mod clients;
mod cluster;
mod collect;
mod data;
mod deploy;
mod doctor;
mod exec;
mod experiments;
mod failover;
mod handshake;
mod integrate;
mod jobs;
mod lab;
mod large_sweeps;
mod limits;
mod long_programs;
mod manual;
mod mapreduce;
mod misbehaving;
mod network;
mod overwriting;
mod program_workflows;
mod prototypes;
mod published_sweeps;
mod python;
mod resources;
mod result_folders;
mod scenarios;
mod scheduling;
mod screen;
mod seeds;
mod setup;
mod store;
mod sweep_inputs;
mod sweeps;
mod tables;
mod tokens;
mod tolerance;
mod trust;
mod unfinished;
mod volunteer_routes;
mod volunteers;
mod wasi;
mod watching;
mod workflows;
