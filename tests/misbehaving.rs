//! Prototypes that misbehave. Each ends in a clear error, and the nodes carry on.

use crate::lab::{Lab, contributors};

const FUNCTIONS: [&str; 3] = ["divide", "compute", "merge"];

/// The two replies in the data of [`module`], each as its address and its length.
const ONE_LEAF: &str = "(i64.const 0x00000010_0000000e)";
const SEVEN: &str = "(i64.const 0x00000020_00000002)";

/// A prototype of one task, whose `function` does `fault`.
fn script(function: &str, fault: &str) -> String {
    let body = |name, otherwise| if name == function { fault } else { otherwise };
    format!(
        "export function divide(input) {{ {} }}\n\
         export function compute(input) {{ {} }}\n\
         export function merge(outputs) {{ {} }}",
        body("divide", "return [taskgrove.leaf(input)];"),
        body("compute", "return input;"),
        body("merge", "return outputs[0];"),
    )
}

/// A WebAssembly prototype of one task, whose `function` does `fault`.
fn module(function: &str, fault: &str) -> Vec<u8> {
    let export = |name, otherwise| {
        let body = if name == function { fault } else { otherwise };
        format!(
            r#"(func ${name} (export "taskgrove_v1_{name}") (param i32 i32 i64) (result i64) {body})"#
        )
    };
    let text = format!(
        r#"(module (memory (export "memory") 1)
             (data (i32.const 16) "\02\00\00\00\00\01\00\00\00\01\00\00\00\00")
             (data (i32.const 32) "\017")
             (func (export "taskgrove_v1_alloc") (param i32) (result i32) (i32.const 64))
             (func $deep (result i64) (i64.add (call $deep) (i64.const 1)))
             {} {} {})"#,
        export("divide", ONE_LEAF),
        export("compute", SEVEN),
        export("merge", SEVEN),
    );
    wat::parse_str(text).unwrap()
}

/// Tries each fault in each function, and a well-behaved job after it.
fn check_all(file: &str, make: impl Fn(&str, &str) -> Vec<u8>, cases: &[(&str, &str, &str)]) {
    let lab = Lab::with_nodes(2, "");
    lab.write(&format!("good-{file}"), make("", ""));
    for function in FUNCTIONS {
        for (fault, flags, message) in cases {
            lab.write(file, make(function, fault));
            let ended = lab.run(&format!("run {file} --input 7 {flags}"));
            ended.fails(1, message);
            ended.fails(1, &format!("in {function} at /"));
            assert_eq!(lab.json(&format!("run good-{file} --input 7"))["result"], 7);
        }
    }
    lab.await_online(2);
}

#[test]
fn javascript_is_held_to_its_limits() {
    let cases = [
        ("for (;;);", "--timeout 0.2", "timed out after 0.2 s"),
        ("const all = []; for (;;) all.push(new Uint8Array(1 << 20));", "--memory 32", "memory"),
        ("const deep = () => deep() + 1; deep();", "", "stack"),
        ("return ['x'.repeat(2 << 20)];", "--max-output 1", "over the limit of 1 MiB"),
        (
            "for (let n = 0; ; n++) taskgrove.writeBlob('x'.repeat(400000));",
            "--max-output 1",
            "over the limit of 1 MiB",
        ),
        ("for (;;) taskgrove.writeBlob('');", "--max-output 1", "over the limit of 1 MiB"),
        ("taskgrove.readBlob('0'.repeat(64));", "", "which it was not given"),
    ];
    check_all("job.js", |function, fault| script(function, fault).into(), &cases);
}

#[test]
fn webassembly_is_held_to_its_limits() {
    let bomb = "(loop (br_if 0 (i32.ne (memory.grow (i32.const 16)) (i32.const -1)))) unreachable";
    let cases = [
        ("(loop (br 0)) unreachable", "--timeout 0.2", "timed out after 0.2 s"),
        (bomb, "--memory 32", "ran out of memory at 32 MiB"),
        ("(call $deep)", "", "stack"),
        (
            "(drop (memory.grow (i32.const 64))) (i64.const 0x200000)",
            "--max-output 1",
            "over the limit of 1 MiB",
        ),
        ("unreachable", "", "unreachable"),
        ("(i64.const 0x00000010_00000005)", "", "does not follow the ABI"),
    ];
    check_all("job.wasm", module, &cases);
}

#[test]
fn a_tree_without_end_is_cut_short() {
    let lab = Lab::empty();
    lab.write("deep.js", script("divide", "return [input, input];"));
    lab.run("run deep.js --input 1").fails(1, "does divide end?");
    lab.run("prototype test deep.js --input 1").fails(1, "does divide end?");
    lab.write("wide.js", script("divide", "return Array(70000).fill(0);"));
    lab.run("run wide.js --input 1").fails(1, "divide in several levels");
}

