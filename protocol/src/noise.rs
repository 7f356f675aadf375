//! Authenticates a node and encrypts a WebSocket, even from a proxy that ends TLS.
//!
//! This is the Noise pattern NK: the volunteer knows the node's [public key](crate::Gateway::key),
//! and proves itself afterwards, as it does over WebRTC. Each Noise message is one WebSocket message.
//! The caller supplies the randomness, since a page's Wasm has no source of its own.

use std::sync::Arc;

use bytes::Bytes;
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::types::{Cipher, Dh, Hash, Random};
use snow::{Builder, HandshakeState, StatelessTransportState};

use crate::limits::CHANNEL_MESSAGE_BYTES;

const PATTERN: &str = "Noise_NK_25519_ChaChaPoly_BLAKE2s";
const PROLOGUE: &[u8] = b"taskgrove volunteer";

/// What encryption adds to each message.
pub const TAG_BYTES: usize = 16;
/// Either message of the handshake: a public key and a tag.
const HANDSHAKE_BYTES: usize = 32 + TAG_BYTES;

/// Secret random bytes, for one handshake only.
pub type Entropy = [u8; 32];

/// A message was altered, or was made for another key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is not authentic")]
pub struct NotAuthentic;

/// The private key of all a cluster's nodes. They share it, so that one name may lead to any of them.
#[derive(Clone)]
pub struct NodeKey([u8; 32]);

/// A volunteer's handshake, which waits for the node's reply.
pub struct Handshake(Box<HandshakeState>);

/// Encrypts what one end sends.
pub struct Sealer(Direction);

/// Decrypts what one end receives.
pub struct Opener(Direction);

struct Direction {
    keys: Arc<StatelessTransportState>,
    nonce: u64,
}

impl NodeKey {
    /// The key of the cluster that has this secret.
    pub fn derive(secret: &[u8]) -> Self {
        Self(blake3::derive_key("taskgrove websocket key", secret))
    }

    /// The public key, in hexadecimal digits.
    pub fn public(&self) -> String {
        let mut pair = DefaultResolver.resolve_dh(&DHChoice::Curve25519).expect("it is built in");
        pair.set(&self.0);
        hex::encode(pair.pubkey())
    }

    /// Answers a volunteer's first message. Returns the reply too.
    pub fn respond(
        &self,
        first: &[u8],
        entropy: Entropy,
    ) -> Result<(Sealer, Opener, Bytes), NotAuthentic> {
        let mut state = builder(entropy)?.local_private_key(&self.0)?.build_responder()?;
        state.read_message(first, &mut [])?;
        let reply = filled(HANDSHAKE_BYTES, |reply| state.write_message(&[], reply))?;
        split(state).map(|(sealer, opener)| (sealer, opener, reply))
    }
}

impl Handshake {
    /// Begins one with the holder of this public key. Returns the first message too.
    pub fn begin(key: &str, entropy: Entropy) -> Result<(Self, Bytes), NotAuthentic> {
        let key: [u8; 32] = hex::FromHex::from_hex(key).or(Err(NotAuthentic))?;
        let mut state = builder(entropy)?.remote_public_key(&key)?.build_initiator()?;
        let first = filled(HANDSHAKE_BYTES, |first| state.write_message(&[], first))?;
        Ok((Self(Box::new(state)), first))
    }

    /// Takes the node's reply.
    pub fn finish(mut self, reply: &[u8]) -> Result<(Sealer, Opener), NotAuthentic> {
        self.0.read_message(reply, &mut [])?;
        split(*self.0)
    }
}

impl Sealer {
    /// The messages that carry `bytes`.
    pub fn seal(&mut self, bytes: &[u8]) -> impl Iterator<Item = Bytes> {
        bytes.chunks(CHANNEL_MESSAGE_BYTES).map(|part| {
            let (nonce, keys) = self.0.advance();
            filled(part.len() + TAG_BYTES, |message| keys.write_message(nonce, part, message))
                .expect("a part is short enough, and nonces outlast any connection")
        })
    }
}

impl Opener {
    /// Takes the next message. One that is lost, repeated or out of order is not authentic.
    pub fn open(&mut self, message: &[u8]) -> Result<Bytes, NotAuthentic> {
        let (nonce, keys) = self.0.advance();
        filled(message.len(), |bytes| keys.read_message(nonce, message, bytes))
    }
}

