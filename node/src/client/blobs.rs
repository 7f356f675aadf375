//! A command's blobs: those that it brings to the cluster, and those that it reads from there.

use anyhow::{Context, Result};
use bytes::Bytes;
use taskgrove_cluster::Input;
use taskgrove_protocol::api::Request;
use taskgrove_protocol::{BlobId, Payload};

use super::{Client, ClientError, Route};
use crate::builtin;

impl Client {
    /// Gives the cluster a blob that it lacks. Returns whether we had it.
    pub(super) async fn supply(&mut self, blob: BlobId) -> Result<bool, ClientError> {
        let Some(bytes) = self.blobs.read(blob).ok().or_else(|| builtin::find(blob)) else {
            return Ok(false);
        };
        let supplied = async {
            match &self.route {
                Route::Own(node, _) => node.tell(Input::BlobStored(node.blobs.put(bytes)?)).await,
                Route::Remote(remote) => remote.upload(&self.blobs, self.blobs.put(bytes)?).await?,
            }
            Ok(true)
        };
        supplied.await.map_err(ClientError::Upload)
    }

    /// Gets a blob into [`Client::blobs`], and returns it.
    pub async fn fetch(&mut self, blob: BlobId) -> Result<Bytes> {
        match &self.route {
            _ if self.blobs.read(blob).is_ok() => {}
            Route::Own(node, _) => {
                let store = node.blobs.clone();
                self.ask(Request::Fetch(blob)).await?;
                let ours = self.blobs.clone();
                tokio::task::spawn_blocking(move || ours.put(store.read(blob)?)).await??;
            }
            Route::Remote(remote) => {
                let fetched = remote.fetch(&self.blobs, blob).await;
                fetched.with_context(|| format!("no online node has blob {blob:.12}"))?;
            }
        }
        Ok(self.blobs.read(blob)?)
    }

    /// A payload's bytes, wherever they are kept.
    pub async fn read(&mut self, payload: &Payload) -> Result<Bytes> {
        match payload.spill() {
            Some(blob) => self.fetch(blob).await,
            None => Ok(payload.bytes.clone()),
        }
    }
}
