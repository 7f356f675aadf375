//! How a master describes its trust in peers, and how an operator changes that.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Criterion, PeerId, Prototype, Rating, Resources};

/// Why an online peer is given no tasks, or none of one job's.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
pub enum Exclusion {
    /// The peer was caught lying, or the operator said so.
    #[error("barred")]
    Barred,
    /// The peer computes nothing.
    #[error("without a thread")]
    NoThreads,
    /// The peer misses this criterion of the cluster or the job.
    #[error("excluded by {0}")]
    Unmet(Criterion),
    /// The peer got a reference task wrong.
    #[error("not qualified")]
    Unqualified,
    /// The peer has yet to answer a reference task.
    #[error("still qualifying")]
    Qualifying,
    /// The peer is a volunteer, and the job is kept from volunteers.
    #[error("excluded by --nodes-only")]
    NodesOnly,
    /// The job names other nodes.
    #[error("not named by the job")]
    NotNamed,
    /// The job runs programs, and the peer does not.
    #[error("started without --allow-programs")]
    NoPrograms,
    /// The peer's owner has paused it. Only a [`Shortfall`] tells this from [`Self::NoThreads`].
    #[error("paused")]
    Paused,
    /// The peer is a stranger, and the job is not open.
    #[error("not admitted")]
    Stranger,
    /// The peer has less than one of the job's tasks takes.
    #[error("too small for {0}")]
    TooSmall(Resources),
    /// The peer has failed rows of the job that others then completed.
    #[error("failing its rows")]
    Failing,
    /// The job runs programs, and the peer has no room for what they leave.
    #[error("short of disk; make room with `taskgrove job delete`")]
    DiskFull,
}

/// A job needs more peers than may take its tasks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortfall {
    /// How many peers the job needs.
    pub needed: usize,
    /// How many peers may take the job's tasks.
    pub able: usize,
    /// How many other peers are online, for each reason that excludes them.
    pub excluded: Vec<(Exclusion, usize)>,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { needed, able, excluded } = self;
        write!(f, "it needs {needed} peer{} and has {able}", if *needed == 1 { "" } else { "s" })?;
        for (reason, count) in excluded {
            write!(f, "; {count} more {} {reason}", if *count == 1 { "is" } else { "are" })?;
        }
        f.write_str(if excluded.is_empty() { "; start more, or ask for fewer" } else { "" })
    }
}

/// A peer that the cluster has rated or ruled on, online or not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rated {
    /// The peer's identity.
    pub id: PeerId,
    /// What people call the peer.
    pub name: String,
    /// Whether the peer holds no key.
    pub is_volunteer: bool,
    /// Whether the peer is a volunteer that has not been admitted.
    pub is_stranger: bool,
    /// Whether the peer is barred.
    pub is_barred: bool,
    /// What has been seen of the peer.
    pub rating: Rating,
    /// The reliability of the peer's hardware, from 0 to 1.
    pub reliability: f64,
    /// What the rating and the reliability come to, from 0 to 1.
    pub trust: f64,
}

/// What the visitors of one embedding site have done.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The site's host name, as its volunteers report it.
    pub name: String,
    /// How many volunteers have come by the site.
    pub volunteers: u64,
    /// The accepted results of the site's volunteers.
    pub tasks: u64,
    /// The points that the site's volunteers have earned.
    pub points: u64,
}

/// The operator's word on one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RulingChange {
    /// The peer gets no more tasks, and what rests on its word is void.
    Bar,
    /// The peer gets tasks again, as a newcomer.
    Readmit,
    /// Sets the reliability of the peer's hardware, in thousandths. Without a number it is the
    /// share of its qualifications that the peer passed.
    Reliability(Option<u16>),
    /// The peer is no stranger: it may see any job that is not kept from volunteers, and is
    /// believed.
    Admit,
    /// The peer is a stranger again. Its accepted results stand.
    Unadmit,
}

/// A change to the [`PeerRequirements`](crate::PeerRequirements).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequirementsChange {
    /// These criteria replace the old.
    Require(Vec<Criterion>),
    /// Adds a reference task, or a new version of one.
    Add {
        /// What people call the reference task.
        name: String,
        /// The reference task's code.
        prototype: Prototype,
        /// See [`Reference::input`](crate::Reference::input).
        input: String,
    },
    /// Removes the reference task of this name.
    Remove(String),
}

/// What a volunteer is told of its own work. Nothing in it shows which results were checked.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    /// Why the volunteer is given no tasks, if it is given none.
    pub exclusion: Option<Exclusion>,
    /// The volunteer's points.
    pub points: u64,
    /// The volunteer's accepted results.
    pub tasks: u64,
    /// The time that the volunteer spent on its accepted results.
    pub time: Duration,
    /// The volunteer's place on the leaderboard, from 1, if it has points.
    pub rank: Option<u32>,
    /// How many volunteers have points.
    pub ranked: u32,
    /// The names and points of the best volunteers.
    pub leaders: Vec<(String, u64)>,
    /// The volunteer's accepted results in its last jobs, the latest first: title, tasks and points.
    pub recent: Vec<(String, u64, u64)>,
    /// When `recent` begins, by the master's clock. It begins anew with each connection and master.
    pub since: Duration,
}

impl Score {
    /// Why no tasks will come, unless that is about to pass or is the volunteer's own choice.
    pub fn hindrance(&self) -> Option<String> {
        match self.exclusion.as_ref()? {
            Exclusion::Barred => Some(
                "this volunteer is barred, for a wrong result or by the operator, who can readmit it"
                    .to_owned(),
            ),
            Exclusion::Unmet(criterion) => Some(format!("the cluster requires {criterion}")),
            Exclusion::Unqualified => {
                Some("it got a reference task wrong, and may try again in a minute".to_owned())
            }
            _ => None,
        }
    }
}
