//! A job in the middle of its run, while nodes die, freeze and come back.

use rustix::process::Signal;

use crate::lab::{CRAWL, LONG, Lab, contributors, online};

#[test]
fn a_job_outlives_two_masters_in_a_row() {
    let mut lab = Lab::with_nodes(3, CRAWL);
    lab.run("master lab-1").success();
    let mut command = lab.spawn(&format!("{LONG} --json --output tasks.txt"));
    lab.await_job("a good part done", |job| job["tasks"].as_u64() > Some(300));
    for _ in 0..2 {
        lab.kill(lab.master());
        lab.await_progress();
    }
    lab.start(4, "");
    let result = command.finish().json();
    lab.check_long(&result);
    assert_eq!(contributors(&result), [1, 2, 3, 4], "the dead nodes' work is kept");
    assert_eq!(lab.read("tasks.txt").lines().count(), 2 + 4096);
}

#[test]
fn a_job_carries_on_under_a_chosen_master() {
    let mut lab = Lab::with_nodes(4, CRAWL);
    let mut command = lab.spawn(&format!("{LONG} --json"));
    let before = lab.await_progress();
    let status = lab.json("status");
    let plain = status["peers"].as_array().unwrap().iter().find(|peer| peer["role"] == "worker");
    lab.run(&format!("master {}", plain.unwrap()["name"].as_str().unwrap())).success();
    assert!(lab.json("job show")["tasks"].as_u64().unwrap() >= before);
    lab.start(5, "");
    lab.check_long(&command.finish().json());
}

#[test]
fn a_job_resumes_after_every_node_lost_power() {
    let mut lab = Lab::with_nodes(3, CRAWL);
    let mut command = lab.spawn(&format!("{LONG} --json"));
    lab.await_job("a good part done", |job| job["tasks"].as_u64() > Some(300));
    (1..=3).for_each(|n| lab.kill(n));
    lab.start(3, "--threads 0");
    let resumed = lab.await_job("the job", |job| job["waiting"].is_string());
    assert_eq!(contributors(&resumed), [1, 2, 3]);
    [2, 1].into_iter().for_each(|n| lab.start(n, ""));
    lab.check_long(&command.finish().json());
}

#[test]
fn a_master_that_wakes_steps_down_and_works() {
    let lab = Lab::with_nodes(2, "--cpu 20");
    lab.run("master lab-1").success();
    lab.await_online(2);
    lab.node(1).signal(Signal::STOP);
    lab.await_status("a successor", |status| status["master"] == "lab-2");
    lab.node(1).signal(Signal::CONT);
    assert_eq!(lab.await_qualified(2)["master"], "lab-2");
    assert_eq!(contributors(&lab.json(LONG)), [1, 2]);
}

#[test]
fn a_worker_that_missed_a_cancel_stops_on_waking() {
    let lab = Lab::with_nodes(2, "--cpu 10");
    lab.run("master lab-1").success();
    lab.await_online(2);
    lab.run("integrate x --from 0 --to 1 --depth 50 --tasks 2 --detach").success();
    lab.node(2).signal(Signal::STOP);
    lab.await_online(1);
    lab.run("job cancel").success();
    lab.node(2).signal(Signal::CONT);
    lab.await_qualified(2);
    assert_eq!(contributors(&lab.json("integrate sin(x) --from 0 --to 1 --depth 26")), [1, 2]);
}

#[test]
fn ten_restarts_leave_one_row_with_its_history() {
    let mut lab = Lab::listing(2);
    lab.start(1, "--threads 0 --master");
    lab.start(2, "");
    lab.await_online(2);
    lab.run("integrate x --from 0 --to 1 --tasks 17").success();
    for _ in 0..10 {
        lab.kill(2);
        lab.start(2, "");
        lab.node(2).await_log("the master is at");
    }
    let status = lab.await_online(2);
    assert_eq!(status["peers"].as_array().unwrap().len(), 2);
    assert_eq!(status["peers"][1]["tasks"], 17);
}

#[test]
#[ignore = "needs faketime"]
fn jumps_of_the_wall_clock_change_nothing() {
    let mut lab = Lab::listing(3);
    lab.write("clock", "+0");
    let faketime = "env LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1 \
        FAKETIME_TIMESTAMP_FILE=clock FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1";
    lab.start_through(faketime, 1, &format!("{CRAWL} --master"));
    lab.start(2, CRAWL);
    let before = lab.await_status("lab-1 to lead", |s| s["master"] == "lab-1" && online(s) == 2);
    let mut command = lab.spawn(&format!("{LONG} --json"));
    for clock in ["+400d", "@2001-01-01 00:00:00"] {
        lab.await_progress();
        lab.write("clock", clock);
    }
    lab.start(3, "");
    let result = command.finish().json();
    lab.check_long(&result);
    assert!(result["seconds"].as_f64() < Some(86_400.0));
    lab.node(1).await_log("2001-01-01");
    assert_eq!(lab.json("status")["term"], before["term"]);
}
