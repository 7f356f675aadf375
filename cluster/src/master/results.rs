//! Turns what peers report into records, and new records into progress.

use std::sync::Arc;

use taskgrove_protocol::limits::LOG_CAP_BYTES;
use taskgrove_protocol::{
    AttemptId, CallKind, Finished, Grounds, Job, JobId, JobState, Key, Note, Outcome, Path, PeerId,
    Progress, Record, Report, Row, Spec, Split, Step, Tally,
};
use tracing::info;

use super::Master;
use super::run::Run;
use super::trust::Whom;
use crate::node::Host;
use crate::time::QUEUED;

/// A result that may become a record.
pub(super) struct Candidate {
    pub step: Step,
    pub row: Option<Row>,
}

impl Candidate {
    pub fn new(step: Step, row: Row) -> Self {
        Self { step, row: Some(row).filter(is_worth_keeping) }
    }
}

impl Master {
    /// Takes up the running jobs that are new to this master, whoever accepted them.
    pub(super) fn start_runs(&mut self, host: &mut Host) {
        let running = &host.ledger.totals().running;
        if running.len() == self.runs.len() {
            return;
        }
        let new = running.iter().filter(|id| !self.runs.contains_key(id));
        let mut new: Vec<_> = new.map(|&id| (host.ledger.learned(&Key::Job(id)), id)).collect();
        new.sort_by_key(|&(learned, id)| {
            (learned, host.ledger.job(id).map(|job| job.submitted_ms))
        });
        for (_, id) in new {
            let spec = host.ledger.job(id).and_then(|job| job.spec.clone());
            let spec = spec.expect("the ledger takes no running job without a specification");
            self.taken_up += 1;
            self.runs.insert(id, Run::new(host.now, id, spec, self.taken_up, &host.ledger));
            self.are_rosters_stale = true;
            self.finish_if_done(host, id);
        }
    }

    /// The ledger has news about `key`, from this master or from another node.
    pub fn on_record(&mut self, host: &mut Host, key: &Key) {
        match key {
            Key::Job(job) if !host.ledger.totals().running.contains(job) => {
                self.runs.remove(job);
                self.revoke_below(*job, &Path::root());
            }
            Key::Job(job) => self.on_misgivings(host, *job),
            Key::Step(job, path) if !is_checkpoint(host.ledger.step(*job, path)) => {
                self.note_losers(host, *job, path);
                self.charge_unfinished(host, *job, path);
                self.revoke_below(*job, path);
                if let Some(run) = self.runs.get_mut(job) {
                    run.tree.on_step(path, &host.ledger);
                    host.ledger
                        .step(*job, path)
                        .into_iter()
                        .for_each(|step| run.polls.on_step(step));
                }
                if path.turns().is_empty() {
                    self.finish_if_done(host, *job);
                }
            }
            Key::Ruling(peer) => self.on_ruling(host, *peer),
            Key::Entrance => self.on_entrance(host),
            _ => {}
        }
    }

    /// A peer that always loses never reports, so how long it tried is all that is known of it.
    fn note_losers(&mut self, host: &Host, job: JobId, top: &Path) {
        for lease in self.leases.on(job, top).filter(|lease| lease.cost.is_some()) {
            let ran = Some(host.now - lease.granted).filter(|&age| age > QUEUED);
            self.crew.entry(lease.peer).and_modify(|hand| hand.pace = hand.pace.max(ran));
        }
    }

    pub(super) fn record(&mut self, host: &mut Host, record: Record) {
        let key = record.key();
        if host.record(record) {
            self.on_record(host, &key);
        }
    }

