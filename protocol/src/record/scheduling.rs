//! How a job wants to be scheduled.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Money;

/// None of these changes a job's result. Times count from its acceptance.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SchedulingOptions {
    /// The name of what chooses its peers, if that is not the default.
    pub policy: Option<String>,
    /// How it shares them with other jobs.
    pub precedence: Precedence,
    /// How many of its tasks a peer is given at once.
    pub batch: Batch,
    /// It is cancelled when it has cost this much.
    pub budget: Option<Money>,
    /// From then on it no longer waits for a cheap peer, or for older jobs, to begin.
    pub start_by: Option<Duration>,
    /// It is to end by then, as cheaply as it can.
    pub deadline: Option<Duration>,
    /// How long all its tasks would take one thread of the master.
    pub estimate: Option<Duration>,
}

/// How a job shares peers with others.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precedence {
    /// It gets as much thread time as they do.
    #[default]
    Fair,
    /// It gets only what older jobs cannot use.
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
    /// What covers a round trip.
    #[default]
    Auto,
    /// This many.
    Count(u32),
    /// What fits this many bytes, for all its threads.
    Bytes(u32),
    /// One more for each second of a volunteer's stay, up to this many.
    Linear(u32),
    /// Twice as many every five seconds, likewise.
    Exponential(u32),
    /// Half of this many after ten seconds, and ever nearer to all.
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
