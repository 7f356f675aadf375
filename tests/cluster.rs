//! Nodes on one machine: finding each other, choosing a master, and sharing a job.

use rustix::process::Signal;

use crate::lab::{LONG, Lab, contributors, online};

#[test]
fn a_node_learns_of_members_that_its_list_lacks() {
    let mut lab = Lab::with_nodes(2, "");
    lab.run("master lab-1").success();
    lab.write("short.txt", lab.address(2).to_string());
    lab.start(3, "--peers short.txt");
    assert_eq!(lab.await_online(3)["master"], "lab-1");
    lab.kill(2);
    lab.await_qualified(2);
    assert_eq!(contributors(&lab.json(LONG)), [1, 3]);
}

#[test]
fn a_listed_address_that_never_answers_is_shown_with_its_port() {
    let mut lab = Lab::listing(2);
    lab.start(2, "");
    let silent = "no answer: start a node there, or open UDP port 26788";
    let status = lab.await_status("the reason", |status| status["absent"][0]["reason"] == silent);
    assert_eq!(status["absent"][0]["address"], lab.address(1).to_string());
    lab.start(1, "");
    lab.await_status("the latecomer", |status| {
        online(status) == 2 && status["absent"][0].is_null()
    });
}

#[test]
fn master_hands_over_in_a_later_term() {
    let mut lab = Lab::with_nodes(2, "");
    let before = lab.json("master lab-1");
    let after = lab.json("master lab-2");
    assert_eq!(after["master"], "lab-2");
    assert!(after["term"].as_u64() > before["term"].as_u64());
    lab.run("master lab-9").fails(2, "no online node is called \"lab-9\"");
    lab.start(3, "--master");
    lab.await_status("lab-3 to lead all", |status| {
        status["master"] == "lab-3" && online(status) == 3
    });
}

#[test]
fn stop_ends_every_node() {
    let mut lab = Lab::with_nodes(4, "");
    assert_eq!(lab.run("stop").success().stdout, "Stopped 4 nodes\n");
    (1..=4).for_each(|n| drop(lab.await_exit(n).success()));
}

#[test]
fn ctrl_c_cancels_the_job_everywhere_and_spares_the_nodes() {
    let lab = Lab::with_nodes(2, "--cpu 10");
    lab.await_qualified(2);
    let mut command = lab.spawn("integrate x --from 0 --to 1 --depth 50 --tasks 2");
    lab.await_job("the job", |job| job["state"] == "running");
    command.signal(Signal::INT);
    command.finish().fails(130, "Cancelled job");
    assert_eq!(lab.json("job show")["state"], "cancelled");
    // Each node has one thread, which a task of the first job would keep for days.
    assert_eq!(contributors(&lab.json("integrate sin(x) --from 0 --to 1 --depth 26")), [1, 2]);
}

#[test]
fn a_job_that_fails_on_a_cluster_fails_its_command() {
    let lab = Lab::with_nodes(2, "");
    lab.run("integrate sqrt(x) --from -1 --to 1").fails(1, "not a number at x = -");
    lab.run("job wait").fails(1, "not a number at x = -");
}

#[test]
fn a_name_never_becomes_a_spreadsheet_formula() {
    let lab = Lab::listing(1);
    let _node = lab.spawn(&format!("node --name =1+1 --listen {}", lab.address(1)));
    lab.await_online(1);
    lab.run("integrate x --from 0 --to 1 --tasks 1 --output tasks.csv").success();
    assert_eq!(lab.read("tasks.csv"), "task,from,to,result,peer\n0,0,1,0.5,'=1+1\n");
    lab.run("node --name \x1b[2J").fails(2, "on one line");
}

#[test]
fn a_node_with_a_copied_data_folder_becomes_another() {
    let mut lab = Lab::listing(2);
    lab.start(1, "");
    lab.await_online(1);
    lab.kill(1);
    std::fs::create_dir(lab.path("lab-2")).unwrap();
    std::fs::copy(lab.path("lab-1/records.redb"), lab.path("lab-2/records.redb")).unwrap();
    (1..=2).for_each(|n| lab.start(n, "--cpu 20"));
    lab.await_qualified(2);
    assert_eq!(contributors(&lab.json(LONG)), [1, 2]);
}
