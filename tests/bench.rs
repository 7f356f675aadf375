//! `taskgrove bench`, on nodes of its own and on a live cluster.

use std::collections::HashSet;
use std::net::{SocketAddr, UdpSocket};

use rustix::process::Signal;
use serde_json::{Value, json};
use taskgrove_protocol::Outcome;

use crate::lab::{CRAWL, Lab, Process, ScriptedVolunteer, Terminal, column, eventually};

/// One run of each job.
const ONCE: &str = "bench --repeats 1 --warmups 0";

/// Its first row takes an instant. At [`CRAWL`], its second takes most of a minute.
const THEN_LONG: &str = "--depths 4,26 --tasks 16";

/// Starts a bench whose temporary files can be watched.
fn spawn(lab: &Lab, words: &str) -> Process {
    std::fs::create_dir_all(lab.path("tmp")).unwrap();
    let mut command = lab.command("", words);
    command.env("TMPDIR", lab.path("tmp"));
    Process::spawn(command)
}

/// Where the first `count` nodes of a running bench listen.
fn local_nodes(lab: &Lab, count: u8) -> Vec<SocketAddr> {
    let folder = lab.path("tmp").read_dir().unwrap().next().unwrap().unwrap().path();
    let address = |n| {
        let running = std::fs::read(folder.join(format!("local-{n}/running.json"))).unwrap();
        serde_json::from_slice::<Value>(&running).unwrap()["address"].as_str().unwrap().parse()
    };
    (1..=count).map(|n| address(n).unwrap()).collect()
}

fn await_no_trace(lab: &Lab, nodes: &[SocketAddr]) {
    eventually("the nodes and their files to go", || {
        let are_gone = nodes.iter().all(|node| UdpSocket::bind(node).is_ok());
        (are_gone && lab.path("tmp").read_dir().unwrap().next().is_none()).then_some(())
    });
}

fn saved(lab: &Lab) -> Value {
    serde_json::from_str(&lab.read("bench-results/bench.json")).unwrap()
}

#[track_caller]
fn check_no_jobs(lab: &Lab) {
    assert_eq!(lab.json("job list")["jobs"], json!([]));
}

#[test]
fn the_grid_is_measured_on_local_nodes_and_checked() {
    let lab = Lab::empty();
    let report = lab.json("bench --nodes 1,2 --depths 2,10 --tasks 4,8 --repeats 3");
    assert_eq!(column(&report, "nodes"), json!([1, 2, 1, 2, 1, 2]));
    assert_eq!(column(&report, "depth"), json!([2, 2, 10, 10, 10, 10]));
    assert_eq!(column(&report, "tasks"), json!([4, 4, 4, 4, 8, 8]));
    assert_eq!(report["complete"], true);
    assert_eq!(report, saved(&lab));
    let [one, two] = [4, 5].map(|row| report["rows"][row]["seconds"].as_f64().unwrap());
    assert_eq!(report["rows"][5]["speedup"], one / two);
    assert_eq!(report["rows"][5]["efficiency"], one / two / 2.0);
    assert!(report["rows"][5]["client_seconds"].as_f64().unwrap() >= two);
    assert_eq!(lab.read("bench-results/bench.csv").lines().count(), 7);
}

#[test]
fn with_no_depth_the_work_is_sized_and_the_answer_comes_first() {
    let lab = Lab::empty();
    let printed = lab.run(&format!("{ONCE} --nodes 1,2 --cpu 25")).success().stdout;
    assert!(printed.starts_with("The speed-up over one node is "), "{printed}");
    assert_eq!(column(&saved(&lab), "tasks"), json!([128, 128]));
    // No machine computes 2^18 points of the formula so slowly that they would do.
    assert!(saved(&lab)["rows"][0]["depth"].as_u64().unwrap() > 18);
}

#[test]
fn a_sweep_is_measured_with_its_files_and_must_not_fail() {
    let lab = Lab::empty();
    lab.write("run.sh", format!("echo $1 >> {}; test $1 -lt 9", lab.path("ran").display()));
    let report = lab.run("bench --json --nodes 1,2 --vary n=1..4 -- sh run.sh {n}").json();
    assert_eq!(column(&report, "tasks"), json!([4, 4]));
    // The reference, and three runs on each number of nodes.
    assert_eq!(lab.read("ran").lines().count(), 4 * 7);
    let failed = lab.run("bench --nodes 1 --vary n=8..9 -- sh run.sh {n}");
    assert!(failed.code == Some(1) && failed.stderr.contains("1 row failed"), "{failed:#?}");
}

