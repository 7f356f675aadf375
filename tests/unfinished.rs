//! A job that is stopped, or fails, hands over the rows that it has finished.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::lab::{Lab, Terminal, column, eventually};

/// Starts a sweep with no cluster, and returns when all rows before `stuck` have finished. The row
/// after that one finishes too, on the other thread.
fn stuck_sweep<T>(lab: &Lab, flags: &str, stuck: u32, start: impl FnOnce(&str) -> T) -> T {
    let mark = lab.path("stuck-").display().to_string();
    let script = format!(
        "echo $1 > out; echo row $1; case $1 in {stuck}|{}) touch {mark}$1; sleep 1000;; esac",
        stuck + 2
    );
    lab.write("run.sh", script);
    let command = start(&format!("sweep --threads 2 {flags} -- sh run.sh {{n}}"));
    let is_stuck = |row| lab.path(&format!("stuck-{row}")).exists();
    eventually("both threads to stick", || (is_stuck(stuck) && is_stuck(stuck + 2)).then_some(()));
    command
}

#[test]
fn a_signal_to_a_sweep_with_no_cluster_keeps_its_finished_rows() {
    for signal in [Signal::INT, Signal::TERM] {
        let lab = Lab::empty();
        let mut command =
            stuck_sweep(&lab, "--vary n=1..4 --json --into got --output t.csv", 2, |words| {
                lab.spawn(words)
            });
        command.signal(signal);
        let sweep = command.finish().json_with(130);
        assert_eq!(column(&sweep, "stdout"), json!(["row 1\n", "row 3\n"]));
        assert_eq!((column(&sweep, "row"), &sweep["unfinished"]), (json!([1, 3]), &json!(2)));
        assert_eq!([lab.read("got/1/out"), lab.read("got/3/out")], ["1\n", "3\n"]);
        let table = lab.read("t.csv");
        assert!(
            table.starts_with(
                "n,exit,stdout,stderr,peer,seconds,peak_memory_mb,row,folder\n1,0,row 1,"
            ),
            "{table}"
        );
        assert_eq!(table.lines().count(), 3);
    }
}

#[test]
fn finished_rows_outlive_the_pipe_that_they_were_to_go_down() {
    let lab = Lab::empty();
    let start = |words: &str| lab.command("", words).stdout(Stdio::piped()).spawn().unwrap();
    let mut command = stuck_sweep(&lab, "--vary n=1..4", 2, start);
    drop(command.stdout.take());
    kill_process(Pid::from_child(&command), Signal::INT).unwrap();
    assert_eq!(command.wait().unwrap().code(), Some(130));
    let mut names = lab.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let copy = names.find(|name| name.to_string_lossy().starts_with("rows-")).unwrap();
    assert!(lab.read(copy.to_str().unwrap()).contains("\n3,0,row 3,"));
}

#[test]
fn the_signal_of_a_closed_terminal_hands_the_finished_rows_over() {
    let lab = Lab::empty();
    let mut terminal =
        stuck_sweep(&lab, "--vary n=1..4 --output t.csv", 2, |words| Terminal::open(&lab, words));
    terminal.signal(Signal::HUP);
    assert_eq!(terminal.finish(), Some(130));
    assert!(lab.read("t.csv").contains("\n3,0,row 3,"));
}

#[test]
fn a_cancelled_sweep_is_read_by_job_wait_and_goes_on_by_job_retry() {
    let lab = Lab::with_nodes(1, "--allow-programs");
    let mended = lab.path("mended").display().to_string();
    lab.write("run.sh", format!("echo $1 > out; test $1 != 3 -o -e {mended} || sleep 1000"));
    let id = lab.run("sweep --detach --vary n=1..3 -- sh run.sh {n}").success().stdout;
    lab.await_job("two rows", |job| job["tasks"] == 2);
    lab.run("job cancel").success();
    assert_eq!(column(&lab.run("job wait --json").json_with(1), "row"), json!([1, 2]));
    assert_eq!(lab.read(&format!("sweep-{}/2/out", id.trim())), "2\n");
    lab.write("mended", "");
    assert_eq!(column(&lab.json("job retry"), "exit"), json!([0, 0, 0]));
}

/// So many rows are started in groups, of which the first is then whole and the second is not.
#[test]
fn the_rows_of_a_prototype_outlive_one_that_fails() {
    let lab = Lab::empty();
    let wide = format!(r#"{{"pad":"{}"}}"#, "x".repeat(200_000));
    lab.write("input.json", wide);
    lab.write(
        "square.js",
        "export function compute({n}) { if (n == 13) throw 'no'; return n * n }",
    );
    let words = "run square.js --input-file input.json --vary n=1..16 --keep-going --json";
    let listing = lab.run(words).json_with(1);
    let rows = (1..=16).filter(|&n| n != 13).map(|n| json!({"input": {"n": n}, "result": n * n}));
    assert_eq!(listing["rows"], json!(Vec::from_iter(rows)));
}

#[test]
fn ctrl_c_keeps_the_finished_rows_of_a_prototype() {
    let lab = Lab::with_nodes(1, "--threads 2");
    lab.write("stuck.js", "export function compute({n}) { while (n == 3); return -n }");
    let mut command = lab.spawn("run stuck.js --vary n=1..3");
    lab.await_job("two rows", |job| job["tasks"] == 2);
    command.signal(Signal::INT);
    let ended = command.finish();
    assert_eq!((ended.code, &*ended.stdout), (Some(130), "n,result\n1,-1\n2,-2\n"));
}

/// The integral of `k` from 0 to 1 is `k`. Each row takes a moment, and all of them take minutes.
#[test]
fn ctrl_c_keeps_the_finished_rows_of_an_integral() {
    let lab = Lab::with_nodes(1, "--cpu 10");
    lab.write("k.csv", format!("k\n{}", (1..=2000).map(|k| format!("{k}\n")).collect::<String>()));
    let words = "integrate k*(sin(x)^2+cos(x)^2) --from 0 --to 1 --each k.csv --depth 20 --tasks 1";
    let mut command = lab.spawn(&format!("{words} --json"));
    lab.await_job("more than one group of rows", |job| job["tasks"].as_u64() > Some(20));
    command.signal(Signal::INT);
    for (ended, code, column) in
        [(command.finish(), 130, "k"), (lab.run("job wait --json"), 1, "row")]
    {
        let rows = ended.json_with(code)["rows"].as_array().unwrap().clone();
        assert!((20..2000).contains(&rows.len()), "{}", rows.len());
        for row in rows {
            let k: f64 = row["input"][column].as_str().unwrap().parse().unwrap();
            assert!((row["value"].as_f64().unwrap() - k).abs() < 1e-6, "{row}");
        }
    }
}
