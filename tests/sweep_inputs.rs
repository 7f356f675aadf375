//! A script runs as it is, on rows that are said as people say them.

use serde_json::{Value, json};

use crate::lab::{Lab, column};

/// What the rows of a shell's `line` print, in which `SWEEP` stands for the command.
#[track_caller]
fn printed(lab: &Lab, line: &str) -> Vec<String> {
    let sweep = lab.shell(&line.replace("SWEEP", "taskgrove sweep --json")).json();
    let lines: Vec<String> = serde_json::from_value(column(&sweep, "stdout")).unwrap();
    lines.iter().map(|line| line.trim_end().replace('\n', " ")).collect()
}

#[test]
fn an_empty_folder_and_variables_reach_the_run() {
    let lab = Lab::empty();
    let script = "ls -d d/*; echo $A $B $OMP_NUM_THREADS";
    let line = format!(
        "mkdir -p d/e; B='{{n}}' SWEEP --vary n=7 --data d --env A={{n:03d}} --env B --env OMP_NUM_THREADS=3 -- sh -c '{script}'"
    );
    assert_eq!(printed(&lab, &line), ["d/e 007 {n} 3"]);
    assert!(lab.shell("ls -d sweep-*").stdout.is_empty());
    lab.run("sweep --vary n=1 --env NO_SUCH -- true").fails(2, "NO_SUCH is not set here");
}

#[test]
fn a_script_that_cannot_start_is_told_why() {
    let lab = Lab::empty();
    lab.write("sim", "#!/bin/sh\r\necho hi\r\n");
    lab.write("plain.txt", "echo hi > out\r\n");
    lab.write("odd", "#!/no/such/python\n");
    lab.shell("chmod +x sim odd").success();
    for command in ["./sim", "sh plain.txt", lab.path("sim").to_str().unwrap()] {
        lab.run(&format!("sweep --vary n=1 -- {command}")).fails(2, "its lines end in CRLF");
    }
    assert!(
        lab.run("sweep --vary n=1 -- ./odd")
            .stderr
            .contains("names /no/such/python, which is not on")
    );
}

