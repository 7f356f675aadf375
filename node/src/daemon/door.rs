//! Makes and accepts a node's connections, and hands each to whatever it is for.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use taskgrove_cluster::{Input, Remote};
use taskgrove_protocol::api::Absence;
use taskgrove_protocol::handshake::Introduction;
use taskgrove_protocol::limits::{HANDSHAKES, NODES};
use taskgrove_protocol::{BlobId, PeerId};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::warn;

use super::{Event, Handle, transfer};
use crate::network::{Endpoint, Greeted, Incoming, Purpose};
use crate::store::Blobs;
use crate::text;

pub(super) struct Door {
    pub endpoint: Endpoint,
    pub me: PeerId,
    pub port: u16,
    pub blobs: Blobs,
    pub node: Handle,
    /// Why each address was last turned away, so that one who keeps trying is logged once.
    pub refused: Mutex<HashMap<IpAddr, Absence>>,
}

impl Door {
    pub async fn accept_all(self: Arc<Self>) {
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
        let greeted = self.endpoint.accept(incoming, Purpose::Node { port: self.port }).await;
        drop(turn);
        match greeted {
            Ok(greeted) => self.admit(greeted, address.ip()).await,
            Err(Absence::NoAnswer { .. }) => {}
            Err(reason) => self.log_refusal(address, reason),
        }
    }

    pub async fn dial(self: Arc<Self>, address: SocketAddr) {
        let outcome = match self.endpoint.dial(address, Purpose::Node { port: self.port }).await {
            Ok(greeted) => {
                let peer = greeted.peer;
                self.admit(greeted, address.ip()).await;
                Ok(peer)
            }
            Err(reason) => Err(reason),
        };
        self.node.tell(Input::Dialled(address, outcome)).await;
    }

    pub async fn fetch(self: Arc<Self>, blob: BlobId, holders: Vec<SocketAddr>) {
        let input = match transfer::fetch(&self.endpoint, &self.blobs, blob, &holders).await {
            true => Input::BlobStored(blob),
            false => Input::FetchFailed(blob),
        };
        self.node.tell(input).await;
    }

    async fn admit(&self, Greeted { channel, peer, introduction }: Greeted, ip: IpAddr) {
        let remote = match introduction {
            _ if peer == self.me => return drop(tokio::spawn(channel.close())),
            Introduction::Client => Remote::Client,
            Introduction::Node { port, you } => Remote::Node {
                id: peer,
                address: SocketAddr::new(ip, port),
                sees_us_at: SocketAddr::new(you, self.port),
            },
            Introduction::Fetch(blob) => {
                if let Err(error) = transfer::send(channel, &self.blobs, blob).await {
                    warn!("cannot send blob {blob:?} to {ip}: {error:#}");
                }
                return;
            }
        };
        self.node.send(Event::Linked(channel, remote)).await;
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
