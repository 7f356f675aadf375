//! A lab is started, upgraded and stopped from one machine, or finds itself.

use serde_json::Value;

use crate::lab::{
    CRAWL, Ended, HostNetwork, LONG, Lab, contributors, eventually, isolated, online, serve_ssh, sh,
};

fn states(ended: &Ended) -> Vec<String> {
    let report: Value = serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}"));
    let hosts = report["hosts"].as_array().unwrap();
    hosts.iter().map(|host| host["state"].as_str().unwrap().to_owned()).collect()
}

fn deploy(lab: &Lab, words: &str) -> Ended {
    lab.run(&format!("deploy --ssh ./ssh --json {words}"))
}

fn log_in_as_ada(lab: &Lab, hosts: u8) {
    lab.write(
        "IP.txt",
        (1..=hosts).map(|n| format!("ada@{}\n", HostNetwork::ip(n))).collect::<String>(),
    );
}

#[test]
#[ignore = "needs network namespaces and sshd"]
fn a_job_outlives_the_upgrade_of_every_node() {
    isolated(|| {
        let lab = Lab::listing_hosts(3);
        let _servers = serve_ssh(&lab, 3);
        log_in_as_ada(&lab, 3);
        let slowly = format!("--threads 1 -- {CRAWL}");
        assert_eq!(states(&deploy(&lab, &slowly).success()), ["started"; 3]);
        assert_eq!(online(&lab.json("status")), 3);
        let mut command = lab.spawn(&format!("{LONG} --json"));
        lab.await_job("all three at work", |job| contributors(job) == [1, 2, 3]);
        assert_eq!(states(&deploy(&lab, &slowly).success()), ["unchanged"; 3]);

        lab.await_progress();
        assert_eq!(states(&deploy(&lab, "--threads 2").success()), ["upgraded"; 3]);
        lab.check_long(&command.finish().json());
        assert_eq!(lab.await_online(3)["peers"][2]["threads"], 2);

        assert_eq!(states(&deploy(&lab, "--stop --threads 2").success()), ["stopped"; 3]);
        lab.run("status").fails(1, "cannot reach the cluster");
        assert!(!lab.path("home/.taskgrove").exists());
        assert!(lab.path("home/.local/share/taskgrove/lab-2/0.0.0.0-6788/records.redb").exists());
    });
}

#[test]
#[ignore = "needs network namespaces and sshd"]
fn a_bad_host_is_reported_and_holds_no_other_up() {
    isolated(|| {
        let lab = Lab::listing_hosts(3);
        let _servers = serve_ssh(&lab, 2);
        log_in_as_ada(&lab, 3);
        lab.network().drop_at(2, "udp dport 6788");
        let ended = deploy(&lab, "");
        assert_eq!(states(&ended), ["started", "failed", "failed"]);
        assert_eq!(ended.code, Some(1));
        for cause in ["open UDP port 6788", "Connection refused; `ssh ada@10.77.0.3` must work"] {
            assert!(ended.stdout.contains(cause), "{ended:?}");
        }

        // A node that cannot start ends the upgrade.
        let ended = deploy(&lab, "-- --tls-cert missing.pem --tls-key missing.pem");
        assert_eq!(states(&ended), ["failed", "outdated", "failed"]);
        assert!(ended.stdout.contains("missing.pem"), "{ended:?}");
    });
}

#[test]
#[ignore = "needs network namespaces and sshd"]
fn an_alias_of_ssh_is_deployed_to_and_its_data_folder_can_be_moved() {
    isolated(|| {
        let lab = Lab::listing_hosts(1);
        let _servers = serve_ssh(&lab, 1);
        lab.write("config", format!("Host GPU-Box\nHostName {}\nUser ada\n", HostNetwork::ip(1)));
        lab.write("ssh", lab.read("ssh").replace("-F none", "-F config"));
        lab.write("IP.txt", "GPU-Box 4\n");
        assert_eq!(states(&deploy(&lab, "").success()), ["started"]);

        let moved = deploy(&lab, "-- --data-dir local").success();
        assert_eq!(states(&moved), ["upgraded"]);
        assert!(moved.stderr.contains("warning: gpu-box:6788: its earlier jobs and data stay in"));
        assert!(lab.path("home/local/records.redb").exists());
        assert_eq!(states(&deploy(&lab, "--data-dir local").success()), ["unchanged"]);
        assert_eq!(states(&deploy(&lab, "--stop").success()), ["stopped"]);
    });
}

#[test]
fn a_mistake_in_the_flags_reaches_no_host() {
    let lab = Lab::listing(1);
    lab.run("deploy -- --cpu 500").fails(2, "from 1 to 100");
    lab.run("deploy -- --peers=x").fails(2, "decides on --peers");
    lab.run("deploy --ssh 'ssh").fails(2, "quotes");
    assert!(!lab.path(".taskgrove").exists());
}

#[test]
#[ignore = "needs network namespaces"]
fn nodes_with_one_key_find_each_other_only_if_asked_to() {
    isolated(|| {
        let mut lab = Lab::listing_hosts(4);
        lab.run("init --key-file other.key").success();
        std::fs::remove_file(lab.path("IP.txt")).unwrap();
        lab.start(4, "--mdns --key-file other.key");
        lab.start(5, "--key-file cluster.key");
        [4, 5].into_iter().for_each(|n| lab.node(n).await_log("listens on"));
        (1..=3).for_each(|n| lab.start(n, "--mdns"));
        let status = |n| lab.run_on(n, &format!("status --json --data-dir lab-{n}")).try_json();
        let found = eventually("three nodes", || status(1).filter(|status| online(status) == 3));
        assert_eq!(found["absent"], serde_json::json!([]));
        assert_eq!([4, 5].map(|n| online(&eventually("a status", || status(n)))), [1, 1]);
        assert!(!lab.node(4).log().contains("other key"));
    });
}

#[test]
fn shells_and_man_are_told_of_every_command() {
    let lab = Lab::empty();
    lab.write("completions", lab.run("completions bash").success().stdout);
    let script = "source completions; COMP_WORDS=(taskgrove deploy --st); COMP_CWORD=2
                  _taskgrove taskgrove --st deploy; echo $COMPREPLY";
    let mut bash = std::process::Command::new("bash");
    assert_eq!(
        bash.args(["-c", script]).current_dir(lab.path("")).output().unwrap().stdout,
        b"--stop\n"
    );
    lab.run("man-pages man").success();
    assert!(lab.read("man/taskgrove-job-retry.1").contains(".SH OPTIONS"));
}

#[test]
#[ignore = "needs network namespaces"]
fn one_name_may_stand_for_all_machines() {
    isolated(|| {
        let mut lab = Lab::listing_hosts(6);
        lab.write("hosts", (1..=6).map(|n| HostNetwork::ip(n) + " service\n").collect::<String>());
        sh(&format!("mount --bind {} /etc/hosts", lab.path("hosts").display()));
        lab.write("IP.txt", "service");
        (1..=6).for_each(|n| {
            lab.start_through(&(HostNetwork::enter(n) + " env RESOLV_MULTI=on"), n, "")
        });
        assert_eq!(lab.await_online(6)["absent"], serde_json::json!([]));
    });
}
