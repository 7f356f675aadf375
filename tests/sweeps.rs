//! Ordinary programs run for each row, only where they are allowed, and leave nothing behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::{ALLOW, Lab, column, eventually};

/// The table of a sweep in which some row has failed.
fn failed(lab: &Lab, words: &str) -> Value {
    lab.run(&words.replacen(' ', " --json ", 1)).json_with(1)
}

#[test]
fn programs_run_only_on_nodes_that_allow_them() {
    let mut lab = Lab::with_nodes(2, "");
    lab.run("sweep --vary n=1 -- true")
        .fails(1, "start one with `taskgrove node --allow-programs`");
    lab.kill(2);
    lab.start(2, ALLOW);
    let _volunteer = lab.join(1, 11, "");
    let sweep =
        eventually("the node", || lab.run("sweep --json --vary n=1..40 -- echo {n}").try_json());
    assert_eq!(column(&sweep, "stdout"), (1..=40).map(|n| format!("{n}\n")).collect::<Value>());
    assert_eq!(column(&sweep, "peer"), json!(vec!["lab-2"; 40]));
    let row = json!({"input": {"n": "1"}, "exit": 0, "stdout": "1\n", "stderr": "", "peer": "lab-2", "row": 1});
    let mut first = sweep["rows"][0].as_object().unwrap().clone();
    assert!(["seconds", "peak_memory_mb"].iter().all(|usage| first.remove(*usage).is_some()));
    assert_eq!(json!(first), row);
}

#[test]
fn a_value_is_one_argument_and_never_a_formula() {
    let lab = Lab::empty();
    lab.write("show.sh", "printf '%s|%s' \"$1\" $#");
    let values = ["a b; echo $(id) *", "=1+1", "-2", "{v}", "\"é\""];
    let quoted = values.map(|value| format!("\"{}\",x\r\n", value.replace('"', "\"\""))).concat();
    lab.write("p.csv", format!("\u{feff}Runs of May\r\n\r\nv,note\r\n{quoted},\r\n"));
    let ended = lab.run("sweep --json --each p.csv -- sh show.sh {v}");
    assert!(ended.stderr.contains("Sending show.sh"), "{ended:?}");
    assert_eq!(column(&ended.json(), "stdout"), json!(values.map(|value| format!("{value}|1"))));

    let table = lab.run("sweep --each p.csv -- echo {v}").success().stdout;
    let lines: Vec<_> = table.lines().map(|line| line.rsplitn(6, ',').last().unwrap()).collect();
    assert_eq!(lines[0], "v,note,exit,stdout,stderr");
    assert_eq!(lines[2..4], ["'=1+1,x,0,'=1+1,", "-2,x,0,-2,"]);
    lab.run("sweep --each p.csv -- echo {w}").fails(2, "it has no column w, only v, note");
    lab.run("sweep --vary a=1..2000 --vary b=1..2000 -- true").fails(2, "more than 1000000 rows");
}

#[test]
fn a_run_has_the_files_that_it_names_and_brings_others_back() {
    let lab = Lab::with_nodes(2, ALLOW);
    lab.write(
        "sim",
        "#!/bin/sh\nmkdir out; cat shared/base ${1#--in=} > out/sum; ls > list.txt; seq 2000",
    );
    fs::set_permissions(lab.path("sim"), Permissions::from_mode(0o755)).unwrap();
    for (name, text) in [("shared/base", "0"), ("1.in", "1"), ("2.in", "2"), ("unnamed", "")] {
        lab.write(name, text);
    }
    let flags = "--vary n=1,2 --data shared --collect out *.txt --into got";
    let sweep = lab.run(&format!("sweep --json {flags} -- ./sim --in={{n}}.in")).json();
    assert_eq!(sweep["rows"][1]["files"], json!(["got/2/list.txt", "got/2/out/sum"]));
    assert_eq!([lab.read("got/1/out/sum"), lab.read("got/2/out/sum")], ["01", "02"]);
    assert_eq!(lab.read("got/2/list.txt"), "2.in\nlist.txt\nout\nshared\nsim\n");
    assert_eq!(
        sweep["rows"][0]["stdout"],
        (1..=2000).map(|n| format!("{n}\n")).collect::<String>()
    );
    lab.run(&format!("sweep {flags} -- true")).fails(2, "the command has changed");
}

#[test]
fn no_name_or_link_leads_out_of_the_scratch_folder() {
    let lab = Lab::empty();
    lab.write("secret/pin", "1234");
    let back_in = format!("../{}/secret/pin", lab.path("").file_name().unwrap().display());
    lab.run(&format!("sweep --vary f={back_in} -- cat {{f}}")).fails(2, "outside a run's folder");
    for pattern in ["../*", "/etc/passwd", "a/../../b"] {
        lab.run(&format!("sweep --vary n=1 --collect {pattern} -- true"))
            .fails(2, "only what is inside");
    }
    let secret = lab.path("secret").display().to_string();
    lab.write(
        "link.sh",
        format!("ln -s {secret} folder; ln -s {secret}/pin file; rm link.sh; pwd"),
    );
    lab.run("sweep --vary f=../x --collect {f} -- true").fails(2, "only what is inside");
    let sweep = lab.run("sweep --json --vary n=1 --collect * -- sh link.sh").json();
    assert!(sweep["rows"][0]["stderr"].as_str().unwrap().ends_with("folder: file, folder\n"));
    assert_eq!(sweep["rows"][0].get("files"), None);
    let scratch = Path::new(sweep["rows"][0]["stdout"].as_str().unwrap().trim());
    eventually("the scratch folder to go", || (!scratch.exists()).then_some(()));
    assert_eq!(lab.read("secret/pin"), "1234");
}