#[test]
fn round_trips_can_be_timed() {
    let words = "bench --nodes 2 --depths 0 --tasks 1 --repeats 20 --formula x --from 0 --to 2";
    let report = Lab::empty().json(words);
    // The one midpoint gives exactly 2.
    assert_eq!(column(&report, "result"), json!(["4000000000000000"]));
    assert_eq!(report["baseline"], "the sequential reference");
}

#[test]
fn every_output_of_capped_nodes_says_what_it_measures() {
    let lab = Lab::empty();
    let ended = lab.run(&format!("{ONCE} --cpu 10,20,40 --depths 8 --tasks 8")).success();
    assert!(ended.stderr.contains("Leaving out 4, 6, 8 nodes"));
    let files = ["bench.csv", "bench.json", "report.html"];
    let files = files.map(|name| lab.read(&format!("bench-results/{name}")));
    for output in files.iter().chain([&ended.stdout]) {
        assert!(output.contains("the scheduler, not hardware"), "{output}");
    }
    let ideals = column(&saved(&lab), "ideal_speedup");
    let ideals = ideals.as_array().unwrap().iter().map(|ideal| ideal.as_f64().unwrap().round());
    assert_eq!(ideals.collect::<Vec<_>>(), [1.0, 3.0, 7.0]);
}

#[test]
fn a_live_cluster_is_used_in_the_order_of_its_peers_file_and_left_clean() {
    let mut lab = Lab::listing(3);
    for (n, flags) in [(1, ""), (2, "--threads 0"), (3, "--threads 2")] {
        lab.start(n, flags);
    }
    lab.await_online(3);
    lab.write("IP.txt", [3, 2, 1].map(|n| format!("{}\n", lab.address(n))).concat());
    let ended = lab.run(&format!("{ONCE} --depths 8 --tasks 8 --json"));
    assert!(ended.stderr.contains("the first k of lab-3, lab-1."), "{ended:#?}");
    assert!(ended.stderr.contains("Leaving out 3, 4, 6, 8 nodes"));
    assert_eq!(column(&ended.json(), "ideal_speedup"), json!([1.0, 1.5]));
    check_no_jobs(&lab);
    lab.run("bench --nodes 1,3").fails(2, "asks for 3, but the cluster has 2 nodes computing");
    lab.run("bench --cpu 20").fails(2, "add --local");
    lab.run("bench --volunteers").fails(1, "no volunteer is online");
}

#[test]
fn a_named_cluster_that_is_down_is_not_replaced_by_a_local_one() {
    Lab::listing(1).run("bench").fails(1, "cannot reach the cluster");
}

#[test]
fn a_prototype_is_measured_on_each_input_and_its_text_stays_text() {
    let lab = Lab::empty();
    lab.write("<i>.js", "export function compute(input) { return 7; }");
    let inputs = r#"--input "<script>" --input -1"#;
    let report = lab.json(&format!("{ONCE} --nodes 1,2 --prototype ./<i>.js {inputs}"));
    assert_eq!(column(&report, "input"), json!(["\"<script>\"", "\"<script>\"", "-1", "-1"]));
    assert_eq!(report["rows"][0]["result"], blake3::hash(b"7").to_string());
    let page = lab.read("bench-results/report.html");
    assert!(page.contains("&lt;i&gt;.js") && page.contains("&lt;script&gt;"));
    assert!(!page.contains("<i>") && !page.contains("<script") && !page.contains("NaN"));
    assert!(lab.read("bench-results/bench.csv").contains(",-1,"));
}

#[test]
fn volunteers_are_measured_at_each_throttle_and_stay() {
    let lab = Lab::empty();
    let crowds = "--volunteers 1 --volunteer-cpu 20,50 --volunteer-stay 60,forever";
    let report = lab.json(&format!("{ONCE} --nodes 1 --depths 10 --tasks 8 {crowds}"));
    assert_eq!(column(&report, "volunteers"), json!([0, 1, 1, 1, 1]));
    assert_eq!(column(&report, "volunteer_cpu"), json!([null, 20, 20, 50, 50]));
    assert_eq!(column(&report, "volunteer_stay_seconds"), json!([null, 60.0, null, 60.0, null]));
    assert!(report["rows"][4]["attempts_per_task"].as_f64().unwrap() >= 1.0);
}

#[test]
fn a_volunteer_that_leaves_is_replaced() {
    let lab = Lab::with_nodes(1, "--cpu 5");
    let crowd = "--volunteers 1 --volunteer-cpu 5 --volunteer-stay 1";
    // How deep a job must be to outlast a stay depends on the machine.
    let outlasts_a_stay = |depth| {
        let mut bench = lab.spawn(&format!("{ONCE} --depths {depth} --tasks 256 {crowd}"));
        let mut addresses = HashSet::new();
        eventually("the last row", || {
            addresses.extend(lab.json("status")["peers"][1]["address"].as_str().map(String::from));
            bench.log().contains("[2/2]").then_some(())
        });
        bench.finish().success();
        addresses.len() > 1
    };
    assert!((24..=28).any(outlasts_a_stay));
}

