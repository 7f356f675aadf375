//! A cluster of processes on this machine, for a bench that has no other.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use anyhow::{Context, Result, ensure};
use taskgrove_client::{Client, Remote};
use taskgrove_machine::{ClusterKey, PeerEntry, RunningNode, peers};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::Testbed;
use super::process::{self, POLL, Process, STARTING};

/// Past this, heartbeats and idle threads are much of what one machine would measure.
pub const MOST_LOCAL_NODES: usize = 64;

/// The part of the cores that capped threads share. Network threads and disks need the rest.
const COMPUTING_PERCENT: usize = 75;

/// How many of the ports that are free over TCP are tried over UDP.
const PORT_TRIES: usize = 16;

pub struct LocalCluster {
    /// Before the folder, so that they have stopped writing when it is removed.
    nodes: Vec<Process>,
    entries: Vec<PeerEntry>,
    folder: TempDir,
}

/// The percentage of a core that each of `peers` threads can have without slowing another.
pub fn fair_share(peers: usize, cores: usize) -> u8 {
    if peers <= cores { 100 } else { (cores * COMPUTING_PERCENT / peers).max(1) as u8 }
}

impl LocalCluster {
    /// Starts a node for each of the `shares`. The first is master, and the volunteers' way in.
    pub async fn start(shares: &[u8], notice: fn(String)) -> Result<(Self, Client, Testbed)> {
        let folder = process::folder()?;
        let (key, _) = ClusterKey::read_or_create(&folder.path().join(ClusterKey::FILE_NAME))?;
        let mut cluster = Self { nodes: Vec::new(), entries: Vec::new(), folder };
        for &share in shares {
            cluster.add_node(share).await?;
        }
        let master = cluster.entries[..1].to_vec();
        let mut client = Client::remote(Remote::connect(master, key, notice).await?);
        let testbed = cluster.await_online(&mut client).await?.local(shares);
        Ok((cluster, client, testbed))
    }

    /// Returns once it listens, so that it cannot take a port that was chosen for the next.
    async fn add_node(&mut self, share: u8) -> Result<()> {
        let (name, address) = (format!("local-{}", self.nodes.len() + 1), free_address()?);
        let (folder, listen) = (self.folder.path(), address.to_string());
        let role = if self.nodes.is_empty() {
            std::fs::write(folder.join(peers::FILE_NAME), &listen)?;
            "--master"
        } else {
            "--no-volunteers"
        };
        let arguments =
            ["node", role, "--listen", &listen, "--peers", peers::FILE_NAME, "--data-dir", &name];
        self.nodes.push(Process::spawn(&name, share, &arguments, folder)?);
        self.entries.push(PeerEntry::Address(address));
        let (data, deadline) = (folder.join(&name), Instant::now() + STARTING);
        while RunningNode::find(Some(&data)).is_none() {
            self.pause(deadline).await?;
        }
        Ok(())
    }

    async fn await_online(&mut self, client: &mut Client) -> Result<Testbed> {
        let deadline = Instant::now() + STARTING;
        loop {
            let testbed = Testbed::survey(&client.status().await?, &self.entries).await;
            if testbed.nodes.len() == self.nodes.len() {
                return Ok(testbed);
            }
            self.pause(deadline).await?;
        }
    }

    /// Waits a moment for the nodes, unless that has become pointless.
    async fn pause(&mut self, deadline: Instant) -> Result<()> {
        self.nodes.iter_mut().try_for_each(Process::check)?;
        ensure!(Instant::now() < deadline, "the local nodes do not start; try fewer --nodes");
        sleep(POLL).await;
        Ok(())
    }
}

/// A node has one port number for QUIC and for the join page.
fn free_address() -> Result<SocketAddr> {
    let try_one = || {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?.local_addr().ok()?;
        UdpSocket::bind(address).ok().map(|_| address)
    };
    (0..PORT_TRIES).find_map(|_| try_one()).context("cannot find a free port on 127.0.0.1")
}

#[cfg(test)]
mod tests {
    use super::fair_share;

    #[test]
    fn only_peers_that_outnumber_the_cores_are_capped() {
        let shares = [(2, 2), (8, 16), (3, 2), (8, 2), (9, 8), (128, 1)];
        assert_eq!(
            shares.map(|(peers, cores)| fair_share(peers, cores)),
            [100, 100, 50, 18, 66, 1]
        );
    }
}
