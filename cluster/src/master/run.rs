//! What the master knows of one running job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use taskgrove_protocol::{BlobId, Failure, JobId, Key, Path, PeerId, Spec};

use super::leases::Cost;
use super::stopwatch::Stopwatch;
use super::tree::Tree;
use crate::Instant;
use crate::ledger::Ledger;
use crate::time::LOOKAHEAD;

pub(super) struct Run {
    pub spec: Arc<Spec>,
    pub tree: Tree,
    /// The thread time that it has been given. The job with the least goes next.
    pub served: Duration,
    /// How long its tasks take on each peer.
    pub paces: BTreeMap<PeerId, Duration>,
    /// How long its tasks take, wherever they ran.
    pub typical: Option<Duration>,
    /// The size of its largest output so far.
    pub output_bytes: usize,
    /// A blob that it needs and that no online node has.
    pub missing: Option<BlobId>,
    /// The peers on which each open task has run out of something.
    pub exhausted: BTreeMap<Path, Vec<PeerId>>,
    /// The first call that failed, while the others keep going.
    pub failure: Option<Failure>,
    /// Since when it has had tasks that need a peer, without a break.
    pub ready_since: Option<Instant>,
    pub stopwatch: Stopwatch,
    /// How long it had run, and when.
    age: (Duration, Instant),
}

impl Run {
    pub fn new(now: Instant, job: JobId, spec: Arc<Spec>, ledger: &Ledger) -> Self {
        // Under an earlier master the job may be older than our record of it.
        let since = |key| ledger.learned(&key).map_or(Duration::ZERO, |learned| now - learned);
        let root = Path::root();
        let steps = ledger.steps(job, &root);
        let ages =
            steps.map(|step| step.age.saturating_add(since(Key::Step(job, step.path.clone()))));
        Self {
            tree: Tree::new(job, &spec, ledger),
            stopwatch: Stopwatch::new(spec.trace),
            spec,
            served: Duration::ZERO,
            paces: BTreeMap::new(),
            typical: None,
            output_bytes: 0,
            missing: None,
            exhausted: BTreeMap::new(),
            failure: None,
            ready_since: None,
            age: (ages.fold(since(Key::Job(job)), Duration::max), now),
        }
    }

    /// The time since the job was accepted, less any while every node was off.
    pub fn elapsed(&self, now: Instant) -> Duration {
        self.age.0.saturating_add(now - self.age.1)
    }

    /// What the task at `path` would take on `peer`. An untried one takes the whole lookahead.
    pub fn cost(&self, path: &Path, peer: PeerId) -> Cost {
        Cost {
            time: self.paces.get(&peer).copied().unwrap_or(LOOKAHEAD),
            bytes: self.tree.input(path).map_or(0, |input| input.size()) + self.output_bytes,
        }
    }

    /// Notes that a task that was `expected` to take one time `took` another.
    pub fn measure(&mut self, peer: PeerId, expected: Duration, took: Duration) -> Duration {
        self.served = self.served.saturating_add(took).saturating_sub(expected);
        self.typical = Some(smooth(self.typical, took));
        let pace = smooth(self.paces.get(&peer).copied(), took);
        self.paces.insert(peer, pace);
        pace
    }
}

/// A moving average in which the last few tasks count most. Times come from peers, and are held
/// between a microsecond and a year so that sums and ratios of them stay in range.
fn smooth(average: Option<Duration>, took: Duration) -> Duration {
    let took = took.clamp(Duration::from_micros(1), Duration::from_hours(365 * 24));
    average.map_or(took, |average| (average * 3 + took) / 4)
}
