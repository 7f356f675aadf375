//! A session's calls run once under any master, and leave nothing behind.

use taskgrove_protocol::api::{Event, Phase, Refusal, Request, SessionRequest};
use taskgrove_simulator::{Behaviour, Lab, Setup, Toy, ToySession, checks};

use crate::{all_but, computed_by, ms, secs};

fn allowing() -> Setup {
    Setup { allows_programs: true, ..Setup::default() }
}

/// Three nodes of two threads each, and a session that has been sent a call for each task of `toy`.
fn with_calls(toy: &Toy) -> (Lab, ToySession) {
    let mut lab = Lab::new(0, vec![allowing(); 3]).started();
    let mut session = ToySession::open(&mut lab);
    session.add(toy, &[]);
    session.run_for(&mut lab, secs(1));
    (lab, session)
}

fn blobs_on_disks(lab: &Lab) -> usize {
    lab.machines().map(|machine| lab.disk(machine).blobs().count()).sum()
}

#[test]
fn calls_carry_on_through_the_death_of_their_master() {
    let (mut lab, mut session) = with_calls(&Toy::sweep(40, secs(3)));
    session.run_for(&mut lab, secs(6));
    lab.kill(lab.master());
    session.finish(&mut lab);
    assert_eq!(session.outputs.len(), 40);
    checks::starts_programs_once(&lab);
}

#[test]
fn only_nodes_that_allow_programs_get_calls() {
    let mut lab = Lab::new(0, [Setup::default(), allowing()]).started();
    lab.add_volunteer(Behaviour::Honest);
    let mut session = ToySession::open(&mut lab);
    session.add(&Toy::sweep(100, ms(200)), &[]);
    session.finish(&mut lab);
    assert_eq!(computed_by(&lab, session.job, 1), 100);
    checks::hides_from(&lab, &[0], session.job);
}

#[test]
fn a_call_that_is_withdrawn_never_starts_under_any_master() {
    let (mut lab, mut session) = with_calls(&Toy::sweep(20, secs(20)));
    lab.press_m(all_but(&lab, lab.master())[0]);
    let withdrawn = (0..20).filter(|&call| session.withdraw(&mut lab, call)).count();
    lab.press_m(all_but(&lab, lab.master())[0]);
    session.finish(&mut lab);
    session.run_for(&mut lab, secs(30));
    assert_eq!((withdrawn, lab.programs_started(session.job), session.outputs.len()), (14, 6, 6));
}

#[test]
fn the_calls_of_a_client_that_has_vanished_are_stopped() {
    let (mut lab, session) = with_calls(&Toy::sweep(20, secs(1000)));
    lab.run_for(secs(25));
    assert_eq!(lab.machines().map(|it| lab.held(it)).sum::<usize>(), 6);
    lab.run_for(secs(10));
    assert!(lab.machines().all(|machine| lab.held(machine) == 0));
    assert_eq!(lab.show(session.job).summary.phase, Phase::Cancelled);
    let listen = SessionRequest::Listen(Default::default());
    assert_eq!(session.ask(&mut lab, listen), Err(Refusal::SessionEnded(session.job)));
}

#[test]
fn a_node_that_is_cut_off_from_the_client_does_not_cancel_its_session() {
    let (mut lab, mut session) = with_calls(&Toy::sweep(100, secs(10)));
    let (lonely, contact) = (lab.master(), all_but(&lab, lab.master())[0]);
    lab.set_contact(Some(contact));
    lab.partition(&[lonely]);
    session.run_for(&mut lab, secs(90));
    lab.heal();
    session.finish(&mut lab);
    assert_eq!(session.outputs.len(), 100);
}

#[test]
fn a_large_result_lasts_until_it_is_freed_and_no_longer() {
    let (mut lab, mut session) = with_calls(&Toy { blobs: true, ..Toy::sweep(30, ms(10)) });
    session.finish(&mut lab);
    session.run_for(&mut lab, secs(5));
    assert!(blobs_on_disks(&lab) > 0);

    let old_master = lab.master();
    lab.kill(old_master);
    session.add(&Toy::sweep(5, ms(10)), &Vec::from_iter(0..30));
    session.finish(&mut lab);
    lab.start(old_master);
    session.run_for(&mut lab, secs(5));
    (0..30).for_each(|call| session.free(call));
    session.run_for(&mut lab, secs(5));
    assert_eq!(blobs_on_disks(&lab), 0);
}

#[test]
fn the_records_of_a_session_do_not_grow_with_its_calls() {
    let (mut lab, mut session) = with_calls(&Toy::sweep(3000, ms(1)));
    session.finish(&mut lab);
    session.run_for(&mut lab, secs(3));
    assert!(lab.machines().all(|machine| lab.disk(machine).results() == 1));

    session.ask(&mut lab, SessionRequest::Close).unwrap();
    let summary = lab.finish(session.job).summary;
    assert_eq!((summary.tasks(), summary.phase), (3000, Phase::Done));
    let ticket = lab.ticket();
    assert!(matches!(lab.ask(Request::Retry(ticket, session.job, None)), Err(Refusal::Invalid(_))));
}

#[test]
fn a_node_that_lacks_a_package_is_named_once_and_fails_no_call() {
    let mut lab = Lab::new(0, [allowing(), Setup { is_broken: true, ..allowing() }]).started();
    let mut session = ToySession::open(&mut lab);
    session.add(&Toy::sweep(100, secs(1)), &[]);
    session.finish(&mut lab);
    session.events.retain(|event| matches!(event, Event::Unfit { .. }));
    let (node, reason) = ("node-1".to_owned(), "a library is missing".to_owned());
    assert_eq!(session.events, [Event::Unfit { node, reason }]);
    assert!(computed_by(&lab, session.job, 1) < 10);
}

#[test]
fn a_call_that_kills_its_nodes_fails_alone() {
    let (mut lab, mut session) = with_calls(&Toy { deadly: Some(7), ..Toy::sweep(12, secs(2)) });
    for _ in 0..20 {
        session.run_for(&mut lab, secs(8));
        lab.machines().for_each(|machine| lab.start(machine));
    }
    assert_eq!(session.outputs.len(), 12);
}
