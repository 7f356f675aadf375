//! The `taskgrove` command: a node of a cluster, and a client of one.

mod bench;
mod builtin;
mod catalogue;
mod chart;
mod cli;
mod client;
mod compute;
mod daemon;
mod data;
mod deploy;
mod doctor;
mod dry_run;
mod experiment;
mod input;
mod integration;
mod key_search;
mod memory;
mod network;
mod overwrite;
mod random;
mod screen;
mod setup;
mod store;
mod sweep;
mod table;
mod text;
mod trace;
mod view;
mod volunteer;
mod web;
mod workflow;

fn main() -> std::process::ExitCode {
    bench::follow_parent();
    compute::reap_if_asked();
    cli::main()
}
