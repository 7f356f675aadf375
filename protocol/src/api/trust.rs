//! How a master describes its trust in peers, and how an operator changes that.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Criterion, PeerId, Prototype, Rating};

/// Why an online peer is given no tasks, or none of one job's.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
pub enum Exclusion {
    /// It was caught lying, or the operator said so.
    #[error("barred")]
    Barred,
    /// It computes nothing.
    #[error("without a thread")]
    NoThreads,
    /// The cluster or the job asks for more.
    #[error("excluded by {0}")]
    Unmet(Criterion),
    /// It got a reference task wrong.
    #[error("not qualified")]
    Unqualified,
    /// It has yet to answer a reference task.
    #[error("still qualifying")]
    Qualifying,
    /// It is a volunteer, and the job is kept from those.
    #[error("excluded by --nodes-only")]
    NodesOnly,
    /// The job names other nodes.
    #[error("not named by the job")]
    NotNamed,
    /// The job runs programs, and it does not.
    #[error("started without --allow-programs")]
    NoPrograms,
    /// Its owner has paused it. Only a [`Shortfall`] tells this from [`Self::NoThreads`].
    #[error("paused")]
    Paused,
    /// It is a stranger, and the job is not open.
    #[error("not admitted")]
    Stranger,
}

/// A job needs more peers than may take its tasks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortfall {
    /// How many it needs.
    pub needed: usize,
    /// How many may.
    pub able: usize,
    /// How many others are online, for each reason.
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
    /// Its identity.
    pub id: PeerId,
    /// What people call it.
    pub name: String,
    /// Whether it holds no key.
    pub is_volunteer: bool,
    /// Whether it is a volunteer that has not been admitted.
    pub is_stranger: bool,
    /// Whether it is barred.
    pub is_barred: bool,
    /// What has been seen of it.
    pub rating: Rating,
    /// Its hardware's reliability, from 0 to 1.
    pub reliability: f64,
    /// What the two come to, from 0 to 1.
    pub trust: f64,
}

/// What the visitors of one embedding site have done.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// Its host name, as they report it.
    pub name: String,
    /// How many they are.
    pub volunteers: u64,
    /// Their accepted results.
    pub tasks: u64,
    /// Their credit.
    pub points: u64,
}

/// The operator's word on one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RulingChange {
    /// It gets no more tasks, and what rests on its word is void.
    Bar,
    /// It gets tasks again, as a newcomer.
    Readmit,
    /// Its hardware's reliability is this many thousandths, or else the share of its
    /// qualifications that it passed.
    Reliability(Option<u16>),
    /// It is no stranger: it may see any job that is not kept from volunteers, and is believed.
    Admit,
    /// It is a stranger again. Its accepted results stand.
    Unadmit,
}

/// A change to the [`PeerRequirements`](crate::PeerRequirements).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequirementsChange {
    /// These criteria replace the old.
    Require(Vec<Criterion>),
    /// Adds a reference task, or a new version of one.
    Add {
        /// What people call it.
        name: String,
        /// Its code.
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
    /// Why it is given no tasks, if it is given none.
    pub exclusion: Option<Exclusion>,
    /// Its points.
    pub points: u64,
    /// Its accepted results.
    pub tasks: u64,
    /// The time that they took it.
    pub time: Duration,
    /// Its place, from 1, if it has points.
    pub rank: Option<u32>,
    /// How many volunteers have points.
    pub ranked: u32,
    /// The names and points of the best.
    pub leaders: Vec<(String, u64)>,
    /// Its accepted results in this visit's last jobs, the latest first: title, tasks and points.
    pub recent: Vec<(String, u64, u64)>,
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
