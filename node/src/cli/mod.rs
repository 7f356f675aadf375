//! The command line: a thin face over the requests of [`taskgrove_client`].

mod bench;
mod breakdown;
mod cluster;
mod dashboard;
mod dataset;
mod deploy;
mod disk;
mod doctor;
mod exec;
mod executor;
mod exit;
mod experiment;
mod init;
mod input;
mod integrate;
mod interruption;
mod job;
mod join;
mod link;
mod machine;
mod manual;
mod node;
mod options;
mod output;
mod page_url;
mod program;
mod prototype;
mod result;
mod retry;
mod rows;
mod run;
mod sim;
mod site;
mod status;
mod sweep;
mod token;
mod trust;
mod units;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use taskgrove_protocol::api::Size;
use taskgrove_protocol::limits::THREADS;

use self::cluster::ClusterArgs;
use self::exit::{Exit, OrUsage};
use self::output::{Printer, headed, listing, notice, table};

/// Turns a lab's machines into one computer
#[derive(Parser)]
#[command(name = "taskgrove", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Print one JSON object instead of the text
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
}

const EXAMPLES: &str = "\
Examples:
  taskgrove integrate 'sin(x)^2/x' --from 1 --to 1000
  taskgrove run pi --input '{\"samples\": 1000000000}'
  taskgrove run wordcount --data books
  taskgrove sweep --vary seed=1..100 -- python3 sim.py {seed}
  taskgrove init && taskgrove node";

#[derive(Subcommand)]
enum Command {
    /// Integrate a formula, on the cluster or on this machine
    Integrate(integrate::Args),
    /// Run a prototype or a workflow: your own code, or a built-in one
    Run(run::Args),
    /// Run an ordinary program once for each row of a table
    Sweep(sweep::Args),
    /// Run one command on the cluster, as if it ran here
    Exec(exec::Args),
    /// The part of a Python `Executor` that speaks to the cluster
    #[command(hide = true)]
    Executor(executor::Args),
    /// Keep, list, fetch or delete named data
    #[command(subcommand)]
    Dataset(dataset::Command),
    /// Publish a finished job, or verify or clone one that is published
    #[command(subcommand)]
    Experiment(experiment::Command),
    /// Start, keep, list or test prototypes
    #[command(subcommand)]
    Prototype(prototype::Command),
    /// Make a cluster key, and a starter IP.txt if there is none
    Init,
    /// Make this machine a node of the cluster
    Node(node::Args),
    /// Start, upgrade or stop a node on every machine of the peers file, over SSH
    Deploy(deploy::Args),
    /// The part of `deploy` that runs on each machine
    #[command(hide = true)]
    Deployed(deploy::HostArgs),
    /// Find out why a cluster does not form
    Doctor(doctor::Args),
    /// Print the link by which browsers and other machines join as volunteers
    Link(link::Args),
    /// Make this machine a volunteer: it needs no key, and only connects outwards
    Join(join::Args),
    /// Print a peers file's addresses as understood, dialling nobody
    Peers {
        /// The peers file [default: as for --peers]
        file: Option<PathBuf>,
    },
    /// Show the master, the peers and the jobs
    Status,
    /// Open the live dashboard, by a link that works once
    Dashboard(dashboard::Args),
    /// Create, list or revoke tokens for the HTTP API and its clients
    #[command(subcommand)]
    Token(token::Command),
    /// Make a node master, as pressing m on it does
    Master {
        /// The node's name or address
        name: String,
    },
    /// Have a node give its tasks back, and take no more
    Pause {
        #[command(flatten)]
        node: NodeArg,
        /// Let its running tasks end, and give back only those that have not begun
        #[arg(long)]
        drain: bool,
    },
    /// Have a paused node compute again
    Resume(NodeArg),
    /// Change how many threads a running node computes on
    Resize {
        #[arg(value_name = "THREADS", value_parser = clap::value_parser!(u16).range(0..=i64::from(THREADS)))]
        count: u16,
        #[command(flatten)]
        node: NodeArg,
    },
    /// List, inspect, wait for, cancel, delete or retry jobs
    #[command(subcommand)]
    Job(job::Command),
    /// Measure how time falls as nodes are added, and write a report
    Bench(bench::Args),
    /// Find out what a policy would cost in time and money, on a simulated cluster
    #[command(subcommand)]
    Sim(sim::Command),
    /// Admit or bar volunteers, show peers' ratings, or change what is asked of them
    #[command(subcommand)]
    Trust(trust::Command),
    /// End every node, once its running tasks have ended
    Stop {
        /// End the running tasks too. They start again when the cluster does
        #[arg(long)]
        now: bool,
    },
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

#[derive(clap::Args)]
struct NodeArg {
    /// The node's name or address [default: the node on this machine]
    name: Option<String>,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.map_err(Exit::from).and_then(|runtime| {
        runtime.block_on(async {
            let ended = cli.run().await;
            // Connections that were just dropped get a turn to say so.
            tokio::task::yield_now().await;
            ended
        })
    });
    ended.map_or_else(Exit::report, |()| ExitCode::SUCCESS)
}

impl Cli {
    async fn run(mut self) -> Result<(), Exit> {
        self.cluster.is_quiet = matches!(self.command, Command::Exec(_) | Command::Executor(_));
        let (cluster, out) = (&self.cluster, Printer { json: self.json });
        match self.command {
            Command::Integrate(args) => integrate::run(args, cluster, out).await,
            Command::Run(args) => run::run(args, cluster, out).await,
            Command::Sweep(args) => sweep::run(args, cluster, out).await,
            Command::Exec(args) => exec::run(args, cluster, out).await,
            Command::Executor(args) => executor::run(args, cluster).await,
            Command::Dataset(command) => dataset::run(command, cluster, out).await,
            Command::Experiment(command) => experiment::run(command, cluster, out).await,
            Command::Prototype(command) => prototype::run(command, cluster, out).await,
            Command::Init => init::init(cluster, out),
            Command::Node(args) => node::run(args, cluster, out).await,
            Command::Deploy(args) => deploy::run(args, cluster, out).await,
            Command::Deployed(args) => deploy::run_on_host(args, out).await,
            Command::Doctor(args) => doctor::run(args, cluster, out).await,
            Command::Completions { shell } => manual::completions(shell),
            Command::ManPages { folder } => manual::man_pages(&folder),
            Command::Link(args) => link::run(args, cluster.connect().await?, out).await,
            Command::Join(args) => join::run(args, cluster).await,
            Command::Peers { file } => init::peers(file, cluster, out),
            Command::Status => status::status(cluster.connect().await?, out).await,
            Command::Dashboard(args) => dashboard::run(args, cluster.connect().await?, out).await,
            Command::Token(command) => token::run(command, cluster.connect().await?, out).await,
            Command::Master { name } => status::master(cluster.connect().await?, name, out).await,
            Command::Pause { node, drain } => {
                status::resize(
                    node.name,
                    if drain { Size::Draining } else { Size::Paused },
                    cluster,
                    out,
                )
                .await
            }
            Command::Resume(NodeArg { name }) => {
                status::resize(name, Size::Resumed, cluster, out).await
            }
            Command::Resize { count, node } => {
                status::resize(node.name, Size::Threads(count), cluster, out).await
            }
            Command::Sim(command) => sim::run(command, cluster, out).await,
            Command::Job(command) => job::run(command, cluster, out).await,
            Command::Bench(args) => bench::run(args, cluster, out).await,
            Command::Trust(command) => trust::run(command, cluster, out).await,
            Command::Stop { now } => status::stop(cluster.connect().await?, now, out).await,
        }
    }
}
