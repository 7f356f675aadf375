//! How much longer a job takes at one of the limits than at a tenth of it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use taskgrove_harness::{LocalCluster, medians, time};

use super::comparison::{Comparison, Target, Unit};
use crate::nodes;

const ROUNDS: usize = 3;

/// Ten times, with room for a sort and for noise. Quadratic cost would give a hundred.
const MOST: f64 = 15.0;

/// Writes the files of a job of this size, and returns the words that run it.
type Prepare = fn(&LocalCluster, usize) -> Result<String>;

const LIMITS: [(usize, &str, Prepare); 13] = [
    (4096, "entries of a peers file", peers),
    (4096, "characters of a formula", formula),
    (128, "breaks", breaks),
    (100_000, "listed tasks", listed_tasks),
    (10_000, "rows of `--each`", rows),
    (32, "MiB of a script", script),
    (65_536, "children of a split", children),
    (256, "levels of a tree", levels),
    (100_000, "files of data", files),
    (1024, "partitions", partitions),
    (256, "steps of a workflow", steps),
    (10_000, "rows of a sweep", programs),
    (1000, "collected files", collected),
];

pub fn up_to_limits(binary: &Path) -> Result<Vec<Comparison>> {
    let row = |(limit, what, prepare): (usize, &str, Prepare)| {
        Ok(Comparison {
            what: format!("{limit} {what}"),
            unit: Unit::Seconds,
            ours: seconds(binary, prepare, limit)?,
            rival: "a tenth".into(),
            theirs: seconds(binary, prepare, limit / 10)?,
            target: Target::AtMost(MOST),
        })
    };
    LIMITS.into_iter().map(row).collect()
}

fn seconds(binary: &Path, prepare: Prepare, size: usize) -> Result<f64> {
    let node = nodes::start(binary, 1, "--threads 2 --allow-programs")?;
    let words = prepare(&node, size)?;
    let [seconds] = medians(ROUNDS, || Ok([time(&mut node.command(&words))?]))?;
    Ok(seconds)
}

fn many(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

fn peers(node: &LocalCluster, count: usize) -> Result<String> {
    node.write("list", &many(count, |n| format!("127.98.{}.{}\n", n / 250, n % 250 + 1)))?;
    Ok("peers list".into())
}

/// Each term is echoed in 18 characters.
fn formula(_: &LocalCluster, characters: usize) -> Result<String> {
    let terms = many(characters / 18 - 1, |n| format!("sin(x+1.{n:03}1)+"));
    Ok(format!("integrate {terms}x --from 0 --to 1"))
}

fn breaks(_: &LocalCluster, count: usize) -> Result<String> {
    let places = many(count - 1, |n| format!(",0.1{n:03}"));
    Ok(format!("integrate sin(x) --from 0 --to 1 --breaks 0.5{places}"))
}

fn listed_tasks(_: &LocalCluster, count: usize) -> Result<String> {
    Ok(format!("integrate x --from 0 --to 1 --depth 20 --tasks {count} --output tasks.txt"))
}

fn rows(node: &LocalCluster, count: usize) -> Result<String> {
    node.write("rows.csv", &format!("k\n{}", many(count, |n| format!("{n}\n"))))?;
    Ok("integrate k*x --from 0 --to 1 --each rows.csv".into())
}

fn script(node: &LocalCluster, mebibytes: usize) -> Result<String> {
    let text = "x".repeat((mebibytes << 20) - 100);
    node.write("long.js", &format!("export const compute = () => '{text}'.length"))?;
    Ok("run long.js --input 0".into())
}

fn children(node: &LocalCluster, count: usize) -> Result<String> {
    tree(node, "Array(n).fill(taskgrove.leaf(0))", count)
}

fn levels(node: &LocalCluster, count: usize) -> Result<String> {
    tree(node, "n ? [n - 1] : null", count)
}

fn tree(node: &LocalCluster, divide: &str, input: usize) -> Result<String> {
    let rest = "compute = () => 1, merge = (outputs) => outputs.length";
    node.write("tree.js", &format!("export const divide = (n) => {divide}, {rest}"))?;
    Ok(format!("run tree.js --input {input}"))
}

fn files(node: &LocalCluster, count: usize) -> Result<String> {
    fs::create_dir(node.path("texts"))?;
    (0..count).try_for_each(|n| node.write(&format!("texts/{n}"), &format!("a{} b\n", n % 99)))?;
    Ok("run wordcount --data texts".into())
}

fn partitions(node: &LocalCluster, count: usize) -> Result<String> {
    node.write("text", &many(20_000, |n| format!("w{n}\n")))?;
    Ok(format!("run wordcount --data text --partitions {count}"))
}

fn steps(node: &LocalCluster, count: usize) -> Result<String> {
    node.write("next.js", "export const compute = (n) => n + 1")?;
    node.write("steps.toml", &many(count, |n| format!("[[step]]\nname='s{n}'\nrun='next.js'\n")))?;
    Ok("run steps.toml --input 0".into())
}

fn programs(_: &LocalCluster, count: usize) -> Result<String> {
    Ok(format!("sweep --vary n=1..{count} -- /bin/true {{n}}"))
}

fn collected(node: &LocalCluster, count: usize) -> Result<String> {
    node.write("make.sh", "mkdir made; for n in $(seq $1); do echo $n > made/$n; done")?;
    Ok(format!("sweep --vary n={count} --collect made -- sh make.sh {{n}}"))
}
