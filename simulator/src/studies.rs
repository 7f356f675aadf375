//! Studies of 100 volunteers on 3 nodes, which show what checking catches and what it costs.

use std::time::Duration;

use taskgrove_protocol::api::{Exclusion, JobDetails, Phase};
use taskgrove_protocol::{Replicas, Spec};

use crate::{Behaviour, Lab, Setup, Toy, VolunteerSetup, checks};

const VOLUNTEERS: usize = 100;
const LIARS: usize = 30;
const NODES: usize = 3;
const NODE_THREADS: u16 = 4;

/// Tasks of a large job.
const LARGE: u64 = 10_000;

/// Tasks of a job that takes every volunteer well past its probation.
const WARM_UP_TASKS: u64 = 2000;

/// What a task takes: little enough for tasks to go in batches, which keeps a study quick.
const TASK: Duration = Duration::from_millis(2);

/// The time between two polls of a running job. Volunteers may come and go after each.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A job that is still running after this many polls is taken never to end.
const MOST_POLLS: u32 = 10_000;

/// How many times longer a slow peer takes.
const SLOWNESS: u32 = 5;

/// What the liars do.
#[derive(Debug, Clone, Copy)]
pub struct LiarStrategy {
    /// The share of their results that are wrong.
    pub share: f64,
    /// Whether all give the same wrong answer.
    pub colludes: bool,
    /// Whether they are honest for a job first, of 2,000 tasks or as many as the one they spoil.
    pub earns_trust: bool,
    /// Whether each that is barred comes back under a new key.
    pub returns: bool,
}

/// Who the volunteers are, and what a job asks of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VolunteerAccess {
    /// Strangers, beside a job with no flags.
    Strangers,
    /// Strangers, and a job with `--open`.
    Public,
    /// Volunteers who came by an invitation.
    Admitted,
}

impl VolunteerAccess {
    fn setup(self, behaviour: Behaviour) -> VolunteerSetup {
        VolunteerSetup { is_invited: self == Self::Admitted, ..behaviour.into() }
    }
}

/// How a job with liars ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobVerdict {
    /// The result is right.
    Right,
    /// The result is wrong, and by the end of another such job it is marked as resting on a liar.
    Marked,
    /// The result is wrong, and nothing shows that.
    Wrong,
}

/// Runs a job of `tasks` with 30 liars among the volunteers.
pub fn run_with_liars(
    seed: u64,
    access: VolunteerAccess,
    strategy: LiarStrategy,
    tasks: u64,
    check_percent: Option<u8>,
) -> JobVerdict {
    let mut lab = crowd(seed, |_| access.setup(Behaviour::Honest));
    let usual = |spec| Spec { is_open: access == VolunteerAccess::Public, ..spec };
    let other_job = toy(seed, tasks.max(WARM_UP_TASKS));
    if strategy.earns_trust {
        run(&mut lab, &other_job, usual, |_| {});
    }
    let behaviour = Behaviour::Lying { share: strategy.share, colludes: strategy.colludes };
    let mut liars: Vec<_> = (0..LIARS).collect();
    liars.iter().for_each(|&liar| lab.set_behaviour(liar, behaviour));
    let mut renew = |lab: &mut Lab| {
        for liar in liars.iter_mut().filter(|_| strategy.returns) {
            if lab.view(*liar).is_some_and(|view| view.score.exclusion == Some(Exclusion::Barred)) {
                lab.leave(*liar);
                *liar = lab.add_volunteer(access.setup(behaviour));
            }
        }
    };
    let job = toy(seed, tasks);
    // Idle nodes go first, and would leave a small job's volunteers nothing.
    let volunteers_only = "kind=volunteer".parse().expect("it is a criterion");
    let is_left_to_them = tasks < VOLUNTEERS as u64 && access != VolunteerAccess::Strangers;
    let require = if is_left_to_them { vec![volunteers_only] } else { Vec::new() };
    let ended =
        run(&mut lab, &job, |spec| Spec { check_percent, require, ..usual(spec) }, &mut renew);
    checks::blames_only_liars(&mut lab, &[]);
    if ended.output == job.in_sequence().ok() {
        return JobVerdict::Right;
    }
    run(&mut lab, &other_job, usual, renew);
    let is_marked = !lab.show(ended.summary.id).summary.discredited.is_empty();
    if is_marked { JobVerdict::Marked } else { JobVerdict::Wrong }
}

/// Computations for each task, in honest volunteers' first job of 2,000 and in a large one after it.
pub fn cost(seed: u64, replicas: Option<Replicas>) -> [f64; 2] {
    let mut lab = crowd(seed, |_| Behaviour::Honest.into());
    [WARM_UP_TASKS, LARGE].map(|tasks| {
        let (job, before) = (toy(seed, tasks), lab.computations());
        checks::is_right(&run(&mut lab, &job, |spec| Spec { replicas, ..spec }, |_| {}), &job);
        (lab.computations() - before) as f64 / tasks as f64
    })
}

/// How many times sooner a large job ends than it could if its tasks were dealt out in turn, where
/// 13 volunteers are slow and 13 keep leaving.
///
/// Dealing gives each thread an equal share, so it cannot end before a slow one has done its own.
/// That bound charges it nothing for checks, for the network or for those who leave.
pub fn speedup(seed: u64) -> f64 {
    let (slow, flaky) = (0..13, 13..26);
    let slowness = |volunteer| if slow.contains(&volunteer) { SLOWNESS } else { 1 };
    let mut lab =
        crowd(seed, |v| VolunteerSetup { slowness: slowness(v), ..Behaviour::Honest.into() });
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut churn = |lab: &mut Lab| {
        for volunteer in flaky.clone() {
            if rng.u8(..4) == 0 { lab.leave(volunteer) } else { lab.rejoin(volunteer) }
        }
    };
    let job = toy(seed, LARGE);
    run(&mut lab, &toy(seed, WARM_UP_TASKS), |spec| spec, &mut churn);
    let ended = run(&mut lab, &job, |spec| spec, churn);
    checks::is_right(&ended, &job);
    let share = LARGE / (VOLUNTEERS + NODES * usize::from(NODE_THREADS)) as u64;
    (TASK * SLOWNESS * share as u32).div_duration_f64(ended.summary.elapsed.unwrap_or_default())
}

fn toy(seed: u64, tasks: u64) -> Toy {
    Toy { seed, fan_out: 128, ..Toy::new(tasks, TASK) }
}

/// A cluster whose volunteers have qualified.
fn crowd(seed: u64, setup: impl Fn(usize) -> VolunteerSetup) -> Lab {
    let node = Setup { threads: NODE_THREADS, ..Setup::default() };
    let mut lab = Lab::new(seed, vec![node; NODES]).started();
    for volunteer in 0..VOLUNTEERS {
        lab.add_volunteer(setup(volunteer));
    }
    lab.run_for(Duration::from_millis(100));
    lab
}

fn run(
    lab: &mut Lab,
    toy: &Toy,
    options: impl FnOnce(Spec) -> Spec,
    mut between_polls: impl FnMut(&mut Lab),
) -> JobDetails {
    let job = lab.submit_with(toy, options);
    for _ in 0..MOST_POLLS {
        match lab.show(job) {
            running if matches!(running.summary.phase, Phase::Running { .. }) => {
                lab.run_for(POLL_INTERVAL)
            }
            ended => return ended,
        }
        between_polls(lab);
    }
    panic!("job {job} never ends: {:?}", lab.show(job).summary.phase);
}
