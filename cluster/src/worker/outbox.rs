//! What a worker has yet to tell its master, and the reports that it keeps for the next one.

use std::collections::{BTreeMap, VecDeque};

use taskgrove_protocol::limits::{CREDIT_TASKS, FAILURE_BYTES};
use taskgrove_protocol::{
    AttemptId, BlobId, FromWorker, HeldAttempt, JobId, Note, Outcome, Report, Task, frame,
};

use crate::Instant;
use crate::time::{NOTE, REPORT};

#[derive(Default)]
pub(super) struct Outbox {
    unsent: Vec<Ended>,
    /// When the `unsent` reports must be on their way.
    reports_due: Option<Instant>,
    /// Reports that were sent, and would be lost with the master. The oldest comes first.
    kept: VecDeque<Ended>,
    notes: BTreeMap<AttemptId, Note>,
    notes_due: Option<Instant>,
    /// Attempts to give back.
    pub returned: Vec<AttemptId>,
}

struct Ended {
    task: Task,
    report: Report,
    at: Instant,
}

impl Outbox {
    pub fn push(&mut self, now: Instant, task: Task, mut report: Report, is_urgent: bool) {
        // A task that ran out of time goes on from its very last checkpoint.
        if self.notes.contains_key(&task.attempt) && matches!(report.outcome, Outcome::Exhausted(_))
        {
            self.notes_due = Some(now);
        } else {
            self.notes.remove(&task.attempt);
        }
        report.outcome = within_limits(report.outcome);
        self.unsent.push(Ended { task, report, at: now });
        let due = if is_urgent { now } else { now + REPORT };
        self.reports_due = Some(self.reports_due.map_or(due, |earlier| earlier.min(due)));
    }

    pub fn note(&mut self, now: Instant, note: Note) {
        self.notes_due.get_or_insert(now + NOTE);
        match self.notes.get_mut(&note.attempt) {
            Some(earlier) => earlier.update(note),
            None => drop(self.notes.insert(note.attempt, note)),
        }
    }

    pub fn unsent(&self) -> usize {
        self.unsent.len()
    }

    /// How many reports are here, sent or not.
    pub fn count(&self) -> usize {
        self.kept.len() + self.unsent.len()
    }

    /// The attempts whose reports are here.
    pub fn attempts(&self) -> impl Iterator<Item = HeldAttempt> {
        self.kept.iter().chain(&self.unsent).map(|Ended { task, report, .. }| HeldAttempt {
            has_failed: !matches!(report.outcome, Outcome::Output(_)),
            ..HeldAttempt::of(task)
        })
    }

    /// The blobs that the reports speak of, each with its job.
    pub fn blobs(&self) -> impl Iterator<Item = (JobId, BlobId)> {
        self.kept.iter().chain(&self.unsent).flat_map(|Ended { task, report, .. }| {
            report.outcome.blobs().into_iter().map(|blob| (task.job, blob))
        })
    }

    /// Forgets the kept reports of the other tasks.
    pub fn retain(&mut self, keep: impl Fn(&Task) -> bool) {
        self.kept.retain(|ended| keep(&ended.task));
    }

    /// Has every report of a job's task sent again.
    pub fn on_master_lost(&mut self, now: Instant) {
        self.returned.clear();
        self.unsent.retain(|ended| is_work(&ended.task));
        self.unsent.splice(..0, self.kept.drain(..));
        self.reports_due = (!self.unsent.is_empty()).then_some(now);
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.reports_due.into_iter().chain(self.notes_due).min()
    }

    pub fn poll_messages(&mut self, now: Instant, keeps_reports: bool) -> Vec<FromWorker> {
        let mut messages = Vec::new();
        if self.notes_due.take_if(|due| *due <= now).is_some() {
            let notes = std::mem::take(&mut self.notes).into_values();
            messages.extend(frame::batches(notes).map(FromWorker::Notes));
        }
        if self.reports_due.take_if(|due| *due <= now).is_some() {
            let reports = self.unsent.drain(..).map(|Ended { task, mut report, at }| {
                if keeps_reports && is_work(&task) && report.is_worth_keeping(task.body.is_pure()) {
                    self.kept.push_back(Ended { task, report: report.clone(), at });
                }
                report.waits.after = report.waits.after.saturating_add(now - at);
                report
            });
            messages.extend(frame::batches(reports).map(FromWorker::Reports));
            self.kept.drain(..self.kept.len().saturating_sub(CREDIT_TASKS as usize));
        }
        if !self.returned.is_empty() {
            messages.push(FromWorker::Returned(std::mem::take(&mut self.returned)));
        }
        messages
    }
}

/// Whether a task is a leaf of a job, as opposed to a reference task or the master's own call.
fn is_work(task: &Task) -> bool {
    task.call.is_compute() && task.job != JobId::NONE
}

fn within_limits(mut outcome: Outcome) -> Outcome {
    if let Outcome::Failed(message) | Outcome::Exhausted(message) = &mut outcome {
        message.truncate(message.floor_char_boundary(FAILURE_BYTES));
    }
    outcome.check().map_or_else(|oversized| Outcome::Failed(oversized.to_string()), |()| outcome)
}
