//! The `taskgrove` command: a node of a cluster, and a client of one.

mod bench;
mod builtin;
mod catalogue;
mod cli;
mod client;
mod compute;
mod daemon;
mod input;
mod integration;
mod memory;
mod network;
mod random;
mod rehearsal;
mod screen;
mod setup;
mod store;
mod text;
mod trace;
mod view;
mod volunteer;
mod web;

fn main() -> std::process::ExitCode {
    bench::follow_parent();
    cli::main()
}
