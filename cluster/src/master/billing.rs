//! Charges jobs for their peers' time, and stops those whose budgets run out.

use std::time::Duration;

use taskgrove_protocol::{Job, JobId, JobState, Money, Path, PeerId, Record};

use super::Master;
use super::trust::TrustEvent;
use crate::Instant;
use crate::node::Host;
use crate::time::BILL;

impl Master {
    /// One thread of `peer` has served `job` for `time`.
    pub(super) fn charge(&mut self, host: &Host, job: JobId, peer: PeerId, time: Duration) {
        let cost = self.cost_of(job, peer, time);
        if let Some(run) = self.jobs.get_mut(&job).filter(|_| cost > Money::ZERO) {
            run.spent += cost;
            self.ratings.note(&host.ledger, peer, TrustEvent::Paid(cost));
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
        let has_budget =
            || self.jobs.get(&job).is_some_and(|run| run.spec.scheduling.budget.is_some());
        let paid = self.workers.get(&peer).filter(|worker| worker.visit.is_none() || !has_budget());
        paid.map_or(Money::ZERO, |worker| worker.price().for_thread(worker.threads, time))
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
            let worker =
                self.workers.get(&lease.peer).filter(|worker| worker.price() > Money::ZERO)?;
            let mut seated = self.leases.holding(lease.peer).attempts.iter().take(worker.threads);
            seated.any(|&other| other == attempt).then(|| (lease.peer, self.age(now, lease)))
        })
    }

    /// What a job has cost until now.
    pub(super) fn cost(&self, now: Instant, job: &Job) -> Money {
        let spent = self.jobs.get(&job.id).map_or(job.spent, |run| run.spent);
        let root = Path::root();
        self.unbilled(now, job.id, &root)
            .fold(spent, |sum, (peer, time)| sum + self.cost_of(job.id, peer, time))
    }

    /// A job that is cancelled keeps its results for a retry.
    pub(super) fn enforce_budgets(&mut self, host: &mut Host) {
        let spent_out = self.jobs.iter().filter_map(|(&id, run)| {
            let budget = run.spec.scheduling.budget?;
            (self.cost(host.now, host.ledger.job(id)?) > budget).then_some(id)
        });
        for job in spent_out.collect::<Vec<_>>() {
            self.end(host, job, JobState::Cancelled);
        }
    }

    /// Lets the next master know what has been spent.
    pub(super) fn record_costs(&mut self, host: &mut Host) {
        if host.now < self.next_bill {
            return;
        }
        self.next_bill = host.now + BILL;
        for (&id, run) in &self.jobs {
            if let Some(job) = host.ledger.job(id).filter(|job| job.spent < run.spent) {
                host.record(Record::Job(Job { spent: run.spent, ..job.clone() }));
            }
        }
    }
}
