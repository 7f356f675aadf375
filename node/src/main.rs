//! The `taskgrove` command: a node of a cluster, and a client of one.

mod cli;
mod client;
mod compute;
mod daemon;
mod integration;
mod network;
mod random;
mod screen;
mod setup;
mod store;
mod text;

fn main() -> std::process::ExitCode {
    cli::main()
}
