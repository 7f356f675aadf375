//! The binary that the benchmarks measure, its clusters, and what Linux says that a node uses.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use taskgrove_harness::{LocalCluster, Process};
use tempfile::TempDir;

use crate::cargo;

/// `/tmp` may be held in memory, where the store would have it too easy.
pub const ON_DISK: &str = "/var/tmp";

/// Builds `taskgrove` for release, and returns where it is. `TASKGROVE_BINARY` may name another.
pub fn build() -> Result<PathBuf> {
    if let Some(ready) = std::env::var_os("TASKGROVE_BINARY") {
        return Path::new(&ready).canonicalize().context("TASKGROVE_BINARY names no file");
    }
    let mut build = cargo("build --release --message-format json-render-diagnostics");
    let output = build.stderr(Stdio::inherit()).output()?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let binary =
        messages.flatten().filter_map(|m| m["executable"].as_str().map(PathBuf::from)).last();
    binary.filter(|_| output.status.success()).context("the build failed")
}

/// Starts `count` nodes with the same `flags`.
pub fn start(binary: &Path, count: usize, flags: &str) -> Result<LocalCluster> {
    start_each(binary, &vec![flags; count])
}

/// Starts a node for each set of `flags`. The first is master.
pub fn start_each(binary: &Path, flags: &[impl AsRef<str>]) -> Result<LocalCluster> {
    LocalCluster::start(binary, TempDir::new_in(ON_DISK)?, flags, |_| {})
}

/// A field of a node's `/proc/PID/status`, such as `VmRSS`.
pub fn megabytes(node: &Process, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.id()))?;
    let line = status.lines().find(|line| line.starts_with(field));
    let kib = line.and_then(|line| line.split_whitespace().nth(1)).context("no such field")?;
    Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
}

/// Waits for `time`, and gives the percentage of a core that a node has used in it.
pub fn cpu_percent(node: &Process, time: Duration) -> Result<f64> {
    let before = cpu_time(node)?;
    std::thread::sleep(time);
    Ok(100.0 * (cpu_time(node)? - before).div_duration_f64(time))
}

/// The CPU time of a node's threads so far.
pub fn cpu_time(node: &Process) -> Result<Duration> {
    let mut nanoseconds = 0;
    for thread in std::fs::read_dir(format!("/proc/{}/task", node.id()))? {
        let statistics = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds))
}

/// A number in a command's JSON.
pub fn number(json: &Value, key: &str) -> Result<f64> {
    json[key].as_f64().with_context(|| format!("no {key} in {json}"))
}
