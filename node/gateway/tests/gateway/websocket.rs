//! A WebSocket is a pipe like the other, under the same limits.

use std::convert::Infallible;
use std::time::Duration;

use hyper::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use taskgrove_gateway::{ConnectError, ConnectionId, Dialer, Event, Limits, Origin, WebSocket};
use taskgrove_protocol::limits::CHANNEL_BACKLOG_BYTES;
use taskgrove_protocol::noise::NodeKey;
use tokio::net::TcpListener;

use crate::{Host, ip, pattern, soon};

impl Host {
    /// A host with an HTTP port, which takes each request to come from this `origin`.
    async fn with_http(limits: Limits, origin: Origin) -> Self {
        let (mut host, key) = (Self::with(limits), NodeKey::derive(b"ours"));
        let listener = TcpListener::bind((ip(1), 0)).await.unwrap();
        host.gateway.pages = vec![format!("http://{}/", listener.local_addr().unwrap())];
        host.gateway.key = key.public();
        let acceptor = host.handle.acceptor(key);
        let service = service_fn(move |request| {
            let refusal = |status| Response::builder().status(status).body(()).unwrap();
            let response = acceptor.accept(request, origin).unwrap_or_else(refusal);
            async { Ok::<_, Infallible>(response.map(|()| String::new())) }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let served =
                    http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone());
                tokio::spawn(served.with_upgrades());
            }
        });
        host
    }

    async fn dial(&self) -> Result<WebSocket, ConnectError> {
        Dialer::new(Vec::new()).websocket(&self.gateway.pages[0], &self.gateway.key).await
    }

    async fn websocket(&mut self) -> (WebSocket, ConnectionId) {
        (self.dial().await.unwrap(), self.opened().await)
    }
}

fn client(last: u8) -> Origin {
    Origin::Client((ip(last), 1).into())
}

async fn read_to_end(socket: &mut WebSocket) -> Vec<u8> {
    let mut read = Vec::new();
    while let Some(bytes) = soon(socket.receive()).await {
        read.extend(bytes);
    }
    read
}

#[tokio::test]
async fn megabytes_cross_both_ways_at_once_and_arrive_before_the_end() {
    let mut host = Host::with_http(Limits::default(), client(2)).await;
    let ((mut socket, id), sent) = (host.websocket().await, pattern(3 << 20));
    host.handle.trust(id);
    host.handle.send(id, sent.clone());
    socket.send(sent.clone());
    assert!(host.read(id, sent.len()).await == sent);
    let reading = tokio::spawn(async move { read_to_end(&mut socket).await });
    host.handle.close(id);
    assert!(reading.await.unwrap() == sent);
}

#[tokio::test]
async fn a_node_with_another_key_is_refused() {
    let mut host = Host::with_http(Limits::default(), client(2)).await;
    host.gateway.key = NodeKey::derive(b"other").public();
    assert!(matches!(host.dial().await, Err(ConnectError::WrongKey)));
    assert!(host.events.is_empty());
}

#[tokio::test]
async fn both_kinds_share_the_places_of_an_address() {
    let limits = Limits { connections_per_address: 2, ..Limits::default() };
    let mut host = Host::with_http(limits, client(2)).await;
    let (_channel, (socket, id)) = (host.trusted(2).await, host.websocket().await);
    assert!(matches!(host.dial().await, Err(ConnectError::Full)) && host.is_full_for(2).await);
    drop(socket);
    assert_eq!(host.event().await, Event::Closed(id));
    host.websocket().await;
}

#[tokio::test]
async fn a_proxy_that_names_no_client_is_held_only_to_the_limit_on_all() {
    let limits = Limits { connections: 3, connections_per_address: 1, ..Limits::default() };
    let mut host = Host::with_http(limits, Origin::Proxy((ip(2), 1).into())).await;
    let _all = [host.websocket().await, host.websocket().await, host.websocket().await];
    assert!(matches!(host.dial().await, Err(ConnectError::Full)));
}

#[tokio::test]
async fn one_that_stays_unproven_is_closed() {
    let limits = Limits { unproven_time: Duration::from_secs(2), ..Limits::default() };
    let mut host = Host::with_http(limits, client(2)).await;
    let (mut socket, id) = host.websocket().await;
    assert_eq!(host.event().await, Event::Closed(id));
    assert!(read_to_end(&mut socket).await.is_empty());
}

#[tokio::test]
async fn one_that_does_not_read_is_closed() {
    let mut host = Host::with_http(Limits::default(), client(2)).await;
    let ((_socket, id), part) = (host.websocket().await, pattern(CHANNEL_BACKLOG_BYTES / 4));
    host.handle.trust(id);
    (0..100).for_each(|_| host.handle.send(id, part.clone()));
    assert_eq!(host.event().await, Event::Closed(id));
}
