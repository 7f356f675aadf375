//! What the master knows of one running job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use taskgrove_protocol::{
    BlobId, Failure, Invalidations, JobId, Key, Money, Path, PeerId, Provenance, Rating, Record,
    Spec, Tally, TaskProgress, TaskResult,
};

use super::leases::Cost;
use super::plan::Plan;
use super::stopwatch::Stopwatch;
use super::tree::Tree;
use super::trust::{Polls, Roster};
use crate::Instant;
use crate::ledger::Ledger;
use crate::node::Host;
use crate::time::LOOKAHEAD;

pub(super) struct ActiveJob {
    pub spec: Arc<Spec>,
    pub tree: Tree,
    pub plan: Plan,
    /// Its place among the jobs that this master has taken up. The oldest has the least.
    pub seniority: u64,
    pub has_started: bool,
    /// What its attempts that have ended have cost.
    pub spent: Money,
    /// The thread time that it has been given. The job with the least goes next.
    pub served: Duration,
    /// How long its tasks take on each peer.
    pub paces: BTreeMap<PeerId, Duration>,
    /// How long its tasks take, wherever they ran.
    pub typical: Option<Duration>,
    /// How long they would have taken the master.
    pub work: Option<Duration>,
    /// The size of its largest output so far.
    pub output_bytes: usize,
    /// A blob that it needs and that no online node has.
    pub missing: Option<BlobId>,
    pub roster: Roster,
    pub polls: Polls,
    /// As the ledger has them.
    pub invalidations: Invalidations,
    /// How long its tasks take on nodes.
    pub compute_time: Option<Duration>,
    /// How long they take to validate.
    pub validate_time: Option<Duration>,
    /// The first call that failed, while the others keep going.
    pub failure: Option<Failure>,
    /// Since when it has had tasks that need a peer, without a break.
    pub ready_since: Option<Instant>,
    pub stopwatch: Stopwatch,
    /// When this master took it up.
    taken_up: Instant,
    /// How long it had run by then.
    head_start: Duration,
}

impl ActiveJob {
    pub fn new(now: Instant, job: JobId, spec: Arc<Spec>, seniority: u64, ledger: &Ledger) -> Self {
        // Under an earlier master the job may be older than our record of it.
        let since = |key| ledger.learned(&key).map_or(Duration::ZERO, |learned| now - learned);
        let root = Path::root();
        let results = ledger.results(job, &root);
        let ages = results
            .map(|result| result.age.saturating_add(since(Key::Result(job, result.path.clone()))));
        let mut polls = Polls::default();
        ledger.results(job, &root).for_each(|result| polls.on_accepted(result));
        Self {
            tree: Tree::new(job, &spec, ledger),
            stopwatch: Stopwatch::new(spec.trace),
            plan: Plan::new(&spec),
            seniority,
            has_started: ledger.results(job, &root).next().is_some(),
            spent: ledger.job(job).map_or(Money::ZERO, |job| job.spent),
            spec,
            served: Duration::ZERO,
            paces: BTreeMap::new(),
            typical: None,
            work: None,
            output_bytes: 0,
            missing: None,
            roster: Roster::default(),
            polls,
            invalidations: ledger.job(job).map(|job| job.invalidations.clone()).unwrap_or_default(),
            compute_time: None,
            validate_time: None,
            failure: None,
            ready_since: None,
            taken_up: now,
            head_start: ages.fold(since(Key::Job(job)), Duration::max),
        }
    }

    /// The time since the job was accepted, less any while every node was off.
    pub fn elapsed(&self, now: Instant) -> Duration {
        self.head_start.saturating_add(now - self.taken_up)
    }

    /// How soon it must begin, unless it has or need not.
    pub fn must_start_in(&self, now: Instant) -> Option<Duration> {
        let start_by = self.spec.scheduling.start_by.filter(|_| !self.has_started)?;
        Some(start_by.saturating_sub(self.elapsed(now)))
    }

    /// How many peers each task is given to at first.
    pub fn replicas(&self) -> usize {
        self.spec.replicas.map_or(1, |replicas| replicas.least.max(1).into())
    }

    /// How many must have tried it. A job is not left waiting for the liars that it has lost.
    pub fn quorum(&self) -> usize {
        let fewest = self.replicas().saturating_sub(self.invalidations.caught as usize);
        self.replicas().min(self.roster.able.len()).max(fewest).max(1)
    }

    /// The record of a result. Its input may come from a `merge`, and so rest on volunteers too.
    pub fn result(
        &self,
        host: &Host,
        path: Path,
        progress: TaskProgress,
        tally: Tally,
        mut provenance: Provenance,
    ) -> TaskResult {
        let (job, age) = (self.tree.job, self.elapsed(host.now));
        if path.edges().iter().any(|edge| edge.round > 0) {
            let above = path.ancestors().filter_map(|(above, _)| host.ledger.result(job, &above));
            above.for_each(|result| provenance.cite(&result.provenance.attestations));
        }
        TaskResult { job, path, progress, tally, provenance, age }
    }

    /// Closes the open stretch of its timeline, and records it.
    pub fn keep_timeline(&mut self, host: &mut Host) {
        if let Some(stretch) = self.stopwatch.close_stretch(self.tree.job, self.elapsed(host.now)) {
            host.record(Record::Timeline(stretch));
        }
    }

    /// What one result earns, which no volunteer's word bears on.
    pub fn worth(&self) -> Duration {
        let least = || self.validate_time.unwrap_or_default().max(Rating::POINT);
        self.compute_time.unwrap_or_else(least)
    }

    /// What the task at `path` would take on `peer`. An untried one takes the whole lookahead.
    pub fn cost(&self, path: &Path, peer: PeerId) -> Cost {
        let booked = self.plan.booked.get(path).map(|booking| booking.compute);
        Cost {
            time: booked.or_else(|| self.paces.get(&peer).copied()).unwrap_or(LOOKAHEAD),
            bytes: self.tree.input(path).map_or(0, |input| input.size()) + self.output_bytes,
        }
    }

    /// Notes that a task that was `expected` to take one time `took` another. Returns the peer's pace.
    pub fn measure(
        &mut self,
        peer: PeerId,
        slowness: f64,
        expected: Duration,
        took: Duration,
    ) -> Duration {
        if self.work.is_none() {
            self.plan.reconsider();
        }
        self.work = Some(smooth(self.work, bounded(took).div_f64(slowness)));
        self.served = self.served.saturating_add(took).saturating_sub(expected);
        self.typical = Some(smooth(self.typical, took));
        let pace = smooth(self.paces.get(&peer).copied(), took);
        self.paces.insert(peer, pace);
        pace
    }
}

/// A moving average in which the last few count most.
pub(super) fn smooth(average: Option<Duration>, took: Duration) -> Duration {
    average.map_or(bounded(took), |average| (average * 3 + bounded(took)) / 4)
}

/// Times come from peers and users, and are held between a microsecond and a year so that sums and
/// ratios of them stay in range.
pub(super) fn bounded(time: Duration) -> Duration {
    time.clamp(Duration::from_micros(1), Duration::from_hours(365 * 24))
}
