//! A table or a command line is read rightly, or refused with its place, before anything runs.

use serde_json::{Value, json};

use crate::lab::{Ended, Lab, Process, column};

/// Each reads `in.csv`, and needs its column `k`.
const COMMANDS: [&str; 3] = [
    "sweep --json --each in.csv FLAGS -- echo {k}",
    "run echo.js --json --each in.csv FLAGS",
    "integrate k*x --from 0 --to 1 --json --each in.csv FLAGS",
];

const SEED: &str = "12345678901234567891";

fn lab() -> Lab {
    let lab = Lab::empty();
    lab.write("echo.js", "export const compute = input => input");
    lab
}

#[test]
fn a_number_reaches_a_prototype_as_one_however_it_is_typed() {
    let rows = lab().json("run echo.js --vary v=+5,5.,.5,+x");
    assert_eq!(column(&rows, "result"), json!([{"v": 5}, {"v": 5}, {"v": 0.5}, {"v": "+x"}]));
}

/// Runs `words`, and then `arguments` that may hold spaces.
fn run(lab: &Lab, words: &str, arguments: &[&str]) -> Ended {
    let mut command = lab.command("", words);
    command.args(arguments);
    Process::spawn(command).finish()
}

fn printed(sweep: Ended) -> Vec<String> {
    let lines: Vec<String> = serde_json::from_value(column(&sweep.json(), "stdout")).unwrap();
    lines.iter().map(|line| line.trim_end_matches('\n').to_owned()).collect()
}

#[test]
fn every_command_refuses_a_broken_table() {
    let lab = lab();
    for (table, complaint) in [
        ("k,b\n1,\"x\n2,y\n3,z", "in.csv: line 2, cell 2: its quote is never closed"),
        ("k,b\n1,x\n2\n", "in.csv: line 3 has 1 cell under 2 headings"),
        ("k,b\n1,x\"y\n", "in.csv: line 2, cell 2: it has a stray quote"),
        ("b,k\nx,10\ny,20\nTotal,30\n", "in.csv: line 4 looks like a total"),
        ("b,k\ns,m/s\n1,2\n", "in.csv: line 2 looks like units"),
        ("b;k\n0,5;1.000\n", "in.csv: line 2, column k"),
        ("b,k\nx,\"1,200.5\"\n", "in.csv: line 2, column k"),
    ] {
        lab.write("in.csv", table);
        COMMANDS.iter().for_each(|words| lab.run(&words.replace("FLAGS", "")).fails(2, complaint));
    }
}

#[test]
fn a_row_that_only_looks_like_a_total_can_be_run() {
    let lab = lab();
    lab.write("in.csv", "eclipse,k\npartial,1\nannular,2\ntotal,3\n");
    for words in COMMANDS {
        lab.run(&words.replace("FLAGS", "")).fails(2, "give --every-row");
        let job = lab.run(&words.replace("FLAGS", "--every-row")).json();
        assert_eq!(job["rows"][2]["input"]["eclipse"], "total");
    }
}

