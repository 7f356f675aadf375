//! Workflows whose steps are programs and sweeps, which pass their files on.

use serde_json::json;

use crate::lab::{ALLOW, Lab};

const FLOW: &str = r#"
[[step]]
name = "prepare"
command = "sh prepare.sh"

[[step]]
name = "simulate"
vary = "n=1..3"
command = "sh sim.sh {n}"

[[step]]
name = "summarise"
command = ["sh", "-c", "cat simulate/*/out > all; cut -d, -f1,2 simulate/table.csv"]
"#;

/// The mesh is too large to travel in its row. Each step notes its start, and a row then runs `script`.
fn write_flow(lab: &Lab, script: &str) {
    let here = lab.path("").display().to_string();
    lab.write("flow/flow.toml", FLOW);
    lab.write(
        "flow/prepare.sh",
        format!("echo 0 >> {here}/starts; seq 100000 > mesh; echo size=10"),
    );
    let row = "sed -n ${1}0p mesh > out; echo square=$(($1 * $1))";
    lab.write("flow/sim.sh", format!("{row}; cd {here}; echo $1 >> starts\n{script}"));
}

const TABLE: &str = "n,square\n1,1\n2,4\n3,9\n";

#[test]
fn prepare_sweep_and_summarise_is_one_job_that_outlives_its_command_and_its_master() {
    let mut lab = Lab::with_nodes(3, ALLOW);
    write_flow(&lab, "until test -e go; do sleep 0.05; done");
    lab.run("run flow/flow.toml --detach --into r").success();
    lab.await_starts(4);
    lab.kill(lab.master());
    lab.let_rows_end();
    assert_eq!(lab.run("job wait").success().stdout, TABLE);
    assert_eq!([lab.read("r/all"), lab.read("r/simulate/2/out")], ["10\n20\n30\n", "20\n"]);
    assert!(lab.path("r/mesh").exists() && !lab.path("r/simulate/2/mesh").exists());
    assert_eq!(lab.starts().iter().filter(|&&step| step == 0).count(), 1);
}

#[test]
fn a_failed_row_stops_the_steps_after_it_and_a_retry_runs_only_what_is_missing_or_changed() {
    let lab = Lab::with_nodes(1, ALLOW);
    write_flow(&lab, "test $1 != 2 -o -e mended || { echo diverged >&2; exit 3; }");
    let failed = lab.run("run flow/flow.toml --into r");
    failed.fails(1, "step simulate: exit 3: diverged\n    in `sh sim.sh 2` of job");
    assert!(lab.path("r/mesh").exists() && !lab.path("r/all").exists());
    assert_eq!([lab.read("r/simulate/1/out"), lab.read("r/simulate/3/out")], ["10\n", "30\n"]);
    assert_eq!(
        lab.json("job show")["steps"],
        json!({"done": ["prepare"], "left": ["simulate", "summarise"]})
    );
    lab.run("job wait --into flow").fails(2, "flow is there already");
    lab.write("mended", "");
    assert_eq!(lab.run("job retry").success().stdout, TABLE);
    assert_eq!(lab.starts(), [0, 1, 2, 2, 3]);

    lab.write("flow/sim.sh", lab.read("flow/sim.sh").replace("$1 * $1", "0"));
    assert_eq!(lab.run("job retry").success().stdout, "n,square\n1,0\n2,0\n3,0\n");
    assert_eq!(lab.starts(), [0, 1, 1, 2, 2, 2, 3, 3]);
}

#[test]
fn prototypes_and_programs_take_each_others_results() {
    let lab = Lab::empty();
    lab.write("echo.js", "export const compute = input => input");
    let flow = r#"step = [
        { name = "seed", run = "echo.js", input = 6 },
        { name = "one", command = ["sh", "-c", "echo k=$(cat seed.json)"] },
        { name = "many", after = [], vary = "n=1,2", command = ["sh", "-c", "echo m={n} seen=$(ls | wc -l)"] },
        { name = "last", run = "echo.js", input = ["$one.k", "$many.1"] },
    ]"#;
    lab.write("flow.toml", flow);
    assert_eq!(
        lab.json("run flow.toml")["result"],
        json!([6, {"input": {"n": "2"}, "result": {"m": 2, "seen": 0}}])
    );
    lab.write("echo.js", "export function compute() { throw 'no' }");
    lab.run("run flow.toml").fails(1, "error: step seed: ");
}

#[test]
fn a_retry_keeps_nothing_that_was_computed_from_other_data() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write("flow.toml", r#"step = [{ name = "count", run = "wordcount" }, { name = "find", command = "grep new count.json" }]"#);
    lab.write("book", "old");
    lab.run("run flow.toml --data book").fails(1, "step find: exit 1");
    lab.write("book", "new");
    assert_eq!(lab.run("job retry").success().stdout, "{\"new\":1}\n");
}

#[test]
fn a_mistake_in_a_step_is_named_before_any_work() {
    let lab = Lab::empty();
    for (members, complaint) in [
        ("", "give either `run`"),
        ("run = 'pi'\nvary = 'n=1'", "only a `command` takes rows"),
        ("command = 'sort a > b'", "no shell reads the >"),
        ("command = 'true'\nafter = 'b'", r#""b" names no earlier step"#),
        ("command = 'echo {m}'\nvary = 'n=1'", "no --vary gives m"),
        ("command = 'echo {n}'\neach = 'gone.csv'", "cannot read gone.csv"),
    ] {
        lab.write("flow.toml", format!("[[step]]\nname = 'a'\n{members}"));
        lab.run("run flow.toml").fails(2, &format!("step a: {complaint}"));
    }
}
