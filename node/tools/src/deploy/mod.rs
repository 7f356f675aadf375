//! Puts a node on each machine of a list, by sending this very binary there and having it do the rest.

mod bundle;
mod host;
mod shell;

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use taskgrove_machine::peers::Login;

pub use self::bundle::Bundle;
pub use self::host::Host;
pub use self::shell::Shell;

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

pub struct Machine {
    pub login: Login,
    pub outcome: Result<HostOutcome>,
}

/// Starts a node on each machine that has none, and upgrades the others one at a time.
pub async fn start(shell: &Shell, logins: Vec<Login>, notice: fn(String)) -> Vec<Machine> {
    let mut machines = on_all(shell, HostStep::Start, logins).await;
    for Machine { login, outcome } in &mut machines {
        if matches!(outcome, Ok(HostOutcome::Outdated)) {
            let when = if shell.now {
                ""
            } else {
                ", once its running tasks have ended; --now does not wait"
            };
            notice(format!("Upgrading {}{when}", login.entry));
            *outcome = shell.take(HostStep::Replace, login).await;
            // What has ended one node would end the others too.
            if outcome.is_err() {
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
    let lacking = match shell.take(HostStep::Survey, &first.login).await {
        Ok(HostOutcome::Lacking(lacking)) => lacking,
        other => {
            first.outcome = other;
            return;
        }
    };
    for Machine { login, outcome } in machines.iter_mut().filter(|it| it.outcome.is_ok()) {
        if let Some((_, why)) = lacking.iter().find(|(entry, _)| *entry == login.entry.to_string())
        {
            *outcome = Err(anyhow!("its node runs, but the master says: {why}"));
        }
    }
}

/// Machines may share a home, so no file goes until all have stopped.
pub async fn stop(shell: &Shell, logins: Vec<Login>) -> Vec<Machine> {
    let machines = stream::iter(on_all(shell, HostStep::Stop, logins).await);
    let tidy = async |Machine { login, outcome }| {
        let outcome = match outcome {
            Ok(outcome) => shell.remove_bundles(&login).await.map(|()| outcome),
            failed => failed,
        };
        Machine { login, outcome }
    };
    machines.map(tidy).buffered(AT_ONCE).collect().await
}

async fn on_all(shell: &Shell, step: HostStep, logins: Vec<Login>) -> Vec<Machine> {
    let take = async |login| Machine { outcome: shell.take(step, &login).await, login };
    stream::iter(logins).map(take).buffered(AT_ONCE).collect().await
}
