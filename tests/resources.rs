//! A run is given its share of a machine, told of it, and held to it.

use serde_json::json;

use crate::lab::{ALLOW, Lab, column, eventually};

#[test]
fn no_more_rows_run_than_fit_and_each_is_told_its_share() {
    let mut lab = Lab::listing(1);
    let flags = format!("{ALLOW} --threads 8 --memory 10G");
    lab.start_through("env CUDA_VISIBLE_DEVICES=2,5,7 OMP_NUM_THREADS=64", 1, &flags);
    lab.await_qualified(1);
    lab.write_row("echo $OMP_NUM_THREADS/$CUDA_VISIBLE_DEVICES >> shares");
    for (flags, shares) in [
        ("--cores 3", &["3/", "3/"][..]),
        ("--memory 3G", &["1/", "1/", "1/"]),
        ("--gpus 2 --cores 2", &["2/2,5"]),
        ("--gpus 1", &["1/2", "1/5", "1/7"]),
    ] {
        lab.write("shares", "");
        lab.spawn_rows(9, &format!("{flags} --detach")).finish().success();
        eventually("the rows", || {
            (lab.read("shares").lines().count() >= shares.len()).then_some(())
        });
        assert_eq!(lab.json("status")["peers"][0]["running"], shares.len(), "{flags}");
        let mut told: Vec<_> = lab.read("shares").lines().map(String::from).collect();
        told.sort();
        assert_eq!(told, shares);
        lab.run("job cancel").success();
    }
    lab.spawn_rows(1, "--gpus 4").await_log("too small for --cores 1 --gpus 4");
}

#[test]
fn a_node_takes_only_what_its_slurm_job_was_given() {
    let mut lab = Lab::listing(1);
    lab.start_through("env SLURM_JOB_ID=1 SLURM_CPUS_ON_NODE=1 SLURM_MEM_PER_CPU=100", 1, "");
    let machine = &lab.await_qualified(1)["peers"][0]["configuration"];
    assert_eq!(
        json!([machine["cores"], machine["memory_bytes"], machine["gpus"]]),
        json!([1, 100 << 20, 0])
    );
}

#[test]
fn a_row_that_passes_its_memory_fails_saying_so_and_others_report_theirs() {
    let lab = Lab::empty();
    // The memory is a grandchild's, in a session of its own.
    let hungry = "import sys, time; held = b'x' * (int(sys.argv[1]) << 20); time.sleep(int(sys.argv[1]) / 25)";
    lab.write("hungry.sh", format!("setsid -w python3 -c \"{hungry}\" $1; true"));
    let sweep =
        lab.run("sweep --json --memory 200M --vary mb=50,1000 -- sh hungry.sh {mb}").json_with(1);
    assert_eq!(column(&sweep, "exit"), json!([0, 137]));
    let [modest, greedy] = [0, 1].map(|row| &sweep["rows"][row]);
    assert!(greedy["stderr"].as_str().unwrap().contains("--memory allows 200"));
    assert!((50..100).contains(&modest["peak_memory_mb"].as_u64().unwrap()), "{modest}");
    assert!(modest["seconds"].as_f64().unwrap() >= 2.0);
}

#[test]
fn a_program_is_frozen_for_the_time_that_cpu_leaves_to_others() {
    let lab = Lab::with_nodes(1, &format!("{ALLOW} --cpu 20"));
    lab.write_row("echo $$ > pid");
    let mut sweep = lab.spawn_rows(1, "");
    let state = || std::fs::read_to_string(format!("/proc/{}/stat", lab.read("pid").trim())).ok();
    eventually("a frozen row", || state().filter(|state| state.contains(") T ")));
    lab.let_rows_end();
    sweep.finish().success();
}

#[test]
fn a_node_yields_to_other_programs_if_asked_to() {
    let lab = Lab::with_nodes(1, "--when-idle");
    let mut owner = std::process::Command::new("sh");
    owner.args(["-c", "while :; do :; done"]);
    let _owner = crate::lab::Process::spawn(owner);
    lab.await_status("it to yield", |status| status["peers"][0]["paused"] == true);
}

#[test]
fn jobs_show_their_user_and_a_higher_priority_goes_first() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write_row("");
    for (user, flags) in
        [("ann", "n=1..2"), ("bo", "n=3 --priority -1"), ("cy", "n=4 --priority 1")]
    {
        let words = format!("sweep --detach --vary {flags} -- sh row.sh {{n}}");
        crate::lab::Process::spawn(lab.command(&format!("env USER={user}"), &words))
            .finish()
            .success();
        lab.await_starts(1);
    }
    let jobs = lab.json("job list");
    assert_eq!([0, 1, 2].map(|job| jobs["jobs"][job]["user"].clone()), ["ann", "bo", "cy"]);
    lab.await_job("its turn to be awaited", |job| job["waiting"].is_string());
    lab.let_rows_end();
    lab.await_starts(4);
    assert_eq!(lab.read("starts"), "1\n4\n2\n3\n");
}
