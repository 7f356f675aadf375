//! A result folder remembers its sweep: what is done never runs again, and changed code is never mixed in unasked.

use rustix::process::Signal;
use serde_json::json;

use crate::lab::{ALLOW, Lab, Process, column, eventually};

fn table_rows(lab: &Lab) -> usize {
    lab.read("r/table.csv").lines().count().saturating_sub(1)
}

fn await_table_rows(lab: &Lab, count: usize) {
    eventually(&format!("{count} rows in the table"), || (table_rows(lab) == count).then_some(()));
}

/// Writes `row.sh`, which notes its start, leaves a file, and then runs `script` in the lab's folder.
fn write_script(lab: &Lab, script: &str) {
    lab.write(
        "row.sh",
        format!("echo $1 > out; cd {}; echo $1 >> starts\n{script}", lab.path("").display()),
    );
}

const WAIT_AFTER_2: &str = "test $1 -le 2 || until test -e go; do sleep 0.05; done";

#[test]
#[ignore = "needs Python with pandas"]
fn a_sweep_is_stopped_resumed_mended_widened_and_plotted() {
    let lab = Lab::with_nodes(3, ALLOW);
    let script = r#"
import json, os, sys, time
from model import energy
n, lab = int(sys.argv[1]), os.environ["LAB"]
with open(f"{lab}/starts", "a") as starts: print(n, file=starts)
while n > 3 and not os.path.exists(f"{lab}/go"): time.sleep(0.05)
with open("trace.txt", "w") as trace: print(n, file=trace)
print(json.dumps({"energy": energy(n)}))"#;
    lab.write("sim.py", script);
    lab.write("model.py", "def energy(n): return n * n * (n - 5) // (n - 5)");
    let sweep = |rows: &str| {
        format!(
            "exec taskgrove sweep --vary n={rows} --into r --columns --env LAB=$PWD -- python3 sim.py {{n}}"
        )
    };

    let mut command = lab.spawn_shell(&sweep("1..6"));
    await_table_rows(&lab, 3);
    command.signal(Signal::INT);
    let stopped = command.finish();
    assert!(
        stopped.code == Some(130) && stopped.stderr.contains("Sending model.py"),
        "{stopped:?}"
    );

    lab.let_rows_end();
    lab.write("starts", "");
    let resumed = lab.shell(&sweep("1..6"));
    assert_eq!(resumed.code, Some(1));
    for told in
        ["Row 5 (n=5) failed with exit 1", "ZeroDivisionError", "1 of 6 rows failed (row 5)"]
    {
        assert!(resumed.stderr.contains(told), "{resumed:?}");
    }
    assert!(lab.starts().starts_with(&[4, 5]) && lab.starts().ends_with(&[5, 6]));

    lab.write("model.py", "def energy(n): return n * n");
    lab.write("starts", "");
    lab.shell(&sweep("1..6"))
        .fails(2, "model.py has changed since 5 rows in r ran; give --keep-done");
    lab.run("job retry").fails(2, "model.py has changed");
    lab.shell(&sweep("1..6 --keep-done")).success();
    assert_eq!(lab.starts(), [5]);

    lab.shell(&sweep("0..7")).success();
    assert_eq!(lab.starts(), [0, 5, 7]);
    let plot = "import pandas
table = pandas.read_csv('r/table.csv').sort_values('n')
print(table.energy.tolist(), table.row.tolist(), table.exit.sum())
print(*(open(f'{folder}/trace.txt').read().strip() for folder in table.folder))";
    lab.write("plot.py", plot);
    let expected = "[0, 1, 4, 9, 16, 25, 36, 49] [7, 1, 2, 3, 4, 5, 6, 8] 0\n0 1 2 3 4 5 6 7\n";
    assert_eq!(lab.shell("python3 plot.py").success().stdout, expected);
}

