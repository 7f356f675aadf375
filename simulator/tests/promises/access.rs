//! A token can do what its role allows and no more, under any master.

use std::time::Duration;

use taskgrove_protocol::api::{Refusal, Request, Response};
use taskgrove_protocol::limits::{SKETCH_COLUMNS, SKETCH_LEVELS, UPLOADS_BYTES};
use taskgrove_protocol::{JobId, Rights, Spec, Token, TokenHash, TokenLifetime, Upload};
use taskgrove_simulator::{Lab, Setup, Toy, ToySession};

use crate::{all_but, begin, ms, secs};

fn token(name: &str, rights: Rights) -> Token {
    let (hash, name) = (TokenHash::of(name), name.to_owned());
    Token {
        is_revoked: false,
        hash,
        name,
        rights,
        most_jobs: 2,
        life: TokenLifetime::Lasting,
        created_ms: 0,
    }
}

fn issue(lab: &mut Lab, token: Token) -> TokenHash {
    lab.ask(Request::Issue(token.clone())).expect("the token is sound");
    token.hash
}

fn slow() -> Toy {
    Toy::new(1000, secs(10))
}

fn ask(lab: &mut Lab, token: TokenHash, request: Request) -> Result<Response, Refusal> {
    lab.ask_as(token, request, &slow())
}

fn submit(lab: &mut Lab, token: TokenHash) -> Result<JobId, Refusal> {
    let ticket = lab.ticket();
    ask(lab, token, Request::Submit(ticket, slow().spec())).map(|_| ticket.id)
}

#[test]
fn a_job_is_its_owners_and_the_admins() {
    let mut lab = Lab::with_nodes(2);
    let [owner, other, admin] =
        [("a", Rights::Submit), ("b", Rights::Register), ("c", Rights::Admin)]
            .map(|(name, rights)| issue(&mut lab, token(name, rights)));
    let job = submit(&mut lab, owner).unwrap();
    for request in [
        Request::Show(job),
        Request::History(job, None),
        Request::Outputs(job, None),
        Request::Timeline(job, None),
        Request::Sketch(job),
        Request::Cancel(job),
        Request::Wait(job),
    ] {
        assert_eq!(ask(&mut lab, other, request.clone()), Err(Refusal::NotYours(job)));
        assert!([owner, admin].iter().all(|&token| ask(&mut lab, token, request.clone()).is_ok()));
    }
    assert_eq!(ask(&mut lab, other, Request::Delete(job)), Err(Refusal::NotYours(job)));
    for listing in [Request::Newest { skip: 0, limit: 9 }, Request::List(job, job)] {
        assert_eq!(ask(&mut lab, other, listing), Ok(Response::Jobs(Vec::new())));
    }
    let Ok(Response::Status(status)) = ask(&mut lab, other, Request::Status) else { panic!() };
    assert_eq!((status.last, status.link), (None, None));
    assert_eq!(ask(&mut lab, other, Request::Tokens), Err(Refusal::NeedsRights(Rights::Admin)));
    assert_eq!(ask(&mut lab, admin, Request::Stop), Err(Refusal::NeedsKey));
}

#[test]
fn only_the_key_issues_a_token_that_runs_programs_and_no_other_token_does() {
    let mut lab = Lab::new(0, [Setup { allows_programs: true, ..Setup::default() }]).started();
    let [admin, programs] = [("a", Rights::Admin), ("b", Rights::Programs)]
        .map(|(name, rights)| issue(&mut lab, token(name, rights)));
    let sweep = Toy::sweep(1, ms(1)).spec();
    for spec in [ToySession::spec(Spec::clone(&sweep)).into(), sweep] {
        let request = Request::Submit(lab.ticket(), spec);
        let refusal = Refusal::NeedsRights(Rights::Programs);
        assert_eq!(ask(&mut lab, admin, request.clone()), Err(refusal));
        assert!(ask(&mut lab, programs, request).is_ok());
    }
    for asker in [admin, programs] {
        let request = Request::Issue(token("c", Rights::Programs));
        assert_eq!(ask(&mut lab, asker, request), Err(Refusal::NeedsKey));
    }
    assert_eq!(ask(&mut lab, programs, Request::Tokens), Err(Refusal::NeedsRights(Rights::Admin)));
}

