//! Works out which cluster a command is meant for, and connects to it.

use std::path::{Path, PathBuf};

use taskgrove_protocol::limits::THREADS;

use super::output::notice;
use super::{Exit, OrUsage};
use crate::client::{Client, Remote};
use crate::setup::ClusterKey;
use crate::setup::folder::Doorplate;
use crate::setup::peers::{self, Entry};
use crate::text;

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct ClusterArgs {
    /// The list of the cluster's machines [default: $TASKGROVE_PEERS, else ./IP.txt]
    #[arg(long, global = true, value_name = "FILE")]
    peers: Option<PathBuf>,
    /// The cluster key [default: cluster.key beside the peers file]
    #[arg(long, global = true, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
    /// Use no cluster, even if there is one
    #[arg(long, global = true, conflicts_with = "peers")]
    pub local: bool,
    /// Threads of a node, or of a command that computes by itself [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=i64::from(THREADS)))]
    pub threads: Option<u16>,
    /// Where a node keeps its identity and its jobs [default: in the user's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

impl ClusterArgs {
    /// The peers file that was named, or else the one in this folder.
    pub fn peers_file(&self) -> Option<PathBuf> {
        let named = || std::env::var_os("TASKGROVE_PEERS").filter(|name| !name.is_empty());
        let here = || Some(PathBuf::from(peers::FILE_NAME)).filter(|path| path.exists());
        self.peers.clone().or_else(|| named().map(PathBuf::from)).or_else(here)
    }

    pub fn key_file_for(&self, peers_file: &Path) -> PathBuf {
        self.key_file.clone().unwrap_or_else(|| peers_file.with_file_name(ClusterKey::FILE_NAME))
    }

    pub fn threads(&self) -> u16 {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.unwrap_or_else(|| cores().min(THREADS.into()) as u16)
    }

    /// The key of the cluster that a command would use, even if it is to use none.
    pub fn key(&self) -> Option<ClusterKey> {
        let of_node = || Some(Doorplate::find(self.data_dir.as_deref())?.key_file);
        let named = self.peers_file().map(|file| self.key_file_for(&file));
        ClusterKey::read(&named.or(self.key_file.clone()).or_else(of_node)?).ok()
    }

    /// For a command that makes no sense without a cluster.
    pub async fn connect(&self) -> Result<Client, Exit> {
        match self.find().await? {
            Some(client) => Ok(client),
            None if self.local => {
                Err(Exit::usage("this command needs a cluster; leave --local out"))
            }
            None => Err(Exit::Failed(anyhow::anyhow!(NO_CLUSTER))),
        }
    }

    /// For a command about the node on this machine.
    pub async fn connect_here(&self) -> Result<Client, Exit> {
        let missing = || Exit::usage("no node of yours runs on this machine; give a node's name");
        let plate = Doorplate::find(self.data_dir.as_deref()).ok_or_else(missing)?;
        let key = ClusterKey::read(self.key_file.as_ref().unwrap_or(&plate.key_file)).or_usage()?;
        Ok(Client::remote(Remote::connect(vec![Entry::Address(plate.address)], key, notice).await?))
    }

    /// For a command that starts a job. One that is to `detach` cannot be computed by the command.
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
                notice(format_args!(
                    "Running locally, on {}",
                    text::count(threads.into(), "thread")
                ));
                Ok(Client::alone(threads))
            }
        }
    }

    /// The cluster, if there is one.
    pub async fn find(&self) -> Result<Option<Client>, Exit> {
        let (entries, key_file) = if self.local {
            return Ok(None);
        } else if let Some(file) = self.peers_file() {
            let entries = peers::read(&file).or_usage()?;
            if entries.is_empty() {
                let file = file.display();
                return Err(Exit::usage(format!(
                    "{file} lists no machines; add some, or give --local"
                )));
            }
            notice(format_args!("Using the cluster in {}", file.display()));
            (entries, self.key_file_for(&file))
        } else if let Some(Doorplate { address, key_file, .. }) =
            Doorplate::find(self.data_dir.as_deref())
        {
            notice(format_args!("Using the node on this machine, at {address}"));
            (vec![Entry::Address(address)], self.key_file.clone().unwrap_or(key_file))
        } else if let Some(folder) = &self.data_dir {
            return Err(anyhow::anyhow!(
                "no node is running in {}; start one, or give --local",
                folder.display()
            )
            .into());
        } else {
            return Ok(None);
        };
        let key = ClusterKey::read(&key_file).or_usage()?;
        Ok(Some(Client::remote(Remote::connect(entries, key, notice).await?)))
    }
}

const NO_CLUSTER: &str = "there is no IP.txt here and no node on this machine; give --peers FILE, or start `taskgrove node`";
