//! Programs run only where they are allowed and fit, and once unless their node dies.

use taskgrove_protocol::api::{Phase, Refusal, Request};
use taskgrove_protocol::{Body, Resources, SchedulingOptions, Spec};
use taskgrove_simulator::{Activity, Behaviour, Lab, Setup, Toy, checks};

use crate::{all_but, computed_by, ends_right, ms, run, secs, submit_on, waiting};

fn allowing() -> Setup {
    Setup { allows_programs: true, ..Setup::default() }
}

fn lab_of(allowed: [bool; 3]) -> Lab {
    Lab::new(0, allowed.map(|allows_programs| Setup { allows_programs, ..Setup::default() }))
        .started()
}

fn taking(cores: u32, gpus: u32, toy: Toy) -> Toy {
    Toy { program: Some(Resources { cores, gpus, memory_bytes: 0 }), ..toy }
}

#[test]
fn with_no_node_that_allows_them_the_job_is_refused() {
    let mut lab = lab_of([false; 3]);
    lab.submit(&Toy::new(1, ms(1)));
    let (ticket, spec) = (lab.ticket(), Toy::sweep(1, ms(1)).spec());
    assert_eq!(lab.ask(Request::Submit(ticket, spec)), Err(Refusal::NoProgramNode));
}

#[test]
fn no_other_peer_gets_one_even_while_the_only_such_node_is_away() {
    let mut lab = lab_of([false, false, true]);
    lab.add_volunteer(Behaviour::Honest);
    let toy = Toy::sweep(200, ms(50));
    let job = lab.submit(&toy);
    lab.run_for(secs(1));
    lab.kill(2);
    lab.run_for(secs(60));
    lab.start(2);
    ends_right(&mut lab, job, &toy);
    assert_eq!(computed_by(&lab, job, 2), lab.count(Activity::Computed(job)));
}

#[test]
fn a_slow_program_is_not_started_a_second_time() {
    let mut setups = vec![allowing(); 3];
    setups[0].slowness = 50;
    let mut lab = Lab::new(0, setups).started();
    let toy = Toy { reassign_after: secs(1), ..Toy::sweep(30, ms(200)) };
    let job = lab.submit(&toy);
    assert!(ends_right(&mut lab, job, &toy) >= secs(10));
    assert_eq!(lab.programs_started(job), 30);
}

#[test]
fn no_change_of_master_and_no_short_break_starts_one_twice() {
    let mut lab = lab_of([true; 3]);
    let toy = Toy::sweep(60, secs(7));
    let job = lab.submit(&toy);
    for machine in lab.machines() {
        lab.press_m(machine);
        lab.run_for(secs(3));
        lab.partition(&[machine]);
        lab.run_for(secs(3));
        lab.heal();
        lab.run_for(secs(4));
        lab.drain(machine);
        lab.run_until("it has drained", |lab| lab.local_status(machine).is_none());
        lab.start(machine);
        lab.run_for(secs(3));
    }
    ends_right(&mut lab, job, &toy);
    assert_eq!(lab.programs_started(job), 60);
}

#[test]
fn nor_does_any_start_a_quick_one_twice_that_waited_with_the_driver() {
    let mut lab = lab_of([true; 3]);
    let toy = Toy::sweep(30_000, ms(3));
    let job = lab.submit(&toy);
    for machine in lab.machines() {
        lab.run_for(ms(1111));
        lab.press_m(machine);
        lab.run_for(ms(1111));
        lab.drain(machine);
        lab.run_until("it has drained", |lab| lab.local_status(machine).is_none());
        lab.start(machine);
    }
    assert!(lab.programs_started(job) < 30_000);
    ends_right(&mut lab, job, &toy);
    assert_eq!(lab.programs_started(job), 30_000);
}

#[test]
fn a_silent_node_is_waited_for_as_long_as_its_rows_had_run() {
    for (silence, starts) in [(25, 2), (40, 3)] {
        let mut lab = lab_of([true; 3]);
        let toy = Toy::sweep(2, secs(100));
        let job = lab.submit(&toy);
        lab.run_for(secs(30));
        let worker = all_but(&lab, lab.master()).into_iter().find(|&it| lab.held(it) == 1).unwrap();
        lab.pause(worker);
        lab.run_for(secs(silence));
        lab.resume(worker);
        ends_right(&mut lab, job, &toy);
        assert_eq!(lab.programs_started(job), starts, "after {silence} s");
    }
}