#[test]
fn a_cap_counts_running_jobs_under_any_master() {
    let mut lab = Lab::with_nodes(3);
    let user = issue(&mut lab, token("a", Rights::Submit));
    let [first, _] = [(); 2].map(|()| submit(&mut lab, user).unwrap());
    lab.kill(lab.master());
    assert_eq!(submit(&mut lab, user), Err(Refusal::AtCap(2)));
    ask(&mut lab, user, Request::Cancel(first)).unwrap();
    assert!(submit(&mut lab, user).is_ok());
}

#[test]
fn a_node_that_missed_a_revocation_does_not_undo_it() {
    let mut lab = Lab::with_nodes(5);
    let user = issue(&mut lab, token("a", Rights::Submit));
    lab.run_for(secs(1));
    let sleeper = all_but(&lab, lab.master())[0];
    lab.kill(sleeper);
    lab.ask(Request::Revoke("a".into())).unwrap();
    lab.kill(lab.master());
    lab.start(sleeper);
    lab.settle();
    lab.press_m(sleeper);
    lab.run_until("it is master", |lab| lab.sole_master() == Some(sleeper));
    assert_eq!(ask(&mut lab, user, Request::Identify), Err(Refusal::UnknownToken));
}

#[test]
fn a_login_works_once_and_neither_it_nor_its_session_lasts() {
    let mut lab = Lab::with_nodes(1);
    let [used, unused] = ["used", "unused"].map(|secret| {
        let login = Token { life: TokenLifetime::Login, ..token(Token::DASHBOARD, Rights::Admin) };
        issue(&mut lab, Token { hash: TokenHash::of(secret), ..login })
    });
    let [session, another] = ["session", "another"].map(TokenHash::of);
    assert_eq!(ask(&mut lab, used, Request::Status), Err(Refusal::UnknownToken));
    assert!((0..2).all(|_| ask(&mut lab, used, Request::Redeem(session)).is_ok()));
    assert_eq!(ask(&mut lab, used, Request::Redeem(another)), Err(Refusal::UnknownToken));
    assert_eq!(ask(&mut lab, session, Request::Redeem(another)), Err(Refusal::UnknownToken));
    lab.run_for(Duration::from_mins(11));
    assert_eq!(ask(&mut lab, unused, Request::Redeem(another)), Err(Refusal::UnknownToken));
    assert!(ask(&mut lab, session, Request::Tokens).is_ok());
    lab.run_for(Duration::from_hours(12));
    assert_eq!(ask(&mut lab, session, Request::Tokens), Err(Refusal::UnknownToken));
}

#[test]
fn a_users_oldest_uploads_make_room_for_the_newest() {
    let mut lab = Lab::with_nodes(2);
    let [user, other] = ["a", "b"].map(|name| issue(&mut lab, token(name, Rights::Submit)));
    let blobs = Toy::modules();
    for (blob, uploaded_ms) in blobs.into_iter().zip(1..) {
        let upload = Upload { uploaded_ms, owner: "b".into(), blob, bytes: UPLOADS_BYTES / 2 + 1 };
        ask(&mut lab, user, Request::Keep(upload)).unwrap();
    }
    let mut readable = |token| ask(&mut lab, token, Request::Readable(blobs.into()));
    assert_eq!(readable(user), Ok(Response::Blobs(vec![blobs[1]])));
    assert_eq!(readable(other), Ok(Response::Blobs(Vec::new())));
}

#[test]
fn the_sketch_of_a_million_tasks_is_small_and_shows_how_far_they_are() {
    let mut lab = Lab::with_nodes(3);
    let job = begin(&mut lab, &Toy { fan_out: 100, ..Toy::new(1_000_000, ms(1)) }, 25_000);
    let Ok(Response::Sketch(sketch)) = lab.ask(Request::Sketch(job)) else { panic!() };
    let done = sketch.patches.iter().filter(|patch| patch.is_done).map(|p| p.columns.len());
    assert!((24..=28).contains(&done.sum::<usize>()), "2.5% of 1,024 columns: {sketch:?}");
    assert_eq!(sketch.peers.len(), 3);
    assert!(sketch.patches.len() <= usize::from(SKETCH_COLUMNS) * usize::from(SKETCH_LEVELS));
}

#[test]
fn a_request_that_fits_no_frame_is_refused_where_it_arrives() {
    let mut lab = Lab::with_nodes(2);
    lab.set_contact(Some(all_but(&lab, lab.master())[0]));
    let refusal = lab.ask(Request::Revoke("x".repeat(2 << 20)));
    assert!(matches!(refusal, Err(Refusal::Oversized(_))));
}
