//! Copies a ledger's changes down one link, a batch at a time.

use std::ops::Bound::{Excluded, Unbounded};

use taskgrove_protocol::{Record, Revision, frame};

use super::{Lane, Ledger};
use crate::time::BATCH;
use crate::{Instant, LinkId};

/// A feed holds no queue, only its place in each lane. So a slow link costs no memory, and is
/// never sent a result that has collapsed in the meantime.
pub(crate) struct Feed {
    link: LinkId,
    sent: [Revision; Lane::ALL.len()],
    /// When results are next due, if this link gets them.
    results_due: Option<Instant>,
    in_flight: bool,
    /// The ledger's head when everything had last been sent.
    complete: Revision,
    /// The other node has everything that the ledger had at this revision.
    copied: Revision,
}

impl Feed {
    /// Starts from the beginning, unless the peer's `digest` shows that it has our jobs.
    pub fn new(link: LinkId, ledger: &Ledger, digest: u128) -> Self {
        let mut sent = [Revision::default(); Lane::ALL.len()];
        if digest == ledger.totals.digest {
            sent[Lane::Jobs as usize] = ledger.head;
        }
        let (complete, copied) = Default::default();
        Self { link, sent, results_due: None, in_flight: false, complete, copied }
    }

    /// From now on, and back to the first, the link gets results too.
    pub fn include_results(&mut self, now: Instant) {
        self.results_due.get_or_insert(now);
    }

    pub fn on_copied(&mut self) {
        (self.in_flight, self.copied) = (false, self.complete);
    }

    /// The other node has everything that the ledger had at this revision, results included.
    pub fn copied(&self) -> Revision {
        self.copied
    }

    /// Has the latest results sent now, and not with the next batch.
    pub fn hurry(&mut self, now: Instant) {
        self.results_due = self.results_due.and(Some(now));
    }

    /// Whether everything but results has been sent.
    pub fn is_current(&self, ledger: &Ledger) -> bool {
        Lane::ALL.into_iter().all(|lane| lane.is_results() || !self.lags(lane, ledger))
    }

    pub fn poll_batch(&mut self, now: Instant, ledger: &Ledger) -> Option<Vec<Record>> {
        if self.in_flight {
            return None;
        }
        // History goes with the news of a job's end, since the client asks for it next.
        let results = self.results_due.is_some_and(|due| due <= now || !self.is_current(ledger));
        let (link, sent) = (self.link, &mut self.sent);
        let lanes = Lane::ALL.into_iter().zip(sent).filter(|(l, _)| results || !l.is_results());
        let mut news = lanes.flat_map(|(lane, sent)| {
            let changes = ledger.lanes[lane as usize].range((Excluded(*sent), Unbounded));
            changes.filter_map(move |(revision, key)| {
                *sent = *revision;
                let entry = &ledger.entries[key];
                (entry.source != link).then(|| entry.record.clone())
            })
        });
        let batch = frame::batch(&mut news);
        drop(news);
        if results && !self.lags_in_results(ledger) {
            self.results_due = Some(now + BATCH);
        }
        if Lane::ALL.into_iter().all(|lane| !self.lags(lane, ledger)) {
            self.complete = ledger.head;
        }
        self.in_flight = !batch.is_empty();
        if !self.in_flight {
            self.copied = self.complete;
        }
        self.in_flight.then_some(batch)
    }

    pub fn poll_timeout(&self, ledger: &Ledger) -> Option<Instant> {
        self.results_due.filter(|_| !self.in_flight && self.lags_in_results(ledger))
    }

    fn lags_in_results(&self, ledger: &Ledger) -> bool {
        Lane::ALL.into_iter().any(|lane| lane.is_results() && self.lags(lane, ledger))
    }

    fn lags(&self, lane: Lane, ledger: &Ledger) -> bool {
        self.sent[lane as usize] < ledger.lane_head(lane)
    }
}
