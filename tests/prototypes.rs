//! Users' own code, and the built-in prototypes, from `prototype new` to a result.

use std::process::Command;

use serde_json::json;

use crate::lab::{Lab, Process, contributors};

/// There are 9592 primes below 100,000.
const PRIMES: &str = r#"--input {"from":0,"to":100000}"#;

/// Adds 1 to `n` in steps, saving after each, and logs where it began.
const STEPPER: &str = "
export function compute(n) {
  let { step, sum } = taskgrove.loadCheckpoint() ?? { step: 0, sum: 0 };
  console.log('began at', step);
  while (step < n) {
    for (let busy = 0; busy < 20000; busy++);
    sum += ++step;
    taskgrove.saveCheckpoint({ step, sum });
    taskgrove.progress(step / n);
  }
  return sum;
}";

#[test]
fn a_javascript_job_on_three_nodes_outlives_its_master() {
    let mut lab = Lab::with_nodes(3, "--cpu 2");
    lab.run("prototype new primes").success();
    // There are 25,997 primes below 300,000.
    let mut command = lab.spawn(r#"run primes.js --input {"from":0,"to":300000} --json"#);
    lab.await_job("all three at work", |job| contributors(job) == [1, 2, 3]);
    lab.kill(lab.master());
    assert_eq!(lab.await_job("a new master", |_| true)["state"], "running");
    lab.start(4, "");
    let result = command.finish().json();
    assert_eq!([&result["result"], &result["tasks"]], [25_997, 32]);
    assert_eq!(result["hash"], blake3::hash(b"25997").to_hex().as_str());
    assert!(
        lab.run("job log")
            .success()
            .stdout
            .contains("[compute /0/0/0/0/0] 1159 primes from 0 to 9375")
    );
}

#[test]
#[ignore = "needs clang"]
fn the_c_starter_builds_and_counts() {
    let lab = Lab::empty();
    lab.run("prototype new primes --lang c").success();
    let mut make = Command::new("make");
    make.arg("CC=clang-14").current_dir(lab.path("primes"));
    Process::spawn(make).finish().success();
    assert_eq!(lab.json(&format!("run primes/prototype.wasm {PRIMES}"))["result"], 9592);
}

#[test]
#[ignore = "needs the Wasm toolchain"]
fn the_rust_starter_builds_and_counts() {
    let lab = Lab::empty();
    lab.run("prototype new primes --lang rust").success();
    let toolchain = std::path::PathBuf::from(std::env::var("TASKGROVE_WASM_TOOLCHAIN").unwrap());
    let mut cargo = Command::new(toolchain.join("cargo"));
    cargo.args(["build", "--release", "--target=wasm32-unknown-unknown", "--target-dir=target"]);
    cargo.env("RUSTC", toolchain.join("rustc")).current_dir(lab.path("primes"));
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let module = "primes/target/wasm32-unknown-unknown/release/prototype.wasm";
    assert_eq!(lab.json(&format!("run {module} {PRIMES}"))["result"], 9592);
}

/// By Bareiss's elimination, in which every division is exact.
fn determinant(mut rows: Vec<Vec<i128>>) -> i128 {
    let size = rows.len();
    let (mut sign, mut divisor) = (1, 1);
    for k in 0..size {
        let pivot = (k..size).find(|&row| rows[row][k] != 0).unwrap();
        sign *= if pivot == k { 1 } else { -1 };
        rows.swap(k, pivot);
        let top = rows[k].clone();
        for row in &mut rows[k + 1..] {
            *row = (0..size)
                .map(|column| (row[column] * top[k] - row[k] * top[column]) / divisor)
                .collect();
        }
        divisor = top[k];
    }
    sign * divisor
}

#[test]
fn a_determinant_equals_that_of_exact_elimination() {
    let entry = |row: i128, column: i128| {
        (row * row * 7 + column * column * column * 3 + row * column * 5) % 17 % 7 - 3
    };
    let rows: Vec<Vec<_>> =
        (0..13).map(|row| (0..13).map(|column| entry(row, column)).collect()).collect();
    let lab = Lab::with_nodes(2, "");
    // With a byte order mark and many lines, as an editor might save it.
    lab.write(
        "matrix.json",
        format!("\u{feff}{rows:#?}").replace(",\n    ]", "]").replace(",\n]", "]\r\n"),
    );
    let result = lab.json("run determinant --input-file matrix.json");
    assert_eq!(result["result"].as_f64(), Some(determinant(rows) as f64));
    assert_eq!(result["tasks"], 156);
}

#[test]
fn pi_is_within_five_standard_errors() {
    let result = &Lab::empty().json(r#"run pi --input {"samples":100000000,"seed":1}"#)["result"];
    assert!((result["estimate"].as_f64().unwrap() - std::f64::consts::PI).abs() < 5.0 * 1.65e-4);
}

#[test]
fn merge_can_split_again() {
    let lab = Lab::empty();
    lab.write("search.js", include_str!("../prototypes/examples/search.js"));
    let found = &lab.json(r#"run search.js --input {"from":2.7,"to":7.5}"#)["result"];
    // The root of cos(x) + 10/3 cos(10x/3).
    assert!((found["x"].as_f64().unwrap() - 5.145_735_29).abs() < 1e-6);
    assert!(found["rounds"].as_u64() > Some(1));
}

#[test]
fn an_interrupted_task_resumes_on_another_node() {
    let mut lab = Lab::listing(3);
    lab.start(1, "--threads 0 --master");
    lab.start(2, "--cpu 10 --threads 1");
    lab.await_status("lab-1 to lead both", |s| {
        s["master"] == "lab-1" && s["peers"][1]["online"] == true
    });
    lab.write("stepper.js", STEPPER);
    let mut command = lab.spawn("run stepper.js --input 4000");
    lab.await_job("a checkpoint", |job| job["progress"].as_f64() > Some(0.0));
    lab.kill(2);
    lab.start(3, "");
    let ended = command.finish().success();
    assert_eq!(ended.stdout, "8002000\n");
    assert!(ended.stderr.contains("began at") && !ended.stderr.contains("began at 0"), "{ended:?}");
}

#[test]
fn blobs_and_large_values_move_between_nodes() {
    let mut lab = Lab::listing(3);
    lab.start(1, "--threads 0 --master");
    (2..=3).for_each(|n| lab.start(n, ""));
    lab.await_online(3);
    lab.write("input.json", json!("ab".repeat(50_000)).to_string());
    lab.write(
        "blobs.js",
        "export const divide = text => ['x', 'y'].map(end => taskgrove.leaf([taskgrove.writeBlob(text), end]));
         export const compute = ([blob, end]) => [taskgrove.writeBlob(end), taskgrove.readText(blob)];
         export const merge = parts => parts.map(([blob, text]) => text + taskgrove.readText(blob)).join('');",
    );
    assert_eq!(
        lab.run("run blobs.js --input-file input.json --output result.json").success().stdout,
        ""
    );
    assert!(lab.read("result.json") == format!("\"{0}x{0}y\"\n", "ab".repeat(50_000)));
}

#[test]
fn a_cluster_keeps_prototypes_by_name_and_version() {
    let mut lab = Lab::with_nodes(2, "");
    lab.write("scale.js", "export const compute = n => 2 * n;");
    let first = lab.json("prototype add scale.js");
    lab.write("scale.js", "export const compute = n => 3 * n;");
    lab.run("prototype add scale.js").success();
    lab.run("prototype add scale.js --name pi").fails(2, "built in");
    lab.kill(lab.master());

    let listed = lab.json("prototype list");
    let versions = listed["prototypes"].as_array().unwrap().iter().filter(|p| p["name"] == "scale");
    assert_eq!(
        versions.map(|version| &version["version"]).collect::<Vec<_>>(),
        ["latest", "older"]
    );
    assert_eq!(lab.json("run scale --input 7")["result"], 21);
    assert_eq!(
        lab.json(&format!("run scale@{} --input 7", &first["hash"].as_str().unwrap()[..8]))["result"],
        14
    );
    lab.run("run scales --input 7").fails(2, "no prototype called \"scales\"");
}

#[test]
fn test_shows_the_tree_and_finds_a_checkpoint_that_changes_the_result() {
    let lab = Lab::empty();
    lab.run("prototype new primes").success();
    lab.run("prototype new primes").fails(2, "cannot make primes.js");
    let report = lab.run(&format!("prototype test primes.js {PRIMES}")).success().stdout;
    assert!(report.contains("\n  /1 divide {\"from\":50000,\"to\":100000} → 2 parts"), "{report}");
    assert!(report.ends_with("Both runs of every call agree.\nResult: 9592\n"));

    lab.write("stepper.js", STEPPER);
    assert_eq!(lab.json("prototype test stepper.js --input 3")["result"], 6);
    lab.write("stepper.js", STEPPER.replace("{ step, sum });", "{ step, sum: 0 });"));
    lab.run("prototype test stepper.js --input 3").fails(1, "first: 6\n    resumed: 5");
}

#[test]
fn random_numbers_depend_on_the_input_and_the_path_alone() {
    let lab = Lab::empty();
    lab.write(
        "random.js",
        "export const divide = inputs => inputs.map(taskgrove.leaf);
         export const compute = () => [Math.random(), Date.now()];",
    );
    let [first, second] = ["[1,2,1]", "[1,3,1]"]
        .map(|input| lab.json(&format!("run random.js --input {input}"))["result"].clone());
    assert_eq!([&first[0], &first[2]], [&second[0], &second[2]]);
    assert_ne!(first[0], first[2]);
    assert_ne!(first[1], second[1]);
}

#[test]
fn bad_files_and_inputs_are_refused_before_any_work() {
    let lab = Lab::empty();
    lab.write("script.py", "");
    lab.write("latin.js", b"// caf\xe9");
    lab.run("run pi --input {samples:1}").fails(2, "--input is not JSON");
    lab.write("mine.js", "export const compute = n => n;");
    lab.run("run mine.js --input 1 --output ./mine.js").fails(2, "--output would replace");
    lab.run("run mine.js --input 1 --trace mine.js").fails(2, "--trace would replace");
    lab.run("run pi").fails(2, "--input JSON");
    lab.run("run absent.js --input 1").fails(2, "cannot read absent.js");
    lab.run("run script.py --input 1").fails(2, "neither .js nor .wasm");
    lab.run("run latin.js --input 1").fails(2, "not UTF-8");
}

#[test]
fn a_blob_in_a_result_can_be_fetched() {
    let lab = Lab::with_nodes(1, "");
    lab.write("blob.js", "export const compute = text => taskgrove.writeBlob(text);");
    let name = lab.json(r#"run blob.js --input "ripe""#)["result"].clone();
    assert_eq!(lab.run(&format!("job blob {}", name.as_str().unwrap())).success().stdout, "ripe");
}
