//! What a run of a program makes or prints comes back whole, and nothing else does.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::{Ended, Lab, column};

const ALLOW: &str = "--allow-programs";

/// Sweeps a shell script, which is given `arguments`. Its files go in `got`.
fn sweep(lab: &Lab, flags: &str, script: &str, arguments: &str) -> Ended {
    lab.write("run.sh", script);
    fs::remove_dir_all(lab.path("got")).ok();
    lab.run(&format!("sweep --json --into got {flags} -- sh run.sh {arguments}"))
}

/// The files and links below `folder`, by name, less a result folder's own.
fn listing(lab: &Lab, folder: &str) -> Vec<String> {
    let root = lab.path(folder);
    let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    let files = files.filter(|it| {
        !["record.jsonl", "table.csv"].map(|name| root.join(name)).contains(&it.path().into())
    });
    files.map(|file| file.path().strip_prefix(&root).unwrap().display().to_string()).collect()
}

fn folder_of(sweep: &Value) -> String {
    format!("sweep-{}", sweep["job"].as_str().unwrap())
}

#[test]
fn every_new_file_comes_back_but_for_caches() {
    let lab = Lab::empty();
    let script =
        "mkdir -p d/__pycache__; echo $1 > d/out; touch .state d/__pycache__/m.pyc; exit $1";
    lab.write("run.sh", script);
    let ended = lab.run("sweep --json --vary n=0,3 -- sh run.sh {n}").json_with(1);
    let folder = folder_of(&ended);
    assert_eq!(listing(&lab, &folder), ["1/.state", "1/d/out", "2/.state", "2/d/out"]);
    assert_eq!(lab.read(&format!("{folder}/2/d/out")), "3\n", "a failed row has its files too");

    sweep(&lab, "--vary n=0 --collect */__pycache__", script, "{n}").success();
    assert_eq!(listing(&lab, "got"), ["1/d/__pycache__/m.pyc"]);
    sweep(&lab, "--vary n=0 --no-collect", script, "{n}").success();
    assert!(!lab.path("got/1").exists());
}

#[test]
fn a_row_that_times_out_keeps_what_it_had_made() {
    let lab = Lab::empty();
    let ended = sweep(&lab, "--vary n=1 --timeout 3", "echo half > out; exec sleep 1000", "");
    assert_eq!(column(&ended.json_with(1), "exit"), json!([124]));
    assert_eq!(lab.read("got/1/out"), "half\n");
}

#[test]
fn files_keep_their_names_kinds_and_modes() {
    let lab = Lab::empty();
    let long = "n".repeat(200);
    let script = format!(
        r#"echo x > "$(printf 'caf\351')"; mkdir -p empty/inner d; echo y > d/{long}; mkfifo pipe
        touch tool private; chmod 755 tool; chmod 600 private
        ln -s d/{long} latest; ln -s "$PWD/tool" d/absolute; echo z > ../above"#
    );
    let row = &sweep(&lab, "--vary n=1", &script, "").json()["rows"][0];
    let got = lab.path("got/1");
    assert_eq!(fs::read(got.join(OsStr::from_bytes(b"caf\xe9"))).unwrap(), b"x\n");
    assert_eq!(row["files"][0], r"got/1/caf\xe9");
    assert!(got.join("empty/inner").is_dir());
    let mode = |name| got.join(name).metadata().unwrap().permissions().mode();
    assert_eq!([mode("tool") & 0o100, mode("private") & 0o777], [0o100, 0o600]);
    assert!(got.join("latest").is_symlink());
    assert_eq!([lab.read("got/1/latest"), lab.read("got/1/parent-folder/above")], ["y\n", "z\n"]);
    assert_eq!(got.join("d/absolute").read_link().unwrap(), Path::new("../tool"));
    assert!(row["stderr"].as_str().unwrap().contains("left out pipes, sockets and devices: pipe"));

    sweep(&lab, "--vary n=1 --collect latest", &script, "").success();
    assert_eq!(listing(&lab, "got/1"), [&format!("d/{long}"), "latest", "stderr"]);
}

#[test]
fn thousands_of_files_come_back() {
    let lab = Lab::empty();
    sweep(&lab, "--vary n=1", "seq 2500 | xargs touch", "").success();
    assert_eq!(listing(&lab, "got").len(), 2500);
}

