//! Moves a blob over a connection of its own.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_machine::Blobs;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{BATCH_BYTES, OUTPUT_CAP_BYTES};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Channel, Endpoint, Purpose};

/// How long a transfer may stand still.
const STALL: Duration = Duration::from_secs(6);

/// One frame of a transfer. It holds up to [`BATCH_BYTES`] of the blob.
#[derive(Serialize, Deserialize)]
enum TransferFrame {
    Plain(Bytes),
    Lz4(Bytes),
    End,
}

impl TransferFrame {
    /// Compressed, if that saves an eighth.
    fn pack(bytes: Bytes) -> Self {
        if bytes.is_empty() {
            return Self::End;
        }
        let packed = lz4_flex::compress(&bytes);
        if packed.len() < bytes.len() / 8 * 7 {
            Self::Lz4(packed.into())
        } else {
            Self::Plain(bytes)
        }
    }

    fn unpack(self) -> Result<Bytes> {
        Ok(match self {
            Self::Plain(bytes) => bytes,
            Self::Lz4(packed) => lz4_flex::decompress(&packed, BATCH_BYTES)?.into(),
            Self::End => Bytes::new(),
        })
    }
}

impl Endpoint {
    /// Gets `blob` from the node at `address`.
    pub async fn fetch(&self, address: SocketAddr, blobs: &Blobs, blob: BlobId) -> Result<()> {
        self.dial(address, Purpose::Fetch(blob)).await?.channel.receive_blob(blobs, blob).await
    }

    /// Gives `blob` to the node at `address`.
    pub async fn upload(&self, address: SocketAddr, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let mut channel = self.dial(address, Purpose::Upload(blob)).await?.channel;
        let sent = channel.send_blob(blobs, blob).await;
        if sent.as_ref().is_err_and(anyhow::Error::is::<io::Error>) {
            return sent;
        }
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
        loop {
            let frame: TransferFrame =
                timeout(STALL, self.receive()).await.context("it stalled")??;
            if let TransferFrame::End = frame {
                break;
            }
            let append = move || -> Result<_> {
                let bytes = frame.unpack()?;
                let length = new.length() + bytes.len() as u64;
                ensure!(length <= OUTPUT_CAP_BYTES, "it is over {} MiB", OUTPUT_CAP_BYTES >> 20);
                new.write_all(&bytes)?;
                Ok(new)
            };
            new = spawn_blocking(append).await??;
        }
        ensure!(new.id() == blob, "its copy is damaged");
        Ok(spawn_blocking(move || new.commit()).await??)
    }

    /// An error that is the blob's own fault is an [`io::Error`].
    pub async fn send_blob(&mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let mut hasher = Box::new(blake3::Hasher::new());
        loop {
            let store = blobs.clone();
            let next = move || -> io::Result<_> {
                let (bytes, _) = store.read_part(blob, hasher.count(), BATCH_BYTES)?;
                hasher.update(&bytes);
                Ok((TransferFrame::pack(bytes), hasher))
            };
            let frame;
            (frame, hasher) = spawn_blocking(next).await??;
            let is_end = matches!(frame, TransferFrame::End);
            ensure!(!is_end || hasher.finalize() == blob.0, blobs.damaged());
            self.send(&frame).await?;
            if is_end {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_shrinks_is_compressed() {
        let text = Bytes::from("the same line\n".repeat(1000));
        let mut noise = vec![0; 10_000];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        assert!(matches!(TransferFrame::pack(noise.into()), TransferFrame::Plain(_)));
        let frame = TransferFrame::pack(text.clone());
        assert!(matches!(&frame, TransferFrame::Lz4(packed) if packed.len() < 200));
        assert_eq!(frame.unpack().unwrap(), text);
    }

    #[test]
    fn a_piece_cannot_unpack_to_more_than_a_batch() {
        let zeros = |length| TransferFrame::Lz4(lz4_flex::compress(&vec![0; length]).into());
        assert_eq!(zeros(BATCH_BYTES).unpack().unwrap().len(), BATCH_BYTES);
        assert!(zeros(BATCH_BYTES + 1).unpack().is_err());
    }
}
