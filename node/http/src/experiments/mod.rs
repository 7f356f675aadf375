//! The routes by which anyone reads and downloads what has been published, and nothing else.

mod page;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::StreamExt;
use taskgrove_client::{Client, ClientError};
use taskgrove_daemon::Handle;
use taskgrove_jobs::experiment::{Experiment, archive};
use taskgrove_protocol::api::{Refusal, Role, Status};
use taskgrove_protocol::limits::DOWNLOADS;
use taskgrove_protocol::{BlobId, Category};
use tokio::sync::Semaphore;

use super::pages::headers;
use super::server::Connection;

const ROOT: &str = "/experiments";

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct Experiments {
    node: Handle,
    /// Pages that are being made, which is done in turn.
    readers: Arc<Semaphore>,
    downloads: Arc<Semaphore>,
}

/// Why a visitor gets no experiment.
enum PageError {
    Unknown,
    Ambiguous,
    Later,
}

pub(super) fn routes(node: Handle) -> Router {
    let [readers, downloads] = [1, DOWNLOADS].map(Semaphore::new).map(Arc::new);
    Router::new()
        .route(ROOT, get(list))
        .route(&format!("{ROOT}/"), get(list))
        .route(&format!("{ROOT}/{{id}}"), get(show))
        .route(&format!("{ROOT}/{{id}}/download"), get(download))
        .with_state(Experiments { node, readers, downloads })
}

/// Where a visitor finds an experiment, if any node serves pages.
pub fn url(id: BlobId, status: &Status) -> Option<String> {
    let online = || status.peers.iter().filter(|peer| peer.role != Role::Offline);
    let own = || online().find_map(|peer| Some(format!("http://{}", peer.api?.0)));
    let node = online().find_map(|peer| peer.public_url.clone()).or_else(own)?;
    Some(format!("{}{ROOT}/{id}", node.trim_end_matches('/')))
}

async fn list(
    State(experiments): State<Experiments>,
    uri: axum::http::Uri,
) -> Result<Response, PageError> {
    let mut all = Client::own(experiments.node).collections(Category::Experiment).await?;
    all.sort_by_key(|kept| std::cmp::Reverse(kept.stored_ms));
    Ok(html(StatusCode::OK, page::list(&all, if uri.path() == ROOT { "." } else { ".." })))
}

async fn show(
    State(experiments): State<Experiments>,
    Path(id): Path<String>,
) -> Result<Response, PageError> {
    let (_turn, client) =
        (experiments.readers.acquire().await?, &mut Client::own(experiments.node));
    let experiment = find(&id, client).await?;
    Ok(html(StatusCode::OK, page::experiment(&experiment, client).await?))
}

async fn download(
    State(experiments): State<Experiments>,
    Extension(connection): Extension<Connection>,
    Path(id): Path<String>,
) -> Result<Response, PageError> {
    let (turn, mut client) =
        (experiments.downloads.try_acquire_owned()?, Client::own(experiments.node));
    let experiment = find(&id, &mut client).await?;
    connection.on_download();
    // The stream owns the turn, and so keeps it until the download ends.
    let pieces = archive::write(&experiment, client).inspect(move |_| _ = &turn);
    let name = format!("attachment; filename=experiment-{:.12}.tar", experiment.id);
    let headers = (headers("application/x-tar"), [(header::CONTENT_DISPOSITION, name)]);
    Ok((headers, Body::from_stream(pieces)).into_response())
}

/// An experiment is known by its id, or by as much of the start of that as tells it from the others.
async fn find(digits: &str, client: &mut Client) -> Result<Experiment, PageError> {
    match &Experiment::ids_from(digits, client).await?[..] {
        [id] => Ok(Experiment::find(id, client).await?),
        [] => Err(PageError::Unknown),
        _ => Err(PageError::Ambiguous),
    }
}

fn html(status: StatusCode, page: String) -> Response {
    let policy = [(header::CONTENT_SECURITY_POLICY, POLICY)];
    (status, headers("text/html; charset=utf-8"), policy, page).into_response()
}

impl<E: Into<anyhow::Error>> From<E> for PageError {
    fn from(error: E) -> Self {
        match error.into().downcast_ref() {
            Some(ClientError::Refused(Refusal::NoSuchCollection(..))) => Self::Unknown,
            _ => Self::Later,
        }
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let (status, words) = match self {
            Self::Unknown => (StatusCode::NOT_FOUND, "No such experiment is published here"),
            Self::Ambiguous => (StatusCode::NOT_FOUND, "Several ids begin so; give more digits"),
            Self::Later => (StatusCode::SERVICE_UNAVAILABLE, "The cluster is busy; try again soon"),
        };
        html(status, page::frame(words, ""))
    }
}