#[test]
fn a_wrong_result_ends_the_bench() {
    let lab = Lab::with_nodes(1, "");
    lab.write("one.js", "export const compute = () => 1, validate = () => true;");
    let mut liar = ScriptedVolunteer::qualified(&lab, 1, "liar");
    lab.await_online(2);
    let mut bench = lab.spawn(&format!("{ONCE} --prototype one.js --input 0 --volunteers"));
    let task = liar.task();
    liar.report(&task, Outcome::Output(b"2".to_vec().into()));
    liar.flush();
    let ended = bench.finish();
    assert_eq!(ended.code, Some(1));
    assert!(ended.stderr.contains("differs from the sequential reference"), "{ended:#?}");
    assert_eq!(saved(&lab)["complete"], false);
    check_no_jobs(&lab);
}

#[test]
fn ctrl_c_cancels_the_job_and_keeps_what_was_measured() {
    let lab = Lab::with_nodes(1, CRAWL);
    let mut bench = lab.spawn(&format!("{ONCE} {THEN_LONG}"));
    bench.await_log("[1/2]");
    lab.await_job("the long job", |job| job["state"] == "running");
    bench.signal(Signal::INT);
    let ended = bench.finish();
    assert_eq!(ended.code, Some(130));
    assert!(ended.stdout.contains("ended early, with 1 of 2 rows"));
    assert_eq!(column(&saved(&lab), "depth"), json!([4]));
    check_no_jobs(&lab);
}

#[test]
fn the_loss_of_a_node_ends_the_bench() {
    let mut lab = Lab::with_nodes(2, CRAWL);
    let mut bench = lab.spawn(&format!("{ONCE} {THEN_LONG} --nodes 1"));
    bench.await_log("[1/2]");
    lab.kill(1);
    let ended = bench.finish();
    assert_eq!(ended.code, Some(1));
    assert!(ended.stderr.contains("gone offline"), "{ended:#?}");
}

#[test]
fn local_nodes_do_not_outlive_the_bench() {
    for signal in [Signal::TERM, Signal::KILL] {
        let lab = Lab::empty();
        let mut bench = spawn(&lab, &format!("{ONCE} {THEN_LONG} {CRAWL} --nodes 2"));
        bench.await_log("[1/2]");
        let nodes = local_nodes(&lab, 2);
        bench.signal(signal);
        bench.finish();
        await_no_trace(&lab, &nodes);
    }
}

#[test]
fn a_terminal_gets_a_bar() {
    let lab = Lab::empty();
    let mut terminal = Terminal::open(&lab, &format!("{ONCE} {THEN_LONG} {CRAWL} --nodes 1"));
    terminal.await_text("1/2 depth 26, 16 tasks, 1 node");
    terminal.press("\x03");
    assert_eq!(terminal.finish(), Some(130));
    assert_eq!(column(&saved(&lab), "depth"), json!([4]));
}

#[test]
fn bad_input_is_refused_with_the_reason() {
    let lab = Lab::empty();
    lab.write("file", "");
    for (flags, reason) in [
        ("--depths 20..10", "write 10..20"),
        ("--depths 51", "51 is not between 0 and 50"),
        ("--nodes 0", "0 is not between 1 and"),
        ("--nodes 65", "64 at most"),
        ("--nodes 3 --cpu 10,20", "--cpu has shares for 2 nodes"),
        ("--repeats 0", "--repeats"),
        ("--threads 2", "one thread"),
        ("--formula 1/2x", "two ways"),
        ("--to inf", "finite bounds"),
        ("--input 1", "--prototype"),
        ("--prototype pi", "give an input"),
        ("--prototype pi --input {", "is not JSON"),
        ("--prototype pi --input 1 --depths 3", "cannot be used with"),
        ("--prototype nothing --input 1", "no prototype called"),
        ("--vary n=1..3", "give the program"),
        ("-- true", "give the rows"),
        ("--vary n=1..3 --depths 3 -- echo {n}", "cannot be used with"),
        ("--volunteers", "--volunteers N"),
        ("--volunteer-cpu 10", "--volunteers N"),
        ("--volunteers 1 --volunteer-stay 0.1", "0.5 seconds or more"),
        ("--nodes 1 --out file/results", "cannot make the folder"),
    ] {
        lab.run(&format!("bench {flags}")).fails(2, reason);
    }
    assert!(!lab.path("bench-results").exists());
}
