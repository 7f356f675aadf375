//! Moves a blob over a connection of its own.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{BATCH_BYTES, OUTPUT_CAP_BYTES};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Channel, Endpoint, Purpose};
use crate::store::Blobs;

/// How long a transfer may stand still.
const STALL: Duration = Duration::from_secs(6);

impl Endpoint {
    /// Gets `blob` from the node at `address`.
    pub async fn fetch(&self, address: SocketAddr, blobs: &Blobs, blob: BlobId) -> Result<()> {
        self.dial(address, Purpose::Fetch(blob)).await?.channel.receive_blob(blobs, blob).await
    }

    /// Gives `blob` to the node at `address`.
    pub async fn upload(&self, address: SocketAddr, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let mut channel = self.dial(address, Purpose::Upload(blob)).await?.channel;
        let sent = channel.send_blob(blobs, blob).await;
        // A node that gives up halfway says why.
        match channel.receive::<Result<(), String>>().await {
            Ok(stored) => stored.map_err(|fault| anyhow!(fault)),
            Err(lost) => sent.and(Err(lost.into())),
        }
    }
}

impl Channel {
    pub async fn receive_blob(&mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let blobs = blobs.clone();
        let mut new = spawn_blocking(move || blobs.create()).await??;
        let mut length = 0;
        loop {
            let chunk: Bytes = timeout(STALL, self.receive()).await.context("it stalled")??;
            if chunk.is_empty() {
                break;
            }
            length += chunk.len() as u64;
            ensure!(length <= OUTPUT_CAP_BYTES, "it is over {} MiB", OUTPUT_CAP_BYTES >> 20);
            new = spawn_blocking(move || new.append(&chunk).map(|()| new)).await??;
        }
        ensure!(new.id() == blob, "its copy is damaged");
        Ok(spawn_blocking(move || new.commit()).await??)
    }

    pub async fn send_blob(&mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let mut offset = 0;
        loop {
            let blobs = blobs.clone();
            let (chunk, _) =
                spawn_blocking(move || blobs.read_part(blob, offset, BATCH_BYTES)).await??;
            self.send(&chunk).await?;
            if chunk.is_empty() {
                return Ok(());
            }
            offset += chunk.len() as u64;
        }
    }
}
