//! The HTTP port: the join page and experiments for anyone, and the API and the dashboard for holders of tokens.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

mod api;
mod experiments;
mod files;
mod health;
mod pages;
mod server;

use std::net::SocketAddr;

use axum::Router;
use taskgrove_daemon::Handle;
use taskgrove_protocol::Exposure;
use tokio_rustls::TlsAcceptor;

pub use self::experiments::url as experiment_url;
pub use self::files::{File, VOLUNTEER_FILES};
pub use self::pages::GATEWAYS_PATH;
pub use self::server::{Server, acceptor};

/// Who may send tokens, and how.
pub struct Settings {
    pub tls: Option<TlsAcceptor>,
    /// Whether other machines may do so without TLS.
    pub allows_plain: bool,
    /// The other sites whose pages may.
    pub origins: Vec<String>,
}

fn routes(node: Handle, origins: Vec<String>, takes_volunteers: bool) -> Router {
    let health = health::routes(node.clone());
    let api = api::routes(node.clone(), origins).merge(health.clone());
    let public = pages::routes(node.clone(), takes_volunteers).merge(experiments::routes(node));
    public.merge(health).nest(api::ROOT, api)
}

/// Where any machine that can reach a node may send it a token.
pub fn public_url((address, exposure): (SocketAddr, Exposure)) -> Option<String> {
    match exposure {
        Exposure::Tls => Some(format!("https://{address}")),
        Exposure::Plain => Some(format!("http://{address}")),
        Exposure::Loopback => address.ip().is_loopback().then(|| format!("http://{address}")),
    }
}
