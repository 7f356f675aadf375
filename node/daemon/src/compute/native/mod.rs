//! What the launchers share whose tasks are processes, outside the sandbox.

mod cgroup;
mod key_filter;
mod monitor;
mod reaper;
mod share;
mod supervisor;

use std::io;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use taskgrove_machine::{KeySearch, platform};
use taskgrove_protocol::{Outcome, Resources};

use self::cgroup::Cgroups;
pub use self::key_filter::KeyFilter;
pub use self::monitor::Monitor;
pub use self::reaper::{Reaper, reap_if_asked};
use self::share::Gpus;
pub use self::share::Share;
pub use self::supervisor::{STOP_POLL, Supervisor, TERMINATION, Verdict};

pub struct NativeHost {
    /// This node's name.
    pub peer: String,
    pub key_filter: KeyFilter,
    gpus: Gpus,
    monitor: Arc<Monitor>,
    cgroups: Option<Cgroups>,
    reaper: Mutex<Option<Arc<Reaper>>>,
}

impl NativeHost {
    /// Runs processes as the node called `peer`, and keeps `key` from them.
    pub fn new(
        peer: String,
        key: Option<KeySearch>,
        gpus: Vec<String>,
        monitor: Arc<Monitor>,
    ) -> Self {
        let (key_filter, gpus) = (key.map(KeyFilter::new).unwrap_or_default(), Gpus::new(gpus));
        Self {
            peer,
            key_filter,
            gpus,
            monitor,
            cgroups: Cgroups::claim(),
            reaper: Mutex::default(),
        }
    }

    pub fn share(&self, resources: Resources) -> Result<Share<'_>, Outcome> {
        let refusal = || Outcome::Exhausted("this node has too few GPUs".to_owned());
        self.gpus.share(resources).ok_or_else(refusal)
    }

    /// On a node that runs for months, someone may end the reaper or clear its folder away.
    pub fn reaper(&self) -> io::Result<Arc<Reaper>> {
        let mut reaper = self.reaper.lock();
        match reaper.as_ref().filter(|reaper| reaper.is_there()) {
            Some(reaper) => Ok(reaper.clone()),
            None => Ok(reaper.insert(Arc::new(Reaper::start()?)).clone()),
        }
    }

    /// Has `command` lead a process group, with this `share` and the user's own `variables`.
    pub fn prepare(&self, command: &mut Command, share: &Share, variables: &[(String, String)]) {
        // Python would hold back what it prints to a pipe, and lose that if it is killed.
        command
            .envs(share.variables())
            .env("PYTHONUNBUFFERED", "1")
            .envs(variables.iter().cloned());
        for variable in &self.key_filter.variables {
            command.env_remove(variable);
        }
        platform::in_own_group(command);
    }

    /// Takes charge of a process `group` that has just started. The user knows the limit of its
    /// memory as `memory_option`.
    pub fn supervise(
        &self,
        group: u32,
        share: &Share,
        reaper: &Arc<Reaper>,
        memory_option: &'static str,
    ) -> Supervisor {
        let (guard, most_bytes) = (reaper.guard(group), share.resources.memory_bytes);
        // Whatever escapes the control group, or has none, is still watched.
        let cgroups = self.cgroups.as_ref().filter(|_| most_bytes > 0);
        let cgroup = cgroups.and_then(|it| it.confine(group, most_bytes).ok());
        platform::offer_to_memory_killer(group);
        Supervisor::new(guard, cgroup, self.monitor.watch(), (memory_option, most_bytes))
    }
}
