//! The records of how far each peer is believed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Criterion, Limits, Money, Path, PeerId, Prototype};

/// What masters have seen of a peer. The greater record wins.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rating {
    /// Grows whenever the rest changes.
    pub version: u64,
    /// The qualifications that the peer has taken.
    pub exams: u64,
    /// The qualifications that the peer passed.
    pub exams_passed: u64,
    /// The tasks that the peer was assigned, and has answered or abandoned.
    pub tasks: u64,
    /// The tasks that the peer completed correctly.
    pub tasks_done: u64,
    /// The time of the tasks that the peer answered, and the estimate for those that it abandoned.
    pub time: Duration,
    /// The time of the tasks that the peer completed correctly.
    pub time_done: Duration,
    /// The peer's results that anyone else has borne out.
    pub confirmed: u64,
    /// The peer's confirmed results that a node computed too.
    pub checked: u64,
    /// What the peer's accepted results would have cost the nodes.
    pub worth: Duration,
    /// What jobs have been charged for the peer's time.
    #[serde(default)]
    pub earned: Money,
}

impl Rating {
    /// The time of a node that earns a point.
    pub const POINT: Duration = Duration::from_millis(10);

    /// What the peer has earned.
    pub fn points(&self) -> u64 {
        u64::try_from(self.worth.as_millis() / Self::POINT.as_millis()).unwrap_or(u64::MAX)
    }
}

/// What has been decided about a peer. The greater record wins.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ruling {
    /// How often the peer has been barred.
    pub bars: u32,
    /// Grows whenever the rest changes.
    pub version: u64,
    /// Whether the peer is barred now.
    pub is_barred: bool,
    /// The reliability of the peer's hardware in thousandths, if the operator has set that.
    pub reliability: Option<u16>,
    /// Whether the operator has admitted the peer. An [`Invitation`] admits without this.
    #[serde(default)]
    pub is_admitted: bool,
}

/// A link whose holders are admitted as they arrive. The greater record wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Invitation {
    /// What the operator calls the invitation.
    pub name: String,
    /// Grows when a revoked name is used again, so that the revoked link stays void.
    pub generation: u64,
    /// Whether the link has been ended, and with it the admission of those who came by it.
    pub is_revoked: bool,
}

/// A volunteer's word. It is void from the volunteer's next bar on, even after a readmission.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Attestation {
    /// The volunteer that gave the result.
    pub peer: PeerId,
    /// The volunteer's [`Ruling::bars`] at the time.
    pub bars: u32,
}

/// What a result rests on, where that is not one node's success at each task.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Provenance {
    /// The volunteers whose word was taken unchecked, in order.
    #[serde(rename = "witnesses")]
    pub attestations: Vec<Attestation>,
    /// The results in the [`Tally`](crate::Tally) that only seconded another.
    pub seconded: u64,
    /// The tasks that rest on strangers' word alone.
    #[serde(default)]
    pub unconfirmed: u64,
    /// The rows of a sweep whose programs failed.
    #[serde(default)]
    pub failed_rows: u64,
}

impl Provenance {
    /// Rests on these volunteers too.
    pub fn cite(&mut self, attestations: &[Attestation]) {
        self.attestations.extend(attestations);
        self.attestations.sort();
        self.attestations.dedup();
    }

    /// Adds the counts of `part`, and none of its attestations.
    pub fn count(self, part: &Self) -> Self {
        Self {
            seconded: self.seconded.saturating_add(part.seconded),
            unconfirmed: self.unconfirmed.saturating_add(part.unconfirmed),
            failed_rows: self.failed_rows.saturating_add(part.failed_rows),
            ..self
        }
    }
}

impl<'a> std::iter::Sum<&'a Self> for Provenance {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.attestations.extend(&part.attestations);
            sum = sum.count(part);
        }
        sum.cite(&[]);
        sum
    }
}

/// What a running job has had to give up. Of two, the greater has given up more.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Invalidations {
    /// How many of the job's voters have been barred. They are not waited for.
    pub caught: u32,
    /// Subtrees in which a call failed on volunteers' word. No result there may rest on it again.
    pub doubted: Vec<Path>,
    /// The results in `lost` whose [age](crate::TaskResult::age) is below this have been given up.
    #[serde(default)]
    pub lost_at: Duration,
    /// Subtrees whose results speak of blobs that no node has any more.
    #[serde(default)]
    pub lost: Vec<Path>,
}

impl Invalidations {
    /// Whether a result of this `age` at this vertex has been given up as lost.
    pub fn has_lost(&self, path: &Path, age: Duration) -> bool {
        age < self.lost_at && self.lost.iter().any(|top| top.contains(path))
    }

    /// Whether this vertex is in a doubted subtree.
    pub fn doubts(&self, path: &Path) -> bool {
        self.doubted.iter().any(|top| top.contains(path))
    }
}

/// What the operator asks of every peer. The greater record wins.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PeerRequirements {
    /// Grows whenever the rest changes.
    pub version: u64,
    /// The criteria that a peer must meet to get tasks.
    pub require: Vec<Criterion>,
    /// The operator's own reference tasks, by name.
    pub references: Vec<Reference>,
}

/// A task that a peer must get right before it is given others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    /// What people call the task.
    pub name: String,
    /// Grows whenever the rest changes.
    pub version: u64,
    /// The code, whose `compute` is called.
    pub prototype: Prototype,
    /// The input, with [`Self::SEED`] somewhere in it.
    pub input: String,
}

impl Reference {
    /// Stands for a whole number below 10^15 that is new each time, so that no old answer passes.
    pub const SEED: &str = "{seed}";

    /// What the task's `compute` may use.
    pub fn limits() -> Limits {
        Limits { time: Duration::from_secs(60), ..Limits::default() }
    }
}
