//! A cluster's peers, prototypes and tokens.

use serde::{Deserialize, Serialize};
use taskgrove_machine::text;
use taskgrove_protocol::{self as protocol, Resources, Rights, api};
use utoipa::ToSchema;

use crate::catalogue::{NamedPrototype, VersionStatus};
use crate::describe;

#[derive(Serialize, ToSchema)]
pub struct Peer {
    name: String,
    id: String,
    /// `node` or `volunteer`.
    kind: &'static str,
    online: bool,
    /// False for a stranger, which is given only open jobs.
    admitted: bool,
    /// `master`, `standby`, `worker`, `volunteer` or `offline`.
    role: &'static str,
    address: Option<String>,
    threads: u16,
    /// The tasks that it has yet to finish, or to hand over safely.
    running: u32,
    /// What is set aside for the tasks that it is running.
    in_use: InUse,
    /// Its rating, from 0 to 1.
    trust: f64,
    points: u64,
    /// Why it is given no tasks, if it is given none.
    excluded: Option<String>,
    /// The time of its last qualification.
    reference_seconds: Option<f64>,
    configuration: Option<Configuration>,
    /// Its used results in finished jobs.
    tasks: u64,
    tasks_per_second: Option<f64>,
    /// The share of its machine that other programs use.
    other_load_percent: Option<u8>,
    disk_fault: Option<String>,
    paused: bool,
    /// The price of a minute of all its threads, if it is online.
    price: Option<f64>,
    /// The thread time of its accepted results.
    contributed_seconds: f64,
    /// What jobs have been charged for its time.
    earned: f64,
}

#[derive(Serialize, ToSchema)]
struct InUse {
    cores: u32,
    memory_bytes: u64,
    gpus: u32,
}

/// What a peer says that it is.
#[derive(Serialize, ToSchema)]
struct Configuration {
    kind: String,
    cores: u16,
    system: String,
    memory_bytes: u64,
    gpus: u16,
    features: Vec<String>,
}

impl From<&api::PeerStatus> for Peer {
    fn from(peer: &api::PeerStatus) -> Self {
        let Resources { cores, memory_bytes, gpus } = peer.in_use;
        Self {
            name: peer.name.clone(),
            id: hex::encode(peer.id.0),
            kind: describe::kind(peer.role == api::Role::Volunteer),
            online: peer.role != api::Role::Offline,
            admitted: !peer.is_stranger,
            role: describe::role(peer.role),
            address: peer.address.map(|address| address.to_string()),
            threads: peer.threads,
            running: peer.running,
            in_use: InUse { cores, memory_bytes, gpus },
            trust: peer.trust,
            points: peer.points,
            excluded: peer.exclusion.as_ref().map(ToString::to_string),
            reference_seconds: peer.reference_time.map(|time| time.as_secs_f64()),
            configuration: peer.profile.clone().map(|profile| Configuration {
                kind: profile.kind.to_string(),
                cores: profile.cores,
                system: profile.system,
                memory_bytes: profile.memory_bytes,
                gpus: profile.gpus,
                features: profile.features,
            }),
            tasks: peer.tasks,
            tasks_per_second: peer.tasks_per_second,
            other_load_percent: peer.load_percent,
            disk_fault: peer.disk_fault.clone(),
            paused: peer.is_paused,
            price: peer.profile.as_ref().map(|profile| profile.price.amount()),
            contributed_seconds: peer.contributed.as_secs_f64(),
            earned: peer.earned.amount(),
        }
    }
}

/// An entry of a peers file that is not part of the cluster.
#[derive(Serialize, ToSchema)]
pub struct Absent {
    address: String,
    reason: String,
}

impl From<&api::Absent> for Absent {
    fn from(absent: &api::Absent) -> Self {
        Self { address: absent.entry.clone(), reason: absent.reason.to_string() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Prototype {
    pub name: String,
    /// `NAME@HASH`, or the start of the hash, names this very version.
    pub hash: String,
    /// `javascript` or `wasm`.
    pub kind: &'static str,
    pub version: VersionStatus,
    /// The name of the token that it belongs to, if it belongs to one.
    pub owner: Option<String>,
}

impl From<NamedPrototype> for Prototype {
    fn from(NamedPrototype { name, prototype, standing, owner }: NamedPrototype) -> Self {
        let kind = if prototype.script.is_some() { "javascript" } else { "wasm" };
        Self { name, hash: prototype.hash().to_string(), kind, version: standing, owner }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Token {
    pub name: String,
    role: Role,
    /// How many of its jobs may run at once.
    max_jobs: u32,
    #[schema(format = DateTime)]
    created: String,
}

impl From<&protocol::Token> for Token {
    fn from(token: &protocol::Token) -> Self {
        let role = match token.rights {
            Rights::Submit => Role::Submit,
            Rights::Register => Role::Register,
            Rights::Admin => Role::Admin,
            Rights::Programs => Role::Programs,
        };
        let created = text::timestamp(token.created_ms).to_string();
        Self { name: token.name.clone(), role, max_jobs: token.most_jobs, created }
    }
}

/// What a token may do.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Submit jobs, and read, cancel and delete its own
    Submit,
    /// Also register prototypes
    #[default]
    Register,
    /// Also manage every job, peer and token
    Admin,
    /// Register prototypes, and run programs and Python functions. Only the key makes such a token
    Programs,
}

impl From<Role> for Rights {
    fn from(role: Role) -> Self {
        match role {
            Role::Submit => Self::Submit,
            Role::Register => Self::Register,
            Role::Admin => Self::Admin,
            Role::Programs => Self::Programs,
        }
    }
}