#[test]
fn a_row_of_data_is_never_taken_for_the_header() {
    let lab = lab();
    for (table, complaint) in [
        ("a,a\nx,y\nu,v\n", r#"two of its columns are called "a""#),
        ("1,a\nx,y\nu,v\n", "its first row must name the columns"),
        ("name,city\nAda,Paris, France\nBob,Nice, France\n", "line 2 has 3 cells"),
        ("a | b\n1 | 2\n", "seem to be parted by bars or spaces"),
    ] {
        lab.write("in.csv", table);
        lab.run("run echo.js --each in.csv").fails(2, complaint);
    }
}

#[test]
fn a_comma_may_be_said_to_be_a_decimal_or_a_list() {
    let lab = lab();
    lab.write("in.csv", "rate;layers;size\n0,5;64,128;1,5\n");
    let sweep =
        |flags, command| lab.run(&format!("sweep --json --each in.csv {flags} -- {command}"));
    sweep("", "echo {layers}").fails(2, r#"line 2, column layers: "64,128" may be a decimal"#);
    assert_eq!(printed(sweep("", "echo {rate}")), ["0.5"]);
    let all = "echo {rate} {layers} {size}";
    assert_eq!(printed(sweep("--decimal-commas", all)), ["0.5 64.128 1.5"]);
    let flags = "--decimal-commas --as-text layers";
    assert_eq!(printed(sweep(flags, all)), ["0.5 64,128 1.5"]);
    let rows = lab.json(&format!("run echo.js --each in.csv {flags}"));
    assert_eq!(column(&rows, "result"), json!([{"rate": 0.5, "layers": "64,128", "size": 1.5}]));
    sweep("--decimal-commas --as-text layer", all).fails(2, "there is no column layer");
}

#[test]
fn a_cell_reaches_its_run_as_it_was_meant() {
    let lab = lab();
    lab.write("in.csv", "k\n\" a \"\n b \n\" 1 \"\nFalse\n.5\n");
    let sweep = lab.run("sweep --json --each in.csv -- echo [{k}]");
    assert_eq!(printed(sweep), ["[ a ]", "[b]", "[ 1 ]", "[False]", "[.5]"]);
    let inputs = [json!(" a "), json!("b"), json!(" 1 "), json!(false), json!(0.5)];
    let results = column(&lab.json("run echo.js --each in.csv"), "result");
    assert_eq!(results, Value::from_iter(inputs.map(|k| json!({ "k": k }))));
}

#[test]
fn vary_takes_steps_brackets_and_quotes() {
    let lab = lab();
    let sweep = |list| lab.run(&format!("sweep --json --vary v={list} -- echo {{v}}"));
    assert_eq!(printed(sweep("0..20..10,0.1..0.3..0.1")), ["0", "10", "20", "0.1", "0.2", "0.3"]);
    assert_eq!(printed(sweep(r#"[1,2],[3,4],"0:0.25:1""#)), ["[1,2]", "[3,4]", "0:0.25:1"]);
    sweep("0:0.25:1").fails(2, r#"--vary 'v="0:0.25:1"'"#);
    let rows = lab.json(r#"run echo.js --vary v=[1,2],"3",0..1..1"#);
    assert_eq!(column(&rows, "result"), json!([{"v": [1, 2]}, {"v": "3"}, {"v": 0}, {"v": 1}]));
}

#[test]
fn braces_that_would_be_the_same_in_every_row_are_refused() {
    let lab = lab();
    let sweep = |arguments: &[&str]| run(&lab, "sweep --json --vary rate=7 --", arguments);
    for typed in ["{1}", "{/.}", "{rate!r}"] {
        sweep(&["echo", typed]).fails(2, &format!("argument 1: {typed} would be the same"));
        assert_eq!(printed(sweep(&["echo", &format!("{{{typed}}}")])), [typed]);
    }
    let script = "echo {rate} x | awk '{print $1}' | xargs -I{} echo {}";
    assert_eq!(printed(sweep(&["sh", "-c", script])), ["7"]);
}

#[test]
fn a_list_of_negative_numbers_comes_back_as_it_was_printed() {
    let table = lab().run("sweep --vary a=-1.5,=1 -- echo {a} 2.5").success().stdout;
    assert!(table.contains("\n-1.5,0,-1.5 2.5,") && table.contains("\n'=1,0,'=1 2.5,"), "{table}");
}

#[test]
fn javascript_is_never_given_a_number_that_it_would_round() {
    let lab = lab();
    lab.write("in.csv", format!("seed\n1\n{SEED}\n"));
    let step = "[[step]]\nname = 'a'\nrun = 'echo.js'\n";
    lab.write("given.toml", format!("{step}input = ['$input.seed']"));
    lab.write("own.toml", format!("{step}input = {{ seed = 9007199254740993 }}"));
    let input = format!(r#"--input {{"seed":{SEED}}}"#);
    for (words, place) in [
        (format!("run echo.js {input}"), "in the input,"),
        (format!("run echo.js {input} --vary n=1"), "in the input,"),
        (format!("prototype test echo.js {input}"), "in the input,"),
        (format!("run echo.js --vary seed={SEED}"), "--vary seed:"),
        ("run echo.js --each in.csv".into(), "in.csv: line 3, column seed:"),
        (format!("run given.toml {input}"), "step a: in the input,"),
        ("run own.toml".into(), "step a: in the input,"),
    ] {
        lab.run(&words).fails(2, &format!("{place} JavaScript would round"));
    }
    let rows = lab.json("run echo.js --each in.csv --as-text seed");
    assert_eq!(column(&rows, "result"), json!([{"seed": "1"}, {"seed": SEED}]));
    let floats = "[1e+21,12345678901234567000,9007199254740992,0.30000000000000004]";
    assert_eq!(lab.run(&format!("run echo.js --input {floats}")).success().stdout.trim(), floats);
    lab.run(&format!(r#"run pi --input {{"samples":10}} --vary seed={SEED}"#)).success();
}

#[test]
fn nor_is_it_over_http() {
    let lab = Lab::with_nodes(1, "");
    let user = lab.user(1, "root --role admin");
    user.post("/prototypes?name=echo", "export const compute = input => input").json(201);
    let job = format!(r#"{{"prototype":"echo","input":[{SEED}]}}"#);
    user.post("/jobs", job).fails(400, &format!("JavaScript would round {SEED}"));
}
