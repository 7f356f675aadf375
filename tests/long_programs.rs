//! A row runs once whatever else breaks, and neither a broken node nor a deadly row spoils a sweep.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::{ALLOW, Lab, column, eventually, isolated, online};

fn numbers(count: u32) -> Value {
    (1..=count).map(|n| format!("{n}\n")).collect()
}

#[test]
fn rows_carry_on_through_m_and_the_death_of_the_master() {
    let mut lab = Lab::with_nodes(3, ALLOW);
    lab.await_qualified(3);
    lab.write_row("");
    let mut sweep = lab.spawn_rows(3, "");
    lab.await_starts(3);
    lab.run(&format!("master lab-{}", lab.master() % 3 + 1)).success();
    lab.await_status("three adopted rows", |status| running(status) == 3);
    lab.kill(lab.master());
    lab.await_status("two adopted rows", |status| online(status) == 2 && running(status) == 2);
    lab.let_rows_end();
    assert_eq!(column(&sweep.finish().json(), "stdout"), numbers(3));
    assert_eq!(lab.starts().len(), 4, "only the dead node's row starts again");
}

fn running(status: &Value) -> u64 {
    status["peers"].as_array().unwrap().iter().map(|peer| peer["running"].as_u64().unwrap()).sum()
}

#[test]
#[ignore = "needs network namespaces"]
fn rows_carry_on_through_a_break_in_the_network() {
    isolated(|| {
        let lab = Lab::on_hosts(3, ALLOW);
        lab.await_qualified(3);
        lab.run("master lab-1").success();
        lab.write_row("");
        let mut sweep = lab.spawn_rows(6, "");
        lab.await_starts(3);
        lab.network().partition(&[1], &[2, 3]);
        lab.node(2).await_log("lost the master");
        lab.node(3).await_log("lost the master");
        lab.network().heal();
        lab.let_rows_end();
        assert_eq!(column(&sweep.finish().json(), "stdout"), numbers(6));
        assert_eq!(lab.starts(), [1, 2, 3, 4, 5, 6]);
    });
}

#[test]
fn a_node_that_is_asked_to_end_drains_until_it_is_asked_again() {
    let mut lab = Lab::with_nodes(2, ALLOW);
    lab.await_qualified(2);
    lab.write_row("");
    let mut sweep = lab.spawn_rows(4, "");
    lab.await_starts(2);
    for n in [1, 2] {
        lab.node(n).signal(Signal::TERM);
        lab.node(n).await_log("Waiting for 1 running task");
    }
    lab.node(2).signal(Signal::TERM);
    lab.await_exit(2).success();
    lab.start(2, ALLOW);
    lab.let_rows_end();
    lab.await_exit(1).success();
    assert_eq!(column(&sweep.finish().json(), "stdout"), numbers(4));
    assert_eq!(lab.starts().len(), 5);
}

#[test]
fn pause_drain_and_stop_let_running_rows_end() {
    let mut lab = Lab::with_nodes(1, ALLOW);
    lab.write_row("");
    lab.spawn_rows(2, "--detach").finish().success();
    lab.await_starts(1);
    assert!(lab.run("pause lab-1 --drain").success().stdout.contains("lets 1 running task end"));
    let mut stop = lab.spawn("stop");
    stop.await_log("Waiting for 1 running task");
    lab.let_rows_end();
    stop.finish().success();
    lab.await_exit(1).success();
    assert_eq!(lab.starts(), [1]);
    lab.start(1, ALLOW);
    lab.await_online(1);
    assert_eq!(column(&lab.json("job wait"), "stdout"), numbers(2));
    assert_eq!(lab.starts(), [1, 2]);
}

#[test]
fn a_broken_node_fails_no_row_and_the_command_says_why() {
    let mut lab = Lab::listing(3);
    (1..=2).for_each(|n| lab.start(n, ALLOW));
    lab.start_through("env BROKEN=yes", 3, ALLOW);
    lab.await_qualified(3);
    lab.write_row(r#"test -z "$BROKEN" || { echo libm.so is missing >&2; exit 127; }"#);
    let mut sweep = lab.spawn_rows(40, "");
    lab.await_starts(7);
    lab.let_rows_end();
    let ended = sweep.finish();
    assert!(ended.stderr.contains("keeps off lab-3, which failed rows that others completed (exit 127: libm.so is missing)"), "{ended:?}");
    assert_eq!(column(&ended.json(), "stdout"), numbers(40));
    assert_eq!(lab.json("job show")["avoided"][0]["node"], "lab-3");
}

#[test]
fn retries_run_a_failed_row_again_on_another_node() {
    let lab = Lab::with_nodes(2, ALLOW);
    lab.await_qualified(2);
    lab.write_row("echo $PPID >> nodes; exit 3");
    assert_eq!(column(&lab.spawn_rows(1, "--retries 2").finish().json_with(1), "exit"), json!([3]));
    let nodes: Vec<_> = lab.read("nodes").lines().map(String::from).collect();
    assert!(nodes.len() == 3 && nodes[0] != nodes[1], "{nodes:?}");
}

#[test]
fn a_row_that_kills_its_node_fails_after_three_and_the_others_succeed() {
    let lab = Lab::with_nodes(4, &format!("{ALLOW} --threads 2"));
    lab.await_qualified(4);
    lab.write_row("test $1 != 3 || { kill -9 $PPID; exit; }");
    lab.let_rows_end();
    let sweep = lab.spawn_rows(8, "").finish().json_with(1);
    assert_eq!(column(&sweep, "exit"), json!([0, 0, 137, 0, 0, 0, 0, 0]));
    assert!(sweep["rows"][2]["stderr"].as_str().unwrap().contains("its node died each of the 3"));
    assert_eq!(lab.starts().iter().filter(|&&n| n == 3).count(), 3);
    eventually("the survivor", || lab.run("status --json").try_json().filter(|it| online(it) == 1));
}
