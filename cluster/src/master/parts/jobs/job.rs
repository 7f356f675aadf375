//! What the master knows of one running job.

use std::sync::Arc;
use std::time::Duration;

use taskgrove_protocol::{
    Attempts, BlobId, Failure, Invalidations, Job, JobId, Key, Money, Path, Payload, PeerId,
    Precedence, Provenance, Record, Spec, Tally, TaskProgress, TaskResult,
};

use super::estimates::Estimates;
use super::failed_rows::FailedRows;
use super::plan::Plan;
use super::session::Session;
use super::state::{Backlog, Queue, TaskState};
use super::stopwatch::Stopwatch;
use super::tree::Tree;
use crate::Instant;
use crate::host::Host;
use crate::ledger::Ledger;
use crate::master::parts::leases::Cost;
use crate::master::parts::rosters::RosterId;
use crate::master::parts::workers::WorkerState;
use crate::time::{LOOKAHEAD, bounded};

pub struct ActiveJob {
    pub id: JobId,
    pub spec: Arc<Spec>,
    /// Names the peers that meet its needs.
    pub roster: RosterId,
    pub tree: Tree,
    /// There is one if the job [is a session](Spec::is_session).
    pub session: Option<Session>,
    pub plan: Plan,
    pub estimates: Estimates,
    pub stopwatch: Stopwatch,
    /// Whether any of its leaves has been leased.
    pub has_started: bool,
    /// The cost of the job's attempts that have ended.
    pub spent: Money,
    /// A blob that the job needs and that no online node has, and since when. No task starts meanwhile.
    pub missing: Option<(BlobId, Instant)>,
    /// The job's invalidations, as the ledger has them.
    pub invalidations: Invalidations,
    /// The first call that failed, while the others keep going.
    pub failure: Option<Failure>,
    /// Since when the job has had tasks that need a peer, without a break.
    pub ready_since: Option<Instant>,
    pub failed_rows: FailedRows,
    /// See [`JobDetails::first_failed_row`](taskgrove_protocol::api::JobDetails::first_failed_row).
    pub first_failed_row: Option<(Path, Payload)>,
    /// The nodes that the job keeps off, as the ledger has them.
    pub avoided: Vec<PeerId>,
    /// Whether an earlier master has run the job.
    pub is_inherited: bool,
    /// Whether no task may start yet, since nodes that have yet to register may have started it.
    pub awaits_nodes: bool,
    /// How many of its fused tasks have been taken apart.
    pub unfused: u32,
    pub(super) alarm: Option<Instant>,
    /// When this master took the job up.
    taken_up: Instant,
    /// How long the job had run when this master took it up.
    head_start: Duration,
}

impl ActiveJob {
    pub fn new(now: Instant, record: &Job, roster: RosterId, ledger: &Ledger) -> Self {
        let spec = record.spec.clone().expect("the ledger takes no running job without one");
        // Under an earlier master the job may be older than our record of it.
        let since = |key| ledger.learned(&key).map_or(Duration::ZERO, |learned| now - learned);
        let (id, root) = (record.id, Path::root());
        let age = |it: &TaskResult| it.age.saturating_add(since(Key::Result(id, it.path.clone())));
        let is_all_good = |it: &&TaskResult| !spec.is_pure() && it.provenance.failed_rows == 0;
        let sound: Vec<_> =
            ledger.results(id, &root).filter(is_all_good).flat_map(|it| it.tally.iter()).collect();
        Self {
            id,
            roster,
            tree: Tree::new(id, &spec, ledger),
            session: None,
            plan: Plan::new(&spec),
            estimates: Estimates::default(),
            stopwatch: Stopwatch::new(spec.trace),
            spec,
            has_started: ledger.results(id, &root).next().is_some(),
            spent: record.spent,
            missing: None,
            invalidations: record.invalidations.clone(),
            failure: None,
            ready_since: None,
            failed_rows: FailedRows::new(sound.into_iter().map(|(node, _)| node)),
            first_failed_row: None,
            avoided: record.avoided.iter().map(|it| it.0).collect(),
            is_inherited: false,
            awaits_nodes: false,
            unfused: 0,
            alarm: None,
            taken_up: now,
            head_start: ledger.results(id, &root).map(age).fold(since(Key::Job(id)), Duration::max),
        }
    }

    /// The time since the job was accepted, less any while every node was off.
    pub fn elapsed(&self, now: Instant) -> Duration {
        self.head_start.saturating_add(now - self.taken_up)
    }

    /// How soon the job must begin, unless it has or need not.
    pub fn must_start_in(&self, now: Instant) -> Option<Duration> {
        let start_by = self.spec.scheduling.start_by.filter(|_| !self.has_started)?;
        Some(start_by.saturating_sub(self.elapsed(now)))
    }

