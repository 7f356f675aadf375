//! The HTTP port: the join page and experiments for anyone, and the API and the dashboard for holders of tokens.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

mod api;
mod experiments;
mod files;
mod health;
mod pages;
mod proxy;
mod server;

use std::net::{IpAddr, SocketAddr};

use axum::Router;
use taskgrove_daemon::Handle;
use taskgrove_gateway::Acceptor;
use taskgrove_protocol::Exposure;
use taskgrove_protocol::api::PeerStatus;
use tokio_rustls::TlsAcceptor;

pub use self::experiments::url as experiment_url;
pub use self::files::{File, VOLUNTEER_FILES};
pub use self::server::{Server, acceptor};

/// Who may send tokens, and what stands in front of the node.
pub struct Settings {
    pub tls: Option<TlsAcceptor>,
    /// Whether other machines may do so without TLS.
    pub allows_plain: bool,
    /// The other sites whose pages may.
    pub origins: Vec<String>,
    /// The proxies that are believed when they say whose request they pass on.
    pub proxies: Vec<IpAddr>,
    /// The path that a proxy serves the node under, with no `/` at its end.
    pub prefix: String,
}

fn routes(node: Handle, origins: Vec<String>, acceptor: Option<Acceptor>) -> Router {
    let health = health::routes(node.clone());
    let api = api::routes(node.clone(), origins).merge(health.clone());
    let public = pages::routes(node.clone(), acceptor).merge(experiments::routes(node));
    public.merge(health).nest(api::ROOT, api)
}

/// Where any machine that can reach a node may send it a token. Its public address comes last,
/// since a proxy may keep the API back.
pub fn api_urls(node: &PeerStatus) -> impl Iterator<Item = String> + use<> {
    let allows_plain = matches!(node.api, Some((_, Exposure::Plain)));
    let public = node.public_url.as_ref().filter(|url| allows_plain || url.starts_with("https:"));
    let public = public.map(|url| url.trim_end_matches('/').to_owned());
    node.api.and_then(direct_url).into_iter().chain(public)
}

/// The same, by its own address.
fn direct_url((address, exposure): (SocketAddr, Exposure)) -> Option<String> {
    match exposure {
        Exposure::Tls => Some(format!("https://{address}")),
        Exposure::Plain => Some(format!("http://{address}")),
        Exposure::Loopback => address.ip().is_loopback().then(|| format!("http://{address}")),
    }
}
