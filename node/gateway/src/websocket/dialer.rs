//! Reaches a join page as a browser would: through any proxy, and with TLS if its URL says so.

use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::http::uri::Scheme;
use hyper::{Request, StatusCode, Uri, header};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls_platform_verifier::BuilderVerifierExt;
use taskgrove_protocol::Gateway;
use taskgrove_protocol::limits::BATCH_BYTES;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use tokio_tungstenite::{client_async_with_config, tungstenite};
use tower_service::Service;

use super::{Io, WebSocket, config};
use crate::ConnectError;
use crate::race::race;

/// How long a page has to answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// Dials join pages, each given by a URL that ends in `/`.
pub struct Dialer {
    proxies: Matcher,
    /// The only certificates to trust. With none, the system's are.
    roots: Vec<CertificateDer<'static>>,
}

impl Dialer {
    /// Follows `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
    pub fn new(roots: Vec<CertificateDer<'static>>) -> Self {
        Self { proxies: Matcher::from_env(), roots }
    }

    /// The first of `pages` to answer, and the gateways that it lists.
    pub async fn gateways<'a>(
        &self,
        pages: &'a [String],
    ) -> Result<(&'a str, Vec<Gateway>), ConnectError> {
        let ask = async |page: &'a String| Ok((&**page, in_time(self.list(page)).await?));
        race(pages.iter().map(|page| ask(page).boxed()).collect()).await
    }

    /// Opens the WebSocket below `page`, to the holder of the public `key`.
    pub async fn websocket(&self, page: &str, key: &str) -> Result<WebSocket, ConnectError> {
        in_time(async {
            let stream = self.open(&page.parse().map_err(failure)?).await?;
            let url = page.replacen("http", "ws", 1) + Gateway::WEBSOCKET_PATH;
            match client_async_with_config(url, stream, Some(config())).await {
                Ok((messages, _)) => WebSocket::initiate(messages, key).await,
                Err(tungstenite::Error::Http(response)) => Err(match response.status() {
                    StatusCode::TOO_MANY_REQUESTS => ConnectError::Full,
                    status => ConnectError::Http(format!("its WebSocket is refused with {status}")),
                }),
                Err(error) => Err(failure(error)),
            }
        })
        .await
    }

    async fn list(&self, page: &str) -> Result<Vec<Gateway>, ConnectError> {
        let url: Uri = format!("{page}{}", Gateway::LIST_PATH).parse().map_err(failure)?;
        let stream = TokioIo::new(self.open(&url).await?);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(stream).await.map_err(failure)?;
        tokio::spawn(connection);
        let host = url.authority().map_or("", |host| host.as_str());
        let request =
            Request::get(url.path()).header(header::HOST, host).body(Empty::<Bytes>::new());
        let response = sender.send_request(request.map_err(failure)?).await.map_err(failure)?;
        let status = response.status();
        let body = Limited::new(response.into_body(), BATCH_BYTES).collect().await;
        let gateways = body.ok().and_then(|body| serde_json::from_slice(&body.to_bytes()).ok());
        gateways.ok_or(ConnectError::Http(format!("that is no join page; it answers {status}")))
    }

    /// Plain HTTP is tried directly first. That is how a lab's own nodes are reached, whatever the proxy.
    async fn open(&self, url: &Uri) -> Result<Box<dyn Io>, ConnectError> {
        let is_tls = url.scheme() == Some(&Scheme::HTTPS);
        let host = url.host().unwrap_or_default();
        let port = url.port_u16().unwrap_or(if is_tls { 443 } else { 80 });
        let target = |scheme| format!("{scheme}://{host}:{port}").parse::<Uri>().map_err(failure);
        let (secure, plain, host) =
            (target("https")?, target("http")?, host.trim_matches(['[', ']']));
        let is_here = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let proxy = self.proxies.intercept(&secure).or_else(|| self.proxies.intercept(url));
        let stream = match proxy.filter(|_| !is_here) {
            None => direct(plain).await?,
            Some(proxy) if is_tls => tunnel(proxy, plain).await?,
            Some(proxy) => {
                race(vec![direct(plain.clone()).boxed(), tunnel(proxy, plain).boxed()]).await?
            }
        };
        if !is_tls {
            return Ok(Box::new(stream));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(failure)?;
        Ok(Box::new(self.tls().map_err(failure)?.connect(name, stream).await.map_err(failure)?))
    }

    fn tls(&self) -> Result<TlsConnector, tokio_rustls::rustls::Error> {
        let config =
            ClientConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()?;
        let mut roots = RootCertStore::empty();
        let config = match roots.add_parsable_certificates(self.roots.iter().cloned()) {
            (0, 0) => config.with_platform_verifier()?,
            _ => config.with_root_certificates(roots),
        };
        Ok(Arc::new(config.with_no_client_auth()).into())
    }
}

async fn direct(target: Uri) -> Result<TcpStream, ConnectError> {
    connector().call(target).await.map(TokioIo::into_inner).map_err(failure)
}

/// Few proxies pass a WebSocket on in any other way than by `CONNECT`.
async fn tunnel(proxy: Intercept, target: Uri) -> Result<TcpStream, ConnectError> {
    let mut tunnel = Tunnel::new(proxy.uri().clone(), connector());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    let stream = tunnel.call(target).await.map(TokioIo::into_inner);
    stream.map_err(|error| {
        ConnectError::Http(format!("by the proxy {}: {}", proxy.uri(), failure(error)))
    })
}

fn connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector
}

async fn in_time<T>(
    attempt: impl Future<Output = Result<T, ConnectError>>,
) -> Result<T, ConnectError> {
    timeout(PATIENCE, attempt).await.unwrap_or(Err(ConnectError::Http("no answer".to_owned())))
}

/// The first cause is the one that means something to a user.
fn failure(error: impl Error + 'static) -> ConnectError {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    ConnectError::Http(causes.last().unwrap_or(&error).to_string())
}
