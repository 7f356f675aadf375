//! The HTTP API: each route makes the requests that a command would, on a token's authority.

#![expect(unused_qualifications, reason = "`utoipa::path` writes them")]

mod blobs;
mod cluster;
mod integrals;
mod jobs;
mod links;
mod options;
mod origin;
mod problem;
mod prototypes;
mod relay;
mod results;
mod retry;
mod rows;
mod start;
mod submit;
mod sweeps;
mod tokens;
mod user;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Router, middleware};
use bytes::Bytes;
use taskgrove_daemon::Handle;
use taskgrove_protocol::limits::{REQUEST_BYTES, TOKEN_LOOKUPS, WASM_BYTES};
use tokio::sync::Semaphore;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::problem::{Problem, Result};
use self::user::User;

pub(super) const ROOT: &str = "/api/v1";

#[derive(Clone)]
struct Api {
    node: Handle,
    /// Turns at looking a token up, which anyone can make a node do.
    lookups: Arc<Semaphore>,
    /// The turn at checking a new prototype, which takes a core.
    checks: Arc<Semaphore>,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Taskgrove", description = "Runs jobs on a cluster. Every node serves the same."),
    servers((url = "/api/v1")),
    security(("token" = [])),
    components(schemas(Problem, prototypes::SortOrder)),
)]
struct ApiDocument;

pub(super) fn routes(node: Handle, origins: Vec<String>) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(ApiDocument::openapi())
        .routes(routes!(prototypes::list_prototypes, prototypes::register))
        // A layer holds only for the routes above it.
        .layer(DefaultBodyLimit::max(WASM_BYTES))
        .routes(routes!(prototypes::show_prototype))
        .routes(routes!(submit::submit, jobs::list_jobs))
        .routes(routes!(integrals::integrate))
        .routes(routes!(sweeps::sweep))
        .routes(routes!(rows::rows))
        .routes(routes!(rows::live::states))
        .routes(routes!(rows::live::output))
        .routes(routes!(rows::files::row_files))
        .routes(routes!(rows::files::table))
        .routes(routes!(rows::files::files))
        .routes(routes!(retry::retry))
        .routes(routes!(jobs::show_job, jobs::delete))
        .routes(routes!(jobs::cancel))
        .routes(routes!(jobs::events))
        .routes(routes!(jobs::tree))
        .routes(routes!(results::result))
        .routes(routes!(results::log))
        .routes(routes!(results::plot))
        .routes(routes!(blobs::upload))
        .routes(routes!(blobs::download))
        .routes(routes!(cluster::show_cluster))
        .routes(routes!(links::link))
        .routes(routes!(links::rotate_link))
        .routes(routes!(links::list_invitations, links::invite))
        .routes(routes!(links::revoke_invitation))
        .routes(routes!(cluster::sites))
        .routes(routes!(cluster::act))
        .routes(routes!(tokens::list_tokens, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(tokens::log_in))
        .split_for_parts();
    complete(&mut document);
    let document = Bytes::from(document.to_json().expect("all its keys are strings"));
    let (lookups, checks) = (Semaphore::new(TOKEN_LOOKUPS).into(), Semaphore::new(1).into());
    router
        .route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], document)))
        .merge(relay::routes())
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; see /api/v1/openapi.json")
        })
        .layer(DefaultBodyLimit::max(REQUEST_BYTES))
        .layer(middleware::map_response(problem::standardise))
        .layer(middleware::from_fn_with_state(origins.into(), origin::guard))
        .with_state(Api { node, lookups, checks })
}

/// Adds what all routes have in common.
fn complete(document: &mut openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let paths = document.paths.paths.values_mut();
    let operations = paths.flat_map(|path| [&mut path.get, &mut path.post, &mut path.delete]);
    for responses in operations.flatten().map(|operation| &mut operation.responses.responses) {
        for (status, meaning) in problem::MEANINGS {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(meaning);
            let response = response.content(problem::MEDIA_TYPE, content).build();
            responses.insert(status.as_str().to_owned(), response.into());
        }
    }
}

/// A request's JSON, whatever its media type. No form can send a token, so none needs refusing.
fn parse<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|e| Problem::bad(format_args!("the body does not fit: {e}")))
}
