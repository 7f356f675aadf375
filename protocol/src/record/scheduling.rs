//! How a job wants to be scheduled.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Money;

/// How a job is scheduled. No option changes its result. Times count from the job's acceptance.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SchedulingOptions {
    /// The name of the policy that chooses the job's peers, if that is not the default.
    pub policy: Option<String>,
    /// A job gets only what jobs of higher priority cannot use.
    pub priority: i16,
    /// How the job shares peers with other jobs.
    pub precedence: Precedence,
    /// How many of the job's tasks a peer is given at once.
    pub batch: Batch,
    /// The job is cancelled when it has cost this much.
    pub budget: Option<Money>,
    /// From this time on, the job no longer waits for a cheap peer, or for older jobs, to begin.
    pub start_by: Option<Duration>,
    /// The job is to end by this time, as cheaply as it can.
    pub deadline: Option<Duration>,
    /// How long all the job's tasks would take one thread of the master.
    pub estimate: Option<Duration>,
}

/// How a job shares peers with others.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precedence {
    /// Each user gets as much thread time as each other, and so does each of one user's jobs.
    #[default]
    Fair,
    /// The job gets only what older jobs cannot use.
    Oldest,
}

impl FromStr for Precedence {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "fair" => Ok(Self::Fair),
            "oldest" => Ok(Self::Oldest),
            _ => Err("expected fair or oldest"),
        }
    }
}

/// How many tasks each of a peer's threads may hold.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Batch {
    /// As many tasks as cover a round trip.
    #[default]
    Auto,
    /// This many tasks.
    Count(u32),
    /// As many tasks as fit this many bytes, for all the peer's threads together.
    Bytes(u32),
    /// One more task for each second of a volunteer's stay, up to this many.
    Linear(u32),
    /// Twice as many tasks for every five seconds of a volunteer's stay, up to this many.
    Exponential(u32),
    /// Half of this many tasks after ten seconds of a volunteer's stay, and ever nearer to all.
    Saturating(u32),
}

impl FromStr for Batch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (rule, number) = text.split_once(':').unwrap_or(("count", text));
        match (rule, number.parse()) {
            _ if text == "auto" => Ok(Self::Auto),
            ("count", Ok(count @ 1..)) => Ok(Self::Count(count)),
            ("bytes", Ok(bytes @ 1..)) => Ok(Self::Bytes(bytes)),
            ("linear", Ok(cap @ 1..)) => Ok(Self::Linear(cap)),
            ("exponential", Ok(cap @ 1..)) => Ok(Self::Exponential(cap)),
            ("saturating", Ok(cap @ 1..)) => Ok(Self::Saturating(cap)),
            _ => Err("expected auto, N, bytes:N, linear:CAP, exponential:CAP or saturating:CAP"),
        }
    }
}
