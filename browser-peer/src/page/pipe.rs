//! Makes a data channel and a WebSocket look alike. The browser encrypts the one, and this the other.

use bytes::Bytes;
use taskgrove_cluster::volunteer::Input;
use taskgrove_protocol::noise::{Handshake, Opener, Sealer};
use taskgrove_protocol::volunteer::Transport;

#[derive(Default)]
pub enum Pipe {
    #[default]
    Closed,
    /// Either kind may open. A WebSocket's node must prove this key.
    Dialling(String),
    DataChannel,
    Handshake(Handshake),
    WebSocket(Sealer, Opener),
}

impl Pipe {
    /// Returns the first message of the handshake.
    pub fn on_websocket_opened(&mut self, entropy: &[u8]) -> Option<Bytes> {
        let Self::Dialling(key) = self else { return None };
        let (handshake, first) = Handshake::begin(key, entropy.try_into().ok()?).ok()?;
        *self = Self::Handshake(handshake);
        Some(first)
    }

    /// What a message means to the volunteer.
    pub fn on_message(&mut self, message: Bytes) -> Input {
        match self {
            Self::DataChannel => Input::Data(message),
            Self::WebSocket(_, opener) => opener.open(&message).map_or(Input::Closed, Input::Data),
            _ => self.finish_handshake(&message).unwrap_or(Input::Closed),
        }
    }

    fn finish_handshake(&mut self, reply: &[u8]) -> Option<Input> {
        let Self::Handshake(handshake) = std::mem::take(self) else { return None };
        let (sealer, opener) = handshake.finish(reply).ok()?;
        *self = Self::WebSocket(sealer, opener);
        Some(Input::Opened(Transport::WebSocket))
    }

    /// The messages that carry `bytes`.
    pub fn messages(&mut self, bytes: Bytes) -> Vec<Bytes> {
        match self {
            Self::DataChannel => vec![bytes],
            Self::WebSocket(sealer, _) => sealer.seal(&bytes).collect(),
            _ => Vec::new(),
        }
    }
}
