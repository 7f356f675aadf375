//! How a master describes its cluster.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Exclusion, JobDetails, JobSummary};
use crate::volunteer::{Gateway, LinkSettings};
use crate::{Exposure, Money, PeerId, Profile};

/// The cluster as its master sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The master's name.
    pub master: String,
    /// Its term.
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
    /// Its identity.
    pub id: PeerId,
    /// What people call it.
    pub name: String,
    /// What it does now.
    pub role: Role,
    /// Where it is, or was last seen.
    pub address: Option<SocketAddr>,
    /// Where it serves the API, if it does, and how that takes tokens.
    pub api: Option<(SocketAddr, Exposure)>,
    /// How many tasks it computes at once.
    pub threads: u16,
    /// Its speed on the tasks that it computed last.
    pub tasks_per_second: Option<f64>,
    /// The share of its machine that other programs use.
    pub load_percent: Option<u8>,
    /// Its used results in all finished jobs that are still stored.
    pub tasks: u64,
    /// Why it cannot write to its disk, if it cannot.
    pub disk_fault: Option<String>,
    /// Its rating, from 0 to 1.
    pub trust: f64,
    /// Its credit.
    pub points: u64,
    /// What it says that it is, if it is online.
    pub profile: Option<Profile>,
    /// The round trips of its last qualification, if it passed.
    pub reference_time: Option<Duration>,
    /// Whether it is a volunteer that has not been admitted.
    pub is_stranger: bool,
    /// Why it is given no tasks, if it is given none.
    pub exclusion: Option<Exclusion>,
    /// Whether its owner has paused it.
    pub is_paused: bool,
    /// How many times longer than the master it took over its last qualification.
    pub slowness: Option<f64>,
    /// The thread time of its accepted results.
    pub contributed: Duration,
    /// What jobs have been charged for its time.
    pub earned: Money,
}

/// What a peer does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It schedules, and computes too.
    Master,
    /// It computes, and keeps a copy of accepted results.
    Standby,
    /// It computes.
    Worker,
    /// It computes, and holds no key.
    Volunteer,
    /// The master does not hear it.
    Offline,
}

/// An entry of a peers file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// The host and port, as understood.
    pub entry: String,
    /// What it resolves to: nothing, while it does not.
    pub addresses: Vec<SocketAddr>,
}

/// An entry of a peers file that is not part of the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absent {
    /// The host and port, as understood.
    pub entry: String,
    /// Why not.
    pub reason: Absence,
}

/// Why an address gives no link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Absence {
    /// Nothing is known yet.
    #[error("connecting")]
    Connecting,
    /// The host name has no address.
    #[error("the name does not resolve")]
    Unresolved,
    /// A firewall looks the same as a machine that is off.
    #[error("no answer: start a node there, or open UDP port {port}")]
    NoAnswer {
        /// The port that was tried.
        port: u16,
    },
    /// It belongs to another cluster.
    #[error("other key: copy one cluster.key to every machine, and restart the node")]
    OtherKey,
    /// It speaks another version of the protocol.
    #[error("other version: it runs {theirs}, and this is {ours}")]
    OtherVersion {
        /// Its version.
        theirs: String,
        /// The version of whoever tried it.
        ours: String,
    },
    /// Something answers, but makes no sense.
    #[error("not a Taskgrove node")]
    NotANode,
}

/// How volunteers join. It is shown as the URL that they open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Where a node serves the join page.
    pub page: SocketAddr,
    /// What lets a volunteer in.
    pub token: String,
    /// What it is then told.
    pub settings: LinkSettings,
    /// Where it can connect.
    pub gateways: Vec<Gateway>,
}

impl std::fmt::Display for Link {
    /// A browser sends nothing after the `#` over HTTP.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "http://{}/#{}", self.page, self.token)
    }
}
