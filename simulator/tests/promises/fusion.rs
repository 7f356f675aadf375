//! Tiny tasks go to nodes a whole split at a time, and nothing else about their job changes.

use std::time::Duration;

use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{CallKind, Spec};
use taskgrove_simulator::{Activity, Behaviour, Lab, Setup, Toy, checks};

use crate::{begin, ends_right, rated, secs};

const TASKS: u64 = 1 << 16;

fn tiny() -> Toy {
    Toy::new(TASKS, Duration::from_micros(20))
}

/// How many tasks, fused or not, the nodes have been handed.
fn handed_out(lab: &Lab) -> u64 {
    let count = |activity| if let Activity::Took(tasks) = activity { tasks as u64 } else { 0 };
    lab.history().iter().map(|entry| count(entry.activity)).sum()
}

fn credited(details: &JobDetails) -> u64 {
    details.summary.shares.iter().map(|share| share.tasks).sum()
}

#[test]
fn tiny_tasks_are_handed_out_together_and_counted_singly() {
    let mut lab = Lab::with_nodes(3);
    let job = lab.submit(&tiny());
    let details = lab.finish(job);
    checks::is_right(&details, &tiny());
    assert!(handed_out(&lab) < TASKS / 4, "{}", handed_out(&lab));
    assert_eq!(credited(&details), TASKS);
    for share in &details.summary.shares {
        assert_eq!(rated(&mut lab, &share.name).rating.tasks_done, share.tasks);
    }
}

#[test]
fn a_job_that_keeps_its_history_is_not_fused() {
    let mut lab = Lab::with_nodes(3);
    let job = lab.submit_with(&tiny(), |spec| Spec { history: true, ..spec });
    ends_right(&mut lab, job, &tiny());
    assert!(handed_out(&lab) >= TASKS);
}

#[test]
fn a_failure_inside_a_fused_task_names_its_leaf() {
    let mut lab = Lab::with_nodes(3);
    let job = lab.submit(&Toy { failing: Some(0xabcd), ..tiny() });
    let (failure, _) = lab.finish(job).failure.expect("the job fails");
    assert_eq!(
        (failure.path.to_string(), failure.call),
        ("/10/11/12/13".to_owned(), CallKind::Compute)
    );
}

#[test]
fn fused_tasks_outlive_their_master() {
    let mut lab = Lab::with_nodes(3);
    let job = begin(&mut lab, &tiny(), TASKS as usize / 2);
    lab.kill(lab.master());
    let details = lab.finish(job);
    checks::is_right(&details, &tiny());
    assert_eq!(credited(&details), TASKS);
}

#[test]
fn a_volunteer_finishes_what_was_fused_for_nodes() {
    let mut lab =
        Lab::new(0, vec![Setup { threads: 0, ..Setup::default() }, Setup::default()]).started();
    lab.press_m(0);
    lab.run_for(secs(1));
    let job = begin(&mut lab, &tiny(), TASKS as usize * 3 / 4);
    lab.kill(1);
    lab.add_volunteer(Behaviour::Honest);
    let details = lab.finish(job);
    checks::is_right(&details, &tiny());
    assert!(details.summary.shares.iter().any(|share| share.is_volunteer));
}
