//! WebSockets with [Noise](taskgrove_protocol::noise) inside, for networks that drop UDP, for proxies
//! and for tunnels.

mod acceptor;
mod dialer;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, Stream, StreamExt};
use taskgrove_protocol::limits::{CHANNEL_BACKLOG_BYTES, CHANNEL_MESSAGE_BYTES};
use taskgrove_protocol::noise::{Entropy, Handshake, NodeKey, Opener, Sealer, TAG_BYTES};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};

pub(crate) use self::acceptor::WebSockets;
pub use self::acceptor::{Acceptor, Origin};
pub use self::dialer::Dialer;
use crate::ConnectError;

/// How long a closing end waits for what it has sent to arrive.
const LINGER: Duration = Duration::from_secs(1);

/// The most pings and pongs in a row. No rate counts them, and a heartbeat comes each second.
const PINGS: usize = 4;

/// A TCP connection, which may be inside TLS or a proxy's tunnel.
trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

type Messages = WebSocketStream<Box<dyn Io>>;

/// Bytes that wait to be sent, with the room that they take.
type Queued = (Bytes, OwnedSemaphorePermit);

/// Either end of an authenticated WebSocket. Dropping it closes the connection at once.
pub struct WebSocket {
    incoming: SplitStream<Messages>,
    opener: Opener,
    queue: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    /// The one task that writes. It goes on while nobody receives, so the two ends cannot deadlock.
    writer: JoinSet<tungstenite::Result<()>>,
}

impl WebSocket {
    /// The volunteer's handshake, with the holder of the public `key`.
    async fn initiate(mut messages: Messages, key: &str) -> Result<Self, ConnectError> {
        let (handshake, first) =
            Handshake::begin(key, entropy()).or(Err(ConnectError::WrongKey))?;
        messages.send(Message::Binary(first)).await.or(Err(ConnectError::Handshake))?;
        let reply = next_message(&mut messages).await.ok_or(ConnectError::WrongKey)?;
        let (sealer, opener) = handshake.finish(&reply).or(Err(ConnectError::WrongKey))?;
        Ok(Self::new(messages, sealer, opener))
    }

    /// The node's handshake.
    async fn respond(mut messages: Messages, key: &NodeKey) -> Option<Self> {
        let first = next_message(&mut messages).await?;
        let (sealer, opener, reply) = key.respond(&first, entropy()).ok()?;
        messages.send(Message::Binary(reply)).await.ok()?;
        Some(Self::new(messages, sealer, opener))
    }

    fn new(messages: Messages, sealer: Sealer, opener: Opener) -> Self {
        let ((outgoing, incoming), (queue, queued)) = (messages.split(), mpsc::unbounded_channel());
        let writer = JoinSet::from_iter([write(outgoing, sealer, queued)]);
        Self { incoming, opener, queue, room: Semaphore::new(CHANNEL_BACKLOG_BYTES).into(), writer }
    }

    /// Sends bytes. If too many pile up, the connection is closed.
    pub fn send(&mut self, bytes: Bytes) {
        match self.room.clone().try_acquire_many_owned(bytes.len().try_into().unwrap_or(u32::MAX)) {
            // That the connection has ended is for `receive` to say.
            Ok(room) => _ = self.queue.send((bytes, room)),
            Err(_) => {
                self.room.close();
                self.writer.abort_all();
            }
        }
    }

    /// The next bytes from the other end, until the connection is closed. It is safe to cancel.
    pub async fn receive(&mut self) -> Option<Bytes> {
        tokio::select! {
            biased;
            message = next_message(&mut self.incoming), if !self.room.is_closed() => {
                self.opener.open(&message?).ok()
            }
            () = self.queue.closed() => None,
        }
    }

    /// Waits briefly for what was sent to arrive, and tells the other end that this is the last.
    pub async fn close(mut self) {
        drop(self.queue);
        let answered = async { while next_message(&mut self.incoming).await.is_some() {} };
        timeout(LINGER, answered).await.ok();
    }
}

async fn write(
    mut outgoing: SplitSink<Messages, Message>,
    mut sealer: Sealer,
    mut queued: mpsc::UnboundedReceiver<Queued>,
) -> tungstenite::Result<()> {
    while let Some((bytes, _room)) = queued.recv().await {
        for message in sealer.seal(&bytes) {
            outgoing.feed(Message::Binary(message)).await?;
        }
        if queued.is_empty() {
            outgoing.flush().await?;
        }
    }
    outgoing.close().await
}

/// A ping is passed over, since some proxies send their own.
async fn next_message(
    messages: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
) -> Option<Bytes> {
    for _ in 0..=PINGS {
        match messages.next().await?.ok()? {
            Message::Binary(message) => return Some(message),
            Message::Ping(_) | Message::Pong(_) => {}
            _ => break,
        }
    }
    None
}

/// The default buffers would be a quarter of a megabyte for each volunteer.
fn config() -> WebSocketConfig {
    let message = CHANNEL_MESSAGE_BYTES + TAG_BYTES;
    WebSocketConfig::default()
        .read_buffer_size(CHANNEL_MESSAGE_BYTES)
        .write_buffer_size(CHANNEL_MESSAGE_BYTES)
        .max_write_buffer_size(4 * message)
        .max_message_size(Some(message))
        .max_frame_size(Some(message))
}

fn entropy() -> Entropy {
    let mut bytes = Entropy::default();
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    bytes
}
