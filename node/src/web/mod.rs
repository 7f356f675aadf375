//! The HTTP port, which serves the join page to anyone.

mod files;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use taskgrove_protocol::limits::HTTP_CONNECTIONS;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

pub use self::files::FILES;
use crate::daemon::Handle;

/// Where the page and `taskgrove join` learn of the nodes' WebRTC sockets.
pub const GATEWAYS_PATH: &str = "/gateways.json";

/// Long enough for the page over bad Wi-Fi. No connection may keep its place for longer.
const CONNECTION: Duration = Duration::from_secs(20);

const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval' blob:; \
    worker-src 'self' blob:; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
    frame-ancestors 'none'";

pub struct Server(std::net::TcpListener);

impl Server {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Serves on a thread of its own, so that no flood of requests costs a heartbeat.
    pub fn spawn(self, node: Handle) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(self.0)?
        };
        let routes = Router::new().route(GATEWAYS_PATH, get(gateways)).fallback(get(file));
        std::thread::spawn(move || runtime.block_on(serve(listener, routes.with_state(node))));
        Ok(())
    }
}

async fn serve(listener: TcpListener, routes: Router) {
    let places = Arc::new(Semaphore::new(HTTP_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(CONNECTION / 100).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let service = TowerToHyperService::new(routes.clone());
        tokio::spawn(async move {
            let mut http = hyper::server::conn::http1::Builder::new();
            let connection = http.keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::time::timeout(CONNECTION, connection).await.ok();
            drop(place);
        });
    }
}

async fn gateways(State(node): State<Handle>) -> Response {
    let gateways = node.outlook().await.map(|outlook| outlook.gateways).unwrap_or_default();
    (headers("application/json"), serde_json::json!(gateways).to_string()).into_response()
}

async fn file(uri: Uri, request: HeaderMap) -> Response {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty());
    let Some(file) = FILES.iter().find(|file| file.name == name.unwrap_or("index.html")) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let encodings = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    let headers = headers(file.media_type());
    match encodings.is_some_and(|encodings| encodings.contains("gzip")) {
        true => (headers, [(header::CONTENT_ENCODING, "gzip")], file.gzipped()).into_response(),
        false => (headers, file.bytes).into_response(),
    }
}

/// Any site may embed the volunteer. Nothing is cached, so a reload always mends a stale page.
/// Nor is the page kept for the Back button, after which Firefox could not connect.
fn headers(media_type: &'static str) -> [(header::HeaderName, &'static str); 5] {
    [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::CACHE_CONTROL, "no-store"),
    ]
}
