//! Jobs that are made of jobs: a workflow's steps, and a prototype run for each row.

use serde_json::json;

use crate::lab::{CRAWL, LONG_VALUE, Lab};

const ECHO: &str = "export const compute = input => input";

#[test]
fn steps_take_the_results_of_earlier_ones() {
    let lab = Lab::empty();
    lab.write("flow/texts/a.txt", "to be or not to be to");
    lab.write("flow/echo.js", ECHO);
    let top = "export const compute = counts => Object.entries(counts).sort((a, b) => b[1] - a[1])";
    lab.write("flow/top.js", top);
    let flow = r#"
        [[step]]
        name = "count"
        run = "wordcount"
        data = "texts"
        [[step]]
        name = "top"
        run = "top.js"
        [[step]]
        name = "report"
        run = "echo.js"
        input = { first = "$top.0", be = ["$count.be"], price = "$$5", who = "$input.who" }"#;
    lab.write("flow/flow.toml", format!("\u{feff}{}", flow.replace('\n', "\r\n")));
    let result = lab.json(r#"run flow/flow.toml --input {"who":"Ada"}"#);
    assert_eq!(
        result["result"],
        json!({"first": ["to", 3], "be": [2], "price": "$5", "who": "Ada"})
    );
    lab.run("run flow/flow.toml").fails(1, r#"step report: there is no "who""#);
    lab.run("run flow/flow.toml --output flow/top.js").fails(2, "--output would replace");
}

#[test]
fn a_step_starts_while_an_unrelated_one_still_runs() {
    let lab = Lab::with_nodes(1, "--threads 2");
    lab.write("endless.js", "export function compute() { for (;;); }");
    lab.write("echo.js", ECHO);
    let flow = r#"step = [
        { name = "slow", run = "endless.js" },
        { name = "first", run = "echo.js", input = 1 },
        { name = "second", run = "echo.js", input = "$first" },
        { name = "both", run = "echo.js", input = ["$slow", "$second"] },
    ]"#;
    lab.write("flow.toml", flow);
    lab.run("run flow.toml --detach").success();
    lab.await_job("the first and the second step", |job| job["tasks"] == 2);
    assert_eq!(lab.json("job show")["state"], "running");
}

#[test]
fn a_mistake_in_a_workflow_is_named_before_any_work() {
    let lab = Lab::empty();
    let step = "[[step]]\nname = 'a'\nrun = 'pi'\n";
    for (text, complaint) in [
        (String::new(), "missing field `step`"),
        (format!("{step}inptu = 1"), "unknown field `inptu`"),
        (format!("{step}{step}"), r#"the name "a" is taken"#),
        (format!("{step}input = '$a'"), r#"step a: "$a" names no earlier step"#),
        (format!("{step}input = nan"), "JSON has no NaN"),
        (format!("{step}data = 'gone'"), "step a: cannot read gone"),
        (format!("{step}data = '.'\ninput = {{ data = 1 }}"), r#"its input has "data" already"#),
        (step.replace("pi", "pie"), r#"there is no prototype called "pie""#),
    ] {
        lab.write("flow.toml", text);
        lab.run("run flow.toml").fails(2, complaint);
    }
}

#[test]
fn a_workflow_is_one_job_and_survives_its_master() {
    let mut lab = Lab::with_nodes(3, CRAWL);
    lab.write("echo.js", ECHO);
    let flow = r#"
        [[step]]
        name = "area"
        run = "integral"
        input = { formula = "sin(x)*exp(-x/50)+ln(x)/x", from = 1, to = 100, depth = 27, tasks = 4096 }
        [[step]]
        name = "value"
        run = "echo.js"
        input = '$area.value'"#;
    lab.write("flow.toml", flow);
    let mut job = lab.spawn("run flow.toml --json");
    lab.await_progress();
    let master = lab.master();
    lab.kill(master);
    lab.start(master, "");
    let value = job.finish().json()["result"].as_f64().unwrap();
    assert!((value - LONG_VALUE).abs() < 1e-11, "{value}");
    assert_eq!(lab.json("job list")["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_prototype_runs_for_each_row() {
    let lab = Lab::empty();
    lab.write("echo.js", ECHO);
    lab.write("rows.csv", "\u{feff}name;rate\r\n=cmd;0,5\r\n007;-2\r\n");
    let words = r#"run echo.js --input {"seed":0,"k":true} --each rows.csv --vary seed=1..2"#;
    let rows = lab.json(words)["rows"].clone();
    assert_eq!(rows[1]["input"], json!({"name": "=cmd", "rate": 0.5, "seed": 2}));
    assert_eq!(rows[2]["result"], json!({"k": true, "name": "007", "rate": -2, "seed": 1}));
    assert_eq!(rows.as_array().unwrap().len(), 4);

    lab.write("name.js", "export const compute = row => row.name");
    let table = lab.run("run name.js --each rows.csv").success().stdout;
    assert_eq!(table, "name;rate;result\n'=cmd;0,5;'=cmd\n007;-2;007\n");
    let many = lab.json("run pi --input {\"samples\":10} --vary seed=1..1500")["rows"].clone();
    let last = lab.json("run pi --input {\"samples\":10,\"seed\":1500}");
    assert_eq!(many[1499], json!({"input": {"seed": 1500}, "result": last["result"]}));
}

#[test]
fn the_header_is_the_first_row_however_wide_a_later_one_is() {
    let lab = Lab::empty();
    lab.write("echo.js", ECHO);
    lab.write("rows.csv", "name,city\nAda,London\nBob,Paris, France\nCy,Rome\n");
    lab.run("run echo.js --each rows.csv").fails(2, "line 3 has 3 cells under 2 headings");
    lab.write("rows.csv", "layers\n\"64,128\"\n");
    let rows = &lab.json("run echo.js --each rows.csv --vary seed=1")["rows"];
    assert_eq!(rows[0]["result"], json!({"layers": "64,128", "seed": 1}));
}
