//! Decides when a ledger's changes go to disk, and knows which are there.

use taskgrove_protocol::Revision;

use super::{Lane, Ledger};
use crate::time::{BATCH, ENDED};
use crate::{Instant, Write};

pub(crate) struct Journal {
    /// Every change up to here is on disk.
    saved: Revision,
    /// How far the write under way reaches.
    writing: Option<Revision>,
    results_due: Instant,
    fault: Option<String>,
}

impl Journal {
    /// The journal of a ledger that has just been loaded.
    pub fn new(now: Instant, ledger: &Ledger) -> Self {
        Self { saved: ledger.head, writing: None, results_due: now, fault: None }
    }

    /// The last change that is on disk.
    pub fn saved(&self) -> Revision {
        self.saved
    }

    pub fn has_saved(&self, revision: Revision) -> bool {
        self.saved >= revision
    }

    /// Why the disk cannot be written, while it cannot.
    pub fn fault(&self) -> Option<&String> {
        self.fault.as_ref()
    }

    /// Someone may be waiting for a small record, so it is written at once. Results can wait.
    /// A job's end waits only a moment, in which the next job's start may come to share its write.
    pub fn poll_write(&mut self, now: Instant, ledger: &mut Ledger) -> Option<Write> {
        if ledger.written < ledger.lane_head(Lane::Jobs) {
            self.results_due = self.results_due.min(now + ENDED);
        }
        let is_due = !self.has_saved(ledger.urgent_head()) || self.poll_timeout(ledger)? <= now;
        if self.writing.is_some() || !is_due {
            return None;
        }
        self.writing = Some(ledger.head);
        self.results_due = now + BATCH;
        Some(ledger.take_write())
    }

    /// Has the latest results written now, and not with the next batch.
    pub fn hurry(&mut self, now: Instant) {
        self.results_due = now;
    }

    pub fn poll_timeout(&self, ledger: &Ledger) -> Option<Instant> {
        (self.writing.is_none() && ledger.is_dirty()).then_some(self.results_due)
    }

    pub fn on_written(&mut self) {
        self.saved = self.writing.take().unwrap_or(self.saved);
        self.fault = None;
    }

    pub fn on_failed(&mut self, fault: String) {
        self.fault = Some(fault);
    }
}
