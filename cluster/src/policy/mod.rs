//! Policies: which worker gets a job's data, and which its next task.
//!
//! A policy is a pure function of what it is shown. It is shown only the workers that may compute
//! the task, so none can get around a rule of trust.

mod balanced;
mod simple;

use std::time::Duration;

use fastrand::Rng;
use taskgrove_protocol::{Money, PeerId, SchedulingOptions};

/// The policies by name. The first is the default.
const POLICIES: &[(&str, &dyn Policy)] = &[
    ("balanced", &balanced::Balanced),
    ("round-robin", &simple::RoundRobin),
    ("random", &simple::Random),
    ("fastest", &simple::Best(|worker| worker.compute.as_secs_f64())),
    ("cheapest", &simple::Best(|worker| worker.price.amount() / worker.threads as f64)),
];

/// The names that a job may give, the default first.
pub fn policy_names() -> impl Iterator<Item = &'static str> + Clone {
    POLICIES.iter().map(|&(name, _)| name)
}

/// The policy of this name, or else the default.
pub(crate) fn find(name: Option<&str>) -> (&'static str, &'static dyn Policy) {
    *POLICIES.iter().find(|&&(known, _)| Some(known) == name).unwrap_or(&POLICIES[0])
}

/// Decides where a job's data and tasks go. It is always shown at least one worker.
pub(crate) trait Policy: Sync {
    /// Who is to compute a job's next task.
    fn assign(&self, job: &Demand, workers: &[Candidate], rng: &mut Rng) -> Assignment;

    /// The nodes that a dataset is sent to. Otherwise its chunks go where tasks need them.
    fn place(&self, _nodes: &[Candidate], _rng: &mut Rng) -> Vec<PeerId> {
        Vec::new()
    }

    /// Whether the policy is asked again about the tasks in workers' queues, as others end.
    fn revises(&self) -> bool {
        false
    }
}

pub(crate) enum Assignment {
    /// The task joins this worker's queue.
    To(PeerId),
    /// These workers take the job's tasks as they become free. The policy is asked again soon.
    Among(Vec<PeerId>),
    /// Every worker takes the job's tasks as it becomes free. The policy is asked again soon.
    Anyone,
    /// Every worker takes the job's tasks as it becomes free, and the policy is not asked again.
    AnyoneFromNowOn,
}

/// What a job has yet to get.
pub(crate) struct Demand<'a> {
    pub scheduling: &'a SchedulingOptions,
    /// The time since the job was accepted.
    pub age: Duration,
    /// How soon the job must begin, unless it has or need not.
    pub must_start_in: Option<Duration>,
    /// The job's unfinished tasks, taking siblings to be of equal size.
    pub tasks: f64,
    /// Whether anything is known of how long the tasks take. If not, times only rank the workers.
    pub is_timed: bool,
    /// The worker that this policy last assigned a task to, in any job.
    pub last: Option<PeerId>,
}

/// A peer as it bears on one task. Workers come in the order of their ids.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub id: PeerId,
    pub threads: usize,
    /// The price of a minute of all the peer's threads.
    pub price: Money,
    /// The peer's rating, from 0 to 1.
    pub trust: f64,
    /// Whether the job's data has been placed there, even if it has yet to arrive.
    pub holds: bool,
    /// The peer's uploads, and the tasks that each thread has, running ones included.
    pub queued: usize,
    /// How long it will be until a thread is free.
    pub wait: Duration,
    /// How long the peer would take to get what it lacks for the task.
    pub fetch: Duration,
    /// How long the peer would take to compute the task.
    pub compute: Duration,
    /// What nodes are expected to be paid for checking each of the peer's results.
    pub checking: Money,
}