    /// Whether it gets only what older jobs cannot use.
    pub fn yields_to_older(&self, now: Instant) -> bool {
        self.spec.scheduling.precedence == Precedence::Oldest
            && self.must_start_in(now) != Some(Duration::ZERO)
    }

    /// Whether nodes that the master does not hear may be running some of the job's tasks.
    pub fn awaits_silent_nodes(&self) -> bool {
        self.awaits_nodes || !self.tree.ready().orphans.is_empty()
    }

    /// When time alone will next change how it is scheduled.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        let start_by = self.must_start_in(now).map(|time| now + time);
        start_by.into_iter().chain(self.plan.due()).filter(|&time| time > now).min()
    }

    /// How many peers each task is given to at first.
    pub fn replicas(&self) -> usize {
        self.spec.replicas.map_or(1, |replicas| replicas.least.max(1).into())
    }

    /// How many peers must have tried a task, if this many are `able` to. A job is not left waiting
    /// for the liars that it has lost.
    pub fn quorum(&self, able: usize) -> usize {
        let fewest = self.replicas().saturating_sub(self.invalidations.caught as usize);
        self.replicas().min(able).max(fewest).max(1)
    }

    /// What is booked for each peer.
    pub fn backlogs(&self) -> impl Iterator<Item = (PeerId, Backlog)> + Clone {
        let booked = self.tree.ready().booked.iter();
        booked.map(|(&peer, (tasks, time))| (peer, Backlog { tasks: tasks.len(), time: *time }))
    }

    /// The record of a result. Its input may come from a `merge`, and so rest on volunteers too.
    pub fn result(
        &self,
        host: &Host,
        path: Path,
        progress: TaskProgress,
        (tally, mut provenance): (Tally, Provenance),
    ) -> TaskResult {
        if path.edges().iter().any(|edge| edge.round > 0) {
            let above = path.ancestors().filter_map(|(it, _)| host.ledger.result(self.id, &it));
            above.for_each(|result| provenance.cite(&result.provenance.attestations));
        }
        // A new master may count from a little earlier than the one that gave results up.
        let age = self.elapsed(host.now).max(self.invalidations.lost_at);
        TaskResult { job: self.id, path, progress, tally, provenance, age }
    }

    /// Closes the open stretch of its timeline, and records it.
    pub fn keep_timeline(&mut self, host: &mut Host) {
        if let Some(stretch) = self.stopwatch.close_stretch(self.id, self.elapsed(host.now)) {
            host.record(Record::Timeline(stretch));
        }
    }

    /// What the task at `path` would take on `worker`. An untried one takes the whole lookahead.
    pub fn cost(&self, ledger: &Ledger, path: &Path, worker: &WorkerState) -> Cost {
        let (peer, (leaves, input_bytes)) = (worker.id, self.tree.size(path));
        let booked = self.tree.ready().booked.contains_key(&peer).then(|| self.tree.state(path));
        let time = match booked.flatten() {
            Some(TaskState::Ready(Queue::Booked(booking))) => booking.compute,
            _ => self.estimates.pace(peer).map_or(LOOKAHEAD, |pace| pace.saturating_mul(leaves)),
        };
        let is_alone = self.attempts(ledger, path).is_suspect;
        let resources = if is_alone { worker.capacity() } else { self.spec.resources };
        Cost {
            time: self.core_time(time),
            bytes: input_bytes + self.estimates.output_bytes(),
            resources,
        }
    }

    /// How much of its peer's cores' time a task takes, if it runs for `time`.
    pub fn core_time(&self, time: Duration) -> Duration {
        time.saturating_mul(self.spec.resources.cores)
    }

    /// What has come of the attempts at a task. That is kept only for impure ones.
    pub fn attempts(&self, ledger: &Ledger, path: &Path) -> Attempts {
        let result = (!self.spec.is_pure()).then(|| ledger.result(self.id, path)).flatten();
        match result.map(|result| &result.progress) {
            Some(TaskProgress::Tried(attempts)) => *attempts,
            _ => Attempts::default(),
        }
    }

    /// The blobs that a peer needs for the task at `path`.
    pub fn blobs_for(&self, path: &Path) -> Vec<BlobId> {
        let Some(input) = self.tree.input(path) else { return Vec::new() };
        input.blobs.iter().copied().chain(self.tree.prototype(path).blobs()).collect()
    }

    /// How long the task at `path` would take the master, if anything is known of that.
    pub fn time_on_master(&self, path: &Path) -> Option<Duration> {
        let estimate =
            || Some(bounded(self.spec.scheduling.estimate?).mul_f64(self.tree.share(path)));
        self.estimates.on_master().or_else(estimate)
    }
}