    pub(super) fn on_report(&mut self, host: &mut Host, peer: PeerId, report: Report) {
        let Some(lease) = self.leases.take(report.attempt, peer) else {
            return self.on_answer(host, peer, report);
        };
        let Some(run) = self.runs.get_mut(&lease.job) else { return };
        if let (Some(cost), Some(hand)) = (lease.cost, self.crew.get_mut(&peer)) {
            let pace = run.measure((peer, hand.qualification.slowness), cost.time, report.took);
            (hand.pace, hand.reported, hand.fetching) = (Some(pace), host.now, None);
        }
        let (call, age) = (run.tree.kind(&lease.path), run.elapsed(host.now));
        let billed = run.stopwatch.on_report((host.now, age), &lease, call, &report);
        if run.stopwatch.is_stretch_full() {
            keep_timeline(host, lease.job, run);
        }
        if lease.cost.is_some() {
            self.has_ended_tasks = true;
            self.charge(host, lease.job, peer, billed);
        }
        let Report { outcome, took, mut log, .. } = report;
        log.truncate(log.floor_char_boundary(2 * LOG_CAP_BYTES as usize));
        let row =
            Row { job: lease.job, path: lease.path.clone(), call, peer, took, output: None, log };
        self.remember(host, peer);
        match (call, outcome) {
            (CallKind::Compute, outcome) if lease.cost.is_none() => {
                self.on_validated(&row, outcome);
            }
            (CallKind::Compute, Outcome::Output(output)) => self.on_result(host, row, output),
            (CallKind::Compute, mishap) if self.try_elsewhere(host, &row, &mishap) => {}
            (_, Outcome::Exhausted(message) | Outcome::Failed(message)) => {
                self.on_failure(host, row, message)
            }
            (_, outcome) => self.on_planned(host, row, outcome),
        }
    }

    fn on_planned(&mut self, host: &mut Host, row: Row, outcome: Outcome) {
        let Some(run) = self.runs.get_mut(&row.job) else { return };
        let progress = match (row.call, outcome) {
            (_, Outcome::Split(split)) if !stays_within(&run.spec, &split) => {
                let message = "a child may only be given one of its job's prototypes";
                return self.on_failure(host, row, message.to_owned());
            }
            (CallKind::Divide, Outcome::Leaf) => return on_divided(host, run, row, None),
            (CallKind::Divide, Outcome::Split(split)) => {
                return on_divided(host, run, row, Some(split));
            }
            (CallKind::Merge(_), Outcome::Output(output)) => Progress::Done(output),
            (CallKind::Merge(round), Outcome::Split(split)) if round < u32::MAX => {
                Progress::Again { round: round + 1, split: Arc::new(split) }
            }
            (call, _) => {
                return self.on_failure(host, row, format!("{call} may not give that reply"));
            }
        };
        let (tally, grounds) = run.tree.tally(&row.path, &host.ledger);
        let step = run.step(host, row.path.clone(), progress, tally, grounds);
        self.accept_when_safe(host, Candidate::new(step, row));
    }

    /// Of several attempts at a task only the latest is heard, so that checkpoints do not go back.
    pub(super) fn on_note(&mut self, host: &mut Host, peer: PeerId, note: Note) {
        let Some(lease) = self.leases.held(note.attempt, peer).filter(|l| l.cost.is_some()) else {
            return;
        };
        let is_latest =
            self.leases.on(lease.job, &lease.path).all(|other| other.granted <= lease.granted);
        let (job, path, is_volunteer) = (lease.job, lease.path.clone(), self.is_volunteer(peer));
        let Some(run) = self.runs.get_mut(&job).filter(|_| is_latest) else { return };
        if let Some(percent) = note.percent {
            run.tree.on_progress(&path, percent);
        }
        let owner = (is_volunteer || run.replicas() > 1).then_some(peer);
        let earlier = host.ledger.step(job, &path).map(|step| &step.progress);
        // A checkpoint that anyone may use is not given up for one that only its owner may.
        let is_kept =
            owner.is_none() || !matches!(earlier, Some(Progress::Saved { owner: None, .. }));
        if let Some(checkpoint) = note.checkpoint.filter(|saved| is_kept && saved.check().is_ok()) {
            let serial = earlier.map_or(0, |progress| progress.rank().1).saturating_add(1);
            let progress = Progress::Saved { serial, checkpoint, owner };
            let step = run.step(host, path, progress, Tally::default(), Grounds::default());
            self.accept_when_safe(host, Candidate { step, row: None });
        }
    }

    pub(super) fn accept(&mut self, host: &mut Host, Candidate { step, row }: Candidate) {
        if let Some(row) = row {
            host.record(Record::Row(row));
        }
        self.record(host, Record::Step(step));
    }

    /// A worker gives tasks back when our estimate was far off, so it gets one at a time again.
    pub(super) fn on_returned(&mut self, host: &Host, peer: PeerId, attempts: Vec<AttemptId>) {
        for attempt in attempts {
            if self.exams.has(attempt) {
                self.cancel_exam(host.me, peer);
            }
            let Some(lease) = self.leases.take(attempt, peer) else { continue };
            if let (Some(run), Some(cost)) = (self.runs.get_mut(&lease.job), lease.cost) {
                run.paces.remove(&peer);
                run.served = run.served.saturating_sub(cost.time);
            }
            self.requeue(lease.job, lease.path);
        }
    }

