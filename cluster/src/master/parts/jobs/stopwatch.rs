//! Works out where one job's time goes, on the master's clock alone.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::limits::TIMELINE_SPANS;
use taskgrove_protocol::{CallKind, JobId, PeerId, Report, Span, TimeAccount, Timeline};

use crate::Instant;
use crate::master::parts::leases::Lease;

pub struct Stopwatch {
    laps: BTreeMap<PeerId, Laps>,
    /// The calls in the stretch of the timeline that is open, unless no more is to be kept.
    spans: Option<usize>,
    is_traced: bool,
    /// The job's age when the last stretch was closed, which is that stretch's key.
    closed: Duration,
}

#[derive(Default)]
struct Laps {
    account: TimeAccount,
    spans: Vec<Span>,
    /// When the last call that it has answered ended, and the answer could have been here.
    busy_until: Instant,
    /// When its last answer arrived.
    heard: Instant,
}

impl Stopwatch {
    pub fn new(is_traced: bool) -> Self {
        Self { laps: BTreeMap::new(), spans: Some(0), is_traced, closed: Duration::ZERO }
    }

    pub fn on_attempts(&mut self, peer: PeerId, count: u32) {
        self.laps.entry(peer).or_default().account.attempts += u64::from(count);
    }

    /// A lease is answered `now`, when the job is of this `age`. Returns the time that it is charged for.
    pub fn on_report(
        &mut self,
        now: Instant,
        age: Duration,
        lease: &Lease,
        call: CallKind,
        report: &Report,
    ) -> Duration {
        // The peer's own times are held to the round trip, whatever it claims.
        let mut transfer = now - lease.granted;
        let [took, queued, _] =
            [report.took, report.waits.before, report.waits.after].map(|time| {
                let time = time.min(transfer);
                transfer -= time;
                time
            });
        let began = lease.granted + transfer / 2 + queued;

        let Laps { account, spans, busy_until, heard } = self.laps.entry(lease.peer).or_default();
        let travelled = transfer.min(now - *heard);
        account.transfer += travelled;
        account.queueing += (began - lease.ready.max(*busy_until)).saturating_sub(transfer / 2);
        *match call {
            CallKind::Divide => &mut account.dividing,
            CallKind::Compute => &mut account.computing,
            CallKind::Merge(_) => &mut account.merging,
        } += took;
        (*busy_until, *heard) = ((began + took + transfer / 2).max(*busy_until), now);

        if let Some(count) = &mut self.spans {
            *count += 1;
            let (path, began) = (lease.path.clone(), age.saturating_sub(now - began));
            spans.push(Span { path, call, began, took, queued, transfer });
        }
        took + travelled
    }

    pub fn accounts(&self) -> Vec<(PeerId, TimeAccount)> {
        self.laps.iter().map(|(&peer, laps)| (peer, laps.account)).collect()
    }

    pub fn is_stretch_full(&self) -> bool {
        self.spans >= Some(TIMELINE_SPANS)
    }

    /// The stretch that is open, if any call is in it.
    pub fn stretch(&self, job: JobId, until: Duration) -> Option<Timeline> {
        self.spans.filter(|&count| count > 0)?;
        let busy = self.laps.iter().filter(|(_, laps)| !laps.spans.is_empty());
        let spans = busy.map(|(&peer, laps)| (peer, laps.spans.clone())).collect();
        Some(Timeline { job, until, spans })
    }

    pub fn close_stretch(&mut self, job: JobId, age: Duration) -> Option<Timeline> {
        // One batch of reports can fill several at one instant.
        self.closed = age.max(self.closed.saturating_add(Duration::from_nanos(1)));
        let stretch = self.stretch(job, self.closed);
        self.laps.values_mut().for_each(|laps| laps.spans.clear());
        self.spans = self.is_traced.then_some(0);
        stretch
    }
}