#[test]
fn a_killed_sweep_with_no_cluster_has_kept_the_rows_that_had_ended() {
    let lab = Lab::empty();
    write_script(&lab, WAIT_AFTER_2);
    let words = "sweep --json --threads 1 --vary n=1..4 --into r -- sh row.sh {n}";
    let mut command = lab.spawn(words);
    await_table_rows(&lab, 2);
    lab.await_starts(3);
    lab.run(words).fails(2, "another command is filling it");
    command.signal(Signal::KILL);
    command.finish();
    // A crash may cut the last line short.
    lab.write("r/record.jsonl", lab.read("r/record.jsonl") + r#"{"run":{"row":3,"#);
    lab.let_rows_end();
    assert_eq!(column(&lab.run(words).json(), "folder"), json!(["r/1", "r/2", "r/3", "r/4"]));
    assert_eq!(lab.starts(), [1, 2, 3, 3, 4]);
}

#[test]
fn the_same_command_takes_over_the_job_of_one_that_was_killed() {
    let lab = Lab::with_nodes(1, ALLOW);
    write_script(&lab, WAIT_AFTER_2);
    let words = |last| format!("sweep --json --vary n=1..{last} --into r -- sh row.sh {{n}}");
    let command = lab.spawn(&words(3));
    lab.await_starts(3);
    drop(command);
    let mut command = lab.spawn(&words(4));
    command.await_log("is still filling r; waiting for it");
    lab.let_rows_end();
    assert_eq!(column(&command.finish().json(), "row"), json!([1, 2, 3, 4]));
    assert_eq!(lab.starts(), [1, 2, 3, 4]);
}

#[test]
fn rows_are_matched_by_their_values_and_equal_ones_by_their_order() {
    let lab = Lab::empty();
    write_script(&lab, "");
    let sweep =
        |rows: &str| lab.run(&format!("sweep --json {rows} --data . --into r -- sh row.sh {{n}}"));
    lab.write("row.sh", lab.read("row.sh").replace("starts", ".starts"));
    assert_eq!(column(&sweep("--vary n=5,7,5 --vary m=a").json(), "row"), json!([1, 2, 3]));
    assert_eq!(column(&sweep("--vary m=a --vary n=5,6,5,5").json(), "row"), json!([1, 4, 3, 5]));
    assert_eq!((table_rows(&lab), lab.read(".starts").lines().count()), (5, 5));

    std::fs::remove_dir_all(lab.path("r/2")).unwrap();
    let plan = lab.run("sweep --dry-run --vary n=5..8 --vary m=a --into r -- sh row.sh {n}");
    assert_eq!(plan.success().stdout, "sh row.sh 7\nsh row.sh 8\n");
    assert_eq!(column(&sweep("--vary n=7 --vary m=a").json(), "files"), json!([["r/2/out"]]));
    sweep("--vary n=7").fails(2, "the rows in r have other parameters (n, m)");
}

#[test]
fn any_change_to_what_a_row_runs_is_asked_about() {
    let lab = Lab::empty();
    let first = "--data d --env K=1 --template t -- sh row.sh {f}";
    let sweep = |flags: &str| lab.run(&format!("sweep --vary f=in/* --into r {flags}"));
    let files = [("row.sh", "echo hi > out"), ("d/x", ""), ("t", "{f}"), ("in/a", "")];
    files.iter().for_each(|(name, text)| lab.write(name, text));
    sweep(first).success();
    for (name, text) in files {
        lab.write(name, format!("{text} "));
        sweep(first).fails(
            2,
            &if name == "in/a" {
                "row 1 (in/a) have changed".into()
            } else {
                format!("{name} has changed")
            },
        );
        lab.write(name, text);
    }
    sweep(&first.replace("K=1", "K=2")).fails(2, "--env K has changed");
    sweep(&format!("{first} x")).fails(2, "the command has changed");
    sweep(&format!("--no-collect {first}")).fails(2, "--collect has changed");
    lab.write("in/b", "");
    assert!(sweep(first).success().stderr.contains("r has 1 row already; running the other 1"));

    lab.write("row.sh", "echo new > other");
    lab.write("r/notes", "mine");
    sweep(&format!("--afresh {first}")).success();
    let read =
        ["r/1/other", "r/1/out", "r/notes", "r/.earlier/sweep.1/1/out"].map(|name| lab.read(name));
    assert_eq!(read, ["new\n", "", "mine", "hi\n"]);
    lab.run("sweep --vary n=1 --into d -- true").fails(2, "d is there already");
}

#[test]
fn a_row_whose_own_files_have_changed_runs_again_by_itself() {
    let lab = Lab::empty();
    ["runs/a/in", "runs/b/in"].iter().for_each(|name| lab.write(name, "1"));
    write_script(&lab, "");
    let sweep =
        |flag| lab.run(&format!("sweep --json --vary d=runs/* --into r {flag} -- sh row.sh {{d}}"));
    sweep("").success();
    lab.write("runs/b/more", "");
    sweep("").fails(2, "the files of row 2 (runs/b/in, runs/b/more) have changed");
    lab.write("starts", "");
    ["--keep-done", ""].into_iter().for_each(|flag| _ = sweep(flag).success());
    assert_eq!(lab.read("starts"), "runs/b\n");
}

#[test]
#[ignore = "needs Python"]
fn a_module_that_appears_or_is_not_sent_counts_as_code_too() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write("sim.py", "import model; print(model.V)");
    assert!(lab.run("sweep --vary n=1 -- python3 sim.py").stderr.contains("ModuleNotFoundError"));
    lab.write("model.py", "V = 1");
    assert_eq!(column(&lab.json("job retry"), "stdout"), json!(["1\n"]));

    let words = format!("sweep --vary n=1 --into r -- python3 {}", lab.path("sim.py").display());
    lab.run(&words).success();
    lab.write("model.py", "V = 22");
    lab.run(&words).fails(2, "model.py has changed");
}

