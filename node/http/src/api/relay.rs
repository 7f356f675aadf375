//! The routes by which the `taskgrove` command works with a token. They carry the nodes' own
//! protocol, which changes between releases, and so are no part of the documented API.

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::routing::{post, put};
use bytes::Bytes;
use taskgrove_client::ClientError;
use taskgrove_protocol::api::Answer;
use taskgrove_protocol::{Rights, VERSION, frame};

use super::{Api, Problem, Result, User, blobs};

pub(super) fn routes() -> Router<Api> {
    Router::new().route("/relay/{version}", post(ask)).route("/relay/blobs/{name}", put(upload))
}

/// The other routes check what a token submits. One that may run any program needs no such checks.
async fn ask(mut user: User, Path(version): Path<u32>, body: Bytes) -> Result<Vec<u8>> {
    user.needs(Rights::Programs)?;
    if version != VERSION {
        let release = env!("CARGO_PKG_VERSION");
        return Err(Problem::bad(format_args!(
            "the cluster runs Taskgrove {release}; use the same"
        )));
    }
    let answer: Answer = match user.client.ask(frame::decode(&body).map_err(Problem::bad)?).await {
        Err(ClientError::Refused(refusal)) => Err(refusal),
        answer => Ok(answer?),
    };
    Ok(frame::encode(&answer))
}

/// The blob is kept only if a request names it soon.
async fn upload(
    user: User,
    State(api): State<Api>,
    Path(name): Path<String>,
    body: Body,
) -> Result<()> {
    user.needs(Rights::Programs)?;
    let (blob, _) = blobs::store(body, &api.node).await?;
    let changed = || Problem::bad("a file has changed since the command first read it");
    (blob.to_string() == name).then_some(()).ok_or_else(changed)
}
