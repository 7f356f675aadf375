//! `node`: reads its files, starts the daemon, and shows it on a screen or in a log.

mod background;
mod http;
mod key;
pub mod listen;
mod log;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use taskgrove_cluster::Input;
use taskgrove_daemon::{Daemon, Handle, NodeSettings, Shutdown, Store};
use taskgrove_integral::{BENCHMARK_FORMULA, Integral, Rule, constant};
use taskgrove_jobs::integration::{self, MethodOptions};
use taskgrove_machine::{ClusterKey, RunningNode, folder, peers, platform, text};
use tracing::{info, warn};

use self::http::HttpArgs;
use super::integrate::{self, MethodArgs};
use super::machine::MachineArgs;
use super::units::size;
use super::{ClusterArgs, Exit, OrUsage, Printer, notice};
use crate::screen::{self, Log, Screen, ScreenIntegral};

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen: over UDP for nodes, and over TCP for HTTP
    #[arg(long, value_name = "IP[:PORT]", value_parser = listen::parse, default_value = "0.0.0.0")]
    listen: SocketAddr,
    #[command(flatten)]
    machine: MachineArgs,
    /// Find the nodes that hold the same key on the local network, with or without a peers file
    #[arg(long, conflicts_with = "local")]
    mdns: bool,
    /// The UDP port for volunteers [default: 6789 for a node on port 6788, else any free one]
    #[arg(long, value_name = "PORT")]
    gateway_port: Option<u16>,
    /// Serve no join page, and take no volunteers
    #[arg(long, conflicts_with = "gateway_port")]
    no_volunteers: bool,
    /// Run ordinary programs and Python functions, as this user and with no sandbox
    #[arg(long)]
    allow_programs: bool,
    /// Run Python functions in this interpreter [default: the caller's if it is here, else python3]
    #[arg(long, value_name = "PROGRAM", requires = "allow_programs")]
    python: Option<PathBuf>,
    /// The memory that its tasks may have together, such as 48G [default: all that it may use]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// How many GPUs its tasks may have [default: the NVIDIA GPUs that it finds]
    #[arg(long, value_name = "N")]
    gpus: Option<u16>,
    /// Start no programs while stored files take this much, such as 200G [default: all but 1G of the disk]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_disk: Option<u64>,
    /// Compute only while nobody types on this machine or keeps it busy
    #[arg(long)]
    when_idle: bool,
    /// End at the first signal, without waiting for running tasks
    #[arg(long)]
    no_drain: bool,
    /// Take over as master on starting, as pressing m does
    #[arg(long)]
    master: bool,
    /// Return at once, leaving the node running past the end of this login
    #[arg(long)]
    background: bool,
    #[command(flatten)]
    http: HttpArgs,
    /// The function of x
    #[arg(long, allow_hyphen_values = true, default_value = BENCHMARK_FORMULA, help_heading = S_KEY)]
    formula: String,
    /// The lower bound
    #[arg(long, allow_hyphen_values = true, value_name = "A", default_value = "1", help_heading = S_KEY)]
    from: String,
    /// The upper bound
    #[arg(long, allow_hyphen_values = true, value_name = "B", default_value = "1000", help_heading = S_KEY)]
    to: String,
    #[command(flatten, next_help_heading = S_KEY)]
    method: MethodArgs,
}

const DRAIN_POLL: Duration = Duration::from_secs(1);

const S_KEY: &str = "The integral that the s key starts";

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let integral = screen_integral(&args).or_usage()?;
    let folder = cluster.data_dir.clone().map_or_else(|| folder::of_node(args.listen), Ok)?;
    match (args.background, background::is_child()) {
        (true, false) => return background::spawn(&folder, out),
        (true, true) => background::detach(),
        (false, _) => {}
    }
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let screen_log = (is_terminal && !platform::is_in_background()).then(Log::default);
    let flush_log = log::start(screen_log.clone());

    let name = args.machine.name.clone().unwrap_or_else(|| listen::default_name(args.listen));
    let daemon = start(&args, name.clone(), cluster, &folder).await?;
    let (id, data) = (daemon.id, folder.clone());
    let screen = screen_log.map(|log| Screen { id, name, integral, log, folder: data });
    match serve(daemon, screen, !args.no_drain).await? {
        Shutdown::Asked => Ok(()),
        Shutdown::DuplicateIdentity => {
            drop(flush_log);
            restart_as_another(&folder)
        }
    }
}

/// The default formula is there to be watched, and any other to be answered.
fn screen_integral(args: &Args) -> anyhow::Result<ScreenIntegral> {
    let Args { formula, from, to, method, .. } = args;
    let given = integrate::problem(formula, from, to, method)?;
    integration::check(&given, true)?;
    let (from, to, rule) = (constant(from)?, constant(to)?, Rule::default());
    let whole =
        Integral { formula: formula.clone(), from, to, rule, depth: 0, tasks: 1, part: None };
    let is_default = formula == BENCHMARK_FORMULA && method.options() == MethodOptions::default();
    Ok(match is_default && whole.check().is_ok() {
        true => ScreenIntegral::Sized(whole),
        false => ScreenIntegral::Given(given),
    })
}

