//! Refuses the pages of other sites, unless the operator has named them.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Problem;

const PREFLIGHT: [(header::HeaderName, &str); 3] = [
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "Authorization, Content-Type, Idempotency-Key"),
    (header::ACCESS_CONTROL_MAX_AGE, "600"),
];

pub(super) async fn guard(
    State(allowed): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let Some(origin) = foreign_origin(request.headers()) else { return next.run(request).await };
    if !allowed.contains(&origin) {
        let detail =
            "pages of this site may call the API only if the node has it in --allow-origin";
        return Problem::new(StatusCode::FORBIDDEN, detail).into_response();
    }
    let permission = [(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)];
    match *request.method() {
        Method::OPTIONS => (StatusCode::NO_CONTENT, permission, PREFLIGHT).into_response(),
        _ => (permission, next.run(request).await).into_response(),
    }
}

/// The scheme is not compared, since it differs behind a proxy that ends TLS.
fn foreign_origin(headers: &HeaderMap) -> Option<String> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let origin = text(header::ORIGIN)?;
    let is_own = origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(header::HOST));
    (!is_own).then(|| origin.to_owned())
}