    /// An attempt came to nothing.
    pub(super) fn requeue(&mut self, job: JobId, path: Path) {
        if self.runs.get_mut(&job).is_some_and(|run| run.polls.amend(&path).is_none()) {
            self.enqueue(job, &path);
        }
    }

    /// A vertex is in a queue for as long as it wants more attempts than are under way and timely.
    pub(super) fn enqueue(&mut self, job: JobId, path: &Path) {
        let Some(run) = self.runs.get(&job) else { return };
        let ballot = run.polls.get(path);
        let (whom, wanted) = ballot.map_or((Whom::Anyone, 1), |ballot| ballot.wants);
        let timely = self.leases.on(job, path).filter(|lease| {
            !lease.overdue
                && ballot.is_none_or(|b| lease.cost.is_some() && self.is_of(lease.peer, whom, b))
        });
        let is_short = timely.count() < wanted;
        let Some(Run { tree, polls, .. }) = self.runs.get_mut(&job) else { return };
        tree.on_leased(path);
        polls.checks.remove(path);
        match whom {
            Whom::Node if is_short => _ = polls.checks.insert(path.clone()),
            _ if is_short => tree.put_back(path.clone()),
            _ => {}
        }
    }

    /// Cancels a peer's attempts, through no fault of theirs.
    pub(super) fn revoke_from(&mut self, peer: PeerId) {
        for (attempt, lease) in self.leases.take_all(peer) {
            self.revoke(peer, attempt);
            self.requeue(lease.job, lease.path);
        }
    }

    /// Cancels the attempts at and below `top`, and returns their vertices.
    pub(super) fn revoke_below(&mut self, job: JobId, top: &Path) -> Vec<Path> {
        let leases = self.leases.take_below(job, top);
        leases.iter().for_each(|(attempt, lease)| self.revoke(lease.peer, *attempt));
        leases.into_iter().map(|(_, lease)| lease.path).collect()
    }

    fn finish_if_done(&mut self, host: &mut Host, job: JobId) {
        if let Some(run) = self.runs.get(&job)
            && let Some(step) = host.ledger.step(job, &Path::root())
            && let Progress::Done(output) = &step.progress
        {
            let (took, tally) = (run.elapsed(host.now), step.tally.clone());
            let (grounds, accounts) = (step.grounds.clone(), run.stopwatch.accounts());
            let finished = Finished { took, output: output.clone(), tally, grounds, accounts };
            self.end(host, job, JobState::Done(Box::new(finished)));
        }
    }

    pub(super) fn end(&mut self, host: &mut Host, id: JobId, state: JobState) {
        self.charge_unfinished(host, id, &Path::root());
        if let Some(run) = self.runs.get_mut(&id) {
            keep_timeline(host, id, run);
        }
        let Some(job) = host.ledger.job(id) else { return };
        let verb = match state {
            JobState::Running => unreachable!("running is no end"),
            JobState::Failed(_) => "failed",
            JobState::Cancelled => "was cancelled",
            JobState::Done(_) => "is done",
            JobState::Deleted => "was deleted",
        };
        info!("job {id} {verb}");
        let spec = job.spec.clone().filter(|_| state != JobState::Deleted);
        let spent = self.runs.get(&id).map_or(job.spent, |run| run.spent);
        let job = Job { spec, state, spent, ..job.clone() };
        self.record(host, Record::Job(job));
    }
}

/// A division is no record, since the next master can make it again.
fn on_divided(host: &mut Host, run: &mut Run, row: Row, split: Option<Split>) {
    run.tree.on_divided(&row.path, split);
    if is_worth_keeping(&row) {
        host.record(Record::Row(row));
    }
}

/// Whoever submitted the job has checked its modules, and no others.
fn stays_within(spec: &Spec, split: &Split) -> bool {
    let mut named = split.children.iter().flat_map(|child| &child.prototype);
    named.all(|prototype| spec.prototypes().any(|allowed| allowed == prototype))
}

fn keep_timeline(host: &mut Host, job: JobId, run: &mut Run) {
    if let Some(stretch) = run.stopwatch.close_stretch(job, run.elapsed(host.now)) {
        host.record(Record::Timeline(stretch));
    }
}

fn is_worth_keeping(row: &Row) -> bool {
    row.output.is_some() || !row.log.is_empty()
}

fn is_checkpoint(step: Option<&Step>) -> bool {
    step.is_some_and(|step| matches!(step.progress, Progress::Saved { .. }))
}
