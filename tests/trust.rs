//! Lies are caught over real WebRTC, and the flags and commands of trust do as they say.

use serde_json::{Value, json};
use taskgrove_protocol::api::Exclusion;
use taskgrove_protocol::volunteer::ToVolunteer;
use taskgrove_protocol::{FromMaster, Outcome};

use crate::lab::{Lab, ScriptedVolunteer, contributors, eventually, integrate};

const NINE: &str = "integrate 2x --from 0 --to 3 --depth 10 --tasks 16";

fn rated(lab: &Lab, name: &str) -> Value {
    let peers = lab.json("trust list")["peers"].clone();
    peers.as_array().unwrap().iter().find(|peer| peer["name"] == name).unwrap().clone()
}

/// Answers every task with `answer` until it is told why it gets no more.
fn work(volunteer: &mut ScriptedVolunteer, answer: impl Fn(Outcome) -> Outcome) -> Exclusion {
    loop {
        let from_master = volunteer.until(|message| match message {
            ToVolunteer::Master(from_master) => Some(from_master),
            _ => None,
        });
        match from_master {
            FromMaster::Grant(tasks) => volunteer.report(&tasks[0], answer(integrate(&tasks[0]))),
            FromMaster::Score(score) if score.hindrance().is_some() => {
                return score.exclusion.unwrap();
            }
            _ => {}
        }
    }
}

/// A well-formed output that is off by one.
fn falsify(outcome: Outcome) -> Outcome {
    let Outcome::Output(output) = outcome else { panic!("the integral gives outputs") };
    let mut sum: Value = serde_json::from_slice(&output.bytes).unwrap();
    sum["value"] = (sum["value"].as_f64().unwrap() + 1.0).into();
    Outcome::Output(sum.to_string().into_bytes().into())
}

#[test]
fn a_lying_volunteer_is_caught_and_the_result_is_right() {
    let lab = Lab::with_nodes(2, "--threads 0");
    let mut command = lab.spawn(&format!("{NINE} --json"));
    command.await_log("Waiting");
    let mut liar = ScriptedVolunteer::qualified(&lab, 2, "lab-11");
    assert_eq!(work(&mut liar, falsify), Exclusion::Barred);
    command.await_log("1 more is barred");
    let _honest = lab.join(1, 12, "");
    let result = command.finish().json();
    assert_eq!(result["value"], 9.0);
    assert!(!contributors(&result).contains(&11));
    assert_eq!([&rated(&lab, "lab-11")["barred"], &rated(&lab, "lab-12")["barred"]], [true, false]);
}

#[test]
fn a_volunteer_that_gets_the_reference_task_wrong_is_given_no_work() {
    let lab = Lab::with_nodes(1, "--threads 0");
    lab.run(&format!("{NINE} --detach")).success();
    let mut faulty = ScriptedVolunteer::registered(&lab, 1, "lab-11");
    assert_eq!(work(&mut faulty, falsify), Exclusion::Unqualified);
    let rating = rated(&lab, "lab-11");
    assert_eq!([&rating["trust"], &rating["tasks_assigned"]], [&json!(0.0), &json!(0)]);
}

#[test]
fn a_vote_waits_for_its_peers_and_counts_each_of_them() {
    let mut lab = Lab::with_nodes(2, "");
    let mut command = lab.spawn(&format!("{NINE} --replicas 3 --json"));
    command.await_log("it needs 3 peers and has 2");
    lab.start(3, "");
    let result = command.finish().json();
    assert_eq!([&result["value"], &result["tasks"]], [&json!(9.0), &json!(16)]);
    assert_eq!([0, 1, 2].map(|peer| &result["peers"][peer]["tasks"]), [16; 3]);
    lab.run(&format!("{NINE} --replicas 3 --local")).fails(2, "it needs 3 peers and has 1");
    lab.run(&format!("{NINE} --replicas 3 --max-replicas 2")).fails(2, "--max-replicas");
    lab.run(&format!("{NINE} --replicas 3 --use 2")).fails(2, "--use must be 3 or more");
}

