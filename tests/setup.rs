//! Keys, peers files, and how a command finds its cluster.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, getsid, kill_process};

use crate::lab::{Lab, Process, Terminal, contributors, eventually};

#[test]
fn init_makes_a_private_key_and_never_replaces_a_file() {
    let lab = Lab::empty();
    assert!(lab.run("init").success().stdout.contains("taskgrove node"));
    assert_eq!(lab.path("cluster.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(lab.run("peers").success().stdout, "127.0.0.1:6788\n");
    let key = lab.read("cluster.key");
    lab.write("IP.txt", "mine");
    lab.run("init").success();
    assert_eq!([lab.read("cluster.key"), lab.read("IP.txt")], [key, "mine".to_owned()]);
}

#[test]
fn a_bad_peers_file_stops_every_command_with_its_line() {
    let lab = Lab::listing(1);
    lab.write("IP.txt", "127.0.0.1\n\n# spare\n127.0.0.300\n");
    for command in ["peers", "node", "node --background", "status", "integrate x --from 0 --to 1"] {
        lab.run(command)
            .fails(2, r#"IP.txt, line 4: "127.0.0.300" is not an address or a host name"#);
    }
}

#[test]
fn the_flag_comes_before_the_variable_and_the_variable_before_the_folder() {
    let lab = Lab::empty();
    lab.write("IP.txt", "127.0.0.1");
    lab.write("variable", "127.0.0.2");
    lab.write("flag", "127.0.0.3");
    let peers = |words, variable| {
        let mut command = lab.command("", words);
        command.env("TASKGROVE_PEERS", variable);
        Process::spawn(command).finish().success().stdout
    };
    assert_eq!(peers("peers", ""), "127.0.0.1:6788\n");
    assert_eq!(peers("peers", "variable"), "127.0.0.2:6788\n");
    assert_eq!(peers("peers --peers flag", "variable"), "127.0.0.3:6788\n");
}

#[test]
fn a_named_cluster_that_is_down_is_an_error_and_no_local_run() {
    let lab = Lab::listing(1);
    lab.run("integrate x --from 0 --to 1")
        .fails(1, "no answer: start a node there, or open UDP port");
    lab.run("integrate x --from 0 --to 1 --local").success();
    Lab::empty()
        .run("integrate x --from 0 --to 1 --data-dir here")
        .fails(1, "no node is running in here");
}

#[test]
fn a_node_waits_for_its_key() {
    let mut lab = Lab::listing(1);
    std::fs::rename(lab.path("cluster.key"), lab.path("on-its-way")).unwrap();
    lab.start(1, "");
    lab.node(1).await_log("Waiting for the cluster key");
    lab.run("status").fails(2, "there is no key at cluster.key");
    // As an editor on Windows would save it.
    lab.write("cluster.key", format!("\u{feff}{}\r\n", lab.read("on-its-way").trim()));
    lab.await_online(1);
}

#[test]
fn with_no_files_a_command_finds_this_users_node() {
    let lab = Lab::empty();
    lab.run("status").fails(1, "no node on this machine");
    let mut node = lab.spawn(&format!("node --name lab-1 --listen {}", lab.address(1)));
    lab.await_online(1);
    assert_eq!(contributors(&lab.json("integrate x --from 0 --to 1")), [1]);
    node.signal(Signal::KILL);
    node.finish();
    assert!(lab.run("integrate x --from 0 --to 1").success().stderr.contains("locally"));
}

#[test]
fn two_nodes_cannot_share_a_port_or_a_folder() {
    let lab = Lab::with_nodes(1, "");
    lab.run(&format!("node --listen {}", lab.address(1))).fails(1, "is a node running already?");
    lab.run(&format!("node --data-dir lab-1 --listen {}", lab.address(2)))
        .fails(1, "another node is using lab-1");
}

#[test]
fn a_node_in_the_background_outlives_the_login() {
    struct Orphan(Pid);
    impl Drop for Orphan {
        fn drop(&mut self) {
            kill_process(self.0, Signal::KILL).ok();
        }
    }

    let lab = Lab::listing(1);
    let mut login = Terminal::open(&lab, &lab.node_words(1, "--background --json"));
    assert_eq!(login.finish(), Some(0));
    let started: serde_json::Value =
        eventually("its JSON", || serde_json::from_str(&login.text()).ok());
    let node = Orphan(Pid::from_raw(started["pid"].as_i64().unwrap() as i32).unwrap());
    drop(login);
    assert_eq!(getsid(Some(node.0)), Ok(node.0));
    lab.await_online(1);
    assert!(lab.read("lab-1/node.log").contains("lab-1 listens"));
}