#[test]
fn tasks_of_prototypes_carry_on_under_a_new_master_on_volunteers_too() {
    let mut lab = Lab::with_nodes(3);
    lab.add_volunteer(Behaviour::Honest);
    lab.run_for(secs(1));
    let toy = Toy::new(7, secs(20));
    let job = lab.submit(&toy);
    lab.run_for(secs(5));
    lab.press_m(all_but(&lab, lab.master())[0]);
    lab.run_for(secs(10));
    assert_eq!(lab.computations(), 7);
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_large_row_is_not_starved_and_a_wait_for_a_gpu_holds_up_no_other() {
    let mut lab = Lab::new(0, [Setup { threads: 4, gpus: 1, ..allowing() }]).started();
    let small = lab.submit(&Toy::sweep(10_000, ms(900)));
    lab.run_for(ms(1300));
    assert!(run(&mut lab, &taking(4, 0, Toy::new(1, secs(1)))) < secs(3));

    let before = lab.programs_started(small);
    assert!(run(&mut lab, &taking(1, 1, Toy::new(5, secs(9)))) >= secs(45));
    assert!(lab.programs_started(small) - before >= 2 * 50);
}

#[test]
fn a_job_that_fits_no_node_says_so_and_waits_for_one() {
    let mut lab = Lab::new(0, [allowing(), Setup { gpus: 2, ..allowing() }]);
    lab.start(0);
    let toy = taking(2, 1, Toy::new(3, secs(1)));
    let job = lab.submit(&toy);
    assert!(waiting(&mut lab, job).contains("too small for --cores 2 --gpus 1"));
    lab.start(1);
    ends_right(&mut lab, job, &toy);
}

#[test]
fn priority_goes_first_and_equals_share_by_user() {
    let mut lab = lab_of([true; 3]);
    let toy = Toy::sweep(1000, secs(1));
    let [a, b, c] = ["ann", "ann", "bo"]
        .map(|user| lab.submit_with(&toy, |it| Spec { login: Some(user.into()), ..it }));
    lab.run_for(secs(100));
    assert_eq!([a, b, c].map(|job| (lab.programs_started(job) + 15) / 30), [5, 5, 10]);

    let urgent = Toy::sweep(60, secs(1));
    let job = submit_on(&mut lab, &urgent, SchedulingOptions { priority: 1, ..Default::default() });
    assert!(ends_right(&mut lab, job, &urgent) < ms(11_500));
}

#[test]
fn a_broken_node_fails_no_row_and_is_named() {
    let mut lab =
        Lab::new(0, [allowing(), Setup { is_broken: true, ..allowing() }, allowing()]).started();
    let toy = Toy::sweep(100, secs(2));
    let job = lab.submit(&toy);
    ends_right(&mut lab, job, &toy);
    let reason = "exit 127: a library is missing".to_owned();
    assert_eq!(lab.show(job).summary.avoided, [("node-1".to_owned(), reason)]);
    assert!(computed_by(&lab, job, 1) < 10);
}

#[test]
fn a_failure_that_is_in_doubt_does_not_keep_its_node_from_ending() {
    let mut lab = Lab::new(0, [allowing(), Setup { is_broken: true, ..allowing() }]).started();
    let toy = Toy::sweep(4, secs(100));
    let job = lab.submit(&toy);
    lab.run_for(secs(1));
    lab.drain(1);
    assert!(lab.run_until("it has ended", |lab| lab.local_status(1).is_none()) < secs(2));
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_row_that_fails_anywhere_runs_once_more_for_each_retry_and_blames_no_node() {
    for retries in [0, 2] {
        let mut lab = lab_of([true; 3]);
        let toy = Toy { failing: Some(20), ..Toy::sweep(40, secs(1)) };
        let job = lab.submit_with(&toy, |spec| Spec { retries, ..spec });
        ends_right(&mut lab, job, &toy);
        let summary = lab.show(job).summary;
        assert_eq!((summary.failed_rows, summary.avoided.len()), (1, 0));
        assert_eq!(lab.programs_started(job), 40 + usize::from(retries));
    }
}

#[test]
fn a_job_that_needs_every_row_fails_once_the_others_have_run() {
    let mut lab = lab_of([true; 3]);
    let toy = Toy { failing: Some(20), ..Toy::sweep(40, secs(1)) };
    let job =
        lab.submit_with(&toy, |spec| Spec { needs_every_row: true, keep_going: true, ..spec });
    let ended = lab.finish(job);
    assert_eq!((ended.summary.phase.clone(), ended.summary.tasks()), (Phase::Failed, 39));
    assert_eq!((ended.failure.unwrap().0.count, lab.programs_started(job)), (1, 40));
}

#[test]
fn no_child_may_name_the_code_that_stands_for_programs() {
    let mut lab = lab_of([true; 3]);
    let toy = Toy { uneven: true, ..Toy::new(200, ms(1)) };
    let job = lab.submit_with(&toy, |spec| Spec { leaf_body: Some(Body::Program), ..spec });
    assert!(lab.finish(job).failure.unwrap().0.message.contains("one of its job's prototypes"));
}

#[test]
fn a_result_whose_only_holders_are_gone_is_named_and_computed_again() {
    let mut lab = Lab::new(0, vec![allowing(); 3]);
    (0..2).for_each(|machine| lab.start(machine));
    lab.run_for(secs(3));
    let toy = Toy { blobs: true, ..Toy::new(15, secs(10)) };
    let job = lab.submit(&toy);
    lab.run_for(secs(25));
    lab.start(2);
    lab.run_for(secs(3));
    (0..2).for_each(|machine| lab.kill(machine));
    let is_named =
        |lab: &mut Lab| format!("{:?}", lab.show(job).summary.phase).contains("LostResult");
    assert!((0..100).any(|_| {
        lab.run_for(secs(1));
        is_named(&mut lab)
    }));
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_deadly_row_fails_after_three_deaths_and_its_neighbours_do_not() {
    for (deadly, time) in [(0, ms(2)), (5, secs(1)), (11, secs(100))] {
        let mut lab = Lab::new(deadly, vec![allowing(); 4]).started();
        let toy = Toy { deadly: Some(deadly), ..Toy::sweep(12, time) };
        let job = lab.submit(&toy);
        lab.run_for(time * 10);
        ends_right(&mut lab, job, &toy);
        assert_eq!((lab.show(job).summary.failed_rows, lab.count(Activity::Died)), (1, 3));
        checks::starts_programs_once(&lab);
    }
}
