//! Scenarios are generated, edited, borrowed or recorded, and then run and compared.

use std::path::Path;

use serde_json::{Value, json};

use crate::lab::Lab;

const EXAMPLE: &str = include_str!("../simulator/scenarios/lab.yaml");
const SMALL: &str = "--segments 2 --workers 2..3 --datasets 2 --runs 4";

#[test]
fn a_seed_gives_the_same_bytes() {
    let lab = Lab::empty();
    let [first, again, other] = [7, 7, 8].map(|seed| {
        lab.run(&format!("sim generate --seed {seed} {SMALL} -o s.yaml")).success();
        let totals = lab.json("sim run s.yaml --policy random --seed 3");
        (lab.read("s.yaml"), lab.read("events.jsonl"), totals)
    });
    assert!(first == again && first.0 != other.0);
    let lines = first.1.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let computed = lines.filter(|line| line["event"] == "calculated");
    let seconds: f64 = computed.map(|line| line["seconds"].as_f64().unwrap()).sum();
    assert_eq!(first.2["calculating_ticks"], (seconds / 60.0).ceil() as u64);
}

#[test]
fn a_comparison_has_every_policy_and_keeps_names_as_text() {
    let lab = Lab::empty();
    let marked =
        EXAMPLE.replace("two rooms", "<b>").replace("rented", "<i>").replace("1000,", "50,");
    lab.write("s.yaml", format!("\u{feff}{}", marked.replace('\n', "\r\n")));
    let policies = lab.json("sim compare s.yaml --seeds 2")["policies"].clone();
    let names: Value =
        policies.as_array().unwrap().iter().map(|one| one["policy"].clone()).collect();
    assert_eq!(
        names,
        json!(["balanced", "round-robin", "random", "fastest", "cheapest", "balanced"])
    );
    assert_eq!(policies[3]["seeds"][1], lab.json("sim run s.yaml --policy fastest --seed 2"));
    let page = lab.read("compare.html");
    assert!(page.contains("<h1>&lt;b&gt;</h1>") && page.contains("<title>&lt;i&gt;</title><rect"));
    assert_eq!(page.matches("<circle").count(), 12);
}

#[test]
fn a_mistake_in_a_scenario_is_named() {
    let lab = Lab::empty();
    for (right, wrong, complaint) in [
        ("mflops: 4000", "mflop: 4000", "unknown field `mflop`"),
        ("mflops: 4000", "mflops: 0", "segment 1: worker 1: mflops is 0"),
        ("name: new", "name: old", r#"two workers are called "old""#),
        ("run: search", "run: find", r#"request 3: there is no prototype "find""#),
        ("tasks: 1000,", "tasks: 4000000000,", "and the limit is 100000000"),
        ("count: 10,", "count: 100001,", "100001 volunteers, and the limit is 100000"),
        ("chunks: 64", "chunks: 100001", "100001 chunks of data, and the limit is 100000"),
        ("upload: images", "dataset: images", "give either upload or run"),
    ] {
        lab.write("s.yaml", EXAMPLE.replace(right, wrong));
        lab.run("sim run s.yaml").fails(2, complaint);
    }
    lab.write("s.yaml", EXAMPLE);
    lab.run("sim run s.yaml").success();
    lab.run("sim run s.yaml --log s.yaml").fails(2, "is the scenario");
    lab.run("sim generate --mflops 0").fails(2, "mflops is 0");
}

#[test]
fn a_scenario_in_the_format_of_evergrid_is_run() {
    let lab = Lab::empty();
    let network = "
segments:
  - name: room
    inner_bandwith: [100, 100]
    outer_bandwith: [50, 50]
    nodes:
      - agents:
          - { type: core }
          - { type: worker, name: one, worker_disk: 10, worker_mflops: 1024, price_per_tick: 1 }";
    let workload = "
data: data.yaml
requests:
  1:
    - { type: upload_dataset, dataset: images }
    - { type: run_experiment, dataset: images, calculator: classify }";
    let data = "
datasets: [{ name: images, size: 1 }]
calculators: [{ name: classify, mflops_per_mb: 630 }]";
    lab.write("s.yaml", "network: network.yaml\nworkload: workload.yaml");
    lab.write("networks/network.yaml", network);
    lab.write("workloads/workload.yaml", workload);
    lab.write("workloads/data/data.yaml", data);
    // 1024 MB at 630 MFLOP each take the worker 630 s, which is ten and a half ticks.
    let totals = lab.json("sim run s.yaml");
    assert_eq!([&totals["done"], &totals["calculating_ticks"]], [1, 11]);
}

#[test]
#[ignore = "needs the sample of evergrid-go beside the checkout, and passes without it"]
fn the_sample_of_evergrid_loads_as_it_is() {
    let sample =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/cases/evergrid-small/small.yaml");
    if !sample.exists() {
        return;
    }
    // Its runs are 2 GB at 6888, 8 GB at 13382 and 2 GB at 8595 MFLOP per MB. The fastest worker then
    // has three uploads and two runs queued, and so the last goes to the second fastest.
    let totals = Lab::empty().json(&format!("sim run {} --policy fastest", sample.display()));
    let ticks =
        ((2.0 * 6888.0 + 8.0 * 13382.0) / 16857.0 + 2.0 * 8595.0 / 16357.0) * 1024.0 / 60.0_f64;
    assert_eq!(
        (&totals["done"], &totals["calculating_ticks"]),
        (&json!(3), &json!(ticks.ceil() as u64))
    );
}

#[test]
fn a_live_cluster_is_recorded() {
    let lab = Lab::with_nodes(2, "--price 3");
    lab.await_qualified(2);
    lab.json("integrate x --from 0 --to 1 --depth 20 --tasks 32");
    let scenario = lab.json("sim record -o s.yaml");
    let workers = &scenario["segments"][0]["workers"];
    assert_eq!((&workers[1]["name"], &workers[1]["price"]), (&json!("lab-2"), &json!(3.0)));
    assert_eq!(scenario["requests"][0]["tasks"], 32);
    assert_eq!(lab.json("sim run s.yaml --policy round-robin")["done"], 1);
}

#[test]
fn with_a_deadline_the_default_policy_is_the_cheapest_on_the_example() {
    let lab = Lab::empty();
    lab.write("lab.yaml", EXAMPLE);
    let money = |policy| {
        lab.json(&format!("sim run lab.yaml --policy {policy}"))["money"].as_f64().unwrap()
    };
    let others = ["round-robin", "random", "fastest", "cheapest"].map(money);
    assert!(others.iter().all(|&other| money("balanced") < other), "{others:?}");
}
