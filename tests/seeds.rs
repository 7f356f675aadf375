//! Calls with equal inputs draw different random numbers, and each draws the same ones anywhere.

use std::collections::HashSet;

use serde_json::Value;

use crate::lab::{Lab, volunteers};

/// Every call notes a number that it draws. All children have the same input, in both rounds.
const DRAWS: &str = "
const children = Array(10).fill(0)
export const divide = n => n ? taskgrove.split(children, {drawn: [Math.random()]}) : null
export const compute = () => Math.random()
export function merge(outputs, {drawn, isLast}) {
  drawn.push(...outputs, Math.random())
  return isLast ? drawn : taskgrove.split(children, {drawn, isLast: true})
}";

fn distinct(numbers: &Value) -> usize {
    numbers.as_array().unwrap().iter().map(Value::to_string).collect::<HashSet<_>>().len()
}

#[test]
fn equal_children_differ_and_every_kind_of_peer_agrees() {
    let lab = Lab::with_nodes(1, "");
    lab.write("draws.js", DRAWS);
    let job = lab.json("run draws.js --input 1");
    let (id, drawn) = (job["job"].as_str().unwrap(), &job["result"]);
    assert_eq!(distinct(drawn), 23);
    for words in
        ["run draws.js --input 1 --local", "prototype test draws.js --input 1", "job retry"]
    {
        assert_eq!(&lab.json(words)["result"], drawn, "{words}");
    }
    assert_eq!(lab.json(&format!("prototype test --job {id} --task /1:3"))["result"], drawn[15]);
    let experiment = lab.run(&format!("experiment publish {id}")).success().stdout;
    assert_eq!(lab.json(&format!("experiment verify {experiment}"))["verified"], true);
}

#[test]
fn another_seed_gives_another_sample_which_is_published_as_such() {
    let lab = Lab::with_nodes(1, "");
    lab.write("draws.js", DRAWS);
    let jobs = [0, 1].map(|seed| lab.json(&format!("run draws.js --input 1 --seed {seed}")));
    let drawn = jobs.iter().flat_map(|job| job["result"].as_array().unwrap());
    assert_eq!(distinct(&drawn.cloned().collect()), 2 * 23);
    let publish = format!("experiment publish {}", jobs[1]["job"].as_str().unwrap());
    let experiment = lab.run(&publish).success().stdout;
    assert_eq!(lab.json(&format!("experiment verify {experiment}"))["verified"], true);
    assert!(
        lab.run(&format!("experiment clone {experiment}")).success().stdout.contains("--seed 1")
    );
}

#[test]
fn a_volunteer_draws_what_a_node_does() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _volunteer = lab.join(1, 11, "");
    lab.write("draws.js", DRAWS);
    let job = lab.json("run draws.js --input 1");
    assert_eq!(volunteers(&job), [11]);
    assert_eq!(job["result"], lab.json("run draws.js --input 1 --local")["result"]);
}

#[test]
fn equal_rows_and_equal_steps_are_different_samples() {
    let lab = Lab::empty();
    lab.write("draw.js", "export const compute = () => [Math.random(), taskgrove.seed]");
    lab.write("rows.csv", "p\n1\n1\n1\n");
    let rows = lab.json("run draw.js --each rows.csv")["rows"].clone();
    let drawn = rows.as_array().unwrap().iter().flat_map(|row| row["result"].as_array().unwrap());
    assert_eq!(distinct(&drawn.cloned().collect()), 6);

    lab.write("echo.js", "export const compute = input => input");
    let step = |name| format!("[[step]]\nname = '{name}'\nrun = 'draw.js'\ninput = 1\n");
    let both = "[[step]]\nname = 'c'\nrun = 'echo.js'\ninput = ['$a', '$b']";
    lab.write("flow.toml", step("a") + &step("b") + both);
    assert_eq!(distinct(&lab.json("run flow.toml")["result"]), 2);
}
