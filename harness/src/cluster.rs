//! A cluster of processes on this machine's loopback, and the commands that run against it.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::Process;

/// The pause between two looks at something that is about to happen.
pub const POLL: Duration = Duration::from_millis(10);

/// How long a peer has to come online, on a machine that may be very busy.
pub const STARTING: Duration = Duration::from_secs(30);

/// How many of the ports that are free over TCP are tried over UDP.
const PORT_TRIES: usize = 16;

const PEERS_FILE: &str = "IP.txt";

/// Nodes called `local-1` and so on, in a folder with their key and their peers file. Dropping the
/// cluster kills them and removes the folder.
pub struct LocalCluster {
    /// Before the folder, so that the nodes have stopped writing when it is removed.
    nodes: Vec<Process>,
    addresses: Vec<SocketAddr>,
    binary: PathBuf,
    folder: TempDir,
}

impl LocalCluster {
    /// Starts a node for each set of `flags`, and waits until the first is master of all. `prepare`
    /// may change each node's command before it is run.
    pub fn start(
        binary: &Path,
        folder: TempDir,
        flags: &[impl AsRef<str>],
        prepare: impl Fn(&mut Command),
    ) -> Result<Self> {
        let mut cluster =
            Self { nodes: Vec::new(), addresses: Vec::new(), binary: binary.to_owned(), folder };
        cluster.json("init")?;
        flags.iter().try_for_each(|flags| cluster.add_node(flags.as_ref(), &prepare))?;
        cluster.wait_until(Self::is_formed)?;
        // Commands must find the cluster after the master's death too.
        let lines = cluster.addresses.iter().map(|address| format!("{address}\n"));
        cluster.write(PEERS_FILE, &lines.collect::<String>())?;
        Ok(cluster)
    }

    /// Where the nodes listen, the master first.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The process of node `n`, counting from 0.
    pub fn node(&self, n: usize) -> &Process {
        &self.nodes[n]
    }

    /// Kills node `n`, counting from 0.
    pub fn kill(&mut self, n: usize) {
        self.nodes[n].kill();
    }

    /// The path of a file in the cluster's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the cluster's folder.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(std::fs::write(self.path(name), text)?)
    }

    /// The binary with these words as its arguments, to be run in the cluster's folder.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(words.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command.env_remove("TASKGROVE_PEERS");
        command
    }

    /// Runs a command with `--json`, and returns what it prints.
    pub fn json(&self, words: &str) -> Result<Value> {
        let output = self.command(words).arg("--json").output()?;
        ensure!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Returns once the node listens, so that it cannot take a port that was chosen for the next.
    fn add_node(&mut self, flags: &str, prepare: impl Fn(&mut Command)) -> Result<()> {
        let (name, address) = (node_name(self.nodes.len()), free_address()?);
        let mut command = self
            .command(&format!("node --name {name} --data-dir {name} --listen {address} {flags}"));
        if self.nodes.is_empty() {
            self.write(PEERS_FILE, &address.to_string())?;
            command.arg("--master");
        }
        prepare(&mut command);
        self.nodes.push(Process::spawn(&name, &mut command, self.folder.path())?);
        self.addresses.push(address);
        self.wait_until(|cluster| cluster.path(&name).join("running.json").exists())
    }

    fn is_formed(&self) -> bool {
        self.json("status").is_ok_and(|status| {
            let peers = status["peers"].as_array().into_iter().flatten();
            let online = peers.filter(|peer| peer["online"] == true).count();
            status["master"] == node_name(0) && online == self.nodes.len()
        })
    }

    fn wait_until(&mut self, holds: impl Fn(&Self) -> bool) -> Result<()> {
        let deadline = Instant::now() + STARTING;
        while !holds(self) {
            self.nodes.iter_mut().try_for_each(Process::check)?;
            ensure!(Instant::now() < deadline, "the local nodes do not start; try fewer --nodes");
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

fn node_name(n: usize) -> String {
    format!("local-{}", n + 1)
}

/// A node has one port number for QUIC and for the join page.
fn free_address() -> Result<SocketAddr> {
    let try_one = || {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?.local_addr().ok()?;
        UdpSocket::bind(address).ok().map(|_| address)
    };
    (0..PORT_TRIES).find_map(|_| try_one()).context("cannot find a free port on 127.0.0.1")
}
