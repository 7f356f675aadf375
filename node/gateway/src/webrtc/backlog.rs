//! A queue of bytes that are put in as they come, and taken out as messages.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use taskgrove_protocol::limits::CHANNEL_MESSAGE_BYTES;

#[derive(Default)]
pub(crate) struct Backlog {
    parts: VecDeque<Bytes>,
    bytes: usize,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub fn push(&mut self, part: Bytes) {
        if !part.is_empty() {
            self.bytes += part.len();
            self.parts.push_back(part);
        }
    }

    /// Cuts long parts and joins short ones.
    pub fn pop_message(&mut self) -> BytesMut {
        let length = self.bytes.min(CHANNEL_MESSAGE_BYTES);
        let mut message = BytesMut::with_capacity(length);
        while message.len() < length
            && let Some(part) = self.parts.front_mut()
        {
            message.extend_from_slice(&part.split_to(part.len().min(length - message.len())));
            self.parts.pop_front_if(|part| part.is_empty());
        }
        self.bytes -= length;
        message
    }
}
