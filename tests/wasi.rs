//! A WASI program behaves as its native build does, in the sandbox, and with the same bytes on every peer.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::lab::{Lab, column, documented_build, volunteers};

fn with_probe(lab: Lab) -> Lab {
    lab.build_probe();
    lab
}

fn printed(sweep: &Value) -> Vec<String> {
    serde_json::from_value(column(sweep, "stdout")).unwrap()
}

#[test]
#[ignore = "needs clang and gcc"]
fn it_prints_and_leaves_what_its_native_build_does() {
    let lab = with_probe(Lab::with_nodes(1, ""));
    lab.write("in/seed", "some text\n");
    let sweep = lab
        .run("sweep --json --vary n=0,70000 --data in --into r -- ./probe.wasm files {n}")
        .json();
    lab.shell("gcc -O2 -o probe probe.c -lm").success();
    for ((row, n), ours) in [(1, 0), (2, 70000)].into_iter().zip(printed(&sweep)) {
        let native = lab.shell(&format!("mkdir {n}; cp -r in {n}; cd {n}; ../probe files {n}"));
        assert_eq!(ours, native.success().stdout);
        lab.shell(&format!("diff -r -x stdout -x stderr -x '.*' {n} r/{row}")).success();
    }
}

#[test]
#[ignore = "needs clang"]
fn exec_gives_it_arguments_variables_and_input_and_ends_as_it_does() {
    for lab in [Lab::with_nodes(1, ""), Lab::empty()].map(with_probe) {
        let ended =
            lab.shell("seq 2 | taskgrove exec --env SIZE=5 -- ./probe.wasm echo 7 'é b' ''");
        assert_eq!(
            (ended.code, &*ended.stdout, &*ended.stderr),
            (Some(7), "1\n2\n[7][é b][]", "SIZE is 5\n")
        );
        lab.run("exec -- probe.wasm write made hello").success();
        assert_eq!(lab.read("made"), "hello\n");
    }
}

#[test]
#[ignore = "needs clang"]
fn time_and_random_bytes_differ_by_row_and_not_by_peer() {
    let lab = with_probe(Lab::with_nodes(1, "--threads 0"));
    let _volunteer = lab.join(1, 11, "");
    let sweep = "sweep --json --vary n=1..20 --check 100 -- ./probe.wasm draw";
    let theirs = lab.run(sweep).json();
    assert_eq!(volunteers(&lab.json("job show")), [11]);
    assert_eq!(printed(&theirs), printed(&with_probe(Lab::empty()).run(sweep).json()));
    let distinct = |field| {
        let lines = printed(&theirs).into_iter();
        lines
            .map(|line| line.split_whitespace().nth(field).unwrap().to_owned())
            .collect::<BTreeSet<_>>()
    };
    assert_eq!([0, 1, 2].map(|field| distinct(field).len()), [20; 3]);
    assert_eq!(distinct(3), ["3600".to_owned()].into());
}

#[test]
#[ignore = "needs clang"]
fn it_reaches_nothing_outside_its_folder() {
    let lab = with_probe(Lab::with_nodes(1, ""));
    lab.write("secret", "hunter2");
    let here = lab.path("").display().to_string();
    lab.write(
        "paths.csv",
        format!("path\n../secret\n../../secret\n./../../../secret\n{here}secret\n/etc/passwd\n"),
    );
    for words in ["read {path}", "write {path} spoilt"] {
        let sweep =
            lab.run(&format!("sweep --json --each paths.csv -- ./probe.wasm {words}")).json_with(1);
        assert_eq!(
            (column(&sweep, "exit"), printed(&sweep).concat()),
            (json!([1, 1, 1, 1, 1]), String::new())
        );
    }
    assert_eq!(lab.read("secret"), "hunter2");
}

#[test]
#[ignore = "needs clang"]
fn a_row_that_runs_wild_is_stopped_and_fails_alone() {
    let lab = with_probe(Lab::with_nodes(1, ""));
    for (what, flags, exit, reason) in [
        ("fill", "", 125, "its files and output passed 256 MiB"),
        ("spin", "--timeout 1", 124, "timed out"),
        ("grow", "--memory 32M", 137, "raise --memory"),
        ("crash", "", 134, "it crashed"),
        ("recurse", "", 134, "it crashed"),
    ] {
        let words =
            format!("sweep --json --vary what={what},nothing {flags} -- ./probe.wasm {{what}}");
        let sweep = lab.run(&words).json_with(1);
        assert_eq!(column(&sweep, "exit"), json!([exit, 0]), "{sweep}");
        assert!(sweep["rows"][0]["stderr"].as_str().unwrap().contains(reason), "{sweep}");
    }
}