#[test]
fn a_pattern_may_hold_placeholders_whose_values_are_no_patterns() {
    let lab = Lab::empty();
    let script = r#"touch "out_$1.txt" out_other.txt"#;
    sweep(&lab, "--vary n=1,* --collect out_{n}.txt", script, "{n}").success();
    assert_eq!(listing(&lab, "got"), ["1/out_1.txt", "2/out_*.txt"]);
    sweep(&lab, "--vary n=1 --collect out_{m}.txt", script, "").fails(2, "{m}");
}

#[test]
fn a_pattern_that_matches_in_no_row_is_an_error_and_costs_no_file() {
    let lab = Lab::empty();
    let script = "touch out.csv junk; test $1 = 1 || touch rare.log";
    sweep(&lab, "--vary n=1,2 --collect out.csv *.log", script, "{n}").success();
    assert_eq!(listing(&lab, "got"), ["1/out.csv", "2/out.csv", "2/rare.log"]);

    let ended = sweep(&lab, "--vary n=1,2 --collect otu.csv *.log", script, "{n}");
    assert_eq!(column(&ended.json_with(1), "exit"), json!([0, 0]));
    assert!(ended.stderr.contains("--collect otu.csv matches nothing"), "{ended:#?}");
    assert_eq!(listing(&lab, "got"), ["1/junk", "1/out.csv", "2/junk", "2/out.csv", "2/rare.log"]);
}

#[test]
fn a_file_that_was_sent_comes_back_only_if_the_run_wrote_it() {
    let lab = Lab::empty();
    lab.write("out.csv", "old\n");
    lab.write("data/other", "new\n");
    for (script, expected) in [
        ("true", None),
        ("cat $1 > /dev/null; chmod +x $1", None),
        ("echo old > $1", Some("old\n")),
        ("echo new > $1", Some("new\n")),
        ("echo more >> $1", Some("old\nmore\n")),
        ("cp -p data/other $1", Some("new\n")),
    ] {
        sweep(&lab, "--vary n=1 --data data", script, "out.csv").success();
        assert_eq!(listing(&lab, "got"), Vec::from_iter(expected.map(|_| "1/out.csv")), "{script}");
        assert_eq!(lab.read("got/1/out.csv"), expected.unwrap_or_default());
    }
    sweep(&lab, "--vary n=1 --collect out.csv", "true", "out.csv").json_with(1);
    assert!(!lab.path("got/1").exists());
}

#[test]
fn output_that_is_not_utf8_is_kept_whole_beside_the_runs_own_files() {
    let lab = Lab::empty();
    let script = r"printf 'caf\351 1\n'; printf '\377' >&2; echo mine > stdout";
    let row = &sweep(&lab, "--vary n=1", script, "").json()["rows"][0];
    let pointer = "taskgrove: this is not UTF-8; all of it is in the row's folder, as stdout.1\n";
    assert_eq!(row["stdout"], format!("caf\\xe9 1\n{pointer}"));
    assert_eq!([&row["stdout_file"], &row["stderr_file"]], ["got/1/stdout.1", "got/1/stderr"]);
    let read = |name| fs::read(lab.path("got/1").join(name)).unwrap();
    assert_eq!(
        ["stdout", "stdout.1", "stderr"].map(read),
        [&b"mine\n"[..], b"caf\xe9 1\n", b"\xff"]
    );
}

#[test]
fn output_that_a_table_escapes_is_kept_as_it_was_printed() {
    let lab = Lab::empty();
    let ended = lab.run(r"sweep --vary n=1 --into got -- printf \033[1mbold").success();
    assert!(!ended.stdout.contains('\x1b') && ended.stderr.contains("got/1/stdout"));
    assert_eq!(lab.read("got/1/stdout"), "\x1b[1mbold");

    lab.write("p.tsv", "a\tb\n1\t2\n");
    let table = lab.run(r"sweep --each p.tsv -- printf {a}\t{b}").success().stdout;
    assert!(
        table.starts_with(
            "a\tb\texit\tstdout\tstderr\tpeer\tseconds\tpeak_memory_mb\trow\tfolder\n1\t2\t0\t\"1\t2\"\t"
        ),
        "{table}"
    );
}

