//! Takes a step on the machine that a bundle was sent to. This process is that bundle's binary.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use taskgrove_client::{Client, Remote};
use taskgrove_machine::{ClusterKey, PeerEntry, RunningNode, folder, peers, platform};
use tokio::time::{Instant, sleep};

use super::bundle::{BINARY, FLAGS};
use super::{HostOutcome, HostReport, HostStep, NodeSettings};

/// How long a node has to end if it is not to drain, and a cluster to form.
const TIMEOUT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);

/// In the default data folder, it leads to the one that was given instead.
const DATA_LINK: &str = "deployed-data";
const LOG: &str = "node.log";

pub struct Host {
    listen: SocketAddr,
    /// Whether a node that is to end does so without waiting for its tasks.
    now: bool,
    bundle: PathBuf,
    /// The default data folder.
    own: PathBuf,
    warnings: Vec<String>,
    /// A machine may be listed under two names, and be asked twice at once.
    _turn: File,
}

impl Host {
    pub fn new(listen: SocketAddr, now: bool) -> Result<Self> {
        let (mut bundle, data) = (std::env::current_exe()?, folder::of_node(listen)?);
        bundle.pop();
        let turn = platform::create_private_folder(&data)
            .and_then(|()| File::create(data.join("deploy.lock")));
        let turn = turn.with_context(|| format!("cannot write in {}", data.display()))?;
        turn.lock()?;
        Ok(Self { listen, now, bundle, own: data, warnings: Vec::new(), _turn: turn })
    }

    pub async fn take(mut self, step: HostStep) -> Result<HostReport> {
        Ok(HostReport { outcome: self.carry_out(step).await?, warnings: self.warnings })
    }

    async fn carry_out(&mut self, step: HostStep) -> Result<HostOutcome> {
        let is_ours = |node: &RunningNode| node.key_file.parent() == Some(&self.bundle);
        match (step, self.running()) {
            (HostStep::Survey, _) => self.survey().await.map(HostOutcome::Lacking),
            (HostStep::Stop, None) => Ok(HostOutcome::Absent),
            (HostStep::Stop, Some(node)) => self.stop(&node).await.map(|()| HostOutcome::Stopped),
            (_, None) => self.start().await.map(|()| HostOutcome::Started),
            (_, Some(node)) if is_ours(&node) => Ok(HostOutcome::Unchanged),
            (HostStep::Start, Some(_)) => Ok(HostOutcome::Outdated),
            (HostStep::Replace, Some(node)) => {
                self.stop(&node).await?;
                self.start().await?;
                self.remove_bundles_but(node.key_file.parent());
                Ok(HostOutcome::Upgraded)
            }
        }
    }

    fn running(&self) -> Option<RunningNode> {
        RunningNode::find(Some(&self.data())).or_else(|| RunningNode::find(Some(&self.own)))
    }

    /// The data folder that the last node was deployed with.
    fn data(&self) -> PathBuf {
        std::fs::read_link(self.own.join(DATA_LINK)).unwrap_or_else(|_| self.own.clone())
    }

    fn move_to(&mut self, data: &Path) -> Result<()> {
        let (old, link) = (self.data(), self.own.join(DATA_LINK));
        if old != data {
            if old.join(LOG).exists() {
                self.warnings.push(format!("its earlier jobs and data stay in {}", old.display()));
            }
            std::fs::remove_file(&link).ok();
            platform::symlink(data, &link)?;
        }
        Ok(())
    }

    /// Returns once the node has a master.
    async fn start(&mut self) -> Result<()> {
        let NodeSettings { flags, data_dir } =
            serde_json::from_slice(&std::fs::read(self.bundle.join(FLAGS))?)?;
        let home = std::env::home_dir().unwrap_or_default();
        let data = data_dir.map_or_else(|| self.own.clone(), |it| home.join(it));
        let mut node = Command::new(self.bundle.join(BINARY));
        node.args(["node", "--background", "--listen", &self.listen.to_string(), "--peers"]);
        node.arg(self.bundle.join(peers::FILE_NAME)).arg("--data-dir").arg(&data);
        let ended = node.args(flags).stdin(Stdio::null()).current_dir(home).output()?;
        let said = String::from_utf8_lossy(&ended.stderr);
        ensure!(ended.status.success(), "{}", said.trim().trim_start_matches("error: "));
        self.warnings.extend(
            said.lines().filter_map(|line| line.strip_prefix("warning: ")).map(String::from),
        );
        self.move_to(&data)?;
        self.connect().await.map(drop)
    }

    async fn connect(&self) -> Result<Client> {
        let ended = || format!("its node has ended; see {}", self.data().join(LOG).display());
        let node = self.running().with_context(ended)?;
        let (entries, key) =
            (vec![PeerEntry::Address(node.address)], ClusterKey::read(&node.key_file)?);
        Ok(Client::remote(Remote::connect(entries, key, drop).await?))
    }

    /// The first signal has a node drain, and a second ends it.
    async fn stop(&self, node: &RunningNode) -> Result<()> {
        platform::terminate(node.pid)?;
        let deadline = Instant::now() + TIMEOUT;
        while self.running().is_some() {
            if self.now {
                ensure!(Instant::now() < deadline, "its node, process {}, does not end", node.pid);
                platform::terminate(node.pid).ok();
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn survey(&self) -> Result<Vec<(String, String)>> {
        let (mut client, deadline) = (self.connect().await?, Instant::now() + TIMEOUT);
        loop {
            let absent = client.status().await?.absent;
            if absent.is_empty() || Instant::now() > deadline {
                return Ok(absent
                    .into_iter()
                    .map(|it| (it.entry, it.reason.to_string()))
                    .collect());
            }
            sleep(POLL).await;
        }
    }

    /// Machines that share this home may still run the `last` one.
    fn remove_bundles_but(&self, last: Option<&Path>) {
        let folders = self.bundle.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
        for folder in folders.map(|folder| folder.path()) {
            if folder != self.bundle && Some(&*folder) != last && folder.join(FLAGS).exists() {
                std::fs::remove_dir_all(folder).ok();
            }
        }
    }
}
