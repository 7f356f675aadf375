//! The signed STUN messages with which ICE checks a path (RFC 8489 and RFC 8445).
//!
//! They are read here, in place, because `rtc`'s parser allocates before it knows who is speaking.

use std::net::SocketAddr;

use rtc::crypto::{HmacAlgorithm, Mac, constant_time_eq};
use rtc::ice::attributes::control::AttrControlling;
use rtc::ice::attributes::priority::PriorityAttr;
use rtc::ice::attributes::use_candidate::UseCandidateAttr;
use rtc::stun::attributes::{ATTR_MESSAGE_INTEGRITY, ATTR_USERNAME, AttrType};
use rtc::stun::error_code::CODE_SERVER_ERROR;
use rtc::stun::fingerprint::FINGERPRINT;
use rtc::stun::integrity::MessageIntegrity;
use rtc::stun::message::{
    BINDING_ERROR, BINDING_REQUEST, BINDING_SUCCESS, MAGIC_COOKIE, Message, MessageType, Setter,
    TransactionId,
};
use rtc::stun::textattrs::Username;
use rtc::stun::xoraddr::XorMappedAddress;

use super::certificate::crypto;

const HEADER_BYTES: usize = 20;
const ATTRIBUTE_HEADER_BYTES: usize = 4;
const SIGNATURE_BYTES: usize = 20;
/// The priority of a peer-reflexive candidate, by the formula of RFC 8445, section 5.1.2.1.
const PRIORITY: u32 = (110 << 24) + (65_535 << 8) + 255;

/// A message that was signed with the password.
pub(crate) enum Signed<'a> {
    /// Asks whether a path works. The username is the same on every path of a connection.
    Check { transaction: TransactionId, username: &'a str },
    /// The path works.
    Success,
    /// The path works, but the server has no room.
    Refusal,
}

/// An ICE password, which signs messages in both directions.
pub(crate) struct Password {
    text: String,
    mac: Box<dyn Mac>,
}

impl Password {
    pub fn new(text: &str) -> Self {
        let mac = crypto().new_hmac(HmacAlgorithm::Sha1, text.as_bytes());
        Self { text: text.to_owned(), mac: mac.expect("ring has HMAC-SHA1") }
    }

    /// Reads a datagram, if it is a message signed with this password.
    pub fn verify<'a>(&mut self, datagram: &'a [u8]) -> Option<Signed<'a>> {
        let (header, body) = datagram.split_first_chunk::<HEADER_BYTES>()?;
        if header[4..8] != MAGIC_COOKIE.to_be_bytes() {
            return None;
        }
        let (signed, signature) = find(body, ATTR_MESSAGE_INTEGRITY)?;
        // The signature covers a header whose length ends with the signature itself.
        let length = u16::try_from(signed.len() + ATTRIBUTE_HEADER_BYTES + SIGNATURE_BYTES).ok()?;
        let covered = [&header[..2], &length.to_be_bytes(), &header[4..], signed];
        let mut expected = [0; SIGNATURE_BYTES];
        self.mac.sign(&covered, &mut expected).ok()?;
        if !constant_time_eq(signature, &expected) {
            return None;
        }

        let mut kind = MessageType::default();
        kind.read_value(u16::from_be_bytes([header[0], header[1]]));
        match kind {
            BINDING_REQUEST => Some(Signed::Check {
                transaction: TransactionId(*header.last_chunk()?),
                username: username(signed)?,
            }),
            BINDING_SUCCESS => Some(Signed::Success),
            BINDING_ERROR => Some(Signed::Refusal),
            _ => None,
        }
    }

    /// A check that also nominates its path.
    pub fn check(&self, username: &str) -> Vec<u8> {
        self.sign(vec![
            Box::new(BINDING_REQUEST),
            Box::new(TransactionId::new()),
            Box::new(Username::new(ATTR_USERNAME, username.to_owned())),
            Box::new(UseCandidateAttr),
            // An ICE-lite peer never contests the role, so there is no tie to break.
            Box::new(AttrControlling(0)),
            Box::new(PriorityAttr(PRIORITY)),
        ])
    }

    /// The answer to a check that came from `source`.
    pub fn success(&self, transaction: TransactionId, source: SocketAddr) -> Vec<u8> {
        let seen = XorMappedAddress { ip: source.ip(), port: source.port() };
        self.sign(vec![Box::new(BINDING_SUCCESS), Box::new(transaction), Box::new(seen)])
    }

    /// The answer that means "try again later".
    pub fn refusal(&self, transaction: TransactionId) -> Vec<u8> {
        self.sign(vec![Box::new(BINDING_ERROR), Box::new(transaction), Box::new(CODE_SERVER_ERROR)])
    }

    fn sign(&self, mut parts: Vec<Box<dyn Setter>>) -> Vec<u8> {
        let key = self.text.as_bytes();
        parts.push(Box::new(MessageIntegrity::new_raw_integrity_with_provider(key, crypto())));
        parts.push(Box::new(FINGERPRINT));
        let mut message = Message::new();
        message.build(&parts).expect("the parts are short, and the fingerprint is last");
        message.raw
    }
}

/// The attributes that come before the wanted one, and then its value.
fn find(body: &[u8], wanted: AttrType) -> Option<(&[u8], &[u8])> {
    let mut offset = 0;
    loop {
        let (&kind, rest) = body.get(offset..)?.split_first_chunk()?;
        let (&length, rest) = rest.split_first_chunk()?;
        let length = usize::from(u16::from_be_bytes(length));
        if u16::from_be_bytes(kind) == wanted.value() {
            return Some((&body[..offset], rest.get(..length)?));
        }
        offset += ATTRIBUTE_HEADER_BYTES + length.next_multiple_of(4);
    }
}

/// Two fragments of the length that RFC 8839 allows, with a colon between them.
fn username(attributes: &[u8]) -> Option<&str> {
    let username = str::from_utf8(find(attributes, ATTR_USERNAME)?.1).ok()?;
    let (ours, theirs) = username.split_once(':')?;
    [ours, theirs].iter().all(|fragment| (4..=256).contains(&fragment.len())).then_some(username)
}
