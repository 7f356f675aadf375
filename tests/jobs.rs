//! `--detach` and the `job` commands.

use serde_json::json;

use crate::lab::{CRAWL, LONG, Lab, contributors};

#[test]
fn a_detached_job_can_be_listed_awaited_and_deleted() {
    let lab = Lab::with_nodes(2, "");
    let id = lab.run("integrate 2x --from 0 --to 3 --detach").success().stdout.trim().to_owned();
    assert_eq!(lab.run(&format!("job wait {}", &id[..6])).success().stdout, "9\n");
    let listed = &lab.json("job list")["jobs"][0];
    assert_eq!([&listed["job"], &listed["state"]], [&id, "done"]);
    assert!(
        lab.run(&format!("job show {id}")).success().stdout.contains("integral of 2*x from 0 to 3")
    );
    assert_eq!(lab.json(&format!("job cancel {id}"))["state"], "done");
    lab.run(&format!("job delete {id}")).success();
    assert_eq!(lab.json("job list")["jobs"], json!([]));
    lab.run(&format!("job show {id}")).fails(2, "there is no job");
    lab.run("job wait nonsense").fails(2, "there is no job");
}

#[test]
fn show_says_why_a_job_waits() {
    let mut lab = Lab::with_nodes(1, "--threads 0");
    let mut command = lab.spawn("integrate 2x --from 0 --to 3");
    command.await_log("no online peer has a thread");
    assert!(lab.run("job show").success().stdout.contains("no online peer has a thread"));
    lab.start(2, "");
    assert_eq!(command.finish().success().stdout, "9\n");
}

#[test]
fn a_retry_computes_only_what_is_missing() {
    let mut lab = Lab::with_nodes(1, CRAWL);
    let mut command = lab.spawn(LONG);
    lab.await_progress();
    let id = lab.json("job show")["job"].as_str().unwrap().to_owned();
    lab.run(&format!("job delete {id}")).fails(2, "still running");
    lab.run("job retry").fails(2, "still running");
    let cancelled = lab.json("job cancel");
    command.finish().fails(1, "was cancelled");

    lab.kill(1);
    lab.start(1, "--threads 0");
    lab.start(2, "");
    lab.await_online(2);
    let retried = lab.json("job retry");
    lab.check_long(&retried);
    assert_ne!(retried["job"], cancelled["job"]);
    assert_eq!(contributors(&retried), [1, 2]);
    assert_eq!(retried["peers"][0]["tasks"], cancelled["tasks"]);
}

#[test]
fn a_waiting_command_fails_when_the_cluster_is_stopped() {
    let lab = Lab::with_nodes(2, CRAWL);
    let mut command = lab.spawn(LONG);
    lab.await_progress();
    lab.run("stop").success();
    command.finish().fails(1, "taskgrove job wait");
}

#[test]
fn show_breaks_a_jobs_time_down_by_peer() {
    let mut lab = Lab::with_nodes(1, "--threads 0");
    lab.start(2, "--threads 1");
    lab.await_online(2);
    lab.run("integrate x --from 0 --to 1 --tasks 40").success();
    let time = &lab.json("job show")["time"];
    let has = |peer: usize, stage: &str| time["peers"][peer][stage].as_f64().unwrap() > 0.0;
    let stages = ["dividing", "transfer", "computing", "merging"];
    assert_eq!(stages.map(|stage| has(0, stage)), [true, false, false, true], "{time}");
    assert_eq!(stages.map(|stage| has(1, stage)), [false, true, true, false], "{time}");
    assert_eq!(time["peers"][1]["attempts"], 40);
    assert!(lab.run("job show").success().stdout.contains("ratio of computing to transfer"));
}

#[test]
fn a_trace_has_an_event_for_every_task() {
    let lab = Lab::with_nodes(2, "");
    let tasks = |file: &str| {
        let trace: serde_json::Value = serde_json::from_str(&lab.read(file)).unwrap();
        let events = trace["traceEvents"].as_array().unwrap().iter();
        events.filter(|event| event["name"] == "compute" && event["ph"] == "X").count()
    };
    lab.run("integrate x --from 0 --to 1 --tasks 2000 --trace all.json").success();
    assert_eq!(tasks("all.json"), 2000);
    lab.run("integrate x --from 0 --to 1 --tasks 100").success();
    lab.run("job show --trace later.json").success();
    assert_eq!(tasks("later.json"), 100);
    lab.run("integrate x --from 0 --to 1 --tasks 2000").success();
    assert!(lab.run("job show --trace first.json").success().stderr.contains("of 2000 tasks"));
    lab.run("integrate x --from 0 --to 1 --trace nowhere/t.json").fails(2, "cannot write");
}
