//! A connection's one stream, cut into frames that each begin with their length.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use quinn::{Connection, RecvStream, SendStream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskgrove_protocol::frame::{self, Malformed};
use taskgrove_protocol::limits::{FRAME_BYTES, GREETING_BYTES};
use tokio::io::{Join, join};
use tokio::time::timeout;
use tokio_util::codec::{Framed, LengthDelimitedCodec, LengthDelimitedCodecError};

/// How long the other end has to read our last frames.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

const ETHERNET_BYTES: u16 = 1500;

/// The connection closes when this is dropped.
pub struct Channel {
    frames: Framed<Join<RecvStream, SendStream>, LengthDelimitedCodec>,
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error("the connection is lost")]
    Lost,
    #[error("a frame is over the size limit")]
    Oversized,
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl From<io::Error> for ChannelError {
    fn from(error: io::Error) -> Self {
        match error.get_ref() {
            Some(cause) if cause.is::<LengthDelimitedCodecError>() => Self::Oversized,
            _ => Self::Lost,
        }
    }
}

impl Channel {
    /// A channel to a peer that has yet to prove the key, and so may send only small frames.
    pub(super) fn new(connection: Connection, (send, receive): (SendStream, RecvStream)) -> Self {
        let mut codec = LengthDelimitedCodec::builder();
        let frames = codec.max_frame_length(GREETING_BYTES).new_framed(join(receive, send));
        Self { frames, connection }
    }

    /// The other end has proved the key.
    pub(super) fn trust(&mut self) {
        self.frames.codec_mut().set_max_frame_length(FRAME_BYTES);
    }

    pub async fn send(&mut self, value: &impl Serialize) -> Result<(), ChannelError> {
        Ok(self.frames.send(Bytes::from(frame::encode(value))).await?)
    }

    /// Loses nothing if it is cancelled.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, ChannelError> {
        Ok(frame::decode(&self.frames.try_next().await?.ok_or(ChannelError::Lost)?)?)
    }

    /// Sends `bytes` as they are, with no frame and no copy. The other end must know their number.
    pub(super) async fn send_unframed(&mut self, bytes: Bytes) -> Result<(), ChannelError> {
        self.frames.get_mut().writer_mut().write_chunk(bytes).await.map_err(|_| ChannelError::Lost)
    }

    /// Receives the `length` bytes that follow the last frame, unless they stand still for `stall`.
    pub(super) async fn receive_unframed(
        &mut self,
        length: usize,
        stall: Duration,
    ) -> Result<Vec<u8>, ChannelError> {
        let (mut bytes, buffered) = (Vec::with_capacity(length), self.frames.read_buffer_mut());
        bytes.extend_from_slice(&buffered.split_to(length.min(buffered.len())));
        let stream = self.frames.get_mut().reader_mut();
        while bytes.len() < length {
            let chunk = timeout(stall, stream.read_chunk(length - bytes.len(), true)).await;
            let Ok(Ok(Some(chunk))) = chunk else { return Err(ChannelError::Lost) };
            bytes.extend_from_slice(&chunk.bytes);
        }
        Ok(bytes)
    }

    /// Whether the path is known to carry larger packets than plain Ethernet does.
    pub(super) fn has_jumbo_frames(&self) -> bool {
        self.connection.stats().path.current_mtu > ETHERNET_BYTES
    }

    /// Two halves, for writing encoded frames and reading at the same time.
    pub fn split<T: DeserializeOwned>(
        &mut self,
    ) -> (impl Sink<Bytes, Error = io::Error>, impl Stream<Item = Result<T, ChannelError>>) {
        let (sink, stream) = (&mut self.frames).split();
        (sink, stream.map(|bytes| Ok(frame::decode(&bytes?)?)))
    }

    /// QUIC discards what is unread when a connection closes, so the other end gets to close first.
    pub async fn close(mut self) {
        let closing = async {
            SinkExt::<Bytes>::close(&mut self.frames).await.ok();
            let stream = self.frames.get_mut().reader_mut();
            while let Ok(Some(_)) = stream.read_chunk(usize::MAX, true).await {}
        };
        timeout(CLOSE_TIMEOUT, closing).await.ok();
    }
}
