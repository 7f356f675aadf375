//! The node's end of its WebSockets, which an HTTP server hands over.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use taskgrove_protocol::noise::NodeKey;
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until, timeout_at};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::{Messages, WebSocket, config};
use crate::allowance::Allowance;
use crate::places::Places;
use crate::{ConnectionId, Event, ServerCommand};

/// What a message counts for beside its bytes, as a datagram's headers do. Empty ones are not free.
const MESSAGE_COST_BYTES: usize = 64;

/// Turns HTTP requests into connections of a [`Server`](crate::Server).
#[derive(Clone)]
pub struct Acceptor {
    websockets: Arc<WebSockets>,
    key: NodeKey,
}

/// Where a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A client at this address.
    Client(SocketAddr),
    /// A trusted proxy that has not said for whom. The limits for each address do not apply to it.
    Proxy(SocketAddr),
}

/// A server's open WebSockets.
pub(crate) struct WebSockets {
    places: Arc<Places>,
    events: mpsc::Sender<Event>,
    open: Mutex<HashMap<ConnectionId, mpsc::UnboundedSender<ServerCommand>>>,
}

/// Who has ended a connection.
enum Closer {
    Owner,
    /// The client has left, or has broken a limit.
    Client,
}

impl Acceptor {
    pub(crate) fn new(websockets: Arc<WebSockets>, key: NodeKey) -> Self {
        Self { websockets, key }
    }

    /// Answers a request for a WebSocket, and serves that on the current runtime.
    pub fn accept<B>(
        &self,
        mut request: Request<B>,
        origin: Origin,
    ) -> Result<Response<()>, StatusCode> {
        let response = create_response_with_body(&request, || ());
        let response = response.or(Err(StatusCode::UPGRADE_REQUIRED))?;
        let (address, counted) = match origin {
            Origin::Client(address) => (address, Some(address.ip())),
            Origin::Proxy(address) => (address, None),
        };
        let place = self.websockets.places.take(counted).ok_or(StatusCode::TOO_MANY_REQUESTS)?;
        let allowance = Allowance::new(Instant::now(), place);
        let (this, upgrade) = (self.clone(), hyper::upgrade::on(&mut request));
        tokio::spawn(async move {
            let opened = timeout_at(allowance.expiry().into(), this.shake_hands(upgrade)).await;
            if let Ok(Some(socket)) = opened {
                this.websockets.serve(socket, allowance, address).await;
            }
        });
        Ok(response)
    }

    async fn shake_hands(&self, upgrade: OnUpgrade) -> Option<WebSocket> {
        let stream = Box::new(TokioIo::new(upgrade.await.ok()?));
        let messages = Messages::from_raw_socket(stream, Role::Server, Some(config())).await;
        WebSocket::respond(messages, &self.key).await
    }
}

impl WebSockets {
    pub fn new(places: Arc<Places>, events: mpsc::Sender<Event>) -> Self {
        Self { places, events, open: Mutex::default() }
    }

    pub fn find(&self, id: ConnectionId) -> Option<mpsc::UnboundedSender<ServerCommand>> {
        self.open.lock().get(&id).cloned()
    }

    async fn serve(&self, mut socket: WebSocket, mut allowance: Allowance, address: SocketAddr) {
        let (id, (sender, commands)) = (allowance.place.id, mpsc::unbounded_channel());
        self.open.lock().insert(id, sender);
        self.events.send(Event::Opened(id, address)).await.ok();
        let closer = self.relay(&mut socket, &mut allowance, commands).await;
        self.open.lock().remove(&id);
        match closer {
            Closer::Owner => socket.close().await,
            Closer::Client => {
                drop((socket, allowance));
                self.events.send(Event::Closed(id)).await.ok();
            }
        }
    }

    /// A client that is past its rate is not read for a while, which TCP takes as a reason to slow down.
    async fn relay(
        &self,
        socket: &mut WebSocket,
        allowance: &mut Allowance,
        mut commands: mpsc::UnboundedReceiver<ServerCommand>,
    ) -> Closer {
        loop {
            let debt = allowance.debt(Instant::now());
            tokio::select! {
                command = commands.recv() => match command {
                    Some(ServerCommand::Send(bytes)) => socket.send(bytes),
                    Some(ServerCommand::Trust) => allowance.trust(Instant::now()),
                    Some(ServerCommand::Close) | None => return Closer::Owner,
                },
                received = socket.receive(), if debt.is_zero() => {
                    let (now, Some(bytes)) = (Instant::now(), received) else { return Closer::Client };
                    allowance.on_heard(now);
                    allowance.spend(now, bytes.len() + MESSAGE_COST_BYTES);
                    if self.events.send(Event::Data(allowance.place.id, bytes)).await.is_err() {
                        return Closer::Owner;
                    }
                }
                () = sleep(debt), if !debt.is_zero() => {}
                () = sleep_until(allowance.expiry().into()) => return Closer::Client,
            }
        }
    }
}
