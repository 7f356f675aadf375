//! The routes that stream blobs to and from a node's disk.

use std::io::Write;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde::Serialize;
use taskgrove_client::{Client, ClientError, ask, ms_since_1970};
use taskgrove_cluster::Input;
use taskgrove_daemon::Handle;
use taskgrove_machine::KeySearch;
use taskgrove_protocol::api::Request;
use taskgrove_protocol::limits::{BATCH_BYTES, OUTPUT_CAP_BYTES};
use taskgrove_protocol::{BlobId, Upload, abi};
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::{Api, Problem, ROOT, Result, User};

#[derive(Serialize, ToSchema)]
struct Stored {
    /// Its BLAKE3 hash, by which an input names it.
    name: String,
    bytes: u64,
}

/// Upload a blob of up to 1 GiB
#[utoipa::path(
    post, path = "/blobs", request_body(content((Option<String> = "application/octet-stream"))),
    responses((status = CREATED, description = "It is on two nodes, if there are two", body = Stored)),
)]
pub(super) async fn upload(
    mut user: User,
    State(Api { node, .. }): State<Api>,
    body: Body,
) -> Result<impl IntoResponse> {
    let (blob, bytes) = store(body, &node).await?;
    let upload = Upload { uploaded_ms: ms_since_1970(), owner: user.token.name, blob, bytes };
    user.client.ask(Request::Keep(upload)).await?;
    let place = [(header::LOCATION, format!("{ROOT}/blobs/{blob}"))];
    Ok((StatusCode::CREATED, place, Json(Stored { name: blob.to_string(), bytes })))
}

/// Has this node fetch the user's blob of this `name`, which the user knows as `role`.
pub(super) async fn bring(role: &str, name: &str, client: &mut Client) -> Result<BlobId> {
    let unknown =
        || Problem::bad(format_args!("{role:?} is none of your blobs; upload it to /blobs"));
    let blob = abi::blob(name.as_bytes()).ok_or_else(unknown)?;
    ask!(client, Request::Readable(vec![blob]) => Blobs)?.first().ok_or_else(unknown)?;
    client.ask(Request::Fetch(blob)).await?;
    Ok(blob)
}

/// The bytes of the user's blob, if it has no more than `most_bytes`.
pub(super) async fn read(
    (role, name): (&str, &str),
    most_bytes: usize,
    client: &mut Client,
    node: &Handle,
) -> Result<Bytes> {
    let blob = bring(role, name, client).await?;
    if node.blobs.length(blob) > Some(most_bytes as u64) {
        return Err(Problem::bad(format_args!("the {role} may have {} MiB", most_bytes >> 20)));
    }
    Ok(client.fetch(blob).await?)
}

/// Gives `node` a blob. Returns its name and its length.
pub(super) async fn store(body: Body, node: &Handle) -> Result<(BlobId, u64)> {
    let (blobs, mut scan) = (node.blobs.clone(), node.key_search.as_ref().map(KeySearch::scan));
    check_length(body.size_hint().lower())?;
    let mut new = spawn_blocking(move || blobs.create()).await??;
    let mut parts = body.into_data_stream();
    while let Some(part) = parts.next().await {
        let part = part.map_err(Problem::bad)?;
        check_length(new.length() + part.len() as u64)?;
        if scan.as_mut().is_some_and(|scan| scan.finds(&part)) {
            return Err(ClientError::HoldsKey("the blob".into()).into());
        }
        new = spawn_blocking(move || new.write_all(&part).map(|()| new)).await??;
    }
    let stored = (new.id(), new.length());
    spawn_blocking(|| new.commit()).await??;
    node.tell(Input::BlobStored(stored.0)).await;
    Ok(stored)
}

fn check_length(bytes: u64) -> Result<()> {
    if bytes > OUTPUT_CAP_BYTES {
        let detail = format!("a blob may have {} MiB", OUTPUT_CAP_BYTES >> 20);
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    Ok(())
}

/// Download a blob that you uploaded, or that a job of yours names
#[utoipa::path(
    get, path = "/blobs/{name}", params(("name" = String, Path, pattern = "^[0-9a-f]{64}$")),
    responses((status = OK, description = "Its bytes", content_type = "application/octet-stream")),
)]
pub(super) async fn download(
    mut user: User,
    State(Api { node, .. }): State<Api>,
    Path(name): Path<String>,
) -> Result<impl IntoResponse> {
    let unknown = || Problem::new(StatusCode::NOT_FOUND, "a blob's name has 64 hexadecimal digits");
    let blob = abi::blob(name.as_bytes()).ok_or_else(unknown)?;
    user.client.ask(Request::Fetch(blob)).await?;
    let length = node.blobs.read_at(blob, 0, &mut [])?;
    let parts = stream::iter((0..length).step_by(BATCH_BYTES)).then(move |offset| {
        let blobs = node.blobs.clone();
        async move {
            anyhow::Ok(spawn_blocking(move || blobs.read_part(blob, offset, BATCH_BYTES)).await??.0)
        }
    });
    let kind = [(header::CONTENT_TYPE, "application/octet-stream")];
    Ok((kind, [(header::CONTENT_LENGTH, length)], Body::from_stream(parts)))
}
