//! Strangers over real WebRTC: what they are sent, how they are admitted, and what rests on them.

use rustix::process::Signal;
use serde_json::{Value, json};
use taskgrove_protocol::volunteer::{FromVolunteer, ToVolunteer};
use taskgrove_protocol::{BlobId, FromMaster, JobId};

use crate::lab::{Lab, ScriptedVolunteer, Terminal, contributors, integrate, volunteers};

const NINE: &str = "integrate 2x --from 0 --to 3 --depth 20 --tasks 1024";

fn listed(lab: &Lab, name: &str) -> Value {
    let status = lab.json("status");
    status["peers"].as_array().unwrap().iter().find(|peer| peer["name"] == name).unwrap().clone()
}

#[test]
fn a_strangers_connection_receives_no_byte_of_a_closed_job() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let source = "export const compute = input => `confidential ${input}`;";
    lab.write("confidential.js", source);
    lab.run(r#"trust reference add r confidential.js --input "confidential{seed}""#).success();
    lab.run(r#"run confidential.js --input "confidential" --detach"#).success();

    let mut stranger = ScriptedVolunteer::registered_by(lab.token_of("link"), &lab, 1, "lab-11");
    let exam = stranger.task();
    assert_eq!(exam.job, JobId::NONE);
    stranger.report(&exam, integrate(&exam));
    stranger.send(&FromVolunteer::Want(BlobId::of(source.as_bytes()), 0));
    stranger.until(|message| matches!(message, ToVolunteer::Denied(_)).then_some(()));
    stranger.until(|message| match message {
        ToVolunteer::Master(FromMaster::Score(score)) => score.exclusion.is_none().then_some(()),
        _ => None,
    });
    // It is free and qualified, and the older job has a task ready.
    lab.run("integrate 2x --from 0 --to 3 --tasks 1 --open --detach").success();
    let task = stranger.task();
    assert_eq!(task.body, exam.body);
    stranger.report(&task, integrate(&task));
    let has_leaked =
        |it: &ScriptedVolunteer| String::from_utf8_lossy(&it.received).contains("confidential");
    assert!(!has_leaked(&stranger));

    lab.run("trust admit lab-11").success();
    let exam = stranger.task();
    stranger.report(&exam, integrate(&exam));
    stranger.task();
    assert!(has_leaked(&stranger));
}

#[test]
fn everyone_is_told_of_a_stranger_until_it_is_admitted_for_good() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let join = || lab.join_by(&lab.plain_link(1), 11, "--data-dir mine");
    let mut stranger = join();
    stranger.await_log("waiting to be admitted");
    let peer = listed(&lab, "lab-11");
    assert_eq!(
        json!([peer["kind"], peer["online"], peer["admitted"]]),
        json!(["volunteer", true, false])
    );
    let advice =
        "1 stranger waits to be admitted; admit those you know with `taskgrove trust admit";
    assert!(lab.run("status").success().stdout.contains(advice));
    let mut command = lab.spawn(&format!("{NINE} --json"));
    command.await_log(advice);

    lab.run("trust admit").fails(2, "--all");
    assert_eq!(lab.json("trust admit --all")["admitted"], json!(["lab-11"]));
    let result = command.finish().json();
    assert_eq!((&result["value"], &result["unconfirmed"]), (&json!(9.0), &json!(0)));
    assert_eq!(volunteers(&result), [11]);

    lab.run(&format!("join {} --data-dir mine", lab.plain_link(1))).fails(2, "another volunteer");
    stranger.signal(Signal::TERM);
    stranger.finish().success();
    lab.await_online(1);
    let _again = join();
    assert_eq!(
        json!([listed(&lab, "lab-11")["id"], listed(&lab, "lab-11")["admitted"]]),
        json!([peer["id"], true])
    );
    lab.run("trust unadmit lab-11").success();
    assert_eq!(listed(&lab, "lab-11")["admitted"], false);
}

#[test]
fn by_default_a_volunteer_keeps_its_identity_and_its_twin_has_another() {
    let lab = Lab::with_nodes(1, "");
    let mut first = lab.join_by(&lab.plain_link(1), 11, "");
    lab.run("trust admit lab-11").success();
    first.signal(Signal::TERM);
    first.finish().success();
    lab.await_online(1);
    let _both = [(); 2].map(|()| lab.join_by(&lab.plain_link(1), 11, ""));
    let peers = &lab.await_online(3)["peers"];
    assert_ne!(peers[1]["admitted"], peers[2]["admitted"]);
    lab.run("trust admit lab-11").fails(2, "several peers");
}

