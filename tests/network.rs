//! Nodes on hosts of their own, with faults between them.

use std::net::UdpSocket;

use crate::lab::{
    CRAWL, HostNetwork, LONG, Lab, contributors, eventually, isolated, number, online, sh,
};

#[test]
#[ignore = "needs network namespaces"]
fn hosts_share_an_integral_and_outlive_a_worker() {
    isolated(|| {
        let mut lab = Lab::on_hosts(3, CRAWL);
        lab.run_on(1, "master lab-1").success();
        let mut command = lab.spawn(&format!("{LONG} --json --output tasks.txt"));
        lab.await_job("all three at work", |job| contributors(job) == [1, 2, 3]);
        lab.kill(3);
        lab.await_progress();
        lab.start(4, "");
        lab.check_long(&command.finish().json());
        assert_eq!(lab.read("tasks.txt").lines().count(), 2 + 4096);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_node_that_finds_itself_under_any_name_counts_once() {
    isolated(|| {
        let mut lab = Lab::on_hosts(2, "");
        // Container tools give every host the same bridge address.
        for n in 1..=2 {
            lab.kill(n);
            sh(&format!(
                "ip -n host{n} link add containers type bridge
                 ip -n host{n} addr add 10.78.0.1/24 dev containers
                 ip -n host{n} link set containers up"
            ));
        }
        lab.write("aliases.txt", "localhost 127.0.0.1 10.78.0.1 10.77.0.1 ada@10.77.0.2 10.77.0.2");
        (1..=2).for_each(|n| lab.start(n, "--peers aliases.txt --cpu 20"));
        let status =
            lab.await_status("nobody absent", |s| online(s) == 2 && s["absent"][0].is_null());
        let addresses = status["peers"].as_array().unwrap().iter().map(|peer| &peer["address"]);
        assert_eq!(addresses.collect::<Vec<_>>(), ["10.77.0.1:6788", "10.77.0.2:6788"]);
        lab.await_qualified(2);
        assert_eq!(contributors(&lab.json(LONG)), [1, 2]);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn busy_cores_and_a_silent_name_server_cost_no_heartbeat() {
    isolated(|| {
        let _silent = UdpSocket::bind("127.0.0.1:53").unwrap();
        let mut lab = Lab::listing(3);
        lab.write("resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n");
        sh(&format!("mount --bind {} /etc/resolv.conf", lab.path("resolv.conf").display()));
        lab.write("IP.txt", format!("never.test\n{}", lab.read("IP.txt")));
        (1..=3).for_each(|n| lab.start(n, "--threads 8"));
        let before = lab.await_online(3);
        let logs = [1, 2, 3].map(|n| lab.node(n).log().len());
        lab.run("integrate sin(x) --from 0 --to 1 --depth 50 --tasks 99 --detach").success();
        lab.await_job("several timeouts' worth of work", |job| job["seconds"].as_f64() > Some(5.0));
        let after = lab.json("status");
        assert_eq!((online(&after), &after["term"]), (3, &before["term"]));
        assert_eq!(after["absent"][0]["reason"], "the name does not resolve");
        for (n, start) in (1..).zip(logs) {
            let log = lab.node(n).log();
            assert!(!log[start..].contains(" left") && !log[start..].contains("lost"), "{log}");
        }
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn both_sides_of_a_partition_carry_on_and_then_merge() {
    isolated(|| {
        let mut lab = Lab::on_hosts(4, CRAWL);
        lab.run("master lab-1").success();
        let mut command = lab.spawn(&format!("{LONG} --json"));
        lab.await_progress();
        lab.network().partition(&[1, 2], &[3, 4]);
        let sides = [[1, 2], [3, 4]].map(|side| {
            let on_side = |words: &str| lab.run_on(side[0], &format!("{words} --json"));
            eventually("a master on this side", || {
                let status = on_side("status").try_json()?;
                (online(&status) == 2 && side.contains(&number(&status["master"]))).then_some(())
            });
            on_side("integrate x --from 0 --to 2 --depth 4").json()
        });
        lab.network().heal();
        lab.await_online(4);
        for job in sides {
            let show = format!("job show {} --json", job["job"].as_str().unwrap());
            assert_eq!(eventually("both sides' jobs", || lab.run(&show).try_json())["value"], 2.0);
        }
        lab.start(5, "");
        lab.check_long(&command.finish().json());
        assert_eq!(lab.json("job list")["jobs"].as_array().unwrap().len(), 3);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_one_way_link_unseats_nobody() {
    isolated(|| {
        let lab = Lab::on_hosts(3, CRAWL);
        let before = lab.json("master lab-1");
        lab.await_online(3);
        lab.network().drop_at(3, &format!("ip saddr {}", HostNetwork::ip(1)));
        lab.node(3).await_log("10.77.0.1:6788: no answer");
        lab.network().heal();
        let after = lab.await_online(3);
        assert_eq!((&after["master"], &after["term"]), (&before["master"], &before["term"]));
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_job_survives_packet_loss_and_its_master() {
    isolated(|| {
        let mut lab = Lab::on_hosts(3, CRAWL);
        (1..=4).for_each(|n| lab.network().drop_at(n, "numgen random mod 100 < 5"));
        eventually("a submission", || lab.run(&format!("{LONG} --detach --json")).try_json());
        lab.await_progress();
        lab.kill(lab.master());
        lab.await_progress();
        lab.start(4, "");
        lab.check_long(&eventually("the result", || lab.run("job wait --json").try_json()));
    });
}
