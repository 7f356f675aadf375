//! What Taskgrove sends over the wire and writes to disk.
//!
//! Everything here is plain data. The rules that act on it live in `taskgrove-cluster`.

pub mod abi;
pub mod api;
mod body;
pub mod frame;
pub mod handshake;
mod id;
pub mod limits;
mod message;
mod money;
pub mod noise;
mod output;
mod path;
mod profile;
mod prototype;
mod record;
mod resources;
mod task;
pub mod volunteer;
mod work;

pub use body::{Audience, Body, Needs, PythonCode};
pub use id::{AttemptId, BlobId, JobId, PeerId, RequestId};
pub use message::{ElectionState, Heartbeat, MasterClaim, Message, Revision};
pub use money::{BadAmount, Money};
pub use output::{OutputRequest, Printed, PrintedOutput};
pub use path::{Edge, Path};
pub use profile::{BadCriterion, Criterion, Kind, Profile, mebibytes};
pub use prototype::{Limits, Prototype, Script, Version};
pub use record::{
    Attempts, Attestation, Batch, CallRecord, Category, Choice, Collection, ElectionCounters,
    Exposure, Failure, Finished, Gateway, Invalidations, Invitation, Job, JobKind, JobState, Key,
    KnownVolunteer, LinkSettings, Member, Part, PeerRequirements, Precedence, Provenance, Rating,
    Record, Reference, Replicas, Rights, Ruling, SchedulingOptions, Select, Span, Spec, Tally,
    TaskProgress, TaskResult, TimeAccount, Timeline, Token, TokenHash, TokenLifetime, Upload,
};
pub use resources::Resources;
pub use task::{
    Call, CallKind, Child, Note, Outcome, Oversized, Payload, Report, Split, Task, Waits,
};
pub use work::{FromMaster, FromWorker, HeldAttempt, Registration};

/// The version of the conversation between holders of the key. Different ones refuse each other.
pub const VERSION: u32 = 8;

/// The version of the conversation with volunteers. Web sites host copies of the widget, so this
/// changes only if it must.
pub const VOLUNTEER_VERSION: u32 = 3;

/// The UDP port on which a node on the default port takes volunteers.
pub const GATEWAY_PORT: u16 = 6789;

/// The UDP port that a node listens on unless told otherwise.
pub const DEFAULT_PORT: u16 = 6788;
