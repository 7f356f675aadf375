//! How a master describes its cluster.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Exclusion, JobDetails, JobSummary};
use crate::{Exposure, Gateway, LinkSettings, Money, PeerId, Profile, Resources};

/// The cluster as its master sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The master's name.
    pub master: String,
    /// The master's term.
    pub term: u64,
    /// The accepted results of all peers that the cluster remembers.
    pub tasks_done: u64,
    /// Every known peer, by name.
    pub peers: Vec<PeerStatus>,
    /// Entries of the peers files that are not part of the cluster.
    pub absent: Vec<Absent>,
    /// The first page of the running jobs, oldest first.
    pub running: Vec<JobSummary>,
    /// The job that ended last.
    pub last: Option<JobDetails>,
    /// How strangers join, if any online node takes them.
    pub link: Option<Link>,
}

impl Status {
    /// The online strangers that are not barred.
    pub fn strangers(&self) -> impl Iterator<Item = &PeerStatus> {
        self.peers
            .iter()
            .filter(|peer| peer.is_stranger && peer.exclusion != Some(Exclusion::Barred))
    }
}

/// One peer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PeerStatus {
    /// The peer's identity.
    pub id: PeerId,
    /// What people call the peer.
    pub name: String,
    /// What the peer does now.
    pub role: Role,
    /// Where the peer is, or was last seen.
    pub address: Option<SocketAddr>,
    /// Where the peer serves the API, if it does, and how that takes tokens.
    pub api: Option<(SocketAddr, Exposure)>,
    /// See [`Member::public_url`](crate::Member::public_url).
    pub public_url: Option<String>,
    /// How many tasks the peer computes at once.
    pub threads: u16,
    /// How many tasks the peer has yet to finish, or to hand over safely.
    pub running: u32,
    /// What is set aside for the tasks that the peer is running.
    pub in_use: Resources,
    /// The peer's speed on the tasks that it computed last.
    pub tasks_per_second: Option<f64>,
    /// The share of the peer's machine that other programs use.
    pub load_percent: Option<u8>,
    /// The peer's used results in all finished jobs that are still stored.
    pub tasks: u64,
    /// Why the peer cannot write to its disk, if it cannot.
    pub disk_fault: Option<String>,
    /// The peer's rating, from 0 to 1.
    pub trust: f64,
    /// The points that the peer has earned.
    pub points: u64,
    /// What the peer says that it is, if it is online.
    pub profile: Option<Profile>,
    /// The round trips of the peer's last qualification, if it passed.
    pub reference_time: Option<Duration>,
    /// Whether the peer is a volunteer that has not been admitted.
    pub is_stranger: bool,
    /// Why the peer is given no tasks, if it is given none.
    pub exclusion: Option<Exclusion>,
    /// Whether the peer's owner has paused it.
    pub is_paused: bool,
    /// How many times longer the peer took over its last qualification than the master did.
    pub slowness: Option<f64>,
    /// The thread time of the peer's accepted results.
    pub contributed: Duration,
    /// What jobs have been charged for the peer's time.
    pub earned: Money,
}

/// What a peer does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The node that schedules. It computes too.
    Master,
    /// A node that computes, and keeps a copy of accepted results.
    Standby,
    /// A node that only computes.
    Worker,
    /// A peer that computes, and holds no key.
    Volunteer,
    /// A node that the master does not hear.
    Offline,
}

/// An entry of a peers file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// The host and port, as understood.
    pub entry: String,
    /// What the entry resolves to: nothing, while it does not.
    pub addresses: Vec<SocketAddr>,
}

/// An entry of a peers file that is not part of the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absent {
    /// The host and port, as understood.
    pub entry: String,
    /// Why the entry is not part of the cluster.
    pub reason: Absence,
}

/// Why an address gives no link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Absence {
    /// The address is being dialled, and nothing is known yet.
    #[error("connecting")]
    Connecting,
    /// The host name has no address.
    #[error("the name does not resolve")]
    Unresolved,
    /// Nothing answers. A firewall looks the same as a machine that is off.
    #[error("no answer: start a node there, or open UDP port {port}")]
    NoAnswer {
        /// The port that was tried.
        port: u16,
    },
    /// The node there belongs to another cluster.
    #[error("other key: copy one cluster.key to every machine, and restart the node")]
    OtherKey,
    /// The node there speaks another version of the protocol.
    #[error("other version: it runs {theirs}, and this is {ours}")]
    OtherVersion {
        /// The version of the node that answered.
        theirs: String,
        /// The version of the node that dialled.
        ours: String,
    },
    /// Something answers, but makes no sense.
    #[error("not a Taskgrove node")]
    NotANode,
}

/// How volunteers join. It is shown as the URL that they open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The URL of a node's join page. It ends in `/`.
    pub page: String,
    /// The same of other online nodes.
    pub other_pages: Vec<String>,
    /// What lets a volunteer in.
    pub token: String,
    /// What a volunteer is told once it has joined.
    pub settings: LinkSettings,
    /// Where a volunteer can connect.
    pub gateways: Vec<Gateway>,
}

impl std::fmt::Display for Link {
    /// A browser sends nothing after the `#` over HTTP.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}#{}", self.page, self.token)
    }
}
