//! A policy chooses who computes and in what order, and never what comes of it.

use taskgrove_cluster::policy_names;
use taskgrove_protocol::api::{Refusal, Request, Response, Size};
use taskgrove_protocol::{Batch, Precedence, SchedulingOptions, Spec};
use taskgrove_simulator::{Activity, Behaviour, Lab, Setup, Toy};

use crate::{begin, computed_by, ends_right, ms, secs, submit_on, with_volunteers};

fn under(policy: &str) -> SchedulingOptions {
    SchedulingOptions { policy: Some(policy.to_owned()), ..SchedulingOptions::default() }
}

fn lab_of(slownesses: &[u32]) -> Lab {
    let setup = |&slowness| Setup { slowness, threads: 1, ..Setup::default() };
    Lab::new(0, slownesses.iter().map(setup)).started()
}

#[test]
fn every_policy_gives_the_right_result_through_a_failover_and_past_a_liar() {
    for (seed, policy) in (0..).zip(policy_names().cycle().take(20)) {
        let liar = Behaviour::Lying { share: 1.0, colludes: false };
        let mut lab = with_volunteers(4, [Behaviour::Honest, liar]);
        let toy = Toy { seed, uneven: true, blobs: seed % 2 == 0, ..Toy::new(120, ms(100)) };
        let deadline = (seed >= 10).then_some(secs(20));
        let job = submit_on(&mut lab, &toy, SchedulingOptions { deadline, ..under(policy) });
        lab.run_for(ms(700));
        lab.kill(lab.master());
        ends_right(&mut lab, job, &toy);
    }
}

#[test]
fn round_robin_gives_a_slow_node_as_many_as_a_fast_one() {
    let (mut lab, toy) = (lab_of(&[1, 2, 3]), Toy::new(30, ms(100)));
    let job = submit_on(&mut lab, &toy, under("round-robin"));
    ends_right(&mut lab, job, &toy);
    assert_eq!([0, 1, 2].map(|machine| computed_by(&lab, job, machine)), [10; 3]);
}

#[test]
fn a_job_with_data_runs_on_one_random_node_or_on_the_three_fastest() {
    let toy = Toy { blobs: true, ..Toy::new(60, ms(100)) };
    let users = |policy| {
        let mut lab = lab_of(&[3, 1, 4, 2, 2]);
        let job = submit_on(&mut lab, &toy, under(policy));
        ends_right(&mut lab, job, &toy);
        lab.machines().filter(|&machine| computed_by(&lab, job, machine) > 0).collect::<Vec<_>>()
    };
    assert_eq!(users("random").len(), 1);
    assert_eq!(users("fastest"), [1, 3, 4]);
}

#[test]
fn an_unknown_policy_is_refused() {
    let (mut lab, toy) = (Lab::with_nodes(1), Toy::new(1, ms(1)));
    let (ticket, spec) =
        (lab.ticket(), Spec { scheduling: under("best"), ..Spec::clone(&toy.spec()) });
    let answer = lab.ask(Request::Submit(ticket, spec.into()));
    assert!(matches!(answer, Err(Refusal::Invalid(why)) if why.contains("round-robin")));
}

#[test]
fn oldest_first_waits_for_older_jobs_until_it_must_start() {
    let mut lab = Lab::with_nodes(2);
    begin(&mut lab, &Toy::new(2000, ms(20)), 10);
    let (toy, precedence) = (Toy::new(1, ms(20)), Precedence::Oldest);
    let patient =
        submit_on(&mut lab, &toy, SchedulingOptions { precedence, ..SchedulingOptions::default() });
    let start_by = Some(secs(3));
    let pressed = submit_on(
        &mut lab,
        &toy,
        SchedulingOptions { precedence, start_by, ..SchedulingOptions::default() },
    );
    assert!((secs(3)..secs(4)).contains(&ends_right(&mut lab, pressed, &toy)));
    assert!(ends_right(&mut lab, patient, &toy) > secs(9));
}

#[test]
fn a_batch_is_held_however_long_its_tasks_take() {
    let toy = Toy { fan_out: 100, ..Toy::new(100, secs(2)) };
    for (batch, held) in [(Batch::Auto, 2), (Batch::Count(5), 10), (Batch::Bytes(1), 1)] {
        let mut lab = Lab::with_nodes(2);
        let job =
            submit_on(&mut lab, &toy, SchedulingOptions { batch, ..SchedulingOptions::default() });
        lab.run_for(secs(1));
        assert_eq!([lab.held(0), lab.held(1)], [held; 2], "{batch:?}");
        ends_right(&mut lab, job, &toy);
        assert!(lab.computations() <= 104, "{batch:?}: {}", lab.computations());
    }
}

#[test]
fn a_node_is_paused_resized_and_resumed_in_the_middle_of_a_job() {
    let (mut lab, toy) = (Lab::with_nodes(2), Toy::new(60, secs(1)));
    let job = begin(&mut lab, &toy, 1);
    for machine in [0, 1] {
        for (size, held) in
            [(Size::Threads(5), 5), (Size::Paused, 0), (Size::Resumed, 5), (Size::Threads(1), 1)]
        {
            let answer = lab.ask(Request::Resize(Some(format!("node-{machine}")), size));
            assert_eq!(answer, Ok(Response::Chosen(lab.id(machine))));
            lab.run_for(ms(130));
            assert_eq!(lab.held(machine), held, "{size:?}");
        }
    }
    ends_right(&mut lab, job, &toy);
    assert_eq!(lab.count(Activity::Claimed), 1);
}
