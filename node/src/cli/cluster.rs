//! Works out which cluster a command is meant for, and connects to it.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use taskgrove_client::{Client, Relay, Remote};
use taskgrove_gateway::Dialer;
use taskgrove_jobs::FileSearch;
use taskgrove_machine::profile::cores;
use taskgrove_machine::{ClusterKey, PeerEntry, RunningNode, peers, text};
use taskgrove_protocol::limits::THREADS;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::{Exit, OrUsage, notice};

const NO_CLUSTER: &str = "there is no IP.txt here and no node on this machine; give --peers FILE, or start `taskgrove node`";

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct ClusterArgs {
    /// The list of the cluster's machines [default: $TASKGROVE_PEERS, else ./IP.txt]
    #[arg(long, global = true, value_name = "FILE")]
    peers: Option<PathBuf>,
    /// The cluster key [default: cluster.key beside the peers file]
    #[arg(long, global = true, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
    /// Use these nodes' HTTP ports, and a `programs` token in $TASKGROVE_TOKEN, in place of the key
    #[arg(long, global = true, value_name = "URL", value_delimiter = ',', conflicts_with_all = ["peers", "local"])]
    pub api: Vec<String>,
    /// With --api or an https link, trust only the certificates in this file
    #[arg(long, global = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Use no cluster, even if there is one
    #[arg(long, global = true, conflicts_with = "peers")]
    pub local: bool,
    /// Threads of a node, or of a command that computes by itself [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=i64::from(THREADS)))]
    pub threads: Option<u16>,
    /// Where a node or a volunteer keeps its identity, and a node its jobs [default: in the user's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Whether standard error is a program's, and so has nothing that merely informs.
    #[arg(skip)]
    pub is_quiet: bool,
}

impl ClusterArgs {
    /// What reaches join pages.
    pub fn dialer(&self) -> anyhow::Result<Dialer> {
        let Some(file) = &self.ca_file else { return Ok(Dialer::new(Vec::new())) };
        let roots =
            CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let roots = roots.with_context(|| format!("cannot read {}", file.display()))?;
        anyhow::ensure!(!roots.is_empty(), "{} has no certificate in PEM", file.display());
        Ok(Dialer::new(roots))
    }

    fn informer(&self) -> fn(String) {
        if self.is_quiet { drop } else { notice }
    }

    /// The peers file that was named, or else the one in this folder.
    pub fn peers_file(&self) -> Option<PathBuf> {
        let named = || std::env::var_os("TASKGROVE_PEERS").filter(|name| !name.is_empty());
        let here = || Some(PathBuf::from(peers::FILE_NAME)).filter(|path| path.exists());
        self.peers.clone().or_else(|| named().map(PathBuf::from)).or_else(here)
    }

    /// The peers file that was named, or else the path that one would have in this folder.
    pub fn expected_peers_file(&self) -> PathBuf {
        self.peers_file().unwrap_or_else(|| peers::FILE_NAME.into())
    }

    /// The node that runs on this machine.
    pub fn node_here(&self) -> Option<RunningNode> {
        RunningNode::find(self.data_dir.as_deref())
    }

    pub fn key_file_for(&self, peers_file: &Path) -> PathBuf {
        self.key_file.clone().unwrap_or_else(|| peers_file.with_file_name(ClusterKey::FILE_NAME))
    }

    pub fn threads(&self) -> u16 {
        self.threads.unwrap_or_else(|| cores().min(THREADS.into()) as u16)
    }

    /// The key of the cluster that a command would use, even if it is to use none.
    pub fn key(&self) -> Option<ClusterKey> {
        let of_node = || Some(self.node_here()?.key_file);
        let named = self.peers_file().map(|file| self.key_file_for(&file));
        ClusterKey::read(&named.or(self.key_file.clone()).or_else(of_node)?).ok()
    }

    /// A search for a job's files, which leaves the cluster's key out.
    pub fn file_search(&self) -> FileSearch {
        FileSearch::new(self.key())
    }

    /// Connects for a command that makes no sense without a cluster.
    pub async fn connect(&self) -> Result<Client, Exit> {
        match self.find().await? {
            Some(client) => Ok(client),
            None if self.local => {
                Err(Exit::usage("this command needs a cluster; leave --local out"))
            }
            None => Err(Exit::Failed(anyhow!(NO_CLUSTER))),
        }
    }

    /// Connects to the node on this machine.
    pub async fn connect_here(&self) -> Result<Client, Exit> {
        let missing = || Exit::usage("no node of yours runs on this machine; give a node's name");
        self.dial_node(self.node_here().ok_or_else(missing)?).await
    }

    /// Connects to the cluster, or else starts a node in this process, unless the job is to `detach`.
    pub async fn connect_or_embed(&self, detach: bool) -> Result<Client, Exit> {
        match (self.find().await?, self.threads()) {
            (Some(client), _) => Ok(client),
            (None, _) if detach && self.local => {
                Err(Exit::usage("nothing to detach from: a --local job ends with its command"))
            }
            (None, _) if detach => {
                Err(Exit::usage(format!("nothing to detach from: {NO_CLUSTER}")))
            }
            (None, 0) => Err(Exit::usage("with no cluster, --threads must be 1 or more")),
            (None, threads) => {
                let count = text::count(threads.into(), "thread");
                self.informer()(format!("Running locally, on {count}"));
                Ok(Client::alone(threads, self.informer()))
            }
        }
    }

    /// Connects to the cluster, if there is one.
    pub async fn find(&self) -> Result<Option<Client>, Exit> {
        if self.local {
            return Ok(None);
        }
        if !self.api.is_empty() {
            return self.relay(&self.api).await.map(Some);
        }
        if let Some(file) = self.peers_file() {
            let (entries, shown) = (peers::read(&file).or_usage()?, file.display());
            if entries.is_empty() {
                let advice = "add some, or give --local";
                return Err(Exit::usage(format!("{shown} lists no machines; {advice}")));
            }
            self.informer()(format!("Using the cluster in {shown}"));
            return self.dial(entries, &self.key_file_for(&file)).await.map(Some);
        }
        match (self.node_here(), &self.data_dir) {
            (Some(node), _) => {
                self.informer()(format!("Using the node on this machine, at {}", node.address));
                self.dial_node(node).await.map(Some)
            }
            (None, Some(folder)) => {
                let folder = folder.display();
                Err(anyhow!("no node is running in {folder}; start one, or give --local").into())
            }
            (None, None) => Ok(None),
        }
    }

    /// Connects to these nodes' HTTP ports, with the token in the environment.
    pub async fn relay(&self, urls: &[String]) -> Result<Client, Exit> {
        let missing =
            "set TASKGROVE_TOKEN; `taskgrove token create NAME --role programs` makes one";
        let token = std::env::var("TASKGROVE_TOKEN").or(Err(Exit::usage(missing)))?;
        let relay = Relay::connect(urls, &token, self.ca_file.as_deref()).await?;
        Ok(Client::relayed(relay, self.informer()))
    }

    async fn dial_node(&self, node: RunningNode) -> Result<Client, Exit> {
        let key_file = self.key_file.as_ref().unwrap_or(&node.key_file);
        self.dial(vec![PeerEntry::Address(node.address)], key_file).await
    }

    async fn dial(&self, entries: Vec<PeerEntry>, key_file: &Path) -> Result<Client, Exit> {
        let key = ClusterKey::read(key_file).or_usage()?;
        Ok(Client::remote(Remote::connect(entries, key, self.informer()).await?))
    }
}
