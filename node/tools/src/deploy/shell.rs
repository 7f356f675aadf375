//! Has a machine take a step: through the user's own `ssh`, or through `sh` if it is this one.

use std::process::Stdio;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::bundle::BINARY;
use super::{Bundle, HostReport, HostStep, Target};

/// Where bundles go in the home folder: in a folder for each port, and in that, one for each bundle.
const FOLDER: &str = ".taskgrove";

/// Nobody could answer the prompts of many machines at once. Options of the user's come first, and win.
const SSH_OPTIONS: [&str; 4] =
    ["-T", "-oBatchMode=yes", "-oConnectTimeout=10", "-oServerAliveInterval=10"];

/// The exit code of `ssh` itself.
const SSH_FAILED: i32 = 255;

pub struct Shell {
    /// The program and its first arguments.
    pub ssh: Vec<String>,
    pub bundle: Bundle,
    /// Whether a node that is to end does so without waiting for its tasks.
    pub now: bool,
}

impl Shell {
    /// Unpacks the bundle first, unless it is there. Machines that share a home may race to do so.
    pub async fn take(&self, step: HostStep, target: &Target) -> Result<HostReport> {
        let step = step.to_possible_value().expect("every step has a name");
        let (step, listen) = (step.get_name(), target.listen());
        let (parent, stamp) = (format!("{FOLDER}/{}", listen.port()), &self.bundle.stamp);
        let now = if self.now { " --now" } else { "" };
        let script = format!(
            "umask 077; cd; mkdir -p {parent}; cd {parent}; \
             if test -d {stamp}; then :; else \
                 new=$(mktemp -d .new.XXXXXX); trap \"rm -rf $new\" EXIT; tar -xmof - -C $new; \
                 mv -T $new {stamp} 2>/dev/null || test -d {stamp}; \
             fi; \
             {stamp}/{BINARY} deployed {step} \"{listen}\" --json{now}"
        );
        let printed = self.run(target, &script, &self.bundle.tar).await?;
        serde_json::from_str(last_line(&printed)).context("its answer makes no sense")
    }

    pub async fn remove_bundles(&self, target: &Target) -> Result<()> {
        let port = target.entry.port();
        let script = format!("cd; rm -rf {FOLDER}/{port}; rmdir {FOLDER} 2>/dev/null || :");
        self.run(target, &script, &[]).await.map(drop)
    }

    async fn run(&self, target: &Target, script: &str, input: &[u8]) -> Result<String> {
        let mut command = self.command(target, script);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = command.kill_on_drop(true).spawn();
        let mut child = started.with_context(|| format!("cannot run {}", self.ssh[0]))?;
        let mut pipe = child.stdin.take().expect("it was asked for");
        // A machine that has the bundle reads none of it.
        let sending = async move { pipe.write_all(input).await.ok() };
        let ended = tokio::join!(sending, child.wait_with_output()).1?;
        let [printed, said] = [&ended.stdout, &ended.stderr].map(|it| String::from_utf8_lossy(it));
        let said = last_line(&said).trim_start_matches("error: ").trim_end_matches('.');
        match ended.status.code() {
            Some(0) => Ok(printed.into_owned()),
            Some(SSH_FAILED) => {
                bail!("{said}; `ssh {}` must work without a prompt", target.destination())
            }
            _ if said.is_empty() => bail!("it ended with {}", ended.status),
            _ => bail!("{said}"),
        }
    }

    /// A script is one line, with no `'`, `\` or `!`, so that every login shell passes it on as it is.
    fn command(&self, target: &Target, script: &str) -> Command {
        let mut command;
        if target.is_here() {
            command = Command::new("sh");
            command.args(["-ec", script]);
        } else {
            command = Command::new(&self.ssh[0]);
            command.args(&self.ssh[1..]).args(SSH_OPTIONS).arg("--").arg(target.destination());
            command.arg(format!("sh -ec '{script}'"));
        }
        command
    }
}

/// A command's own last line. Login scripts and banners may print before it.
fn last_line(text: &str) -> &str {
    text.trim().lines().next_back().unwrap_or_default()
}
