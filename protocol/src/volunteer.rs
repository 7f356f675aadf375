//! What a volunteer and the node that it has joined say to each other.
//!
//! The node's first frame is a [`Hello`](crate::handshake::Hello), and so is the volunteer's. All
//! frames travel as one stream of bytes, which a pipe may cut anywhere.

use std::net::SocketAddr;

use bytes::{Buf, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

pub use crate::record::Transport;
use crate::{
    AttemptId, BlobId, FromMaster, FromWorker, Gateway, Invitation, LinkSettings, PeerId, frame,
};

/// From a volunteer to its node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FromVolunteer {
    /// The answer to [`ToVolunteer::Challenge`].
    Join {
        /// Shows that the volunteer has a link's token. See [`Proofs`].
        proof: [u8; 32],
        /// The volunteer's identity.
        id: PeerId,
        /// The volunteer's ed25519 signature of [`challenge_text`].
        signature: Bytes,
        /// What the volunteer calls itself.
        name: String,
    },
    /// What the volunteer calls itself from now on.
    Rename(String),
    /// The answer to [`ToVolunteer::Heartbeat`]. A hidden tab's timers are too slow to send its own.
    Heartbeat,
    /// A message for the master.
    Worker(FromWorker),
    /// Asks for the chunk at this offset of a blob that one of the volunteer's leases names.
    Want(BlobId, u64),
    /// The next part of a blob that one of the volunteer's tasks has made.
    Put(AttemptId, Chunk),
    /// The site whose widget the volunteer runs.
    Site(String),
}

/// From a node to a volunteer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToVolunteer {
    /// Something to sign.
    Challenge([u8; 32]),
    /// The last frame before the connection is closed.
    Refused(Rejection),
    /// What the volunteer should know of the cluster, sent again when that changes.
    ClusterInfo(LinkSettings, Vec<Gateway>),
    /// Any leases are void. If there is a master, the volunteer is to register.
    Reset {
        /// Whether the node has a master.
        has_master: bool,
    },
    /// The heartbeat.
    Heartbeat,
    /// A message from the master.
    Master(FromMaster),
    /// The answer to [`FromVolunteer::Want`].
    Chunk(Chunk),
    /// The answer to a `Want` that is not allowed.
    Denied(BlobId),
    /// The answer to a `Put`. After a blob's last, it means that the blob is stored.
    Took {
        /// False if the blob is refused, so that the rest of it need not be sent.
        is_wanted: bool,
    },
    /// The answer to a `Join` that succeeds.
    Welcome {
        /// Shows that the node has the link's token too. See [`Proofs`].
        proof: [u8; 32],
        /// Whether the token is an invitation's.
        is_invited: bool,
    },
}

/// A part of a blob.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// The blob that this is a part of.
    pub blob: BlobId,
    /// The length of the whole blob.
    pub length: u64,
    /// Where in the blob the bytes belong.
    pub offset: u64,
    /// [`CHUNK_BYTES`](crate::limits::CHUNK_BYTES) of the blob, or all that is left of it.
    pub bytes: Bytes,
}

/// Why a volunteer is turned away.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Rejection {
    /// The token is mistyped, or has been rotated or revoked.
    #[error("this link is wrong or no longer valid; ask for a new one")]
    WrongToken,
    /// The same identity has joined again.
    #[error("this volunteer is now computing in another tab or program")]
    Replaced,
    /// The volunteer broke the protocol or a limit.
    #[error("the node closed the connection: {0}")]
    Misbehaved(String),
    /// The two ends speak different versions.
    #[error("the cluster runs {theirs}, and this is {ours}")]
    OtherVersion {
        /// The node's version.
        theirs: String,
        /// The volunteer's version.
        ours: String,
    },
}

/// What passes between the master and a volunteer's node, about that volunteer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relayed {
    /// The volunteer has joined, or changed its name.
    Arrived {
        /// What the volunteer calls itself.
        name: String,
        /// See [`KnownVolunteer::site`](crate::KnownVolunteer::site).
        site: String,
        /// Where the volunteer is.
        address: SocketAddr,
        /// What let the volunteer in, unless that was the plain link.
        invitation: Option<Invitation>,
    },
    /// The volunteer's message to the master.
    Worker(FromWorker),
    /// The volunteer is gone.
    Left,
    /// The master's message to the volunteer.
    Master(FromMaster),
    /// The volunteer has joined through another node.
    Replaced,
}

/// What a volunteer signs. The [node's key](Gateway::key_for) keeps anyone who stands between the
/// two from passing a challenge on.
pub fn challenge_text(challenge: &[u8; 32], node_key: &str) -> Vec<u8> {
    [b"taskgrove volunteer", &challenge[..], node_key.as_bytes()].concat()
}

/// How each end shows that it has a link's token. The token itself is never sent, since a
/// volunteer learns its node's key over HTTP, and so may have been given an impostor's.
pub struct Proofs {
    /// For [`FromVolunteer::Join`].
    pub volunteer: blake3::Hash,
    /// For [`ToVolunteer::Welcome`].
    pub node: blake3::Hash,
}

impl Proofs {
    /// The proofs of `token` for one [`challenge_text`]. They are compared in constant time.
    pub fn new(token: &str, text: &[u8]) -> Self {
        let token = token.trim().to_ascii_lowercase();
        let proof = |role| blake3::keyed_hash(&blake3::derive_key(role, token.as_bytes()), text);
        Self {
            volunteer: proof("taskgrove volunteer's proof"),
            node: proof("taskgrove node's proof"),
        }
    }
}

/// A frame with its length in front.
pub fn framed(value: &impl Serialize) -> Bytes {
    let body = frame::encode(value);
    [&(body.len() as u32).to_be_bytes(), &body[..]].concat().into()
}

/// Puts frames together again from a stream of bytes.
#[derive(Debug, Default)]
pub struct Frames(BytesMut);

/// A frame is longer than it may be.
#[derive(Debug, thiserror::Error)]
#[error("a frame is over the size limit")]
pub struct TooLong;

impl Frames {
    /// Takes what has arrived.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// The next frame's body, once it is whole.
    pub fn take(&mut self, most_bytes: usize) -> Result<Option<Bytes>, TooLong> {
        let Some(length) = self.0.first_chunk().map(|&head| u32::from_be_bytes(head) as usize)
        else {
            return Ok(None);
        };
        if length > most_bytes {
            return Err(TooLong);
        }
        if self.0.len() - 4 < length {
            return Ok(None);
        }
        self.0.advance(4);
        Ok(Some(self.0.split_to(length).freeze()))
    }
}