/// Runs the node until the cluster, a key or a signal ends it. If it `drains`, its running tasks end first.
async fn serve(daemon: Daemon, screen: Option<Screen>, drains: bool) -> Result<Shutdown, Exit> {
    let node = daemon.handle();
    let shown = async {
        let Some(screen) = screen else { return std::future::pending().await };
        match screen.run(node.clone()).await.context("cannot use the terminal")? {
            screen::Ending::Quit => Ok(()),
            screen::Ending::Interrupted => Err(Exit::Interrupted),
        }
    };
    let mut terminate = platform::terminations()?;
    let mut running = tokio::spawn(daemon.run());
    let mut is_signalled = false;
    let quit = tokio::select! {
        ended = &mut running => return Ok(ended?),
        quit = shown => quit,
        _ = terminate.recv() => {
            is_signalled = true;
            Ok(())
        }
        _ = tokio::signal::ctrl_c() => Err(Exit::Interrupted),
    };
    if is_signalled {
        notice(
            "Another process has asked this node to end, as `taskgrove deploy` does to replace or stop it",
        );
    }
    if drains {
        tokio::select! {
            ended = &mut running => return quit.and(Ok(ended?)),
            () = drain(&node) => {}
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    }
    node.quit().await;
    let ended = running.await?;
    quit.map(|()| ended)
}

/// Has the node end once its tasks are done, and says what that waits for. It never returns.
async fn drain(node: &Handle) {
    node.tell(Input::Drain).await;
    let mut said = 0;
    loop {
        let unfinished = node.local_status().await.map_or(0, |status| status.unfinished);
        if unfinished > 0 && unfinished != std::mem::replace(&mut said, unfinished) {
            let tasks = text::count(unfinished as u64, "running task");
            notice(format_args!(
                "Waiting for {tasks} to end; Ctrl-C or a second signal ends the node at once"
            ));
        }
        tokio::time::sleep(DRAIN_POLL).await;
    }
}

/// A node whose folder was copied from another's has the same identity, and must take a new one.
fn restart_as_another(folder: &Path) -> Result<(), Exit> {
    let store = Store::open(folder)?;
    store.database.forget_identity()?;
    std::fs::remove_file(store.certificate).ok();
    let mut again = std::process::Command::new(std::env::current_exe()?);
    Err(platform::exec(again.args(std::env::args_os().skip(1))).into())
}

async fn start(
    args: &Args,
    name: String,
    cluster: &ClusterArgs,
    folder: &Path,
) -> Result<Daemon, Exit> {
    let peers_file = cluster.peers_file().filter(|_| !cluster.local);
    let peers = peers_file.as_deref().map(peers::read).transpose().or_usage()?.unwrap_or_default();
    let public = args.http.public_address(args.listen.port()).await;
    let http = args.http.settings(public.as_ref()).or_usage()?;
    let store = Store::open(folder)?;
    store.warnings.iter().for_each(|warning| background::warn(warning));
    let named_key = peers_file.map(|file| cluster.key_file_for(&file)).or(cluster.key_file.clone());
    let named_key = named_key.or_else(|| args.mdns.then(|| ClusterKey::FILE_NAME.into()));
    let (key, key_file) = key::find(named_key, folder).await.or_usage()?;
    let (listen, threads) = (args.listen, cluster.threads());
    let word =
        format!("{name} listens on UDP {listen}, with {}", text::count(threads.into(), "thread"));
    let gateway_port = args.gateway_port.unwrap_or_else(|| listen::gateway_port(listen, &peers));
    let (gateway_port, caps) = ((!args.no_volunteers).then_some(gateway_port), args.machine.caps());
    let settings = NodeSettings {
        name,
        listen,
        gateway_port,
        public,
        peers,
        uses_mdns: args.mdns,
        key,
        threads,
        memory_bytes: args.memory,
        gpus: args.gpus,
        disk_bytes: args.max_disk,
        when_idle: args.when_idle,
        cpu_percent: args.machine.cpu,
        price: args.machine.price,
        caps,
        take_over: args.master,
        allows_programs: args.allow_programs,
        python: args.python.clone(),
    };
    let mut server = None;
    let daemon = Daemon::member(settings, store, || {
        let bound = taskgrove_http::Server::bind(listen, http?);
        server = bound.inspect_err(|e| warn!("no join page and no API on TCP {listen}: {e}")).ok();
        server.as_ref().map(taskgrove_http::Server::exposure)
    })?;
    server.map(|server| server.spawn(daemon.handle(), daemon.acceptor())).transpose()?;
    let (address, key_file) = (listen::from_here(listen), std::path::absolute(key_file)?);
    let running = RunningNode { address, key_file, pid: std::process::id() };
    running.publish(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    info!("{word}");
    background::report(&word);
    Ok(daemon)
}
