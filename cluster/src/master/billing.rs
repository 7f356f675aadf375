//! Charges jobs for their peers' time, and stops those whose budgets run out.

use std::time::Duration;

use taskgrove_protocol::{Job, JobId, JobState, Money, Path, PeerId, Record};

use super::Master;
use super::parts::ratings::TrustEvent;
use crate::Instant;
use crate::host::Host;

impl Master {
    /// One thread of `peer` has served a job for `time`.
    pub(super) fn charge(&mut self, host: &Host, id: JobId, peer: PeerId, time: Duration) {
        let cost = self.cost_of(id, peer, time);
        if cost > Money::ZERO {
            self.jobs[id].spent += cost;
            self.charged.insert(id);
            self.ratings.add(&host.ledger, peer, TrustEvent::Paid(cost));
        }
    }

    /// The attempts at and below `top` are about to be cancelled.
    pub(super) fn charge_unfinished(&mut self, host: &Host, job: JobId, top: &Path) {
        for (peer, time) in self.unbilled(host.now, job, top).collect::<Vec<_>>() {
            self.charge(host, job, peer, time);
        }
    }

    /// A volunteer names its own price and sets its own pace, so a job with a budget pays it nothing.
    fn cost_of(&self, job: JobId, peer: PeerId, time: Duration) -> Money {
        let worker = &self.workers[peer];
        match worker.volunteer.is_some() && self.jobs[job].spec.scheduling.budget.is_some() {
            true => Money::ZERO,
            false => worker.price().for_thread(worker.threads, time),
        }
    }

    /// The attempts that have a thread of a peer with a price, and for how long they have had it.
    fn unbilled(
        &self,
        now: Instant,
        job: JobId,
        top: &Path,
    ) -> impl Iterator<Item = (PeerId, Duration)> {
        self.leases.below(job, top).filter_map(move |attempt| {
            let lease = &self.leases[attempt];
            let worker = self.workers.get(lease.peer).filter(|it| it.price() > Money::ZERO)?;
            let is_running = self.leases.running(worker.id, worker.threads).any(|it| it == attempt);
            is_running.then(|| (lease.peer, self.age(now, lease)))
        })
    }

    /// What a job has cost until now.
    pub(super) fn cost(&self, now: Instant, record: &Job) -> Money {
        let spent = self.jobs.get(record.id).map_or(record.spent, |job| job.spent);
        let root = Path::root();
        self.unbilled(now, record.id, &root)
            .fold(spent, |sum, (peer, time)| sum + self.cost_of(record.id, peer, time))
    }

    /// A job that is cancelled keeps its results for a retry.
    pub(super) fn enforce_budgets(&mut self, host: &mut Host) {
        let mut spending = std::mem::take(&mut self.charged);
        spending.extend(self.leases.jobs());
        for id in spending {
            if let Some(budget) = self.jobs.get(id).and_then(|job| job.spec.scheduling.budget)
                && host.ledger.job(id).is_some_and(|record| self.cost(host.now, record) > budget)
            {
                self.end(host, id, JobState::Cancelled);
            }
        }
    }

    /// Lets the next master know what has been spent.
    pub(super) fn record_costs(&self, host: &mut Host) {
        for job in self.jobs.iter() {
            if let Some(record) = host.ledger.job(job.id).filter(|record| record.spent < job.spent)
            {
                host.record(Record::Job(Job { spent: job.spent, ..record.clone() }));
            }
        }
    }
}
