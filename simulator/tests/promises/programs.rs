//! Programs run only where they are allowed, and once unless their node dies.

use taskgrove_protocol::api::{Refusal, Request};
use taskgrove_protocol::{Body, JobId, Spec};
use taskgrove_simulator::{Activity, Behaviour, Lab, Setup, Toy};

use crate::{computed_by, ends_right, ms, secs};

fn lab_of(allowed: [bool; 3]) -> Lab {
    Lab::new(0, allowed.map(|allows_programs| Setup { allows_programs, ..Setup::default() }))
        .started()
}

fn sweep(lab: &mut Lab, toy: &Toy) -> JobId {
    lab.submit_with(toy, |spec| Spec { leaf_body: Some(Body::Program), ..spec })
}

#[test]
fn with_no_node_that_allows_them_the_job_is_refused() {
    let mut lab = lab_of([false; 3]);
    let toy = Toy::new(1, ms(1));
    lab.submit(&toy);
    let (ticket, spec) =
        (lab.ticket(), Spec { leaf_body: Some(Body::Program), ..Spec::clone(&toy.spec()) });
    assert_eq!(lab.ask(Request::Submit(ticket, spec.into())), Err(Refusal::NoProgramNode));
}

#[test]
fn no_other_peer_gets_one_even_while_the_only_such_node_is_away() {
    let mut lab = lab_of([false, false, true]);
    lab.add_volunteer(Behaviour::Honest);
    let toy = Toy::new(200, ms(50));
    let job = sweep(&mut lab, &toy);
    lab.run_for(secs(1));
    lab.kill(2);
    lab.run_for(secs(60));
    lab.start(2);
    ends_right(&mut lab, job, &toy);
    assert_eq!(computed_by(&lab, job, 2), lab.count(Activity::Computed(job)));
}

#[test]
fn a_slow_program_is_not_started_a_second_time() {
    let mut setups = vec![Setup { allows_programs: true, ..Setup::default() }; 3];
    setups[0].slowness = 50;
    let mut lab = Lab::new(0, setups).started();
    let toy = Toy { reassign_after: secs(1), ..Toy::new(30, ms(200)) };
    let job = sweep(&mut lab, &toy);
    assert!(ends_right(&mut lab, job, &toy) >= secs(10));
    assert_eq!(lab.count(Activity::Computed(job)), 30);
}
