//! Keeps the core told of other nodes' addresses.

use std::time::Duration;

use taskgrove_cluster::Input;
use taskgrove_machine::PeerEntry;
use taskgrove_protocol::api::Listed;

use super::Handle;
use crate::network::{MdnsPeers, resolve};

const LOOKUP_AFTER_FAILURE: Duration = Duration::from_secs(5);
const LOOKUP_AFTER_SUCCESS: Duration = Duration::from_secs(60);

pub(super) fn spawn(peers: Vec<PeerEntry>, mdns: Option<MdnsPeers>, node: &Handle) {
    for entry in peers.into_iter().filter(|entry| matches!(entry, PeerEntry::Name(..))) {
        tokio::spawn(watch_name(entry, node.clone()));
    }
    if let Some(mdns) = mdns {
        tokio::spawn(watch_mdns(mdns, node.clone()));
    }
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
