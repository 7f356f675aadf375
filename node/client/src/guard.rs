//! Keeps the cluster key out of all that a client gives its cluster to compute, keep or publish.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use bytes::Bytes;
use futures::{StreamExt, stream};
use taskgrove_machine::profile::cores;
use taskgrove_machine::{Blobs, KeySearch, builtin, text};
use taskgrove_protocol::api::{Request, RequirementsChange};
use taskgrove_protocol::limits::DATA_CHUNK_BYTES;
use taskgrove_protocol::{BlobId, Prototype, frame};
use tokio::task::spawn_blocking;

use super::{Client, ClientError, Route};

/// The most blobs that are searched at once. Each takes a thread, and a chunk of memory.
const SEARCHES: usize = 8;

/// Reads of a long blob overlap by more than any spelling of the key.
const OVERLAP_BYTES: usize = 128;

impl Client {
    /// The search for the key. A cluster that is embedded in a command has none, as nothing leaves it.
    /// Nor has the holder of a token, whose uploads the node searches.
    fn key_search(&self) -> Option<&KeySearch> {
        match &self.route {
            Route::Own(node, _) => node.key_search.as_ref(),
            Route::Remote(remote) => Some(&remote.key_search),
            Route::Relay(_) => None,
        }
    }

    /// Refuses a request that has the key, in itself or in any blob of ours that it names.
    pub(super) async fn guard(&self, request: &Request) -> Result<(), ClientError> {
        let (prototypes, mut blobs): (Vec<_>, Vec<_>) = match request {
            Request::Submit(_, spec) => (spec.prototypes().collect(), spec.blobs().collect()),
            Request::Register { prototype, .. }
            | Request::ChangeRequirements(RequirementsChange::Add { prototype, .. }) => {
                (vec![prototype], prototype.blobs().collect())
            }
            Request::Retry(..) | Request::Collect(_) => {
                (Vec::new(), super::blobs::needed_by(request))
            }
            _ => return Ok(()),
        };
        let Some(search) = self.key_search() else { return Ok(()) };
        if search.find(&frame::encode(request)).is_some() {
            return Err(ClientError::HoldsKey(holder(None, &[], None)));
        }
        blobs.retain(|&blob| self.blobs.length(blob).is_some() && builtin::find(blob).is_none());
        if blobs.is_empty() {
            return Ok(());
        }
        let searches = stream::iter(blobs).map(|blob| {
            let (search, blobs) = (search.clone(), self.blobs.clone());
            spawn_blocking(move || find(&search, &blobs, blob).map(|at| at.map(|at| (blob, at))))
        });
        let mut searches = searches.buffered(cores().min(SEARCHES));
        while let Some(ended) = searches.next().await {
            let found = ended.map_err(io::Error::from).flatten();
            if let Some((blob, offset)) = found.map_err(|e| ClientError::Upload(e.into()))? {
                let file = self.blobs.file_at(blob, offset);
                return Err(ClientError::HoldsKey(holder(Some(blob), &prototypes, file)));
            }
        }
        Ok(())
    }

    /// Like [`Client::fetch`], for a blob that is to be shown to anyone.
    pub async fn fetch_for_public(&mut self, blob: BlobId) -> Result<Bytes> {
        let bytes = self.fetch(blob).await?;
        let (search, searched) = (self.key_search().cloned(), bytes.clone());
        match spawn_blocking(move || search?.find(&searched)).await? {
            Some(_) => Err(ClientError::HoldsKey("the job's code, data or result".into()).into()),
            None => Ok(bytes),
        }
    }
}

/// Where the key first is in `blob`.
fn find(search: &KeySearch, blobs: &Blobs, blob: BlobId) -> io::Result<Option<u64>> {
    for offset in (0..blobs.length(blob).unwrap_or(0)).step_by(DATA_CHUNK_BYTES) {
        let (part, _) = blobs.read_part(blob, offset, DATA_CHUNK_BYTES + OVERLAP_BYTES)?;
        if let Some(at) = search.find(&part) {
            return Ok(Some(offset + at as u64));
        }
    }
    Ok(None)
}

/// What the user knows the place of the key as.
fn holder(blob: Option<BlobId>, prototypes: &[&Prototype], file: Option<PathBuf>) -> String {
    let prototype = prototypes.iter().find(|prototype| Some(prototype.hash()) == blob);
    match (file, prototype.map(|prototype| &prototype.script)) {
        (Some(file), _) => text::line(&file.display().to_string()),
        (_, Some(Some(script))) => text::line(&script.file),
        (_, Some(None)) => "the prototype".to_owned(),
        _ => "the input, the table, the workflow or the command line".to_owned(),
    }
}
