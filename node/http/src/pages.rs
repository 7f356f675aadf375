//! Serves the files of the join page and the dashboard, which hold no secret.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Router};
use taskgrove_daemon::Handle;
use taskgrove_gateway::Acceptor;
use taskgrove_protocol::Gateway;

use super::files::{DASHBOARD_FILES, File, VOLUNTEER_FILES};
use super::server::Connection;

/// Any site may embed the volunteer, and that may move on to any node's WebSocket.
const VOLUNTEER_POLICY: Policy = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval' blob:; worker-src 'self' blob:; \
         style-src 'self'; connect-src 'self' ws: wss:; img-src 'self' data:; frame-ancestors 'none'",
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

const NOT_FOUND_POLICY: Policy = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
];

type Policy = [(HeaderName, &'static str); 2];

pub(super) fn routes(node: Handle, acceptor: Option<Acceptor>) -> Router {
    let takes_volunteers = acceptor.is_some();
    let file = async move |uri: Uri, Extension(by): Extension<Connection>, request: HeaderMap| {
        let index = if uri.path().ends_with('/') { "index.html" } else { "" };
        let name = uri.path().trim_start_matches('/').to_owned() + index;
        let find = |files: &'static [File]| files.iter().find(|file| file.name == name);
        match (find(&DASHBOARD_FILES), find(&VOLUNTEER_FILES).filter(|_| takes_volunteers)) {
            (Some(file), _) => serve(file, DASHBOARD_POLICY, &request),
            (_, Some(file)) => serve(file, VOLUNTEER_POLICY, &request),
            _ if uri.path() == by.prefix() => {
                Redirect::temporary(&format!("{}/", by.prefix())).into_response()
            }
            _ => not_found(uri.path(), takes_volunteers),
        }
    };
    let websocket = async move |Extension(by): Extension<Connection>, request: Request| {
        let origin = by.origin(request.headers());
        let response = acceptor.ok_or(StatusCode::NOT_FOUND)?.accept(request, origin)?;
        Ok::<_, StatusCode>(response.map(|()| Body::empty()))
    };
    Router::new()
        .route(&format!("/{}", Gateway::LIST_PATH), get(gateways))
        .route(&format!("/{}", Gateway::WEBSOCKET_PATH), get(websocket))
        .route("/dashboard", get(Redirect::permanent("dashboard/")))
        .fallback(get(file))
        .with_state(node)
}

/// Most who get here have a damaged link. Nothing of the request is shown, since it may hold a token.
fn not_found(path: &str, takes_volunteers: bool) -> Response {
    let advice = match (takes_volunteers, path.contains("%23")) {
        (false, _) => "This node takes no volunteers. Ask for a link to another.",
        (true, true) => {
            "The <code>#</code> in this link has become <code>%23</code>. Change it back."
        }
        (true, false) => {
            "A link to join ends in <code>/#</code> and 20 letters and digits. This one lacks the \
             <code>#</code>, or has something extra before it. Copy the whole link again, or scan its QR code."
        }
    };
    let page = include_str!("not-found.html").replace("{advice}", advice);
    (StatusCode::NOT_FOUND, headers("text/html; charset=utf-8"), NOT_FOUND_POLICY, page)
        .into_response()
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
