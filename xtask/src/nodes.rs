//! A cluster of release builds on this machine's loopback, for benchmarks.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::cargo;

/// `/tmp` may be held in memory, where the store would have it too easy.
pub const ON_DISK: &str = "/var/tmp";

pub struct Nodes {
    children: Vec<Child>,
    binary: PathBuf,
    folder: TempDir,
}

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

impl Nodes {
    /// Starts `count` nodes with the same `flags`.
    pub fn start(binary: &Path, count: usize, flags: &str) -> Result<Self> {
        Self::start_each(binary, &vec![flags; count])
    }

    /// Starts a node for each set of flags, and waits until the first is master of all.
    pub fn start_each(binary: &Path, flags: &[impl AsRef<str>]) -> Result<Self> {
        let folder = TempDir::new_in(ON_DISK)?;
        let mut nodes = Self { children: Vec::new(), binary: binary.into(), folder };
        let addresses = fresh_addresses(flags.len());
        nodes.write("IP.txt", &addresses.join("\n"))?;
        nodes.json("init")?;
        for (n, (address, flags)) in addresses.iter().zip(flags).enumerate() {
            let (master, flags) = (if n == 0 { "--master" } else { "" }, flags.as_ref());
            let words =
                format!("node --name {n} --data-dir {n} --listen {address} {master} {flags}");
            nodes.children.push(nodes.command(&words).stderr(Stdio::null()).spawn()?);
        }
        nodes.wait_until_formed()?;
        Ok(nodes)
    }

    fn wait_until_formed(&self) -> Result<()> {
        for _ in 0..100 {
            if let Ok(status) = self.json("status")
                && status["master"] == "0"
                && status["peers"].as_array().map(Vec::len) == Some(self.children.len())
            {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        bail!("the cluster did not form")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(std::fs::write(self.path(name), text)?)
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(words.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command.env_remove("TASKGROVE_PEERS");
        command
    }

    pub fn json(&self, words: &str) -> Result<Value> {
        let output = self.command(words).arg("--json").output()?;
        ensure!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn kill(&mut self, n: usize) -> Result<()> {
        Ok(self.children[n].kill()?)
    }

    /// A field of node `n`'s `/proc/PID/status`, such as `VmRSS`.
    pub fn megabytes(&self, n: usize, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.children[n].id()))?;
        let line = status.lines().find(|line| line.starts_with(field));
        let kib = line.and_then(|line| line.split_whitespace().nth(1)).context("no such field")?;
        Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
    }

    /// The CPU time of node `n`'s threads so far.
    pub fn cpu_time(&self, n: usize) -> Result<Duration> {
        let mut nanoseconds = 0;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.children[n].id()))? {
            let statistics = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanoseconds))
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        for child in &mut self.children {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// Each cluster has a subnet of its own, so that several can be up at once.
fn fresh_addresses(count: usize) -> Vec<String> {
    static CLUSTERS: AtomicU8 = AtomicU8::new(0);
    let subnet = CLUSTERS.fetch_add(1, Ordering::Relaxed);
    (1..=count).map(|n| format!("127.99.{subnet}.{n}:26788")).collect()
}

/// A number in a command's JSON.
pub fn number(json: &Value, key: &str) -> Result<f64> {
    json[key].as_f64().with_context(|| format!("no {key} in {json}"))
}
