//! The default policy: as soon as can be, or as cheaply as a deadline allows.

use std::time::Duration;

use fastrand::Rng;
use taskgrove_protocol::{Money, PeerId};

use super::{Assignment, Candidate, Demand, Policy};

/// Of a deadline, one part in this many is kept in hand. As much may go on timing the first tasks.
const MARGIN: u32 = 10;

/// Links are shared, so a fetch is taken to hold up this many others. On generated scenarios anything
/// from 3 to 8 does about as well, and 0 makes them a fifth slower.
const FETCHES_DELAYED: u32 = 4;

pub(super) struct Balanced;

impl Policy for Balanced {
    /// Many tasks need no forecast: whoever is quick, and has the data, is soon free for another.
    fn assign(&self, job: &Demand, workers: &[Candidate], _: &mut Rng) -> Assignment {
        if job.scheduling.deadline.is_none() && job.scheduling.estimate.is_none() {
            return Assignment::AnyoneFromNowOn;
        }
        let hired = job.scheduling.deadline.and_then(|deadline| hire(job, deadline, workers));
        match (hired, workers.iter().min_by_key(|worker| finish(worker))) {
            (Some(hired), _) if job.tasks <= 1.0 => Assignment::To(hired[0]),
            (Some(hired), _) => Assignment::Among(hired),
            (None, Some(soonest)) if job.tasks <= 1.0 => Assignment::To(soonest.id),
            (None, _) => Assignment::Anyone,
        }
    }

    fn revises(&self) -> bool {
        true
    }
}

/// The cheapest workers that can finish the job in time, if any can. Free ones are always taken.
fn hire(job: &Demand, deadline: Duration, workers: &[Candidate]) -> Option<Vec<PeerId>> {
    let is_prompt = |worker: &&Candidate| job.must_start_in.is_none_or(|time| worker.wait < time);
    let mut workers: Vec<_> = workers.iter().filter(is_prompt).collect();
    workers.sort_by_key(|worker| (cost(worker), finish(worker)));
    if !job.is_timed {
        let may_try = job.tasks > 1.0 && job.age < deadline / MARGIN;
        let least = cost(workers.first().filter(|_| may_try)?);
        return Some(workers.iter().filter(|w| cost(w) == least).map(|w| w.id).collect());
    }
    let time = (deadline - deadline / MARGIN).saturating_sub(job.age);
    let (mut hired, mut tasks) = (Vec::new(), 0.0);
    for worker in workers {
        let each = time.saturating_sub(worker.wait).div_duration_f64(task_time(worker)).floor();
        if each >= 1.0 && (tasks < job.tasks || cost(worker) == Money::ZERO) {
            hired.push(worker.id);
            tasks += each * worker.threads as f64;
        }
    }
    (tasks >= job.tasks && !hired.is_empty()).then_some(hired)
}

/// A task that comes to nothing is done again, but elsewhere. So one crash shuts no worker out for good.
fn task_time(worker: &Candidate) -> Duration {
    (worker.fetch + worker.compute).mul_f64(2.0 - worker.trust)
}

/// What workers are ranked by.
fn burden(worker: &Candidate) -> Duration {
    task_time(worker) + worker.fetch * FETCHES_DELAYED
}

fn finish(worker: &Candidate) -> Duration {
    worker.wait + burden(worker)
}

/// A volunteer that asks for nothing still costs what its checks do.
fn cost(worker: &Candidate) -> Money {
    worker.price.for_thread(worker.threads, burden(worker)) + worker.checking
}
