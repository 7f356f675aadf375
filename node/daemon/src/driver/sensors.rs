//! Keeps the core told of what changes slowly: other nodes' addresses, and the machine's load.

use std::time::{Duration, Instant};

use taskgrove_cluster::Input;
use taskgrove_machine::{PeerEntry, platform};
use taskgrove_protocol::api::Listed;

use super::Handle;
use crate::network::{MdnsPeers, resolve};

const LOOKUP_AFTER_FAILURE: Duration = Duration::from_secs(5);
const LOOKUP_AFTER_SUCCESS: Duration = Duration::from_secs(60);
const LOAD_SAMPLE: Duration = Duration::from_secs(1);

pub(super) fn spawn(peers: Vec<PeerEntry>, mdns: Option<MdnsPeers>, node: &Handle) {
    for entry in peers.into_iter().filter(|entry| matches!(entry, PeerEntry::Name(..))) {
        tokio::spawn(watch_name(entry, node.clone()));
    }
    if let Some(mdns) = mdns {
        tokio::spawn(watch_mdns(mdns, node.clone()));
    }
    tokio::spawn(watch_load(node.clone()));
}

/// An entry as far as it is known without a look-up.
pub(super) fn listed(entry: &PeerEntry) -> Listed {
    let addresses = match entry {
        PeerEntry::Address(address) => vec![*address],
        PeerEntry::Name(..) => Vec::new(),
    };
    Listed { entry: entry.to_string(), addresses }
}

async fn watch_name(entry: PeerEntry, node: Handle) {
    let mut known = Vec::new();
    loop {
        let addresses = resolve(&entry).await;
        let pause = if addresses.is_empty() { LOOKUP_AFTER_FAILURE } else { LOOKUP_AFTER_SUCCESS };
        if !addresses.is_empty() && addresses != known {
            known.clone_from(&addresses);
            node.tell(Input::Resolved(Listed { entry: entry.to_string(), addresses })).await;
        }
        tokio::time::sleep(pause).await;
    }
}

async fn watch_mdns(mdns: MdnsPeers, node: Handle) {
    while let Some(addresses) = mdns.next().await {
        node.tell(Input::Resolved(Listed { entry: addresses[0].to_string(), addresses })).await;
    }
}

/// Reports the machine's load less our own.
async fn watch_load(node: Handle) {
    let Ok(mut system) = sysinfo::System::new() else { return };
    system.refresh_cpu_usage();
    loop {
        let (start, used) = (Instant::now(), platform::process_cpu_time());
        tokio::time::sleep(LOAD_SAMPLE).await;
        system.refresh_cpu_usage();
        let own_cores =
            platform::process_cpu_time().saturating_sub(used).div_duration_f32(start.elapsed());
        let others = system.global_cpu_usage() - 100.0 * own_cores / system.cpus().len() as f32;
        node.tell(Input::Load(others.round() as u8)).await;
    }
}
