//! A node takes as much as the page of limits says, refuses one more, and goes on once there is room.

use taskgrove_cluster::volunteer::State;
use taskgrove_protocol::api::{Refusal, Request};
use taskgrove_protocol::volunteer::{FromVolunteer, Rejection};
use taskgrove_protocol::{Category, Collection, Payload, Rights, Token, TokenHash, TokenLifetime};
use taskgrove_simulator::{Behaviour, Lab, Toy, VolunteerSetup};

use crate::{idle_lab, ms, run, secs, with_volunteers};

#[track_caller]
fn check(lab: &mut Lab, most: usize, request: impl Fn(usize) -> Request, refusal: Refusal) {
    for n in 0..most {
        lab.ask(request(n)).unwrap_or_else(|refusal| panic!("number {n}: {refusal}"));
    }
    assert_eq!(lab.ask(request(most)), Err(refusal));
    assert!(lab.ask(request(most - 1)).is_ok(), "a request may be repeated");
}

fn submit(lab: &mut Lab, toy: &Toy) -> Result<(), Refusal> {
    let ticket = lab.ticket();
    let command = lab.begin_submit(ticket, toy);
    lab.wait_for(command).map(drop)
}

#[test]
fn running_jobs() {
    let (mut lab, toy) = (idle_lab(1), Toy::new(1, ms(1)));
    let jobs: Vec<_> = (0..1024).map(|_| lab.submit(&toy)).collect();
    assert_eq!(submit(&mut lab, &toy), Err(Refusal::TooManyJobs));
    lab.ask(Request::Cancel(jobs[0])).unwrap();
    assert_eq!(submit(&mut lab, &toy), Ok(()));
}

/// 64 MiB are 134.2 results of 500,000 bytes, and the job that passes the limit is the last.
#[test]
fn stored_jobs() {
    let (mut lab, toy) = (Lab::with_nodes(1), Toy { padding: 500_000, ..Toy::new(1, ms(1)) });
    let first = lab.submit(&toy);
    lab.finish(first);
    (1..135).for_each(|_| _ = run(&mut lab, &toy));
    assert_eq!(submit(&mut lab, &toy), Err(Refusal::RecordsFull));
    lab.ask(Request::Delete(first)).unwrap();
    run(&mut lab, &toy);
}

#[test]
fn tokens() {
    let issue = |n: usize| {
        Request::Issue(Token {
            is_revoked: false,
            hash: TokenHash::of(&n.to_string()),
            name: format!("user{n}"),
            rights: Rights::Submit,
            most_jobs: 1,
            life: TokenLifetime::Lasting,
            created_ms: 0,
        })
    };
    let mut lab = Lab::with_nodes(1);
    check(&mut lab, 4096, issue, Refusal::TooManyTokens);
    lab.ask(Request::Revoke("user0".to_owned())).unwrap();
    assert!(lab.ask(issue(4096)).is_ok());
}

#[test]
fn versions_of_prototypes() {
    let (mut lab, toy) = (Lab::with_nodes(1), Toy::new(1, ms(1)));
    run(&mut lab, &toy);
    let register = |n| Request::Register {
        name: format!("code{n}"),
        prototype: toy.spec().prototype.clone(),
        owner: None,
    };
    check(&mut lab, 4096, register, Refusal::TooManyVersions);
}

#[test]
fn names_of_datasets() {
    let collect = |n| {
        Request::Collect(Box::new(Collection {
            category: Category::Dataset,
            name: format!("set{n}"),
            version: 0,
            stored_ms: 0,
            title: String::new(),
            bytes: 0,
            contents: Some(Payload::default()),
        }))
    };
    check(&mut Lab::with_nodes(1), 4096, collect, Refusal::TooManyCollections);
}

/// The volunteer's own heartbeat is one more each second.
#[test]
fn messages_from_a_volunteer() {
    let mut lab = with_volunteers(1, [Behaviour::Honest; 2]);
    lab.run_for(secs(5));
    let mut chatter = |messages| {
        (0..messages).for_each(|_| lab.forge_from_volunteer(0, &FromVolunteer::Heartbeat));
        lab.run_for(secs(1));
        [0, 1].map(|volunteer| lab.view(volunteer).unwrap().state)
    };
    for _ in 0..5 {
        assert_eq!(chatter(19_999), [State::Idle, State::Idle]);
    }
    let refused = State::Refused(Rejection::Misbehaved("too many messages".to_owned()));
    assert_eq!(chatter(20_001), [refused, State::Idle]);
}

/// With more threads than tasks, each result is one that the master waits for.
#[test]
fn the_largest_volunteer_does_not_say_too_much() {
    let mut lab = Lab::with_nodes(1);
    lab.add_volunteer(VolunteerSetup { threads: 256, ..Behaviour::Honest.into() });
    lab.run_for(secs(1));
    let toy = Toy { fan_out: 256, ..Toy::new(256, ms(1)) };
    for _ in 0..250 {
        run(&mut lab, &toy);
    }
    assert_eq!(lab.view(0).unwrap().state, State::Idle);
}