#[test]
fn an_invitation_admits_until_it_is_revoked() {
    let mut lab = Lab::with_nodes(2, "--threads 0");
    let link = lab.link(2);
    let mut invited = lab.join_by(&link, 11, "");
    assert_eq!(volunteers(&lab.json(NINE)), [11]);
    assert_eq!(lab.json("link --invitations")["invitations"][0]["name"], "lab");
    lab.kill(1);
    lab.await_status("the volunteer under the last node", |status| {
        status["master"] == "lab-2" && status["peers"][2]["admitted"] == true
    });
    assert_eq!(lab.link(2), link);

    lab.run("trust admit lab-11").success();
    lab.run("link --revoke nobody").fails(2, "no invitation");
    lab.run("link --revoke lab").success();
    invited.finish().fails(2, "no longer valid");
    assert_ne!(lab.link(2), link);
    lab.run(&format!("join {link}")).fails(2, "no longer valid");
    let _stranger = lab.join_by(&lab.plain_link(2), 11, "");
    assert_eq!(listed(&lab, "lab-11")["admitted"], false);
    assert_ne!(lab.join_token(), lab.token_of("link --invite lab --rotate"));
}

#[test]
fn an_open_job_takes_a_strangers_word_only_when_told_how_to_check_it() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _stranger = lab.join_by(&lab.plain_link(1), 11, "");
    let confirmed = lab.json(&format!("{NINE} --open"));
    assert_eq!((contributors(&confirmed), &confirmed["unconfirmed"]), (vec![1, 11], &json!(0)));
    assert_eq!(confirmed["peers"][0]["tasks"], 1024);

    let sampled = lab.json(&format!("{NINE} --open --check 5"));
    let unchecked = 1024 - sampled["peers"][0]["tasks"].as_u64().unwrap();
    assert!(unchecked > 512 && sampled["unconfirmed"] == unchecked, "{sampled}");
    assert!(lab.run("job wait").success().stderr.contains("only strangers computed"));
    assert!(lab.run("job list").success().stdout.contains("done, unconfirmed"));
    let publish = format!("experiment publish {}", sampled["job"].as_str().unwrap());
    lab.run(&publish).fails(2, "the result is unconfirmed");
    lab.write("one.js", "export const compute = () => 1;");
    assert!(
        lab.json("run one.js --vary n=1..60 --open --check 1")["unconfirmed"].as_u64() > Some(0)
    );
    lab.run(&format!("{NINE} --open --nodes-only")).fails(2, "cannot be used with");
}

#[test]
#[ignore = "needs curl"]
fn jobs_are_opened_and_strangers_admitted_over_http() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _stranger = lab.join_by(&lab.plain_link(1), 11, "");
    let [user, admin] = ["a", "b --role admin"].map(|words| lab.user(1, words));
    let integral = json!({
        "formula": "2x", "from": 0, "to": 3, "depth": 20, "tasks": 1024, "open": true, "check": 5,
    });
    let job = user.start("/integrals", integral);
    let unconfirmed = &user.await_result(&job).json(200)["unconfirmed"];
    assert!(unconfirmed.as_u64() > Some(512));
    assert_eq!(user.get(&job).json(200)["unconfirmed"], *unconfirmed);
    assert!(
        user.await_result(&job).head.contains(&format!("taskgrove-unconfirmed: {unconfirmed}"))
    );

    let matrix = |open| json!({ "prototype": "determinant", "input": [[2]], "open": open });
    let [closed, open] = [false, true].map(|open| user.start("/jobs", matrix(open)));
    assert_eq!(user.await_result(&open).json(200), 2.0);
    assert_eq!(user.get(&closed).json(200)["state"], "running");
    user.post("/peers/lab-11/admit", "").fails(403, "role admin");
    admin.post("/peers/lab-11/admit", "").text(204);
    assert_eq!(user.await_result(&closed).json(200), 2.0);
}

#[test]
fn a_on_a_nodes_screen_admits_the_strangers_that_it_shows() {
    let lab = Lab::listing(1);
    let mut screen = Terminal::open(&lab, &lab.node_words(1, ""));
    lab.await_online(1);
    let _strangers = [11, 12].map(|n| lab.join_by(&lab.plain_link(1), n, ""));
    screen.await_text("admit all: 2 strangers wait to be admitted");
    screen.press("a");
    screen.await_text("admitted 2 strangers");
    assert_eq!(["lab-11", "lab-12"].map(|name| listed(&lab, name)["admitted"] == true), [true; 2]);
}
