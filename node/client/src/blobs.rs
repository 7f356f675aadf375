//! A command's blobs: those that it brings to the cluster, and those that it reads from there.

use std::collections::{BTreeSet, HashMap};
use std::io;

use anyhow::{Context, Result};
use bytes::Bytes;
use taskgrove_cluster::Input;
use taskgrove_machine::{Blobs, builtin};
use taskgrove_protocol::api::{Request, Response, SessionRequest};
use taskgrove_protocol::{BlobId, Payload};

use super::{Client, ClientError, Route, ask};

/// The blobs that one request asks the holders of.
const LOCATED_AT_ONCE: usize = 4096;

impl Client {
    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    /// Gives the cluster a blob that is `missing`, and whichever `others` of ours it lacks too.
    /// Returns whether we had the first.
    pub(super) async fn supply(
        &mut self,
        missing: BlobId,
        mut others: Vec<BlobId>,
    ) -> Result<bool, ClientError> {
        if self.blobs.length(missing).is_none() {
            let Some(bytes) = builtin::find(missing) else { return Ok(false) };
            self.blobs.put_as(missing, bytes).map_err(|e| ClientError::Upload(e.into()))?;
        }
        others.retain(|&blob| blob != missing && self.blobs.length(blob).is_some());
        if self.is_remote() && !others.is_empty() {
            let Response::Blobs(lacking) = self.ask_once(Request::Missing(others)).await? else {
                return Err(ClientError::Confused);
            };
            others = lacking;
        }
        others.push(missing);
        others.sort_unstable();
        others.dedup();
        self.upload(&others).await.map(|()| true).map_err(ClientError::Upload)
    }

    async fn upload(&mut self, blobs: &[BlobId]) -> Result<()> {
        match &mut self.route {
            Route::Remote(remote) => remote.upload(&self.blobs, blobs).await?,
            Route::Relay(relay) => {
                for &blob in blobs {
                    relay.upload(&self.blobs, blob).await?;
                }
            }
            Route::Own(node, _) => {
                for &blob in blobs {
                    node.blobs.adopt(&self.blobs, blob)?;
                    node.tell(Input::BlobStored(blob)).await;
                }
            }
        }
        Ok(())
    }

    /// Gets these blobs into [`Client::blobs`].
    pub async fn keep(&mut self, blobs: impl IntoIterator<Item = BlobId>) -> Result<()> {
        for blob in blobs {
            if self.blobs.length(blob).is_none() {
                self.fetch_into(&self.blobs.clone(), blob).await?;
            }
        }
        Ok(())
    }

    /// Finds out where these blobs are, so that fetching them is quick. Returns those that are nowhere.
    pub async fn locate(&mut self, blobs: Vec<BlobId>) -> Result<BTreeSet<BlobId>> {
        let (mut located, mut lost) = (HashMap::new(), BTreeSet::new());
        for blobs in
            blobs.chunks(LOCATED_AT_ONCE).take_while(|_| self.is_remote()).collect::<Vec<_>>()
        {
            for (&blob, holders) in
                blobs.iter().zip(ask!(self, Request::Holders(blobs.into()) => Holders)?)
            {
                match holders {
                    Some(addresses) => _ = located.insert(blob, addresses),
                    None => _ = lost.insert(blob),
                }
            }
        }
        if let Route::Remote(remote) = &mut self.route {
            remote.holders = located;
        }
        Ok(lost)
    }

    pub async fn fetch(&mut self, blob: BlobId) -> Result<Bytes> {
        if let Ok(bytes) = self.blobs.read(blob) {
            return Ok(bytes);
        }
        let store = Blobs::in_memory();
        self.fetch_into(&store, blob).await?;
        Ok(store.read(blob)?)
    }

    async fn fetch_into(&mut self, store: &Blobs, blob: BlobId) -> Result<()> {
        match &mut self.route {
            Route::Own(node, _) => {
                let from = node.blobs.clone();
                self.ask(Request::Fetch(blob)).await?;
                Ok(store
                    .put_as(blob, tokio::task::spawn_blocking(move || from.read(blob)).await??)?)
            }
            Route::Remote(remote) => {
                let fetched = remote.fetch(store, blob).await;
                fetched.with_context(|| format!("no online node has blob {blob:.12}"))
            }
            Route::Relay(relay) => relay.fetch(store, blob).await,
        }
    }

    /// A payload's bytes, wherever they are kept.
    pub async fn read(&mut self, payload: &Payload) -> Result<Bytes> {
        if let [page] = payload.pages() {
            return self.fetch(*page).await;
        }
        let mut whole = Vec::new();
        self.stream(payload, |bytes| io::Write::write_all(&mut whole, bytes)).await?;
        Ok(whole.into())
    }

    /// Hands a payload's bytes over a page at a time. Returns their hash and their number.
    pub async fn stream(
        &mut self,
        payload: &Payload,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(BlobId, u64)> {
        let mut hasher = blake3::Hasher::new();
        let mut write = |bytes: &[u8]| take(bytes).map(|()| _ = hasher.update(bytes));
        if !payload.is_paged() {
            write(&payload.bytes)?;
        }
        for &page in payload.pages() {
            write(&self.fetch(page).await?)?;
        }
        Ok((BlobId(hasher.finalize().into()), hasher.count()))
    }
}

/// The blobs that the cluster must hold before it grants `request`.
pub(super) fn needed_by(request: &Request) -> Vec<BlobId> {
    match request {
        Request::Submit(_, spec) => spec.blobs().collect(),
        Request::Retry(_, _, Some(changes)) => {
            changes.input.iter().flat_map(|it| it.blobs.clone()).collect()
        }
        Request::Collect(kept) => kept.contents.iter().flat_map(|c| c.blobs.clone()).collect(),
        Request::Session(_, SessionRequest::Keep(_, blobs)) => blobs.clone(),
        _ => Vec::new(),
    }
}
