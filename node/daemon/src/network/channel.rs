//! A connection's one stream, cut into frames that each begin with their length.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use quinn::{RecvStream, SendStream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskgrove_protocol::frame::{self, Malformed};
use taskgrove_protocol::limits::{FRAME_BYTES, GREETING_BYTES};
use tokio::io::{Join, join};
use tokio_util::codec::{Framed, LengthDelimitedCodec, LengthDelimitedCodecError};

/// How long the other end has to read our last frames.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// The connection closes when this is dropped.
pub struct Channel(Framed<Join<RecvStream, SendStream>, LengthDelimitedCodec>);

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
    pub(super) fn new((send, receive): (SendStream, RecvStream)) -> Self {
        let mut codec = LengthDelimitedCodec::builder();
        Self(codec.max_frame_length(GREETING_BYTES).new_framed(join(receive, send)))
    }

    /// The other end has proved the key.
    pub(super) fn trust(&mut self) {
        self.0.codec_mut().set_max_frame_length(FRAME_BYTES);
    }

    pub async fn send(&mut self, value: &impl Serialize) -> Result<(), ChannelError> {
        Ok(self.0.send(Bytes::from(frame::encode(value))).await?)
    }

    /// Loses nothing if it is cancelled.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, ChannelError> {
        Ok(frame::decode(&self.0.try_next().await?.ok_or(ChannelError::Lost)?)?)
    }

    /// Two halves, for writing encoded frames and reading at the same time.
    pub fn split<T: DeserializeOwned>(
        &mut self,
    ) -> (impl Sink<Bytes, Error = io::Error>, impl Stream<Item = Result<T, ChannelError>>) {
        let (sink, stream) = (&mut self.0).split();
        (sink, stream.map(|bytes| Ok(frame::decode(&bytes?)?)))
    }

    /// QUIC discards what is unread when a connection closes, so the other end gets to close first.
    pub async fn close(mut self) {
        let closing = async {
            SinkExt::<Bytes>::close(&mut self.0).await.ok();
            while let Some(Ok(_)) = self.0.next().await {}
        };
        tokio::time::timeout(CLOSE_TIMEOUT, closing).await.ok();
    }
}
