//! Moves a blob from one node's disk to another's.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::{Bytes, BytesMut};
use taskgrove_cluster::SILENCE;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::BATCH_BYTES;
use tokio::io::AsyncReadExt;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::warn;

use crate::network::{Channel, Endpoint, Purpose};
use crate::store::Blobs;

/// Gets `blob` from the first of `holders` that has it whole. Returns whether one did.
pub async fn fetch(
    endpoint: &Endpoint,
    blobs: &Blobs,
    blob: BlobId,
    holders: &[SocketAddr],
) -> bool {
    for &address in holders {
        let fetched = async {
            let greeted = endpoint.dial(address, Purpose::Fetch(blob)).await?;
            receive(greeted.channel, blobs.clone(), blob).await
        };
        match fetched.await {
            Ok(()) => return true,
            Err(error) => warn!("cannot fetch blob {blob:?} from {address}: {error:#}"),
        }
    }
    false
}

async fn receive(mut channel: Channel, blobs: Blobs, blob: BlobId) -> Result<()> {
    let mut new = spawn_blocking(move || blobs.create()).await??;
    loop {
        let chunk: Bytes =
            timeout(SILENCE * 4, channel.receive()).await.context("it stalled")??;
        if chunk.is_empty() {
            break;
        }
        new = spawn_blocking(move || new.append(&chunk).map(|()| new)).await??;
    }
    ensure!(new.id() == blob, "its copy is damaged");
    Ok(spawn_blocking(move || new.commit()).await??)
}

pub async fn send(mut channel: Channel, blobs: &Blobs, blob: BlobId) -> Result<()> {
    let mut file = tokio::fs::File::open(blobs.path(blob)).await?;
    loop {
        let mut chunk = BytesMut::with_capacity(BATCH_BYTES);
        file.read_buf(&mut chunk).await?;
        channel.send(&chunk).await?;
        if chunk.is_empty() {
            // The other end closes once it has everything.
            channel.receive::<()>().await.ok();
            return Ok(());
        }
    }
}
