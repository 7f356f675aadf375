//! What a cluster promises, shown on real nodes in a virtual lab.

mod access;
mod blobs;
mod collections;
mod dispatch;
mod election;
mod failover;
mod fusion;
mod jobs;
mod limits;
mod nonsense;
mod policies;
mod prices;
mod programs;
mod qualification;
mod seeds;
mod sessions;
mod strangers;
mod timing;
mod tree;
mod trials;
mod trust;

use std::time::Duration;

use taskgrove_protocol::api::{Phase, Rated};
use taskgrove_protocol::{JobId, SchedulingOptions, Spec};
use taskgrove_simulator::{Activity, Behaviour, Lab, Setup, Toy, checks};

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
    lab.run_until("tasks are computed", |lab| lab.count(Activity::Computed(job)) >= tasks);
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

#[track_caller]
fn submit_on(lab: &mut Lab, toy: &Toy, scheduling: SchedulingOptions) -> JobId {
    lab.submit_with(toy, |spec| Spec { scheduling, ..spec })
}

/// How many of a job's tasks one machine has computed.
fn computed_by(lab: &Lab, job: JobId, machine: usize) -> usize {
    let entries = lab.history().iter().filter(|entry| entry.machine == machine);
    entries.filter(|entry| entry.activity == Activity::Computed(job)).count()
}

/// Every machine but one.
fn all_but(lab: &Lab, one: usize) -> Vec<usize> {
    lab.machines().filter(|&machine| machine != one).collect()
}

/// A cluster whose nodes have no threads for tasks.
fn idle_lab(nodes: usize) -> Lab {
    Lab::new(0, vec![Setup { threads: 0, ..Setup::default() }; nodes]).started()
}

/// A cluster whose volunteers have had time to join.
fn with_volunteers(nodes: usize, behaviours: impl IntoIterator<Item = Behaviour>) -> Lab {
    let mut lab = Lab::with_nodes(nodes);
    for behaviour in behaviours {
        lab.add_volunteer(behaviour);
    }
    lab.run_for(secs(1));
    lab
}

#[track_caller]
fn rated(lab: &mut Lab, name: &str) -> Rated {
    lab.ratings().into_iter().find(|peer| peer.name == name).expect("the master knows it")
}

/// Why a job waits, once it has done what it can.
#[track_caller]
fn waiting(lab: &mut Lab, job: JobId) -> String {
    lab.run_for(secs(5));
    match lab.show(job).summary.phase {
        Phase::Running { waiting: Some(reason), .. } => reason.to_string(),
        phase => panic!("it does not wait: {phase:?}"),
    }
}
