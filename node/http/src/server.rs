//! Accepts connections, plain or TLS, and decides how long each may keep its place.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, Socket, Type};
use taskgrove_daemon::Handle;
use taskgrove_gateway::{Acceptor, Origin};
use taskgrove_protocol::Exposure;
use taskgrove_protocol::limits::HTTP_CONNECTIONS;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::{Settings, proxy};

/// The limit for any other connection. It is long enough for the join page over bad Wi-Fi.
const SHORT_LIFETIME: Duration = Duration::from_secs(20);

/// The limit for a connection with a token or a download, whose client may have vanished.
const LONG_LIFETIME: Duration = Duration::from_hours(1);

/// How long a connection may wait for the head of its next request.
const IDLE: Duration = Duration::from_secs(10);

/// The pause after a connection could not be accepted, most likely for want of file descriptors.
const AFTER_FAILURE: Duration = Duration::from_millis(200);

/// The first byte of a TLS handshake, which begins no HTTP request.
const HANDSHAKE: u8 = 22;

pub struct Server {
    listener: std::net::TcpListener,
    settings: Settings,
}

/// What a request's handler knows of the connection that it came by.
#[derive(Clone)]
pub(super) struct Connection {
    /// Whether a token may come by this connection.
    pub is_private: bool,
    peer: SocketAddr,
    settings: Arc<Settings>,
    has_token: Arc<AtomicBool>,
    is_downloading: Arc<AtomicBool>,
    places: Arc<Semaphore>,
}

impl Server {
    /// A node that listens everywhere does so over IPv6 too, where the machine has it.
    pub fn bind(address: SocketAddr, settings: Settings) -> io::Result<Self> {
        let both = (address.ip() == Ipv4Addr::UNSPECIFIED).then_some(Ipv6Addr::UNSPECIFIED);
        let both = both.and_then(|ip| listen((ip, address.port()).into()).ok());
        Ok(Self { listener: both.map_or_else(|| listen(address), Ok)?, settings })
    }

    pub fn exposure(&self) -> Exposure {
        match self.settings {
            Settings { tls: Some(_), .. } => Exposure::Tls,
            Settings { allows_plain: true, .. } => Exposure::Plain,
            _ => Exposure::Loopback,
        }
    }

    /// Serves on a thread of its own, so that no flood of requests costs a heartbeat.
    pub fn spawn(self, node: Handle, acceptor: Option<Acceptor>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(self.listener)?
        };
        let routes = super::routes(node, self.settings.origins.clone(), acceptor);
        std::thread::spawn(move || {
            runtime.block_on(accept_all(listener, self.settings.into(), routes))
        });
        Ok(())
    }
}

fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(HTTP_CONNECTIONS as i32)?;
    Ok(socket.into())
}

async fn accept_all(listener: TcpListener, settings: Arc<Settings>, routes: Router) {
    let places = Arc::new(Semaphore::new(HTTP_CONNECTIONS));
    let mut open = VecDeque::<(Connection, AbortHandle)>::new();
    loop {
        let Ok((stream, from)) = listener.accept().await else {
            sleep(AFTER_FAILURE).await;
            continue;
        };
        open.retain(|(_, task)| !task.is_finished());
        // Otherwise connections that only stand open would keep everyone else out.
        if places.available_permits() == 0
            && let Some(oldest) = open.iter().position(|(it, _)| !it.has_long_lifetime())
        {
            open.remove(oldest).into_iter().for_each(|(_, task)| task.abort());
        }
        let Ok(place) = places.clone().acquire_owned().await else { return };
        let peer = SocketAddr::new(from.ip().to_canonical(), from.port());
        let is_private = settings.allows_plain || peer.ip().is_loopback();
        let (has_token, is_downloading) = Default::default();
        let connection = Connection {
            is_private,
            peer,
            settings: settings.clone(),
            has_token,
            is_downloading,
            places: places.clone(),
        };
        let served = connection.clone().open(stream, routes.clone());
        let watched = connection.clone();
        let task = tokio::spawn(async move {
            let mut served = std::pin::pin!(served);
            if timeout(SHORT_LIFETIME, &mut served).await.is_err() && watched.has_long_lifetime() {
                timeout(LONG_LIFETIME, served).await.ok();
            }
            drop(place);
        });
        open.push_back((connection, task.abort_handle()));
    }
}

impl Connection {
    /// Who has made the request with these headers.
    pub fn origin(&self, headers: &HeaderMap) -> Origin {
        proxy::origin(self.peer, headers, &self.settings.proxies)
    }

    /// See [`Settings::prefix`].
    pub fn prefix(&self) -> &str {
        &self.settings.prefix
    }

    pub fn on_valid_token(&self) {
        self.has_token.store(true, Ordering::Relaxed);
    }

    /// Gives the connection the long lifetime. The caller sees to it that few download at once.
    pub fn on_download(&self) {
        self.is_downloading.store(true, Ordering::Relaxed);
    }

    fn has_long_lifetime(&self) -> bool {
        self.has_token() || self.is_downloading.load(Ordering::Relaxed)
    }

    fn has_token(&self) -> bool {
        self.has_token.load(Ordering::Relaxed)
    }

    /// Whether the connection is kept for another request. When places are few, everyone takes turns.
    fn keeps_alive(&self) -> bool {
        self.has_token() && self.places.available_permits() > HTTP_CONNECTIONS / 2
    }

    async fn open(self, stream: TcpStream, routes: Router) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut first = [0];
        timeout(IDLE, stream.peek(&mut first)).await??;
        match self.settings.tls.clone().filter(|_| first == [HANDSHAKE]) {
            Some(tls) => {
                Self { is_private: true, ..self }.serve(tls.accept(stream).await?, routes).await
            }
            None => self.serve(stream, routes).await,
        }
    }

    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        routes: Router,
    ) -> io::Result<()> {
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(|mut request: Request<_>| {
            if let Some(uri) = proxy::without_prefix(request.uri(), self.prefix()) {
                *request.uri_mut() = uri;
            }
            request.extensions_mut().insert(self.clone());
            let (response, connection) = (routes.call(request), self.clone());
            async move {
                let mut response = response.await?;
                if !connection.keeps_alive() && response.status() != StatusCode::SWITCHING_PROTOCOLS
                {
                    let close = HeaderValue::from_static("close");
                    response.headers_mut().insert(header::CONNECTION, close);
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE);
        http.serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await
            .map_err(io::Error::other)
    }
}

/// Reads the operator's certificate.
pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let (certificate_name, key_name) = (certificate.display(), key.display());
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("cannot read {certificate_name} as PEM"))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot read {key_name} as a PEM key with no password"))?;
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| {
            format!("{certificate_name} has no certificate for the key in {key_name}")
        })?;
    Ok(Arc::new(config).into())
}
