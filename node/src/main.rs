//! The `taskgrove` command: a node of a cluster, and a client of one.

mod cli;
mod screen;

fn main() -> std::process::ExitCode {
    taskgrove_tools::bench::follow_parent();
    taskgrove_daemon::reap_if_asked();
    cli::main()
}