#[test]
fn job_wait_and_job_retry_remember_the_command_from_any_folder() {
    let lab = Lab::with_nodes(1, ALLOW);
    write_script(&lab, "test $1 != 2 -o -e mended && echo twice=$(($1 * 2))");
    lab.write("elsewhere/file", "");
    let elsewhere = |words: &str| lab.run_in("elsewhere", &format!("{words} --peers ../IP.txt"));
    lab.run("sweep --detach --vary n=1..3 --into r --output t.csv --columns -- sh row.sh {n}")
        .success();
    elsewhere("job wait").fails(1, "1 of 3 rows failed (row 2)");
    lab.write("mended", "");
    elsewhere("job retry").success();
    for table in ["t.csv", "r/table.csv"] {
        let text = lab.read(table);
        let starts: Vec<_> =
            text.lines().map(|line| Vec::from_iter(line.split(',').take(3)).join(" ")).collect();
        assert_eq!(starts, ["n twice exit", "1 2 0", "2 4 0", "3 6 0"]);
    }
    assert_eq!((lab.starts(), lab.read("r/2/stdout")), (vec![1, 2, 2, 3], "twice=4\n".to_owned()));

    // Another user's command names no file of ours.
    lab.write("t.csv", "kept");
    assert_eq!(
        column(&lab.shell("TASKGROVE_USER=other taskgrove job wait --json").json(), "row"),
        json!([2])
    );
    assert_eq!(lab.read("t.csv"), "kept");
}

#[test]
fn a_retry_never_runs_the_old_script_once_that_is_mended() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write("row.sh", "echo old; test $1 != 2");
    let id = lab.run("sweep --json --vary n=1..3 -- sh row.sh {n}").json_with(1)["job"].clone();
    let retry = |flag| format!("job retry {} {flag}", id.as_str().unwrap());
    lab.write("row.sh", "echo new");
    lab.run(&retry("")).fails(2, "row.sh has changed");
    assert_eq!(
        column(&lab.json(&retry("--keep-done")), "stdout"),
        json!(["old\n", "new\n", "old\n"])
    );
    assert_eq!(column(&lab.json(&retry("--afresh")), "stdout"), json!(["new\n", "new\n", "new\n"]));
}

#[test]
#[ignore = "needs curl"]
fn a_retry_over_http_reaches_the_folder_unless_a_rows_files_have_changed() {
    let lab = Lab::with_nodes(1, ALLOW);
    let user = lab.user(1, "ada --role programs");
    lab.write("row.sh", format!("cat $1; test $1 = a.txt -o -e {}", lab.path("mended").display()));
    lab.write("a.txt", "a");
    let [old, new] = ["old", "new"].map(|text| {
        lab.write("b.txt", text);
        let sweep = "sweep --json --vary f=a.txt,b.txt --into r -- sh row.sh {f}";
        let mut command = lab.command("", &format!("--api {} {sweep}", user.url));
        command.env("TASKGROVE_TOKEN", &user.token);
        Process::spawn(command).finish().json_with(1)["job"].as_str().unwrap().to_owned()
    });
    lab.write("mended", "");
    let retry = |job| {
        let retried = user.start(&format!("/jobs/{job}/retry"), json!({}));
        lab.run(&format!("job wait {}", retried.trim_start_matches("/jobs/"))).success();
        lab.read("r/table.csv")
    };
    assert!(retry(old).contains("b.txt,1,new,"));
    assert!(retry(new).contains("b.txt,0,new,"));
}

#[test]
fn a_sweep_in_parts_resumes_too() {
    let lab = Lab::empty();
    let sweep =
        |last| lab.run(&format!("sweep --json --vary n=1..{last} --into r -- test {{n}} != 1030"));
    sweep(1100).json_with(1);
    let wider = sweep(1101);
    assert!(
        wider.stderr.contains("r has 1099 rows already; running the other 2"),
        "{}",
        wider.stderr
    );
    assert_eq!(column(&wider.json_with(1), "row"), json!(Vec::from_iter(1..=1101)));
}