#[test]
fn a_result_that_is_not_text_is_not_changed() {
    let lab = Lab::empty();
    let seven_becomes_255 = format!("(i32.store8 (i32.const 33) (i32.const 255)) {SEVEN}");
    lab.write("job.wasm", module("merge", &seven_becomes_255));
    assert_eq!(lab.json("run job.wasm --input 1")["result"], "ff");
    lab.run("run job.wasm --input 1 --output result").success();
    assert_eq!(std::fs::read(lab.path("result")).unwrap(), [255]);
}

#[test]
fn a_module_is_refused_with_what_is_at_fault() {
    let lab = Lab::empty();
    let check = |wasm: &[u8], message| {
        lab.write("job.wasm", wasm);
        lab.run("run job.wasm --input 1").fails(2, message);
        lab.run("prototype add job.wasm").fails(2, message);
    };
    let clock = r#"(module (import "wasi_snapshot_preview1" "clock_time_get" (func)))"#;
    check(&wat::parse_str(clock).unwrap(), "clock_time_get");
    check(&module("", "")[..100], "job.wasm is refused");
}

#[test]
fn a_nodes_cap_holds_and_another_node_takes_the_task() {
    let mut lab = Lab::with_nodes(1, "--max-memory 16");
    lab.write("job.js", "export const compute = n => new Uint8Array(n << 20).length >> 20;");
    lab.run("run job.js --input 40 --memory 100")
        .fails(1, "at 16 MiB, which is all that this peer allows");
    let takes_40_mib =
        "(if (i32.lt_s (memory.grow (i32.const 640)) (i32.const 0)) (then unreachable))";
    lab.write("job.wasm", module("compute", &format!("{takes_40_mib} {SEVEN}")));
    lab.run("run job.wasm --input 7 --memory 100").fails(1, "ran out of memory at 16 MiB");
    lab.start(2, "");
    lab.await_qualified(2);
    for file in ["job.js --input 40", "job.wasm --input 7"] {
        assert_eq!(contributors(&lab.json(&format!("run {file} --memory 100"))), [2]);
    }
}

#[test]
fn a_failed_task_shows_itself_and_can_be_replayed() {
    let lab = Lab::with_nodes(1, "");
    let source = "export const divide = all => all.map(taskgrove.leaf);
        export function compute(n) {
          console.log('trying \x1b[2J', n);
          if (n < 0) throw new RangeError('no root of ' + n);
          return Math.sqrt(n);
        }";
    lab.write("roots.js", source);
    let ended = lab.run("run roots.js --input [4,-1,9,-2,16] --keep-going");
    for part in [
        "RangeError: no root of -1",
        "roots.js:4",
        "at /1 of job",
        "on lab-1",
        "input: -1",
        r"log: trying \u{1b}[2J -1",
        "2 calls failed",
    ] {
        ended.fails(1, part);
    }
    let job = lab.json("job show");
    assert_eq!((&job["tasks"], &job["failure"]["input"]), (&3.into(), &(-1).into()));

    let replay = |words: &str| {
        lab.run(&format!("prototype test --job {} {words}", job["job"].as_str().unwrap()))
    };
    replay("").fails(1, "no root of -1");
    assert_eq!(replay("--task /2 --json").json()["result"], 3);
    replay("--task /2/0").fails(1, "no task /2/0");
    lab.write("mended.js", source.replace("if (n < 0)", "n *= n; if (n < 0)"));
    assert_eq!(replay("mended.js --json").json()["result"], 1);
}

#[test]
fn a_retry_runs_only_the_tasks_that_failed() {
    let mut lab = Lab::with_nodes(1, "");
    lab.write(
        "job.js",
        "export const divide = all => all.map(taskgrove.leaf);
         export function compute(n) { if (n) new Uint8Array(n << 20); return n; }",
    );
    lab.run("run job.js --input [0,40,0,0] --keep-going --memory 16").fails(1, "raise --memory");
    lab.await_saved();
    lab.kill(1);
    lab.start(1, "--threads 0");
    lab.start(2, "");
    lab.await_online(2);
    let retried = lab.json("job retry --memory 64");
    assert_eq!(retried["result"].to_string(), "[0,40,0,0]");
    assert_eq!([&retried["peers"][0]["tasks"], &retried["peers"][1]["tasks"]], [3, 1]);
}

#[test]
fn a_flood_of_log_lines_is_cut() {
    let lab = Lab::with_nodes(1, "");
    lab.write(
        "job.js",
        script("compute", "for (let n = 0; n < 9999; n++) console.log(n); return 1;"),
    );
    assert!(lab.run("run job.js --input 1 --max-log 1").success().stderr.contains("job log"));
    let log = lab.json("job log")["calls"][0]["log"].as_str().unwrap().to_owned();
    assert!(
        log.starts_with("0\n1\n") && log.ends_with("(the log is cut here)\n") && log.len() < 1100
    );
}

#[test]
fn a_misspelt_export_is_no_silent_default() {
    let lab = Lab::empty();
    lab.write("job.js", script("", "").replace("function merge", "function Merge"));
    lab.run("run job.js --input 1").fails(1, "write the export Merge as merge");
}
