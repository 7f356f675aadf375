//! Tasks go where they are done soonest, and no peer holds up a job.

use taskgrove_protocol::api::Role;
use taskgrove_simulator::{Activity, Lab, Setup, Toy};

use crate::{all_but, begin, computed_by, ends_right, ms, run, secs};

/// So slow that no task ends, while the node's heartbeats go on.
const STUCK: u32 = 1_000_000;

/// The machines slow down once they have qualified, so the master has no warning.
fn lab_of(slownesses: &[u32]) -> Lab {
    let mut lab = Lab::with_nodes(slownesses.len());
    lab.machines().for_each(|machine| lab.setup(machine).slowness = slownesses[machine]);
    lab
}

#[test]
fn every_thread_is_kept_busy() {
    for task_ms in [1, 10, 100, 1000] {
        let took = run(&mut Lab::with_nodes(4), &Toy::new(8 * 200, ms(task_ms)));
        assert!(took < ms(210 * task_ms), "{took:?}");
    }
}

#[test]
fn jobs_share_the_threads_by_time_whatever_their_tasks_take() {
    let mut lab = Lab::with_nodes(4);
    let long = begin(&mut lab, &Toy::new(1 << 30, ms(100)), 400);
    let head_start = lab.count(Activity::Computed(long));
    let short = lab.submit(&Toy::new(1 << 30, ms(5)));
    lab.run_for(secs(10));
    let long_ms = 100 * (lab.count(Activity::Computed(long)) - head_start);
    let short_ms = 5 * lab.count(Activity::Computed(short));
    assert!(long_ms.abs_diff(short_ms) < 8000, "{long_ms} ms against {short_ms} ms");
}

#[test]
fn a_small_job_does_not_wait_for_a_large_one() {
    let mut lab = Lab::with_nodes(3);
    begin(&mut lab, &Toy::new(1 << 30, ms(50)), 200);
    assert!(run(&mut lab, &Toy::new(12, ms(50))) < ms(400));
}

#[test]
fn a_fast_peer_takes_more_and_in_larger_batches() {
    // The master's own batches are cut short by its merges, so it is neither of the two.
    let mut lab = lab_of(&[1, 4, 1]);
    lab.press_m(2);
    lab.run_for(secs(1));
    let toy = Toy::new(10_000, ms(1));
    let job = lab.submit(&toy);
    ends_right(&mut lab, job, &toy);
    let [fast, slow] = [0, 1].map(|machine| {
        let entries = lab.history().iter().filter(|entry| entry.machine == machine);
        let batches = entries.filter(|entry| matches!(entry.activity, Activity::Took(_))).count();
        let tasks = computed_by(&lab, job, machine);
        (tasks, tasks / batches)
    });
    assert!(fast.0 > 7 * slow.0 / 2, "{fast:?} against {slow:?}");
    assert!(fast.1 >= 10 && fast.1 > 2 * slow.1, "{fast:?} against {slow:?}");
}

#[test]
fn the_tasks_of_a_peer_that_leaves_are_run_again() {
    let mut lab = Lab::with_nodes(4);
    let toy = Toy::new(8, secs(20));
    let job = lab.submit(&toy);
    lab.run_for(secs(1));
    let worker = lab.in_role(Role::Worker)[0];
    assert_eq!(lab.held(worker), 2);
    lab.kill(worker);
    assert!(ends_right(&mut lab, job, &toy) < secs(41));
}

#[test]
fn one_worker_in_eight_that_is_100_times_slower_costs_little() {
    for (tasks, task_ms) in [(14, 1000), (16, 1000), (128, 20), (128, 1000), (5000, 2)] {
        let toy = Toy::new(tasks, ms(task_ms));
        let took = |slownesses: &[u32]| {
            let mut lab = lab_of(slownesses);
            run(&mut lab, &toy);
            run(&mut lab, &toy)
        };
        let (seven, eight) = (took(&[1; 7]), took(&[1, 1, 1, 100, 1, 1, 1, 1]));
        assert!(eight < seven.mul_f64(1.25), "{tasks} tasks: {eight:?} against {seven:?}");
    }
}

#[test]
fn a_stuck_attempt_is_repeated_while_the_queue_is_still_full() {
    let mut lab = lab_of(&[1, 1, STUCK]);
    let job = lab.submit(&Toy { fan_out: 2, ..Toy::new(1 << 30, ms(100)) });
    lab.run_for(secs(20));
    let used = lab.show(job).summary.tasks();
    assert!(used > 700 && lab.disk(lab.master()).results() < 30, "{used} results were used");
}

#[test]
fn an_attempt_with_nothing_to_compare_to_is_repeated_after_the_jobs_own_maximum() {
    let mut lab = lab_of(&[STUCK, STUCK]);
    let toy = Toy { reassign_after: secs(7), ..Toy::new(1, secs(1)) };
    let job = lab.submit(&toy);
    lab.run_for(secs(6));
    assert_eq!(lab.held(0) + lab.held(1), 1);
    lab.machines().for_each(|machine| lab.setup(machine).slowness = 1);
    assert!(ends_right(&mut lab, job, &toy) < secs(9));
}

#[test]
fn the_loser_of_a_race_is_cancelled() {
    let mut lab = lab_of(&[1, 1, STUCK]);
    let toy = Toy::new(20, ms(100));
    let job = begin(&mut lab, &toy, 1);
    assert_eq!(lab.held(2), 2);
    ends_right(&mut lab, job, &toy);
    lab.run_for(ms(10));
    assert_eq!(lab.held(2), 0);
}

#[test]
fn a_master_without_threads_only_schedules() {
    let mut lab = Lab::new(0, [0, 2, 2].map(|threads| Setup { threads, ..Setup::default() }));
    lab.setup(0).take_over = true;
    let mut lab = lab.started();
    let toy = Toy::new(100, ms(10));
    let job = lab.submit(&toy);
    ends_right(&mut lab, job, &toy);
    assert_eq!((lab.master(), computed_by(&lab, job, 0)), (0, 0));
    assert!(all_but(&lab, 0).into_iter().all(|worker| computed_by(&lab, job, worker) > 40));
}
