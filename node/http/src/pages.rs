//! Serves the files of the join page and the dashboard, which hold no secret.

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use taskgrove_daemon::Handle;

use super::files::{DASHBOARD_FILES, File, VOLUNTEER_FILES};

/// Where the page and `taskgrove join` learn of the nodes' WebRTC sockets.
pub const GATEWAYS_PATH: &str = "/gateways.json";

/// Any site may embed the volunteer.
const VOLUNTEER_POLICY: Policy = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval' blob:; worker-src 'self' blob:; \
         style-src 'self'; connect-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    ),
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
];

/// With Trusted Types and no policy for them, no string can become markup.
const DASHBOARD_POLICY: Policy = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
];

type Policy = [(HeaderName, &'static str); 2];

pub(super) fn routes(node: Handle, takes_volunteers: bool) -> Router {
    let file = async move |uri: Uri, request: HeaderMap| {
        let index = if uri.path().ends_with('/') { "index.html" } else { "" };
        let name = uri.path().trim_start_matches('/').to_owned() + index;
        let find = |files: &'static [File]| files.iter().find(|file| file.name == name);
        match (find(&DASHBOARD_FILES), find(&VOLUNTEER_FILES).filter(|_| takes_volunteers)) {
            (Some(file), _) => serve(file, DASHBOARD_POLICY, &request),
            (_, Some(file)) => serve(file, VOLUNTEER_POLICY, &request),
            (None, None) => StatusCode::NOT_FOUND.into_response(),
        }
    };
    Router::new()
        .route(GATEWAYS_PATH, get(gateways))
        .route("/dashboard", get(Redirect::permanent("/dashboard/")))
        .fallback(get(file))
        .with_state(node)
}

async fn gateways(State(node): State<Handle>) -> Response {
    let gateways =
        node.local_status().await.map(|local_status| local_status.gateways).unwrap_or_default();
    let json = serde_json::json!(gateways).to_string();
    (headers("application/json"), VOLUNTEER_POLICY, json).into_response()
}

fn serve(file: &'static File, policy: Policy, request: &HeaderMap) -> Response {
    let encodings = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    let headers = (headers(file.media_type()), policy);
    match encodings.is_some_and(|encodings| encodings.contains("gzip")) {
        true => (headers, [(header::CONTENT_ENCODING, "gzip")], file.gzipped()).into_response(),
        false => (headers, file.bytes).into_response(),
    }
}

/// Nothing is cached, so a reload always mends a stale page. Nor is the page kept for the Back
/// button, after which Firefox could not connect.
pub(super) fn headers(media_type: &'static str) -> [(HeaderName, &'static str); 3] {
    [
        (header::CONTENT_TYPE, media_type),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ]
}
