//! What a cluster promises, shown on real nodes in a virtual lab.

mod blobs;
mod dispatch;
mod election;
mod failover;
mod jobs;
mod nonsense;
mod seeds;
mod timing;
mod tree;

use std::time::Duration;

use taskgrove_protocol::JobId;
use taskgrove_simulator::{Event, Lab, Toy, checks};

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Submits a job, and lets this many of its tasks be computed.
#[track_caller]
fn begin(lab: &mut Lab, toy: &Toy, tasks: usize) -> JobId {
    let job = lab.submit(toy);
    lab.run_until("tasks are computed", |lab| lab.count(Event::Computed(job)) >= tasks);
    job
}

/// Waits for a job, checks its result, and returns how long it ran.
#[track_caller]
fn ends_right(lab: &mut Lab, job: JobId, toy: &Toy) -> Duration {
    let details = lab.finish(job);
    checks::is_right(&details, toy);
    details.summary.elapsed.unwrap_or_default()
}

/// Runs a job, checks its result, and returns how long it ran.
#[track_caller]
fn run(lab: &mut Lab, toy: &Toy) -> Duration {
    let job = lab.submit(toy);
    ends_right(lab, job, toy)
}

/// How many of a job's tasks one machine has computed.
fn computed_by(lab: &Lab, job: JobId, machine: usize) -> usize {
    let entries = lab.diary().iter().filter(|entry| entry.machine == machine);
    entries.filter(|entry| entry.event == Event::Computed(job)).count()
}

/// Every machine but one.
fn all_but(lab: &Lab, one: usize) -> Vec<usize> {
    lab.machines().filter(|&machine| machine != one).collect()
}
