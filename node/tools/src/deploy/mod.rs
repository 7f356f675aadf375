//! Puts a node on each machine of a list, by sending this very binary there and having it do the rest.

mod bundle;
mod host;
mod shell;
mod target;

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

pub use self::bundle::{Bundle, NodeSettings};
pub use self::host::Host;
pub use self::shell::Shell;
pub use self::target::Target;

/// Machines that are spoken to at once. A jump host's `sshd` drops unauthenticated connections past ten.
const AT_ONCE: usize = 8;

/// What a machine is asked to do.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum HostStep {
    /// Start a node, unless one runs
    Start,
    /// Put a node of this bundle in the place of any other
    Replace,
    /// Tell which machines its cluster lacks
    Survey,
    /// End the node
    Stop,
}

/// What came of a step.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HostOutcome {
    Started,
    /// A node of this bundle was running.
    Unchanged,
    /// A node of another bundle is running.
    Outdated,
    Upgraded,
    Stopped,
    /// There was no node to stop.
    Absent,
    /// Entries of the peers file, each with why it is not in the cluster.
    Lacking(Vec<(String, String)>),
}

/// What a machine answers.
#[derive(Serialize, Deserialize)]
pub struct HostReport {
    pub outcome: HostOutcome,
    /// What its node has warned of in starting.
    pub warnings: Vec<String>,
}

pub struct Machine {
    pub target: Target,
    pub outcome: Result<HostOutcome>,
    pub warnings: Vec<String>,
}

impl Machine {
    async fn take(&mut self, step: HostStep, shell: &Shell) {
        self.outcome = shell.take(step, &self.target).await.map(|report| {
            self.warnings.extend(report.warnings);
            report.outcome
        });
    }
}

/// Starts a node on each machine that has none, and upgrades the others one at a time.
pub async fn start(shell: &Shell, targets: Vec<Target>, notice: fn(String)) -> Vec<Machine> {
    let mut machines = on_all(shell, HostStep::Start, targets).await;
    for machine in &mut machines {
        if matches!(machine.outcome, Ok(HostOutcome::Outdated)) {
            let when = if shell.now {
                ""
            } else {
                ", once its running tasks have ended; --now does not wait"
            };
            notice(format!("Upgrading {}{when}", machine.target.login.entry));
            machine.take(HostStep::Replace, shell).await;
            // What has ended one node would end the others too.
            if machine.outcome.is_err() {
                return machines;
            }
        }
    }
    survey(shell, &mut machines).await;
    machines
}

/// A node may run and still be cut off from the others.
async fn survey(shell: &Shell, machines: &mut [Machine]) {
    let Some(first) = machines.iter_mut().find(|machine| machine.outcome.is_ok()) else { return };
    let lacking = match shell.take(HostStep::Survey, &first.target).await.map(|it| it.outcome) {
        Ok(HostOutcome::Lacking(lacking)) => lacking,
        other => {
            first.outcome = other;
            return;
        }
    };
    for Machine { target, outcome, .. } in machines.iter_mut().filter(|it| it.outcome.is_ok()) {
        if let Some((_, why)) = lacking.iter().find(|(entry, _)| *entry == target.entry.to_string())
        {
            *outcome = Err(anyhow!("its node runs, but the master says: {why}"));
        }
    }
}

/// Machines may share a home, so no file goes until all have stopped.
pub async fn stop(shell: &Shell, targets: Vec<Target>) -> Vec<Machine> {
    let machines = stream::iter(on_all(shell, HostStep::Stop, targets).await);
    let tidy = async |mut machine: Machine| {
        if let Ok(outcome) = machine.outcome {
            machine.outcome = shell.remove_bundles(&machine.target).await.map(|()| outcome);
        }
        machine
    };
    machines.map(tidy).buffered(AT_ONCE).collect().await
}

async fn on_all(shell: &Shell, step: HostStep, targets: Vec<Target>) -> Vec<Machine> {
    let take = async |target| {
        let mut machine =
            Machine { target, outcome: Ok(HostOutcome::Absent), warnings: Vec::new() };
        machine.take(step, shell).await;
        machine
    };
    stream::iter(targets).map(take).buffered(AT_ONCE).collect().await
}
