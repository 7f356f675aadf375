//! `doctor` names each reason for which a cluster does not form.

use std::net::UdpSocket;

use serde_json::Value;
use taskgrove_protocol::handshake::Hello;

use crate::lab::{Ended, HostNetwork, Lab, RawConnection, isolated, sh};

/// The faults, each as its subject and what is said of it.
fn faults(ended: Ended) -> Vec<String> {
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!(ended.code, Some(if report["ok"] == true { 0 } else { 1 }));
    let faults = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    faults.map(|fault| format!("{}: {}", text(&fault["subject"]), text(&fault["detail"]))).collect()
}

#[track_caller]
fn check(ended: Ended, expected: &[String]) {
    let faults = faults(ended);
    let fits = faults.iter().zip(expected).all(|(fault, start)| fault.starts_with(start));
    assert!(fits && faults.len() == expected.len(), "{faults:#?}");
}

fn doctor(lab: &Lab, n: u8) -> String {
    format!("doctor --json --listen {}", lab.address(n))
}

#[test]
fn a_sound_cluster_has_no_fault() {
    let lab = Lab::with_nodes(2, "");
    [1, 3].into_iter().for_each(|n| check(lab.run(&doctor(&lab, n)), &[]));
    std::fs::remove_file(lab.path("IP.txt")).unwrap();
    check(lab.run(&format!("{} --data-dir lab-1", doctor(&lab, 1))), &[]);
}

#[test]
#[ignore = "needs network namespaces"]
fn nodes_that_share_this_machine_are_no_fault() {
    isolated(|| {
        let lab = Lab::with_nodes(2, "");
        check(lab.run(&format!("doctor --json --listen 0.0.0.0:{}", lab.address(1).port())), &[]);
    });
}

#[test]
fn missing_files_and_a_port_in_use_are_named() {
    let lab = Lab::empty();
    let _occupant = UdpSocket::bind(lab.address(1)).unwrap();
    let port = format!("UDP {}: port in use", lab.address(1));
    let files = ["IP.txt: cannot read", "cluster.key: there is no key"].map(String::from);
    check(lab.run(&doctor(&lab, 1)), &[&files[..], &[port]].concat());
}

#[test]
fn another_key_another_version_and_no_node_are_told_apart() {
    let mut lab = Lab::listing(3);
    lab.run("init --key-file other.key").success();
    lab.start(1, "--local --key-file other.key");
    lab.node(1).await_log("listens on");
    let mut command = lab.spawn(&doctor(&lab, 1));
    let mut future = RawConnection::accept(lab.address(2));
    future.send(&Hello { protocol: 999, release: "9.9.9".to_owned(), ..Hello::ours() });
    future.await_hang_up();
    let expected = [
        format!("UDP {}: held by a node with other key", lab.address(1)),
        format!("{}: other key", lab.address(1)),
        format!("{}: other version: it runs 9.9.9", lab.address(2)),
        format!("{}: the machine is on, but no node answers", lab.address(3)),
    ];
    check(command.finish(), &expected);
}

#[test]
#[ignore = "needs network namespaces"]
fn blocked_udp_a_dead_machine_and_no_lan_are_told_apart() {
    isolated(|| {
        let mut lab = Lab::listing_hosts(4);
        lab.network().drop_at(2, "udp dport 6788");
        lab.network().partition(&[1], &[3]);
        lab.network().drop_at(4, "");
        (1..=3).for_each(|n| lab.start(n, ""));
        (1..=3).for_each(|n| lab.node(n).await_log("no answer"));
        let expected =
            [(2, "UDP is blocked"), (3, "it answers here, but"), (4, "no answer at all")];
        let expected = expected.map(|(n, fault)| format!("{}:6788: {fault}", HostNetwork::ip(n)));
        check(lab.run_on(5, "doctor --json"), &expected);

        sh("ip -n host5 link set eth0 down");
        assert!(faults(lab.run_on(5, "doctor --json"))[0].contains("has no LAN address"));
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_port_that_keeps_volunteers_out_is_named() {
    isolated(|| {
        let mut lab = Lab::listing_hosts(4);
        (1..=3).for_each(|n| lab.start(n, ""));
        lab.start(4, "--no-volunteers");
        lab.await_online(4);
        for (n, port) in [(2, "tcp dport 6788"), (3, "udp dport 6789"), (4, "udp dport 6789")] {
            lab.network().drop_at(n, port);
        }
        let expected = [
            "volunteers at lab-2: http://10.77.0.2:6788/: no answer; open TCP port 6788",
            "volunteers at lab-3: UDP port 6789 is blocked",
        ];
        check(lab.run_on(5, "doctor --json"), &expected.map(String::from));
    });
}