#[test]
fn barring_a_volunteer_marks_the_jobs_that_rest_on_it() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let volunteer = lab.join(1, 11, "");
    let job = lab.json("integrate 2x --from 0 --to 3 --depth 20 --tasks 4096")["job"].clone();
    lab.run("trust bar lab-11").success();
    volunteer.await_log("is barred");
    assert_eq!(lab.json("job show")["discredited"], json!(["lab-11"]));
    assert!(lab.run("job wait").success().stderr.contains("since been barred"));
    lab.run("trust readmit lab-11").success();
    assert_ne!(lab.json("job retry")["job"], job);
    assert_eq!(lab.json("job show")["discredited"], json!([]));
    lab.run("trust bar nobody").fails(2, "no peer is called");
}

#[test]
fn validate_takes_the_place_of_checks_by_nodes() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _volunteer = lab.join(1, 11, "");
    let roots = "export const divide = n => [4, 9, 16].map(taskgrove.leaf), compute = Math.sqrt;";
    lab.write("roots.js", format!("{roots} export const validate = (n, r) => r * r === n;"));
    let result = lab.json("run roots.js --input 0");
    assert_eq!((&result["result"], contributors(&result)), (&json!([2, 3, 4]), vec![11]));

    lab.write("harsh.js", format!("{roots} export const validate = () => false;"));
    assert_eq!(lab.json("run harsh.js --input 0")["result"], json!([2, 3, 4]));
    assert_eq!(rated(&lab, "lab-11")["barred"], false);
    lab.run("prototype test harsh.js --input 0").fails(1, "validate refuses");
}

#[test]
fn a_job_runs_on_the_peers_that_it_requires_or_selects() {
    let lab = Lab::with_nodes(3, "");
    lab.run("trust rate lab-1 0.5").success();
    lab.run("trust rate lab-3 0.7").success();
    lab.await_status("all have qualified", |status| {
        status["peers"].as_array().unwrap().iter().all(|peer| peer["excluded"].is_null())
    });
    assert_eq!(lab.json("status")["peers"][0]["trust"], 0.5);
    assert_eq!(contributors(&lab.json(&format!("{NINE} --use 1"))), [2]);
    lab.spawn(&format!("{NINE} --require cores>=9999"))
        .await_log("3 more are excluded by cores>=9999");
    lab.run(&format!("{NINE} --require memory>=8")).fails(2, "memory needs a unit");
    assert_eq!(lab.json("trust require kind=browser")["require"], json!(["kind=browser"]));
    assert_eq!(lab.json("status")["peers"][0]["excluded"], "excluded by kind=browser");
    lab.run("trust require --nothing").success();
    assert_eq!(lab.json(&format!("{NINE} --require system=linux,cores>=1"))["value"], 9.0);
}

#[test]
fn an_operators_reference_task_is_tried_out_and_put_to_every_peer() {
    let lab = Lab::with_nodes(2, "");
    let passed = |count| {
        eventually("an exam", || {
            (rated(&lab, "lab-2")["qualifications_passed"].as_u64() >= Some(count)).then_some(())
        })
    };
    passed(1);
    let before = rated(&lab, "lab-2")["qualifications_passed"].as_u64().unwrap();
    let add = |input: &str| lab.run(&format!("trust reference add dice pi --input {input}"));
    add(r#"{"samples":100,"seed":1}"#).fails(2, "needs {seed}");
    add(r#"{"sample":{seed}}"#).fails(2, "does not fit");
    add(r#"{"samples":100,"seed":{seed}}"#).success();
    passed(before + 1);
    assert_eq!(lab.json("trust reference list")["references"][1]["name"], "dice");
    lab.run("trust reference remove dice").success();
    lab.run("trust reference remove dice").fails(2, "there is no reference task");
}
