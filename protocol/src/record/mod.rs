//! What a cluster remembers. Records are copied between nodes and written to disk.
//!
//! Stored records name their fields and variants, so a new field needs `#[serde(default)]` and a
//! name must never change. A stored [`Key`] goes by position, so its variants are only appended.

mod access;
mod collection;
mod job;
mod result;
mod scheduling;
mod timing;
mod trust;
mod volunteer;

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::access::{Exposure, Rights, Token, TokenHash, TokenLifetime, Upload};
pub use self::collection::{Category, Collection};
pub use self::job::{
    Choice, Failure, Finished, Job, JobKind, JobState, Part, Replicas, Select, Spec,
};
pub use self::result::{Attempts, CallRecord, Tally, TaskProgress, TaskResult};
pub use self::scheduling::{Batch, Precedence, SchedulingOptions};
pub use self::timing::{Span, TimeAccount, Timeline};
pub use self::trust::{
    Attestation, Invalidations, Invitation, PeerRequirements, Provenance, Rating, Reference, Ruling,
};
pub use self::volunteer::{Gateway, KnownVolunteer, LinkSettings, Transport};
use crate::{BlobId, CallKind, JobId, Path, PeerId, Version};

/// One fact. Two records with the same [`Key`] merge without conflict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// How far elections have come.
    #[serde(rename = "Era")]
    ElectionCounters(ElectionCounters),
    /// A node.
    Member(Member),
    /// A job.
    Job(Job),
    /// An accepted result within a job.
    #[serde(rename = "Step")]
    Result(TaskResult),
    /// A call's line in its job's history.
    #[serde(rename = "Row")]
    Call(CallRecord),
    /// A prototype that is kept by name.
    Version(Version),
    /// What the operator has decided about the join page.
    #[serde(rename = "Invitation")]
    LinkSettings(LinkSettings),
    /// A volunteer's name.
    #[serde(rename = "Guest")]
    Volunteer(KnownVolunteer),
    /// When and where some of a job's calls ran.
    Timeline(Timeline),
    /// What has been seen of a peer.
    Rating(PeerId, Rating),
    /// What has been decided about a peer.
    Ruling(PeerId, Ruling),
    /// What the operator asks of every peer.
    #[serde(rename = "Entrance")]
    PeerRequirements(PeerRequirements),
    /// A token of the HTTP API.
    Token(Token),
    /// A blob that came by the HTTP API.
    Upload(Upload),
    /// A dataset or an experiment.
    Collection(Collection),
    /// A link whose holders are admitted.
    #[serde(rename = "NamedInvitation")]
    Invitation(Invitation),
}

/// What a [`Record`] is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    /// See [`ElectionCounters`].
    ElectionCounters,
    /// See [`Member`].
    Member(PeerId),
    /// See [`Job`].
    Job(JobId),
    /// See [`TaskResult`].
    Result(JobId, Path),
    /// See [`CallRecord`].
    Call(JobId, Path, CallKind),
    /// See [`Version`].
    Version(String, BlobId),
    /// See [`LinkSettings`].
    LinkSettings,
    /// See [`KnownVolunteer`].
    Volunteer(PeerId),
    /// See [`Timeline`].
    Timeline(JobId, Duration),
    /// See [`Rating`].
    Rating(PeerId),
    /// See [`Ruling`].
    Ruling(PeerId),
    /// See [`PeerRequirements`].
    PeerRequirements,
    /// See [`Token`].
    Token(TokenHash),
    /// See [`Upload`].
    Upload(String, BlobId),
    /// See [`Collection`].
    Collection(Category, String),
    /// See [`Invitation`].
    Invitation(String),
}

impl Record {
    /// What the record is about.
    pub fn key(&self) -> Key {
        match self {
            Self::ElectionCounters(_) => Key::ElectionCounters,
            Self::LinkSettings(_) => Key::LinkSettings,
            Self::Invitation(invitation) => Key::Invitation(invitation.name.clone()),
            Self::PeerRequirements(_) => Key::PeerRequirements,
            Self::Rating(peer, _) => Key::Rating(*peer),
            Self::Ruling(peer, _) => Key::Ruling(*peer),
            Self::Token(token) => Key::Token(token.hash),
            Self::Upload(upload) => Key::Upload(upload.owner.clone(), upload.blob),
            Self::Collection(kept) => Key::Collection(kept.category, kept.name.clone()),
            Self::Volunteer(volunteer) => Key::Volunteer(volunteer.id),
            Self::Member(member) => Key::Member(member.id),
            Self::Job(job) => Key::Job(job.id),
            Self::Result(result) => Key::Result(result.job, result.path.clone()),
            Self::Call(call) => Key::Call(call.job, call.path.clone(), call.call),
            Self::Timeline(timeline) => Key::Timeline(timeline.job, timeline.until),
            Self::Version(version) => Key::Version(version.name.clone(), version.prototype.hash()),
        }
    }

    /// The blobs that must be kept for as long as this record is.
    pub fn blobs(&self) -> Vec<BlobId> {
        match self {
            Self::ElectionCounters(_)
            | Self::Member(_)
            | Self::Call(_)
            | Self::Timeline(_)
            | Self::Rating(..)
            | Self::Ruling(..)
            | Self::LinkSettings(_)
            | Self::Invitation(_)
            | Self::Token(_)
            | Self::Volunteer(_) => Vec::new(),
            Self::Upload(upload) => vec![upload.blob],
            Self::Collection(kept) => kept.contents.iter().flat_map(|p| p.blobs.clone()).collect(),
            Self::PeerRequirements(requirements) => {
                requirements.references.iter().flat_map(|task| task.prototype.blobs()).collect()
            }
            Self::Job(job) => job.blobs(),
            Self::Result(result) => result.blobs(),
            Self::Version(version) => version.prototype.blobs().collect(),
        }
    }
}

/// Two counters that only grow.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElectionCounters {
    /// The highest term that any master has claimed.
    pub term: u64,
    /// How often a person has chosen the master.
    pub presses: u64,
}

/// A node, as it describes itself. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    /// The node's identity.
    pub id: PeerId,
    /// Grows whenever the rest of the record changes.
    pub version: u64,
    /// What people call the node.
    pub name: String,
    /// How many tasks the node computes at once.
    pub threads: u16,
    /// Where other nodes have seen it.
    pub addresses: Vec<SocketAddr>,
    /// Where volunteers can join through the node.
    pub gateway: Option<Gateway>,
    /// The TCP port of the node's join page and its API.
    pub page_port: Option<u16>,
    /// How the node's API takes tokens.
    #[serde(default)]
    pub exposure: Exposure,
    /// Whether the node runs ordinary programs for holders of the key.
    #[serde(default)]
    pub allows_programs: bool,
    /// Whether the node has no threads only until its owner resumes it.
    #[serde(default)]
    pub is_paused: bool,
    /// Whether the node has too little room on its disk for what programs leave.
    #[serde(default)]
    pub is_full: bool,
    /// Where the world finds the node's HTTP port, if its operator has said. It ends in `/`.
    #[serde(default)]
    pub public_url: Option<String>,
}

impl Member {
    /// The URL of the node's join page, if it serves one.
    pub fn page(&self) -> Option<String> {
        let own = SocketAddr::new(self.gateway.as_ref()?.addresses.first()?.ip(), self.page_port?);
        Some(self.public_url.clone().unwrap_or_else(|| format!("http://{own}/")))
    }
}
