//! A cluster of processes on this machine, for a bench that has no other.

use anyhow::{Result, ensure};
use taskgrove_client::{Client, Remote};
use taskgrove_harness::LocalCluster;
use taskgrove_machine::{ClusterKey, PeerEntry};

use super::process;
use super::testbed::Testbed;

/// Past this many local nodes, heartbeats and idle threads are much of what one machine would
/// measure.
pub const MOST_LOCAL_NODES: usize = 64;

/// The part of the cores that capped threads share. Network threads and disks need the rest.
const COMPUTING_PERCENT: usize = 75;

/// The percentage of a core that each of `peers` threads can have without slowing another.
pub fn fair_share(peers: usize, cores: usize) -> u8 {
    if peers <= cores { 100 } else { (cores * COMPUTING_PERCENT / peers).max(1) as u8 }
}

/// Starts a one-thread node for each of the `shares` of a core. The first is master, and the
/// volunteers' way in.
pub async fn start_local(
    shares: &[u8],
    allows_programs: bool,
    notice: fn(String),
) -> Result<(LocalCluster, Client, Testbed)> {
    let flags = |(place, share)| {
        let volunteers = if place == 0 { "" } else { "--no-volunteers" };
        let programs = if allows_programs { "--allow-programs" } else { "" };
        format!("--threads 1 --cpu {share} {volunteers} {programs}")
    };
    let flags: Vec<_> = shares.iter().enumerate().map(flags).collect();
    let (binary, folder) = (std::env::current_exe()?, process::folder()?);
    let path = folder.path().to_owned();
    let start = move || {
        LocalCluster::start(&binary, folder, &flags, |node| process::tie_to_bench(node, &path))
    };
    let cluster = tokio::task::spawn_blocking(start).await??;
    let key = ClusterKey::read(&cluster.path(ClusterKey::FILE_NAME))?;
    let entries: Vec<_> = cluster.addresses().iter().copied().map(PeerEntry::Address).collect();
    let mut client = Client::remote(Remote::connect(entries[..1].to_vec(), key, notice).await?);
    let testbed = Testbed::survey(&client.status().await?, &entries).await;
    ensure!(
        testbed.nodes.len() == shares.len(),
        "a local node has gone offline; try fewer --nodes"
    );
    Ok((cluster, client, testbed.local(shares)))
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
