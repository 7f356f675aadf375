//! Hosts in network namespaces, on one bridge that leads nowhere else.

use std::process::Command;

const INSIDE: &str = "TASKGROVE_TEST_ISOLATED";

/// Runs the calling test again in namespaces of its own, and `body` there. It may then mount and
/// wire whatever it likes, without root, and all of it goes away with the test.
pub fn isolated(body: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        sh("mount -t tmpfs none /run && ip link set lo up");
        return body();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let output = Command::new("unshare")
        .args(["--user", "--map-root-user", "--net", "--mount"])
        .arg(std::env::current_exe().unwrap())
        .args([&test, "--exact", "--include-ignored"])
        .env(INSIDE, "1")
        .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin:/sbin")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && text.contains(" 1 passed"),
        "{}",
        text.replace("test result", "inside")
    );
}

#[track_caller]
pub fn sh(script: &str) {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// The hosts' network. The test itself is on the bridge too, and no fault applies to it.
pub struct HostNetwork {
    hosts: u8,
}

impl HostNetwork {
    pub(super) fn new(hosts: u8) -> Self {
        sh("ip link add lan type bridge; ip addr add 10.77.0.254/24 dev lan; ip link set lan up");
        for n in 1..=hosts {
            sh(&format!(
                "ip netns add host{n}
                 ip link add port{n} type veth peer name eth0 netns host{n}
                 ip link set port{n} master lan up
                 ip -n host{n} addr add {}/24 dev eth0
                 ip -n host{n} link set eth0 up
                 ip -n host{n} link set lo up",
                Self::ip(n)
            ));
        }
        Self { hosts }
    }

    pub fn ip(n: u8) -> String {
        format!("10.77.0.{n}")
    }

    /// The words that run a command on host `n`.
    pub fn enter(n: u8) -> String {
        format!("ip netns exec host{n}")
    }

    /// Host `n` drops the incoming packets that match this nftables expression.
    pub fn drop_at(&self, n: u8, matching: &str) {
        sh(&format!(
            "{} nft 'add table ip faults
                     add chain ip faults input {{ type filter hook input priority 0; }}
                     add rule ip faults input {matching} drop'",
            Self::enter(n)
        ));
    }

    pub fn partition(&self, left: &[u8], right: &[u8]) {
        for &a in left {
            for &b in right {
                self.drop_at(a, &format!("ip saddr {}", Self::ip(b)));
                self.drop_at(b, &format!("ip saddr {}", Self::ip(a)));
            }
        }
    }

    pub fn heal(&self) {
        (1..=self.hosts).for_each(|n| sh(&format!("{} nft flush ruleset", Self::enter(n))));
    }
}