impl Direction {
    fn advance(&mut self) -> (u64, &StatelessTransportState) {
        self.nonce += 1;
        (self.nonce - 1, &self.keys)
    }
}

fn builder<'a>(entropy: Entropy) -> Result<Builder<'a>, snow::Error> {
    Builder::with_resolver(PATTERN.parse()?, Box::new(Seeded(entropy))).prologue(PROLOGUE)
}

fn split(state: HandshakeState) -> Result<(Sealer, Opener), NotAuthentic> {
    let keys = Arc::new(state.into_stateless_transport_mode()?);
    let direction = || Direction { keys: keys.clone(), nonce: 0 };
    Ok((Sealer(direction()), Opener(direction())))
}

/// What `write` puts into a buffer of `most_bytes`.
fn filled(
    most_bytes: usize,
    write: impl FnOnce(&mut [u8]) -> Result<usize, snow::Error>,
) -> Result<Bytes, NotAuthentic> {
    let mut buffer = vec![0; most_bytes];
    let length = write(&mut buffer)?;
    buffer.truncate(length);
    Ok(buffer.into())
}

impl From<snow::Error> for NotAuthentic {
    fn from(_: snow::Error) -> Self {
        Self
    }
}

/// Snow's own primitives, with random numbers that are drawn from the caller's entropy.
struct Seeded(Entropy);

struct RandomStream(blake3::OutputReader);

impl CryptoResolver for Seeded {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(RandomStream(blake3::Hasher::new_keyed(&self.0).finalize_xof())))
    }

    fn resolve_dh(&self, choice: &DHChoice) -> Option<Box<dyn Dh>> {
        DefaultResolver.resolve_dh(choice)
    }

    fn resolve_hash(&self, choice: &HashChoice) -> Option<Box<dyn Hash>> {
        DefaultResolver.resolve_hash(choice)
    }

    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn Cipher>> {
        DefaultResolver.resolve_cipher(choice)
    }
}

impl Random for RandomStream {
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), snow::Error> {
        self.0.fill(bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connect() -> (Sealer, Opener) {
        let key = NodeKey::derive(b"ours");
        let (handshake, first) = Handshake::begin(&key.public(), [1; 32]).unwrap();
        let (_, opener, reply) = key.respond(&first, [2; 32]).unwrap();
        (handshake.finish(&reply).unwrap().0, opener)
    }

    /// From RFC 7748, section 6.1.
    #[test]
    fn the_public_key_is_that_of_x25519() {
        let private = "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a";
        let public = "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a";
        assert_eq!(NodeKey(hex::FromHex::from_hex(private).unwrap()).public(), public);
    }

    #[test]
    fn bytes_arrive_whole_and_cannot_be_read_on_the_way() {
        let ((mut sealer, mut opener), sent) = (connect(), b"secret".repeat(10_000));
        let messages: Vec<_> = sealer.seal(&sent).collect();
        assert!(!messages.concat().windows(6).any(|part| part == b"secret"));
        let parts: Vec<_> = messages.iter().map(|message| opener.open(message).unwrap()).collect();
        assert_eq!(parts.concat(), sent);
    }

    #[test]
    fn a_message_that_is_altered_skipped_or_repeated_is_refused() {
        let messages: Vec<_> = connect().0.seal(&[7; 2 * CHANNEL_MESSAGE_BYTES]).collect();
        let altered = [&[!messages[0][0]], &messages[0][1..]].concat();
        for first in [&altered, &messages[1][..], &[]] {
            assert_eq!(connect().1.open(first), Err(NotAuthentic));
        }
        let (_, mut opener) = connect();
        assert!(opener.open(&messages[0]).is_ok() && opener.open(&messages[0]).is_err());
    }

    #[test]
    fn only_the_holder_of_the_key_can_answer() {
        let (ours, other) = (NodeKey::derive(b"ours"), NodeKey::derive(b"other"));
        let (handshake, first) = Handshake::begin(&ours.public(), [1; 32]).unwrap();
        assert!(other.respond(&first, [2; 32]).is_err());
        let (_, for_other) = Handshake::begin(&other.public(), [1; 32]).unwrap();
        assert!(handshake.finish(&other.respond(&for_other, [2; 32]).unwrap().2).is_err());
    }
}
