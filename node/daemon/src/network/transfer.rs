//! Moves blobs over a connection that carries nothing else.
//!
//! The end that has dialled gives an [`Order`]. The sender then sends the blob in pieces, and the
//! receiver answers with a [`Receipt`]. A transfer that fails ends its connection.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_machine::Blobs;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::OUTPUT_CAP_BYTES;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Channel;
use super::idle::IdleConnections;

/// How long a transfer may stand still.
const STALL: Duration = Duration::from_secs(6);

/// How long an idle connection has to show that its node is still there.
const PING: Duration = Duration::from_millis(200);

/// How much of a blob is read, sent and written at a time.
const PIECE_BYTES: usize = 1 << 20;

/// A connection that we have dialled. It is kept for the next transfer if this one succeeds.
pub struct Transfers {
    channel: Channel,
    address: SocketAddr,
    idle: IdleConnections,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Fetch(BlobId),
    Upload(BlobId),
    /// Asks for an empty frame.
    Ping,
}

/// Says that a blob is stored, or why it is not.
type Receipt = Result<(), String>;

/// The frame that comes before each piece's bytes.
#[derive(Serialize, Deserialize)]
struct Header {
    length: usize,
    is_packed: bool,
    is_last: bool,
}

impl Transfers {
    pub(super) fn new(channel: Channel, address: SocketAddr, idle: IdleConnections) -> Self {
        Self { channel, address, idle }
    }

    /// There is none if the node has ended while the connection was idle.
    pub(super) async fn revive(mut self) -> Option<Self> {
        self.channel.send(&Order::Ping).await.ok()?;
        timeout(PING, self.channel.receive()).await.ok()?.ok().map(|()| self)
    }

    pub async fn fetch(mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        self.channel.send(&Order::Fetch(blob)).await?;
        let stored = self.channel.receive_blob(blobs, blob).await;
        self.channel.send_receipt(&stored).await;
        match stored {
            Ok(()) => self.idle.keep(self.address, self.channel),
            Err(_) => self.channel.close().await,
        }
        stored
    }

    pub async fn upload(mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        self.channel.send(&Order::Upload(blob)).await?;
        self.channel.send_blob(blobs, blob).await?;
        self.idle.keep(self.address, self.channel);
        Ok(())
    }
}

impl Channel {
    /// Stores a blob, if it has the right hash. The caller owes the sender a receipt.
    pub(crate) async fn receive_blob(&mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let mut begun = None;
        loop {
            let Header { length, is_packed, is_last } =
                timeout(STALL, self.receive()).await.context("it stalled")??;
            ensure!(length <= PIECE_BYTES, "a piece is over the size limit");
            let bytes = self.receive_unframed(length, STALL).await?;
            let blobs = blobs.clone();
            let append = move || -> Result<_> {
                let mut new = begun.map_or_else(|| blobs.create(), Ok)?;
                let bytes = if is_packed { unpack(&bytes)? } else { bytes };
                let length = new.length() + bytes.len() as u64;
                ensure!(length <= OUTPUT_CAP_BYTES, "it is over {} MiB", OUTPUT_CAP_BYTES >> 20);
                new.write_all(&bytes)?;
                if !is_last {
                    return Ok(Some(new));
                }
                ensure!(new.id() == blob, "its copy is damaged");
                Ok(new.commit().map(|()| None)?)
            };
            begun = spawn_blocking(append).await??;
            if is_last {
                return Ok(());
            }
        }
    }

    pub(crate) async fn send_receipt(&mut self, stored: &Result<()>) {
        let receipt: Receipt = stored.as_ref().copied().map_err(|error| format!("{error:#}"));
        self.send(&receipt).await.ok();
    }

    /// Returns once the other end has stored the blob. An error that is the blob's own fault is an
    /// [`io::Error`].
    pub(crate) async fn send_blob(&mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        let sent = self.send_pieces(blobs, blob).await;
        if sent.as_ref().is_err_and(anyhow::Error::is::<io::Error>) {
            return sent;
        }
        // A receiver that gives up halfway says why.
        match self.receive::<Receipt>().await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(fault)) => {
                let blobs = blobs.clone();
                spawn_blocking(move || blobs.verify(blob)).await??;
                Err(anyhow!(fault))
            }
            Err(lost) => sent.and(Err(lost.into())),
        }
    }

    async fn send_pieces(&mut self, blobs: &Blobs, blob: BlobId) -> Result<()> {
        for offset in (0..).step_by(PIECE_BYTES) {
            // Only loopback and fast networks have jumbo frames, and they are quicker than LZ4.
            let (blobs, may_pack) = (blobs.clone(), !self.has_jumbo_frames());
            let read = move || -> io::Result<_> {
                let (plain, whole) = blobs.read_part(blob, offset, PIECE_BYTES)?;
                let packed = may_pack.then(|| pack(&plain)).flatten();
                let (is_packed, is_last) = (packed.is_some(), whole <= offset + PIECE_BYTES as u64);
                let bytes = packed.unwrap_or(plain);
                Ok((Header { length: bytes.len(), is_packed, is_last }, bytes))
            };
            let (header, bytes) = spawn_blocking(read).await??;
            self.send(&header).await?;
            self.send_unframed(bytes).await?;
            if header.is_last {
                break;
            }
        }
        Ok(())
    }
}

/// The piece compressed, if that saves an eighth.
fn pack(piece: &[u8]) -> Option<Bytes> {
    let packed = lz4_flex::compress(piece);
    (packed.len() < piece.len() / 8 * 7).then(|| packed.into())
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    Ok(lz4_flex::decompress(packed, PIECE_BYTES)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_shrinks_is_compressed() {
        let text = "the same line\n".repeat(1000).into_bytes();
        let mut noise = vec![0; 10_000];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        assert_eq!(pack(&noise), None);
        let packed = pack(&text).unwrap();
        assert!(packed.len() < 200);
        assert_eq!(unpack(&packed).unwrap(), text);
    }

    #[test]
    fn a_piece_cannot_unpack_to_more_than_its_limit() {
        let zeros = |length| lz4_flex::compress(&vec![0; length]);
        assert_eq!(unpack(&zeros(PIECE_BYTES)).unwrap().len(), PIECE_BYTES);
        assert!(unpack(&zeros(PIECE_BYTES + 1)).is_err());
    }
}
