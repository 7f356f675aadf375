//! Makes and accepts a node's connections, and hands each to whatever it is for.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use taskgrove_cluster::{Input, Remote};
use taskgrove_machine::text;
use taskgrove_protocol::api::Absence;
use taskgrove_protocol::handshake::Introduction;
use taskgrove_protocol::limits::{HANDSHAKES, NODES};
use taskgrove_protocol::{BlobId, PeerId};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::warn;

use super::{Event, Handle, Shutdown};
use crate::network::{Authenticated, Channel, Endpoint, Incoming, Purpose};

pub(super) struct Listener {
    endpoint: Endpoint,
    me: PeerId,
    port: u16,
    /// Drawn when this process started.
    start: u64,
    node: Handle,
    /// Why each address was last turned away, so that one who keeps trying is logged once.
    refused: Mutex<HashMap<IpAddr, Absence>>,
}

impl Listener {
    /// Starts to accept connections.
    pub fn open(endpoint: Endpoint, me: PeerId, port: u16, node: Handle) -> Arc<Self> {
        let start = taskgrove_machine::random::number();
        let listener =
            Arc::new(Self { endpoint, me, port, start, node, refused: Mutex::default() });
        tokio::spawn(listener.clone().accept_all());
        listener
    }

    async fn accept_all(self: Arc<Self>) {
        let handshakes = Arc::new(Semaphore::new(HANDSHAKES));
        loop {
            let incoming = self.endpoint.incoming().await;
            if let Ok(turn) = handshakes.clone().try_acquire_owned() {
                tokio::spawn(self.clone().accept(incoming, turn));
            }
        }
    }

    async fn accept(self: Arc<Self>, incoming: Incoming, turn: OwnedSemaphorePermit) {
        let address = incoming.address;
        let authenticated = self.endpoint.accept(incoming, self.purpose()).await;
        drop(turn);
        match authenticated {
            Ok(authenticated) => self.admit(authenticated, address.ip()).await,
            Err(Absence::NoAnswer { .. }) => {}
            Err(reason) => self.log_refusal(address, reason),
        }
    }

    pub async fn dial(self: Arc<Self>, address: SocketAddr) {
        let outcome = match self.endpoint.dial(address, self.purpose()).await {
            Ok(authenticated) if self.has_our_identity(&authenticated) => {
                warn!("the node at {address} has this one's identity: one data folder is a copy");
                return self.node.send(Event::End(Shutdown::DuplicateIdentity)).await;
            }
            Ok(authenticated) => {
                let peer = authenticated.peer;
                self.admit(authenticated, address.ip()).await;
                Ok(peer)
            }
            Err(reason) => Err(reason),
        };
        self.node.tell(Input::Dialled(address, outcome)).await;
    }

    fn purpose(&self) -> Purpose {
        Purpose::Node { port: self.port, start: self.start }
    }

    /// Whether another process has our identity, as happens where a lab clones its disks.
    fn has_our_identity(&self, other: &Authenticated) -> bool {
        other.peer == self.me
            && matches!(other.introduction, Introduction::Node { start, .. } if start != self.start)
    }

    /// Gets `blob` from the first of `holders` that has it whole.
    pub async fn fetch(self: Arc<Self>, blob: BlobId, holders: Vec<SocketAddr>) {
        for address in holders {
            match self.endpoint.fetch(address, &self.node.blobs, blob).await {
                Ok(()) => return self.node.tell(Input::BlobStored(blob)).await,
                Err(error) => warn!("cannot fetch blob {blob:?} from {address}: {error:#}"),
            }
        }
        self.node.tell(Input::FetchFailed(blob)).await;
    }

    async fn admit(
        &self,
        Authenticated { channel, peer, introduction }: Authenticated,
        ip: IpAddr,
    ) {
        let remote = match introduction {
            _ if peer == self.me => return drop(tokio::spawn(channel.close())),
            Introduction::Client => Remote::Client,
            Introduction::Node { port, you, .. } => Remote::Node {
                id: peer,
                address: SocketAddr::new(ip, port),
                sees_us_at: SocketAddr::new(you, self.port),
            },
            Introduction::Fetch(blob) => return self.send_blob(channel, blob).await,
            Introduction::Output => return self.send_output(channel).await,
            Introduction::Upload(blob) => return self.receive_blob(channel, blob).await,
        };
        self.node.send(Event::Linked(channel, remote)).await;
    }

    /// The other end closes once it has everything, and sees for itself if it has not.
    async fn send_blob(&self, mut channel: Channel, blob: BlobId) {
        let blobs = &self.node.blobs;
        match channel.send_blob(blobs, blob).await {
            Ok(()) => drop(channel.receive::<()>().await),
            Err(error) if error.downcast_ref().is_some_and(|e| blobs.has_lost(blob, e)) => {
                self.node.tell(Input::BlobLost(blob)).await
            }
            Err(_) => {}
        }
    }

    async fn send_output(&self, mut channel: Channel) {
        while let Ok(request) = channel.receive().await
            && channel.send(&self.node.printed(&request)).await.is_ok()
        {}
    }

    /// The core hears of the blob before the client does, and so before its next request.
    async fn receive_blob(&self, mut channel: Channel, blob: BlobId) {
        let stored = channel.receive_blob(&self.node.blobs, blob).await;
        if stored.is_ok() {
            self.node.tell(Input::BlobStored(blob)).await;
        }
        channel.send(&stored.map_err(|error| format!("{error:#}"))).await.ok();
        channel.close().await;
    }

    fn log_refusal(&self, address: SocketAddr, reason: Absence) {
        let mut refused = self.refused.lock();
        if refused.len() >= NODES {
            refused.clear();
        }
        if refused.insert(address.ip(), reason.clone()).as_ref() != Some(&reason) {
            warn!("refused {address}: {}", text::line(&reason.to_string()));
        }
    }
}
