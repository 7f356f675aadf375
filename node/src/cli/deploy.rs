//! `deploy`: puts a node on every machine, and says how each stands.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use clap::Parser;
use serde_json::json;
use taskgrove_machine::{ClusterKey, peers, text};
use taskgrove_tools::deploy::{self, Bundle, Host, HostStep, Machine, NodeSettings, Shell, Target};

use super::{Cli, ClusterArgs, Exit, OrUsage, Printer, notice, table};

/// The flags of a node that `deploy` gives itself, or relies on.
const RESERVED: [&str; 5] = ["--listen", "--peers", "--key-file", "--local", "--background"];

#[derive(clap::Args)]
pub struct Args {
    /// End the nodes, and remove what was copied. Their jobs and data are kept
    #[arg(long, conflicts_with = "flags")]
    stop: bool,
    /// End or upgrade each node at once, without waiting for its running tasks
    #[arg(long)]
    now: bool,
    /// What to run in place of ssh, as in "ssh -i lab-key -p 2222"
    #[arg(long, value_name = "COMMAND", default_value = "ssh")]
    ssh: String,
    /// Flags for each `taskgrove node`, as in -- --cpu 50
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(clap::Args)]
pub struct HostArgs {
    step: HostStep,
    listen: SocketAddr,
    #[arg(long)]
    now: bool,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let file = cluster.expected_peers_file();
    let logins = peers::read_logins(&file).or_usage()?;
    if logins.is_empty() {
        return Err(Exit::usage(format!("{} lists no machines; add some", file.display())));
    }
    let key = ClusterKey::read(&cluster.key_file_for(&file)).or_usage()?;
    let ssh = shlex::split(&args.ssh).filter(|words| !words.is_empty());
    let ssh = ssh.ok_or_else(|| Exit::usage("--ssh takes a command, with its quotes closed"))?;
    let (settings, targets) =
        (node_settings(args.flags, cluster)?, Target::find_all(logins, &ssh).await);
    let shell = Shell { ssh, now: args.now, bundle: Bundle::new(&targets, &key, &settings)? };
    for Target { login, entry } in targets.iter().filter(|it| it.is_alias() && !args.stop) {
        notice(format_args!(
            "Only ssh knows {}, so the nodes dial {entry}. Other commands need that in the peers file",
            login.host
        ));
    }
    let count = text::count(targets.len() as u64, "machine");
    notice(format_args!("{} {count}", if args.stop { "Stopping" } else { "Deploying to" }));
    let machines = if args.stop {
        (!args.now)
            .then(|| notice("Each node lets its running tasks end first; --now does not wait"));
        deploy::stop(&shell, targets).await
    } else {
        deploy::start(&shell, targets, notice).await
    };
    report(&machines, out)
}

pub async fn run_on_host(args: HostArgs, out: Printer) -> Result<(), Exit> {
    out.print("", &json!(Host::new(args.listen, args.now)?.take(args.step).await?))
}

/// A mistake is found here, before any node has been stopped for it.
fn node_settings(mut flags: Vec<String>, cluster: &ClusterArgs) -> Result<NodeSettings, Exit> {
    flags.extend(cluster.threads.map(|threads| format!("--threads={threads}")));
    let mut names = flags.iter().filter_map(|flag| flag.split('=').next());
    if let Some(name) = names.find(|name| RESERVED.contains(name)) {
        return Err(Exit::usage(format!("deploy decides on {name} itself; leave it out")));
    }
    let words = ["taskgrove", "node"].into_iter().chain(flags.iter().map(String::as_str));
    let given = Cli::try_parse_from(words).unwrap_or_else(|error| error.exit()).cluster.data_dir;
    // Each machine must know the folder, and so gives the flag itself.
    if let Some(at) = flags.iter().position(|flag| flag.split('=').next() == Some("--data-dir")) {
        let words = if flags[at].contains('=') { 1 } else { 2 };
        flags.drain(at..at + words);
    }
    Ok(NodeSettings { flags, data_dir: given.or(cluster.data_dir.clone()) })
}

fn report(machines: &[Machine], out: Printer) -> Result<(), Exit> {
    let (mut rows, mut hosts) = (Vec::new(), Vec::new());
    for Machine { target, outcome, warnings } in machines {
        let (host, error) =
            (target.login.entry.to_string(), outcome.as_ref().err().map(|e| format!("{e:#}")));
        let state = outcome.as_ref().map_or(json!("failed"), |outcome| json!(outcome));
        hosts.push(json!({ "host": host, "state": state, "error": error, "warnings": warnings }));
        warnings.iter().for_each(|warning| notice(format_args!("warning: {host}: {warning}")));
        rows.push([host, state.as_str().unwrap_or_default().to_owned(), error.unwrap_or_default()]);
    }
    out.print(&table(&rows), &json!({ "hosts": hosts }))?;
    match machines.iter().filter(|machine| machine.outcome.is_err()).count() {
        0 => Ok(()),
        failed => {
            Err(anyhow!("{failed} of {} failed; mend that, and run this again", rows.len()).into())
        }
    }
}