#[test]
fn very_long_output_and_a_large_file_are_kept_whole() {
    let lab = Lab::empty();
    let script = "seq 2500000; truncate -s 270000000 large; echo end >> large";
    let row = &sweep(&lab, "--vary n=1", script, "").json()["rows"][0];
    assert!(
        row["stdout"].as_str().unwrap().ends_with("all of it is in the row's folder, as stdout\n")
    );
    assert!(
        lab.read("got/1/stdout") == (1..=2_500_000).map(|n| format!("{n}\n")).collect::<String>()
    );
    let large = fs::read(lab.path("got/1/large")).unwrap();
    assert!(large.len() == 270_000_004 && large.ends_with(b"\0end\n"));
}

#[test]
fn waiting_and_retrying_bring_every_rows_files_and_overwrite_no_edit() {
    let lab = Lab::with_nodes(2, ALLOW);
    let mended = lab.path("mended").display().to_string();
    lab.write("run.sh", format!("echo $1 > out; test $1 = 1 -o -e {mended}"));
    lab.run("sweep --detach --vary n=1,2 -- sh run.sh {n}").success();
    let folder = folder_of(&lab.run("job wait --json").json_with(1));
    assert_eq!(listing(&lab, &folder), ["1/out", "2/out"]);
    lab.write(&format!("{folder}/1/out"), "edited");
    lab.run("job wait --json").json_with(1);
    assert_eq!(listing(&lab, &folder), ["1/out", "1/out.1", "2/out"]);
    assert_eq!(lab.read(&format!("{folder}/1/out.1")), "edited");

    lab.write("mended", "");
    let folder = folder_of(&lab.json("job retry"));
    assert_eq!([1, 2].map(|row| lab.read(&format!("{folder}/{row}/out"))), ["1\n", "2\n"]);
}

#[test]
fn a_run_is_not_given_the_cluster_key_and_does_not_bring_it_back() {
    let mut lab = Lab::listing(1);
    let (key, file) = (lab.read("cluster.key").trim().to_owned(), lab.path("cluster.key"));
    lab.start_through(&format!("env LAB_KEY={key}"), 1, ALLOW);
    lab.await_online(1);
    let environment = sweep(&lab, "--vary n=1", "env", "").success().stdout;
    assert!(environment.contains("PATH=") && !environment.contains("LAB_KEY"));

    let script = "cp $1 .; (seq 9999; tr a-f A-F < $1) > backup; cat $1; echo fine > out";
    let ended = sweep(&lab, "--vary n=1", script, &file.display().to_string());
    assert_eq!(column(&ended.json_with(1), "exit"), json!([125]));
    assert!(!ended.stdout.contains(&key) && ended.stdout.contains("holds the cluster key: backup"));
    assert_eq!(listing(&lab, "got"), ["1/out", "1/stderr"]);
}

#[test]
fn a_quick_row_never_gets_the_folder_of_a_process_that_an_earlier_one_has_left() {
    let lab = Lab::with_nodes(1, &format!("{ALLOW} --threads 1"));
    let strays = lab.path("strays").display().to_string();
    let script = format!(
        r#"echo "$PWD"
        while read stray; do [ . -ef /proc/$stray/cwd ] && exit 1; done < {strays}
        case $1 in *50) echo $(setsid -f sh -c 'echo $$; exec sleep 100 >&- 2>&-') >> {strays};; esac"#
    );
    lab.write("strays", "");
    // A script in a file would be sent, and only empty folders are used again.
    let mut command = lab.command("", "sweep --json --vary n=1..600 -- sh -c");
    let output = command.args([&script, "sh", "{n}"]).output().unwrap();
    let sweep: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(column(&sweep, "exit"), json!(vec![0; 600]));
    assert_eq!(lab.read("strays").split_whitespace().count(), 6);
    let folders = column(&sweep, "stdout");
    let folders = folders.as_array().unwrap().iter().map(|it| Path::new(it.as_str().unwrap()));
    assert_eq!(folders.map(Path::file_name).collect::<HashSet<_>>().len(), 600);
}