#[test]
fn each_file_goes_to_its_own_run_only() {
    let lab = Lab::empty();
    for name in ["data/a b.csv", "data/c.csv", "data/.hidden.csv", "runs/x/in", "runs/y/in"] {
        lab.write(name, "");
    }
    let line = "SWEEP --vary 'f=data/*.csv' -- sh -c 'ls data; echo {f.stem}'";
    assert_eq!(printed(&lab, line), ["a b.csv a b", "c.csv c"]);
    assert_eq!(
        printed(&lab, "SWEEP --vary 'd=runs/*' -- sh -c 'find runs -type f; : {d}'"),
        ["runs/x/in", "runs/y/in"]
    );
    assert_eq!(
        printed(&lab, r#"SWEEP --vary 'v=*,2*x,"*.csv"' -- echo {}"#),
        ["*", "2*x", "*.csv"]
    );
    lab.write("2024.xlsx", "");
    assert_eq!(printed(&lab, "SWEEP --vary 'e=2*x' -- echo {}"), ["2*x"]);
    for name in ["a", "b"] {
        lab.write(
            &format!("cases/{name}/run.sh"),
            format!(". cases/{name}/lib.sh; find cases -type f | sort"),
        );
        lab.write(&format!("cases/{name}/lib.sh"), "");
    }
    let own = ["cases/a/lib.sh cases/a/run.sh", "cases/b/lib.sh cases/b/run.sh"];
    assert_eq!(printed(&lab, "SWEEP --vary c=a,b -- sh -c 'sh cases/{c}/run.sh'"), own);
    lab.run("sweep --vary f=dta/*.csv -- cat {f}").fails(2, "no file matches dta/*.csv");
}

#[test]
fn rows_come_down_a_pipe_and_no_first_line_is_lost() {
    let lab = Lab::empty();
    assert_eq!(printed(&lab, "printf 'a, b\\nc\\n' | SWEEP -- echo {}"), ["a, b", "c"]);
    assert_eq!(printed(&lab, "seq 2 | SWEEP --each - -- echo {:02d}"), ["01", "02"]);
    assert_eq!(printed(&lab, "printf 'n\\n1\\n' | SWEEP --each - -- echo {}"), ["1"]);
    assert_eq!(printed(&lab, "printf 'a,b\\n1,2\\n' | SWEEP -- echo {b}"), ["2"]);
    lab.write("data/x", "");
    lab.write("list.csv", "data\nx\n");
    assert_eq!(printed(&lab, "SWEEP --each list.csv -- echo {}"), ["x"]);
    lab.write("names.txt", "alpha\nbeta\n");
    lab.run("sweep --each names.txt -- echo {}").fails(2, "may be a heading or a value");
    lab.run("sweep -- echo {}").fails(2, "give the rows");
}

#[test]
fn columns_may_be_aligned_and_in_any_case() {
    let lab = Lab::empty();
    for table in
        ["  RATE   Name\n   0.5   a\n  10     \"b c\"\n", "# rate name\n0.5\ta\n10\t\t\"b c\"  \n"]
    {
        lab.write("p.txt", table);
        for command in ["{rate:.1f} {name}", "{rate:.1f} {name:s}"] {
            assert_eq!(
                printed(&lab, &format!("SWEEP --each p.txt -- echo {command}")),
                ["0.5 a", "10.0 b c"]
            );
        }
    }
    lab.write("p.txt", "rate  seed\n0.5   1\n      2\n");
    lab.run("sweep --each p.txt -- echo {rate}").fails(2, "line 3 has 1 cell under 2 headings");
    lab.write("p.txt", "name\tcity\tn\nAl\tRome\t1\nBob\tNew York\n");
    lab.run("sweep --each p.txt -- echo {city}").fails(2, "line 3 has 2 cells");
}

#[test]
fn a_missing_number_is_called_that() {
    let lab = Lab::empty();
    for (cell, complaint) in
        [("", "the cell is empty"), ("NaN", "the cell is NaN, and a number is needed")]
    {
        lab.write("p.csv", format!("k,m\n1,1\n{cell},2\n"));
        lab.run("sweep --each p.csv -- echo {k:.2f}")
            .fails(2, &format!("line 3 of the table: column k: {complaint}"));
        lab.run("integrate k*x --from 0 --to 1 --each p.csv")
            .fails(2, &format!("line 3, column k: {complaint}"));
    }
}

#[test]
fn a_template_is_filled_for_each_run_and_comes_back() {
    let lab = Lab::empty();
    lab.write(
        "in.nml",
        b"&run ! caf\xe9 ${HOME}\r\n t = {T:.2e}, id = '{n:03d}-{n}' {{n}} { a } {}\r\n/",
    );
    lab.run("sweep --vary t=1500 --vary n=1,2 --template in.nml --into r -- cp in.nml seen")
        .success();
    let filled = b"&run ! caf\xe9 ${HOME}\r\n t = 1.50e+03, id = '002-2' {n} { a } {}\r\n/";
    assert_eq!(
        ["r/2/seen", "r/2/in.nml"].map(|name| std::fs::read(lab.path(name)).unwrap()),
        [filled, filled]
    );
    lab.write("in.nml", "{n} {rat}");
    lab.run("sweep --vary n=1 --template in.nml -- true")
        .fails(2, "to pass {rat} in in.nml on as it is");
    lab.write("in.nml", "n = 1");
    lab.run("sweep --vary n=1 --template in.nml -- echo {n}").fails(2, "in.nml has no placeholder");
}

#[test]
fn a_dry_run_prints_lines_that_a_shell_takes() {
    let lab = Lab::empty();
    let line =
        r#"taskgrove sweep --dry-run --into r --vary 'v=a b,$x' --env V={v} -- printenv V | sh"#;
    assert_eq!(lab.shell(line).success().stdout, "a b\n$x\n");
    assert!(!lab.path("r").exists());
}

#[test]
fn last_lines_become_columns_whichever_rows_have_them() {
    let lab = Lab::empty();
    lab.write("row.sh", r#"seq 3000; case $1 in 1) echo e=1.50 n=9;; 2) echo '{"t": "=a", "e": NaN}';; *) echo done;; esac"#);
    let ended = lab.run("sweep --json --output t.csv --columns --vary n=1..3 -- sh row.sh {n}");
    assert!(ended.stderr.contains("row 3 printed no last line"), "{}", ended.stderr);
    assert_eq!(
        column(&ended.json(), "columns"),
        json!([{"e": 1.5, "n": 9}, {"t": "=a", "e": "NaN"}, Value::Null])
    );
    let mut table =
        csv::ReaderBuilder::new().has_headers(false).from_path(lab.path("t.csv")).unwrap();
    let starts: Vec<_> =
        table.records().map(|row| Vec::from_iter(row.unwrap().iter().take(5)).join("|")).collect();
    assert_eq!(starts, ["n|e|n_2|t|exit", "1|1.50|9||0", "2|NaN||'=a|0", "3||||0"]);
}
