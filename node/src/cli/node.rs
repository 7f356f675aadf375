//! `node`: reads its files, starts the daemon, and shows it on a screen or in a log.

use std::io::{self, IsTerminal};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use taskgrove_integral::BENCHMARK_FORMULA;
use taskgrove_protocol::limits::LOG_LINES;
use taskgrove_protocol::{DEFAULT_PORT, GATEWAY_PORT};
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::integrate::MethodArgs;
use super::machine::MachineArgs;
use super::output::notice;
use super::{ClusterArgs, Exit, OrUsage, Printer, background};
use crate::daemon::{self, Daemon, Settings};
use crate::screen::{Ending, Log, Screen};
use crate::setup::folder::{self, Doorplate};
use crate::setup::peers::{self, Entry};
use crate::setup::{ClusterKey, KeyError};
use crate::store::Store;
use crate::{integration, text};

const KEY_POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen, over UDP
    #[arg(long, value_name = "IP[:PORT]", value_parser = listen_address, default_value = "0.0.0.0")]
    listen: SocketAddr,
    #[command(flatten)]
    machine: MachineArgs,
    /// The UDP port for volunteers [default: 6789 for a node on port 6788, else any free one]
    #[arg(long, value_name = "PORT")]
    gateway_port: Option<u16>,
    /// Serve no join page, and take no volunteers
    #[arg(long, conflicts_with = "gateway_port")]
    no_volunteers: bool,
    /// Take over as master on starting, as pressing m does
    #[arg(long)]
    master: bool,
    /// Return at once, leaving the node running past the end of this login
    #[arg(long)]
    background: bool,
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

const S_KEY: &str = "The integral that the s key starts";

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let integral = args.method.integral(&args.formula, &args.from, &args.to)?;
    let spec = integration::spec(&integral, true).or_usage()?;
    let folder = cluster.data_dir.clone().map_or_else(|| folder::of_node(args.listen), Ok)?;
    match (args.background, background::is_child()) {
        (true, false) => return background::spawn(&folder, out),
        (true, true) => background::detach(),
        (false, _) => {}
    }
    let screen_log = owns_terminal().then(Log::default);
    let flush_log = start_log(screen_log.clone());

    let name = args.machine.name.clone().unwrap_or_else(|| default_name(args.listen));
    let (daemon, _doorplate) = start(&args, name.clone(), cluster, &folder).await?;
    let node = daemon.handle();
    let screen = screen_log.map(|log| Screen { id: daemon.id, name, integral, spec, log });
    let mut running = tokio::spawn(daemon.run());
    let shown = async {
        match screen {
            Some(screen) => screen.run(node.clone()).await,
            None => std::future::pending().await,
        }
    };
    let mut terminate = signal(SignalKind::terminate())?;
    let ending = tokio::select! {
        ended = &mut running => Err(ended?),
        ending = shown => Ok(ending),
        _ = terminate.recv() => Ok(Ok(Ending::Quit)),
        _ = tokio::signal::ctrl_c() => Ok(Ok(Ending::Interrupted)),
    };
    let ending = match ending {
        Ok(ending) => ending,
        Err(daemon::Ending::Asked) => return Ok(()),
        Err(daemon::Ending::Twin) => {
            drop(flush_log);
            return restart_as_another(&folder);
        }
    };
    node.quit().await;
    running.await?;
    match ending.context("cannot use the terminal")? {
        Ending::Quit => Ok(()),
        Ending::Interrupted => Err(Exit::Interrupted),
    }
}

/// A process that a shell started with `&` is stopped if it touches the terminal's modes.
fn owns_terminal() -> bool {
    let in_front = rustix::termios::tcgetpgrp(io::stdin()).ok();
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && in_front.is_none_or(|group| group == rustix::process::getpgrp())
}

fn restart_as_another(folder: &Path) -> Result<(), Exit> {
    let store = Store::open(folder)?;
    store.database.forget_identity()?;
    std::fs::remove_file(store.certificate).ok();
    let mut again = std::process::Command::new(std::env::current_exe()?);
    Err(again.args(std::env::args_os().skip(1)).exec().into())
}

