//! The policies that follow one plain rule.

use fastrand::Rng;
use taskgrove_protocol::PeerId;

use super::{Assignment, Candidate, Demand, Policy};

pub(super) struct RoundRobin;

impl Policy for RoundRobin {
    fn assign(&self, job: &Demand, workers: &[Candidate], _: &mut Rng) -> Assignment {
        let next = workers.iter().find(|worker| Some(worker.id) > job.last);
        Assignment::To(next.unwrap_or(&workers[0]).id)
    }
}

/// A dataset goes to one worker at random, and its tasks follow it.
pub(super) struct Random;

impl Policy for Random {
    fn assign(&self, _: &Demand, workers: &[Candidate], rng: &mut Rng) -> Assignment {
        let holders = holders(workers);
        Assignment::To(holders[rng.usize(..holders.len())].id)
    }

    fn place(&self, nodes: &[Candidate], rng: &mut Rng) -> Vec<PeerId> {
        vec![nodes[rng.usize(..nodes.len())].id]
    }
}

/// Data and tasks go to the workers with the least of this measure, unless their queues are long.
pub(super) struct Best(pub fn(&Candidate) -> f64);

const COPIES: usize = 3;
const LONG_QUEUE: usize = 5;

impl Policy for Best {
    fn assign(&self, _: &Demand, workers: &[Candidate], _: &mut Rng) -> Assignment {
        let holders = self.ranked(holders(workers));
        let roomy = holders.iter().find(|worker| worker.queued < LONG_QUEUE);
        let chosen = roomy.or_else(|| holders.iter().min_by_key(|worker| worker.queued));
        Assignment::To(chosen.expect("there is always a worker").id)
    }

    fn place(&self, nodes: &[Candidate], _: &mut Rng) -> Vec<PeerId> {
        let roomy = some_or_all(nodes, |node| node.queued < LONG_QUEUE);
        self.ranked(roomy).iter().take(COPIES).map(|node| node.id).collect()
    }
}

impl Best {
    /// Of equals, the less busy comes first.
    fn ranked<'a>(&self, mut workers: Vec<&'a Candidate>) -> Vec<&'a Candidate> {
        workers.sort_by(|a, b| self.0(a).total_cmp(&self.0(b)).then(a.queued.cmp(&b.queued)));
        workers
    }
}

/// A job without data may run anywhere.
fn holders(workers: &[Candidate]) -> Vec<&Candidate> {
    some_or_all(workers, |worker| worker.holds)
}

fn some_or_all(workers: &[Candidate], fits: impl Fn(&Candidate) -> bool) -> Vec<&Candidate> {
    let has_any = workers.iter().any(&fits);
    workers.iter().filter(|worker| !has_any || fits(worker)).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use taskgrove_protocol::{Money, SchedulingOptions};

    use super::*;
    use crate::policy::find;

    /// The later, the slower. Those with an odd number hold the data.
    fn workers(queues: &[usize]) -> Vec<Candidate> {
        let worker = |(n, &queued): (u8, _)| Candidate {
            id: PeerId([n; 32]),
            threads: 1,
            price: Money::ZERO,
            trust: 1.0,
            holds: n % 2 == 1,
            queued,
            wait: Duration::ZERO,
            fetch: Duration::ZERO,
            compute: Duration::from_secs(n.into()),
            checking: Money::ZERO,
        };
        (1..).zip(queues).map(worker).collect()
    }

    #[test]
    fn fastest_passes_over_long_queues() {
        let ((_, fastest), rng) = (find(Some("fastest")), &mut Rng::with_seed(0));
        let (scheduling, age) = (&SchedulingOptions::default(), Duration::ZERO);
        let job =
            Demand { scheduling, age, must_start_in: None, tasks: 1.0, is_timed: true, last: None };
        for (queues, places, runner) in [
            ([4, 0, 0, 0, 0], &[1, 2, 3][..], 1),
            ([5, 0, 4, 9, 0], &[2, 3, 5], 3),
            ([7, 0, 6, 5, 6], &[2], 3),
            ([7, 5, 8, 5, 6], &[1, 2, 3], 5),
        ] {
            let workers = workers(&queues);
            let placed: Vec<_> = fastest.place(&workers, rng).iter().map(|id| id.0[0]).collect();
            assert_eq!(placed, places);
            let assigned = fastest.assign(&job, &workers, rng);
            assert!(matches!(assigned, Assignment::To(id) if id.0[0] == runner), "{queues:?}");
        }
    }
}
