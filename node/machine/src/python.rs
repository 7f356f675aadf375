//! What the Python package and this binary say to each other, in a client and on a node alike.
//!
//! A message is two lengths of four bytes each, little-endian, and then a head of JSON and a tail of
//! bytes. The package's `_messages.py` is the other end.

use std::path::PathBuf;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskgrove_protocol::{BlobId, Payload, frame};

const LENGTHS_BYTES: usize = 8;

/// Which Python a job's calls need.
#[derive(Serialize, Deserialize)]
pub struct PythonEnvironment {
    /// The caller's own interpreter.
    pub executable: PathBuf,
    /// Its major and minor version, as in `3.11`. Pickled code runs on no other.
    pub version: String,
    /// The lines of a requirements file, if nodes are to build an environment of their own.
    pub requirements: Option<Vec<String>>,
}

/// The output of a Python call.
#[derive(Serialize, Deserialize)]
pub struct CallResult {
    pub ending: Ending,
    /// The pickled value or exception, or else the reason as text.
    pub value: Bytes,
    /// The blobs that `value` refers to, by their places here.
    pub blobs: Vec<BlobId>,
    /// The standard output and the error output.
    pub printed: [Payload; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Returned,
    Raised,
    /// The function neither returned nor raised, as when its interpreter crashed.
    Failed,
}

impl CallResult {
    pub fn failed(reason: String) -> Self {
        let (blobs, printed) = Default::default();
        Self { ending: Ending::Failed, value: reason.into(), blobs, printed }
    }

    pub fn to_payload(&self) -> Payload {
        let printed = self.printed.iter().flat_map(Payload::pages);
        Payload {
            blobs: self.blobs.iter().chain(printed).copied().collect(),
            ..frame::encode(self).into()
        }
    }
}

/// Adds a message to `buffer`.
pub fn put_message(buffer: &mut BytesMut, head: &impl Serialize, tail: &[u8]) {
    let head = serde_json::to_vec(head).expect("our messages have only strings as keys");
    buffer.put_u32_le(head.len() as u32);
    buffer.put_u32_le(tail.len() as u32);
    buffer.put_slice(&head);
    buffer.put_slice(tail);
}

/// Takes the first message out of `buffer`, if all of it is there.
pub fn take_message<T: DeserializeOwned>(
    buffer: &mut BytesMut,
) -> serde_json::Result<Option<(T, Bytes)>> {
    let Some(mut lengths) = buffer.get(..LENGTHS_BYTES) else { return Ok(None) };
    let [head, tail] = [(); 2].map(|()| lengths.get_u32_le() as usize);
    let Some(message) = buffer.get(LENGTHS_BYTES..LENGTHS_BYTES + head + tail) else {
        return Ok(None);
    };
    // The tail is copied, since a slice that is kept would keep the whole buffer.
    let taken =
        (serde_json::from_slice(&message[..head])?, Bytes::copy_from_slice(&message[head..]));
    buffer.advance(LENGTHS_BYTES + head + tail);
    Ok(Some(taken))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_only_when_it_is_whole() {
        let mut buffer = BytesMut::new();
        put_message(&mut buffer, &[7], b"ab");
        assert_eq!(&buffer[..], b"\x03\0\0\0\x02\0\0\0[7]ab");
        for length in 0..buffer.len() {
            assert_eq!(take_message::<[u8; 1]>(&mut buffer[..length].into()).unwrap(), None);
        }
        assert_eq!(take_message(&mut buffer).unwrap(), Some(([7], Bytes::from("ab"))));
        assert!(buffer.is_empty());
    }
}