#[test]
#[ignore = "needs clang"]
fn what_the_sandbox_lacks_is_refused_by_name_before_anything_is_sent() {
    let lab = Lab::with_nodes(1, "");
    let importing = |module: &str, name: &str| {
        let import =
            format!(r#"__attribute__((import_module("{module}"), import_name("{name}")))"#);
        lab.write("model.c", format!("{import} int f(int); int main() {{ return f(0); }}"));
        lab.shell(&documented_build("clang")).success();
        lab.run("sweep --vary n=1 -- ./model.wasm {n}")
    };
    importing("wasi_snapshot_preview1", "sock_accept").fails(2, "needs sockets");
    importing("wasi", "thread-spawn").fails(2, "needs threads");
    importing("env", "missing").fails(2, "`env.missing`");
    lab.write("component.wasm", b"\0asm\x0d\0\x01\0");
    lab.run("exec -- ./component.wasm").fails(2, "component");
    lab.write("pi.wasm", include_bytes!("../node/assets/pi.wasm"));
    lab.run("exec -- ./pi.wasm").fails(2, "taskgrove run");
    assert_eq!(lab.json("job list")["jobs"], json!([]));
}

#[test]
#[ignore = "needs clang"]
fn a_workflow_passes_files_from_step_to_step() {
    let lab = with_probe(Lab::with_nodes(1, ""));
    lab.write(
        "flow.toml",
        r#"
        [[step]]
        name = "each"
        vary = "n=1..2"
        command = "./probe.wasm write out {n}"

        [[step]]
        name = "all"
        command = "./probe.wasm read each/2/out each/1/out"
        "#,
    );
    assert_eq!(lab.run("run flow.toml --into r").success().stdout, "2\n1\n");
    assert_eq!(lab.read("r/each/2/out"), "2\n");
}

#[test]
#[ignore = "needs clang"]
fn a_wider_sweep_keeps_its_rows_and_verifies_exactly_anywhere() {
    let (lab, other) = (with_probe(Lab::with_nodes(1, "")), Lab::empty());
    let first = lab.run("sweep --json --vary n=1..2 --into r -- ./probe.wasm draw {n}").json();
    let wider = lab.run("sweep --json --vary n=0..3 --into r -- ./probe.wasm draw {n}").json();
    assert_eq!(printed(&wider)[1..3], printed(&first));
    let id =
        lab.run(&format!("experiment publish {}", wider["job"].as_str().unwrap())).success().stdout;
    lab.run(&format!("experiment export {id} -o {}", other.path("e.tar").display())).success();
    assert!(
        other
            .run("experiment verify e.tar")
            .success()
            .stdout
            .contains("its 4 rows came out the same")
    );
}

#[test]
#[ignore = "needs clang and curl"]
fn a_token_that_may_only_submit_sweeps_one_over_http() {
    let lab = with_probe(Lab::with_nodes(2, ""));
    let user = lab.user(2, "a --role submit");
    let upload = |bytes: &[u8]| user.post("/blobs", bytes).json(201)["name"].clone();
    let module = upload(&std::fs::read(lab.path("probe.wasm")).unwrap());
    let sweep = json!({
        "module": module,
        "args": ["read", "{file}"],
        "each": [{ "file": "in/a" }, { "file": lab.path("IP.txt") }],
        "data": { "in/a": upload(b"sent") },
    });
    let job = user.start("/sweeps", sweep.clone());
    user.await_result(&job).text(200);
    let rows = user.get(&format!("{job}/rows")).json(200);
    assert_eq!(
        [column(&rows, "stdout"), column(&rows, "exit")],
        [json!(["sent", ""]), json!([0, 1])]
    );
    user.get(&format!("{job}/rows/1/files")).text(204);
    user.get(&format!("{job}/rows/3/files")).fails(404, "no row");
    let other = lab.user(1, "b");
    assert_eq!(other.get(&format!("{job}/rows")).status, 403);
    other.post("/sweeps", sweep.to_string()).fails(400, "none of your blobs");
    for (key, value, problem) in [
        ("module", upload(b"#!/bin/sh"), "WebAssembly"),
        ("data", json!({ "../a": module }), "inside"),
        ("each", json!([{ "file": 1 }, { "other": 1 }]), "same names"),
    ] {
        let mut wrong = sweep.clone();
        wrong[key] = value;
        user.post("/sweeps", wrong.to_string()).fails(400, problem);
    }
}

#[test]
#[ignore = "needs clang and make"]
fn the_starter_builds_and_sweeps() {
    let lab = Lab::empty();
    lab.run("prototype new model --lang wasi").success();
    let line = "cd model; make -s CC=clang-14; taskgrove sweep --json --vary rate=2.5 --columns -- ./model.wasm {rate}";
    // At the fixed point, the map's slope is 2 - rate.
    let exponent: f64 = printed(&lab.shell(line).json())[0]
        .trim()
        .strip_prefix("lyapunov=")
        .unwrap()
        .parse()
        .unwrap();
    assert!((exponent - 0.5f64.ln()).abs() < 1e-4, "{exponent}");
}

#[test]
#[ignore = "needs clang and a Rust compiler for WASI"]
fn the_documented_lines_build_cpp_and_rust() {
    let lab = Lab::empty();
    lab.write(
        "model.cpp",
        r#"#include <fstream>
        #include <iostream>
        #include <string>
        int main(int, char **argv) { std::ofstream("out") << argv[1]; std::cout << 2 * std::stoi(argv[1]); }"#,
    );
    lab.write(
        "model.rs",
        r#"fn main() {
            let n = std::env::args().nth(1).unwrap();
            std::fs::write("out", &n).unwrap();
            let doubles = std::collections::HashMap::from([(0, 2 * n.parse::<i32>().unwrap())]);
            print!("{}", doubles[&0]);
        }"#,
    );
    for (compiler, n) in [("clang++", 21), ("rustc", 4)] {
        lab.shell(&documented_build(compiler)).success();
        assert_eq!(
            lab.run(&format!("exec -- ./model.wasm {n} out")).success().stdout,
            (2 * n).to_string()
        );
        assert_eq!(lab.read("out"), n.to_string());
    }
}