#[test]
fn failed_rows_give_exit_1_and_only_they_are_retried() {
    let lab = Lab::with_nodes(1, ALLOW);
    let here = lab.path("").display().to_string();
    lab.write(
        "flaky.sh",
        format!("echo $1 >> {here}/runs; seq 999; test $1 != 2 -o -e {here}/mended"),
    );
    assert_eq!(
        column(&failed(&lab, "sweep --vary n=1..3 -- sh flaky.sh {n}"), "exit"),
        json!([0, 1, 0])
    );
    assert_eq!(column(&failed(&lab, "job retry"), "exit"), json!([0, 1, 0]));
    lab.write("mended", "");
    let shown = lab.json("job show");
    assert_eq!(json!([shown["state"], shown["failed_rows"]]), json!(["failed", 1]));
    assert!(!lab.run("job list").success().stdout.contains("done"));
    let sweep = lab.json("job retry");
    assert_eq!(lab.json("job show")["state"], "done");
    assert_eq!(column(&sweep, "exit"), json!([0, 0, 0]));
    assert_eq!(sweep["rows"][0]["stdout"], sweep["rows"][1]["stdout"]);
    assert_eq!(lab.read("runs"), "1\n2\n3\n2\n2\n");

    lab.write("die.sh", "kill -9 $$");
    assert_eq!(
        column(&failed(&lab, "sweep --vary p=no-such,sh -- {p} die.sh"), "exit"),
        json!([127, 137])
    );
}

/// Starts a sweep whose program has a child. Returns that child's process id, and the folder.
fn start_program_with_child(lab: &Lab, flags: &str) -> (String, String) {
    let note = lab.path("family").display().to_string();
    lab.write("family", "");
    lab.write(
        "family.sh",
        format!("trap '' TERM; sleep 1000 & echo $! $PWD > {note}; echo begun; wait"),
    );
    lab.run(&format!("sweep --detach {flags} --vary n=1 -- sh family.sh")).success();
    eventually("the program", || {
        lab.read("family").strip_suffix('\n')?.split_once(' ').map(|(a, b)| (a.into(), b.into()))
    })
}

fn await_end((child, folder): (String, String)) {
    let state = || fs::read_to_string(format!("/proc/{child}/stat"));
    let is_gone =
        || state().map_or(true, |state| state.contains(") Z ")) && !Path::new(&folder).exists();
    eventually("the child and the folder to go", || is_gone().then_some(()));
}

#[test]
fn a_timeout_a_cancel_or_the_death_of_the_node_ends_the_whole_group() {
    let mut lab = Lab::with_nodes(1, ALLOW);
    await_end(start_program_with_child(&lab, "--timeout 3"));
    let row = &failed(&lab, "job wait")["rows"][0];
    assert_eq!((&row["exit"], &row["stdout"]), (&json!(124), &json!("begun\n")));

    let family = start_program_with_child(&lab, "");
    lab.run("job cancel").success();
    await_end(family);

    let family = start_program_with_child(&lab, "");
    lab.kill(1);
    await_end(family);
}

/// `podman run` stops its container only if it is asked to end before it is killed.
#[test]
fn a_program_is_asked_to_end_before_it_is_killed() {
    let mut lab = Lab::with_nodes(1, ALLOW);
    let marks = lab.path("marks");
    // The shell reports the end of `sleep`, and the pipe to a dead node would end it for that.
    lab.write(
        "tidy.sh",
        "exec 2>&-; trap 'echo tidied >> $1' TERM; echo begun >> $1; while :; do sleep 0.05; done",
    );
    let await_marks = |count| {
        let marks = || fs::read_to_string(&marks).ok();
        eventually("a mark", || marks().filter(|text| text.lines().count() == count))
    };
    let sweep = format!("sweep --detach --vary n=1 -- sh tidy.sh {}", marks.display());
    lab.run(&sweep).success();
    await_marks(1);
    lab.run("job cancel").success();
    // It runs on, so the next can begin only once it has been killed.
    lab.run(&sweep).success();
    await_marks(3);
    lab.kill(1);
    assert_eq!(await_marks(4), "begun\ntidied\nbegun\ntidied\n");
}

#[test]
fn a_script_may_be_edited_while_its_sweep_runs() {
    let lab = Lab::empty();
    lab.write("edit.sh", format!("echo $1; echo false > {}", lab.path("edit.sh").display()));
    let sweep = lab.run("sweep --json --threads 1 --vary n=1..2 -- sh edit.sh {n}").json();
    assert_eq!(column(&sweep, "stdout"), json!(["1\n", "2\n"]));
}
