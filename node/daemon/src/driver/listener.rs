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
use crate::network::{Authenticated, Channel, Endpoint, Incoming, Order, Purpose};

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
            let fetch = async {
                self.endpoint.dial_for_blobs(address).await?.fetch(&self.node.blobs, blob).await
            };
            match fetch.await {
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
            Introduction::Blobs => return self.serve_blobs(channel).await,
            Introduction::Output => return self.send_output(channel).await,
        };
        self.node.send(Event::Linked(channel, remote)).await;
    }

    /// Carries out orders until the other end closes, or one fails.
    async fn serve_blobs(&self, mut channel: Channel) {
        while let Ok(order) = channel.receive().await {
            let has_succeeded = match order {
                Order::Fetch(blob) => self.send_blob(&mut channel, blob).await,
                Order::Upload(blob) => self.receive_blob(&mut channel, blob).await,
                Order::Ping => channel.send(&()).await.is_ok(),
            };
            if !has_succeeded {
                return channel.close().await;
            }
        }
    }

    async fn send_blob(&self, channel: &mut Channel, blob: BlobId) -> bool {
        let blobs = &self.node.blobs;
        let Err(error) = channel.send_blob(blobs, blob).await else { return true };
        if error.downcast_ref().is_some_and(|cause| blobs.has_lost(blob, cause)) {
            self.node.tell(Input::BlobLost(blob)).await;
        }
        false
    }

    async fn send_output(&self, mut channel: Channel) {
        while let Ok(request) = channel.receive().await
            && channel.send(&self.node.printed(&request)).await.is_ok()
        {}
    }

    /// The core hears of the blob before the client does, and so before its next request.
    async fn receive_blob(&self, channel: &mut Channel, blob: BlobId) -> bool {
        let stored = channel.receive_blob(&self.node.blobs, blob).await;
        if stored.is_ok() {
            self.node.tell(Input::BlobStored(blob)).await;
        }
        channel.send_receipt(&stored).await;
        stored.is_ok()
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
