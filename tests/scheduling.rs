//! Policies, prices and sizes, on real nodes.

use serde_json::{Value, json};

use crate::lab::{CRAWL, LONG, Lab};

const SHORT: &str = "integrate sin(x) --from 0 --to 1 --depth 20 --tasks 64";

fn tasks(job: &Value) -> Value {
    job["peers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|peer| (peer["name"].as_str().unwrap(), peer["tasks"].clone()))
        .collect()
}

/// `pause` returns once the node has been told, which is before the master hears that it has.
fn await_pause(lab: &Lab, n: usize) {
    lab.await_status("the pause", |status| status["peers"][n - 1]["threads"] == 0);
}

#[test]
fn every_policy_gives_the_same_bits_and_a_lax_deadline_costs_nothing() {
    let mut lab = Lab::with_nodes(2, "");
    lab.kill(2);
    lab.start(2, "--price 600");
    lab.await_status("the price", |status| {
        let mut peers = status["peers"].as_array().unwrap().iter();
        status["peers"][1]["price"] == 600.0 && peers.all(|peer| peer["excluded"].is_null())
    });
    let thrifty = lab.json(&format!("{SHORT} --deadline 10h"));
    assert_eq!(tasks(&thrifty), json!({"lab-1": 64}));
    assert_eq!(lab.json("job show")["cost"], 0.0);
    for flags in ["random", "fastest --batch 4", "cheapest --order oldest", "round-robin"] {
        assert_eq!(lab.json(&format!("{SHORT} --policy {flags}"))["bits"], thrifty["bits"]);
    }
    let cost = lab.json("job show")["cost"].as_f64().unwrap();
    assert!(cost > 0.0 && lab.json("status")["peers"][1]["earned"].as_f64() >= Some(cost));
    assert!(lab.run("status").success().stdout.contains("600.00/min"));
    lab.run(&format!("{SHORT} --policy best")).fails(2, "round-robin");
    lab.run(&format!("{SHORT} --deadline 17:00")).fails(2, "a time from now");
}

#[test]
fn a_job_stops_at_its_budget_and_goes_on_with_more() {
    let mut lab = Lab::with_nodes(1, &format!("{CRAWL} --price 60"));
    lab.run(&format!("{LONG} --budget 1")).fails(1, "has spent its budget of 1.00");
    assert_eq!(lab.json("job show")["over_budget"], true);
    lab.await_saved();
    lab.kill(1);
    lab.start(1, "--price 60");
    lab.await_online(1);
    lab.check_long(&lab.json("job retry --budget 1000"));
}

#[test]
fn an_owner_pauses_resizes_and_resumes_a_node() {
    let lab = Lab::with_nodes(2, "");
    assert_eq!(lab.json("pause lab-1")["paused"], true);
    await_pause(&lab, 1);
    assert_eq!(tasks(&lab.json(SHORT)), json!({"lab-2": 64}));
    assert_eq!(lab.json("pause --data-dir lab-2")["name"], "lab-2");
    await_pause(&lab, 2);
    let job = lab.run(&format!("{SHORT} --detach")).success().stdout;
    lab.await_job("the job to wait", |job| job["waiting"].is_string());
    assert_eq!(lab.json("resize 3 lab-1")["threads"], 3);
    assert_eq!(tasks(&lab.json(&format!("job wait {job}"))), json!({"lab-1": 64}));
    assert_eq!(lab.json("resume lab-2")["threads"], 1);
    lab.run("pause").fails(2, "give a node's name");
}

#[test]
fn a_sweep_says_that_its_only_node_is_paused() {
    let mut lab = Lab::listing(2);
    lab.start(1, "--allow-programs");
    lab.start(2, "");
    lab.await_online(2);
    lab.run("pause lab-1").success();
    await_pause(&lab, 1);
    lab.run("sweep --vary n=1 --detach -- echo {n}").success();
    let reason = "1 more is started without --allow-programs; 1 more is paused";
    lab.await_job("a reason", |job| {
        job["waiting"].as_str().is_some_and(|why| why.contains(reason))
    });
}