async fn start(
    args: &Args,
    name: String,
    cluster: &ClusterArgs,
    folder: &Path,
) -> Result<(Daemon, std::fs::File), Exit> {
    let peers_file = cluster.peers_file().filter(|_| !cluster.local);
    let peers = peers_file.as_deref().map(peers::read).transpose().or_usage()?.unwrap_or_default();
    let store = Store::open(folder)?;
    store.warnings.iter().for_each(|warning| background::warn(warning));
    let named_key = peers_file.map(|file| cluster.key_file_for(&file)).or(cluster.key_file.clone());
    let (key, key_file) = find_key(named_key, folder).await.or_usage()?;
    let (listen, threads) = (args.listen, cluster.threads());
    let word =
        format!("{name} listens on UDP {listen}, with {}", text::count(threads.into(), "thread"));
    let gateway_port = args.gateway_port.unwrap_or_else(|| gateway_port(listen, &peers));
    let (gateway_port, caps) = ((!args.no_volunteers).then_some(gateway_port), args.machine.caps());
    let settings = Settings {
        name,
        listen,
        gateway_port,
        peers,
        key,
        threads,
        cpu_percent: args.machine.cpu,
        caps,
        take_over: args.master,
    };
    let daemon = Daemon::member(settings, store)?;
    let doorplate =
        Doorplate { address: from_here(listen), key_file: std::path::absolute(key_file)? };
    let doorplate = doorplate
        .put_up(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    info!("{word}");
    background::report(&word);
    Ok((daemon, doorplate))
}

/// Waits for a `named` key, which may still be on its way here. Without one the node keeps its own.
async fn find_key(
    named: Option<PathBuf>,
    folder: &Path,
) -> Result<(ClusterKey, PathBuf), KeyError> {
    let Some(path) = named else {
        let path = folder.join(ClusterKey::FILE_NAME);
        return Ok((ClusterKey::read_or_create(&path)?.0, path));
    };
    let mut found = ClusterKey::read(&path);
    if let Err(missing @ KeyError::Missing(_)) = &found {
        let word = format!("Waiting for the cluster key: {missing}");
        notice(&word);
        background::report(&word);
        while matches!(found, Err(KeyError::Missing(_))) || is_empty(&path) {
            tokio::time::sleep(KEY_POLL).await;
            found = ClusterKey::read(&path);
        }
        found = ClusterKey::read(&path);
    }
    Ok((found?, path))
}

/// A file that is being copied is empty at first.
fn is_empty(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() == 0)
}

/// Logs to the screen's panel if there is one, else to standard error.
fn start_log(screen: Option<Log>) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(LOG_LINES);
    let (clock, (writer, guard)) = match screen {
        Some(log) => (Clock("%T"), builder.finish(log)),
        None => (Clock("%F %T%.3f"), builder.finish(io::stderr())),
    };
    let format =
        tracing_subscriber::fmt::layer().with_ansi(false).with_target(false).with_timer(clock);
    let ours = Targets::new().with_target("taskgrove", LevelFilter::INFO);
    tracing_subscriber::registry().with(format.with_writer(writer)).with(ours).init();
    guard
}

/// The local time, in this format.
struct Clock(&'static str);

impl tracing_subscriber::fmt::time::FormatTime for Clock {
    fn format_time(
        &self,
        out: &mut tracing_subscriber::fmt::format::Writer<'_>,
    ) -> std::fmt::Result {
        write!(out, "{}", jiff::Zoned::now().strftime(self.0))
    }
}

/// Several nodes on one machine get different names.
fn default_name(listen: SocketAddr) -> String {
    let host = folder::host_name();
    match (listen.ip().is_unspecified(), listen.port()) {
        (true, DEFAULT_PORT) => host,
        (true, port) => format!("{host}:{port}"),
        (false, DEFAULT_PORT) => format!("{host}@{}", listen.ip()),
        (false, _) => format!("{host}@{listen}"),
    }
}

/// Where a command on this machine reaches a node that listens at `listen`.
fn from_here(listen: SocketAddr) -> SocketAddr {
    match listen.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, listen.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, listen.port()).into(),
        _ => listen,
    }
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address =
        text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, DEFAULT_PORT)));
    match address {
        Ok(address) if address.port() >= peers::FIRST_PORT => Ok(address),
        Ok(_) => Err("the port must be 1024 or more"),
        Err(_) => Err("expected an address such as 127.0.0.2 or 0.0.0.0:7000"),
    }
}

/// Nodes on one machine may have neighbouring ports, and none may take another's.
fn gateway_port(listen: SocketAddr, peers: &[Entry]) -> u16 {
    let is_listed = peers.iter().any(|entry| entry.port() == GATEWAY_PORT);
    if listen.port() == DEFAULT_PORT && !is_listed { GATEWAY_PORT } else { 0 }
}
