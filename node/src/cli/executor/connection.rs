//! The two directions of one connection from the Python package.

use anyhow::{Context, Result, ensure};
use bytes::{Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskgrove_machine::python::{put_message, take_message};
use taskgrove_protocol::limits::BATCH_BYTES;
use taskgrove_protocol::{BlobId, abi};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub struct Reader<R> {
    socket: R,
    received: BytesMut,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(socket: R) -> Self {
        Self { socket, received: BytesMut::new() }
    }

    /// Waits for more bytes. It loses nothing if it is cancelled.
    pub async fn fill(&mut self) -> Result<()> {
        self.received.reserve(BATCH_BYTES);
        ensure!(self.socket.read_buf(&mut self.received).await? > 0, "the caller has gone");
        Ok(())
    }

    /// The next message, if it has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<Option<(T, Bytes)>> {
        Ok(take_message(&mut self.received)?)
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<(T, Bytes)> {
        loop {
            match self.take()? {
                Some(message) => return Ok(message),
                None => self.fill().await?,
            }
        }
    }
}

/// Sends an answer, or the error that stands in its place.
pub async fn reply(
    socket: &mut (impl AsyncWrite + Unpin),
    answer: Result<impl Serialize>,
    tail: &[u8],
) -> Result<()> {
    let mut message = BytesMut::new();
    put_message(&mut message, &answer.map_err(|error| format!("{error:#}")), tail);
    Ok(socket.write_all(&message).await?)
}

pub fn blob(name: &str) -> Result<BlobId> {
    abi::blob(name.as_bytes()).context("that is no blob's name")
}

pub fn names(blobs: &[BlobId]) -> Vec<String> {
    blobs.iter().map(BlobId::to_string).collect()
}
